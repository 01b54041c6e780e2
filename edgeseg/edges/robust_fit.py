"""Least squares that outliers do not sway, compiled: a drawing takes six fits for each entity."""

from __future__ import annotations

import numpy as np

from ..compiled import inlined, kernel

_PASSES = 6
_FREED_AFTER = 3  # passes
_FREE = 0.1  # the doubt of a last term that is plain to see
_PLAIN = 5  # standard errors
_OUTLIER = 4.5  # deviations of the noise


@kernel
def robust_fit(
    terms: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    doubt: np.ndarray,
    judges: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The coefficients of (n, t) terms, the residuals, and the noise among the rows that are
    `judges`. The `weights` start the fit, and become Tukey's: 0 for an outlier.

    `doubt` is how far from 0 each coefficient is expected to lie. The last is let go freely if it
    is plain to see.
    """
    count, last = len(terms), len(doubt) - 1
    residuals = np.empty(count)
    noise = 0.1
    for number in range(_PASSES):
        normal = _normal_equations(terms, values, weights)
        solution = _solved(normal, doubt, noise)[0]
        if number == _FREED_AFTER:
            held = doubt[last]
            doubt[last] = _FREE
            freed, error = _solved(normal, doubt, noise)
            doubt[last] = _FREE if abs(freed[last]) > _PLAIN * error else held
        for i in range(count):
            residuals[i] = values[i] - _dot(terms[i], solution)
        noise = max(1.48 * np.median(np.abs(residuals[judges])), 1e-3)
        for i in range(count):
            weights[i] = max(1 - (residuals[i] / (_OUTLIER * noise)) ** 2, 0) ** 2
    return solution, residuals, noise


@inlined
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for index in range(len(second)):
        total += first[index] * second[index]
    return total


@kernel
def _normal_equations(terms: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(t, t + 1) the matrix, and then the right side."""
    size = terms.shape[1]
    normal = np.zeros((size, size + 1))
    for i in range(len(terms)):
        for row in range(size):
            weighted = weights[i] * terms[i, row]
            if weighted != 0:  # a free curve's terms are mostly 0
                for column in range(size):
                    normal[row, column] += weighted * terms[i, column]
                normal[row, size] += weighted * values[i]
    return normal


@kernel
def _solved(normal: np.ndarray, doubt: np.ndarray, noise: float) -> tuple[np.ndarray, float]:
    """The coefficients, and the last one's standard error."""
    size = len(normal)
    matrix = normal[:, :size].copy()
    sides = np.zeros((size, 2))
    for row in range(size):
        matrix[row, row] += (noise / doubt[row]) ** 2
        sides[row, 0] = normal[row, size]
    sides[size - 1, 1] = 1
    solved = np.linalg.solve(matrix, sides)
    return solved[:, 0].copy(), noise * np.sqrt(solved[size - 1, 1])
