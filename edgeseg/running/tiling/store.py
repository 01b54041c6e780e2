"""Sparse rows that chunks look up by place: overviews, and the edges found in thinned clouds."""

from __future__ import annotations

import numpy as np

from ...cloud import take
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
            lowest, highest = _boxes(rows)
            self._pieces.append((self._spool.put(rows), lowest.min(0), highest.max(0)))

    def around(self, points: np.ndarray, halo: Halo | None = None) -> np.ndarray | None:
        """The rows that reach into the box of `points`, widened by `halo.overview`."""
        halo = halo or Halo()
        widening = np.array([halo.overview, halo.overview, np.inf if halo.flat else halo.overview])
        low = points.min(0) - widening
        high = points.max(0) + widening
        found = []
        for piece, first, last in sorted(self._pieces, key=lambda entry: entry[1].tolist()):
            if (last >= low).all() and (first <= high).all():
                rows = self._spool.get(piece)
                lowest, highest = _boxes(rows)
                found.append(take(rows, ((highest >= low) & (lowest <= high)).all(1)))
        return np.concatenate(found) if found else None


def _boxes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    reach = rows["reach"][:, None] if "reach" in (rows.dtype.names or ()) else 0
    return rows["point"] - reach, rows["point"] + reach
