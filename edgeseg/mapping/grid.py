"""Points and rasters of any size, kept in square blocks. Lengths are in metres.

Cells are counted from the origin of the coordinates, so that the maps of separate runs fit
together. Rasters are indexed [x, y].
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from ..cloud import take
from ..compiled import kernel
from ..io.spool import Piece, Spool

T = TypeVar("T")
U = TypeVar("U")
Key = tuple[int, int]
ROW = np.dtype([("point", "f8", 3), ("code", "i2")])
_SQUARES = 8  # along a block. Points are filed by these, so that a margin reads few others.


class Each(Protocol):
    """Maps a function over items, on several threads."""

    def __call__(self, function: Callable[[T], U], items: Iterable[T], /) -> list[U]: ...


class Window(NamedTuple):
    """A rectangle of cells."""

    low: np.ndarray  # its first cell
    high: np.ndarray  # the one after its last
    cell: float

    @classmethod
    def around(cls, low: np.ndarray, high: np.ndarray, cell: float) -> Window:
        first = np.floor(low[:2] / cell + 1e-6).astype(np.int64)
        return cls(
            first, np.maximum(np.ceil(high[:2] / cell - 1e-6).astype(np.int64), first + 1), cell
        )

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.high[0] - self.low[0]), int(self.high[1] - self.low[1])

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.low * self.cell, self.high * self.cell

    def widened(self, cells: int) -> Window:
        return Window(self.low - cells, self.high + cells, self.cell)

    def centres(self, axis: int) -> np.ndarray:
        return (np.arange(self.low[axis], self.high[axis]) + 0.5) * self.cell

    def cells_of(self, points: np.ndarray) -> np.ndarray:
        """The flat index of each point's cell, or -1 outside."""
        return _cells_of(points, self.low, self.high, self.cell)

    def highest(self, points: np.ndarray) -> np.ndarray:
        """The raster of each cell's greatest height; -inf where it has no point."""
        cells = self.cells_of(points)
        return _greatest(points[:, 2], cells, np.prod(self.shape)).reshape(self.shape)

    def keys(self, size: int) -> list[Key]:
        """Of the blocks of `size` cells that it meets."""
        first = self.low // size
        last = (self.high - 1) // size
        return list(product(range(first[0], last[0] + 1), range(first[1], last[1] + 1)))


@kernel
def _cells_of(points: np.ndarray, low: np.ndarray, high: np.ndarray, cell: float) -> np.ndarray:
    cells = np.full(len(points), -1)
    for i in range(len(points)):
        x, y = int(np.floor(points[i, 0] / cell)), int(np.floor(points[i, 1] / cell))
        if low[0] <= x < high[0] and low[1] <= y < high[1]:
            cells[i] = (x - low[0]) * (high[1] - low[1]) + y - low[1]
    return cells


@kernel
def _greatest(values: np.ndarray, cells: np.ndarray, count: int) -> np.ndarray:
    top = np.full(count, -np.inf)
    for i, cell in enumerate(cells):
        if cell >= 0:
            top[cell] = max(top[cell], values[i])
    return top


@dataclass(frozen=True)
class Grid:
    extent: Window
    block: int  # cells along one
    spacing: float  # of the points

    @property
    def cell(self) -> float:
        return self.extent.cell

    def window(self, key: Key) -> Window:
        return Window(np.array(key) * self.block, (np.array(key) + 1) * self.block, self.cell)


class PointStore:
    """Rows of `ROW`, by place. Threads may add to it."""

    def __init__(self, grid: Grid, spool: Spool, squares: int = _SQUARES) -> None:
        self.grid = grid
        self.spool = spool
        self._along = squares
        self._square = grid.block * grid.cell / squares
        self._pieces: dict[Key, list[Piece]] = defaultdict(list)

    def add(self, rows: np.ndarray) -> None:
        if not len(rows):
            return
        x, y = (np.floor(rows["point"][:, axis] / self._square).astype(np.int64) for axis in (0, 1))
        numbers = (x - x.min()) * (np.ptp(y) + 1) + y - y.min()
        order = numbers.astype(np.min_scalar_type(numbers.max())).argsort(kind="stable")
        piece = self.spool.put(take(rows, order))
        starts = np.flatnonzero(np.diff(numbers[order], prepend=-1))
        for start, size in zip(starts, np.diff(starts, append=len(rows)), strict=True):
            self._pieces[int(x[order[start]]), int(y[order[start]])].append(piece.part(start, size))

    def blocks(self) -> list[Key]:
        """Those with points."""
        return sorted({(x // self._along, y // self._along) for x, y in self._pieces})

    def within(self, window: Window) -> np.ndarray:
        keys = Window.around(*window.widened(1).bounds, self._square).keys(1)
        pieces = [piece for key in keys for piece in self._pieces.get(key, ())]
        rows = self.spool.get(*pieces) if pieces else np.empty(0, ROW)
        return take(rows, window.cells_of(rows["point"]) >= 0)


class Raster:
    """Heights, with NaN where there are none. Threads may set separate blocks."""

    def __init__(self, grid: Grid, spool: Spool) -> None:
        self.grid = grid
        self._spool = spool
        self._blocks: dict[Key, Piece] = {}

    def set(self, key: Key, heights: np.ndarray) -> None:
        self._blocks[key] = self._spool.put(heights.astype(np.float32).ravel())

    def blocks(self) -> list[Key]:
        return sorted(self._blocks)

    def read(self, window: Window) -> np.ndarray:
        heights = np.full(window.shape, np.nan, np.float32)
        for key in set(window.keys(self.grid.block)) & self._blocks.keys():
            block = self.grid.window(key)
            low = np.maximum(block.low, window.low)
            high = np.minimum(block.high, window.high)
            target, source = (
                tuple(map(slice, low - own, high - own)) for own in (window.low, block.low)
            )
            heights[target] = self._spool.get(self._blocks[key]).reshape(block.shape)[source]
        return heights

    def thinned(self, window: Window, most: int) -> np.ndarray:
        """Every so many cells, so that it has at most `most` along a side."""
        step = -(-max(window.shape) // most)
        rows = []
        for x in range(window.low[0], window.high[0], 32 * step):
            end = min(x + 32 * step, window.high[0])
            parts = (
                Window(
                    np.array([x, y]),
                    np.array([end, min(y + 32 * step, window.high[1])]),
                    window.cell,
                )
                for y in range(window.low[1], window.high[1], 32 * step)
            )
            rows.append([self.read(part)[::step, ::step] for part in parts])
        return np.block(rows)
