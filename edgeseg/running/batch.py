"""Many files through a job, on this machine's threads or on a Dask cluster."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..errors import UsageError
from ..machine import threads_to_use
from .jobs.job import Findings, Job
from .plan import Item
from .processing import Advance, Mosaic, Options, Outcome, process, survey_tile
from .tiling.survey import SAMPLE

# Calls function(item, pool, advance), in order.
Each = Callable[[Callable[..., Any], list[Item]], Iterator[Any]]
_FILES_AT_ONCE = 2  # on few cores: one is read or written while the other's chunks run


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
    if scheduler:
        from .cluster import on_cluster

    with on_cluster(scheduler, jobs) if scheduler else on_threads(jobs, advance) as each:
        if mosaic and not scheduler:
            job.load()
        whole = (
            _mosaic(job, items, each) if mosaic and not all(item.skip for item in items) else None
        )
        outcomes = each(
            partial(_process, job, options, whole), [item for item in items if not item.skip]
        )
        if not scheduler:
            # While the first files are read; none is written with a model that this refuses.
            job.load()
        for item in items:
            yield (
                Outcome(item.name, str(item.output), "skipped", notes=["its output exists"])
                if item.skip
                else next(outcomes)
            )


@contextmanager
def on_threads(jobs: int | None, advance: Advance) -> Iterator[Each]:
    """Leaving the block early stops the threads at their next batch or chunk, and they clean up."""
    stop, threads = threading.Event(), threads_to_use(jobs)

    def watch(done: int, known: int) -> None:
        if stop.is_set():
            raise CancelledError
        advance(done, known)

    with (
        ThreadPoolExecutor(threads) as chunks,
        ThreadPoolExecutor(min(threads, max(_FILES_AT_ONCE, threads // 2))) as files,
    ):
        try:
            yield lambda function, items: files.map(
                lambda item: function(item, chunks, watch), items
            )
        finally:
            stop.set()
            files.shutdown(cancel_futures=True)


def _process(
    job: Job, options: Options, mosaic: Mosaic | None, item: Item, pool: Any, advance: Advance
) -> Outcome:
    return process(job, item, options, pool, advance, mosaic)


def _survey(
    job: Job, georeference: Any, sample: int, item: Item, _pool: Any, advance: Advance
) -> Any:
    advance(0, 0)
    return survey_tile(job, item, georeference, sample)


def _mosaic(job: Job, items: list[Item], each: Each) -> Mosaic | None:
    """Tiles in degrees all take the projection of the first."""
    sample = max(2 * SAMPLE // len(items), 100)
    tiles = list(each(partial(_survey, job, None, sample), items[:1]))
    tiles += each(partial(_survey, job, tiles[0] and tiles[0][0].georeference, sample), items[1:])
    good = [(item, tile) for item, tile in zip(items, tiles, strict=True) if tile]
    if not good:
        return None
    first, (reference, _, _) = max(good, key=lambda pair: bool(pair[1][0].georeference.crs))
    for item, (findings, _, _) in good:
        if not findings.georeference.agrees_with(reference.georeference):
            raise UsageError(
                f"{first.name} and {item.name} are in different units or CRSs, so are no tiles of "
                "one --mosaic."
            )
    bounds = [(item.input, low, high) for item, (_, low, high) in good]
    return Mosaic(Findings.merged([findings for _, (findings, _, _) in good]), bounds)
