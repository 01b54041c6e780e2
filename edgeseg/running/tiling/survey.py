"""One pass over a cloud: its rows put aside, and a sample for the statistics of the whole."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from ...cloud import is_finite, joined, take
from ...geometry.knn import nearest
from ...geometry.thinning import position_hashes
from ...geometry.tree import build_tree
from ...geometry.vectors import lengths
from ...io.spool import Piece, Spool
from .workspace import results_of

SAMPLE = 200_000
SMALL_SAMPLE = 50_000  # enough where it only has to cut a cloud into a few chunks
_FOR_SPACING = 20_000  # points of the sample
_NEIGHBOURS = 16


@dataclass
class Survey:
    """The sample holds the distinct points with the smallest hashes, so their order does not
    matter.
    """

    sample: np.ndarray
    share: float = 1.0  # of the distinct points that are in the sample
    count: int = 0  # of finite points
    pieces: list[Piece] = field(default_factory=list)  # one for each batch
    size: int = field(default_factory=lambda: SAMPLE)  # of the sample, once it is complete

    @classmethod
    def of(cls, batches: Iterable[np.ndarray], kind: np.dtype, spool: Spool) -> Survey:
        """Reading, putting aside and sampling each have a thread. Reading need not wait for the
        sampling, whose first kernel takes a while to load.
        """
        survey = cls(np.empty(0, kind))

        def note(piece: Future[Piece]) -> None:
            survey.note(spool.get(piece.result()), piece.result())

        pieces: list[Future[Piece]] = []
        notes = []
        with ThreadPoolExecutor(1) as writer, ThreadPoolExecutor(1) as sampler:
            for rows in batches:
                results_of(pieces[-1:])
                pieces.append(writer.submit(spool.put, rows))
                notes.append(sampler.submit(note, pieces[-1]))
            results_of(notes)
        return survey.complete()

    def add(self, rows: np.ndarray, spool: Spool) -> None:
        self.note(rows, spool.put(rows))

    def note(self, rows: np.ndarray, piece: Piece) -> None:
        """As `add`, for rows that have been put aside already."""
        self.pieces.append(piece)
        finite = is_finite(rows["point"])
        self.count += int(np.count_nonzero(finite))
        drawn = take(rows, finite & (position_hashes(rows["point"]) < self.share))
        self.sample = joined([self.sample, drawn])
        if len(self.sample) > 1.5 * self.size:
            self._lower_share(self.size)
        if len(self.sample) > 1.5 * self.size:  # it has many duplicates
            self.shrink(self.size)

    def complete(self) -> Survey:
        return self.shrink(self.size)

    @classmethod
    def merged(cls, surveys: list[Survey]) -> Survey:
        share = min(survey.share for survey in surveys)
        sample = joined([survey.sample for survey in surveys])
        return cls(
            take(sample, position_hashes(sample["point"]) < share),
            share,
            sum(survey.count for survey in surveys),
        ).shrink(SAMPLE)

    def spacing_in_plan(self, chosen: np.ndarray | None = None) -> float:
        """The typical one, of all points or of those like the `chosen` rows of the sample."""
        points = self.sample["point"] if chosen is None else self.sample["point"][chosen]
        if len(points) < 2:
            return 1.0
        tree = build_tree(points[:_FOR_SPACING] * [1, 1, 0])
        count = min(_NEIGHBOURS, len(points) - 1)
        radii = lengths(tree.points[nearest(tree, count + 1)[:, -1]] - tree.points)
        share = self.share * min(_FOR_SPACING / len(points), 1)
        # Points in trees and on walls crowd together in plan, so the open part counts.
        return float(np.percentile(radii, 70) * (np.pi * share / count) ** 0.5)

    def shrink(self, size: int) -> Survey:
        """To so many distinct points at most, in the order of their hashes."""
        lots = self._lower_share(size)
        order = lots.argsort()
        self.sample = take(self.sample, order[np.diff(lots[order], prepend=-1) > 0])
        return self

    def _lower_share(self, size: int) -> np.ndarray:
        """Until so many distinct points are left. Returns the hashes of the rows."""
        lots = position_hashes(self.sample["point"])
        ordered = np.sort(lots)
        distinct = ordered[np.diff(ordered, prepend=-1) > 0]
        self.share = float(distinct[size]) if len(distinct) > size else self.share
        is_kept = lots < self.share
        self.sample = take(self.sample, is_kept)
        return lots[is_kept]
