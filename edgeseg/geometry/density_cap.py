"""A cap on the density that a class network sees, so that a denser scan gets the same answer."""

from __future__ import annotations

import torch
from torch import Tensor

from .cells import cells, lowest, mean
from .thinning import position_hashes

_LAYERS = 2  # a cell is this many times wider than high, to keep low plants apart from the ground


def capped(points: Tensor, attributes: Tensor, cell: float) -> tuple[Tensor, Tensor, Tensor]:
    """Each point's row, one point from each cell, and the cells' mean attributes. A `cell` of 0
    keeps all points.

    The point is drawn by lot. A mean would grow smoother with the density, and a field would
    come to look like water.
    """
    if not cell:
        return torch.arange(len(points), device=points.device), points, attributes
    inverse, count = cells(points * points.new_tensor([1, 1, _LAYERS]), cell)
    lots = torch.zeros_like(points)
    lots[:, 2] = torch.from_numpy(position_hashes(points.cpu().numpy()))
    drawn = lowest(lots, inverse, count, 1.0)
    return inverse, points.index_select(0, drawn), mean(attributes, inverse, count)
