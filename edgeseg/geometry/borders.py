"""Where a surface ends.

On a border, the neighbours seen along the normal leave a wide wedge empty, both near and far.
"""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..compiled import inlined, kernel
from .spacing import Neighbourhoods
from .surface import LEAST_BREADTH
from .tensors import eigen, moments

# Around a point on a border: the wedge without neighbours, and how many spacings away from it their
# centre lies.
_EMPTY_WEDGE = math.radians(115)
_LOPSIDED = 0.9
_FEWEST_ON_RIM = 3  # among a point's neighbours; with fewer it is a chance gap


def open_borders(cloud: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Which of (n, 3) points lie within `width` spacings of a border, and their steps to it."""
    near = Neighbourhoods.of(cloud)
    scale = near.scale
    points, inverse, knn, far, unit = map(
        torch.from_numpy, (near.points[:, :3], near.inverse, near.knn, near.far, near.unit)
    )
    on_rim, outward = _rim(points, knn, far, unit)
    near_rim = knn[on_rim].unique().long()
    knn = knn[near_rim]
    unit = unit[near_rim]

    # The border runs a little outside the outermost points, across their mean way out.
    weights = on_rim[knn].float()[..., None]
    way = normalize((outward[knn] * weights).sum(1), dim=1)
    steps = (points[knn] - points[near_rim, None]).float()
    rim_centre = (steps * weights).sum(1) / weights.sum(1).clamp(min=1)
    distance = (rim_centre * way).sum(1) + 0.25 * unit
    border = on_rim.clone()
    border[near_rim] |= (weights.sum((1, 2)) >= 2) & (distance < 0.85 * width * unit)
    offsets = torch.zeros_like(outward)
    offsets[near_rim] = way * (distance * scale)[:, None]
    return border[inverse].numpy(), offsets.index_select(0, inverse).numpy()


def _rim(points: Tensor, knn: Tensor, far: Tensor, unit: Tensor) -> tuple[Tensor, Tensor]:
    """The outermost points, and their ways out."""
    around = torch.cat([knn[:, 1:], far, far.index_select(0, knn[:, 1])], 1)
    moment = moments(points, around)
    centres = moment[:, :3] / unit[:, None]
    rows = (centres.norm(dim=1) > _LOPSIDED).nonzero()[:, 0]
    (_, middle, largest), normals = eigen(moment[rows])
    across = normalize(torch.linalg.cross(normals.T, centres[rows]), dim=1)
    along = torch.linalg.cross(across, normals.T)
    arrays = (tensor.contiguous().numpy() for tensor in (points, around, rows, along, across))
    gap, heading = torch.from_numpy(_widest_wedges(*arrays))
    way = heading.cos()[:, None] * along + heading.sin()[:, None] * across
    is_open = (gap > _EMPTY_WEDGE) & ((centres[rows] * way).sum(1) < -_LOPSIDED)
    is_open &= middle > LEAST_BREADTH**2 * largest

    on_rim = torch.zeros_like(unit, dtype=torch.bool)
    outward = torch.zeros_like(centres)
    rows = rows[is_open]
    on_rim[rows] = True
    outward[rows] = way[is_open]
    on_rim[rows] = on_rim[knn[rows]].sum(1) >= _FEWEST_ON_RIM
    return on_rim, outward


@kernel
def _widest_wedges(
    points: np.ndarray, around: np.ndarray, rows: np.ndarray, along: np.ndarray, across: np.ndarray
) -> np.ndarray:
    """(2, r) the angle and the heading of the widest wedge without neighbours, where that is over
    a right angle. Such a wedge lies between the last of one quadrant and the first of another, so
    no sorting is needed.
    """
    wedges = np.zeros((2, len(rows)), np.float32)
    first = np.empty(4)
    last = np.empty(4)
    for row, i in enumerate(rows):
        first[:] = np.inf
        last[:] = -np.inf
        for j in around[i]:
            x = y = 0.0
            for axis in range(3):
                offset = points[j, axis] - points[i, axis]
                x += offset * along[row, axis]
                y += offset * across[row, axis]
            quadrant = 2 * (y < 0) + ((x < 0) != (y < 0))
            turned = (abs(x) if quadrant % 2 else abs(y)) / (abs(x) + abs(y) + 1e-300)
            first[quadrant] = min(first[quadrant], turned)
            last[quadrant] = max(last[quadrant], turned)
        start = np.nan
        for step in range(8):  # twice around, so that the wedge across the start is seen too
            if first[step % 4] <= 1:
                gap = _angle(step, first[step % 4]) - start
                if gap > wedges[0, row]:
                    wedges[0, row] = gap
                    wedges[1, row] = start + gap / 2
                start = _angle(step, last[step % 4])
    return wedges


@inlined
def _angle(quadrant: int, turned: float) -> float:
    return quadrant * math.pi / 2 + math.atan2(turned, 1 - turned)
