"""The thinned copies of a cloud, and the votes for edges in them, made chunk by chunk."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...cloud import take
from ...edges.found import Prediction
from ...edges.guides import GUIDE, predict_where_needed
from ...edges.scales import VOTE, Scales
from ...geometry.halo import Halo
from ...geometry.thinning import means, position_hashes, thin
from ...geometry.tree import build_tree
from ...io.spool import Piece
from ..tiling.devices import on_device
from ..tiling.engine import Workspace, map_chunks
from ..tiling.stage import Stage, as_rows
from ..tiling.store import SpatialStore
from ..tiling.survey import Survey

if TYPE_CHECKING:
    import torch

_FEWEST_IN_CHUNK = 50_000
_THINNED_AT_ONCE = 200_000
_THINNING_HALO = Halo(spacings=8)
_THINNED = np.dtype([("point", "f8", 3), ("lot", "f8")])
_LOOKED = np.dtype([("votes", "?"), ("vote", VOTE), ("guide", GUIDE)])


def _thinned(survey: Survey, finest: Stage | None, work: Workspace) -> Survey:
    """The next copy. `finest` says which rows take part, if `survey` is the cloud itself."""

    def keep(rows: np.ndarray, core: int) -> Piece:
        points = np.ascontiguousarray(rows["point"])
        lots = position_hashes(points) if finest else np.ascontiguousarray(rows["lot"])
        kept, groups = thin(points, lots)
        is_own = kept < core
        centres = means(points, groups[is_own])
        return work.spool.put(as_rows(_THINNED, point=centres, lot=lots[kept[is_own]]))

    size = work.chunk_points or _THINNED_AT_ONCE
    pieces = map_chunks(keep, survey, _THINNING_HALO, size, work, finest)
    return Survey.of(map(work.spool.get, pieces), _THINNED, work.spool)


@dataclass
class Levels:
    """What the thinned copies have to tell the cloud itself."""

    votes: SpatialStore
    guides: SpatialStore
    device: torch.device

    @classmethod
    def of(
        cls,
        survey: Survey,
        finest: Stage,
        predict: Callable[[np.ndarray], Prediction],
        device: torch.device,
        scales: Scales,
        work: Workspace,
    ) -> Levels:
        """`finest` is the stage that will run on the cloud itself."""
        copies = {0: survey}
        for level in range(1, scales.levels):
            copies[level] = _thinned(copies[level - 1], finest if level == 1 else None, work)

        levels = cls(SpatialStore(work.spool), SpatialStore(work.spool), device)
        for level in reversed(range(1, scales.levels)):
            # Smaller for a small level, so that the threads share that too.
            fitting = max(copies[level].count / 4 + 1, _FEWEST_IN_CHUNK)
            size = work.chunk_points or int(min(fitting, 0.75 * finest.chunk_points))
            guides = SpatialStore(work.spool)
            look = partial(levels._look, predict, scales, level, finest.halo, guides)
            map_chunks(look, copies[level], finest.halo, size, work)
            levels.guides = guides
        return levels

    def _look(
        self,
        predict: Callable[[np.ndarray], Prediction],
        scales: Scales,
        level: int,
        halo: Halo,
        guides: SpatialStore,
        rows: np.ndarray,
        core: int,
    ) -> None:
        """Add one chunk's votes and guides."""

        def look(some: np.ndarray) -> np.ndarray:
            tree = build_tree(some["point"])
            seen = predict_where_needed(tree.points, self.guides.around(tree.points), predict)
            voters, votes = scales.votes(tree.points, seen, level)
            results = np.zeros(len(tree.points), _LOOKED)
            results["votes"][voters] = True
            results["vote"][voters] = votes
            results["guide"] = scales.guides(tree.points, seen, level)
            return take(results, tree.inverse)

        results = on_device(self.device, look, rows, halo)[:core]
        self.votes.add(np.ascontiguousarray(take(results, results["votes"])["vote"]))
        guides.add(np.ascontiguousarray(results["guide"]))
