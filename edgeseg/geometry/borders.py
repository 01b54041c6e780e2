"""Where a surface ends.

On a border, the neighbours seen along the normal leave a wide wedge empty, both near and far.
"""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from .surface import LEAST_BREADTH, NEIGHBOURS, first_spacing, rings, scale_of
from .tensors import eigen, moments, sorted_neighbours

# Around a point on a border: the wedge without neighbours, and how many spacings away from it their
# centre lies.
_EMPTY_WEDGE = math.radians(115)
_LOPSIDED = 0.9
_FEWEST_ON_RIM = 3  # among a point's neighbours; with fewer it is a chance gap


def open_borders(cloud: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Which of (n, 3) points lie within `width` spacings of a border, and their steps to it."""
    points, inverse, knn = sorted_neighbours(torch.from_numpy(cloud), NEIGHBOURS)
    scale = scale_of(points, knn)
    points = points / scale
    radii, far = rings(points, knn)
    unit = first_spacing(radii, knn, far)[0]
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
    on_rim = torch.zeros_like(unit, dtype=torch.bool)
    outward = torch.zeros_like(centres)
    for rows in (centres.norm(dim=1) > _LOPSIDED).nonzero()[:, 0].split(16_384):
        (_, middle, largest), normals = eigen(moment[rows])
        across = normalize(torch.linalg.cross(normals.T, centres[rows]), dim=1)
        axes = torch.stack([torch.linalg.cross(across, normals.T), across], 1)
        flat = (points[around[rows]] - points[rows, None]).float() @ axes.mT
        angles = torch.atan2(flat[..., 1], flat[..., 0]).sort(1).values
        gap, slot = torch.diff(angles, append=angles[:, :1] + 2 * math.pi).max(1)
        heading = angles.gather(1, slot[:, None]) + gap[:, None] / 2
        way = heading.cos() * axes[:, 0] + heading.sin() * axes[:, 1]
        is_open = (gap > _EMPTY_WEDGE) & ((centres[rows] * way).sum(1) < -_LOPSIDED)
        on_rim[rows] = is_open & (middle > LEAST_BREADTH**2 * largest)
        outward[rows] = way
    rows = on_rim.nonzero()[:, 0]
    on_rim[rows] = on_rim[knn[rows]].sum(1) >= _FEWEST_ON_RIM
    return on_rim, outward
