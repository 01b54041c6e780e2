"""The graph convolution of both default networks.

For a point i and each neighbour j, h_ij = relu(own_i + sent_j + pairs_ij @ weight). The result is
the mean and the maximum of h_ij over j. On the CPU one fused kernel does this without ever storing
h.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..compiled import inlined, kernel, kernels_may_use
from ..compiled.lanes import LANES, Lanes, as_factors, larger, multiply_add, single, stack, where
from ..compiled.memory import load, store
from ..geometry.tensors import as_array, is_compiled
from ..geometry.votes import Voters, votes, votes_of_row

_U = np.uint32  # an unsigned index needs no check for wrapping around
_HAS_MANY_REGISTERS = kernels_may_use("avx512f")  # enough for 48 channels of four messages


def gather_messages(
    own: Tensor, sent: Tensor, weight: Tensor, pairs: Tensor | Voters, knn: Tensor
) -> Tensor:
    """own (r, c), sent (n, c), weight (g, c), pairs (r, g, k) or the voters that they come from,
    and knn (r, k) rows of `sent` -> (r, 2c).

    c is a multiple of 16, and k of 4.
    """
    if isinstance(pairs, Voters):
        pairs = votes(*pairs)
    if is_compiled(own):
        return _Fused.apply(pairs, own.float(), sent.float(), weight, knn)
    # The gradients of `index_select` and `max` are far quicker than those of indexing and `amax`.
    theirs = sent.index_select(0, knn.flatten()).unflatten(0, knn.shape)
    messages = theirs.add(pairs.mT @ weight).add_(own[:, None]).relu_()
    return torch.cat([messages.mean(1), messages.max(1).values], 1)


def message_writer(
    own: Tensor, sent: Tensor, weight: Tensor, pairs: Tensor | Voters, knn: Tensor, out: Tensor
) -> Callable[[int], None]:
    """For predicting on the CPU. `write(first)` fills the first columns of `out` as
    `gather_messages` would, for the rows from `first` on, which `own` must then hold. It works in
    the type of `own`, and makes votes as it goes.
    """
    if isinstance(pairs, Voters) and own.dtype == torch.bfloat16 and kernels_may_use("avx512bf16"):
        two_by_two = weight.bfloat16().unflatten(0, (-1, 2)).mT.contiguous()
        weight = two_by_two.view(torch.int32)[..., 0]
    arrays = map(as_array, (own, sent, weight, knn, out))
    if isinstance(pairs, Voters):
        return partial(_forward_from_votes, Voters(*map(as_array, pairs)), *arrays)
    return partial(_forward, as_array(pairs), *arrays)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, pairs: Tensor, own: Tensor, *others: Tensor) -> Tensor:
        out = torch.empty(len(own), 2 * own.shape[1])
        _forward(*map(as_array, (pairs, own, *others, out)), 0)
        context.save_for_backward(pairs, own, *others, out)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        saved = context.saved_tensors
        gradients = [torch.zeros(tensor.shape) for tensor in saved[1:4]]
        _backward(*map(as_array, (*saved, gradient, *gradients)))
        return None, *gradients, None


@inlined
def _four(
    own: Lanes,
    sent: np.ndarray,
    weight: np.ndarray,
    pairs: np.ndarray,
    knn: np.ndarray,
    t: int,
    c: int,
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Some channels from c of the messages of four neighbours from t, before the relu."""
    width = sent.shape[1]
    h0 = own + load(sent, knn[t] * width + c, own)
    h1 = own + load(sent, knn[t + _U(1)] * width + c, own)
    h2 = own + load(sent, knn[t + _U(2)] * width + c, own)
    h3 = own + load(sent, knn[t + _U(3)] * width + c, own)
    for g in range(_U(len(weight))):
        w = load(weight, np.int64(g) * width + c, own)
        h0 = multiply_add(h0, pairs[g, t], w)
        h1 = multiply_add(h1, pairs[g, t + _U(1)], w)
        h2 = multiply_add(h2, pairs[g, t + _U(2)], w)
        h3 = multiply_add(h3, pairs[g, t + _U(3)], w)
    return h0, h1, h2, h3


@inlined
def _listen_by(
    zero: Lanes,
    step: int,
    pairs: np.ndarray,
    own: np.ndarray,
    sent: np.ndarray,
    weight: np.ndarray,
    knn: np.ndarray,
    out: np.ndarray,
) -> None:
    """A `step` of channels at a time, which is as many as `zero` holds."""
    for c in range(0, len(own), step):
        total = peak = zero
        base = load(own, c, zero)
        for t in range(_U(0), _U(len(knn)), _U(4)):
            h0, h1, h2, h3 = _four(base, sent, weight, pairs, knn, t, c)
            total += (larger(h0, 0) + larger(h1, 0)) + (larger(h2, 0) + larger(h3, 0))
            peak = larger(larger(larger(h0, h1), larger(h2, h3)), peak)
        store(out, c, total * (1 / len(knn)))
        store(out, len(own) + c, peak)


@inlined
def _listen(
    pairs: np.ndarray,
    own: np.ndarray,
    sent: np.ndarray,
    weight: np.ndarray,
    knn: np.ndarray,
    out: np.ndarray,
) -> None:
    """One point's row of the result, from its rows of `pairs`, `own` and `knn`."""
    zero = single(0)
    if _HAS_MANY_REGISTERS and len(own) % (3 * LANES) == 0:
        _listen_by(stack(zero, zero, zero), 3 * LANES, pairs, own, sent, weight, knn, out)
    else:
        _listen_by(zero, LANES, pairs, own, sent, weight, knn, out)


@kernel
def _forward(
    pairs: np.ndarray,
    own: np.ndarray,
    sent: np.ndarray,
    weight: np.ndarray,
    knn: np.ndarray,
    out: np.ndarray,
    first: int,
) -> None:
    for row in range(_U(min(len(out), len(knn) - first))):
        i = _U(first + row)
        _listen(pairs[i], own[row], sent, weight, knn[i], out[row])


@kernel
def _forward_from_votes(
    voters: Voters,
    own: np.ndarray,
    sent: np.ndarray,
    weight: np.ndarray,
    knn: np.ndarray,
    out: np.ndarray,
    first: int,
) -> None:
    pairs = np.empty((len(weight), LANES), weight.dtype)
    for row in range(_U(min(len(out), len(knn) - first))):
        i = _U(first + row)
        store(pairs, 0, as_factors(votes_of_row(voters, i), weight))
        _listen(pairs, own[row], sent, weight, knn[i], out[row])


@kernel
def _backward(
    pairs: np.ndarray,
    own: np.ndarray,
    sent: np.ndarray,
    weight: np.ndarray,
    knn: np.ndarray,
    out: np.ndarray,
    by_out: np.ndarray,
    by_own: np.ndarray,
    by_sent: np.ndarray,
    by_weight: np.ndarray,
) -> None:
    width = own.shape[1]
    k = knn.shape[1]
    for i in range(_U(len(own))):
        for c in range(0, width, LANES):
            by_mean = load(by_out, 2 * np.int64(i) * width + c) * (1 / k)
            by_peak = load(by_out, (2 * np.int64(i) + 1) * width + c)
            below_peak = load(out, (2 * np.int64(i) + 1) * width + c) * 0.999999
            base = load(own, np.int64(i) * width + c)
            total = single(0)
            for t in range(_U(0), _U(k), _U(4)):
                h0, h1, h2, h3 = _four(base, sent, weight, pairs[i], knn[i], t, c)
                d0, by_peak = _share(h0, below_peak, by_mean, by_peak)
                d1, by_peak = _share(h1, below_peak, by_mean, by_peak)
                d2, by_peak = _share(h2, below_peak, by_mean, by_peak)
                d3, by_peak = _share(h3, below_peak, by_mean, by_peak)
                for s, d in enumerate((d0, d1, d2, d3)):
                    at = knn[i, t + _U(s)] * width + c
                    store(by_sent, at, load(by_sent, at) + d)
                    total += d
                for g in range(_U(len(weight))):
                    at = np.int64(g) * width + c
                    w = load(by_weight, at) + pairs[i, g, t] * d0 + pairs[i, g, t + _U(1)] * d1
                    w = w + pairs[i, g, t + _U(2)] * d2 + pairs[i, g, t + _U(3)] * d3
                    store(by_weight, at, w)
            store(by_own, np.int64(i) * width + c, total)


@inlined
def _share(h: Lanes, below_peak: Lanes, by_mean: Lanes, by_peak: Lanes) -> tuple[Lanes, Lanes]:
    """One message's gradient, and what is left of the maximum's: only the first of equals gets
    that.
    """
    won = where(below_peak < h, by_peak, 0)
    return where(h > 0, by_mean, 0) + won, by_peak - won
