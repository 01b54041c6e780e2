"""A trained network with its description, on a device."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from .io.model_file import Description
from .nets.settings import Settings


@dataclass(frozen=True)
class Architecture:
    """All that the rest of edgeseg knows of a kind of network. `architectures.py` lists them."""

    task: str  # "edges" or "segment"
    settings: type[Settings]
    # Name the layers with a row for each class `heads...`: fine-tuning matches those by class.
    build: Callable[[Any, int], nn.Module]  # from its settings and the number of classes
    # As `edges.detector.predict` or `semantic.segmenter.pyramid_logits`.
    predict: Callable[..., Any]
    halo: float  # how far around a point it looks: in spacings for edges, in voxels for classes
    # The name of a class: a `Task` made from the model, the data, the learning rate, and the model
    # that is fine-tuned, if any. It is imported only to train.
    trainer: str
    learning_rate: float
    tuning_rate: float  # in fine-tuning
    features: int = 1  # the version of its inputs, which rises when one is added
    # It keeps to its paper: it fine-tunes on the user's data alone.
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
