"""One file through a job: read, run, write."""

from __future__ import annotations

import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..cloud import COLOURS, Cloud, is_finite
from ..errors import EdgesegError, NoPointsError
from ..io.additions import Additions
from ..io.formats import open_source, write
from ..io.source import Source
from ..io.spool import Spool
from ..reporting.preview import Preview
from .jobs.job import Findings, Job, Marker
from .plan import Item
from .tiling.chunks import Chunks
from .tiling.engine import run_stage
from .tiling.stage import take

# Hears of points done and points newly known of; may raise to stop.
Advance = Callable[[int, int], None]


@dataclass(frozen=True)
class Options:
    keep_colours: bool = False
    minimal: bool = False
    lines: str | None = None
    report: bool = False
    format: str | None = None  # for standard output
    chunk_points: int | None = None


@dataclass
class Outcome:
    input: str
    output: str | None = None
    status: str = "done"  # or "skipped" or "failed"
    points: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0
    error: str | None = None
    thumbnail: bytes = b""

    def as_json(self) -> dict[str, Any]:
        head = {"input": self.input, "output": self.output, "status": self.status}
        if self.status != "done":
            return head | ({"error": self.error} if self.error else {"notes": self.notes})
        return head | {
            "points": self.points,
            "counts": self.counts,
            **self.details,
            "notes": self.notes,
            "seconds": self.seconds,
        }


@dataclass
class Mosaic:
    """What a tile needs from the others: what holds for them all, and each one's file
    and bounds.
    """

    findings: Findings
    tiles: list[tuple[Path, np.ndarray, np.ndarray]]


def watched(source: Source, advance: Advance) -> Iterator[Cloud]:
    for cloud in source.batches():
        advance(0, 0)
        yield cloud


def mark_source(
    job: Job,
    source: Source,
    spool: Spool,
    pool: Executor,
    advance: Advance,
    chunk_points: int | None = None,
    mosaic: Mosaic | None = None,
) -> tuple[Findings, Marker, Iterator[tuple[Cloud, dict[str, np.ndarray], np.ndarray]]]:
    """Run the job. The iterator gives each batch with its new fields and the stage's
    own results.
    """
    advance(0, source.count)
    source.will_reread()
    findings = job.survey(
        source, spool, watched(source, advance), mosaic.findings.georeference if mosaic else None
    )
    stage = job.stage(mosaic.findings if mosaic else findings)
    adjoining = _adjoining_rows(job, source, findings, stage, mosaic) if mosaic else None
    results = run_stage(
        stage, findings.survey, spool, pool, lambda done: advance(done, 0), chunk_points, adjoining
    )
    batches = zip(watched(source, advance), results, strict=True)
    return (
        findings,
        stage,
        ((cloud, stage.fields(cloud, usable, rows), rows) for cloud, (usable, rows) in batches),
    )


def process(
    job: Job,
    item: Item,
    options: Options,
    pool: Executor,
    advance: Advance,
    mosaic: Mosaic | None = None,
) -> Outcome:
    start, outcome = time.perf_counter(), Outcome(item.name, str(item.output or "-"))
    spool = Spool(128 << 20)
    try:
        with explained(item.name):
            source = open_source(item.input, item.name)
            _mark_and_write(
                job,
                source,
                item,
                options,
                outcome,
                mark_source(job, source, spool, pool, advance, options.chunk_points, mosaic),
            )
    except EdgesegError as error:
        stray = item.in_folder and isinstance(error, NoPointsError)  # a read-me among the tiles
        return (
            Outcome(item.name, None, "skipped", notes=["it holds no points"])
            if stray
            else Outcome(item.name, None, "failed", error=str(error))
        )
    finally:
        spool.close()
    outcome.seconds = round(time.perf_counter() - start, 3)
    return outcome


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn whatever goes wrong with one file into an error for the user, so that a
    batch goes on.
    """
    try:
        yield
    except (BrokenPipeError, CancelledError, EdgesegError):
        raise
    except OSError as error:
        raise EdgesegError(f"{name} could not be processed: {error.strerror or error}.") from error
    except MemoryError as error:
        raise EdgesegError(
            f"{name} needs more memory than there is. Lower --chunk-points or --jobs."
        ) from error
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise EdgesegError(f"{name} met a fault in edgeseg itself ({cause}).") from error


def _mark_and_write(
    job: Job, source: Source, item: Item, options: Options, outcome: Outcome, marked: Any
) -> None:
    findings, stage, batches = marked
    main, fixed = next(iter(stage.types)), options.keep_colours or options.minimal
    types = (
        {main: stage.types[main]}
        if options.minimal
        else stage.types | dict.fromkeys(() if fixed else COLOURS, np.dtype("u1"))
    )
    unclassified = findings.is_las and findings.codes <= {0, 1}
    additions = Additions.to(
        source, types, ["classification"] if unclassified or options.minimal else [], stage.scheme
    )
    additions.largest_class, additions.fixed_layout = stage.largest_class, fixed
    counts, preview, votes = Counter[str](), Preview(), []

    def results() -> Iterator[tuple[Cloud, dict[str, np.ndarray]]]:
        for cloud, fields, rows in batches:
            counts.update(stage.counts(fields[main]))
            if "border" in fields:
                counts["border"] += int(fields["border"].sum())
            if options.lines:
                near = (rows["edge"] > 0) | (rows["border"] > 0 if "border" in fields else False)
                votes.append(
                    (findings.georeference.to_metres(cloud.points[near]), take(rows, near))
                )
            if options.report:
                preview.add_result(source, cloud, findings.georeference, fields)
            if additions.paints:
                fields |= {
                    colour: stage.palette[:, channel].take(fields[main])
                    for channel, colour in enumerate(COLOURS)
                }
            yield cloud, {name: fields[name] for name in types}
        outcome.points, outcome.counts, outcome.details = (
            source.count,
            dict(counts.most_common()),
            dict(stage.details),
        )
        outcome.notes = [*source.notes, *stage.notes, *additions.notes]
        if item.output and (options.lines or options.report):
            from .companions import write_companions

            write_companions(
                item.output,
                options.lines,
                votes,
                preview if options.report else None,
                findings.georeference,
                stage,
                outcome,
            )

    if item.output:
        write(source, item.output, additions, results())
        return
    with tempfile.TemporaryDirectory(prefix="edgeseg-") as folder:
        own = source.format if source.format in ("las", "laz", "xyz") else "ply"
        write(source, path := Path(folder, f"result.{options.format or own}"), additions, results())
        with open(path, "rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.flush()


def survey_tile(
    job: Job, item: Item, georeference: Any, sample: int
) -> tuple[Findings, np.ndarray, np.ndarray] | None:
    """A tile's findings with a small sample, and its true bounds. None if it cannot be read or is
    empty.
    """
    spool = Spool()
    try:
        with explained(item.name):
            source = open_source(item.input, item.name)
            findings = job.survey(
                source,
                spool,
                source.batches(),
                georeference if georeference and georeference.degrees else None,
            )
            points = (
                batch[is_finite(batch)]
                for batch in (spool.get(piece)["point"] for piece in findings.survey.pieces)
            )
            bounds = np.array(
                [
                    bound(batch, axis=0)
                    for batch in points
                    if len(batch)
                    for bound in (np.min, np.max)
                ]
            )
    except EdgesegError:
        return None  # it is reported when its turn comes
    finally:
        spool.close()
    findings.survey.shrink(sample).pieces = []
    return (findings, bounds.min(0), bounds.max(0)) if len(bounds) else None


def _adjoining_rows(
    job: Job, source: Source, findings: Findings, stage: Marker, mosaic: Mosaic
) -> Iterator[np.ndarray]:
    """The rows of other tiles that this one's points could look at."""
    survey = findings.survey
    if not len(survey.sample):
        return
    low, high = (
        Chunks.for_chunks(survey.sample["point"], survey.share, survey.count, stage.halo)
        .reach[0]
        .reshape(2, 3)
    )
    axes = slice(2 if stage.halo.flat else 3)
    low, high = low[axes] - stage.halo.overview, high[axes] + stage.halo.overview
    for path, first, last in mosaic.tiles:
        if path != source.path and (last[axes] >= low).all() and (first[axes] <= high).all():
            other = open_source(path)
            for cloud in other.batches():
                rows = job.rows(other, cloud, findings.georeference)
                yield take(
                    rows,
                    ((rows["point"][:, axes] >= low) & (rows["point"][:, axes] <= high)).all(1),
                )
