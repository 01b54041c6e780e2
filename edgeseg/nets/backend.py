"""What the default networks are built from.

Each network is written once, in these terms. `torch_backend.py` trains it and runs it on a GPU, and
`compiled_backend.py` predicts with it on the CPU, where torch is then never imported.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from ..geometry.pyramid import Level

Array = Any  # the backend's own kind: a tensor on its device, or a NumPy array
Layer = Callable[..., Array]


class Backend(Protocol):
    """A layer's name is that of its weights in a model file."""

    def linear(self, name: str, inputs: int, outputs: int, bias: bool = True) -> Layer: ...

    def entry(self, name: str, inputs: int, outputs: int) -> Layer:
        """A linear layer that reads features, and has no bias."""

    def head(self, inputs: int, outputs: dict[str, int]) -> Layer:
        """Linear layers side by side, whose results are float32."""

    def perceptron(self, name: str, inputs: int, hidden: int, outputs: int) -> Layer:
        """It reads features too."""

    def exchange(
        self, name: str, width: int, message: int, hidden: int, pair: int, largest: float
    ) -> Layer:
        """One residual round in which each point hears its neighbours, then thinks.

        `layer(state, pairs, knn, absent=None)` is the new state, and the old one may be lost. The
        `pairs` are `Voters`, or those of a `placed_level`. They give `pair` figures for each
        neighbour, which are seldom beyond the `largest`. In `knn`, the row after the state's last
        is a neighbour that sends what is `absent`.
        """

    def table(self, name: str, rows: int, columns: int) -> Array:
        """Weights that start as zeros."""

    def placed(self, array: np.ndarray | Array) -> Array:
        """In the backend's own kind."""

    def placed_level(self, level: Level) -> Level: ...

    def as_numpy(self, array: np.ndarray | Array) -> np.ndarray: ...

    def take(self, table: Array, rows: Array) -> Array: ...

    def plus_rows(self, state: Array, table: Array, rows: Array, rectify: bool = False) -> Array:
        """`state + table[rows]`, perhaps through a ReLU. The state may be lost."""

    def with_pooled(self, features: Array, state: Array, owner: Array) -> Array:
        """The features of each node, and then the mean state of the finer ones that it owns. A
        column whose points all lie on its border may own none.
        """

    def in_blocks(self, compute: Callable[[slice], Array], count: int) -> Array:
        """`compute` over so many rows, as many at a time as suits the device."""

    def believe(
        self, raw: Array, facet: Array, frame: Array, unit: Array, rows: Array, beliefs: Array
    ) -> None:
        """As `geometry.votes.believe`."""
