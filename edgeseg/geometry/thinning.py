"""Thinning a cloud to a quarter of its points, which doubles its spacing and smooths its noise.

There is no grid, so no direction is favoured. Each point draws a lot from its coordinates, so
neither the order of the points nor the chunk that they fall in matters.
"""

from __future__ import annotations

import numpy as np

from ..compiled import kernel
from .cells import least
from .knn import nearest
from .tree import build_tree

RIVALS = 4  # a point is kept if it has the lowest lot among this many, itself included
SMOOTHED_OVER = 16  # neighbours, to whose mean it moves
# Smoothing rounds a sharp crease. This is the half-width of that rounding, in the thinned spacing.
OWN_ROUNDING = 0.85


@kernel
def position_hashes(points: np.ndarray) -> np.ndarray:
    """For each point, a number from 0 to 1 that depends on its coordinates alone."""
    lots = np.empty(len(points))
    for i in range(len(points)):
        mixed = np.uint64(1)
        for axis in range(3):
            bits = np.float64(points[i, axis] + 0.0).view(np.uint64)
            mixed = (mixed ^ bits) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
            mixed ^= mixed >> np.uint64(32)
        lots[i] = (mixed >> np.uint64(11)) * 2.0**-53
    return lots


def thin(points: np.ndarray, lots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are kept, in spatial order, and for each the (k, 16) rows that it is the mean
    of. Of exact duplicates, only that with the lowest lot counts.
    """
    tree = build_tree(points)
    row_of = least(lots, tree.inverse, len(tree.points))
    knn = nearest(tree, SMOOTHED_OVER)
    groups = _groups_of_winners(lots.take(row_of), knn, row_of)
    return groups[:, 0], groups


@kernel
def _groups_of_winners(lots: np.ndarray, knn: np.ndarray, row_of: np.ndarray) -> np.ndarray:
    winners = np.empty(len(knn) + 1, np.uint32)
    count = 0
    for i in range(np.uint64(len(knn))):
        wins = True
        for rank in range(1, RIVALS):
            wins &= lots[i] <= lots[np.uint32(knn[i, rank])]
        winners[count] = i
        count += wins
    groups = np.empty((count, SMOOTHED_OVER), np.int32)
    for number in range(np.uint64(count)):
        for rank in range(SMOOTHED_OVER):
            groups[number, rank] = row_of[np.uint32(knn[winners[number], rank])]
    return groups


@kernel
def means(vectors: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(k, 3) the mean of each row of `groups`, summed from its first member so as to keep all
    digits.
    """
    out = np.empty((len(groups), 3))
    size = groups.shape[1]
    for i in range(np.uint64(len(groups))):
        first = np.uint32(groups[i, 0])
        x = y = z = 0.0
        for member in range(np.uint64(size)):
            j = np.uint32(groups[i, member])
            x += vectors[j, 0] - vectors[first, 0]
            y += vectors[j, 1] - vectors[first, 1]
            z += vectors[j, 2] - vectors[first, 2]
        for axis, total in enumerate((x, y, z)):
            out[i, axis] = vectors[first, axis] + total / size
    return out
