"""One file through a job: read, run, write."""

from __future__ import annotations

import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..cloud import COLOURS, Cloud
from ..errors import EdgesegError, NoPointsError, explained
from ..io.additions import Additions, Results
from ..io.atomic import Drafts
from ..io.format_table import WRITABLE
from ..io.formats import write
from ..io.source import Source
from ..io.spool import Spool, scratch_file
from ..products.outcome import Outcome
from ..products.product import Batch, ProductContext
from ..products.table import Requested
from .delivery import Delivery
from .inputs import is_own_output
from .jobs.field_stage import FieldStage
from .jobs.findings import Findings
from .jobs.job import Job
from .mosaic import Mosaic
from .plan import Item
from .tiling.workspace import Workspace

# Hears of points done and points newly known of; may raise to stop.
Advance = Callable[[int, int], None]


@dataclass(frozen=True)
class Options:
    keep_colours: bool = False
    minimal: bool = False
    products: Requested = field(default_factory=dict)
    format: str | None = None  # for standard output
    chunk_points: int | None = None
    las_version: str | None = None


@dataclass
class FileRun:
    """A job under way on one file."""

    source: Source
    findings: Findings
    stage: FieldStage
    work: Workspace
    batches: Iterator[Batch]

    @classmethod
    def start(
        cls,
        job: Job,
        source: Source,
        spool: Spool,
        pool: Executor,
        advance: Advance,
        chunk_points: int | None = None,
        mosaic: Mosaic | None = None,
        neighbours: Mosaic | None = None,
    ) -> FileRun:
        """A file sees into its `neighbours` as into a mosaic, but is judged alone."""

        def clouds() -> Iterator[Cloud]:
            for cloud in source.batches():
                advance(0, 0)
                yield cloud

        advance(0, source.count)
        source.will_reread()
        findings = job.survey(
            source, spool, clouds(), mosaic.findings.georeference if mosaic else None
        )
        if not mosaic:
            job.orient(findings, spool)
        stage = job.stage(mosaic.findings_for(source, findings) if mosaic else findings)
        mosaic = mosaic or neighbours
        adjoining = mosaic.adjoining(job, source, findings, stage.reach) if mosaic else None
        work = Workspace(spool, pool, lambda done: advance(done, 0), chunk_points)
        results = stage.results(source, findings.survey, work, adjoining)
        batches = (
            Batch(cloud, stage.fields(cloud, usable, rows), rows, usable)
            for cloud, (usable, rows) in zip(clouds(), results, strict=True)
        )
        return cls(source, findings, stage, work, batches)


def process(
    job: Job, options: Options, mosaic: Mosaic | None, item: Item, pool: Executor, advance: Advance
) -> Outcome:
    start = time.perf_counter()
    outcome = Outcome(item.name, str(item.output or "-"))
    spool = Spool(16 << 20)
    try:
        with explained(item.name):
            if mosaic:
                source = mosaic.store.open(job, item.input, item.name)
            else:
                source = job.open(item.input, item.name)
            run = FileRun.start(job, source, spool, pool, advance, options.chunk_points, mosaic)
            if item.output:
                _write_files(run, item, item.output, options, outcome)
            else:
                _write_stream(run, options, outcome)
    except EdgesegError as error:
        if item.in_folder and isinstance(error, NoPointsError):  # a read-me among the tiles
            return Outcome(item.name, None, "skipped", notes=["it holds no points"])
        return Outcome(item.name, None, "failed", error=str(error))
    finally:
        spool.close()
    outcome.parts = outcome.parts if mosaic else {}
    outcome.seconds = round(time.perf_counter() - start, 3)
    return outcome


def _write_files(
    run: FileRun, item: Item, output: Path, options: Options, outcome: Outcome
) -> None:
    stage = run.stage
    context = ProductContext(
        source=run.source,
        georeference=run.findings.georeference,
        outcome=outcome,
        names=stage.names,
        palette=stage.palette,
        from_above=stage.halo.flat,
        pool=run.work.pool,
        class_names=stage.class_names,
        mesh=lambda: stage.mesh,
    )
    delivery = Delivery(options.products, context, run.work.uncounted())
    left_behind = [
        path for path in item.files(options.products) if item.is_rerun and is_own_output(path)
    ]
    with Drafts([*item.may_replace, *left_behind]) as drafts:
        _write_cloud(run, drafts.new(output), output.suffix, options, outcome, delivery.add)
        outcome.parts = delivery.write(output, drafts)


def _write_stream(run: FileRun, options: Options, outcome: Outcome) -> None:
    """By way of a file, since a LAS header is written last."""
    own = run.source.format if f".{run.source.format}" in WRITABLE else "ply"
    with scratch_file() as path:
        _write_cloud(run, path, f".{options.format or own}", options, outcome, lambda _: None)
        with open(path, "rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.flush()


def _write_cloud(
    run: FileRun,
    path: Path,
    suffix: str,
    options: Options,
    outcome: Outcome,
    on_batch: Callable[[Batch], None],
) -> None:
    source, stage = run.source, run.stage
    additions = _additions(run, options)
    counts = Counter[str]()

    def results() -> Results:
        for batch in run.batches:
            on_batch(batch)
            counts.update(stage.counts(batch.fields))
            fields = batch.fields
            if additions.paints:
                shades = (
                    stage.palette[:, channel].take(fields[stage.main_field]) for channel in range(3)
                )
                fields = fields | dict(zip(COLOURS, shades, strict=True))
            yield batch.cloud, {name: fields[name] for name in additions.types}

    write(source, path, suffix, additions, results())
    outcome.points = source.count
    outcome.counts = dict(counts.most_common())
    outcome.details = stage.summary()
    outcome.notes = [*source.notes, *stage.notes, *additions.notes]
    outcome.assumptions = source.assumptions + stage.assumptions
    if doubt := stage.doubt():
        outcome.doubtful = True
        outcome.assumptions.append(doubt)


def _additions(run: FileRun, options: Options) -> Additions:
    source, stage, findings = run.source, run.stage, run.findings
    types = (
        {stage.main_field: stage.types[stage.main_field]} if options.minimal else dict(stage.types)
    )
    fixed_layout = options.keep_colours or options.minimal
    shows_old_result = {stage.main_field, *COLOURS} <= source.written
    if shows_old_result or not fixed_layout:
        types |= dict.fromkeys(COLOURS, np.dtype("u1"))
    discard = ["classification"] if findings.has_blank_classes or options.minimal else []
    additions = Additions.to(source, types, discard, stage.scheme, stage.supersedes)
    additions.largest_class = stage.largest_class
    additions.fixed_layout = fixed_layout
    additions.las_14 = options.las_version == "1.4"
    return additions
