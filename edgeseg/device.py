"""Choosing between the CPU and a GPU."""

from __future__ import annotations

import os
import warnings
from functools import cache

import torch

from .errors import UsageError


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
