"""The backend that trains, and that predicts on a GPU."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ..geometry.pyramid import Level
from ..geometry.tensors import as_array, moved
from . import torch_votes
from .backend import Backend, Layer
from .precision import mixed_precision
from .torch_layers import Exchange, on_padded_rows, perceptron, side_by_side

Part = TypeVar("Part", bound=nn.Module | nn.Parameter)


class TorchNet(nn.Module):
    """A default network as a module, which holds each layer under its name."""

    def __init__(self, build: Callable[[Backend], Any]) -> None:
        super().__init__()
        self.network = build(TorchBackend(self))

    def forward(self, *inputs: Any) -> Any:
        return self.network.forward(*inputs)

    @torch.no_grad()
    def predict(self, *inputs: Any) -> Any:
        with mixed_precision(next(self.parameters()).device):
            return self.network.predict(*inputs)


class TorchBackend:
    as_numpy = staticmethod(as_array)

    def __init__(self, root: nn.Module) -> None:
        self._root = root

    @property
    def _device(self) -> torch.device:
        return next(self._root.parameters()).device

    def _held(self, name: str, part: Part) -> Part:
        *path, last = name.split(".")
        holder = self._root
        for step in path:
            if not hasattr(holder, step):
                holder.add_module(step, nn.Module())
            holder = holder.get_submodule(step)
        setattr(holder, last, part)
        return part

    def linear(self, name: str, inputs: int, outputs: int, bias: bool = True) -> Layer:
        return partial(on_padded_rows, self._held(name, nn.Linear(inputs, outputs, bias)))

    def entry(self, name: str, inputs: int, outputs: int) -> Layer:
        return self.linear(name, inputs, outputs, bias=False)

    def head(self, inputs: int, outputs: dict[str, int]) -> Layer:
        parts = [self._held(name, nn.Linear(inputs, count)) for name, count in outputs.items()]
        return partial(on_padded_rows, partial(side_by_side, parts))

    def perceptron(self, name: str, inputs: int, hidden: int, outputs: int) -> Layer:
        return partial(on_padded_rows, self._held(name, perceptron(inputs, hidden, outputs)))

    def exchange(
        self, name: str, width: int, message: int, hidden: int, pair: int, largest: float
    ) -> Layer:
        return self._held(name, Exchange(width, message, hidden, pair))

    def table(self, name: str, rows: int, columns: int) -> Tensor:
        return self._held(name, nn.Parameter(torch.zeros(rows, columns)))

    def placed(self, array: np.ndarray | Tensor) -> Tensor:
        return torch.as_tensor(array, device=self._device)

    def placed_level(self, level: Level) -> Level:
        return moved(level.with_figures(), self._device)

    def take(self, table: Tensor, rows: Tensor) -> Tensor:
        return table.index_select(0, rows)

    def plus_rows(
        self, state: Tensor, table: Tensor, rows: Tensor, rectify: bool = False
    ) -> Tensor:
        total = table.index_select(0, rows).add_(state)
        return total.relu_() if rectify else total

    def with_pooled(self, features: Tensor, state: Tensor, owner: Tensor) -> Tensor:
        sums = features.new_zeros(len(features), state.shape[1]).index_add(0, owner, state.float())
        counts = features.new_zeros(len(features)).index_add_(
            0, owner, features.new_ones(len(owner))
        )
        return torch.cat([features, sums / counts.clamp(min=1)[:, None]], 1)

    def in_blocks(self, compute: Callable[[slice], Tensor], count: int) -> Tensor:
        return compute(slice(count))

    def believe(
        self, raw: Tensor, facet: Tensor, frame: Tensor, unit: Tensor, rows: Tensor, beliefs: Tensor
    ) -> None:
        torch_votes.believe(raw.detach(), facet, frame, unit, rows, beliefs)
