"""Where the object of a scan is, as opposed to the strays around it."""

from __future__ import annotations

import numpy as np

_BULK = (12, 88)  # percentiles along each axis
_SLACK = 0.6  # how far outside that a point still belongs, in sizes of the bulk


def without_strays(points: np.ndarray) -> np.ndarray:
    low, high = np.percentile(points, _BULK, axis=0)
    slack = _SLACK * (high - low).max()
    return points[((points >= low - slack) & (points <= high + slack)).all(1)]


def frame(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest corner of the object's box."""
    low, high = np.percentile(without_strays(points), [0.02, 99.98], axis=0)
    return low, high
