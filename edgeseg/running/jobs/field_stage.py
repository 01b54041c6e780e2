"""What the writer and the products ask of the stage that a job runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import numpy as np

from ...classes import SchemeName
from ...cloud import Cloud
from ...edges.found import MeshEdges
from ...geometry.halo import Halo
from ...io.source import Source
from ..tiling.engine import StageResults, partition_for, run_stage
from ..tiling.stage import Stage
from ..tiling.survey import Survey
from ..tiling.workspace import Workspace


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
        usable = super().usable(rows)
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

    def prepare(self, batches: Iterable[np.ndarray], work: Workspace) -> object:
        """What the stages of a mosaic's tiles can share, from the rows of them all."""
        return None

    def results(
        self,
        source: Source,
        survey: Survey,
        work: Workspace,
        adjoining: Iterable[np.ndarray] | None,
    ) -> StageResults:
        return run_stage(self, partition_for(self, survey, work, adjoining is not None), adjoining)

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
