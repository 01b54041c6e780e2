"""What a node of a pyramid knows of each of its neighbours. Lengths are in voxels."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..compiled import inlined, kernel
from ..compiled.lanes import Lanes, clip, dot, lane_sum, sqrt, stack
from ..compiled.memory import aligned, broadcast, gather, offsets, store_first
from .floors import AROUND, NEIGHBOURS
from .node_features import in_plan

PAIR = 8  # figures for each pair of nodes
LARGEST_PAIR = 6  # of those; only the offset to a lone neighbour can be larger


class Pairs(NamedTuple):
    """What the figures are made from, which takes far less room than they do."""

    points: np.ndarray  # (m, 4) `aligned`
    planes: np.ndarray  # (m, 4) each node's normal, and a height
    knn: np.ndarray  # (m, 12)
    size: float  # of the nodes

    @classmethod
    def of(
        cls,
        points: np.ndarray,
        knn: np.ndarray,
        normals: np.ndarray,
        heights: np.ndarray,
        size: float,
    ) -> Pairs:
        planes = np.empty((len(points), 4), np.float32)
        planes[:, :3] = normals
        planes[:, 3] = heights - np.median(heights[::16])  # so that float32 will do
        return cls(aligned(points, 1.0), planes, knn, float(size))


@inlined
def figures_of_row(pairs: Pairs, i: int) -> Lanes:
    """For each neighbour: its offset, its rise again at a finer scale, its horizontal distance,
    each one's height over the other's plane, and the difference in their heights.
    """
    points, planes, knn, size = pairs
    step = offsets(points, knn, i, AROUND, i)
    own, theirs = broadcast(planes, 4 * i, 4), gather(planes, knn, i, AROUND, 4)
    across = in_plan(step)
    per = np.float32(1) / np.float32(0.5 * size + 0.6 / NEIGHBOURS * lane_sum(across))
    rises = stack(step[2], dot(step, own[:3]), dot(step, theirs[:3]), theirs[3] - own[3])
    rises = stack(step[2] * per, rises * (4 / size))
    rises = clip(rises / sqrt(abs(rises) + 0.25), LARGEST_PAIR)
    return stack(step[:2] * per, rises[:2], across * per, rises[2:])


@kernel
def all_figures(pairs: Pairs) -> np.ndarray:
    """(m, 8, 12)."""
    out = np.empty((len(pairs.knn), PAIR, NEIGHBOURS), np.float32)
    for i in range(len(out)):
        store_first(out, i * PAIR * NEIGHBOURS, figures_of_row(pairs, i), NEIGHBOURS)
    return out
