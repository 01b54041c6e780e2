"""Farthest point sampling."""

from __future__ import annotations

import numpy as np

from ..compiled import kernel


@kernel
def farthest_points(points: np.ndarray, count: int) -> np.ndarray:
    """Rows of `points`, from the first, each as far as can be from those before it."""
    x = (points[:, 0] - points[0, 0]).astype(np.float32)
    y = (points[:, 1] - points[0, 1]).astype(np.float32)
    z = (points[:, 2] - points[0, 2]).astype(np.float32)
    gaps = np.full(len(points), np.inf, np.float32)
    chosen = np.zeros(count, np.int64)
    for step in range(1, count):
        px, py, pz = x[chosen[step - 1]], y[chosen[step - 1]], z[chosen[step - 1]]
        for i in range(len(gaps)):
            gaps[i] = min(gaps[i], (x[i] - px) ** 2 + (y[i] - py) ** 2 + (z[i] - pz) ** 2)
        chosen[step] = gaps.view(np.int32).argmax()
    return chosen
