"""One pass over a cloud: its rows put aside, and a sample for the statistics of the whole."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ...cloud import is_finite, take
from ...geometry.thinning import draw_lots
from ...io.spool import Piece, Spool

SAMPLE = 200_000


@dataclass
class Survey:
    """The sample holds the distinct points with the smallest hashes, so their order does not
    matter.
    """

    sample: np.ndarray
    share: float = 1.0  # of the distinct points that are in the sample
    count: int = 0  # of finite points
    pieces: list[Piece] = field(default_factory=list)  # one for each batch

    @classmethod
    def of(cls, batches: Iterable[np.ndarray], kind: np.dtype, spool: Spool) -> Survey:
        survey = cls(np.empty(0, kind))
        for rows in batches:
            survey.add(rows, spool)
        return survey.complete()

    def add(self, rows: np.ndarray, spool: Spool) -> None:
        self.pieces.append(spool.put(rows))
        finite = is_finite(rows["point"])
        self.count += int(finite.sum())
        drawn = take(rows, finite & (draw_lots(rows["point"]) < self.share))
        self.sample = np.concatenate([self.sample, drawn])
        if len(self.sample) > 2 * SAMPLE:
            self.shrink(SAMPLE)

    def complete(self) -> Survey:
        return self.shrink(SAMPLE)

    @classmethod
    def merged(cls, surveys: list[Survey]) -> Survey:
        share, sample = (
            min(survey.share for survey in surveys),
            np.concatenate([survey.sample for survey in surveys]),
        )
        return cls(
            take(sample, draw_lots(sample["point"]) < share),
            share,
            sum(survey.count for survey in surveys),
        ).shrink(SAMPLE)

    def shrink(self, size: int) -> Survey:
        lots = draw_lots(self.sample["point"])
        order = lots.argsort()
        order = order[np.diff(lots[order], prepend=-1) > 0]
        self.sample = take(self.sample, order[:size])
        self.share = float(lots[order[size]]) if len(order) > size else self.share
        return self
