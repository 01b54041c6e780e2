"""Terrain, surface and canopy models.

A TIN is made a block at a time, and is still that of all the points together. A small triangle
depends only on points in the block's halo. The corners of a large one lie on the rim of a gap, and
such points are few, so a second pass can afford to look far.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import scipy
from scipy import ndimage

from ..classes import GROUND, VEGETATION, WATER, WIRE
from ..cloud import take
from ..geometry.delaunay import circumradii, rasterise, triangulate
from .grid import ROW, Each, Key, PointStore, Raster, Window
from .overview import MapOverview

_HALO = 16  # cells or spacings, whichever are longer
_LARGEST_RADIUS = 400.0  # metres, of the circle through a triangle's corners
_PIT = 1.0  # metres under the median of the cells around
# The (n, 3) points of a TIN, from a window's rows.
Pick = Callable[[np.ndarray, Window], np.ndarray]


def terrain(points: PointStore, each: Each) -> Raster:
    return _tin(
        points, lambda rows, _: take(rows, rows["code"] == GROUND)["point"], each, is_bare=True
    )


def surface(points: PointStore, each: Each) -> Raster:
    """The highest point of each cell, wires aside."""

    def tops(rows: np.ndarray, window: Window) -> np.ndarray:
        top = window.highest(take(rows, rows["code"] != WIRE)["point"])
        x, y = np.nonzero(np.isfinite(top))
        return np.c_[window.centres(0)[x], window.centres(1)[y], top[x, y]]

    return _tin(points, tops, each, is_bare=False)


def canopy(points: PointStore, each: Each) -> Raster:
    """The height of vegetation over the terrain, and 0 where there is none."""
    land = terrain(points, each)
    heights = Raster(points.grid, points.spool)
    reach = max(round(2 * points.grid.spacing / points.grid.cell), 1)
    margin = reach + 3

    def block(key: Key) -> None:
        window = points.grid.window(key).widened(margin)
        rows = points.within(window)
        ground = land.read(window)
        leaves = window.highest(take(rows, np.isin(rows["code"], VEGETATION))["point"])
        found = np.nan_to_num(leaves - ground, neginf=0).clip(0)
        is_empty = np.isinf(window.highest(rows["point"]))
        gaps, nearest = ndimage.distance_transform_edt(is_empty, return_indices=True)
        found = np.where(gaps <= reach, found[tuple(nearest)], 0)
        for _ in range(3):  # a pit is where a pulse went deep into a crown
            around = ndimage.median_filter(found, 3)
            found = np.where(found < around - _PIT, around, found)
        heights.set(key, np.where(np.isnan(ground), np.nan, found)[margin:-margin, margin:-margin])

    each(block, land.blocks())
    return heights


def _tin(points: PointStore, pick: Pick, each: Each, is_bare: bool) -> Raster:
    grid = points.grid
    halo = int(np.ceil(_HALO * max(grid.spacing / grid.cell, 1)))
    near = Raster(grid, points.spool)
    rims = PointStore(grid, points.spool, squares=1)

    def small_triangles(key: Key) -> None:
        window = grid.window(key)
        wide = window.widened(halo)
        corners = pick(points.within(wide), wide)
        heights = np.full(window.shape, np.nan)
        on_rim = _draw(corners, window, halo * grid.cell / 2, heights)
        near.set(key, heights)
        rim = np.zeros((on_rim := on_rim & (window.cells_of(corners) >= 0)).sum(), ROW)
        rim["point"] = corners[on_rim]
        rims.add(rim)

    def large_triangles(key: Key) -> None:
        window = grid.window(key)
        heights = near.read(window).astype(float)
        is_gap = np.isnan(heights)
        wanted = is_gap & overview.at(overview.surveyed, window)
        if wanted.any():
            reach = max(int(2 * _LARGEST_RADIUS / grid.cell), halo)
            corners = rims.within(window.widened(reach))["point"]
            _draw(corners, window, reach * grid.cell / 2, heights)
            heights[is_gap & ~wanted] = np.nan
            _extend(heights, wanted, corners, window, points)
        _flatten_water(heights, window, points, overview, is_bare)
        whole.set(key, heights)

    overview = MapOverview.of(points, each)
    keys = [
        key
        for key in grid.extent.keys(grid.block)
        if overview.at(overview.surveyed, grid.window(key)).any()
    ]
    whole = Raster(grid, points.spool)
    each(small_triangles, keys)
    each(large_triangles, keys)
    return whole


def _draw(corners: np.ndarray, window: Window, radius: float, heights: np.ndarray) -> np.ndarray:
    """Fills `heights` from the triangles up to this radius. Returns which corners have
    larger ones.
    """
    if not len(corners):
        return np.zeros(0, bool)
    places, triangles = triangulate(corners, (window.low + 0.5) * window.cell)
    is_small = circumradii(places, triangles) <= radius
    rasterise(places / window.cell, corners[:, 2].copy(), triangles[is_small], heights)
    on_rim = np.zeros(len(places), bool)
    on_rim[triangles[~is_small]] = True
    return on_rim[: len(corners)]


def _near(rows: np.ndarray, window: Window, reach: int) -> np.ndarray:
    """Whether each cell is within `reach` cells of a point."""
    has_points = np.isfinite(window.widened(reach).highest(rows["point"]))
    inner = (slice(reach, len(has_points) - reach),) * 2
    return ndimage.maximum_filter(has_points, 2 * reach + 1)[inner]


def _extend(
    heights: np.ndarray, wanted: np.ndarray, rim: np.ndarray, window: Window, points: PointStore
) -> None:
    """Under what the survey's border cuts through, no triangle reaches. The nearest rim does."""
    wanted = wanted & np.isnan(heights)
    if wanted.any() and len(rim):
        reach = max(int(points.grid.spacing / window.cell), 1)
        x, y = np.nonzero(wanted & _near(points.within(window.widened(reach)), window, reach))
        centres = np.c_[window.centres(0)[x], window.centres(1)[y]]
        search = scipy.spatial.cKDTree(rim[:, :2], balanced_tree=False)
        gaps, nearest = search.query(centres, distance_upper_bound=_LARGEST_RADIUS)
        heights[x, y] = np.where(np.isfinite(gaps), rim[nearest % len(rim), 2], np.nan)


def _flatten_water(
    heights: np.ndarray, window: Window, points: PointStore, overview: MapOverview, is_bare: bool
) -> None:
    """Up to where the dry points begin; for bare terrain, also under boats and branches."""
    levels = overview.at(overview.water, window)
    if np.isnan(levels).all():
        return
    reach = max(round(1.5 * points.grid.spacing / window.cell), 1)
    rows = points.within(window.widened(reach))
    is_open = ~_near(take(rows, rows["code"] != WATER), window, reach)
    is_open |= is_bare & overview.at(overview.is_wet, window)
    np.copyto(heights, levels, where=np.isfinite(levels) & is_open)
