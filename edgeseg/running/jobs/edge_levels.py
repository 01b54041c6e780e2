"""The thinned copies of a cloud, and the votes for edges in them, made chunk by chunk."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ...edges.found import Prediction
from ...edges.scales import VOTE, Scales
from ...geometry.halo import Halo
from ...geometry.thinning import draw_lots, means, thin
from ..tiling.devices import halving
from ..tiling.engine import Workspace, run_stage
from ..tiling.stage import Stage, take
from ..tiling.store import SpatialStore
from ..tiling.survey import Survey

_THINNED = np.dtype([("point", "f8", 3), ("lot", "f8")])
_VOTES_TOGETHER = 20_000  # in one piece of the store


class _Thinning(Stage):
    halo = Halo(spacings=8)
    chunk_points = 400_000
    result = np.dtype([("kept", "?"), ("row", _THINNED)])

    def __init__(self, usable: Callable[[np.ndarray], np.ndarray] | None) -> None:
        self.is_first = usable is not None
        self._usable = usable or super().usable

    def usable(self, rows: np.ndarray) -> np.ndarray:
        return self._usable(rows)

    def run(self, rows: np.ndarray, core: int, overview: np.ndarray | None) -> np.ndarray:
        points = np.ascontiguousarray(rows["point"])
        lots = draw_lots(points) if self.is_first else np.ascontiguousarray(rows["lot"])
        kept, groups = thin(points, lots)
        groups = groups[kept < core]
        kept = kept[kept < core]
        results = np.zeros(core, self.result)
        results["kept"][kept] = True
        results["row"]["point"][kept] = means(points, groups)
        results["row"]["lot"][kept] = lots[kept]
        return results


class _Voting(Stage):
    result = np.dtype([("votes", "?"), ("vote", VOTE)])

    def __init__(
        self, like: Stage, predict: Callable[[np.ndarray], Prediction], scales: Scales, level: int
    ) -> None:
        self.halo = like.halo
        self.chunk_points = like.chunk_points // 2  # so that the threads share a small level too
        self.predict = predict
        self.scales = scales
        self.level = level

    def run(self, rows: np.ndarray, core: int, overview: np.ndarray | None) -> np.ndarray:
        def vote(some: np.ndarray) -> np.ndarray:
            voters, votes = self.scales.votes(
                some["point"], self.predict(some["point"]), self.level
            )
            results = np.zeros(len(some), self.result)
            results["votes"][voters] = True
            results["vote"][voters] = votes
            return results

        return halving(vote, rows, self.halo)[:core]


def coarse_votes(
    survey: Survey,
    finest: Stage,
    predict: Callable[[np.ndarray], Prediction],
    scales: Scales,
    work: Workspace,
) -> SpatialStore:
    """The votes of every level but 0, which is the stage `finest`."""
    store = SpatialStore(work.spool)
    for level in range(1, scales.levels):
        thinned = run_stage(_Thinning(finest.usable if level == 1 else None), survey, work)
        survey = Survey.of(_kept(thinned), _THINNED, work.spool)
        for _, results in run_stage(_Voting(finest, predict, scales, level), survey, work):
            votes = take(results, results["votes"])["vote"]
            for start in range(0, len(votes), _VOTES_TOGETHER):
                store.add(np.ascontiguousarray(votes[start : start + _VOTES_TOGETHER]))
    return store


def _kept(thinned: Iterator[tuple[np.ndarray, np.ndarray]]) -> Iterator[np.ndarray]:
    return (np.ascontiguousarray(take(results, results["kept"])["row"]) for _, results in thinned)
