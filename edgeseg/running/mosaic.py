"""Tiles of one survey: what holds for them all, and what each sees of its neighbours."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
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
from .tiling.chunks import Chunks

_RIMS_KEPT = 128  # tiles
Bounds = tuple[Path, np.ndarray, np.ndarray]  # of a tile, in metres


@dataclass
class Tile:
    item: Item
    findings: Findings  # with a small sample
    low: np.ndarray  # its true bounds, in metres
    high: np.ndarray

    @classmethod
    def survey(
        cls, job: Job, item: Item, georeference: Georeference | None, sample: int
    ) -> Tile | None:
        """None if it is empty, or cannot be read: that is reported when its turn comes."""
        spool = Spool()
        try:
            with explained(item.name):
                source = job.open(item.input, item.name)
                shared = georeference if georeference and georeference.is_local else None
                findings = job.survey(source, spool, source.batches(), shared)
                batches = (spool.get(piece)["point"] for piece in findings.survey.pieces)
                low, high = joint_bounds(points[is_finite(points)] for points in batches)
        except EdgesegError:
            return None
        finally:
            spool.close()
        findings.survey.shrink(sample).pieces = []
        return cls(item, findings, low, high) if np.isfinite(low).all() else None


@dataclass
class Mosaic:
    findings: Findings
    bounds: list[Bounds]
    _rims: _Rims = field(default_factory=lambda: _Rims())

    @classmethod
    def of(cls, tiles: list[Tile]) -> Mosaic:
        findings = Findings.merged([tile.findings for tile in tiles])
        return cls(findings, [(tile.item.input, tile.low, tile.high) for tile in tiles])

    def adjoining(
        self, job: Job, source: Source, findings: Findings, halo: Halo
    ) -> Iterator[np.ndarray]:
        """The rows of other tiles that the points of `source` could look at."""
        survey = findings.survey
        if not len(survey.sample):
            return
        box = Chunks.for_chunks(survey.sample["point"], survey.share, survey.count, halo).reach[0]
        axes = slice(2 if halo.flat else 3)
        low = box[:3][axes] - halo.overview
        high = box[3:][axes] + halo.overview
        own_low, own_high = bounds(survey.sample["point"][:, axes])
        reach = float(max((own_low - low).max(), (high - own_high).max()))
        for path, first, last in self.bounds:
            if path != source.path and (last[axes] >= low).all() and (first[axes] <= high).all():
                for rows in self._rims.rows(job, path, findings.georeference, self.bounds, reach):
                    yield take(rows, is_inside(rows["point"], low, high))


class _Rims:
    """The rows that tiles show to their neighbours, so that no tile is decoded for each of them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recent: dict[Path, tuple[float, Spool, list[Piece]]] = {}

    def __reduce__(self) -> tuple[type[_Rims], tuple[()]]:
        """Each worker of a cluster keeps its own."""
        return _Rims, ()

    def rows(
        self, job: Job, path: Path, georeference: Georeference, tiles: list[Bounds], reach: float
    ) -> Iterator[np.ndarray]:
        """At least those within `reach` of another tile."""
        with self._lock:
            rim = self._recent.pop(path, None)
            if rim is None or rim[0] < reach:
                spool = Spool(1 << 20)
                wider = 1.5 * reach
                rim = (
                    wider,
                    spool,
                    list(map(spool.put, _near_others(job, path, georeference, tiles, wider))),
                )
            self._recent[path] = rim
            if len(self._recent) > _RIMS_KEPT:
                del self._recent[next(iter(self._recent))]
        return map(rim[1].get, rim[2])


def _near_others(
    job: Job, path: Path, georeference: Georeference, tiles: list[Bounds], reach: float
) -> Iterator[np.ndarray]:
    source = job.open(path)
    lows, highs = np.array(
        [(low[:2], high[:2]) for other, low, high in tiles if other != path]
    ).swapaxes(0, 1)
    lows, highs = lows - reach, highs + reach
    for cloud in source.batches():
        rows = job.rows(source, cloud, georeference)
        first, last = bounds(rows["point"][is_finite(rows["point"]), :2])
        is_near = np.zeros(len(rows), bool)
        for other in np.flatnonzero(((lows <= last) & (highs >= first)).all(1)):
            if not is_near.all():
                is_near |= is_inside(rows["point"], lows[other], highs[other])
        yield take(rows, is_near)
