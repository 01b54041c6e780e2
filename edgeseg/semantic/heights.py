"""Each point's height over the classified ground. Lengths are in voxels."""

from __future__ import annotations

import numpy as np
import scipy
import torch
from torch import Tensor

from ..geometry.cells import cells, mean
from ..geometry.floors import fit_planes

_CELL = 2
_FAR = 12  # from the nearest ground point, beyond which the wider view's ground helps out
_IN_PLANE = 6  # cells of ground

_FLOOR_CELL = 8
_CANDIDATES = 48  # cells of floor, of all storeys together
_SUNKEN = 2.5  # how far under its floor a point may lie; a ceiling lies deeper under the next one
_ONE_LEVEL = 3  # cells that differ less in height are of one floor
_FEWEST = 3  # cells in a floor; fewer are a mistake, such as a table top


def over_terrain(points: Tensor, on_ground: Tensor, lows: Tensor, low_is_terrain: Tensor) -> Tensor:
    """Over planes through the nearest classified ground, and far from any, the ground or water of
    the wider view.
    """
    support = points[on_ground]
    lows = lows[low_is_terrain] if low_is_terrain.any() else lows
    if len(support):
        support = mean(support, *cells(support, _CELL, flat=True))
        gaps = _in_plan(support).query(lows[:, :2].cpu().numpy(), distance_upper_bound=_FAR)[0]
        lows = lows[torch.from_numpy(np.isinf(gaps)).to(lows.device)]
    support = torch.cat([support, lows])
    column, count = cells(points, _CELL, flat=True)
    anchors = mean(points, column, count)
    return _over_planes(points, column, anchors, support, _nearest(anchors, support, _IN_PLANE))


def over_storeys(points: Tensor, on_floor: Tensor, lows: Tensor, low_is_floor: Tensor) -> Tensor:
    """Over the highest floor that is not above the point."""
    if not on_floor.any():
        return over_terrain(points, on_floor, lows, low_is_floor)
    support = points[on_floor]
    support = mean(support, *cells(support, _FLOOR_CELL))
    flattened = points * points.new_tensor([1, 1, _FLOOR_CELL / _CELL])
    cell, count = cells(flattened, _FLOOR_CELL)
    anchors = mean(points, cell, count)

    knn = _nearest(anchors, support, _CANDIDATES)
    levels = support[knn, 2]
    alike = ((levels[:, :, None] - levels[:, None]).float().abs() < _ONE_LEVEL).sum(2)
    beneath = (levels < anchors[:, 2:] + _SUNKEN) & (alike >= _FEWEST)
    level = torch.where(beneath, levels, levels.amin(1, keepdim=True)).amax(1, keepdim=True)
    on_level = (levels - level).abs() < _ONE_LEVEL
    # The nearest cells of that level, with the very nearest in place of those that are missing.
    first = (~on_level).byte().argsort(dim=1, stable=True)[:, :_IN_PLANE]
    knn = knn.gather(1, torch.where(on_level.gather(1, first), first, first[:, :1]))
    return _over_planes(points, cell, anchors, support, knn)


def _in_plan(points: Tensor) -> scipy.spatial.cKDTree:
    return scipy.spatial.cKDTree(points[:, :2].cpu().numpy(), balanced_tree=False)


def _nearest(anchors: Tensor, support: Tensor, count: int) -> Tensor:
    knn = _in_plan(support).query(anchors[:, :2].cpu().numpy(), count)[1]
    return torch.from_numpy(np.where(knn < len(support), knn, knn[:, :1])).to(anchors.device)


def _over_planes(
    points: Tensor, cell: Tensor, anchors: Tensor, support: Tensor, knn: Tensor
) -> Tensor:
    planes = fit_planes(anchors, support, knn, 1e9).index_select(0, cell)
    x, y, z = (points - anchors.index_select(0, cell)).float().T
    return z - planes[:, 0] - x * planes[:, 1] - y * planes[:, 2]
