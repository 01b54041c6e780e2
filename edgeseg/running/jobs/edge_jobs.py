"""`label` and `detect-edges` as jobs for the engine."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...classes import NOISE_CODES
from ...cloud import Cloud
from ...edges.eigenvalues import (
    MOST_NEIGHBOURS,
    PROBE,
    Settings,
    label_edges,
    noise_at,
    typical_noise,
)
from ...edges.found import COLOURS, REACH
from ...errors import UsageError
from ...io.model_file import describe_for
from ...io.spool import Spool
from ..tiling.devices import halving, points_per_chunk
from ..tiling.engine import probe
from ..tiling.stage import Halo, as_rows
from .job import Findings, Job, Marker

_TYPES: dict[str, np.dtype] = {"edge": np.dtype("u1"), "edge_score": np.dtype("f4")}


class _EdgeMarker(Marker):
    def __init__(self, findings: Findings) -> None:
        super().__init__()
        self.palette, self.names = COLOURS, {0: "not edge", 1: "edge"}
        self.left_out = NOISE_CODES if findings.verdict.scheme == "asprs" else ()
        self.notes += filter(None, [findings.verdict.reason])


@dataclass(frozen=True)
class LabelJob(Job):
    ending = "_labels"
    k: int | None = None
    threshold: float | None = None
    width: float = 1.5

    def check(self) -> None:
        if self.k is not None and not 4 <= self.k <= MOST_NEIGHBOURS:
            raise UsageError(f"-k must be from 4 to {MOST_NEIGHBOURS}.")
        if self.threshold is not None and not 0 <= self.threshold <= 1 / 3:
            raise UsageError(
                "--threshold must be from 0 to 0.333, the most that the surface variation can be."
            )
        _check_width(self.width)

    def measure(self, findings: Findings, spool: Spool) -> None:
        findings.noises = noise_at(probe(findings.survey, spool, 300, 2 * PROBE))

    def stage(self, findings: Findings) -> Marker:
        return _Labeller(self, findings)


class _Labeller(_EdgeMarker):
    types, result, chunk_points = _TYPES, np.dtype(list(_TYPES.items())), 200_000

    def __init__(self, job: LabelJob, findings: Findings) -> None:
        super().__init__(findings)
        noise = typical_noise(findings.noises)
        self.settings = Settings.for_noise(noise, job.width, job.k, job.threshold)
        self.halo = Halo(spacings=3 + 2.5 * (self.settings.k / np.pi) ** 0.5)
        self.details = {
            "model": "eigenvalues",
            "k": self.settings.k,
            "threshold": round(self.settings.threshold, 5),
            "noise": round(noise, 3),
        }

    def run(self, rows: np.ndarray, core: int, overview: np.ndarray | None) -> np.ndarray:
        edge, score = label_edges(rows["point"], self.settings)
        return as_rows(self.result, edge=edge[:core], edge_score=score[:core])


@dataclass(frozen=True)
class EdgeJob(Job):
    ending = "_edges"
    model: str = "edges"
    width: float = 1.5
    borders: bool = False
    offsets: bool = False  # keep each point's step onto its edge, to trace curves from
    device: str = "auto"

    def check(self) -> None:
        _check_width(self.width)
        describe_for(self.model, "edges")

    def load(self) -> None:
        from ...architectures import load_model

        load_model(self.model, self.device)

    def stage(self, findings: Findings) -> Marker:
        return _Detector(self, findings)


class _Detector(_EdgeMarker):
    halo = Halo(spacings=22)

    def __init__(self, job: EdgeJob, findings: Findings) -> None:
        from ...architectures import load_model

        super().__init__(findings)
        self.job, self.model, self.unit = (
            job,
            load_model(job.model, job.device),
            findings.georeference.scales[0],
        )
        self.types = (
            _TYPES
            | {"edge_distance": np.dtype("f4")}
            | ({"border": np.dtype("u1")} if job.borders else {})
        )
        self.result = np.dtype(
            [
                *self.types.items(),
                *([("offset", "f4", 3), ("spacing", "f4")] if job.offsets else []),
            ]
        )
        self.chunk_points = points_per_chunk(self.model.device, 200_000)
        self.details = {"model": job.model, "width": job.width, "device": self.model.device.type}

    def run(self, rows: np.ndarray, core: int, overview: np.ndarray | None) -> np.ndarray:
        def detect(some: np.ndarray) -> np.ndarray:
            found = self.model.architecture.predict(
                some["point"], self.model, self.job.width, self.job.borders
            )
            return as_rows(
                self.result,
                edge_score=found.score,
                edge_distance=found.distance / self.unit,
                **vars(found),
            )

        return halving(detect, rows, self.halo)[:core]

    def fields(
        self, cloud: Cloud, usable: np.ndarray, results: np.ndarray
    ) -> dict[str, np.ndarray]:
        return super().fields(cloud, usable, results) | {
            "edge_distance": np.where(usable, results["edge_distance"], np.float32("nan"))
        }


def _check_width(width: float) -> None:
    if not 0 < width <= REACH:
        raise UsageError(
            f"--width must be above 0, and {REACH:g} spacings at most: "
            "no edge is seen from farther away."
        )
