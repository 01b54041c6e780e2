"""Tiles of one survey: what holds for them all, and what each sees of its neighbours."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..cloud import bounds, is_finite, is_inside, joint_bounds, take
from ..errors import EdgesegError, explained
from ..geometry.halo import Halo
from ..io.georeference import Georeference
from ..io.source import Source
from ..io.spool import Piece, Spool
from .jobs.findings import Findings
from .jobs.job import Job
from .plan import Item
from .tiling.chunks import box_around
from .tiling.workspace import Workspace

MOST_HELD = 20_000_000  # points of a mosaic that are worked on together, in temporary files
_RIMS_KEPT = 128  # tiles
Bounds = tuple[Path, np.ndarray, np.ndarray]  # of a tile, in metres


class TileStore:
    """Opens the tiles, and keeps compressed ones decoded for as long as it has room."""

    def __init__(self, room: int) -> None:
        self.room = room  # in points
        self.spool = Spool()
        self._sources: dict[Path, Source] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type[TileStore], tuple[int]]:
        """The workers of a cluster share nothing."""
        return TileStore, (0,)

    def open(self, job: Job, path: Path, name: str | None = None) -> Source:
        if source := self._sources.get(path):
            return source
        source = job.open(path, name)
        with self._lock:
            if source.format == "laz" and source.count <= self.room:
                self.room -= source.count
                source.will_reread(self.spool)
                self._sources[path] = source
        return source


@dataclass
class Tile:
    item: Item
    findings: Findings  # with a small sample
    low: np.ndarray  # its true bounds, in metres
    high: np.ndarray
    is_mesh: bool

    @classmethod
    def survey(
        cls, job: Job, item: Item, store: TileStore, georeference: Georeference | None, sample: int
    ) -> Tile | None:
        """None if it is empty, or cannot be read: that is reported when its turn comes."""
        spool = Spool()
        try:
            with explained(item.name):
                source = store.open(job, item.input, item.name)
                shared = georeference if georeference and georeference.is_local else None
                findings = job.survey(source, spool, source.batches(), shared)
                batches = (spool.get(piece)["point"] for piece in findings.survey.pieces)
                low, high = joint_bounds(points[is_finite(points)] for points in batches)
                is_mesh = job.uses_faces and len(source.triangles()) > 0
        except EdgesegError:
            return None
        finally:
            spool.close()
        findings.survey.shrink(sample).pieces = []
        return cls(item, findings, low, high, is_mesh) if np.isfinite(low).all() else None


@dataclass
class Mosaic:
    findings: Findings
    bounds: list[Bounds]
    store: TileStore = field(default_factory=lambda: TileStore(0))
    _rims: _Rims = field(default_factory=lambda: _Rims())

    @classmethod
    def of(cls, tiles: list[Tile], store: TileStore) -> Mosaic:
        findings = Findings.merged([tile.findings for tile in tiles])
        return cls(findings, [(tile.item.input, tile.low, tile.high) for tile in tiles], store)

    def prepare(
        self,
        job: Job,
        chunk_points: int | None,
        _item: Item,
        pool: Executor,
        advance: Callable[[int, int], None],
    ) -> None:
        """Do once, for all the tiles, what each would else do for itself and its surroundings."""

        def batches() -> Iterator[np.ndarray]:
            for path, _, _ in self.bounds:
                source = self.store.open(job, path)
                for cloud in source.batches():
                    advance(0, 0)
                    yield job.rows(source, cloud, self.findings.georeference)

        work = Workspace(Spool(), pool, lambda _: advance(0, 0), chunk_points)
        try:
            with explained(self.findings.name):
                self.findings.prepared = job.stage(self.findings).prepare(batches(), work)
        except EdgesegError:  # then each tile does its own part, and reports a fault that it meets
            work.spool.close()

    def findings_for(self, source: Source, own: Findings) -> Findings:
        """What was prepared knows nothing of a tile that could not be surveyed."""
        was_surveyed = any(path == source.path for path, _, _ in self.bounds)
        prepared = self.findings.prepared if was_surveyed else None
        return replace(self.findings, codes=own.codes, prepared=prepared)

    def adjoining(
        self, job: Job, source: Source, findings: Findings, halo: Halo
    ) -> Iterator[np.ndarray]:
        """The rows of other tiles that the points of `source` could look at."""
        survey = findings.survey
        if not len(survey.sample):
            return
        box = box_around(survey.sample["point"], survey.share, halo)
        axes = slice(2 if halo.flat else 3)
        low = box[:3][axes] - halo.overview
        high = box[3:][axes] + halo.overview
        own_low, own_high = bounds(survey.sample["point"][:, axes])
        reach = float(max((own_low - low).max(), (high - own_high).max()))
        for path, first, last in self.bounds:
            if path != source.path and (last[axes] >= low).all() and (first[axes] <= high).all():
                for rows in self._rims.rows(
                    path, reach, partial(self._near_others, job, path, findings)
                ):
                    yield take(rows, is_inside(rows["point"], low, high))

    def _near_others(
        self, job: Job, path: Path, findings: Findings, reach: float
    ) -> Iterator[np.ndarray]:
        """The rows of a tile that lie within `reach` of another."""
        source = self.store.open(job, path)
        lows, highs = (
            np.array([(low[:2], high[:2]) for other, low, high in self.bounds if other != path])
            .reshape(-1, 2, 2)
            .swapaxes(0, 1)
        )
        lows, highs = lows - reach, highs + reach
        for cloud in source.batches():
            rows = job.rows(source, cloud, findings.georeference)
            first, last = bounds(rows["point"][is_finite(rows["point"]), :2])
            is_near = np.zeros(len(rows), bool)
            for other in np.flatnonzero(((lows <= last) & (highs >= first)).all(1)):
                if not is_near.all():
                    is_near |= is_inside(rows["point"], lows[other], highs[other])
            yield take(rows, is_near)


class _Rims:
    """The rows that tiles show to their neighbours, so that no tile is read for each of them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recent: dict[Path, tuple[float, Spool, list[Piece]]] = {}

    def __reduce__(self) -> tuple[type[_Rims], tuple[()]]:
        """Each worker of a cluster keeps its own."""
        return _Rims, ()

    def rows(
        self, path: Path, reach: float, read: Callable[[float], Iterator[np.ndarray]]
    ) -> Iterator[np.ndarray]:
        """At least those of `read(reach)`."""
        with self._lock:
            rim = self._recent.pop(path, None)
            if rim is None or rim[0] < reach:
                spool = Spool(1 << 20)
                wider = 1.5 * reach
                rim = wider, spool, list(map(spool.put, read(wider)))
            self._recent[path] = rim
            if len(self._recent) > _RIMS_KEPT:
                del self._recent[next(iter(self._recent))]
        return map(rim[1].get, rim[2])
