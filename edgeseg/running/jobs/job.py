"""What a command does to a cloud, apart from where the cloud comes from and where it goes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np

from ...cloud import Cloud, is_finite, take
from ...io.formats import open_source
from ...io.georeference import Georeference
from ...io.source import Source
from ...io.spool import Spool
from ...io.text_columns import parse_columns
from ..tiling.stage import Stage
from ..tiling.survey import Survey
from .field_stage import FieldStage
from .findings import Findings

ROW = [("point", "f8", 3), ("code", "i2")]


@dataclass(frozen=True)
class Job:
    """Options only, so that it can be sent to a worker."""

    ending: ClassVar[str]  # of default output names
    uses_faces: ClassVar[bool] = False  # of a mesh
    row: ClassVar[np.dtype] = np.dtype(ROW)
    units: str | None = field(default=None, kw_only=True)  # of the coordinates, as the user says
    columns: str | None = field(default=None, kw_only=True)  # of text files, likewise

    @property
    def needs_classes(self) -> bool:
        """Then the results of `segment` in a folder are inputs too."""
        return False

    def open(self, path: Path, name: str | None = None) -> Source:
        return open_source(path, name, self.columns)

    def check(self) -> None:
        """Refuse wrong options before any file is read."""
        Georeference().in_units(self.units)
        if self.columns:
            parse_columns(self.columns)

    def load(self) -> object:
        """Refuse a damaged model or a missing device on this machine, likewise."""

    def georeference(self, source: Source) -> Georeference:
        return source.georeference.in_units(self.units)

    def add_attributes(self, rows: np.ndarray, source: Source, cloud: Cloud) -> None:
        """Set the fields of `row` beyond the point and its code."""

    def add_probes(self, findings: Findings, spool: Spool) -> None:
        """Add what the sample alone cannot tell."""

    def orient(self, findings: Findings, spool: Spool) -> None:
        """Decide what only a cloud that stands alone can, and no tile of a mosaic."""

    def projected_about(
        self, source: Source, georeference: Georeference, point: np.ndarray
    ) -> Georeference:
        """Ready for the surroundings of a point of the file."""
        if georeference.degrees and (abs(point[0]) > 360 or abs(point[1]) > 90):
            if not self.units:
                raise source.error(
                    f"says that it is in degrees, but has points at {point[0]:.0f}, "
                    f"{point[1]:.0f}. "
                    "Give --units with the unit that it has."
                )
            return Georeference().in_units(self.units)
        return georeference.about(point)

    def stage(self, findings: Findings) -> FieldStage:
        raise NotImplementedError

    def rows(self, source: Source, cloud: Cloud, georeference: Georeference) -> np.ndarray:
        """Withheld points become NaN, which no stage uses."""
        rows = np.empty(len(cloud), self.row)
        codes = cloud.codes()
        rows["point"] = georeference.to_metres(cloud.points)
        rows["code"] = -1 if codes is None else np.minimum(codes, 256)
        if (withheld := cloud.get("withheld")) is not None:
            rows["point"][withheld != 0] = np.nan
        self.add_attributes(rows, source, cloud)
        return rows

    def survey(
        self,
        source: Source,
        spool: Spool,
        batches: Iterator[Cloud],
        georeference: Georeference | None = None,
    ) -> Findings:
        findings = Findings(
            Survey(np.empty(0, self.row)),
            georeference or self.georeference(source),
            source.name,
            source.format in ("las", "laz"),
            source.scheme,
        )

        def read() -> Iterator[np.ndarray]:
            centred = georeference is not None
            for cloud in batches:
                if not centred and len(finite := cloud.points[is_finite(cloud.points)]):
                    middle = np.median(finite[:: 1 + len(finite) // 1000], axis=0)
                    findings.georeference = self.projected_about(
                        source, findings.georeference, middle
                    )
                    centred = True
                rows = self.rows(source, cloud, findings.georeference)
                findings.codes |= set(
                    (np.flatnonzero(np.bincount(rows["code"] + 1)) - 1).tolist()
                ) - {-1}
                yield rows

        findings.survey = Survey.of(read(), self.row, spool)
        self.add_probes(findings, spool)
        return findings


def usable_sample(findings: Findings, stage: Stage) -> np.ndarray:
    return take(findings.survey.sample, stage.usable(findings.survey.sample))
