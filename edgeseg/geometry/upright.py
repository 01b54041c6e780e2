"""Turning a cloud so that a given axis points up. Only signs and the order of axes change."""

from __future__ import annotations

import numpy as np

# For each axis that may point up, the columns that become x, y and z, and their signs.
UP_AXES = {
    "z": ((0, 1, 2), (1, 1, 1)),
    "y": ((0, 2, 1), (1, -1, 1)),
    "x": ((1, 2, 0), (1, 1, 1)),
    "-z": ((0, 1, 2), (1, -1, -1)),
    "-y": ((0, 2, 1), (1, 1, -1)),
    "-x": ((1, 2, 0), (1, -1, -1)),
}


def upright(points: np.ndarray, up: str) -> np.ndarray:
    columns, signs = UP_AXES[up]
    return points if up == "z" else points.take(columns, axis=1) * signs


def as_it_lay(points: np.ndarray, up: str) -> np.ndarray:
    """Undoes `upright`."""
    columns, signs = UP_AXES[up]
    return points if up == "z" else (points * signs).take(np.argsort(columns), axis=1)
