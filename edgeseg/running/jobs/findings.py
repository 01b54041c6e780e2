"""What is known of a cloud once it has been read through."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...classes import SchemeName
from ...errors import EdgesegError, UsageError
from ...io.georeference import Georeference
from ...semantic.model_selection import Choice
from ...semantic.schemes import Verdict, judge_scheme
from ..tiling.survey import Survey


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
    prepared: object = None  # by a stage, for all the tiles of a mosaic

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
