"""Layers and running helpers that the default networks share."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from ..geometry.tensors import is_compiled
from ..geometry.votes import Voters
from ..machine import processor_has
from .messages import gather_messages, message_writer

_BLOCK = 4096  # rows whose activations fit a core's cache
_STEP = 1024


def quickest_type(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies in it; elsewhere it would be slower than float32."""
    if device.type == "cuda":
        fast = torch.cuda.get_device_capability(device) >= (8, 0)  # older cards only emulate it
    else:
        fast = processor_has("avx512bf16")
    return torch.bfloat16 if fast else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    is_half = quickest_type(device) == torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16, enabled=is_half)


@cache
def constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """Made once, since a copy to a GPU waits for all the work that is queued there."""
    return torch.tensor(values, device=device)


def round_up(rows: Tensor) -> Tensor:
    """`rows` with its first ones repeated at the end, up to a multiple of 1,024. The CPU's matrix
    library compiles and keeps a routine for each new number of rows, which costs as much as the
    product itself.
    """
    return torch.cat(
        [rows, rows[torch.arange(-len(rows) % _STEP, device=rows.device) % max(len(rows), 1)]]
    )


def padded_rows(tensor: Tensor) -> Tensor:
    """With rows of zeros at the end, for the same reason. In training, four sizes to a doubling
    waste little.
    """
    if _goes_in_blocks(tensor):
        return tensor
    quarter = 1 << max(len(tensor).bit_length() - 3, 0)
    step = min(_BLOCK, max(32, quarter)) if torch.is_grad_enabled() else _STEP
    return torch.cat([tensor, tensor.new_zeros(-len(tensor) % step, *tensor.shape[1:])])


def in_blocks(compute: Callable[[slice], Tensor], like: Tensor) -> Tensor:
    """`compute` over all the rows of `like`. When predicting on the CPU, it goes a cache-sized
    block at a time, and rows of zeros fill the result up to a multiple of 1,024. The last block
    overlaps the one before, so that its size is such a multiple too.
    """
    if not _goes_in_blocks(like):
        return compute(slice(len(like)))
    first = compute(slice(0, _BLOCK))
    out = first.new_empty(len(like) + -len(like) % _STEP, *first.shape[1:])
    out[:_BLOCK] = first
    out[len(like) :] = 0
    for start in range(_BLOCK, len(like), _BLOCK):
        end = min(start + _BLOCK, len(like))
        rows = slice(start - (start - end) % _STEP, end)
        out[rows] = compute(rows)
    return out


def is_predicting_on_cpu(tensor: Tensor) -> bool:
    """Then no gradients are needed, so kernels may work in place and on bfloat16 as it is."""
    return is_compiled(tensor) and not torch.is_grad_enabled()


def _goes_in_blocks(rows: Tensor) -> bool:
    return is_predicting_on_cpu(rows) and len(rows) > _BLOCK


def rectified(values: Tensor) -> Tensor:
    """ReLU, in place."""
    if torch.is_grad_enabled() or values.dtype != torch.bfloat16:
        return values.relu_()
    # A negative float is a negative integer too, and those need no conversion on the CPU.
    values.view(torch.int16).clamp_min_(0)
    return values


class _Rectifier(nn.Module):
    def forward(self, values: Tensor) -> Tensor:
        return rectified(values)


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), _Rectifier(), nn.Linear(hidden, outputs))


class Exchange(nn.Module):
    """One residual round in which each point hears its neighbours, then thinks."""

    def __init__(self, width: int, message: int, pair: int, hidden: int) -> None:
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
        """The new state; the old one may be lost. In `knn`, the row after the state's last is a
        neighbour that sends what is `absent`.
        """
        if is_predicting_on_cpu(state):
            return self._in_place(state, pairs, knn, absent)
        sent = self.send(state)
        if absent is not None:
            sent = torch.cat([sent, absent[None].to(sent.dtype)])
        heard = gather_messages(self.own(state), sent, self.pair, pairs, knn)
        return state + self.think(torch.cat([state, heard.to(state.dtype)], 1))

    def _in_place(
        self, state: Tensor, pairs: Tensor | Voters, knn: Tensor, absent: Tensor | None
    ) -> Tensor:
        """The same for predicting on the CPU, with a block of rows going through the same few
        buffers. `knn` may lack the state's rows of padding.
        """
        weights = {
            name: value.to(state.dtype).t().contiguous() for name, value in self.named_parameters()
        }
        own_weight, own_bias = weights["own.weight"], weights["own.bias"]
        send = weights["send.weight"]
        first, first_bias = weights["think.0.weight"], weights["think.0.bias"]
        second, second_bias = weights["think.2.weight"], weights["think.2.bias"]
        blocks = state.split(_BLOCK)
        sent = state.new_empty(len(state) + 1, send.shape[1])
        sent[-1] = 0 if absent is None else absent
        for before, out in zip(blocks, sent[:-1].split(_BLOCK), strict=True):
            torch.mm(before, send, out=out)

        rows, width = blocks[0].shape
        first = first.roll(-width, 0)  # for what was heard, then the state
        own, joined, hidden = (
            state.new_zeros(rows, columns) for columns in (send.shape[1], *first.shape)
        )
        second_bias = second_bias.repeat(rows, 1)  # broadcasting would take five times as long
        write_messages = message_writer(own, sent, self.pair, pairs, knn, joined)
        for number, before in enumerate(blocks):
            rows = len(before)
            torch.addmm(own_bias, before, own_weight, out=own[:rows])
            write_messages(number * _BLOCK)
            joined[:rows, -width:] = before
            thought = rectified(torch.addmm(first_bias, joined[:rows], first, out=hidden[:rows]))
            before.add_(second_bias[:rows]).addmm_(thought, second)
        return state
