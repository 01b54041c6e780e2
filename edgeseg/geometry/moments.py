"""Means and covariances of neighbourhoods, and their eigenvalues.

A row of moments holds the mean's offset from the point, then the covariance as xx, yy, zz, xy, xz,
yz.
"""

from __future__ import annotations

import math

import numpy as np

from ..compiled import inlined, kernel
from ..compiled.lanes import (
    LANES,
    Lanes,
    clip,
    dot,
    double,
    in_frame,
    lane_sums,
    larger,
    row_sum,
    single,
    sqrt,
    stack,
    where,
)
from ..compiled.memory import (
    ALL,
    aligned,
    load,
    load_block,
    offsets,
    store,
    store_block,
    store_first,
    store_rows,
)

MOMENTS = 9


@inlined
def products(v: Lanes) -> Lanes:
    """Of a vector's components, in the order of a covariance's."""
    return stack(v * v, v[0] * v[1:], v[1] * v[2])


@inlined
def powers(steps: Lanes) -> Lanes:
    """What `central` needs the means of."""
    return stack(steps, products(steps))


@inlined
def store_means(table: np.ndarray, i: int, sums: Lanes, count: int) -> None:
    """Of the `powers` of some neighbours, as the row i."""
    store_first(table, i * MOMENTS, lane_sums(sums) * (1 / count), MOMENTS)


@kernel
def central(means: np.ndarray) -> np.ndarray:
    """Turn rows of mean `powers` into moments, in place."""
    for first in range(0, len(means), LANES):
        raw = load_block(means, first, MOMENTS)
        store_block(means, first, stack(raw[:3], raw[3:] - products(raw[:3])))
    return means


def moments(points: np.ndarray, knn: np.ndarray) -> np.ndarray:
    """(n, 9) moments of the points in each row of `knn`."""
    return central(
        _mean_powers(aligned(np.ascontiguousarray(points, float), 1.0), np.ascontiguousarray(knn))
    )


@kernel
def _mean_powers(points: np.ndarray, knn: np.ndarray) -> np.ndarray:
    n, k = knn.shape
    out = np.empty((n, MOMENTS), np.float32)
    row = np.empty(-(-k // LANES) * LANES, np.int32)
    for i in range(n):
        for t in range(len(row)):  # the point itself fills the lanes, and adds nothing
            row[t] = knn[i, t] if t < k else i
        sums = powers(offsets(points, row, 0, ALL, i))
        for first in range(LANES, len(row), LANES):
            sums += powers(offsets(points, row, first, ALL, i))
        store_means(out, i, sums, k)
    return out


def average(values: np.ndarray, knn: np.ndarray) -> np.ndarray:
    """(n, c) means of the float32 `values` over each row of `knn`, or (n,) of one column."""
    # Sixteen columns are summed at once, so there must be room to run past the last row.
    padded = np.concatenate([values.ravel(), np.zeros(LANES, np.float32)])
    width = math.prod(values.shape[1:])
    means = _average(padded, width, knn) if width > 1 else _average_of_one(padded, knn)
    return means.reshape(len(knn), *values.shape[1:])


@kernel
def _average(values: np.ndarray, width: int, knn: np.ndarray) -> np.ndarray:
    n, k = knn.shape
    out = np.empty(n * width + LANES, np.float32)
    for i in range(np.uint64(n)):
        for column in range(0, width, LANES):
            total = single(0)
            for t in range(np.uint64(k)):
                total += load(values, knn[i, t] * width + column)
            store(out, np.int64(i) * width + column, total * (1 / k))
    return out[: n * width]


@kernel
def _average_of_one(values: np.ndarray, knn: np.ndarray) -> np.ndarray:
    n, k = knn.shape
    out = np.empty(n, np.float32)
    for i in range(np.uint64(n)):
        total = np.float32(0)
        for t in range(np.uint64(k)):
            total += values[np.uint32(knn[i, t])]
        out[i] = total / np.float32(k)
    return out


@inlined
def principal(covariance: Lanes) -> tuple[Lanes, Lanes]:
    """The eigenvalues, smallest first, and the unit eigenvector of the smallest.

    The closed form for a symmetric 3 x 3 matrix, with Newton steps on 4c^3 - 3c = r in place of
    cos(acos(r) / 3). In float32, a line of points would get a breadth.
    """
    matrix = double(covariance)
    trace = row_sum(matrix[:3]) + 1e-37
    matrix *= 1 / trace
    diagonal = matrix[:3] - 1 / 3
    a, b, c, d, e, f = diagonal[0], diagonal[1], diagonal[2], matrix[3], matrix[4], matrix[5]
    p = sqrt((a * a + b * b + c * c + 2 * (d * d + e * e + f * f)) * (1 / 6)) + 1e-30
    r = clip(
        -(a * (b * c - f * f) - d * (d * c - f * e) + e * (d * f - b * e)) / (2 * p * p * p), 1.0
    )
    root = sqrt((1 + r) * 0.5)
    cosine = 0.5 + root * (0.5769 + root * (-0.1071 + root * 0.0302))
    for _ in range(2):
        square = cosine * cosine
        cosine -= ((4 * square - 3) * cosine - r) / (12 * square - 3 + 1e-9)
    least = -2 * p * cosine
    spread = p * sqrt(larger(3 - 3 * cosine * cosine, 0))
    values = larger(stack(least, -0.5 * least - spread, -0.5 * least + spread) + 1 / 3, 0) * trace

    # Every column of the adjugate lies along the eigenvector; the one with the largest diagonal
    # is safest.
    a, b, c = a - least, b - least, c - least
    aa, bb, cc = b * c - f * f, a * c - e * e, a * b - d * d
    ab, ac, bc = e * f - d * c, d * f - e * b, d * e - a * f
    normal = where(aa >= bb, stack(aa, ab, ac), stack(ab, bb, bc))
    normal = where(larger(aa, bb) > cc, normal, stack(ac, bc, cc + 1e-30))
    return single(values), single(normal * (1 / sqrt(dot(normal, normal) + 1e-90)))


def eigen(moment: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues (3, n), smallest first, and the unit eigenvector (3, n) of the smallest."""
    rows = _eigen(np.ascontiguousarray(moment))[:, : len(moment)]
    return rows[:3], rows[3:]


@kernel
def _eigen(moment: np.ndarray) -> np.ndarray:
    length = len(moment) + LANES
    out = np.empty((6, length), np.float32)
    for first in range(0, len(moment), LANES):
        values, normal = principal(load_block(moment, first, MOMENTS)[3:])
        store_rows(out, first, stack(values, normal))
    return out


@kernel
def main_directions(moment: np.ndarray) -> np.ndarray:
    """(m, 3) along which each neighbourhood is spread most; by raising its covariance
    to a power.
    """
    directions = np.empty((len(moment), 3), np.float32)
    for first in range(0, len(moment), LANES):
        spread = double(load_block(moment, first, MOMENTS)[3:])
        covariance = spread[0, 3, 4, 3, 1, 5, 4, 5, 2]
        direction = where(spread[0] >= spread[1], covariance[:3], covariance[3:6])
        direction = where(larger(spread[0], spread[1]) >= spread[2], direction, covariance[6:])
        for _ in range(3):
            direction = in_frame(covariance, _as_unit(direction))
        store_block(directions, first, _as_unit(direction))
    return directions


@inlined
def _as_unit(vector: Lanes) -> Lanes:
    return vector / (sqrt(row_sum(vector * vector)) + 1e-300)
