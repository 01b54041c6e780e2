"""Coarse to fine: each level tells the next finer one where it is worth running the network.

Every point of a level is a *guide* for the finer points around it. No level runs where the one
above is noisy already. The cloud itself, which costs three times as much as all its thinned copies,
is also spared what is flat, or widely rounded. Lengths are in spacings of the guides.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..geometry.knn import closest
from ..geometry.vectors import lengths
from .found import Prediction

GUIDE = np.dtype(
    [("point", "f8", 3), ("reach", "f4"), ("spacing", "f4"), ("noise", "f4"), ("need", "u1")]
)
SKIP, CONTEXT, WANTED = range(3)  # the points near a guide are left out, only looked at, or judged
Predict = Callable[[np.ndarray, np.ndarray | bool], Prediction]  # of points, and which are wanted

_TOO_NOISY = 0.6  # the finer level has 1.5 spacings of noise or more
_NOISE_GROWTH = 4 / 3  # from one level to the next finer, in absolute terms
_WORTH_A_LOOK = 0.04  # the probability of an edge nearby
_TOO_ROUND = 1.6  # a half-width that the finer level cannot resolve
_IN_SIGHT = 2.8  # from an edge, beyond which the finer level would not see it
_ON_RIM = 0.87  # lopsided. Thinning makes a thin plate an open sheet, whose rim shows no edge.
_CONTEXT = 2.0
_REACH = 6.0


def guides_from(
    points: np.ndarray, seen: Prediction, spare_noise: bool, spare_flats: bool
) -> np.ndarray:
    wanted = np.ones(len(points), bool)
    if spare_noise:
        wanted &= seen.noise < _TOO_NOISY * seen.spacing
    if spare_flats:
        by_edge = (seen.nearby > _WORTH_A_LOOK) & (seen.half_width < _TOO_ROUND * seen.spacing)
        by_edge &= lengths(seen.offset) < _IN_SIGHT * seen.spacing
        wanted &= by_edge | (seen.lopsided > _ON_RIM)
    guides = np.zeros(len(points), GUIDE)
    guides["point"] = points
    guides["reach"] = _REACH * seen.spacing
    guides["spacing"] = seen.spacing
    guides["noise"] = seen.noise
    guides["need"] = WANTED
    rest = np.flatnonzero(~wanted)
    limits = _CONTEXT * seen.spacing[rest]
    gaps = closest(points.compress(wanted, 0), points.take(rest, 0), limits.max(initial=0))[0]
    guides["need"][rest] = np.where(gaps < limits, CONTEXT, SKIP)
    return guides


def predict_where_needed(
    points: np.ndarray, guides: np.ndarray | None, predict: Predict
) -> Prediction:
    if guides is None or (guides["need"] == WANTED).all():
        return predict(points, True)
    gaps, nearest = closest(guides["point"], points)
    reach, need, spacing, noise = (
        guides[name].copy().take(nearest) for name in ("reach", "need", "spacing", "noise")
    )
    need[gaps >= reach] = WANTED
    found = Prediction.of_nothing(spacing / 2, noise * _NOISE_GROWTH)
    if (need == WANTED).any():
        shown = np.flatnonzero(need != SKIP)
        is_wanted = need[shown] == WANTED
        seen = predict(points.take(shown, 0), is_wanted)
        wanted = np.flatnonzero(is_wanted)
        rows = shown[wanted]
        for name, values in vars(seen).items():
            getattr(found, name)[rows] = values.take(wanted, 0)
    return found
