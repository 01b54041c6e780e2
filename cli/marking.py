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
from edgeseg.io.formats import standard_input
from edgeseg.products.outcome import Outcome
from edgeseg.running.batch import run_batch
from edgeseg.running.inputs import STREAM
from edgeseg.running.jobs.job import Job
from edgeseg.running.plan import Destination, Item, check_target, plan
from edgeseg.running.processing import Advance, Options

from .console import print_json, progress_bar, say, say_error
from .groups import MarkingOptions

INDEX = "edgeseg_index.html"


def run(
    job: Job,
    inputs: list[str],
    output: str | None,
    shared: MarkingOptions,
) -> None:
    job.check()
    _check_streams(inputs, output, shared)
    products = shared.products
    for kind, suffix in products.items():
        kind.product.check(suffix)
    options = Options(
        keep_colours=shared.keep_colors,
        minimal=shared.minimal,
        products=products,
        format=shared.format,
        chunk_points=shared.chunk_points,
        las_version=shared.las_version,
    )
    destination = Destination(
        output, shared.format, shared.overwrite, shared.skip_existing, products, shared.mosaic
    )
    with standard_input(STREAM in inputs) as piped:
        items = plan(inputs, job.ending, destination, piped, with_results=job.needs_classes)
        index = None
        if len(items) > 1 and any(kind.option == "report" for kind in products):
            index = _index_path(items, shared.overwrite or shared.skip_existing)
        if shared.scheduler:
            items = [_with_absolute_paths(item) for item in items]
        start = time.monotonic()
        outcomes = _run_and_tell(job, items, options, shared)
    if index:
        from edgeseg.reporting.pages import write_index

        write_index(index, [vars(outcome) for outcome in outcomes])
    if len(outcomes) > 1:
        _sum_up(outcomes, time.monotonic() - start, index, shared.quiet)
    if any(outcome.status == "failed" for outcome in outcomes):
        raise typer.Exit(1)


def _check_streams(inputs: list[str], output: str | None, shared: MarkingOptions) -> None:
    to_stream = output == STREAM or (output is None and STREAM in inputs)
    if shared.json and to_stream:
        raise UsageError(
            "--json and the cloud cannot both go to standard output. "
            "Give -o with a file or a folder."
        )
    if to_stream and sys.stdout.isatty():
        raise UsageError("standard output is a terminal. Redirect it, or give -o with a file.")
    if shared.scheduler and (to_stream or STREAM in inputs):
        raise UsageError(
            "--scheduler needs files that the workers can see, not standard input or output."
        )


def _with_absolute_paths(item: Item) -> Item:
    return replace(
        item,
        may_replace=[path.absolute() for path in item.may_replace],
        input=item.input.absolute(),
        output=item.output and item.output.absolute(),
    )


def _run_and_tell(
    job: Job, items: list[Item], options: Options, shared: MarkingOptions
) -> list[Outcome]:
    outcomes = []
    with counting(shared.quiet, len(items)) as (advance, finished):
        batch = run_batch(
            job, items, options, shared.mosaic, shared.jobs, shared.scheduler, advance
        )
        with closing(batch):
            for outcome in batch:
                finished()
                tell(outcome, shared.json, shared.quiet)
                outcomes.append(outcome)
    return outcomes


@contextmanager
def counting(quiet: bool, files: int) -> Iterator[tuple[Advance, Callable[[], None]]]:
    """A progress bar over points. Files not yet opened are taken to be as large as
    those that were.
    """
    lock = threading.Lock()
    tally = Counter[str]()
    start = time.monotonic()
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
    states = Counter(outcome.status for outcome in outcomes)
    points = sum(outcome.points for outcome in outcomes)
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
