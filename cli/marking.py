"""What detect-edges, segment and label share: planning a batch, running it, and telling
the user.
"""

from __future__ import annotations

import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import typer

from edgeseg.errors import UsageError
from edgeseg.io.features import check_writable
from edgeseg.io.formats import standard_input
from edgeseg.products.product import Outcome
from edgeseg.products.report import WITH_PLACES
from edgeseg.running.batch import run_batch
from edgeseg.running.jobs.job import Job
from edgeseg.running.jobs.segment_job import SegmentJob
from edgeseg.running.plan import STREAM, Destination, Item, check_target, plan
from edgeseg.running.processing import Advance, Options

from .console import print_json, progress_bar, say, say_error

INDEX = "edgeseg_index.html"


def run(
    job: Job,
    inputs: list[str],
    *,
    output: str | None,
    format: str | None,
    overwrite: bool,
    skip_existing: bool,
    keep_colors: bool,
    minimal: bool,
    report: bool,
    json: bool,
    mosaic: bool,
    chunk_points: int | None,
    jobs: int | None,
    scheduler: str | None,
    quiet: bool,
    las_version: str | None,
    lines: str | None = None,
) -> None:
    job.check()
    to_stream = output == STREAM or (output is None and STREAM in inputs)
    if json and to_stream:
        raise UsageError(
            "--json and the cloud cannot both go to standard output. "
            "Give -o with a file or a folder."
        )
    if to_stream and sys.stdout.isatty():
        raise UsageError("standard output is a terminal. Redirect it, or give -o with a file.")
    if scheduler and (to_stream or STREAM in inputs):
        raise UsageError(
            "--scheduler needs files that the workers can see, not standard input or output."
        )
    products = {"lines": lines} if lines else {}
    if lines:
        check_writable(f".{lines}")
    if report:
        products["report"] = WITH_PLACES if isinstance(job, SegmentJob) else ""
    options = Options(keep_colors, minimal, products, format, chunk_points, las_version)
    with standard_input(STREAM in inputs) as piped:
        items = plan(
            inputs,
            job.ending,
            Destination(output, format, overwrite, skip_existing, products),
            piped,
            with_results=job.needs_classes,
        )
        index = (
            _index_path(items, overwrite or skip_existing) if report and len(items) > 1 else None
        )
        if scheduler:
            items = [
                replace(
                    item,
                    may_replace=[path.absolute() for path in item.may_replace],
                    input=item.input.absolute(),
                    output=item.output and item.output.absolute(),
                )
                for item in items
            ]
        start, outcomes = time.monotonic(), []
        with (
            counting(quiet, len(items)) as (advance, finished),
            closing(run_batch(job, items, options, mosaic, jobs, scheduler, advance)) as batch,
        ):
            for outcome in batch:
                finished()
                tell(outcome, json, quiet)
                outcomes.append(outcome)
    if index:
        from edgeseg.reporting.pages import write_index

        write_index(index, [vars(outcome) for outcome in outcomes])
    if len(outcomes) > 1:
        _sum_up(outcomes, time.monotonic() - start, index, quiet)
    if any(outcome.status == "failed" for outcome in outcomes):
        raise typer.Exit(1)


@contextmanager
def counting(quiet: bool, files: int) -> Iterator[tuple[Advance, Callable[[], None]]]:
    """A progress bar over points. Files not yet opened are taken to be as large as
    those that were.
    """
    lock, tally, start = threading.Lock(), Counter[str](), time.monotonic()
    with progress_bar(quiet) as bar:
        task = bar.add_task("working", total=None, status="")

        def advance(done: int, known: int, finished: int = 0) -> None:
            with lock:
                tally.update(done=done, known=known, opened=bool(known), finished=finished)
                status = (
                    f"{tally['done'] / max(time.monotonic() - start, 1e-3) / 1e3:,.0f}k points/s"
                )
                if not tally["opened"]:  # on a cluster, only whole files are heard of
                    bar.update(
                        task,
                        completed=tally["finished"],
                        total=files,
                        status=f"{tally['finished']} of {files} files",
                    )
                else:
                    bar.update(
                        task,
                        completed=tally["done"],
                        total=tally["known"] * max(files / tally["opened"], 1),
                        status=status,
                    )

        yield advance, lambda: advance(0, 0, 1)


def _index_path(items: list[Item], overwrite: bool) -> Path:
    path = (
        min(
            (item.output.parent for item in items if item.output),
            key=lambda folder: len(folder.parts),
        )
        / INDEX
    )
    check_target(path, [item.input for item in items], overwrite)
    return path


def _shares(counts: dict[str, int], points: int) -> str:
    if not counts.keys() - {"edge", "not edge", "border"}:
        return ", ".join(
            f"{counts.get(name, 0):,} on {name}s ({counts.get(name, 0) / max(points, 1):.1%})"
            for name in ("edge", "border")
            if name in (*counts, "edge")
        )
    return ", ".join(
        f"{name} {count / points:.1%}" if count * 2000 >= points else f"{name} {count:,}"
        for name, count in counts.items()
    )


def tell(outcome: Outcome, json: bool, quiet: bool) -> None:
    if json:
        print_json(outcome.as_json())
    for assumption in outcome.assumptions:
        say(f"{outcome.input}: {assumption}", "yellow")
    if outcome.error:
        say_error(outcome.error)
    elif outcome.status == "skipped" and not quiet:
        say(f"{outcome.input}: skipped, since {outcome.notes[0]}")
    elif not quiet:
        for note in outcome.notes:
            say(f"{outcome.input}: {note}", "yellow")
        details = ", ".join(f"{name} {value}" for name, value in outcome.details.items())
        found = (
            f", {_shares(outcome.counts, outcome.points)}"
            if outcome.points and outcome.counts
            else ""
        )
        say(
            f"{outcome.input} -> {outcome.output}: {outcome.points:,} points{found} ({details}; "
            f"{outcome.seconds:.1f} s)"
        )


def _sum_up(outcomes: list[Outcome], seconds: float, index: Path | None, quiet: bool) -> None:
    states, points = (
        Counter(outcome.status for outcome in outcomes),
        sum(outcome.points for outcome in outcomes),
    )
    if not quiet:
        where = f"; see {index}" if index else ""
        say(
            f"{states['done']} done, {states['skipped']} skipped, {states['failed']} failed: "
            f"{points:,} points in {seconds:.1f} s{where}",
            "bold",
        )
        for outcome in outcomes:
            if outcome.status == "failed":
                say(f"failed: {outcome.input}", "red")
            elif outcome.doubtful:
                say(f"doubtful: {outcome.input}", "yellow")
