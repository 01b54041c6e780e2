"""`extract`: from clouds, classified or not, to one map of them all or one for each."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path
from pkgutil import resolve_name
from typing import TypeVar

import numpy as np

from ..classes import GROUND
from ..errors import EdgesegError, NoPointsError, UsageError, explained
from ..io.atomic import Drafts
from ..io.features import check_writable
from ..io.spool import Spool
from ..machine import threads_to_use
from ..mapping.grid import PointStore, Window
from ..products.maps import Made, Mapping
from ..products.outcome import Outcome
from ..products.table import MAPS
from .inputs import Input, find_inputs
from .jobs.findings import common_georeference
from .jobs.job import Job
from .map_inputs import MapInput, classify_where_needed, in_clusters
from .map_layout import choose_grid, choose_interval
from .plan import check_folder, check_target, is_folder
from .processing import Advance
from .tiling.workspace import each

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Extraction:
    product: str
    inputs: list[str]
    output: str  # a file, or a folder
    resolution: float | None = None  # in the unit of the coordinates
    interval: float | None = None
    format: str | None = None  # of the files in a folder
    units: str | None = None
    columns: str | None = None
    overwrite: bool = False
    report: bool = False
    device: str = "auto"
    jobs: int | None = None


def extract(request: Extraction, advance: Advance = lambda done, known: None) -> list[Outcome]:
    """An outcome for each input without points, and each file written. They all appear, or none."""
    start = time.perf_counter()
    job = Job(units=request.units, columns=request.columns)
    _check(request, job)
    found = find_inputs(request.inputs, with_results=True)
    outputs = _outputs(request, [one.within for one in found])
    files = [*outputs, *(path.with_suffix(".html") for path in outputs if request.report)]
    for path in files:
        check_folder(path.parent, create=is_folder(request.output))
        check_target(path, [one.path for one in found], request.overwrite)

    spool = Spool(192 << 20)
    with (
        ThreadPoolExecutor(threads_to_use(request.jobs)) as pool,
        explained(request.output),
        Drafts(files if request.overwrite else []) as drafts,
    ):
        targets: dict[MapInput, Path] = {}
        outcomes: list[Outcome] = []
        for given, output in zip(found, cycle(outputs), strict=False):
            if one := _read(job, given, spool, advance):
                targets[one] = output
            else:
                outcomes.append(Outcome(given.name, None, "skipped", notes=["it holds no points"]))
        if not (inputs := list(targets)):
            raise EdgesegError(f"{request.inputs[0]} has no points to make a map from.")
        for cluster in in_clusters(inputs) if is_folder(request.output) else [inputs]:
            outcomes += _map(request, job, cluster, targets, drafts, spool, pool, advance)
    for outcome in outcomes:
        outcome.seconds = round(time.perf_counter() - start, 3)
    return outcomes


def _read(job: Job, given: Input, spool: Spool, advance: Advance) -> MapInput | None:
    try:
        one = MapInput.read(job, given.path, given.name, spool, advance)
    except NoPointsError:
        if given.in_folder:  # a read-me among the tiles
            return None
        raise
    return one if one.count else None


def _check(request: Extraction, job: Job) -> None:
    job.check()
    if request.product not in MAPS:
        raise UsageError(f"the product must be one of {', '.join(MAPS)}, not {request.product}.")
    for option, value in (("--resolution", request.resolution), ("--interval", request.interval)):
        if value is not None and not 0 < value < np.inf:
            raise UsageError(f"{option} must be a length above 0, not {value:g}.")
    if request.interval and request.product != "contours":
        raise UsageError("--interval is for contours.")
    if request.resolution and request.product == "buildings":
        raise UsageError("--resolution is for rasters and contours. Outlines follow the points.")


def _outputs(request: Extraction, names: list[Path]) -> list[Path]:
    suffixes = MAPS[request.product].suffixes
    if is_folder(request.output):
        suffix = f".{request.format}" if request.format else suffixes[0]
        folder = Path(request.output)
        outputs = [
            folder
            / name.with_name(f"{name.stem.removesuffix('_classes')}_{request.product}{suffix}")
            for name in names
        ]
    elif request.format and not request.output.lower().endswith(f".{request.format}"):
        raise UsageError(f"--format {request.format} contradicts -o {request.output}.")
    else:
        outputs = [Path(request.output)]
    if outputs[0].suffix.lower() not in suffixes:
        raise UsageError(
            f"{request.product} is written as {' or '.join(suffixes)}, not as {outputs[0].name}. "
            "For a folder, end -o in /."
        )
    if len({str(path).casefold() for path in outputs}) < len(outputs):
        raise UsageError("two inputs have the same name, and so would their maps. Rename one.")
    check_writable(outputs[0].suffix)
    return outputs


def _map(
    request: Extraction,
    job: Job,
    inputs: list[MapInput],
    targets: dict[MapInput, Path],
    drafts: Drafts,
    spool: Spool,
    pool: Executor,
    advance: Advance,
) -> Iterator[Outcome]:
    """Of inputs that adjoin."""

    def on_threads(function: Callable[[T], U], items: Iterable[T]) -> list[U]:
        return each(pool, function, items)

    kind = MAPS[request.product]
    georeference = common_georeference([one.findings for one in inputs])
    # Before any classifying, so that a mistake is refused at once.
    choose_grid(inputs, kind, request.resolution, georeference)
    choose_interval(inputs, request.interval, georeference)
    classify_where_needed(job, inputs, kind.needs, request.device, spool, pool, advance)
    if kind.needs and not any(GROUND in one.findings.codes for one in inputs):
        raise EdgesegError(f"no ground was found in {inputs[0].name}, and this map needs some.")

    grid = choose_grid(inputs, kind, request.resolution, georeference)
    points = PointStore(grid, spool)
    for one in inputs:
        on_threads(partial(one.add_to, points), one.survey.pieces)
    sheets: dict[Path, list[MapInput]] = {}
    for one in inputs:
        sheets.setdefault(targets[one], []).append(one)
    windows = [Window.around(*MapInput.bounds_of(own), grid.cell) for own in sheets.values()]
    samples = [
        np.concatenate([one.survey.sample["point"][:5000] for one in own])
        for own in sheets.values()
    ]
    interval = choose_interval(inputs, request.interval, georeference)
    made = resolve_name(kind.code)(
        Mapping(points, georeference, interval, on_threads, windows, samples)
    )

    for number, (path, own) in enumerate(sheets.items()):
        outcome = Outcome(own[0].name if len(own) == 1 else f"{len(own)} files", str(path))
        facts, outcome.notes = made.write(number, drafts.new(path), path.suffix)
        outcome.points = sum(one.count for one in own)
        outcome.details = facts | {"units": georeference.describe()}
        outcome.assumptions = list(dict.fromkeys(note for one in own for note in one.assumptions))
        outcome.doubtful = any(one.doubtful for one in own)
        if request.report:
            _report(made, windows[number], outcome, drafts.new(path.with_suffix(".html")))
            outcome.details["report"] = str(path.with_suffix(".html"))
        yield outcome


def _report(made: Made, sheet: Window, outcome: Outcome, draft: Path) -> None:
    from ..reporting.hillshade import LONGEST_SIDE, map_picture
    from ..reporting.pages import write_map

    heights = made.relief.thinned(sheet, LONGEST_SIDE).T[::-1] if made.relief else None
    picture = map_picture(heights, np.ravel(sheet.bounds), made.lines())
    facts = {"input": outcome.input, "output": outcome.output, **outcome.details}
    write_map(draft, picture, facts, outcome.assumptions + outcome.notes)
