"""A window of airborne LiDAR as a drone's camera would have given it, and ragged outlines."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from ...columns import Attribute
from ...semantic.attributes import colour_attributes
from ...synthetic.part import log_uniform, undulation
from ...synthetic.sensors.camera import photograph
from ...synthetic.sensors.photogrammetry import TURF, reconstruct
from ..sites import Points, Window

Rng = np.random.Generator
_MOST_POINTS = 16_000  # on the skin, were it level
_GAP = 2.5  # cells from the nearest point, beyond which the skin has a hole


def as_photogrammetry(window: Window, bit: Callable[[str], int], voxel: float, rng: Rng) -> None:
    """Only the highest surface stays, without wires and water, which cannot be matched."""
    unmatched = [bit(name) for name in ("wire", "noise", "water")]
    seen = window.inner[~np.isin(window.inner.allowed, unmatched)]
    if len(seen) < 500:
        return
    area = (2 * window.reach * voxel) ** 2
    cell = max(0.25, 1.2 * (area / len(seen)) ** 0.5)
    tops = _highest(seen, cell / voxel)
    if len(ground := seen.points[seen.allowed == bit("ground")]):
        gaps, nearest = cKDTree(ground[:, :2], balanced_tree=False).query(tops.points[:, :2])
        is_turf = (gaps * voxel < 2) & (tops.points[:, 2] - ground[nearest, 2] < TURF / voxel)
        tops.allowed[is_turf & (tops.allowed & (bit("vegetation") | bit("other")) > 0)] = bit(
            "ground"
        )
    corner = tops.points[:, :2].min(0) // (cell / voxel) * (cell / voxel)
    cells = ((tops.points[:, :2] - corner) * voxel / cell).astype(int)
    rows = np.full(cells.max(0) + 2, -1)
    rows[tuple(cells.T)] = np.arange(len(tops))
    gaps, nearest = ndimage.distance_transform_edt(rows < 0, return_indices=True)
    rows = rows[tuple(nearest)]

    is_leafy = (tops.allowed & bit("vegetation") > 0) & (tops.allowed & bit("ground") == 0)
    density = min(log_uniform(rng, 4, 100), _MOST_POINTS / area)
    points, source = reconstruct(tops.points[rows, 2] * voxel, is_leafy[rows], cell, density, rng)
    covered = gaps.ravel()[source] < _GAP
    points = points[covered]
    source = rows.ravel()[source[covered]]

    skin = tops[source]
    skin.points = points / voxel + np.r_[corner, 0]
    if not skin.attributes[:, Attribute.HAS_COLOUR].any():
        colours = photograph(points, skin.allowed == bit("ground"), is_leafy[source], rng)
        skin.attributes = colour_attributes(colours)
    around = window.around[~np.isin(window.around.allowed, unmatched)]
    around = _highest(around, 4) if len(around) else around
    for part in (skin, around):
        part.attributes[:, Attribute.OF_INTENSITY] = 0
        part.attributes[:, Attribute.OF_RETURNS] = 0
    window.inner = skin
    window.around = around
    window.around_weight = density * (4 * voxel) ** 2


def _highest(points: Points, size: float) -> Points:
    """The highest point of each square."""
    order = np.argsort(-points.points[:, 2])
    squares = np.floor(points.points[order, :2] / size) @ [1e5, 1]
    return points[order[np.unique(squares, return_index=True)[1]]]


def tear(window: Window, rng: Rng) -> None:
    """End the survey along a line or a ragged shore, and leave holes in it."""
    outward = rng.normal(size=2)
    outward /= np.linalg.norm(outward)
    border = rng.uniform(-0.2, 1.2) * window.reach
    width = rng.choice([np.inf, rng.uniform(1.5, 4) * window.reach])
    ragged = undulation(rng, log_uniform(rng, 0.03, 0.4))
    raggedness = rng.choice([0, rng.uniform(1, 8)])
    holes = undulation(rng, log_uniform(rng, 0.02, 0.15))
    rarity = rng.choice([np.inf, rng.uniform(0.5, 1.5)])

    def torn(part: Points) -> Points:
        inward = border - part.points[:, :2] @ outward + ragged(part.points) * raggedness
        return part[(inward > 0) & (inward < width) & (holes(part.points) < rarity)]

    if ((inner := torn(window.inner)).allowed > 0).sum() > 200:
        window.inner = inner
        window.around = torn(window.around)
