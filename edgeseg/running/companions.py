"""The files written beside an output: its curves and its report."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..edges.curves import trace_curves
from ..io.georeference import Georeference
from ..io.vector import Layers, write_curves
from ..reporting.preview import Preview
from .jobs.job import Marker

if TYPE_CHECKING:
    from .processing import Outcome

# Batches of points on edges or borders, in metres, with their results.
Votes = list[tuple[np.ndarray, np.ndarray]]


def write_companions(
    output: Path,
    lines: str | None,
    votes: Votes,
    preview: Preview | None,
    georeference: Georeference,
    stage: Marker,
    outcome: Outcome,
) -> None:
    layers = _trace(votes, "border" in stage.types) if lines else {}
    if lines:
        outcome.notes += write_curves(path := output.with_suffix(f".{lines}"), layers, georeference)
        outcome.details |= {"curves": sum(map(len, layers.values())), "lines": str(path)}
    if preview is not None:
        from ..reporting.pages import write_result

        names = stage.names | ({2: "border"} if "border" in stage.types else {})
        curves = [line for layer in layers.values() for line in layer]
        facts = {
            "input": outcome.input,
            "output": outcome.output,
            "points": f"{outcome.points:,}",
            **outcome.details,
        }
        path = output.with_suffix(".html")
        outcome.thumbnail = write_result(
            path,
            preview,
            names,
            stage.palette,
            outcome.counts,
            facts,
            outcome.notes,
            curves,
            georeference if stage.halo.flat else None,
        )
        outcome.details["report"] = str(path)


def _trace(votes: Votes, borders: bool) -> Layers:
    layers: Layers = {}
    for name in ("edge", "border") if borders else ("edge",):
        chosen = [(points[rows[name] > 0], rows[rows[name] > 0]) for points, rows in votes]
        moved = np.concatenate(
            [np.empty((0, 3)), *(points + rows["offset"] for points, rows in chosen)]
        )
        layers[f"{name}s"] = trace_curves(
            moved, np.concatenate([np.empty(0), *(rows["spacing"] for _, rows in chosen)])
        )
    return layers
