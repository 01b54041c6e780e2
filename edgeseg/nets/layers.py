"""Layers and running helpers that the default networks share."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import llvmlite.binding
import torch
from torch import Tensor, nn

from .messages import gather_messages

_BLOCK = 4096  # rows whose activations fit a core's cache


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware multiplies in it; elsewhere it would be slower than float32."""
    if device.type == "cuda":
        fast = torch.cuda.get_device_capability(device) >= (8, 0)  # older cards only emulate it
    else:
        fast = processor_has_bfloat16()
    return torch.autocast(device.type, torch.bfloat16, enabled=fast)


@cache
def processor_has_bfloat16() -> bool:
    return bool(llvmlite.binding.get_host_cpu_features().get("avx512bf16"))


@cache
def constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """Made once, since a copy to a GPU waits for all the work that is queued there."""
    return torch.tensor(values, device=device)


def round_up(rows: Tensor) -> Tensor:
    """`rows` with its first ones repeated at the end, up to a multiple of 512. The CPU's matrix
    library compiles and keeps a routine for each new number of rows, which costs as much as the
    product itself.
    """
    return torch.cat(
        [rows, rows[torch.arange(-len(rows) % 512, device=rows.device) % max(len(rows), 1)]]
    )


def padded_rows(tensor: Tensor) -> Tensor:
    """With rows of zeros at the end, for the same reason. Four sizes to a doubling waste little."""
    if _goes_in_blocks(tensor):
        return tensor
    step = min(_BLOCK, max(32, 1 << max(len(tensor).bit_length() - 3, 0)))
    return torch.cat([tensor, tensor.new_zeros(-len(tensor) % step, *tensor.shape[1:])])


def in_blocks(compute: Callable[[slice], Tensor], like: Tensor) -> Tensor:
    """`compute` over all the rows of `like`: a cache-sized block at a time when predicting on the
    CPU. The last block overlaps the one before, so that its size is a multiple of 512.
    """
    if not _goes_in_blocks(like):
        return compute(slice(None))
    first = compute(slice(0, _BLOCK))
    out = first.new_empty(len(like), *first.shape[1:])
    out[:_BLOCK] = first
    for start in range(_BLOCK, len(like), _BLOCK):
        end = min(start + _BLOCK, len(like))
        rows = slice(start - (start - end) % 512, end)
        out[rows] = compute(rows)
    return out


def _goes_in_blocks(rows: Tensor) -> bool:
    return rows.is_cpu and len(rows) > _BLOCK and not torch.is_grad_enabled()


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, outputs)
    )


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

    def sent(self, state: Tensor) -> Tensor:
        return in_blocks(lambda rows: self.send(state[rows]).float(), state)

    def forward(self, state: Tensor, sent: Tensor, pairs: Tensor, knn: Tensor) -> Tensor:
        heard = gather_messages(self.own(state), sent, self.pair, pairs, knn)
        # state + think([state, heard]), summed in place: joining and adding would cost a fifth as
        # much again.
        first, first_bias, second, second_bias = (
            weight.to(state.dtype) for weight in self.think.parameters()
        )
        hidden = nn.functional.linear(state, first[:, : state.shape[1]], first_bias).to(state.dtype)
        hidden = hidden.addmm_(heard.to(state.dtype), first[:, state.shape[1] :].T).relu_()
        return (state + second_bias).addmm_(hidden, second.T)
