"""A running mean of the weights, which is steadier than those of any one step, and
usually better.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

_RECENT = 10  # it spans about the last tenth of the steps so far, however long the run is


class MeanWeights:
    def __init__(self, net: nn.Module) -> None:
        self._live = {name: weight.detach() for name, weight in net.named_parameters()}
        self.values = {name: weight.clone() for name, weight in self._live.items()}

    def follow(self, step: int) -> None:
        """`step` counts from 0."""
        for name, weight in self._live.items():
            self.values[name].lerp_(weight, _RECENT / (step + _RECENT))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """The network has the means for a while, and then its own weights again."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for name, weight in self._live.items():
            own = weight.clone()
            weight.copy_(self.values[name])
            self.values[name] = own
