"""Each point's height over the classified ground. Lengths are in voxels."""

from __future__ import annotations

import numpy as np

from ..compiled.memory import aligned
from ..geometry.cells import cells, columns, mean
from ..geometry.floors import IN_PLAN, NEIGHBOURS, fit_planes, heights_over
from ..geometry.knn import closest, nearest_to

_CELL = 2
_FAR = 12  # from the nearest ground point, beyond which the wider view's ground helps out
_IN_PLANE = 6  # cells of ground

_FLOOR_CELL = 8
_CANDIDATES = 48  # cells of floor, of all storeys together
_SUNKEN = 2.5  # how far under its floor a point may lie; a ceiling lies deeper under the next one
_ONE_LEVEL = 3  # cells that differ less in height are of one floor
_FEWEST = 3  # cells in a floor; fewer are a mistake, such as a table top


def over_terrain(
    points: np.ndarray, on_ground: np.ndarray, lows: np.ndarray, low_is_terrain: np.ndarray
) -> np.ndarray:
    """Over planes through the nearest classified ground, and far from any, the ground or water of
    the wider view.
    """
    column, count = columns(points, _CELL)
    anchors = mean(points, column, count)
    support = mean(points.compress(on_ground, 0), column[on_ground], count)
    support = support[np.isfinite(support[:, 0])]
    lows = lows[low_is_terrain] if low_is_terrain.any() else lows
    lows = lows[np.isinf(closest(support * IN_PLAN, lows * IN_PLAN, _FAR)[0])]
    support = np.concatenate([support, lows])
    return _over_planes(points, column, anchors, support, _nearest(anchors, support, _IN_PLANE))


def over_storeys(
    points: np.ndarray, on_floor: np.ndarray, lows: np.ndarray, low_is_floor: np.ndarray
) -> np.ndarray:
    """Over the highest floor that is not above the point."""
    if not on_floor.any():
        return over_terrain(points, on_floor, lows, low_is_floor)
    support = points[on_floor]
    support = mean(support, *cells(support, _FLOOR_CELL))
    cell, count = cells(points, _FLOOR_CELL, _CELL)
    anchors = mean(points, cell, count)

    knn = _nearest(anchors, support, _CANDIDATES)
    levels = (support[knn, 2] - anchors[:, 2:]).astype(np.float32)
    alike = (np.abs(levels[:, :, None] - levels[:, None]) < _ONE_LEVEL).sum(2)
    beneath = (levels < _SUNKEN) & (alike >= _FEWEST)
    level = np.where(beneath, levels, levels.min(1, keepdims=True)).max(1, keepdims=True)
    on_level = np.abs(levels - level) < _ONE_LEVEL
    # The nearest cells of that level, with the very nearest in place of those that are missing.
    first = (~on_level).argsort(1, kind="stable")[:, :_IN_PLANE]
    first = np.where(np.take_along_axis(on_level, first, 1), first, first[:, :1])
    return _over_planes(points, cell, anchors, support, np.take_along_axis(knn, first, 1))


def _nearest(anchors: np.ndarray, support: np.ndarray, count: int) -> np.ndarray:
    """In plan. A trace of the heights stays, or the cells of two storeys might count as one."""
    flattened = np.array([1, 1, 1e-6])
    return nearest_to(support * flattened, anchors * flattened, count)


def _over_planes(
    points: np.ndarray, cell: np.ndarray, anchors: np.ndarray, support: np.ndarray, knn: np.ndarray
) -> np.ndarray:
    both = aligned(np.concatenate([anchors, support]), 1.0)
    planes = fit_planes(both, knn.repeat(NEIGHBOURS // _IN_PLANE, 1) + len(anchors), 1e9)
    return heights_over(points, cell, anchors, planes)[0]
