"""What the tiling engine asks of the work that it runs."""

from __future__ import annotations

import numpy as np

from ...geometry.halo import Halo
from .partition import finite_rows
from .store import SpatialStore


class Stage:
    """Rows are a structured array with a `point` field, and whatever else the stage's job read."""

    halo: Halo
    chunk_points: int
    result: np.dtype
    overviews: SpatialStore | None = None  # if they were made beforehand, of a whole mosaic

    def usable(self, rows: np.ndarray) -> np.ndarray:
        """The rows that take part; the others get a result of zeros, and are no one's
        neighbours.
        """
        return finite_rows(rows)

    def overview(self, rows: np.ndarray) -> np.ndarray:
        """Rows with a `point` that stand in for these, and that merge with those of other rows."""
        raise NotImplementedError

    def run(self, rows: np.ndarray, core: int, overview: np.ndarray | None) -> np.ndarray:
        """Results for the first `core` rows. The others are their halo."""
        raise NotImplementedError


def as_rows(kind: np.dtype, **columns: np.ndarray) -> np.ndarray:
    rows = np.zeros(len(next(iter(columns.values()))), kind)
    for name in set(columns) & set(kind.names or ()):
        rows[name] = columns[name]
    return rows
