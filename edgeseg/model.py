"""A trained network with its description, on a device."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import nn

from .errors import UsageError
from .io.model_file import Description
from .nets.settings import Settings


@dataclass(frozen=True)
class Architecture:
    """All that the rest of edgeseg knows of a kind of network. `architectures.py` lists them."""

    task: str  # "edges" or "segment"
    settings: type[Settings]
    build: Callable[[Any, int], nn.Module]  # from its settings and the number of classes
    # As `edges.detector.predict` or `semantic.segmenter.pyramid_logits`.
    predict: Callable[..., Any]
    halo: float  # how far around a point it looks: in spacings for edges, in voxels for classes
    trainer: Callable[..., Any]  # (model, data, learning rate, whether it is fine-tuned) -> a task
    learning_rate: float
    tuning_rate: float  # in fine-tuning
    features: int = 1  # the version of its inputs, which rises when one is added
    # It keeps to its paper: no borders, and no generated data or labels of its own.
    published: bool = False


@dataclass
class Model:
    description: Description
    architecture: Architecture
    settings: Any  # an instance of `architecture.settings`
    net: nn.Module

    @property
    def device(self) -> torch.device:
        return next(self.net.parameters()).device


def pick_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise UsageError(f"the device must be auto, cpu or cuda, not {name}.")
    torch.set_num_threads(1)  # edgeseg's own threads each take a chunk or a batch
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise UsageError(
            "--device cuda was asked for, but torch finds no CUDA device. "
            "Use --device cpu, or install a CUDA build of torch."
        )
    # torchrun numbers a machine's processes in this variable, and edgeseg numbers Dask's workers.
    card = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    if not (fault := _fault_of(card)):
        return card
    if name == "cuda":
        raise UsageError(f"this torch cannot use the GPU ({fault}). Use --device cpu.")
    warnings.warn(f"this torch cannot use the GPU ({fault}), so the CPU is used", stacklevel=1)
    return torch.device("cpu")


@cache
def _fault_of(card: torch.device) -> str | None:
    """torch also lists cards that it has no code for, and those that are full."""
    try:
        square = torch.ones(8, 8, device=card)
        (square @ square).sum().item()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None
