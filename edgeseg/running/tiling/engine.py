"""The tiling engine: runs a stage over a cloud of any size, a chunk at a time, with no seams.

The surveyed rows are dealt into chunks, each with a copy of the rows in its halo. Threads work
through the chunks, and the results are gathered back into the batches that they came in.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from ...cloud import joined, take
from ...geometry.cells import by_group
from ...io.spool import Piece, Spool
from .chunks import Chunks
from .partition import NO_OWNER, Chunk, Partition
from .stage import Stage
from .store import SpatialStore
from .survey import Survey
from .workspace import Workspace, each

# For each batch, the rows that took part and their results.
StageResults = Iterator[tuple[np.ndarray, np.ndarray]]
_PROBING_THREADS = 2  # memory soon sets the pace
FEWEST_IN_CHUNK = 500  # smaller ones would be nearly all halo


def partition_for(stage: Stage, survey: Survey, work: Workspace, has_neighbours: bool) -> Partition:
    size = max(work.chunk_points or stage.chunk_points, FEWEST_IN_CHUNK)
    # More of a small chunk lies near its border, where what is lost beyond the halo adds up.
    widening = min(max(stage.chunk_points / size, 1) ** 0.35, 4)
    halo = replace(stage.halo, length=stage.halo.length * widening)
    return Partition(survey, halo, size, work, stage.usable, has_neighbours)


def overviews_of(stage: Stage, partition: Partition) -> SpatialStore:
    work = partition.work
    overviews = SpatialStore(work.spool)
    for summary in each(
        work.pool,
        lambda chunk: stage.overview(work.spool.get(*chunk.core)),
        partition.busy.values(),
    ):
        overviews.add(summary)
    return overviews


def run_stage(
    stage: Stage,
    partition: Partition,
    adjoining: Iterable[np.ndarray] | None = None,
) -> StageResults:
    """`adjoining` are batches of rows from the files around, which are only looked at."""
    work = partition.work
    overviews = stage.overviews
    own_overviews = None
    if stage.halo.overview and partition.space and not overviews:
        overviews = own_overviews = overviews_of(stage, partition)
    for rows in adjoining or ():
        rows = take(rows, stage.usable(rows))
        partition.add_to_halos(rows)
        if own_overviews and len(rows):
            own_overviews.add(stage.overview(rows))

    # Where the input runs through space in order, results are gathered before they fill it.
    waiting = Spool()

    def run_chunk(chunk: Chunk) -> Piece:
        work.advance(0)
        rows, core = partition.rows_of(chunk)
        overview = None if overviews is None else overviews.around(rows["point"][:core], stage.halo)
        # As a copy, since a view would keep the halo's results in memory too.
        results = waiting.put(joined([stage.run(rows, core, overview)]))
        work.advance(core)
        return results

    done = {number: work.pool.submit(run_chunk, chunk) for number, chunk in partition.busy.items()}
    return _gather(partition, done, waiting, stage.result)


def probe(survey: Survey, spool: Spool, probes: int, size: int) -> list[np.ndarray]:
    """The full-density surroundings of some random points, each measured from its point."""
    if not len(survey.sample):
        return []
    boxes, centres = Chunks.for_probes(survey.sample["point"], survey.share, probes, size)

    def around_centres(piece: Piece) -> tuple[np.ndarray, np.ndarray]:
        points = spool.get(piece)["point"]
        rows, seen_by = boxes.halo_pairs(points, np.full(len(points), NO_OWNER, np.int32))
        return points[rows] - centres[seen_by], seen_by

    with ThreadPoolExecutor(_PROBING_THREADS) as pool:
        by_piece = each(pool, around_centres, survey.pieces)
    steps, seen_by = map(np.concatenate, zip(*by_piece, strict=True))
    order, starts = by_group(seen_by, boxes.count)
    return [patch for patch in np.split(steps[order], starts[1:-1]) if len(patch)]


def _gather(
    partition: Partition, done: dict[int, Future[Piece]], waiting: Spool, kind: np.dtype
) -> StageResults:
    """A chunk's results are in the input's order, so each batch takes the next run of every chunk.
    It waits for its own chunks alone, so that it is written while the others run.
    """
    count = len(partition.chunks)
    taken = np.zeros(count, np.int64)
    try:
        for piece in partition.owners:
            owners = partition.work.spool.get(piece).astype(np.int32)
            order, starts = by_group(owners, count + 1)
            sizes = np.diff(starts)[:count]
            parts = []
            for number in np.flatnonzero(sizes).tolist():
                whole = done[number].result()
                parts.append(whole.part(taken[number], sizes[number]))
                taken[number] += sizes[number]
                if taken[number] == whole.rows:
                    del done[number]
            unused = np.zeros(len(owners) - starts[count], kind)
            inverse = np.empty_like(order)
            inverse[order] = np.arange(len(order))
            results = joined([waiting.get(*parts), unused]) if parts else unused
            yield owners < count, take(results, inverse)
    finally:
        for future in done.values():
            future.cancel()
