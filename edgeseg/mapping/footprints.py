"""Outlines of buildings, with their heights."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import rasterio.features
import shapely
from scipy import ndimage

from ..classes import BUILDING, GROUND
from ..cloud import take
from .grid import Each, Key, PointStore, Window
from .straightening import straighten

_SMALLEST = 4.0  # square metres, of a building or a courtyard
_BESIDE = 3.0  # metres around a building, in which its ground is measured
_EAVE = 1.0  # metres inside its outline, likewise for its eaves
_FINEST = 0.2  # metres. Denser points show no more of a wall.


class Footprint(NamedTuple):
    outline: shapely.Polygon
    ground: float  # NaN if no ground is near
    eave: float
    ridge: float


def footprints(points: PointStore, each: Each) -> list[Footprint]:
    """Roofs are traced block by block and joined. Each is then straightened as a whole."""
    grid = points.grid
    keys = {(x + i, y + j) for x, y in points.blocks() for i in (-1, 0, 1) for j in (-1, 0, 1)}
    pieces = [
        piece for found in each(lambda key: _roofs(points, key), sorted(keys)) for piece in found
    ]
    by_block: dict[Key, list[shapely.Polygon]] = defaultdict(list)
    for roof in shapely.get_parts(shapely.union_all(pieces)):
        x, y = roof.bounds[:2]
        by_block[int(x // grid.block), int(y // grid.block)].append(
            shapely.transform(roof, lambda cells: cells * grid.cell)
        )
    groups = [by_block[key] for key in sorted(by_block)]
    return [one for found in each(lambda roofs: _finish(points, roofs), groups) for one in found]


def _roofs(points: PointStore, key: Key) -> list[shapely.Polygon]:
    """In cells, so that the pieces of neighbouring blocks fit exactly. A cell is roofed where
    the building's points close over it, and are denser than the ground's.
    """
    grid = points.grid
    spacing = max(grid.spacing, _FINEST) / grid.cell
    reach = int(np.ceil(2 * spacing))
    margin = 2 * reach + int(4 * spacing) + 2
    window = grid.window(key).widened(margin)
    rows = points.within(window)
    if not (rows["code"] == BUILDING).any():
        return []
    roof, ground = (
        np.isfinite(window.highest(take(rows, rows["code"] == code)["point"]))
        for code in (BUILDING, GROUND)
    )
    to_roof = ndimage.distance_transform_edt(~roof)
    closed = ndimage.distance_transform_edt(to_roof <= reach) > reach - 0.5 * spacing
    shares = ndimage.gaussian_filter(
        roof.astype(np.float32) - ground, 0.8 * spacing, radius=int(4 * spacing)
    )
    is_roofed = (closed & (shares >= 0))[margin:-margin, margin:-margin].T.astype(np.uint8)
    corner = grid.window(key).low
    return [
        shapely.transform(shapely.geometry.shape(shape), lambda cells: cells + corner)
        for shape, _ in rasterio.features.shapes(is_roofed, is_roofed > 0)
    ]


def _finish(points: PointStore, roofs: list[shapely.Polygon]) -> list[Footprint]:
    spacing = max(points.grid.spacing, _FINEST)
    smallest = max(_SMALLEST, 6 * spacing**2)
    low, high = shapely.total_bounds(roofs).reshape(2, 2)
    rows = points.within(Window.around(low - 4 * _BESIDE, high + 4 * _BESIDE, points.grid.cell))
    roof, ground = (take(rows, rows["code"] == code)["point"] for code in (BUILDING, GROUND))
    found = []
    for ragged in (roof for roof in roofs if roof.area >= smallest):
        # A gap in a roof is a courtyard only if its floor was seen, or it is too large for glass.
        holes = [shapely.Polygon(ring) for ring in ragged.interiors]
        courtyards = [
            hole.exterior
            for hole in holes
            if hole.area >= smallest and (hole.area > 12 * smallest or len(_inside(hole, ground)))
        ]
        for outline in shapely.get_parts(
            straighten(shapely.Polygon(ragged.exterior, courtyards), spacing)
        ):
            if outline.area >= smallest and len(own := _inside(outline, roof)):
                found.append(_measured(outline, own, ground, spacing))
    return found


def _inside(area: shapely.Geometry, points: np.ndarray) -> np.ndarray:
    x0, y0, x1, y1 = area.bounds
    points = points[(x0 < points[:, 0]) & (points[:, 0] < x1)]
    points = points[(y0 < points[:, 1]) & (points[:, 1] < y1)]
    return points[shapely.contains_xy(area, points[:, 0], points[:, 1])]


def _measured(
    outline: shapely.Polygon, roof: np.ndarray, ground: np.ndarray, spacing: float
) -> Footprint:
    """The eaves are the low part of the roof's rim, which leaves out gables. Of each square metre
    only the top counts, which leaves out walls.
    """
    beside = _inside(outline.buffer(_BESIDE), ground)
    beside = beside if len(beside) else _inside(outline.buffer(4 * _BESIDE), ground)
    roof = roof[np.argsort(-roof[:, 2])]
    tops = roof[np.unique(np.floor(roof[:, :2] / 0.7) @ [1e8, 1], return_index=True)[1]]
    core = outline.buffer(-max(_EAVE, 2 * spacing))
    rim = tops[~shapely.contains_xy(core, tops[:, 0], tops[:, 1])]
    return Footprint(
        outline,
        ground=float(np.median(beside[:, 2])) if len(beside) else np.nan,
        eave=float(np.percentile((rim if len(rim) else tops)[:, 2], 20)),
        ridge=float(np.percentile(tops[:, 2], 98)),
    )
