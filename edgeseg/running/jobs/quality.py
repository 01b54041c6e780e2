"""Measuring a file's spacing and noise at a few places."""

from __future__ import annotations

import numpy as np

from ...geometry.scan_quality import PATCH, measure_patches, typical
from ...io.source import Source
from ...io.spool import Spool
from ..tiling.engine import probe
from ..tiling.survey import Survey
from .job import Job

_PROBES = 24


def measure_quality(survey: Survey, spool: Spool) -> np.ndarray:
    """(k, 2) the spacing and the noise at some places."""
    return measure_patches(probe(survey, spool, _PROBES, min(PATCH, max(survey.count // 40, 200))))


def quality_of(source: Source) -> dict[str, float]:
    """A file's typical spacing and noise, in its own unit, where it has a surface."""
    spool = Spool()
    findings = Job().survey(source, spool, source.batches())
    quality = typical(measure_quality(findings.survey, spool))
    return in_unit(quality._asdict() if quality else {}, findings.georeference.scales[0])


def in_unit(lengths: dict[str, float], unit: float) -> dict[str, float]:
    return {name: float(f"{length / unit:.2g}") for name, length in lengths.items()}
