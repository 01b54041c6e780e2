"""Sparse rows that chunks look up by place: overviews, and the edges found in thinned clouds."""

from __future__ import annotations

import numpy as np

from ...cloud import bounds, joined, take
from ...compiled import kernel
from ...geometry.halo import Halo
from ...io.spool import Piece, Spool


class SpatialStore:
    """Rows have a `point`, and may have a `reach`: how far from there they matter. Threads
    may add them in any order, a compact piece at a time.
    """

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._pieces: list[tuple[Piece, np.ndarray, np.ndarray]] = []

    def add(self, rows: np.ndarray) -> None:
        if len(rows):
            low, high = bounds(rows["point"])
            reach = _reach(rows).max()
            self._pieces.append((self._spool.put(rows), low - reach, high + reach))

    def around(self, points: np.ndarray, halo: Halo | None = None) -> np.ndarray | None:
        """The rows that reach into the box of `points`, widened by `halo.overview`."""
        halo = halo or Halo()
        widening = np.array([halo.overview, halo.overview, np.inf if halo.flat else halo.overview])
        low, high = bounds(points)
        low -= widening
        high += widening
        found = []
        for piece, first, last in sorted(self._pieces, key=lambda entry: entry[1].tolist()):
            if (last >= low).all() and (first <= high).all():
                rows = self._spool.get(piece)
                found.append(take(rows, _reach_in(rows["point"], _reach(rows), low, high)))
        return joined(found) if found else None


@kernel
def _reach_in(
    points: np.ndarray, reach: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    inside = np.ones(len(points), np.bool_)
    for i in range(len(points)):
        for axis in range(3):
            inside[i] &= (points[i, axis] + reach[i] >= low[axis]) & (
                points[i, axis] - reach[i] <= high[axis]
            )
    return inside


def _reach(rows: np.ndarray) -> np.ndarray:
    if "reach" in (rows.dtype.names or ()):
        return np.ascontiguousarray(rows["reach"])
    return np.zeros(len(rows), np.float32)
