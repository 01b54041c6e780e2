"""The inputs of `extract`: read once, and classified if they lack what a map needs."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import shapely

from ..classes import GROUND, NOISE_CODES, OVERLAP_CODE, WATER
from ..cloud import Cloud, is_finite, joint_bounds, take
from ..errors import explained
from ..geometry.graphs import components
from ..io.spool import Piece, Spool
from ..mapping.grid import PointStore
from ..semantic.scene_judge import FEWEST
from .jobs.findings import Findings
from .jobs.job import Job
from .jobs.segment_job import SegmentJob
from .mosaic import Mosaic
from .processing import Advance, FileRun
from .tiling.survey import Survey

_SAMPLE = 50_000  # points kept of each input
_ADJOINING = 100.0  # metres between tiles that are mapped together
_NO_GROUND = {0, 1, OVERLAP_CODE, *NOISE_CODES}  # the codes of a survey that sorted none
_GROUND_ALONE = {*_NO_GROUND, GROUND, WATER}  # the codes of a survey that sorted nothing else
_NOT_UPRIGHT = "does not have z up, which a map needs. Turn it first."


@dataclass(eq=False)
class MapInput:
    path: Path
    findings: Findings
    low: np.ndarray  # of the points that count, in metres
    high: np.ndarray
    assumptions: list[str] = field(default_factory=list)
    doubtful: bool = False

    @classmethod
    def read(cls, job: Job, path: Path, name: str, spool: Spool, advance: Advance) -> MapInput:
        with explained(name):
            source = job.open(path, name)
            georeference = job.georeference(source)
            if georeference.degrees or georeference.is_geocentric:
                raise source.error("is in degrees or geocentric. A map needs a projected CRS.")
            source.will_read_classes_alone()
            advance(0, source.count)

            def clouds() -> Iterator[Cloud]:
                for cloud in source.batches():
                    advance(len(cloud), 0)
                    yield cloud

            findings = job.survey(source, spool, clouds())
        pieces = findings.survey.shrink(_SAMPLE).pieces
        low, high = joint_bounds(_counting(spool.get(piece))["point"] for piece in pieces)
        _refuse_what_is_no_land(findings)
        return cls(path, findings, low, high, list(source.assumptions))

    @property
    def name(self) -> str:
        return self.findings.name

    @property
    def survey(self) -> Survey:
        return self.findings.survey

    @property
    def count(self) -> int:
        return self.survey.count if np.isfinite(self.low).all() else 0

    @staticmethod
    def bounds_of(inputs: list[MapInput]) -> tuple[np.ndarray, np.ndarray]:
        return np.min([one.low for one in inputs], 0), np.max([one.high for one in inputs], 0)

    def add_to(self, points: PointStore, piece: Piece) -> None:
        points.add(_counting(points.spool.get(piece)))


def _refuse_what_is_no_land(findings: Findings) -> None:
    if findings.named_scheme not in (None, "asprs"):
        raise findings.error("has the classes of an interior or of your own model, not ASPRS's.")
    sample = findings.survey.sample
    ground = sample["point"][sample["code"] == GROUND]
    if len(ground) >= FEWEST:
        spreads, axes = np.linalg.eigh(np.cov(ground.T))
        if spreads[0] < 0.1 * spreads[1] and abs(axes[2, 0]) < 0.1 and spreads[1] > 25:
            raise findings.error(_NOT_UPRIGHT)


def _counting(rows: np.ndarray) -> np.ndarray:
    """Without noise and withheld points."""
    is_kept = is_finite(rows["point"])
    for code in NOISE_CODES:
        is_kept &= rows["code"] != code
    return rows if is_kept.all() else take(rows, is_kept)


def in_clusters(inputs: list[MapInput]) -> list[list[MapInput]]:
    """Groups of tiles that adjoin."""
    boxes = [
        shapely.box(*one.low[:2] - _ADJOINING / 2, *one.high[:2] + _ADJOINING / 2) for one in inputs
    ]
    pairs = shapely.STRtree(boxes).query(boxes)
    cluster = components(pairs.T, len(boxes))
    return [
        [inputs[row] for row in np.flatnonzero(cluster == number)] for number in np.unique(cluster)
    ]


def classify_where_needed(
    job: Job,
    inputs: list[MapInput],
    needs: dict[str, tuple[int, ...]],
    device: str,
    spool: Spool,
    pool: Executor,
    advance: Advance,
) -> None:
    """All inputs if none has a class that is needed, and else those that were never sorted that
    far: a single tile may well have no building. The needed classes that an input has are kept.
    """
    present = set[int]().union(*(one.findings.codes for one in inputs))
    missing = [name for name, codes in needs.items() if not present.intersection(codes)]
    unsorted = _NO_GROUND if len(needs) == 1 else _GROUND_ALONE
    raw = [one for one in inputs if needs and (missing or one.findings.codes <= unsorted)]
    raw = [one for one in raw if not one.findings.named_scheme]  # `segment` has found all there is
    if not raw:
        return
    keep = (*NOISE_CODES, *(code for codes in needs.values() for code in codes))
    segment = SegmentJob(keep_classes=keep, device=device, units=job.units, columns=job.columns)
    segment.load()
    stretch = np.r_[[inputs[0].findings.georeference.true_to_scale(inputs[0].low).stretch] * 2, 1]
    others = Mosaic(
        inputs[0].findings, [(one.path, one.low / stretch, one.high / stretch) for one in inputs]
    )
    for one in raw:
        lacks = [name for name, codes in needs.items() if one.findings.codes.isdisjoint(codes)]
        with explained(one.name):
            _classify(segment, one, others if len(inputs) > 1 else None, spool, pool, advance)
        one.assumptions.append(
            f"{one.name} was classified first, since it has no {' or '.join(lacks)}"
        )


def _classify(
    job: SegmentJob,
    one: MapInput,
    others: Mosaic | None,
    spool: Spool,
    pool: Executor,
    advance: Advance,
) -> None:
    """Replaces its survey with one that has the model's classes."""
    georeference = one.findings.georeference
    own_spool = Spool(48 << 20)
    source = job.open(one.path, one.name)
    run = FileRun.start(job, source, own_spool, pool, advance, neighbours=others)
    if run.findings.georeference.up != "z":
        raise source.error(_NOT_UPRIGHT)
    if run.stage.scheme != "asprs":
        raise source.error("looks like an interior, which has no terrain.")
    codes = set[int]()

    def rows() -> Iterator[np.ndarray]:
        for batch in run.batches:
            found = Job().rows(source, batch.cloud, georeference)
            found["code"] = batch.fields["classification"]
            codes.update(np.flatnonzero(np.bincount(found["code"])).tolist())
            yield found

    survey = Survey.of(rows(), Job.row, spool).shrink(_SAMPLE)
    own_spool.close()
    one.findings = replace(one.findings, survey=survey, codes=codes)
    one.doubtful = bool(doubt := run.stage.doubt())
    one.assumptions += [*run.stage.assumptions, *filter(None, [doubt])]
