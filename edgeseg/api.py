"""The commands as functions on NumPy arrays. They run the same engine, and print nothing."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .classes import Classified
from .cloud import COLOURS, Cloud, is_finite
from .device import torch_threads_restored
from .edges.entities import Arc, Circle, Entity, Line, Polyline
from .edges.found import Edges
from .edges.tracing import finish, rows_to_trace, trace_pieces
from .errors import UsageError
from .io.atomic import whole_or_nothing
from .io.features import check_writable
from .io.format_table import WRITABLE
from .io.formats import from_arrays, open_source, read_whole, save_points
from .io.georeference import UNITS, Georeference
from .io.source import Source
from .io.spool import Spool
from .machine import threads_to_use
from .products import drawing_files
from .products.table import DRAWING_FORMATS
from .running.jobs.edge_job import EdgeJob, as_edges
from .running.jobs.field_stage import FieldStage
from .running.jobs.job import Job
from .running.jobs.label_job import LabelJob
from .running.jobs.segment_job import SegmentJob
from .running.plan import check_target
from .running.processing import FileRun

__all__ = [
    "Arc", "Circle", "Classified", "Cloud", "Edges", "Entity", "Labels", "Line", "Polyline",
    "detect_edges", "extract", "label", "read", "segment", "trace_entities", "trace_lines",
    "write", "write_drawing",
]  # fmt: skip
PathLike = str | os.PathLike[str]


@dataclass
class Labels:
    edge: np.ndarray  # (n,) uint8
    score: np.ndarray  # (n,) float32, 0.5 at the threshold


def read(path: PathLike) -> Cloud:
    """All of a file of any format, in memory and in its own coordinates."""
    return read_whole(open_source(Path(path)))


def write(
    path: PathLike, points: ArrayLike, *, overwrite: bool = False, **fields: ArrayLike
) -> None:
    """Write points and their fields, in the format of the path's extension."""
    source = _source(points, {name: np.asarray(values) for name, values in fields.items()})
    _check_output(Path(path), WRITABLE, overwrite)
    save_points(Path(path), source, overwrite)


def write_drawing(
    path: PathLike, entities: Sequence[Entity], *, units: str | None = None, overwrite: bool = False
) -> None:
    """Write entities as DXF, OBJ, GeoJSON or GeoPackage, or their table as CSV. `units` goes into
    a DXF's header.
    """
    path = Path(path)
    _check_output(path, (*DRAWING_FORMATS, ".csv"), overwrite)
    check_writable(path.suffix)
    georeference = Georeference().in_units(units)
    in_metres = [entity.scaled(UNITS[units or "m"]) for entity in entities]
    with whole_or_nothing(path, overwrite) as draft:
        if path.suffix.lower() == ".csv":
            drawing_files.write_table(draft, in_metres, georeference)
        else:
            drawing_files.write_drawing(draft, path.suffix, in_metres, georeference)


def detect_edges(
    points: ArrayLike,
    *,
    faces: ArrayLike | None = None,
    model: PathLike = "edges",
    width: float = 1.5,
    rounding: float | Literal["auto"] = "auto",
    borders: bool = False,
    device: str = "auto",
) -> Edges:
    """Find the edges among an (n, 3) array of points. `faces` are a mesh's (t, 3) triangles."""
    if isinstance(rounding, str) and rounding != "auto":
        raise UsageError(f'rounding must be "auto" or a radius, not {rounding!r}.')
    radius = None if isinstance(rounding, str) else rounding
    job = EdgeJob(os.fspath(model), width, radius, borders, traces=True, device=device)
    with torch_threads_restored():
        stage, results = _run(job, _source(points, {}, faces))
    edges = as_edges(results)
    edges.mesh = stage.mesh
    return edges


def trace_entities(points: ArrayLike, edges: Edges, *, borders: bool = False) -> list[Entity]:
    """The edges, or the borders, as lines, arcs, circles and polylines."""
    rows = rows_to_trace(_triples(points, "points"), edges)
    creases = []
    if edges.mesh and edges.mesh.sample_edges:
        rows = np.r_[rows, rows_to_trace(edges.mesh.samples, edges.mesh.sample_edges)]
        creases = [entity for entity in edges.mesh.creases if entity.measures.border == borders]
    rows = rows[is_finite(rows["point"]) & (rows["scale"] > 0)]
    with ThreadPoolExecutor(threads_to_use()) as pool:
        return finish(creases + trace_pieces(rows, borders, pool))


def trace_lines(points: ArrayLike, edges: Edges, *, borders: bool = False) -> list[np.ndarray]:
    """The edges, or the borders, as (k, 3) polylines. A closed one ends where it starts."""
    return [entity.path for entity in trace_entities(points, edges, borders=borders)]


def label(
    points: ArrayLike, *, k: int | None = None, threshold: float | None = None, width: float = 1.5
) -> Labels:
    """Mark edges by the eigenvalue method. `k` and `threshold` follow from the noise
    unless given.
    """
    _, results = _run(LabelJob(k, threshold, width), _source(points, {}))
    return Labels(results["edge"], results["edge_score"])


def segment(
    points: ArrayLike,
    *,
    model: PathLike | None = None,
    units: str = "m",
    intensity: ArrayLike | None = None,
    return_number: ArrayLike | None = None,
    number_of_returns: ArrayLike | None = None,
    colours: ArrayLike | None = None,
    classification: ArrayLike | None = None,
    keep_classes: Iterable[int] = (),
    up: str = "auto",
    without: Iterable[str] = (),
    bands: Iterable[float] | None = None,
    device: str = "auto",
) -> Classified:
    """Give each point of an (n, 3) array a class. Points whose `classification` is in
    `keep_classes` keep it.
    """
    given = {
        "intensity": intensity,
        "return_number": return_number,
        "number_of_returns": number_of_returns,
        "classification": classification,
    }
    fields = {name: np.asarray(values) for name, values in given.items() if values is not None}
    if colours is not None:
        fields |= dict(zip(COLOURS, _triples(colours, "colours").T, strict=True))
    job = SegmentJob(
        os.fspath(model) if model else None,
        tuple(keep_classes),
        None,
        device,
        up,
        tuple(without),
        None if bands is None else tuple(bands),
        units=units,
    )
    with torch_threads_restored():
        _, results = _run(job, _source(points, fields))
    return Classified(results["classification"], results["confidence"], results["height"])


def extract(
    product: str,
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    resolution: float | None = None,
    interval: float | None = None,
    format: str | None = None,
    units: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
) -> list[dict[str, object]]:
    """Write a "dtm", "dsm", "chm", "contours" or "buildings" from files or folders. Returns what
    `--json` prints for each file written.
    """
    from .running import extraction

    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    request = extraction.Extraction(
        product,
        [os.fspath(path) for path in paths],
        os.fspath(output),
        resolution,
        interval,
        format,
        units=units,
        overwrite=overwrite,
        device=device,
    )
    with torch_threads_restored():
        return [outcome.as_json() for outcome in extraction.extract(request)]


def _triples(values: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim != 2 or array.shape[1] != 3 or array.dtype.kind not in "iuf":
        raise UsageError(
            f"{name} must be numbers of the shape (n, 3), not {array.dtype} of {array.shape}."
        )
    return array


def _source(
    points: ArrayLike, fields: dict[str, np.ndarray], faces: ArrayLike | None = None
) -> Source:
    points = _triples(points, "points")
    for name, values in fields.items():
        if values.shape != (len(points),):
            raise UsageError(
                f"{name} must have one value for each of the {len(points):,} points, not the "
                f"shape {values.shape}."
            )
    return from_arrays(
        points,
        fields,
        triangles=None if faces is None else _triples(faces, "faces").astype(np.int64),
    )


def _check_output(path: Path, suffixes: Sequence[str], overwrite: bool) -> None:
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"{path} must end in one of {' '.join(suffixes)}.")
    if path.exists() and not overwrite:
        raise UsageError(f"{path} exists. Give overwrite=True to replace it.")
    check_target(path, [], overwrite)


def _run(job: Job, source: Source) -> tuple[FieldStage, np.ndarray]:
    """The stage, and its results as an output would hold them."""
    job.check()
    with ThreadPoolExecutor(threads_to_use()) as pool:
        run = FileRun.start(job, source, Spool(), pool, lambda done, known: None)
        parts = [np.empty(0, run.stage.result)]
        for batch in run.batches:
            parts.append(batch.results)
            for name, values in batch.fields.items():
                batch.results[name] = values
    return run.stage, np.concatenate(parts)
