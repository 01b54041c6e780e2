"""`segment` as a job for the engine."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import structs

from ...classes import NOISE_CODES, OVERLAP_CODE, Class, names_by_code, palette
from ...cloud import Cloud, bounds, take
from ...columns import Overview
from ...device import kind_of
from ...errors import UsageError
from ...geometry.halo import Halo
from ...geometry.overview import OVERVIEW
from ...geometry.upright import UP_AXES, upright
from ...io.georeference import Georeference
from ...io.model_file import describe_for
from ...io.source import Source
from ...io.spool import Spool
from ...semantic.attributes import RAW, Calibration, raw_attributes
from ...semantic.model_selection import MODELS, Choice, Evidence, choose
from ...semantic.scene_judge import FEWEST
from ..tiling.devices import on_device, points_per_chunk
from ..tiling.engine import overviews_of
from ..tiling.partition import Partition
from ..tiling.stage import as_rows
from ..tiling.store import SpatialStore
from ..tiling.survey import Survey
from ..tiling.workspace import Workspace
from .field_stage import FieldStage
from .findings import Findings
from .job import ROW, Job, usable_sample

_OTHER = 1
_NODES_IN_CHUNK = 100_000
_NODES_A_POINT = 0.15  # what a point itself costs
UNSURE = 0.7  # the confidence under which a point counts as uncertain
_DOUBTFUL = 0.4  # the share of such points from which a result is doubtful as a whole


@dataclass(frozen=True)
class SegmentJob(Job):
    ending = "_classes"
    row = np.dtype([*ROW, ("attributes", RAW)])
    model: str | None = None  # None picks a shipped one for each cloud
    keep_classes: tuple[int, ...] | None = None
    height: bool | None = False  # None: as NaN where the model has no ground
    device: str = "auto"
    up: str = "auto"
    without: tuple[str, ...] = ()  # names of classes that no point is given
    bands: tuple[float, ...] | None = None  # metres, between the heights of vegetation

    def check(self) -> None:
        super().check()
        models = [self.model] if self.model else MODELS.values()
        classes = [entry for name in models for entry in describe_for(name, "segment").classes]
        if self.height and all(entry.role != "ground" for entry in classes):
            raise UsageError(f"--height needs a ground class, and the model {self.model} has none.")
        if any(code not in range(256) for code in self.keep_classes or ()):
            raise UsageError("--keep-classes takes codes from 0 to 255.")
        if self.up not in ("auto", *UP_AXES):
            raise UsageError(f"--up must be auto or one of {', '.join(UP_AXES)}.")
        names = dict.fromkeys(entry.name for entry in classes)
        for name in set(self.without) - set(names):
            raise UsageError(f"--without: {name} is no class. The names are: {', '.join(names)}.")
        if set(self.without) == set(names):
            raise UsageError("--without leaves no class to give.")
        if self.bands is not None:
            count = max((len(entry.below) for entry in classes if entry.role != "noise"), default=0)
            if not count:
                raise UsageError(
                    f"--bands needs height bands, and the model {self.model} has none."
                )
            limits = (0, *self.bands, np.inf)
            if len(self.bands) != count or not all(a < b for a, b in pairwise(limits)):
                raise UsageError(
                    f"--bands takes {count} rising heights in metres, such as 0.5,1.5."
                )

    def load(self) -> None:
        from ...architectures import load_model

        load_model(self.model or "aerial", self.device)

    def georeference(self, source: Source) -> Georeference:
        if source.georeference.is_geocentric:
            raise source.error(
                "is in geocentric coordinates, whose z does not point up. Project it first."
            )
        return replace(super().georeference(source), up="z" if self.up == "auto" else self.up)

    def projected_about(
        self, source: Source, georeference: Georeference, point: np.ndarray
    ) -> Georeference:
        return super().projected_about(source, georeference, point).true_to_scale(point)

    def add_attributes(self, rows: np.ndarray, source: Source, cloud: Cloud) -> None:
        rows["attributes"] = raw_attributes(source, cloud)

    def orient(self, findings: Findings, spool: Spool) -> None:
        """Judges the scene, and turns the rows upright."""
        findings.choice = self.choose_model(findings, find_up=self.up == "auto")
        if (up := findings.choice.up) != "z":
            turned = (spool.get(piece).copy() for piece in findings.survey.pieces)
            findings.survey = Survey.of((_upright(rows, up) for rows in turned), self.row, spool)
            findings.georeference = replace(findings.georeference, up=up)

    def choose_model(self, findings: Findings, find_up: bool) -> Choice:
        georeference = findings.georeference
        sample = findings.survey.sample
        if findings.verdict.scheme == "asprs":
            sample = take(sample, ~np.isin(sample["code"], NOISE_CODES))
        has_crs = bool(georeference.crs or georeference.degrees)
        scene = describe_for(self.model, "segment").scene if self.model else None
        is_fixed = has_crs or not find_up or scene == "any"
        if len(sample) < FEWEST or (scene and is_fixed):
            return Choice("airborne", "z", 1.0)
        evidence = Evidence(
            name=findings.name,
            unit=georeference.scales[2],
            spacing=findings.survey.spacing_in_plan(),
            unit_is_named=bool(self.units),
            is_surveyed=has_crs or _has_returns(sample),
            z_is_up=is_fixed,
            scene=scene,
        )
        return choose(sample["point"], evidence)

    def stage(self, findings: Findings) -> FieldStage:
        return _SegmentStage(self, findings)


def _upright(rows: np.ndarray, up: str) -> np.ndarray:
    rows["point"] = upright(rows["point"], up)
    return rows


def _has_returns(rows: np.ndarray) -> bool:
    return bool((rows["attributes"]["returns"][:, 1] > 1).any())


def _with_bands(entry: Class, heights: tuple[float, ...] | None) -> Class:
    if not heights or entry.role == "noise" or len(entry.below) != len(heights):
        return entry
    bands = (band._replace(height=one) for band, one in zip(entry.below, heights, strict=True))
    return structs.replace(entry, below=tuple(bands))


class _OfMosaic(NamedTuple):
    """What all its tiles share."""

    calibration: Calibration
    chunk_points: int
    overviews: SpatialStore


class _SegmentStage(FieldStage):
    supersedes = ("confidence", "height")

    def __init__(self, job: SegmentJob, findings: Findings) -> None:
        from ...architectures import load_model
        from ...semantic.segmenter import Rules

        super().__init__()
        georeference = findings.georeference
        self.too_few = False
        self.fits_no_model = False
        name = job.model or self._choose(job, findings)
        self.model = load_model(name, job.device)
        classes = [_with_bands(entry, job.bands) for entry in self.model.description.classes]
        self.scheme = self.model.description.scheme
        self.palette = palette(classes)
        self.names = names_by_code(classes)
        keep = self._codes_to_keep(job, findings)
        self.rules = Rules(classes, keep, job.without)
        self.left_out = tuple(
            code for code in keep if self.scheme == "asprs" and code in NOISE_CODES
        )
        self.unlabelled = 0 if 0 not in self.names else 255
        self.largest_class = max(self.names)
        shared = findings.prepared if isinstance(findings.prepared, _OfMosaic) else None
        self.overviews = shared.overviews if shared else None
        self.calibration = shared.calibration if shared else self._calibrate(findings)

        self.voxel = self.model.settings.voxel
        self.height_unit = georeference.scales[2]
        self.halo = Halo(
            self.model.architecture.halo * self.voxel, 12, OVERVIEW * self.voxel, flat=True
        )
        self.chunk_points = shared.chunk_points if shared else self._chunk_points(findings.survey)
        self.types = {"classification": np.dtype("u1"), "confidence": np.dtype("f4")}
        if job.height is not False:
            self.types["height"] = np.dtype("f4")
        self.result = np.dtype(list(self.types.items()))
        self.classified = 0
        self.uncertain = 0
        self.details |= {
            "model": name,
            "units": georeference.describe(),
            "device": kind_of(self.model.device),
        }
        self._tell_assumptions(job, georeference)
        if job.bands and not any(entry.below for entry in classes):
            self.notes.append(
                f"--bands changes nothing, since the model {name} has no height bands"
            )

    def _calibrate(self, findings: Findings) -> Calibration:
        calibration = Calibration.of(usable_sample(findings, self)["attributes"])
        return calibration if self.model.settings.colour else replace(calibration, white=0)

    def _chunk_points(self, survey: Survey) -> int:
        """A chunk costs by its voxels and columns. A sparse survey has several for each point, and
        a dense one many points in each.
        """
        spacing = survey.spacing_in_plan() / self.voxel
        nodes = sum(min((spacing / size) ** 2, 1) for size in (0.7, 2, 4, 8, 16))
        on_cpu = np.clip(_NODES_IN_CHUNK / (nodes + _NODES_A_POINT), 40_000, 1_000_000)
        return points_per_chunk(self.model.device, int(on_cpu))

    def _tell_assumptions(self, job: SegmentJob, georeference: Georeference) -> None:
        if not (georeference.horizontal or georeference.vertical):
            self.assumptions.append(
                f"it names no units, so {'heights in ' * georeference.degrees}metres are assumed; "
                "give --units if that is wrong"
            )
        if georeference.up != "z":
            self.details["up"] = georeference.up
            if job.up == "auto":
                self.assumptions.append(
                    f"{georeference.up} is taken for up; give --up if that is wrong"
                )

    def _codes_to_keep(self, job: SegmentJob, findings: Findings) -> tuple[int, ...]:
        """A code that the input lacks is not held back from the model."""
        wanted = job.keep_classes
        if wanted is None and self.scheme == "asprs":
            self.assumptions += filter(None, [findings.verdict.reason])
            wanted = (*NOISE_CODES, OVERLAP_CODE) if findings.verdict.scheme == "asprs" else ()
        return tuple(code for code in wanted or () if code in findings.codes)

    def _choose(self, job: SegmentJob, findings: Findings) -> str:
        sample = findings.survey.sample
        if len(sample) < FEWEST:
            self.too_few = not (findings.georeference.crs or _has_returns(sample))
            if self.too_few:
                self.assumptions.append(
                    f"{len(sample)} distinct points are too few to judge, so they get class "
                    f"{_OTHER}"
                )
            return MODELS["airborne"]
        choice = findings.choice = findings.choice or job.choose_model(findings, find_up=False)
        self.fits_no_model = choice.is_doubtful
        self.assumptions.append(f"using the model {MODELS[choice.scene]}, since {choice.reason}")
        return MODELS[choice.scene]

    def prepare(self, batches: Iterable[np.ndarray], work: Workspace) -> _OfMosaic:
        whole = Survey.of(batches, SegmentJob.row, work.spool)
        size = work.chunk_points or self.chunk_points
        partition = Partition(whole, Halo(flat=True), size, work, self.usable)
        return _OfMosaic(self.calibration, self.chunk_points, overviews_of(self, partition))

    @property
    def reach(self) -> Halo:
        return replace(self.halo, overview=0) if self.overviews else self.halo

    def overview(self, rows: np.ndarray) -> np.ndarray:
        from ...semantic.segmenter import overview_of

        lines = overview_of(rows["point"], self.calibration.apply(rows["attributes"]), self.model)
        kind = np.dtype([("point", "f8", 3), ("line", lines.dtype, lines.shape[1])])
        return as_rows(kind, point=lines[:, Overview.LOWEST] * self.voxel, line=lines)

    def run(self, rows: np.ndarray, core: int, overview: np.ndarray | None) -> np.ndarray:
        from ...semantic.segmenter import classify

        def segment(some: np.ndarray) -> np.ndarray:
            lines = None
            if overview is not None:  # half a chunk needs less of it
                spots = overview["point"][:, :2]
                low, high = bounds(some["point"])
                gaps = np.maximum(low[:2] - spots, spots - high[:2]).max(1)
                lines = overview["line"][gaps <= self.halo.overview]
            attributes = self.calibration.apply(some["attributes"])
            found = classify(some["point"], attributes, some["code"], self.model, self.rules, lines)
            return as_rows(
                self.result,
                classification=found.classification,
                confidence=found.confidence,
                height=found.height / self.height_unit,
            )

        if self.too_few:
            codes = np.where(np.isin(rows["code"], self.rules.keep), rows["code"], _OTHER)
            return as_rows(self.result, classification=codes, height=np.full(len(rows), np.nan))[
                :core
            ]
        return on_device(self.model.device, segment, rows, self.halo)[:core]

    def fields(
        self, cloud: Cloud, usable: np.ndarray, results: np.ndarray
    ) -> dict[str, np.ndarray]:
        self.classified += int(usable.sum())
        self.uncertain += int((usable & (results["confidence"] < UNSURE)).sum())
        fields = super().fields(cloud, usable, results)
        if not usable.all():
            codes = cloud.codes()
            given = (
                self.unlabelled
                if codes is None
                else np.where((codes >= 0) & (codes < 256), codes, self.unlabelled)
            )
            fields["classification"] = np.where(usable, results["classification"], given).astype(
                np.uint8
            )
            if "height" in fields:
                fields["height"] = np.where(usable, results["height"], np.float32("nan"))
        return fields

    def summary(self) -> dict[str, object]:
        return super().summary() | {"uncertain": round(self._uncertain_share, 3)}

    def doubt(self) -> str | None:
        if self.too_few or (self._uncertain_share < _DOUBTFUL and not self.fits_no_model):
            return None
        cause = f"the model is unsure of {self._uncertain_share:.0%} of the points"
        if self.fits_no_model:
            cause = "it is unlike any scene that the models know"
        return (
            f"the result is doubtful: {cause}. Look at it, and check its unit and which way is up"
        )

    @property
    def _uncertain_share(self) -> float:
        return self.uncertain / max(self.classified, 1)
