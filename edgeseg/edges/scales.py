"""Choosing, place by place, the scale at which an edge shows best.

The network looks at the cloud (level 0) and at ever thinner copies of it. A rounded or noisy edge
looks sharp at some level, and the points there *vote* for where it runs. The finest level that
resolves an edge has the last word, so fine and coarse edges can lie side by side.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..cloud import joined, take
from ..geometry.knn import closest, neighbours_of_all
from ..geometry.moments import average, main_directions, moments
from ..geometry.thinning import OWN_ROUNDING, RIVALS
from ..geometry.vectors import dot, lengths
from .found import REACH, Edges, Prediction
from .guides import guides_from

VOTE = np.dtype(
    [
        ("point", "f8", 3),  # on the edge
        ("tangent", "f4", 3),
        ("level", "u1"),
        ("resolved", "?"),  # sharp and quiet enough at its level that no coarser one can do better
        ("rounded", "?"),
        ("score", "f4"),
        ("spacing", "f4"),  # of its level
        ("radius", "f4"),  # of the rounding
        ("band", "f4"),  # how far from the edge the points lie on it
        ("reach", "f4"),
    ]
)

# In spacings of the level.
# Noise up to which a level resolves edges, and beyond which it is deaf.
_QUIET = 0.7
_HOPELESS = 1.5
_NEEDS_COPIES = 2.3  # noise under which sharp creases are placed better without thinned copies
# Half-widths from which an edge is rounded, and is left to the next level.
_SHARP = 0.9
_TIGHT = 2.0
_SMOOTHED = 0.14  # what is left of noise that was too much for the finer level
_NARROWEST_BAND = 0.75  # the votes are no more exact than this asks for
_SAME_EDGE = 1.8  # how far apart two levels may put one edge, in spacings of the coarser
_ABREAST = 0.8  # and how far apart along it two votes are still for the same stretch

_WORTH_SPARING = 100_000  # points. In fewer, thinning hides small features, and saves no time.
_NARROWEST_FACE = 2.5  # in half-widths of the rounding
_PEERS = 10  # votes that are averaged, and that give the edge's direction
_FEWEST_POINTS = 2500  # in the thinnest copy: with fewer, a part's faces are too small to see
# A bend that is wide for the whole object is a form, not an edge. The limit is so many times the
# rounding of its tighter edges, within these shares of the root of its area.
_UNUSUAL = 2.0
_TIGHTER = 0.25
_WIDEST = (0.022, 0.05)


@dataclass(frozen=True)
class Scales:
    """Which levels are looked at, and what counts as an edge there."""

    levels: int
    count: int  # of points at level 0
    rounding: float | None  # the largest radius; None takes what is tight beside its faces
    noise: float  # of its noisier parts, in spacings

    @classmethod
    def choose(cls, count: int, most_levels: int, rounding: float | None, noise: float) -> Scales:
        fewest = _FEWEST_POINTS if rounding is None else _FEWEST_POINTS / RIVALS
        levels = 1 + int(math.log(max(count / fewest, 1), RIVALS))
        if rounding == 0:  # only as many as it takes to get the noise down
            levels = (
                1
                if noise < _NEEDS_COPIES
                else min(levels, 1 + math.ceil(math.log2(noise / _QUIET)))
            )
        return cls(min(levels, most_levels), count, rounding, noise)

    def has_guides(self, level: int) -> bool:
        """Whether it can spare the next finer level anything."""
        return any(self._spares(level))

    def guides(self, points: np.ndarray, seen: Prediction, level: int) -> np.ndarray:
        return guides_from(points, seen, *self._spares(level))

    def _spares(self, level: int) -> tuple[bool, bool]:
        """Noise, and flats. To a thinned copy, a thin wall may look like noise, so the noise that
        was measured has to agree.
        """
        return self.noise > 0.6 * 2**level, level == 1 and self.count > _WORTH_SPARING

    def votes(
        self, points: np.ndarray, seen: Prediction, level: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows of `points` that vote, and their votes."""
        rows = np.flatnonzero((seen.bend_score > 0.5) & ~seen.border)
        if len(rows) < _PEERS:
            return rows[:0], np.empty(0, VOTE)
        spacing = seen.spacing[rows]
        spots = points.take(rows, 0) + seen.offset.take(rows, 0)
        peers = neighbours_of_all(spots, _PEERS)
        measures = (
            np.c_[seen.half_width[rows], seen.radius[rows], seen.noise[rows]] / spacing[:, None]
        )
        seen_width, radius, noise = average(measures.astype(np.float32), peers).T
        half_width = np.sqrt((seen_width**2 - OWN_ROUNDING**2 * (level > 0)).clip(0))

        votes = np.zeros(len(rows), VOTE)
        votes["point"] = spots
        votes["tangent"] = main_directions(moments(spots, peers))
        votes["level"] = level
        votes["resolved"] = (noise < _QUIET) & (seen_width < _TIGHT)
        votes["rounded"] = half_width > _SHARP
        votes["score"] = seen.bend_score[rows]
        votes["spacing"] = spacing
        # The network's radius runs high on wide roundings. The half-width is surer, and is the
        # radius of a square edge.
        votes["radius"] = np.sqrt(radius.clip(0) * half_width) * spacing
        votes["band"] = np.hypot(half_width, _NARROWEST_BAND * (level > 0)) * spacing
        votes["reach"] = REACH * spacing

        # A lone vote is a slip.
        is_valid = lengths(spots[peers[:, _PEERS // 2]] - spots) < 2 * spacing
        is_valid &= (noise < _HOPELESS) | (level == self.levels - 1)
        if level:  # else the finer level resolves it, or sees that it is something else
            is_valid &= (noise > _SMOOTHED) | (half_width > _TIGHT / 2)
        if self.rounding is None:
            size = math.sqrt(self.count / RIVALS**level)
            # At the cloud's own scale, a shallow crease under noise seems to have a wide radius.
            extent = np.maximum(half_width, votes["radius"] / spacing * (level > 0))
            usual = np.quantile(extent, _TIGHTER)
            widest = np.clip(_UNUSUAL * usual, _WIDEST[0] * size, _WIDEST[1] * size)
            is_valid &= extent < (widest if level else max(widest, _TIGHT))
        else:
            may_be_sharp = ~votes["rounded"] & ((level == 0) | (noise > _SMOOTHED))
            is_valid &= may_be_sharp | (votes["radius"] <= self.rounding)
        return rows[is_valid], take(votes, is_valid)

    def edges(
        self, points: np.ndarray, seen: Prediction, coarser: np.ndarray | None, width: float
    ) -> Edges:
        """The final word on points of level 0, given the votes of the other levels around them."""
        found = Edges(
            edge=np.zeros(len(points), np.uint8),
            score=seen.score.copy(),
            distance=seen.distance.copy(),
            offset=seen.offset.copy(),
            spacing=seen.spacing,
            border=seen.border,
            scale=seen.spacing.copy(),
            rounding=np.zeros_like(seen.spacing),
        )
        if self.levels > 1 or self.rounding != 0:
            own = self.votes(points, seen, 0)[1]
            if self.levels > 1:
                found.score[seen.noise > _HOPELESS * seen.spacing] = 0
            votes = _winners(own if coarser is None else joined([own, coarser]))
            _mark_bands(
                points, seen, found, take(votes, (votes["level"] > 0) | votes["rounded"]), width
            )
        found.edge = (found.score > 0.5).astype(np.uint8)
        found.border = (seen.border & (found.edge == 0)).astype(np.uint8)
        return found


def _winners(votes: np.ndarray) -> np.ndarray:
    """A resolved vote beats the coarser ones beside it. One that is not resolved loses to them."""
    wins = np.ones(len(votes), bool)
    for level in np.unique(votes["level"])[1:]:
        own = np.flatnonzero(votes["level"] == level)
        finer = (votes["level"] < level) & wins
        resolved = votes["point"][finer & votes["resolved"]]
        if len(resolved):
            nearest = closest(resolved, votes["point"][own])[1]
            # Beside a finer edge, a coarse one is the same, or is wide for the face between them.
            face = np.maximum(
                _SAME_EDGE, _NARROWEST_FACE * votes["band"][own] / votes["spacing"][own]
            )
            wins[own] = _majority(~_are_abreast(resolved[nearest], votes[own], face), votes[own])
        own = own[wins[own]]
        vague = np.flatnonzero(finer & ~votes["resolved"])
        if len(own) and len(vague):
            nearest = closest(votes["point"][own], votes["point"][vague])[1]
            wins[vague] = ~_are_abreast(votes["point"][vague], votes[own[nearest]], _SAME_EDGE)
    return take(votes, wins)


def _majority(wins: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """A vote wins only along with most of those around it."""
    points = votes["point"].copy()
    peers = neighbours_of_all(points, 2 * _PEERS)
    is_near = lengths(points.take(peers, 0) - points[:, None]) < votes["reach"][:, None]
    return wins & ((wins[peers] & is_near).mean(1) > 0.5)


def _are_abreast(spots: np.ndarray, votes: np.ndarray, within: np.ndarray | float) -> np.ndarray:
    steps = (spots - votes["point"]) / votes["spacing"][:, None]
    return (lengths(steps) < within) & (np.abs(dot(steps, votes["tangent"])) < _ABREAST)


def _mark_bands(
    points: np.ndarray, seen: Prediction, found: Edges, votes: np.ndarray, width: float
) -> None:
    """Let the points near `votes` take their word, unless they clearly see a crease of
    their own.
    """
    keeps_own = (
        (seen.noise < _QUIET * seen.spacing)
        & (seen.score > 0.5)
        & (seen.half_width < _SHARP * seen.spacing)
    )
    best = np.full(len(points), np.inf)  # the distance to a vote, in widths of its band
    for level in np.unique(votes["level"]):
        some = take(votes, votes["level"] == level)
        gaps, nearest = closest(some["point"], points, some["reach"].max())
        rows = np.flatnonzero(np.isfinite(gaps) & ~keeps_own)
        rows = rows[gaps[rows] < some["reach"][nearest[rows]]]
        vote = take(some, nearest[rows])
        steps = vote["point"] - points.take(rows, 0)
        slack = 0.5 * vote["spacing"]  # the edge runs on between the votes
        along = np.clip(dot(steps, vote["tangent"]), -slack, slack)
        distance = lengths(steps - along[:, None] * vote["tangent"])
        depth = distance / np.maximum(vote["band"], width * seen.spacing[rows])

        is_better = (depth < best[rows]) & ((depth < 2) | (found.score[rows] <= 0.5))
        is_better &= (
            (depth < 1)
            | (distance < found.distance[rows])
            | (found.distance[rows] > 0.9 * REACH * seen.spacing[rows])
            | (found.score[rows] > 0.5)
        )
        rows, vote, depth = rows[is_better], take(vote, is_better), depth[is_better]
        best[rows] = depth
        confidence = vote["score"] - 0.5
        found.score[rows] = 0.5 + np.where(depth < 1, confidence, 0.5) * np.tanh(4 * (1 - depth))
        found.distance[rows] = distance[is_better]
        found.scale[rows] = vote["spacing"]
        found.rounding[rows] = vote["radius"]
        moves = (depth < 1) | ~seen.border[rows]
        found.offset[rows[moves]] = steps[is_better][moves]
