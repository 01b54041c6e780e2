"""Contours of a terrain model. They are level lines of one smooth surface, so none can cross."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import contourpy
import numpy as np
import shapely
from scipy import ndimage

from ..io.spool import Piece, Spool
from .grid import Each, Key, Raster, Window

_SMOOTHING = 1.5  # cells
_MARGIN = 7  # cells, which the smoothing reaches
_SHORTEST = 16  # cells. A shorter ring is a bump.
_OFF_LEVEL = 1e-4  # metres, so that no contour runs through a level lake
_VERTEX = np.dtype([("place", "f8", 2), ("line", "i8")])


class Contours:
    """Lines are put aside block by block, and joined one height at a time."""

    def __init__(self, terrain: Raster, interval: float, spool: Spool, each: Each) -> None:
        self._grid = terrain.grid
        self._spool = spool
        keys = terrain.blocks()
        found = each(lambda key: _in_block(terrain, key, interval, spool), keys)
        self._by_block = dict(zip(keys, found, strict=True))

    def within(self, window: Window) -> Iterator[tuple[int, shapely.LineString]]:
        """Each line with the number of intervals in its height, lowest first."""
        by_level: dict[int, list[Piece]] = defaultdict(list)
        for key in window.widened(_SHORTEST).keys(self._grid.block):
            for level, piece in self._by_block.get(key, {}).items():
                by_level[level].append(piece)
        for level in sorted(by_level):
            vertices = map(self._spool.get, by_level[level])
            pieces = [shapely.linestrings(rows["place"], indices=rows["line"]) for rows in vertices]
            joined = shapely.line_merge(shapely.multilinestrings(np.concatenate(pieces)))
            lines = shapely.get_parts(joined)
            is_short = shapely.length(lines) < _SHORTEST * self._grid.cell
            lines = lines[~(is_short & shapely.is_closed(lines))]
            for line in shapely.get_parts(shapely.clip_by_rect(lines, *np.ravel(window.bounds))):
                yield level, line


def _in_block(terrain: Raster, key: Key, interval: float, spool: Spool) -> dict[int, Piece]:
    """It shares a row of cells with the next blocks, where their lines meet."""
    window = terrain.grid.window(key)
    window = window._replace(high=window.high + 1)
    heights = terrain.read(window.widened(_MARGIN)).astype(float)
    known = np.isfinite(heights)
    sums, weights = (
        ndimage.gaussian_filter(values, _SMOOTHING, radius=_MARGIN)
        for values in (np.nan_to_num(heights), known.astype(float))
    )
    smooth = np.where(known, sums / weights.clip(1e-9), np.nan)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    if np.isnan(smooth).all():
        return {}
    tracer: Any = contourpy.contour_generator(
        window.centres(0), window.centres(1), smooth.T, line_type="ChunkCombinedOffset"
    )
    found = {}
    for level in range(int(np.nanmin(smooth) // interval), int(np.nanmax(smooth) // interval) + 1):
        (places,), (offsets,) = tracer.lines(level * interval + _OFF_LEVEL)
        if places is not None:
            rows = np.empty(len(places), _VERTEX)
            rows["place"] = np.round(places, 5)
            rows["line"] = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
            found[level] = spool.put(rows)
    return found
