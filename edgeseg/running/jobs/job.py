"""What a command does to a cloud, apart from where the cloud comes from and where it goes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from ...classes import SchemeName
from ...cloud import Cloud, is_finite, take
from ...edges.found import MeshEdges
from ...errors import EdgesegError, UsageError
from ...geometry.halo import Halo
from ...io.formats import open_source
from ...io.georeference import Georeference
from ...io.source import Source
from ...io.spool import Spool
from ...io.text_columns import parse_columns
from ...semantic.model_selection import Choice
from ...semantic.schemes import Verdict, judge_scheme
from ..tiling.engine import StageResults, Workspace, run_stage
from ..tiling.stage import Stage
from ..tiling.survey import Survey

ROW = [("point", "f8", 3), ("code", "i2")]


@dataclass
class Findings:
    """What is known of a whole cloud, or of all the files of a mosaic, before any chunk is run."""

    survey: Survey
    georeference: Georeference
    name: str
    is_las: bool
    named_scheme: SchemeName | None = None  # by an earlier run
    codes: set[int] = field(default_factory=set)  # the classes that it has
    # What the job measured at some places.
    probes: np.ndarray = field(default_factory=lambda: np.empty(0))
    choice: Choice | None = None  # of a model, where it has been made

    @classmethod
    def merged(cls, parts: list[Findings]) -> Findings:
        return cls(
            survey=Survey.merged([part.survey for part in parts]),
            georeference=common_georeference(parts),
            name="the mosaic",
            is_las=all(part.is_las for part in parts),
            named_scheme=parts[0].named_scheme,
            codes=set[int]().union(*(part.codes for part in parts)),
            probes=np.concatenate([part.probes for part in parts]),
        )

    def error(self, cause: str) -> EdgesegError:
        return EdgesegError(f"{self.name} {cause}")

    @property
    def is_classified(self) -> bool:
        """In LAS, 0 and 1 both mean that it never was. Elsewhere they may be two real classes."""
        return not (self.codes <= {0, 1} and (self.is_las or len(self.codes) < 2))

    @property
    def has_blank_classes(self) -> bool:
        """Whether its class field says nothing at all, so that none of it needs keeping."""
        return self.is_las and not self.is_classified and len(self.codes) < 2

    @cached_property
    def verdict(self) -> Verdict:
        """On whose codes its classes are."""
        if self.named_scheme or not self.is_las:
            return Verdict(self.named_scheme or "other")
        return judge_scheme(self.survey.sample["point"], self.survey.sample["code"])


def common_georeference(tiles: list[Findings]) -> Georeference:
    """That of a tile with a CRS, if any has one."""
    reference = max(tiles, key=lambda tile: bool(tile.georeference.crs))
    for tile in tiles:
        if not tile.georeference.agrees_with(reference.georeference):
            raise UsageError(
                f"{reference.name} and {tile.name} are in different units or CRSs, "
                "so are no tiles of one survey."
            )
    return reference.georeference


class FieldStage(Stage):
    """A stage whose results become fields of an output."""

    types: dict[str, np.dtype]  # of those fields
    palette: np.ndarray  # (256, 3) by the value of the first field
    names: dict[int, str]  # of those values
    supersedes: tuple[str, ...] = ()  # fields of an earlier run that would be stale beside its own
    largest_class = 0
    scheme: SchemeName | None = None  # of the classes that it gives
    left_out: tuple[int, ...] = ()  # the codes of points that take no part

    def __init__(self) -> None:
        self.details: dict[str, object] = {}  # the model and settings, for the record
        self.notes: list[str] = []
        # Notes that decide the result, which --quiet does not hide.
        self.assumptions: list[str] = []
        self.class_names: dict[int, str] = {}  # of the input's own classes
        self.mesh: MeshEdges | None = None

    def usable(self, rows: np.ndarray) -> np.ndarray:
        usable = is_finite(rows["point"])
        for code in self.left_out:
            usable &= rows["code"] != code
        return usable

    def fields(
        self, cloud: Cloud, usable: np.ndarray, results: np.ndarray
    ) -> dict[str, np.ndarray]:
        return {name: results[name] for name in self.types}

    @property
    def main_field(self) -> str:
        """The one that --minimal leaves, and that colours show."""
        return next(iter(self.types))

    @property
    def reach(self) -> Halo:
        """How far it looks into the tiles around."""
        return self.halo

    def results(
        self,
        source: Source,
        survey: Survey,
        work: Workspace,
        adjoining: Iterable[np.ndarray] | None,
    ) -> StageResults:
        return run_stage(self, survey, work, adjoining)

    def summary(self) -> dict[str, object]:
        """The model, the settings and what was found, once all batches are through."""
        return dict(self.details)

    def doubt(self) -> str | None:
        """Why the result as a whole should not be trusted, once all batches are through."""
        return None

    def counts(self, fields: dict[str, np.ndarray]) -> Counter[str]:
        sizes = np.bincount(fields[self.main_field])
        return Counter(
            {
                self.names.get(code, f"class {code}"): int(sizes[code])
                for code in np.flatnonzero(sizes).tolist()
            }
        )


@dataclass(frozen=True)
class Job:
    """Options only, so that it can be sent to a worker."""

    ending: ClassVar[str]  # of default output names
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

    def measure_noise(self, findings: Findings, spool: Spool) -> None:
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
        self.measure_noise(findings, spool)
        return findings


def usable_sample(findings: Findings, stage: Stage) -> np.ndarray:
    return take(findings.survey.sample, stage.usable(findings.survey.sample))
