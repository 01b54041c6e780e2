"""What the training loop asks of an architecture."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from ..io.model_file import Description


@dataclass(frozen=True)
class Draw:
    """Which batch to make. The same draw gives the same batch."""

    seed: int
    stream: int = 0  # each process that draws has one, with generated scenes of its own
    number: int = 0  # of batches of size 1 that the stream has made
    size: int = 1  # 1 suits a core

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.stream, self.number])


class Task(Protocol):
    net: nn.Module
    description: Description
    device: torch.device
    size_on_gpu: int  # of a batch

    def optimisers(self) -> list[torch.optim.Optimizer]: ...

    def rate(self, share: float) -> float:
        """The factor on the learning rate once this share of the budget is spent."""

    def draw(self, draw: Draw) -> Any:
        """A batch on the CPU: arrays and tensors in dataclasses, lists and tuples."""

    def loss(self, net: nn.Module, batch: Any) -> Tensor: ...

    def validate(self) -> dict[str, float]:
        """Figures on the held-out files. The one named "score" decides which weights are kept."""
