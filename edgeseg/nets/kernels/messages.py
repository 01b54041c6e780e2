"""The graph convolution of both default networks.

For a point i and each neighbour j, h_ij = relu(own_i + sent_j + pairs_ij @ weight). The result is
the mean and the maximum of h_ij over j. These kernels find it without ever storing h. There are a
multiple of 16 channels, and of 4 neighbours.
"""

from __future__ import annotations

import numpy as np

from ...compiled import in_place_kernel, inlined, kernels_may_use
from ...compiled.lanes import LANES, Lanes, larger, single, stack, where
from ...compiled.matrices import multiply_add, no_products
from ...compiled.memory import load, store

_U = np.uint32  # an unsigned index needs no check for wrapping around
_HAS_MANY_REGISTERS = kernels_may_use("avx512f")  # enough for 48 channels of four messages


@inlined
def _four(
    like: Lanes,
    sent: np.ndarray,
    weight: np.ndarray,
    units: np.ndarray | None,
    pairs: np.ndarray,
    knn: np.ndarray,
    t: int,
    c: int,
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Some channels from c of `sent + pairs @ weight * units`, for four neighbours from t."""
    width = sent.shape[1]
    h0 = h1 = h2 = h3 = no_products(weight, like)
    for g in range(_U(len(weight))):
        w = load(weight, np.int64(g) * width + c, like)
        h0 = multiply_add(h0, pairs[g, t], w)
        h1 = multiply_add(h1, pairs[g, t + _U(1)], w)
        h2 = multiply_add(h2, pairs[g, t + _U(2)], w)
        h3 = multiply_add(h3, pairs[g, t + _U(3)], w)
    unit = like * 0 + 1 if units is None else load(units, c, like)
    return (
        h0 * unit + load(sent, _U(knn[t]) * width + c, like),
        h1 * unit + load(sent, _U(knn[t + _U(1)]) * width + c, like),
        h2 * unit + load(sent, _U(knn[t + _U(2)]) * width + c, like),
        h3 * unit + load(sent, _U(knn[t + _U(3)]) * width + c, like),
    )


@inlined
def _listen_by(
    zero: Lanes,
    step: int,
    pairs: np.ndarray,
    own: np.ndarray,
    sent: np.ndarray,
    weight: np.ndarray,
    units: np.ndarray | None,
    knn: np.ndarray,
    out: np.ndarray,
) -> None:
    """A `step` of channels at a time, which is as many as `zero` holds. Since relu(own + h) is
    own + max(h, -own), `own` is added only once.
    """
    for c in range(0, len(own), step):
        total = zero
        peak = floor = -load(own, c, zero)
        for t in range(_U(0), _U(len(knn)), _U(4)):
            h0, h1, h2, h3 = _four(zero, sent, weight, units, pairs, knn, t, c)
            total += (larger(h0, floor) + larger(h1, floor)) + (
                larger(h2, floor) + larger(h3, floor)
            )
            peak = larger(larger(larger(h0, h1), larger(h2, h3)), peak)
        store(out, c, total * (1 / len(knn)) - floor)
        store(out, len(own) + c, peak - floor)


@inlined
def listen(
    pairs: np.ndarray,
    own: np.ndarray,
    sent: np.ndarray,
    weight: np.ndarray,
    units: np.ndarray | None,
    knn: np.ndarray,
    out: np.ndarray,
) -> None:
    """One point's row of the result, from its rows of `pairs`, `own` and `knn`."""
    zero = single(0)
    if _HAS_MANY_REGISTERS and len(own) % (3 * LANES) == 0:
        _listen_by(stack(zero, zero, zero), 3 * LANES, pairs, own, sent, weight, units, knn, out)
    else:
        _listen_by(zero, LANES, pairs, own, sent, weight, units, knn, out)


@in_place_kernel
def forward(
    pairs: np.ndarray,
    own: np.ndarray,
    sent: np.ndarray,
    weight: np.ndarray,
    knn: np.ndarray,
    out: np.ndarray,
) -> None:
    """pairs (r, g, k), own (r, c), sent (n, c), weight (g, c), knn (r, k) rows of `sent`, and
    out (r, 2c).
    """
    for i in range(_U(len(out))):
        listen(pairs[i], own[i], sent, weight, None, knn[i], out[i])


@in_place_kernel
def backward(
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
    """Adds the gradients of `forward` to the last three."""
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
                h0, h1, h2, h3 = _four(single(0), sent, weight, None, pairs[i], knn[i], t, c)
                d0, by_peak = _share(h0 + base, below_peak, by_mean, by_peak)
                d1, by_peak = _share(h1 + base, below_peak, by_mean, by_peak)
                d2, by_peak = _share(h2 + base, below_peak, by_mean, by_peak)
                d3, by_peak = _share(h3 + base, below_peak, by_mean, by_peak)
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
