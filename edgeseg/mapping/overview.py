"""A coarse map of a whole survey: how far it reaches, and the level of its waters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..classes import BUILDING, GROUND, WATER
from .grid import Each, Key, PointStore, Window

_MOST_CELLS = 6_000_000
_FINEST = 2.0  # metres
_WIDEST_GAP = 50.0  # metres. A narrower bay without points is a canal, and part of the survey.
_SMALLEST_POND = 200.0  # square metres without any point
_LARGEST_VOID = 500.0**2  # a larger one without water points is a missing tile
_STILL = 0.3  # metres. Water that falls more is a river, and keeps its own heights.


@dataclass(frozen=True)
class MapOverview:
    window: Window
    surveyed: np.ndarray
    water: np.ndarray  # its level, also one cell into the shore; NaN elsewhere
    is_wet: np.ndarray

    @classmethod
    def of(cls, points: PointStore, each: Each) -> MapOverview:
        grid = points.grid
        finest = max(
            _FINEST, 3 * grid.spacing, grid.cell * (np.prod(grid.extent.shape) / _MOST_CELLS) ** 0.5
        )
        cell = grid.cell * min(2 ** np.ceil(np.log2(max(finest / grid.cell, 1))), grid.block)
        radius = int(np.ceil(_WIDEST_GAP / 2 / cell))
        window = Window.around(*grid.extent.bounds, cell).widened(radius + 2)
        has_points, is_dry = np.zeros((2, *window.shape), bool)
        ground, water = np.full((2, *window.shape), np.inf, np.float32)

        def add(key: Key) -> None:
            """Blocks are whole cells, so no two threads meet."""
            rows = points.within(grid.window(key))
            cells = window.cells_of(rows["point"])
            codes = rows["code"]
            heights = rows["point"][:, 2].astype(np.float32)
            has_points.ravel()[cells] = True
            is_dry.ravel()[cells[(codes == GROUND) | (codes == BUILDING)]] = True
            np.minimum.at(ground.ravel(), cells[codes == GROUND], heights[codes == GROUND])
            wet, which = np.unique(cells[codes == WATER], return_inverse=True)
            water.ravel()[wet] = np.bincount(which, heights[codes == WATER]) / np.bincount(which)

        each(add, points.blocks())
        closed = ndimage.minimum_filter(
            ndimage.maximum_filter(has_points, 2 * radius + 1), 2 * radius + 1
        )
        surveyed = ndimage.binary_fill_holes(closed)
        is_wet = (np.isfinite(water) & ~is_dry) | (surveyed & ~has_points)
        levels = _levels(is_wet, water, ground, surveyed, cell)
        return cls(window, surveyed, levels, is_wet)

    def at(self, raster: np.ndarray, window: Window) -> np.ndarray:
        """One of its rasters, in the cells of a finer window."""
        x, y = (
            (np.floor(window.centres(axis) / self.window.cell).astype(int) - self.window.low[axis])
            for axis in (0, 1)
        )
        return raster[np.ix_(x.clip(0, len(raster) - 1), y.clip(0, raster.shape[1] - 1))]


def _levels(
    is_wet: np.ndarray, water: np.ndarray, ground: np.ndarray, surveyed: np.ndarray, cell: float
) -> np.ndarray:
    """Still water often returns no pulse. A gap is a pond if its shore is level. Missing tiles
    are taken out of `surveyed`.
    """
    levels = np.full(is_wet.shape, np.nan, np.float32)
    bodies = ndimage.label(is_wet)[0]
    sizes = np.bincount(bodies.ravel())
    for number, box in enumerate(ndimage.find_objects(bodies), 1):
        if sizes[number] * cell**2 < _SMALLEST_POND and not np.isfinite(water[box]).any():
            continue
        box = tuple(slice(side.start - 1, side.stop + 1) for side in box)
        body = bodies[box] == number
        with_shore = ndimage.binary_dilation(body, np.ones((3, 3), bool))
        measured = with_shore & np.isfinite(water[box])
        shore = ground[box][with_shore & np.isfinite(ground[box])]
        if measured.any():
            low, middle, high = np.percentile(water[box][measured], [10, 50, 90])
            nearest = ndimage.distance_transform_edt(~measured, return_indices=True)[1]
            own = water[box][tuple(nearest)][with_shore]
            levels[box][with_shore] = middle if high - low < _STILL else own
        elif sizes[number] * cell**2 > _LARGEST_VOID:
            surveyed[box] &= ~body
        elif len(shore) > 0.4 * (with_shore.sum() - body.sum()):
            low, middle = np.percentile(shore, [10, 50])
            levels[box][with_shore] = low if middle - low < _STILL else np.nan
    return levels
