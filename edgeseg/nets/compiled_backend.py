"""The backend that predicts on the CPU: NumPy arrays, and kernels."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ..compiled.matrices import lined_up, quickest_factors
from ..geometry import votes
from ..geometry.cells import mean_rows
from ..geometry.pyramid import Level
from .backend import Layer
from .kernels import dense
from .kernels.dense import Dense
from .kernels.exchange import Round, exchange

_BLOCK = 2048  # rows whose activations fit a core's cache
# As bytes, features would lose small differences that matter, and one that a model ignores would
# still move the levels of the others.
_FOR_FEATURES = np.dtype(np.float32)


def _as_layer(weight: np.ndarray, bias: np.ndarray, factors: np.dtype) -> Layer:
    layer = Dense.of(weight, bias, factors)
    return lambda rows: dense.linear(layer, rows, lined_up((len(rows), len(bias))))


class CompiledBackend:
    """Its layers take their weights from a model file's. They raise KeyError or ValueError if those
    do not fit.
    """

    believe = staticmethod(votes.believe)
    placed = as_numpy = staticmethod(np.asarray)
    plus_rows = staticmethod(dense.plus_rows)

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self.unused = dict(weights)
        self._factors = quickest_factors()

    def _weights(self, name: str, *shape: int) -> np.ndarray:
        weights = self.unused.pop(name)
        if weights.shape != shape or weights.dtype != np.float32:
            raise ValueError(f"{name} has another shape or type")
        return weights

    def _of_linear(
        self, name: str, inputs: int, outputs: int, bias: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        return (
            self._weights(f"{name}.weight", outputs, inputs),
            self._weights(f"{name}.bias", outputs) if bias else np.zeros(outputs, np.float32),
        )

    def linear(self, name: str, inputs: int, outputs: int, bias: bool = True) -> Layer:
        return _as_layer(*self._of_linear(name, inputs, outputs, bias), self._factors)

    def entry(self, name: str, inputs: int, outputs: int) -> Layer:
        return _as_layer(*self._of_linear(name, inputs, outputs, bias=False), _FOR_FEATURES)

    def head(self, inputs: int, outputs: dict[str, int]) -> Layer:
        parts = [self._of_linear(name, inputs, count) for name, count in outputs.items()]
        weight, bias = map(np.concatenate, zip(*parts, strict=True))
        return _as_layer(weight, bias, self._factors)

    def perceptron(self, name: str, inputs: int, hidden: int, outputs: int) -> Layer:
        first = Dense.of(*self._of_linear(f"{name}.0", inputs, hidden), _FOR_FEATURES)
        second = Dense.of(*self._of_linear(f"{name}.2", hidden, outputs), self._factors)
        return lambda rows: dense.perceptron((first, second), rows, lined_up((len(rows), outputs)))

    def exchange(
        self, name: str, width: int, message: int, hidden: int, pair: int, largest: float
    ) -> Layer:
        layer = Round.of(
            own=self._of_linear(f"{name}.own", width, message),
            send=self._of_linear(f"{name}.send", width, message, bias=False),
            pair=self._weights(f"{name}.pair", pair, message),
            first=self._of_linear(f"{name}.think.0", width + 2 * message, hidden),
            second=self._of_linear(f"{name}.think.2", hidden, width),
            factors=self._factors,
            largest=largest,
        )
        return partial(exchange, layer)

    def table(self, name: str, rows: int, columns: int) -> np.ndarray:
        return self._weights(name, rows, columns)

    def placed_level(self, level: Level) -> Level:
        return level

    def take(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return table.take(rows, 0, lined_up((len(rows), *table.shape[1:]), table.dtype), "clip")

    def with_pooled(self, features: np.ndarray, state: np.ndarray, owner: np.ndarray) -> np.ndarray:
        return np.concatenate([features, mean_rows(state, owner, len(features))], 1)

    def in_blocks(self, compute: Callable[[slice], np.ndarray], count: int) -> np.ndarray:
        starts = range(0, count, _BLOCK)
        return np.concatenate([compute(slice(start, start + _BLOCK)) for start in starts])
