"""The tiling engine: runs a stage over a cloud of any size, a chunk at a time, with no seams.

The surveyed rows are dealt into chunks, each with a copy of the rows in its halo. Threads work
through the chunks, and the results are gathered back into the batches that they came in.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, wait
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from ...io.spool import Piece, Spool
from .chunks import Chunks, by_zone
from .stage import Stage, take
from .survey import Survey

T = TypeVar("T")
_FEWEST = 500  # points in a chunk; smaller ones would be nearly all halo
# A halo of fixed length on a very dense scan is thinned to this, or to 3 chunks.
_MOST_HALO = 2_000_000


@dataclass
class _Chunk:
    core: list[Piece] = field(default_factory=list)
    halo: list[Piece] = field(default_factory=list)


@dataclass
class _Overview:
    lines: Piece
    low: np.ndarray
    high: np.ndarray


def run_stage(
    stage: Stage,
    survey: Survey,
    spool: Spool,
    pool: Executor,
    advance: Callable[[int], None],
    chunk_points: int | None = None,
    adjoining: Iterable[np.ndarray] | None = None,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each surveyed batch, which rows took part and their results. `adjoining` are batches of
    rows from adjoining files, which are only looked at. `advance` hears of the points done, and may
    raise to stop.
    """
    size = max(chunk_points or stage.chunk_points, _FEWEST)
    # More of a small chunk lies near its border, where the little that is lost beyond the halo adds
    # up.
    halo = replace(
        stage.halo, length=stage.halo.length * min(max(stage.chunk_points / size, 1) ** 0.35, 4)
    )
    sample = take(survey.sample, stage.usable(survey.sample))
    sample = sample if len(sample) else survey.sample
    zones = (
        Chunks.for_chunks(sample["point"], survey.share, size, halo)
        if len(sample) and (survey.count > size or adjoining is not None)
        else None
    )
    chunks = [_Chunk() for _ in range(zones.count if zones else 1)]

    def deal(piece: Piece) -> tuple[Piece, list[tuple[int, Piece]], list[tuple[int, Piece]]]:
        rows = spool.get(piece)
        usable = stage.usable(rows)
        rows = rows if usable.all() else take(rows, usable)
        owners = np.full(len(usable), len(chunks), np.int32)
        owners[usable] = own = (
            zones.owners(rows["point"]) if zones else np.zeros(len(rows), np.int32)
        )
        advance(0)
        return (
            spool.put(owners),
            _deal(rows, own, len(chunks), spool),
            _halos(rows, own, zones, spool),
        )

    # The chunks with a core, in the order in which the input reaches them.
    places, busy = [], dict[int, _Chunk]()
    for place, cores, halos in _each(pool, deal, survey.pieces):
        places.append(place)
        for zone, piece in cores:
            busy.setdefault(zone, chunks[zone]).core.append(piece)
        for zone, piece in halos:
            chunks[zone].halo.append(piece)

    def summarise(rows: np.ndarray) -> _Overview:
        lines, spots = stage.overview(rows)
        table = np.empty(len(lines), [("line", lines.dtype, lines.shape[1]), ("spot", "f8", 2)])
        table["line"], table["spot"] = lines, spots
        advance(0)
        return _Overview(spool.put(table), spots.min(0), spots.max(0))

    wide = bool(stage.halo.overview and zones)
    overviews = (
        _each(pool, lambda chunk: summarise(spool.get(*chunk.core)), busy.values()) if wide else []
    )
    for rows in adjoining if adjoining is not None and zones else ():
        rows = take(rows, stage.usable(rows))
        for zone, piece in _halos(rows, np.full(len(rows), -1, np.int32), zones, spool):
            chunks[zone].halo.append(piece)
        overviews += [summarise(rows)] if wide and len(rows) else []

    def work(index: int, chunk: _Chunk) -> Piece:
        advance(0)
        core = sum(piece.rows for piece in chunk.core)
        step = -(-sum(piece.rows for piece in chunk.halo) // max(_MOST_HALO, 3 * size))
        thinned = (
            [
                spool.put(take(spool.get(piece), np.arange(0, piece.rows, step)))
                for piece in chunk.halo
            ]
            if step > 1
            else chunk.halo
        )
        around = _around(overviews[index], overviews, stage.halo.overview, spool) if wide else None
        results = spool.put(stage.run(spool.get(*chunk.core, *thinned), core, around))
        advance(core)
        return results

    done = {
        zone: pool.submit(work, index, chunk) for index, (zone, chunk) in enumerate(busy.items())
    }
    return _gather(places, done, len(chunks), stage.result, spool)


def probe(survey: Survey, spool: Spool, probes: int, size: int) -> list[np.ndarray]:
    """The full-density surroundings of some random points, each measured from its point."""
    if not len(survey.sample):
        return []
    zones, centres = Chunks.for_probes(survey.sample["point"], survey.share, probes, size)
    found: list[list[np.ndarray]] = [[] for _ in centres]
    for piece in survey.pieces:
        points = spool.get(piece)["point"]
        rows, seen_by = zones.halo_pairs(points, np.full(len(points), -1, np.int32))
        order, starts = by_zone(seen_by, zones.count)
        for zone in np.flatnonzero(np.diff(starts)).tolist():
            found[zone].append(points[rows[order[starts[zone] : starts[zone + 1]]]] - centres[zone])
    return [np.concatenate(parts) for parts in found if parts]


def _each(pool: Executor, function: Callable[..., T], items: Iterable[object]) -> list[T]:
    """Like `pool.map`, but after a failure it returns only once no thread is left working."""
    futures = [pool.submit(function, item) for item in items]
    try:
        return [future.result() for future in futures]
    finally:
        wait([future for future in futures if not future.cancel()])


def _deal(rows: np.ndarray, zones: np.ndarray, count: int, spool: Spool) -> list[tuple[int, Piece]]:
    order, starts = by_zone(zones, count)
    piece = spool.put(take(rows, order))
    return [
        (zone, piece.part(starts[zone], starts[zone + 1] - starts[zone]))
        for zone in np.flatnonzero(np.diff(starts)).tolist()
    ]


def _halos(
    rows: np.ndarray, owners: np.ndarray, zones: Chunks | None, spool: Spool
) -> list[tuple[int, Piece]]:
    if zones is None:
        return []
    pieces, start, step = [], 0, 4096
    while start < len(rows):  # with small chunks a row is in many halos, so take no more than fits
        some, seen_by = zones.halo_pairs(
            rows["point"][start : start + step], owners[start : start + step]
        )
        pieces += _deal(take(rows, some + start), seen_by, zones.count, spool)
        start, step = start + step, min(8 * step, max(step * 1_000_000 // (len(some) + 1), 256))
    return pieces


def _around(own: _Overview, overviews: list[_Overview], reach: float, spool: Spool) -> np.ndarray:
    low, high, lines = own.low - reach, own.high + reach, []
    for other in overviews:
        if (other.high >= low).all() and (other.low <= high).all():
            table = spool.get(other.lines)
            lines.append(table["line"][((table["spot"] >= low) & (table["spot"] <= high)).all(1)])
    return np.concatenate(lines)


def _gather(
    places: list[Piece], done: dict[int, Future[Piece]], count: int, kind: np.dtype, spool: Spool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A chunk's results are in the input's order, so each batch takes the next run of every chunk.
    It waits for its own chunks alone, so that it is written while the others run.
    """
    taken = np.zeros(count, np.int64)
    try:
        for place in places:
            owners = spool.get(place)
            order, starts = by_zone(owners, count + 1)
            sizes = np.diff(starts)[:count]
            parts = [
                done[zone].result().part(taken[zone], sizes[zone])
                for zone in np.flatnonzero(sizes).tolist()
            ]
            taken += sizes
            unused = np.zeros(len(owners) - starts[count], kind)
            back = np.empty_like(order)
            back[order] = np.arange(len(order))
            yield (
                owners < count,
                take(np.concatenate([spool.get(*parts), unused]) if parts else unused, back),
            )
    finally:
        for future in done.values():
            future.cancel()
