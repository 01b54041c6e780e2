"""The commands as functions on NumPy arrays. They run the same engine, and print nothing."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .classes import Classified
from .cloud import COLOURS, Cloud
from .edges.curves import trace_curves
from .edges.found import Edges
from .errors import UsageError
from .io.formats import from_arrays, open_source, read_whole
from .io.spool import Spool
from .machine import threads_to_use
from .running.jobs.edge_jobs import EdgeJob, LabelJob
from .running.jobs.job import Job
from .running.jobs.segment_job import SegmentJob
from .running.processing import mark_source

__all__ = [
    "Classified",
    "Cloud",
    "Edges",
    "Labels",
    "detect_edges",
    "label",
    "read",
    "segment",
    "trace_lines",
]


@dataclass
class Labels:
    edge: np.ndarray  # (n,) uint8
    score: np.ndarray  # (n,) float32, 0.5 at the threshold


def read(path: str | os.PathLike[str]) -> Cloud:
    """All of a file of any format, in memory and in its own coordinates."""
    return read_whole(open_source(Path(path)))


def detect_edges(
    points: ArrayLike,
    *,
    model: str | os.PathLike[str] = "edges",
    width: float = 1.5,
    borders: bool = False,
    device: str = "auto",
) -> Edges:
    """Find the points of an (n, 3) array that lie within `width` spacings of a sharp edge."""
    with _torch_threads_restored():
        found = _run(EdgeJob(os.fspath(model), width, borders, True, device), points, {})
    border = found.get("border", np.zeros_like(found["edge"]))
    return Edges(
        found["edge"],
        found["edge_score"],
        found["edge_distance"],
        found["offset"],
        found["spacing"],
        border,
    )


def trace_lines(points: ArrayLike, edges: Edges, *, borders: bool = False) -> list[np.ndarray]:
    """The edges, or the borders, as (k, 3) polylines. A closed one ends where it starts."""
    on = (edges.border if borders else edges.edge) > 0
    return trace_curves(np.asarray(points, float)[on] + edges.offset[on], edges.spacing[on])


def label(
    points: ArrayLike, *, k: int | None = None, threshold: float | None = None, width: float = 1.5
) -> Labels:
    """Mark edges by the eigenvalue method. `k` and `threshold` follow from the noise
    unless given.
    """
    found = _run(LabelJob(k, threshold, width), points, {})
    return Labels(found["edge"], found["edge_score"])


def segment(
    points: ArrayLike,
    *,
    model: str | os.PathLike[str] | None = None,
    units: str = "m",
    intensity: ArrayLike | None = None,
    return_number: ArrayLike | None = None,
    number_of_returns: ArrayLike | None = None,
    colours: ArrayLike | None = None,
    classification: ArrayLike | None = None,
    keep_classes: Iterable[int] = (),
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
    fields |= (
        {} if colours is None else dict(zip(COLOURS, _triples(colours, "colours").T, strict=True))
    )
    with _torch_threads_restored():
        found = _run(
            SegmentJob(
                os.fspath(model) if model else None, units, tuple(keep_classes), None, device
            ),
            points,
            fields,
        )
    return Classified(found["classification"], found["confidence"], found["height"])


def _triples(values: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim != 2 or array.shape[1] != 3 or array.dtype.kind not in "iuf":
        raise UsageError(
            f"{name} must be numbers of the shape (n, 3), not {array.dtype} of {array.shape}."
        )
    return array


def _run(job: Job, points: ArrayLike, fields: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    job.check()
    points = _triples(points, "points")
    for name, values in fields.items():
        if values.shape != (len(points),):
            raise UsageError(
                f"{name} must have one value for each of the {len(points):,} points, not the "
                f"shape {values.shape}."
            )
    with ThreadPoolExecutor(threads_to_use()) as pool:
        _, stage, batches = mark_source(
            job, from_arrays(points, fields), Spool(), pool, lambda done, known: None
        )
        parts = [
            {name: rows[name] for name in rows.dtype.names or ()} | new for _, new, rows in batches
        ]
    return {
        name: np.concatenate([np.empty(0, stage.result)[name], *(part[name] for part in parts)])
        for name in stage.result.names or ()
    }


@contextmanager
def _torch_threads_restored() -> Iterator[None]:
    import torch

    before = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(before)
