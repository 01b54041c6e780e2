"""`label` as a job for the engine."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...edges.eigenvalues import (
    MOST_NEIGHBOURS,
    PROBE,
    Settings,
    label_edges,
    noise_at,
    typical_noise,
)
from ...errors import UsageError
from ...geometry.halo import Halo
from ...io.spool import Spool
from ..tiling.engine import probe
from ..tiling.stage import as_rows
from .edge_stage import EDGE_FIELDS, EdgeStage, check_width
from .field_stage import FieldStage
from .findings import Findings
from .job import Job


@dataclass(frozen=True)
class LabelJob(Job):
    ending = "_labels"
    k: int | None = None
    threshold: float | None = None
    width: float = 1.5

    def check(self) -> None:
        super().check()
        if self.k is not None and not 4 <= self.k <= MOST_NEIGHBOURS:
            raise UsageError(f"-k must be from 4 to {MOST_NEIGHBOURS}.")
        if self.threshold is not None and not 0 <= self.threshold <= 1 / 3:
            raise UsageError(
                "--threshold must be from 0 to 0.333, the most that the surface variation can be."
            )
        check_width(self.width)

    def add_probes(self, findings: Findings, spool: Spool) -> None:
        findings.probes = noise_at(probe(findings.survey, spool, 300, 2 * PROBE))

    def stage(self, findings: Findings) -> FieldStage:
        return _Labeller(self, findings)


class _Labeller(EdgeStage):
    types = EDGE_FIELDS
    result = np.dtype(list(EDGE_FIELDS.items()))
    chunk_points = 200_000

    def __init__(self, job: LabelJob, findings: Findings) -> None:
        super().__init__(findings)
        noise = typical_noise(findings.probes)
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
