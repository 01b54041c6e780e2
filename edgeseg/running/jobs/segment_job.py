"""`segment` as a job for the engine."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...classes import NOISE_CODES, OVERLAP_CODE, names_by_code, palette
from ...cloud import Cloud
from ...columns import Overview
from ...errors import UsageError
from ...geometry.halo import Halo
from ...io.georeference import Georeference
from ...io.model_file import describe_for
from ...io.source import Source
from ...semantic.attributes import RAW, Calibration, raw_attributes
from ...semantic.model_selection import FEWEST, choose_model
from ..tiling.devices import halving, points_per_chunk
from ..tiling.stage import as_rows
from .job import ROW, Findings, Job, Marker, usable_sample

_OTHER = 1


@dataclass(frozen=True)
class SegmentJob(Job):
    ending = "_classes"
    row = np.dtype([*ROW, ("attributes", RAW)])
    model: str | None = None  # None picks a shipped one for each cloud
    keep_classes: tuple[int, ...] | None = None
    height: bool | None = False  # None: as NaN where the model has no ground
    device: str = "auto"

    def check(self) -> None:
        super().check()
        classes = describe_for(self.model or "aerial", "segment").classes
        if self.height and all(entry.role != "ground" for entry in classes):
            raise UsageError(f"--height needs a ground class, and the model {self.model} has none.")
        if any(code not in range(256) for code in self.keep_classes or ()):
            raise UsageError("--keep-classes takes codes from 0 to 255.")

    def load(self) -> None:
        from ...architectures import load_model

        load_model(self.model or "aerial", self.device)

    def georeference(self, source: Source) -> Georeference:
        if source.georeference.is_geocentric:
            raise source.error(
                "is in geocentric coordinates, whose z does not point up. Project it first."
            )
        return super().georeference(source)

    def fill(self, rows: np.ndarray, source: Source, cloud: Cloud) -> None:
        rows["attributes"] = raw_attributes(source, cloud)

    def stage(self, findings: Findings) -> Marker:
        return _Segmenter(self, findings)


class _Segmenter(Marker):
    supersedes = ("confidence", "height")

    def __init__(self, job: SegmentJob, findings: Findings) -> None:
        from ...architectures import load_model
        from ...geometry.pyramid import OVERVIEW

        super().__init__()
        place, self.too_few = findings.georeference, False
        name = job.model or self._choose(findings)
        self.model = load_model(name, job.device)
        classes = self.model.description.classes
        self.scheme = self.model.description.scheme
        self.palette, self.names = palette(classes), names_by_code(classes)
        asprs = self.scheme == "asprs"
        self.keep = self._codes_to_keep(job, findings)
        self.left_out = tuple(code for code in self.keep if asprs and code in NOISE_CODES)
        self.unlabelled = 0 if 0 not in self.names else 255
        self.largest_class = max(self.names)
        self.calibration = Calibration.of(usable_sample(findings, self)["attributes"])
        if not self.model.settings.colour:
            self.calibration = replace(self.calibration, white=0)

        self.voxel, self.up = self.model.settings.voxel, place.scales[2]
        self.halo = Halo(
            self.model.architecture.halo * self.voxel, 12, OVERVIEW * self.voxel, flat=True
        )
        self.chunk_points = points_per_chunk(self.model.device, 300_000)
        self.types = {"classification": np.dtype("u1"), "confidence": np.dtype("f4")}
        if job.height is not False:
            self.types["height"] = np.dtype("f4")
        self.result = np.dtype(list(self.types.items()))
        self.details |= {"model": name, "units": place.describe(), "device": self.model.device.type}
        if not (place.horizontal or place.vertical):
            self.assumptions.append(
                f"it names no units, so {'heights in ' * place.degrees}metres are assumed; "
                "give --units if that is wrong"
            )

    def _codes_to_keep(self, job: SegmentJob, findings: Findings) -> tuple[int, ...]:
        """A code that the input lacks is not held back from the model."""
        wanted = job.keep_classes
        if wanted is None and self.scheme == "asprs":
            self.assumptions += filter(None, [findings.verdict.reason])
            wanted = (*NOISE_CODES, OVERLAP_CODE) if findings.verdict.scheme == "asprs" else ()
        return tuple(code for code in wanted or () if code in findings.codes)

    def _choose(self, findings: Findings) -> str:
        sample, place = findings.survey.sample, findings.georeference
        if (
            len(sample) < FEWEST
            and not place.crs
            and not (sample["attributes"]["returns"][:, 1] > 1).any()
        ):
            self.too_few = True
            self.assumptions.append(
                f"{len(sample)} distinct points are too few to judge, so they get class {_OTHER}"
            )
            return "aerial"
        if place.crs or place.degrees:
            name, reason = "aerial", "it has a CRS"
        elif (sample["attributes"]["returns"][:, 1] > 1).any():
            name, reason = "aerial", "it has multiple returns"
        else:
            name, reason = choose_model(sample["point"], findings.survey.count, findings.name)
        self.assumptions.append(f"using the model {name}, since {reason}")
        return name

    def overview(self, rows: np.ndarray) -> np.ndarray:
        from ...semantic.segmenter import overview_of

        lines = overview_of(rows["point"], self.calibration.apply(rows["attributes"]), self.model)
        kind = np.dtype([("point", "f8", 3), ("line", lines.dtype, lines.shape[1])])
        return as_rows(kind, point=lines[:, Overview.LOWEST] * self.voxel, line=lines)

    def run(self, rows: np.ndarray, core: int, overview: np.ndarray | None) -> np.ndarray:
        from ...semantic.segmenter import classify

        lines = None if overview is None else np.ascontiguousarray(overview["line"])

        def segment(some: np.ndarray) -> np.ndarray:
            found = classify(
                some["point"],
                self.calibration.apply(some["attributes"]),
                self.model,
                lines,
                some["code"],
                self.keep,
            )
            return as_rows(
                self.result,
                classification=found.classification,
                confidence=found.confidence,
                height=found.height / self.up,
            )

        if self.too_few:
            return as_rows(
                self.result,
                classification=np.where(np.isin(rows["code"], self.keep), rows["code"], _OTHER),
                height=np.full(len(rows), np.nan),
            )[:core]
        return halving(segment, rows, self.halo)[:core]

    def fields(
        self, cloud: Cloud, usable: np.ndarray, results: np.ndarray
    ) -> dict[str, np.ndarray]:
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
