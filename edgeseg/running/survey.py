"""One pass over a cloud: its rows put aside, and a sample for the statistics of the whole."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ..cloud import is_finite
from ..compiled import kernel
from ..io.spool import Piece, Spool
from .stage import take

SAMPLE = 200_000


@dataclass
class Survey:
    """The sample holds the distinct points with the smallest hashes, so their order does not matter."""

    sample: np.ndarray
    share: float = 1.0  # of the distinct points that are in the sample
    count: int = 0  # of finite points
    pieces: list[Piece] = field(default_factory=list)  # one for each batch

    @classmethod
    def of(cls, batches: Iterable[np.ndarray], kind: np.dtype, spool: Spool) -> Survey:
        survey = cls(np.empty(0, kind))
        for rows in batches:
            survey.pieces.append(spool.put(rows))
            finite = is_finite(rows["point"])
            survey.count += int(finite.sum())
            survey.sample = np.concatenate(
                [survey.sample, take(rows, finite & (_chance(rows["point"]) < survey.share))]
            )
            if len(survey.sample) > 2 * SAMPLE:
                survey.shrink(SAMPLE)
        return survey.shrink(SAMPLE)

    @classmethod
    def merged(cls, surveys: list[Survey]) -> Survey:
        share, sample = min(survey.share for survey in surveys), np.concatenate([survey.sample for survey in surveys])
        return cls(
            take(sample, _chance(sample["point"]) < share), share, sum(survey.count for survey in surveys)
        ).shrink(SAMPLE)

    def shrink(self, size: int) -> Survey:
        chances = _chance(self.sample["point"])
        order = chances.argsort()
        order = order[np.diff(chances[order], prepend=-1) > 0]
        self.sample = take(self.sample, order[:size])
        self.share = float(chances[order[size]]) if len(order) > size else self.share
        return self


@kernel
def _chance(points: np.ndarray) -> np.ndarray:
    """A number from 0 to 1 that depends on the coordinates alone."""
    out = np.empty(len(points))
    for i in range(len(points)):
        mixed = np.uint64(1)
        for axis in range(3):
            mixed = (mixed ^ np.float64(points[i, axis] + 0.0).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
            mixed ^= mixed >> np.uint64(32)
        out[i] = (mixed >> np.uint64(11)) * 2.0**-53
    return out
