"""Tiles of one survey: what holds for them all, and what each sees of its neighbours."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..cloud import is_finite, take
from ..errors import EdgesegError, UsageError, explained
from ..geometry.halo import Halo
from ..io.georeference import Georeference
from ..io.source import Source
from ..io.spool import Spool
from .jobs.job import Findings, Job
from .plan import Item
from .tiling.chunks import Chunks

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
                finite = (points[is_finite(points)] for points in batches)
                bounds = np.array(
                    [
                        bound(points, axis=0)
                        for points in finite
                        if len(points)
                        for bound in (np.min, np.max)
                    ]
                )
        except EdgesegError:
            return None
        finally:
            spool.close()
        findings.survey.shrink(sample).pieces = []
        return cls(item, findings, bounds.min(0), bounds.max(0)) if len(bounds) else None


@dataclass
class Mosaic:
    findings: Findings
    bounds: list[Bounds]

    @classmethod
    def of(cls, tiles: list[Tile]) -> Mosaic:
        reference = max(tiles, key=lambda tile: bool(tile.findings.georeference.crs))
        for tile in tiles:
            if not tile.findings.georeference.agrees_with(reference.findings.georeference):
                raise UsageError(
                    f"{reference.item.name} and {tile.item.name} are in different units or CRSs, "
                    "so are no tiles of one --mosaic."
                )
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
        for path, first, last in self.bounds:
            if path != source.path and (last[axes] >= low).all() and (first[axes] <= high).all():
                other = job.open(path)
                for cloud in other.batches():
                    rows = job.rows(other, cloud, findings.georeference)
                    points = rows["point"][:, axes]
                    yield take(rows, ((points >= low) & (points <= high)).all(1))
