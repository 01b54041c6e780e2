"""What stands in for a scene from far away: a few figures for each square of 4 x 4 voxels.

Overviews of separate chunks merge exactly, so a chunk sees hundreds of voxels past its border
without holding the points there. Lengths are in voxels.
"""

from __future__ import annotations

import numpy as np

from ..columns import Attribute, Overview
from .cells import columns, least, lowest, total

OVERVIEW = 240  # how far a network looks at overviews
SQUARE = 4


def as_overview(points: np.ndarray, attributes: np.ndarray) -> np.ndarray:
    """Distinct points as rows yet to be merged."""
    rows = np.ones((len(points), Overview.COUNT))
    rows[:, Overview.LOWEST] = points
    rows[:, Overview.TOP] = points[:, 2]
    rows[:, Overview.OF_ATTRIBUTES] = attributes[:, Attribute.IN_OVERVIEW]
    return rows


def merge(rows: np.ndarray) -> np.ndarray:
    """One row of overview for each square."""
    points = np.ascontiguousarray(rows[:, Overview.LOWEST])
    ids, count = columns(points, SQUARE)
    squares = total(rows, ids, count)
    squares[:, Overview.LOWEST] = points[lowest(points, ids, count, 1.0)]
    squares[:, Overview.TOP] = rows[least(-rows[:, Overview.TOP], ids, count), Overview.TOP]
    return squares


def square_of(points: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The row of a merged overview that each point lies in."""
    ids = columns(np.concatenate([squares[:, Overview.LOWEST], points]), SQUARE)[0][len(squares) :]
    return np.where(ids < len(squares), ids, 0)
