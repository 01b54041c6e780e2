"""The default networks' layers in torch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ..geometry.tensors import as_array, is_compiled
from ..geometry.votes import Voters
from .kernels import messages
from .torch_votes import votes

_LONGEST_STEP = 1024


def on_padded_rows(layer: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
    """The CPU's matrix library compiles and keeps a routine for each new number of rows, which
    costs as much as the product itself. Four numbers to a doubling waste little.
    """
    if not rows.is_cpu:
        return layer(rows)
    quarter = 1 << max(len(rows).bit_length() - 3, 0)
    missing = -len(rows) % min(max(quarter, 32), _LONGEST_STEP)
    return layer(nn.functional.pad(rows, (0, 0, 0, missing)))[: len(rows)]


def side_by_side(layers: list[nn.Linear], rows: Tensor) -> Tensor:
    """Their outputs from one product, as float32."""
    weight = torch.cat([layer.weight for layer in layers])
    bias = torch.cat([layer.bias for layer in layers])
    return nn.functional.linear(rows, weight, bias).float()


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(True), nn.Linear(hidden, outputs))


class Exchange(nn.Module):
    """As `Backend.exchange` describes it."""

    def __init__(self, width: int, message: int, hidden: int, pair: int) -> None:
        super().__init__()
        self.own = nn.Linear(width, message)
        self.send = nn.Linear(width, message, bias=False)
        # Uniform, since normal values on the meta device cost a second of imports.
        bound = (3 / pair) ** 0.5
        self.pair = nn.Parameter(nn.init.uniform_(torch.empty(pair, message), -bound, bound))
        self.think = perceptron(width + 2 * message, hidden, width)

    def forward(
        self, state: Tensor, pairs: Tensor | Voters, knn: Tensor, absent: Tensor | None = None
    ) -> Tensor:
        own, sent = (on_padded_rows(layer, state) for layer in (self.own, self.send))
        if absent is not None:
            sent = torch.cat([sent, absent[None].to(sent.dtype)])
        figures = votes(*pairs) if isinstance(pairs, Voters) else pairs
        heard = gather_messages(own, sent, self.pair, figures, knn)
        return state + on_padded_rows(self.think, torch.cat([state, heard.to(state.dtype)], 1))


def gather_messages(
    own: Tensor, sent: Tensor, weight: Tensor, pairs: Tensor, knn: Tensor
) -> Tensor:
    """The graph convolution of `kernels/messages.py`."""
    if is_compiled(own):
        return _Fused.apply(pairs, own.float(), sent.float(), weight, knn)
    # The gradients of `index_select` and `max` are far quicker than those of indexing and `amax`.
    theirs = sent.index_select(0, knn.flatten()).unflatten(0, knn.shape)
    heard = theirs.add(pairs.mT @ weight).add_(own[:, None]).relu_()
    return torch.cat([heard.mean(1), heard.max(1).values], 1)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, pairs: Tensor, own: Tensor, *others: Tensor) -> Tensor:
        out = torch.empty(len(own), 2 * own.shape[1])
        messages.forward(*map(as_array, (pairs, own, *others, out)))
        context.save_for_backward(pairs, own, *others, out)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        saved = context.saved_tensors
        gradients = [torch.zeros(tensor.shape) for tensor in saved[1:4]]
        messages.backward(*map(as_array, (*saved, gradient, *gradients)))
        return None, *gradients, None
