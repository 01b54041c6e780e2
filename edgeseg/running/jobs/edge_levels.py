"""The thinned copies of a cloud, and the votes for edges in them, made chunk by chunk."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...cloud import is_inside, take
from ...edges.guides import GUIDE, Predict, predict_where_needed
from ...edges.scales import VOTE, Scales
from ...geometry.halo import Halo
from ...geometry.thinning import means, position_hashes, thin
from ...io.spool import Piece, Spool
from ..tiling.devices import on_device
from ..tiling.engine import FEWEST_IN_CHUNK
from ..tiling.partition import Partition
from ..tiling.stage import as_rows
from ..tiling.store import SpatialStore
from ..tiling.survey import SAMPLE, SMALL_SAMPLE, Survey
from ..tiling.workspace import Workspace, results_of

_FEWEST_SHARED = 30_000  # points in a chunk of a copy that is split only for the threads' sake
_SAMPLED_FROM = 20  # points of a copy for each in its sample, which only has to cut it into chunks
_SMALLER = 0.8  # a copy's chunks, since more of its points go through the network's rounds
_HELD = 4 << 20  # bytes of the copies that need no file
_THINNED = np.dtype([("point", "f8", 3), ("lot", "f8")])
_LOOKED = np.dtype([("votes", "?"), ("vote", VOTE), ("guide", GUIDE)])


def _thinned(finer: Partition, halo: Halo, most: int, work: Workspace) -> Partition:
    """The next copy. Points draw their lots once, and keep them from copy to copy."""

    def keep(rows: np.ndarray, core: int) -> Piece:
        points = np.ascontiguousarray(rows["point"])
        lots = rows["lot"].copy() if rows.dtype == _THINNED else position_hashes(points)
        kept, groups = thin(points, lots)
        own = kept < core
        centres = means(points, groups.compress(own, 0))
        return work.spool.put(as_rows(_THINNED, point=centres, lot=lots[kept[own]]))

    pieces = finer.map(keep)
    sample = sum(piece.rows for piece in pieces) // _SAMPLED_FROM
    survey = Survey(np.empty(0, _THINNED), size=min(max(sample, SMALL_SAMPLE), SAMPLE))
    for piece in pieces:
        survey.note(work.spool.get(piece), piece)
    size = int(min(max(survey.count / 2 + 1, _FEWEST_SHARED), most))
    size = max(work.chunk_points or size, FEWEST_IN_CHUNK)
    return Partition(survey.complete(), halo, size, work)


@dataclass
class Levels:
    """What the thinned copies have to tell the cloud itself."""

    predict: Predict
    device: str
    scales: Scales
    halo: Halo
    spool: Spool

    def __post_init__(self) -> None:
        self.votes = SpatialStore(self.spool)
        # By the level that they guide.
        self.guides = [SpatialStore(self.spool) for _ in range(self.scales.levels)]

    def look_at(self, cloud: Partition, box_of: Callable[[int], np.ndarray] | None = None) -> None:
        """At each copy, or perhaps only at what lies in a box for each level. A copy waits for the
        coarser one if that guides it.
        """
        copies = [cloud]
        work = replace(cloud.work, spool=Spool(_HELD))  # the copies go when they have been seen
        while len(copies) < self.scales.levels:
            copies.append(_thinned(copies[-1], self.halo, int(_SMALLER * cloud.size), work))
        looking: list[Future[None]] = []
        levels = range(1, len(copies))
        guiding = [level for level in reversed(levels) if self.scales.has_guides(level)]
        # Of the others the smallest come last, so that the threads finish together.
        for level in guiding + [level for level in levels if level not in guiding]:
            if level + 1 in guiding:
                results_of(looking)
            box = box_of(level) if box_of else None
            looking += copies[level].submit(partial(self._look, level, box))
        results_of(looking)

    def _look(self, level: int, box: np.ndarray | None, rows: np.ndarray, core: int) -> None:
        """Add one chunk's votes and guides."""
        if box is not None:
            is_needed = is_inside(rows["point"], box[:3], box[3:])
            rows, core = take(rows, is_needed), int(is_needed[:core].sum())
        if not core:
            return
        has_guides = self.scales.has_guides(level)

        def look(some: np.ndarray) -> np.ndarray:
            points = np.ascontiguousarray(some["point"])  # thinning left them in spatial order
            seen = predict_where_needed(points, self.guides[level].around(points), self.predict)
            voters, votes = self.scales.votes(points, seen, level)
            results = np.zeros(len(points), _LOOKED)
            results["votes"][voters] = True
            results["vote"][voters] = votes
            if has_guides:
                results["guide"] = self.scales.guides(points, seen, level)
            return results

        results = on_device(self.device, look, rows, self.halo)[:core]
        self.votes.add(np.ascontiguousarray(take(results, results["votes"])["vote"]))
        if has_guides:
            self.guides[level - 1].add(np.ascontiguousarray(results["guide"]))
