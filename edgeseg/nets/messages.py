"""The graph convolution of both default networks.

For a point i and each neighbour j, h_ij = relu(own_i + sent_j + pairs_ij @ weight). The result is
the mean and the maximum of h_ij over j. On the CPU one fused kernel does this without ever storing
h.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..compiled import LANES, inlined, kernel, larger, load, multiply_add, splat, store, where_less
from ..geometry.tensors import is_compiled

_U = np.uint32  # an unsigned index needs no check for wrapping around


def gather_messages(
    own: Tensor, sent: Tensor, weight: Tensor, pairs: Tensor, knn: Tensor
) -> Tensor:
    """own (r, c), sent (n, c), weight (g, c), pairs (r, g, k), knn (r, k) rows of `sent` -> (r,
    2c).

    c is a multiple of 16, and k of 4.
    """
    if is_compiled(own):
        return _Fused.apply(
            own.float().contiguous(), sent.float().contiguous(), weight, pairs, knn.contiguous()
        )
    # The gradients of `index_select` and `max` are far quicker than those of indexing and `amax`.
    theirs = sent.index_select(0, knn.flatten()).unflatten(0, knn.shape)
    messages = theirs.add(pairs.mT @ weight).add_(own[:, None]).relu_()
    return torch.cat([messages.mean(1), messages.max(1).values], 1)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        out = torch.empty(len(inputs[0]), 2 * inputs[0].shape[1])
        _forward(*(tensor.detach().numpy() for tensor in inputs), out.numpy())
        context.save_for_backward(*inputs, out)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        saved = context.saved_tensors
        gradients = [torch.zeros_like(tensor) for tensor in saved[:3]]
        _backward(
            *(tensor.detach().numpy() for tensor in (*saved, gradient.contiguous(), *gradients))
        )
        return *gradients, None, None


@inlined
def _four(
    own: np.ndarray,
    sent: np.ndarray,
    weight: np.ndarray,
    pairs: np.ndarray,
    knn: np.ndarray,
    i: int,
    t: int,
    c: int,
) -> tuple[Any, Any, Any, Any]:
    """Sixteen channels from c of the messages of four neighbours from t, before the relu."""
    width = own.shape[1]
    base = load(own, np.int64(i) * width + c)
    h0 = base + load(sent, knn[i, t] * width + c)
    h1 = base + load(sent, knn[i, t + _U(1)] * width + c)
    h2 = base + load(sent, knn[i, t + _U(2)] * width + c)
    h3 = base + load(sent, knn[i, t + _U(3)] * width + c)
    for g in range(_U(len(weight))):
        w = load(weight, np.int64(g) * width + c)
        h0 = multiply_add(splat(pairs[i, g, t]), w, h0)
        h1 = multiply_add(splat(pairs[i, g, t + _U(1)]), w, h1)
        h2 = multiply_add(splat(pairs[i, g, t + _U(2)]), w, h2)
        h3 = multiply_add(splat(pairs[i, g, t + _U(3)]), w, h3)
    return h0, h1, h2, h3


@kernel
def _forward(
    own: np.ndarray,
    sent: np.ndarray,
    weight: np.ndarray,
    pairs: np.ndarray,
    knn: np.ndarray,
    out: np.ndarray,
) -> None:
    width = own.shape[1]
    k = knn.shape[1]
    zero = splat(0)
    for i in range(_U(len(own))):
        for c in range(0, width, LANES):
            total = peak = zero
            for t in range(_U(0), _U(k), _U(4)):
                for h in _four(own, sent, weight, pairs, knn, i, t, c):
                    total = total + larger(h, zero)
                    peak = larger(h, peak)
            store(out, 2 * np.int64(i) * width + c, total * splat(1 / k))
            store(out, (2 * np.int64(i) + 1) * width + c, peak)


@kernel
def _backward(
    own: np.ndarray,
    sent: np.ndarray,
    weight: np.ndarray,
    pairs: np.ndarray,
    knn: np.ndarray,
    out: np.ndarray,
    by_out: np.ndarray,
    by_own: np.ndarray,
    by_sent: np.ndarray,
    by_weight: np.ndarray,
) -> None:
    width = own.shape[1]
    k = knn.shape[1]
    zero = splat(0)
    for i in range(_U(len(own))):
        for c in range(0, width, LANES):
            by_mean = load(by_out, 2 * np.int64(i) * width + c) * splat(1 / k)
            by_peak = load(by_out, (2 * np.int64(i) + 1) * width + c)
            below_peak = load(out, (2 * np.int64(i) + 1) * width + c) * splat(0.999999)
            total = zero
            for t in range(_U(0), _U(k), _U(4)):
                h0, h1, h2, h3 = _four(own, sent, weight, pairs, knn, i, t, c)
                d0, by_peak = _share(h0, below_peak, by_mean, by_peak)
                d1, by_peak = _share(h1, below_peak, by_mean, by_peak)
                d2, by_peak = _share(h2, below_peak, by_mean, by_peak)
                d3, by_peak = _share(h3, below_peak, by_mean, by_peak)
                for s, d in enumerate((d0, d1, d2, d3)):
                    at = knn[i, t + _U(s)] * width + c
                    store(by_sent, at, load(by_sent, at) + d)
                    total = total + d
                for g in range(_U(len(weight))):
                    w = multiply_add(
                        splat(pairs[i, g, t]), d0, load(by_weight, np.int64(g) * width + c)
                    )
                    w = multiply_add(splat(pairs[i, g, t + _U(1)]), d1, w)
                    w = multiply_add(splat(pairs[i, g, t + _U(2)]), d2, w)
                    store(
                        by_weight,
                        np.int64(g) * width + c,
                        multiply_add(splat(pairs[i, g, t + _U(3)]), d3, w),
                    )
            store(by_own, np.int64(i) * width + c, total)


@inlined
def _share(h: Any, below_peak: Any, by_mean: Any, by_peak: Any) -> tuple[Any, Any]:
    """One message's gradient, and what is left of the maximum's: only the first of equals gets
    that.
    """
    won = where_less(below_peak, h, by_peak)
    return where_less(splat(0), h, by_mean) + won, by_peak - won
