"""The demo: generated data with known truth, through both shipped models."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..classes import AERIAL
from ..errors import EdgesegError
from ..io.formats import from_arrays, save_points
from ..reporting.scores import Scores
from ..reporting.viewing import draw
from ..semantic.classes_file import Scheme
from ..synthetic.examples import example_tile, rounded_scan
from .batch import run_batch
from .evaluation.comparison import compare
from .evaluation.scoring import score
from .jobs.edge_job import EdgeJob
from .jobs.segment_job import SegmentJob
from .plan import Item, check_folder, check_target
from .processing import Options

_MARKER = ".edgeseg-demo"  # in a folder whose files a new demo may replace
_NAMES = [
    f"{stem}{end}"
    for stem, kind in (("scan", "ply"), ("tile", "las"))
    for end in (f".{kind}", f"_truth.{kind}")
]
_NAMES += ["scan_edges_entities.csv", "scan_drawing.png"]
_NAMES += [f"scan_edges.{kind}" for kind in ("ply", "png", "dxf", "html")] + [
    f"tile_classes.{kind}" for kind in ("las", "png", "html")
]


def _save(path: Path, points: np.ndarray, **fields: np.ndarray) -> None:
    save_points(path, from_arrays(points, fields, str(path)))


def run_demo(
    folder: Path, overwrite: bool, device: str, say: Callable[[str], None]
) -> tuple[Scores, Scores]:
    check_folder(folder, create=True)
    before = (folder / _MARKER).stat().st_mtime if (folder / _MARKER).exists() else 0
    for path in (folder / name for name in _NAMES):
        check_target(path, [], overwrite or (path.exists() and path.stat().st_mtime <= before))
    jobs = (
        EdgeJob(offsets=True, device=device, units="mm"),
        SegmentJob("aerial", device=device, units="m"),
    )
    jobs[0].load()
    say("Generating a scanned part and a town tile. The first run also compiles the kernels.")
    try:
        (part, edge), (town, fields) = rounded_scan(), example_tile()
        _save(folder / "scan.ply", part)
        _save(folder / "scan_truth.ply", part, edge=edge)
        _save(
            folder / "tile.las",
            town,
            **{name: values for name, values in fields.items() if name != "classification"},
        )
        _save(folder / "tile_truth.las", town, **fields)
        scores = []
        for job, name, lines in zip(jobs, ("scan.ply", "tile.las"), ("dxf", None), strict=True):
            source = folder / name
            output = source.with_stem(source.stem + job.ending)
            say(
                f"edgeseg {'detect-edges' if lines else 'segment'} "
                f"{source}{' --lines dxf' * bool(lines)} --report"
            )
            for outcome in run_batch(
                job,
                [Item(source, str(source), output, may_replace=[folder / name for name in _NAMES])],
                Options(products=({"lines": lines} if lines else {}) | {"report": ""}),
                False,
                None,
                None,
                lambda *_: None,
            ):
                if outcome.error:
                    raise EdgesegError(outcome.error)
            draw(output, output.with_suffix(".png"))
            if lines:
                draw(output.with_suffix(f".{lines}"), folder / "scan_drawing.png")
            scores.append(
                score(
                    [compare(output, source.with_stem(source.stem + "_truth"), None, False)],
                    Scheme(),
                    list(AERIAL),
                )
            )
    finally:
        (folder / _MARKER).touch()
    return scores[0], scores[1]
