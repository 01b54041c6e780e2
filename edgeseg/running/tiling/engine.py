"""The tiling engine: runs a stage over a cloud of any size, a chunk at a time, with no seams.

The surveyed rows are dealt into chunks, each with a copy of the rows in its halo. Threads work
through the chunks, and the results are gathered back into the batches that they came in.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, wait
from copy import copy
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from ...cloud import take
from ...geometry.halo import Halo
from ...io.spool import Piece, Spool
from .chunks import Chunks, by_zone
from .stage import Stage
from .store import SpatialStore
from .survey import Survey

T = TypeVar("T")
# For each batch, the rows that took part and their results.
StageResults = Iterator[tuple[np.ndarray, np.ndarray]]
_FEWEST = 500  # points in a chunk; smaller ones would be nearly all halo
# A halo of fixed length on a very dense scan is thinned to this, or to 3 chunks.
_MOST_HALO = 2_000_000
_MOST_HALO_PAIRS = 1_000_000  # of a row and a chunk that sees it, listed at once
_NO_OWNER = -1


@dataclass(frozen=True)
class Workspace:
    """What the passes over one file share."""

    spool: Spool
    pool: Executor
    advance: Callable[[int], None]  # hears of the points done, and may raise to stop
    chunk_points: int | None = None  # as the user asked

    def uncounted(self) -> Workspace:
        """For a pass that is no part of the progress shown."""
        return replace(self, advance=lambda _: self.advance(0))


@dataclass
class _Chunk:
    core: list[Piece] = field(default_factory=list)
    halo: list[Piece] = field(default_factory=list)


class _Partition:
    """A survey's rows, sorted into chunks."""

    def __init__(self, stage: Stage, survey: Survey, work: Workspace, has_neighbours: bool) -> None:
        self.stage = stage
        self.work = work
        self.size = max(work.chunk_points or stage.chunk_points, _FEWEST)
        self.space = self._divide(survey) if survey.count > self.size or has_neighbours else None
        self.chunks = [_Chunk() for _ in range(self.space.count if self.space else 1)]
        self.owners: list[Piece] = []  # the chunk of each row, batch by batch
        # Those with a core, in the order that the input reaches them.
        self.busy: dict[int, _Chunk] = {}
        for owners, cores, halos in each(work.pool, self._sort_batch, survey.pieces):
            self.owners.append(owners)
            for number, piece in cores:
                self.busy.setdefault(number, self.chunks[number]).core.append(piece)
            for number, piece in halos:
                self.chunks[number].halo.append(piece)

    def add_to_halos(self, rows: np.ndarray) -> None:
        for number, piece in self._halos(rows, np.full(len(rows), _NO_OWNER, np.int32)):
            self.chunks[number].halo.append(piece)

    def rows_of(self, chunk: _Chunk) -> tuple[np.ndarray, int]:
        """Its core and then its halo, and the size of the core."""
        spool = self.work.spool
        halo = chunk.halo
        step = -(-sum(piece.rows for piece in halo) // max(_MOST_HALO, 3 * self.size))
        if step > 1:
            halo = [
                spool.put(take(spool.get(piece), np.arange(0, piece.rows, step))) for piece in halo
            ]
        return spool.get(*chunk.core, *halo), sum(piece.rows for piece in chunk.core)

    def _divide(self, survey: Survey) -> Chunks | None:
        sample = take(survey.sample, self.stage.usable(survey.sample))
        sample = sample if len(sample) else survey.sample
        if not len(sample):
            return None
        # More of a small chunk lies near its border, where what is lost beyond the halo adds up.
        widening = min(max(self.stage.chunk_points / self.size, 1) ** 0.35, 4)
        halo = replace(self.stage.halo, length=self.stage.halo.length * widening)
        return Chunks.for_chunks(sample["point"], survey.share, self.size, halo)

    def _sort_batch(
        self, piece: Piece
    ) -> tuple[Piece, list[tuple[int, Piece]], list[tuple[int, Piece]]]:
        rows = self.work.spool.get(piece)
        usable = self.stage.usable(rows)
        rows = rows if usable.all() else take(rows, usable)
        owners = self.space.owners(rows["point"]) if self.space else np.zeros(len(rows), np.int32)
        all_owners = np.full(len(usable), len(self.chunks), np.int32)
        all_owners[usable] = owners
        self.work.advance(0)
        return (
            self.work.spool.put(all_owners),
            self._by_chunk(rows, owners),
            self._halos(rows, owners),
        )

    def _by_chunk(self, rows: np.ndarray, numbers: np.ndarray) -> list[tuple[int, Piece]]:
        order, starts = by_zone(numbers, len(self.chunks))
        piece = self.work.spool.put(take(rows, order))
        sizes = np.diff(starts)
        return [
            (number, piece.part(starts[number], sizes[number]))
            for number in np.flatnonzero(sizes).tolist()
        ]

    def _halos(self, rows: np.ndarray, owners: np.ndarray) -> list[tuple[int, Piece]]:
        """With small chunks a row is in many halos, so rows are taken a few at a time."""
        pieces: list[tuple[int, Piece]] = []
        start = 0
        step = 4096
        while self.space and start < len(rows):
            part = slice(start, start + step)
            seen, seen_by = self.space.halo_pairs(rows["point"][part], owners[part])
            pieces += self._by_chunk(take(rows, seen + start), seen_by)
            start += step
            step = min(8 * step, max(step * _MOST_HALO_PAIRS // (len(seen) + 1), 256))
        return pieces


def run_stage(
    stage: Stage, survey: Survey, work: Workspace, adjoining: Iterable[np.ndarray] | None = None
) -> StageResults:
    """`adjoining` are batches of rows from the files around, which are only looked at."""
    partition = _Partition(stage, survey, work, has_neighbours=adjoining is not None)
    overviews = SpatialStore(work.spool) if stage.halo.overview and partition.space else None
    if overviews is not None:
        summaries = each(
            work.pool,
            lambda chunk: stage.overview(work.spool.get(*chunk.core)),
            partition.busy.values(),
        )
        for summary in summaries:
            overviews.add(summary)
    for rows in adjoining or ():
        rows = take(rows, stage.usable(rows))
        partition.add_to_halos(rows)
        if overviews is not None and len(rows):
            overviews.add(stage.overview(rows))

    def run_chunk(chunk: _Chunk) -> Piece:
        work.advance(0)
        rows, core = partition.rows_of(chunk)
        overview = None if overviews is None else overviews.around(rows["point"][:core], stage.halo)
        results = work.spool.put(stage.run(rows, core, overview))
        work.advance(core)
        return results

    done = {number: work.pool.submit(run_chunk, chunk) for number, chunk in partition.busy.items()}
    return _gather(partition, done)


def map_chunks(
    function: Callable[[np.ndarray, int], T],
    survey: Survey,
    halo: Halo,
    chunk_points: int,
    work: Workspace,
    like: Stage | None = None,
) -> list[T]:
    """`function(rows, core)` of each chunk, for work whose results do not belong to single points.
    The rows that take part are those of the stage `like`, or else the finite ones.
    """
    stage = copy(like) if like else Stage()
    stage.halo = halo
    stage.chunk_points = chunk_points
    partition = _Partition(stage, survey, replace(work, chunk_points=None), has_neighbours=False)

    def run_chunk(number: int) -> T:
        work.advance(0)
        return function(*partition.rows_of(partition.chunks[number]))

    return each(work.pool, run_chunk, sorted(partition.busy))


def probe(survey: Survey, spool: Spool, probes: int, size: int) -> list[np.ndarray]:
    """The full-density surroundings of some random points, each measured from its point."""
    if not len(survey.sample):
        return []
    boxes, centres = Chunks.for_probes(survey.sample["point"], survey.share, probes, size)
    found: list[list[np.ndarray]] = [[] for _ in centres]
    for piece in survey.pieces:
        points = spool.get(piece)["point"]
        rows, seen_by = boxes.halo_pairs(points, np.full(len(points), _NO_OWNER, np.int32))
        order, starts = by_zone(seen_by, boxes.count)
        for box in np.flatnonzero(np.diff(starts)).tolist():
            found[box].append(points[rows[order[starts[box] : starts[box + 1]]]] - centres[box])
    return [np.concatenate(parts) for parts in found if parts]


def each(pool: Executor, function: Callable[..., T], items: Iterable[object]) -> list[T]:
    """Like `pool.map`, but after a failure it returns only once no thread is left working."""
    futures = [pool.submit(function, item) for item in items]
    try:
        return [future.result() for future in futures]
    finally:
        wait([future for future in futures if not future.cancel()])


def _gather(partition: _Partition, done: dict[int, Future[Piece]]) -> StageResults:
    """A chunk's results are in the input's order, so each batch takes the next run of every chunk.
    It waits for its own chunks alone, so that it is written while the others run.
    """
    spool = partition.work.spool
    count = len(partition.chunks)
    taken = np.zeros(count, np.int64)
    try:
        for piece in partition.owners:
            owners = spool.get(piece)
            order, starts = by_zone(owners, count + 1)
            sizes = np.diff(starts)[:count]
            parts = [
                done[number].result().part(taken[number], sizes[number])
                for number in np.flatnonzero(sizes).tolist()
            ]
            taken += sizes
            unused = np.zeros(len(owners) - starts[count], partition.stage.result)
            inverse = np.empty_like(order)
            inverse[order] = np.arange(len(order))
            results = np.concatenate([spool.get(*parts), unused]) if parts else unused
            yield owners < count, take(results, inverse)
    finally:
        for future in done.values():
            future.cancel()
