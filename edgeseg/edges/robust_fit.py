"""Least squares that outliers do not sway, and quantiles, for kernels."""

from __future__ import annotations

import math

import numpy as np

from ..compiled import in_place_kernel, kernel
from ..compiled.lanes import LANES, double, lane_sum
from ..compiled.memory import load

DEVIATIONS_IN_MEDIAN = 1.48  # of the absolute values of normal noise
_PASSES = 6
_FREED_AFTER = 3  # passes
_FREE = 0.1  # the doubt of a last term that is plain to see
_PLAIN = 5  # standard errors
_OUTLIER = 4.5  # deviations of the noise


@kernel
def robust_fit(
    table: np.ndarray, weights: np.ndarray, doubt: np.ndarray, judges: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """`table` is (t + 1, n): the terms, and then the values. Returns the coefficients, the
    residuals, and the noise among the columns that are `judges`. The `weights` start the fit, and
    become Tukey's: 0 for an outlier.

    `doubt` is how far from 0 each coefficient is expected to lie. The last is let go freely if it
    is plain to see. A term that is 0 but in one run of columns costs only that run.
    """
    terms, count = len(doubt), len(weights)
    spans = _spans(table)
    normal = np.empty((terms, terms + 1))
    residuals = np.empty(count)
    judged = np.empty(count)
    noise = 0.1
    for number in range(_PASSES):
        _fill_normal_equations(table, spans, weights, normal)
        solution = _solved(normal, doubt, noise)[0]
        if number == _FREED_AFTER:
            held = doubt[-1]
            doubt[-1] = _FREE
            freed, error = _solved(normal, doubt, noise)
            doubt[-1] = _FREE if abs(freed[-1]) > _PLAIN * error else held
        _fill_residuals(table, spans, solution, residuals)
        kept = 0
        for i in range(count):
            judged[kept] = abs(residuals[i])
            kept += judges[i]
        noise = max(DEVIATIONS_IN_MEDIAN * quantile(judged[:kept], 0.5), 1e-3)
        per_outlier = 1 / (_OUTLIER * noise)
        for i in range(count):
            weights[i] = max(1 - (residuals[i] * per_outlier) ** 2, 0.0) ** 2
    return solution, residuals, noise


@kernel
def _spans(table: np.ndarray) -> np.ndarray:
    """For each row, the first and the past-the-last column outside of which it is 0."""
    spans = np.empty((len(table), 2), np.int64)
    for row in range(len(table)):
        start, end = 0, table.shape[1]
        while start < end and table[row, start] == 0:
            start += 1
        while start < end and table[row, end - 1] == 0:
            end -= 1
        spans[row, 0], spans[row, 1] = start, end
    return spans


@in_place_kernel
def _fill_normal_equations(
    table: np.ndarray, spans: np.ndarray, weights: np.ndarray, normal: np.ndarray
) -> None:
    """From the diagonal on."""
    count = len(weights)
    for row in range(len(normal)):
        for column in range(row, len(table)):
            at, end = max(spans[row, 0], spans[column, 0]), min(spans[row, 1], spans[column, 1])
            sums = double(0)
            while at + LANES <= end:
                weighted = load(table, row * count + at) * load(weights, at)
                sums += weighted * load(table, column * count + at)
                at += LANES
            total = lane_sum(sums)
            for i in range(np.uint64(at), np.uint64(end)):
                total += table[row, i] * weights[i] * table[column, i]
            normal[row, column] = total


@in_place_kernel
def _fill_residuals(
    table: np.ndarray, spans: np.ndarray, solution: np.ndarray, residuals: np.ndarray
) -> None:
    for i in range(len(residuals)):
        residuals[i] = table[len(solution), i]
    for term, coefficient in enumerate(solution):
        for i in range(np.uint64(spans[term, 0]), np.uint64(spans[term, 1])):
            residuals[i] -= table[term, i] * coefficient


@kernel
def _solved(normal: np.ndarray, doubt: np.ndarray, noise: float) -> tuple[np.ndarray, float]:
    """The coefficients, and the last one's standard error. `normal` is (t, t + 1): the matrix from
    its diagonal on, and then the right side. With the doubt it is positive definite, so Gauss needs
    no pivots.
    """
    size = len(normal)
    rows = normal.copy()
    for row in range(size):
        rows[row, row] += (noise / doubt[row]) ** 2
    for pivot in range(size):
        for row in range(pivot + 1, size):
            factor = rows[pivot, row] / rows[pivot, pivot]
            for column in range(np.uint64(row), np.uint64(size + 1 if factor else 0)):
                rows[row, column] -= factor * rows[pivot, column]
    solution = np.empty(size)
    for row in range(size - 1, -1, -1):
        rest = rows[row, size]
        for column in range(row + 1, size):
            rest -= rows[row, column] * solution[column]
        solution[row] = rest / rows[row, row]
    return solution, noise / math.sqrt(rows[size - 1, size - 1])


@in_place_kernel
def quantile(values: np.ndarray, share: float) -> float:
    """As NumPy's, but it reorders the values. NaN if there is none."""
    if not len(values):
        return math.nan
    rank = int(share * (len(values) - 1))
    rest = share * (len(values) - 1) - rank
    _select(values, rank)
    above = np.inf if rest else 0.0
    for i in range(rank + 1, len(values) if rest else 0):
        above = min(above, values[i])
    return values[rank] * (1 - rest) + above * rest


@in_place_kernel
def _select(values: np.ndarray, rank: int) -> None:
    """Partition about that rank. Numba's own branches on every value."""
    start, end = 0, len(values)
    while end - start > 1:
        pivot = values[(start + end) // 2]
        lower = _to_front(values, start, end, pivot)
        if rank < lower:
            end = lower
        elif lower > start:
            start = lower
        else:  # the pivot is the least, and all that equal it go
            start = max(_to_front(values, start, end, np.nextafter(pivot, np.inf)), start + 1)
            if rank < start:
                return


@in_place_kernel
def _to_front(values: np.ndarray, start: int, end: int, limit: float) -> int:
    """Those under the limit. Returns where the others start."""
    front = start
    for i in range(start, end):
        value = values[np.uint64(i)]
        values[np.uint64(i)] = values[np.uint64(front)]
        values[np.uint64(front)] = value
        front += value < limit
    return front
