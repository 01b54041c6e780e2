"""Many files through a job, on this machine's threads or on a Dask cluster."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Executor
from functools import partial

from ..io.format_table import READ_AHEAD
from ..io.georeference import Georeference
from ..products.outcome import Outcome
from .delivery import joins_tiles, merge_tiles
from .jobs.job import Job
from .mosaic import MOST_HELD, Mosaic, Tile, TileStore
from .plan import Item
from .processing import Advance, Options, process
from .threads import Each, Lost, on_threads
from .tiling.survey import SAMPLE


def run_batch(
    job: Job,
    items: list[Item],
    options: Options,
    mosaic: bool,
    jobs: int | None,
    scheduler: str | None,
    advance: Advance,
) -> Generator[Outcome]:
    """An outcome for each item, in their order. A file that fails does not stop the rest."""
    wanted = [item for item in items if not item.skip]
    if scheduler:
        from .cluster import on_cluster
    with on_cluster(scheduler, jobs) if scheduler else on_threads(jobs, advance) as each:
        may_read_ahead = all(item.input.suffix.lower() in READ_AHEAD for item in wanted)
        if (mosaic or not may_read_ahead) and not scheduler:
            job.load()
        # Work on all the tiles at once pays only on one machine, and if most are still to be done.
        at_once = not scheduler and 2 * len(wanted) > len(items)
        whole = _mosaic(job, items, options, each, at_once) if mosaic and wanted else None
        results = each(partial(process, job, options, whole), wanted)
        if not scheduler:
            # While the first files are read; none is written with a model that this refuses.
            job.load()
        outcomes: Iterable[Outcome] = (_outcome(item, results) for item in items)
        if whole and joins_tiles(options.products):
            outcomes = list(outcomes)
            merge_tiles(options.products, outcomes)
        yield from outcomes


def _outcome(item: Item, results: Iterator[Outcome | Lost]) -> Outcome:
    if item.skip:
        return Outcome(item.name, str(item.output), "skipped", notes=["its output exists"])
    if isinstance(result := next(results), Lost):
        return Outcome(item.name, None, "failed", error=f"{item.name} {result.cause}")
    return result


def _survey(
    job: Job,
    store: TileStore,
    georeference: Georeference | None,
    sample: int,
    item: Item,
    _pool: Executor,
    advance: Advance,
) -> Tile | None:
    advance(0, 0)
    return Tile.survey(job, item, store, georeference, sample)


def _mosaic(
    job: Job, items: list[Item], options: Options, each: Each, at_once: bool
) -> Mosaic | None:
    """Tiles in degrees or in Mercator all take the projection of the first."""
    sample = max(2 * SAMPLE // len(items), 100)
    store = TileStore(MOST_HELD if at_once else 0)
    (first,) = each(partial(_survey, job, store, None, sample), items[:1])
    georeference = first.findings.georeference if isinstance(first, Tile) else None
    surveyed = [first, *each(partial(_survey, job, store, georeference, sample), items[1:])]
    tiles = [tile for tile in surveyed if isinstance(tile, Tile)]
    if not tiles:
        return None
    mosaic = Mosaic.of(tiles, store)
    is_small = mosaic.findings.survey.count <= MOST_HELD
    if at_once and is_small and not any(tile.is_mesh for tile in tiles):
        list(each(partial(mosaic.prepare, job, options.chunk_points), items[:1]))
    return mosaic
