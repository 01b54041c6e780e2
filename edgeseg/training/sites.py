"""Labelled clouds on disk, in squares, so that any window can be read at any density."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from ..columns import Attribute
from ..io.spool import Piece, Spool

SQUARE = 64  # voxels
_ROW = np.dtype([("point", "f4", 3), ("attributes", "f2", Attribute.COUNT), ("allowed", "i8")])
_SLACK = 1.23e-3  # keeps a cut off the points, whose stored places are rounded
_ANCHORS = 256  # kept for each kind of label


@dataclass
class Points:
    points: np.ndarray  # (n, 3) in voxels
    attributes: np.ndarray  # (n, 9)
    allowed: np.ndarray  # (n,) a bit for each class that the point may be

    def __getitem__(self, rows: np.ndarray) -> Points:
        return Points(self.points[rows], self.attributes[rows], self.allowed[rows])

    def __add__(self, other: Points) -> Points:
        return Points(
            *(
                np.concatenate(pair)
                for pair in zip(vars(self).values(), vars(other).values(), strict=True)
            )
        )

    def __len__(self) -> int:
        return len(self.points)


@dataclass
class Window:
    inner: Points
    around: Points  # thinned, to be seen only in the overview
    around_weight: float  # how many points each of those stands for
    reach: float


@dataclass
class Site:
    name: str
    spool: Spool
    weight: float = 1.0
    squares: dict[tuple[int, int], list[Piece]] = field(default_factory=lambda: defaultdict(list))
    # Random points with each kind of label.
    anchors: dict[int, np.ndarray] = field(default_factory=dict)
    counts: Counter[int] = field(default_factory=Counter)  # of each kind of label
    area: float = 0.0  # covered, in square voxels
    base: float | None = None  # the height that stored ones are measured from
    # Along x, where it is only a part of what is stored.
    span: tuple[float, float] = (-np.inf, np.inf)

    @property
    def density(self) -> float:
        return self.counts.total() / max(self.area, 1)

    def add(self, batch: Points, rng: np.random.Generator) -> None:
        """Each square's points are stored shuffled: its first rows are then a random thinning."""
        if not len(batch):
            return
        self.base = float(np.median(batch.points[:, 2])) if self.base is None else self.base
        batch = batch[rng.permutation(len(batch))]
        for label, count in zip(*np.unique(batch.allowed, return_counts=True), strict=True):
            self.counts[label] += int(count)
            new = batch.points[batch.allowed == label][:_ANCHORS]
            old = self.anchors.get(label, new[:0])
            self.anchors[label] = rng.permutation(
                np.concatenate([old, new[: max(1, _ANCHORS * count // self.counts[label])]])
            )[:_ANCHORS]
        square = np.floor(batch.points[:, :2] / SQUARE)
        order = np.lexsort(square.T)
        square, batch = square[order], batch[order]
        rows = np.empty(len(batch), _ROW)
        rows["point"] = batch.points - np.c_[square * SQUARE, np.full(len(batch), self.base)]
        rows["attributes"], rows["allowed"] = batch.attributes, batch.allowed
        piece = self.spool.put(rows)
        starts = np.flatnonzero(np.r_[True, np.diff(square, axis=0).any(1)])
        for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
            self.squares[int(square[start, 0]), int(square[start, 1])].append(
                piece.part(start, end - start)
            )

    def measure(self) -> Site:
        """Call once all points are added."""
        self.area = 0.0
        for pieces in self.squares.values():
            spots = self.spool.get(*(piece.part(0, min(piece.rows, 1000)) for piece in pieces))[
                "point"
            ]
            self.area += 64 * len(np.unique(spots[:, 0] // 8 * 9 + spots[:, 1] // 8))
        return self

    def window(self, centre: np.ndarray, reach: float, share: float) -> Points:
        """A `share` of the points within `reach` of `centre` along x and y, measured from it."""
        low, high = (np.floor((centre[:2] + sign * reach) / SQUARE).astype(int) for sign in (-1, 1))
        keys = [
            key
            for key in product(range(low[0], high[0] + 1), range(low[1], high[1] + 1))
            if key in self.squares
        ]
        pieces = [
            (key, piece.part(0, round(piece.rows * share)))
            for key in keys
            for piece in self.squares[key]
        ]
        if not pieces:
            return Points(
                np.empty((0, 3)), np.empty((0, Attribute.COUNT), np.float32), np.empty(0, np.int64)
            )
        rows = self.spool.get(*(piece for _, piece in pieces))
        corners = np.array([(x * SQUARE, y * SQUARE, self.base) for (x, y), _ in pieces]) - centre
        points = rows["point"] + np.repeat(corners, [piece.rows for _, piece in pieces], axis=0)
        inside = np.maximum(np.abs(points[:, 0]), np.abs(points[:, 1])) < reach
        inside &= (points[:, 0] + centre[0] >= self.span[0]) & (
            points[:, 0] + centre[0] < self.span[1]
        )
        return Points(
            points[inside], rows["attributes"][inside].astype(np.float32), rows["allowed"][inside]
        )

    def labels(self) -> tuple[list[int], np.ndarray]:
        """The kinds of label that teach something, and how many points have each."""
        labels = [label for label in self.anchors if label > 0]
        return labels, np.array([self.counts[label] for label in labels], float)

    def anchor(self, rng: np.random.Generator, balance: float) -> np.ndarray:
        """A labelled point. A kind of label is picked by this power of its count, which favours
        rare ones.
        """
        labels, counts = self.labels()
        return rng.choice(
            self.anchors[
                labels[rng.choice(len(labels), p=counts**balance / (counts**balance).sum())]
            ]
        )

    def cut(self, share: float) -> tuple[Site, Site]:
        """The site without a strip along one side, and that strip with about `share` of
        the labels.
        """
        labels, counts = self.labels()
        along = np.concatenate([self.anchors[label][:, 0] for label in labels])
        kept = np.array([len(self.anchors[label]) for label in labels])
        limit = (
            np.quantile(
                along, 1 - share, weights=np.repeat(counts / kept, kept), method="inverted_cdf"
            )
            - _SLACK
        )
        if limit <= along.min():
            return self, self

        def side(low: float, high: float) -> Site:
            anchors = {
                label: at[(low <= at[:, 0]) & (at[:, 0] < high)]
                for label, at in self.anchors.items()
            }
            anchors = {label: at for label, at in anchors.items() if len(at)}
            return replace(self, anchors=anchors, span=(low, high))

        return side(-np.inf, limit), side(limit, np.inf)
