"""The demo: generated data with known truth, through the shipped models."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ..classes import AERIAL, STREET, Class
from ..errors import EdgesegError
from ..io.formats import from_arrays, save_points
from ..products.table import requested
from ..reporting.scores import Scores
from ..reporting.viewing import draw
from ..semantic.classes_file import Scheme
from ..synthetic.examples import example_street, example_tile, rounded_scan
from .batch import run_batch
from .evaluation.comparison import compare
from .evaluation.scoring import score
from .jobs.edge_job import EdgeJob
from .jobs.job import Job
from .jobs.segment_job import SegmentJob
from .plan import Item, check_folder, check_target
from .processing import Options

_MARKER = ".edgeseg-demo"  # in a folder whose files a new demo may replace
_NAMES = [
    "scan.ply", "scan_truth.ply", "scan_edges_entities.csv", "scan_drawing.png",
    *(f"scan_edges.{kind}" for kind in ("ply", "png", "dxf", "html")),
    *(
        f"{stem}{ending}"
        for stem in ("tile", "street")
        for ending in (".las", "_truth.las", "_classes.las", "_classes.png", "_classes.html")
    ),
]  # fmt: skip


def run_demo(
    folder: Path, overwrite: bool, device: str, say: Callable[[str], None]
) -> dict[str, Scores]:
    """The scores of the part, the town and the street."""
    check_folder(folder, create=True)
    before = (folder / _MARKER).stat().st_mtime if (folder / _MARKER).exists() else 0
    for path in (folder / name for name in _NAMES):
        check_target(path, [], overwrite or (path.exists() and path.stat().st_mtime <= before))
    edges = EdgeJob(traces=True, device=device, units="mm")
    classes = SegmentJob(device=device, units="m")
    edges.load()
    say("Generating a scanned part, a town and a street. The first run also compiles the kernels.")
    try:
        part, edge = rounded_scan()
        street, codes = example_street()
        _save(folder / "scan.ply", part, {"edge": edge}, "edge")
        _save(folder / "tile.las", *example_tile(), "classification")
        _save(folder / "street.las", street, {"classification": codes}, "classification")
        scores = {
            "part": _run(edges, folder / "scan.ply", AERIAL, say),
            "town": _run(classes, folder / "tile.las", AERIAL, say),
            "street": _run(classes, folder / "street.las", STREET, say),
        }
        draw(folder / "scan_edges.dxf", folder / "scan_drawing.png")
    finally:
        (folder / _MARKER).touch()
    return scores


def _save(path: Path, points: np.ndarray, fields: dict[str, np.ndarray], truth: str) -> None:
    """Without the field `truth`, and beside that with it."""
    recorded = {name: values for name, values in fields.items() if name != truth}
    for target, own in ((path, recorded), (path.with_stem(f"{path.stem}_truth"), fields)):
        save_points(target, from_arrays(points, own, str(target)))


def _run(job: Job, source: Path, classes: Sequence[Class], say: Callable[[str], None]) -> Scores:
    output = source.with_stem(source.stem + job.ending)
    if isinstance(job, EdgeJob):
        say(f"edgeseg detect-edges {source} --lines dxf --report")
        products = requested("detect-edges", {"lines": ".dxf", "report": ""})
    else:
        say(f"edgeseg segment {source} --report")
        products = requested("segment", {"report": ""})
    item = Item(
        source, str(source), output, may_replace=[source.with_name(name) for name in _NAMES]
    )
    for outcome in run_batch(
        job, [item], Options(products=products), False, None, None, lambda *_: None
    ):
        if outcome.error:
            raise EdgesegError(outcome.error)
    draw(output, output.with_suffix(".png"))
    truth = source.with_stem(f"{source.stem}_truth")
    return score([compare(output, truth, None, False)], Scheme(), list(classes))
