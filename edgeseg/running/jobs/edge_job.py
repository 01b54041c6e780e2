"""`detect-edges` as a job for the engine."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...classes import NAMES_BY_SCHEME
from ...cloud import Cloud, take
from ...device import kind_of
from ...edges.found import Edges, MeshEdges, Prediction
from ...edges.guides import predict_where_needed
from ...edges.scales import Scales
from ...errors import UsageError
from ...geometry.halo import Halo
from ...geometry.scan_quality import typical
from ...geometry.tree import build_tree
from ...io.model_file import describe_for
from ...io.source import Source
from ...io.spool import Spool
from ..tiling.chunks import box_around
from ..tiling.devices import on_device, points_per_chunk
from ..tiling.engine import StageResults, partition_for, run_stage
from ..tiling.partition import Partition
from ..tiling.stage import as_rows
from ..tiling.survey import Survey
from ..tiling.workspace import Workspace
from .edge_levels import Levels
from .edge_stage import EDGE_FIELDS, EdgeStage, check_width
from .field_stage import FieldStage
from .findings import Findings
from .job import Job
from .quality import in_unit, measure_quality

if TYPE_CHECKING:
    from ...model import Model

_FOR_TRACING = [("offset", "f4", 3), ("spacing", "f4"), ("scale", "f4")]
_LARGE = 100_000  # points in a chunk
_THINNED_REACH = 12  # spacings of a thinned copy that a tile needs of its neighbours


def as_edges(results: np.ndarray, unit: float = 1.0) -> Edges:
    """From the detector's results, whose distances are in a `unit` of so many metres."""
    border = results["border"] if "border" in (results.dtype.names or ()) else 0 * results["edge"]
    return Edges(
        edge=results["edge"],
        score=results["edge_score"],
        distance=results["edge_distance"] * unit,
        offset=results["offset"],
        spacing=results["spacing"],
        border=border,
        scale=results["scale"],
        rounding=results["rounding"],
    )


@dataclass(frozen=True)
class EdgeJob(Job):
    ending = "_edges"
    uses_faces = True
    model: str = "edges"
    width: float = 1.5
    # The largest radius of an edge, in the file's unit; None judges by the faces.
    rounding: float | None = None
    borders: bool = False
    only: tuple[int, ...] | None = None  # the classes that take part
    traces: bool = False  # keep what tracing needs of each point
    device: str = "auto"

    @property
    def needs_classes(self) -> bool:
        return self.only is not None

    def check(self) -> None:
        super().check()
        check_width(self.width)
        if self.rounding is not None and not 0 <= self.rounding < np.inf:
            raise UsageError("--rounding must be auto, 0, or a radius in the file's unit.")
        describe_for(self.model, "edges")

    def load(self) -> Model:
        from ...architectures import load_model

        model = load_model(self.model, self.device)
        if self.rounding and model.settings.levels == 1:
            raise UsageError(
                f"the model {self.model} knows sharp creases alone. Leave out --rounding."
            )
        return model

    def add_probes(self, findings: Findings, spool: Spool) -> None:
        findings.probes = measure_quality(findings.survey, spool)

    def stage(self, findings: Findings) -> FieldStage:
        return _DetectStage(self, findings)


class _DetectStage(EdgeStage):
    _levels: Levels  # `results` runs the thinned copies first, and `run` then reads their votes

    def __init__(self, job: EdgeJob, findings: Findings) -> None:
        super().__init__(findings)
        self.job = job
        self.model = job.load()
        self.unit = findings.georeference.scales[0]
        self.types = EDGE_FIELDS | {"edge_distance": np.dtype("f4")}
        if job.borders:
            self.types["border"] = np.dtype("u1")
        self.result = np.dtype(
            [*self.types.items(), ("rounding", "f4"), *(_FOR_TRACING if job.traces else [])]
        )
        self.halo = Halo(spacings=self.model.architecture.halo)
        self.chunk_points = points_per_chunk(self.model.device, 125_000)
        self.details = {
            "model": job.model,
            "width": job.width,
            "device": kind_of(self.model.device),
        }
        self.class_names = _class_names(findings)
        if job.only is not None and not self.class_names:
            raise findings.error(
                "has no classes for --only to choose from. Classify it first, with: edgeseg segment"
            )

        self._row = findings.survey.sample.dtype
        self._prepared = findings.prepared
        self._count = findings.survey.count
        self._probes = findings.probes
        self._roundings: list[np.ndarray] = []
        self._choose_scales()

    def _choose_scales(self) -> None:
        levels = self.model.settings.levels
        rounding = self.job.rounding if levels > 1 else 0
        spacings, noises = self._probes.T
        share = 0.35 if rounding == 0 else 0.75  # thin walls look like noise to some probes
        noise = float(np.quantile(noises / spacings, share)) if len(noises) else 0.0
        self.scales = Scales.choose(self._count, levels, rounding and rounding * self.unit, noise)

    @property
    def reach(self) -> Halo:
        return self.halo if self._prepared else self._reach_of(self.scales.levels - 1)

    def _reach_of(self, level: int) -> Halo:
        return Halo(spacings=max(self.halo.spacings, _THINNED_REACH * 2**level))

    def usable(self, rows: np.ndarray) -> np.ndarray:
        usable = super().usable(rows)
        return usable if self.job.only is None else usable & np.isin(rows["code"], self.job.only)

    def results(
        self,
        source: Source,
        survey: Survey,
        work: Workspace,
        adjoining: Iterable[np.ndarray] | None,
    ) -> StageResults:
        if len(triangles := source.triangles()):
            return self._mesh_results(triangles, survey, work, adjoining)
        return self._cloud_results(survey, work, adjoining)

    def _cloud_results(
        self, survey: Survey, work: Workspace, adjoining: Iterable[np.ndarray] | None
    ) -> StageResults:
        narrow_halo = self.model.architecture.narrow_halo
        if narrow_halo and adjoining is None and (work.chunk_points or self.chunk_points) >= _LARGE:
            self.halo = Halo(spacings=narrow_halo)
        if isinstance(self._prepared, Levels):
            self._levels = self._prepared
        elif adjoining is not None:
            around = Survey.of(adjoining, self._row, work.spool)
            self._levels = self._levels_of_tile(survey, around, work)
            adjoining = map(work.spool.get, around.pieces)
        partition = partition_for(self, survey, work, has_neighbours=adjoining is not None)
        if adjoining is None:
            self._levels = self._levels_of(partition)
        return run_stage(self, partition, adjoining)

    def prepare(self, batches: Iterable[np.ndarray], work: Workspace) -> Levels:
        whole = Survey.of(batches, self._row, work.spool)
        return self._levels_of(partition_for(self, whole, work, has_neighbours=False))

    def _levels_of_tile(self, tile: Survey, around: Survey, work: Workspace) -> Levels:
        """Only the thinnest copy needs all that lies around."""
        whole = Survey.merged([tile, around])
        whole.pieces = tile.pieces + around.pieces
        size = max(work.chunk_points or 0, self.chunk_points)
        partition = Partition(whole, self.halo, size, work, self.usable, keep_pieces=True)
        if not len(tile.sample):
            return self._levels_of(partition)
        return self._levels_of(
            partition,
            lambda level: box_around(tile.sample["point"], tile.share, self._reach_of(level)),
        )

    def _levels_of(
        self, cloud: Partition, box_of: Callable[[int], np.ndarray] | None = None
    ) -> Levels:
        predict = partial(self._predict, thinned=True)
        levels = Levels(predict, self.model.device, self.scales, self.halo, cloud.work.spool)
        levels.look_at(cloud, box_of)
        return levels

    def _mesh_results(
        self,
        triangles: np.ndarray,
        survey: Survey,
        work: Workspace,
        adjoining: Iterable[np.ndarray] | None,
    ) -> StageResults:
        """The model sees the scanned vertices, after a first batch of samples on the faces."""
        from ...edges.mesh_plan import MeshPlan

        rows = work.spool.get(*survey.pieces)
        rows["point"][~self.usable(rows)] = np.nan
        plan = MeshPlan.of(rows["point"], triangles, self.scales.rounding, self.job.borders)
        if plan is None:
            yield from self._cloud_results(survey, work, adjoining)
            return
        samples = as_rows(
            rows.dtype,
            point=plan.samples,
            code=np.full(len(plan.samples), (self.job.only or [-1])[0]),
        )
        rows["point"][plan.is_exact] = np.nan
        for_model = Survey.of([samples, rows], rows.dtype, work.spool)
        if adjoining is None:
            self._count = for_model.count
            self._probes = measure_quality(for_model, work.spool)
            self._choose_scales()
        (_, on_samples), (usable, results) = self._cloud_results(
            for_model, work.uncounted(), adjoining
        )
        results[plan.is_exact] = self._as_results(plan.vertex_edges)
        self.mesh = MeshEdges(
            plan.creases,
            plan.samples,
            as_edges(on_samples, self.unit) if self.job.traces else None,
        )
        self.details["mesh"] = (
            "designed" if not for_model.count else "mixed" if plan.is_exact.any() else "sampled"
        )
        ends = np.cumsum([piece.rows for piece in survey.pieces])[:-1]
        yield from zip(np.split(usable | plan.is_exact, ends), np.split(results, ends), strict=True)

    def _predict(
        self, points: np.ndarray, wanted: np.ndarray | bool, thinned: bool = False
    ) -> Prediction:
        return self.model.predict(points, self.job.width, wanted=wanted, thinned=thinned)

    def _as_results(self, found: Edges) -> np.ndarray:
        columns = {name: values for name, values in vars(found).items() if name != "mesh"}
        return as_rows(
            self.result, edge_score=found.score, edge_distance=found.distance / self.unit, **columns
        )

    def run(self, rows: np.ndarray, core: int, overview: np.ndarray | None) -> np.ndarray:
        from ...edges.detector import mark_borders

        def detect(some: np.ndarray) -> np.ndarray:
            tree = build_tree(some["point"])
            guides = self._levels.guides[0].around(tree.points)
            seen = predict_where_needed(tree.points, guides, self._predict)
            if self.job.borders:
                mark_borders(tree, seen, self.job.width)
            found = self.scales.edges(
                tree.points, seen, self._levels.votes.around(tree.points), self.job.width
            )
            return take(self._as_results(found), tree.inverse)

        return on_device(self.model.device, detect, rows, self.halo)[:core]

    def fields(
        self, cloud: Cloud, usable: np.ndarray, results: np.ndarray
    ) -> dict[str, np.ndarray]:
        roundings = results["rounding"][results["edge"] > 0]
        self._roundings.append(roundings[:: 1 + len(roundings) // 2000].copy())
        distance = np.where(usable, results["edge_distance"], np.float32("nan"))
        return super().fields(cloud, usable, results) | {"edge_distance": distance}

    def summary(self) -> dict[str, object]:
        """Lengths are in the file's unit."""
        lengths = quality._asdict() if (quality := typical(self._probes)) else {}
        if len(roundings := np.concatenate([np.empty(0), *self._roundings])):
            lengths["rounding"] = np.median(roundings)
        return self.details | in_unit(lengths, self.unit)


def _class_names(findings: Findings) -> dict[int, str]:
    if not findings.is_classified:
        return {}
    names = NAMES_BY_SCHEME[findings.verdict.scheme]
    return {code: names.get(code, f"class {code}") for code in findings.codes}
