"""A cap on the density that a class network sees, so that a denser scan gets the same answer."""

from __future__ import annotations

import numpy as np

from .cells import cells, group, least, mean
from .thinning import position_hashes

_LAYERS = 2  # a cell is this many times wider than high, to keep low plants apart from the ground


def capped(
    points: np.ndarray, attributes: np.ndarray, cell: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's row, one point from each cell, and the cells' mean attributes. A `cell` of 0
    merges exact duplicates alone.

    The point is drawn by lot. A mean would grow smoother with the density, and a field would
    come to look like water.
    """
    if cell:
        inverse, count = cells(points, cell, cell / _LAYERS)
        drawn = least(position_hashes(points), inverse, count)
    else:
        inverse, drawn = group((points + 0.0).view(np.int64))
    return inverse, points.take(drawn, 0), mean(attributes, inverse, len(drawn))
