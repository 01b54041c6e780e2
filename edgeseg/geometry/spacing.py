"""A first estimate of each point's spacing, and a ring of neighbours beyond its nearest."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..compiled import kernel
from ..compiled.lanes import LANES, dot, lane_numbers, larger, single, smaller, sqrt, where
from ..compiled.memory import aligned, gather, load, offsets, store
from .knn import nearest
from .moments import average
from .tree import Tree, build_tree

NEIGHBOURS = 32
INNER, OUTER = slice(0, 16), slice(16, 32)  # of them
_RANKS = (1, 2, 4, 8, 16, 24, 31)  # of those whose distances are kept
_FARTHEST = 1e15  # in typical neighbourhoods, so that squares stay finite in float32
_KEPT = len(_RANKS)


@dataclass
class Neighbourhoods:
    points: np.ndarray  # (m, 4) the distinct points in spatial order, `aligned` over `scale`
    scale: float  # keeps squared lengths within float32, whatever the file's unit
    inverse: np.ndarray  # (n,) each input point's row
    knn: np.ndarray  # (m, 32) nearest first, out to about 3 spacings
    far: np.ndarray  # (m, 16) the farthest points two steps away: a ring at about 6 spacings
    radii: np.ndarray  # (7, m) the distances to some of the nearest
    # (3, m) the log of the spacing: the point's own, its neighbours', and that around the ring.
    log_spacings: np.ndarray

    @classmethod
    def of(cls, cloud: np.ndarray) -> Neighbourhoods:
        """`cloud` is (n, 3), finite, with n > 0."""
        return cls.in_tree(build_tree(cloud))

    @classmethod
    def in_tree(cls, tree: Tree) -> Neighbourhoods:
        knn = nearest(tree, NEIGHBOURS)
        typical = np.median(np.abs(tree.points[::64] - tree.points[knn[::64, -1]]).max(1))
        scale = 2.0 ** math.frexp(typical)[1]
        points = aligned(tree.points, scale)
        radii, far = _rings(points, knn)
        # The k-th neighbour closes a disc of about k spacings squared. Averaging steadies that.
        own = np.log(np.square(radii[4:]).mean(0) * (math.pi / 23.5) + 1e-30) / 2
        local = (NEIGHBOURS * average(own, knn) - own) / (NEIGHBOURS - 1)
        log_spacings = np.stack([own, local, average(local, far)])
        return cls(points, scale, tree.inverse, knn, far, radii, log_spacings)

    @property
    def unit(self) -> np.ndarray:
        """(m,) the steadiest estimate of the spacing."""
        return np.exp(self.log_spacings[-1])


@kernel
def _rings(points: np.ndarray, knn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n = len(points)
    radii = np.empty((_KEPT, n), np.float32)
    own_radii = np.empty(LANES, np.float32)
    far = np.empty((n, LANES), np.int32)
    ends = np.empty((n, 8), np.int32)  # these are looked up so often that they had better lie close
    for i in range(np.uint64(n)):
        for column in range(8):
            ends[i, column] = knn[i, NEIGHBOURS - 8 + column]
    two_steps = np.empty((6, LANES), np.int32)
    for i in range(np.uint64(n)):
        store(two_steps, 0, gather(ends, knn, i, OUTER, 8)[2:])
        steps = offsets(points, knn, i, _RANKS, i)
        store(own_radii, 0, smaller(sqrt(dot(steps, steps)), _FARTHEST))
        for row in range(_KEPT):
            radii[row, i] = own_radii[row]
        longest = single(-1)
        farthest = lane_numbers()
        for row in range(len(two_steps)):
            steps = offsets(points, two_steps, row, INNER, i)
            squares = dot(steps, steps)
            farthest = where(squares > longest * 1.0001, load(two_steps, row * LANES), farthest)
            longest = larger(squares, longest)
        store(far, np.int64(i) * LANES, farthest)
    return radii, far
