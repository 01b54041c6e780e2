"""A survey's rows dealt into chunks, each with a copy of the rows in its halo."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from ...cloud import is_finite, take
from ...geometry.cells import by_group
from ...geometry.halo import Halo
from ...io.spool import Piece
from .chunks import Chunks
from .survey import Survey
from .workspace import Workspace, each, results_of

T = TypeVar("T")
NO_OWNER = -1
# A halo of fixed length on a very dense scan is thinned to this, or to 3 chunks.
_MOST_HALO = 2_000_000
_MOST_HALO_PAIRS = 1_000_000  # of a row and a chunk that sees it, listed at once


def finite_rows(rows: np.ndarray) -> np.ndarray:
    return is_finite(rows["point"])


@dataclass
class Chunk:
    core: list[Piece] = field(default_factory=list)
    halo: list[Piece] = field(default_factory=list)


class Partition:
    """The sorted rows take the place of the survey's pieces in the spool, unless those are to be
    kept. Only the `usable` rows take part. With neighbours, even a single chunk has a halo.
    """

    def __init__(
        self,
        survey: Survey,
        halo: Halo,
        size: int,
        work: Workspace,
        usable: Callable[[np.ndarray], np.ndarray] = finite_rows,
        has_neighbours: bool = False,
        keep_pieces: bool = False,
    ) -> None:
        self.work = work
        self.size = size
        self.usable = usable
        self._keep_pieces = keep_pieces
        self.space = self._divide(survey, halo) if survey.count > size or has_neighbours else None
        self.chunks = [Chunk() for _ in range(self.space.count if self.space else 1)]
        self.owners: list[Piece] = []  # the chunk of each row, batch by batch
        # Those with a core, in the order that the input reaches them.
        self.busy: dict[int, Chunk] = {}
        for owners, cores, halos in each(work.pool, self._sort_batch, survey.pieces):
            self.owners.append(owners)
            for number, piece in cores:
                self.busy.setdefault(number, self.chunks[number]).core.append(piece)
            for number, piece in halos:
                self.chunks[number].halo.append(piece)

    def add_to_halos(self, rows: np.ndarray) -> None:
        for number, piece in self._halos(rows, np.full(len(rows), NO_OWNER, np.int32)):
            self.chunks[number].halo.append(piece)

    def rows_of(self, chunk: Chunk) -> tuple[np.ndarray, int]:
        """Its core and then its halo, and the size of the core."""
        spool = self.work.spool
        halo = chunk.halo
        step = -(-sum(piece.rows for piece in halo) // max(_MOST_HALO, 3 * self.size))
        if step > 1:
            halo = [
                spool.put(take(spool.get(piece), np.arange(0, piece.rows, step))) for piece in halo
            ]
        return spool.get(*chunk.core, *halo), sum(piece.rows for piece in chunk.core)

    def submit(self, function: Callable[[np.ndarray, int], T]) -> list[Future[T]]:
        """`function(rows, core)` of each chunk, for results that belong to no single points."""
        return [self.work.pool.submit(self._run, function, number) for number in sorted(self.busy)]

    def map(self, function: Callable[[np.ndarray, int], T]) -> list[T]:
        return results_of(self.submit(function))

    def map_in_turn(self, function: Callable[[np.ndarray, int], T]) -> list[T]:
        """One chunk at a time, on the caller's thread, so that the function may use the pool."""
        return [self._run(function, number) for number in sorted(self.busy)]

    def _run(self, function: Callable[[np.ndarray, int], T], number: int) -> T:
        self.work.advance(0)
        return function(*self.rows_of(self.chunks[number]))

    def _divide(self, survey: Survey, halo: Halo) -> Chunks | None:
        sample = take(survey.sample, self.usable(survey.sample))
        sample = sample if len(sample) else survey.sample
        if not len(sample):
            return None
        return Chunks.for_chunks(sample["point"], survey.share, self.size, halo)

    def _sort_batch(
        self, piece: Piece
    ) -> tuple[Piece, list[tuple[int, Piece]], list[tuple[int, Piece]]]:
        rows = self.work.spool.get(piece)
        usable = self.usable(rows)
        rows = rows if usable.all() else take(rows, usable)
        owners = self.space.owners(rows["point"]) if self.space else np.zeros(len(rows), np.int32)
        count = len(self.chunks)
        all_owners = np.full(len(usable), count, np.min_scalar_type(count))
        all_owners[usable] = owners
        self.work.advance(0)
        if not self.space and 0 < len(rows) == len(usable):  # they are where they belong
            return self.work.spool.put(all_owners), [(0, piece)], []
        return (
            self.work.spool.put(all_owners),
            self._by_chunk(rows, owners, None if self._keep_pieces else piece),
            self._halos(rows, owners),
        )

    def _by_chunk(
        self, rows: np.ndarray, numbers: np.ndarray, instead_of: Piece | None = None
    ) -> list[tuple[int, Piece]]:
        order, starts = by_group(numbers, len(self.chunks))
        piece = self.work.spool.put(take(rows, order), instead_of)
        sizes = np.diff(starts)
        return [
            (number, piece.part(starts[number], sizes[number]))
            for number in np.flatnonzero(sizes).tolist()
        ]

    def _halos(self, rows: np.ndarray, owners: np.ndarray) -> list[tuple[int, Piece]]:
        """With small chunks a row is in many halos, so rows are taken a few at a time."""
        pieces: list[tuple[int, Piece]] = []
        start = 0
        step = 16_384
        while self.space and start < len(rows):
            part = slice(start, start + step)
            seen, seen_by = self.space.halo_pairs(rows["point"][part], owners[part])
            pieces += self._by_chunk(take(rows, seen + start), seen_by)
            start += step
            step = min(8 * step, max(step * _MOST_HALO_PAIRS // (len(seen) + 1), 256))
        return pieces
