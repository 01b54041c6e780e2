"""Estimates of the ground: planes laid under the lowest points of neighbouring columns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..compiled import inlined, kernel
from ..compiled.lanes import (
    LANES,
    Lanes,
    dot,
    larger,
    row_sum,
    single,
    sort_rows,
    sqrt,
    stack,
    where,
)
from ..compiled.memory import aligned, load_block, offsets, store_block, store_rows
from .cells import columns, lowest
from .knn import nearest
from .tree import build_tree

NEIGHBOURS = 12
AROUND = slice(0, NEIGHBOURS)
IN_PLAN = np.array([1.0, 1.0, 0.0])
_PASSES = 4


class Floor(NamedTuple):
    """One estimate, from columns of one size."""

    column: np.ndarray  # (n,) of each point that it was made from
    row: np.ndarray  # (c,) the lowest point of each column
    points: np.ndarray  # (c, 3) those points
    knn: np.ndarray  # (c, 12) the nearest columns
    # (c, 4) from the lowest point: the plane's height, its two slopes, and the deepest neighbour.
    planes: np.ndarray

    @classmethod
    def under(cls, points: np.ndarray, size: float, reach: float, tolerance: float) -> Floor:
        column, count = columns(points, size)
        row = lowest(points, column, count, 1.0)
        tree = build_tree(points.take(row, 0) * IN_PLAN)
        row = row.take(tree.first_rows())
        low = points.take(row, 0)
        knn = within(tree.points, nearest(tree, NEIGHBOURS), reach)
        planes = fit_planes(aligned(low, 1.0), knn, tolerance)
        return cls(tree.inverse.take(column), row, low, knn, planes)

    def heights(self, points: np.ndarray, column: np.ndarray) -> np.ndarray:
        """(3, n) of points in these columns: over the plane, the column's lowest point, and the
        deepest.
        """
        return heights_over(points, column, self.points, self.planes)

    @property
    def slopes(self) -> np.ndarray:
        return np.sqrt(self.planes[:, 1] ** 2 + self.planes[:, 2] ** 2)


@inlined
def three_heights(
    points: np.ndarray, i: int, anchors: np.ndarray, planes: np.ndarray, column: int
) -> tuple[float, float, float]:
    c = np.uint32(column)
    x = points[i, 0] - anchors[c, 0]
    y = points[i, 1] - anchors[c, 1]
    z = points[i, 2] - anchors[c, 2]
    return z - planes[c, 0] - x * planes[c, 1] - y * planes[c, 2], z, z - planes[c, 3]


@kernel
def heights_over(
    points: np.ndarray, column: np.ndarray, anchors: np.ndarray, planes: np.ndarray
) -> np.ndarray:
    out = np.empty((3, len(points)), np.float32)
    for i in range(np.uint64(len(points))):
        out[0, i], out[1, i], out[2, i] = three_heights(points, i, anchors, planes, column[i])
    return out


@kernel
def within(points: np.ndarray, knn: np.ndarray, reach: float) -> np.ndarray:
    """Put the point itself in place of neighbours beyond `reach`, so that margins are bounded."""
    for i in range(len(knn)):
        for rank in range(knn.shape[1] - 1, 0, -1):
            j = np.uint32(knn[i, rank])
            x = points[j, 0] - points[i, 0]
            y = points[j, 1] - points[i, 1]
            z = points[j, 2] - points[i, 2]
            square = x * x + y * y + z * z
            if square > reach * reach:
                knn[i, rank] = knn[i, 0]
            # The order is a little skewed, and where points are few the row ends with its own.
            elif 0 < square < 0.998 * reach * reach:
                break
    return knn


@kernel
def fit_planes(points: np.ndarray, knn: np.ndarray, tolerance: float) -> np.ndarray:
    """A plane, as in `Floor.planes`, at each of the first `aligned` points through its 12 `knn`."""
    n = len(knn)
    out = np.empty((n, 4), np.float32)
    steps = np.empty((3, LANES * LANES), np.float32)
    by_axis = steps.reshape(3, LANES, LANES)
    for first in range(0, n, LANES):
        for lane in range(LANES):
            i = min(first + lane, n - 1)
            store_rows(steps, lane * LANES, offsets(points, knn, i, AROUND, i))
        x, y = load_block(by_axis[0], 0, LANES)[AROUND], load_block(by_axis[1], 0, LANES)[AROUND]
        store_block(out, first, _plane(x, y, load_block(by_axis[2], 0, LANES)[AROUND], tolerance))
    return out


@inlined
def _plane(x: Lanes, y: Lanes, z: Lanes, tolerance: float) -> Lanes:
    """A row for each neighbour. Points more than `tolerance` above the plane count less with each
    pass, and a lone point far below the rest hardly counts.
    """
    radius = sqrt(row_sum(x * x + y * y) * (1 / NEIGHBOURS) + 1e-12)
    x, y = x * (1 / radius), y * (1 / radius)  # or float32 might overflow
    rising = sort_rows(stack(z, np.inf, np.inf, np.inf, np.inf), 1)
    is_alone = rising[1] - z > radius + 4 * tolerance
    base = where(is_alone, single(1e-6), 1) / (0.3 + x * x + y * y)
    weights = base
    height = along_x = along_y = single(0)
    for _ in range(_PASSES):
        weights *= 1 / row_sum(weights)
        centre = stack(dot(weights, x), dot(weights, y), dot(weights, z))
        u, v = x - centre[0], y - centre[1]
        xx = dot(weights * u, u) + 0.01
        yy = dot(weights * v, v) + 0.01
        xy = dot(weights * u, v)
        xz, yz = dot(weights * u, z - centre[2]), dot(weights * v, z - centre[2])
        determinant = xx * yy - xy * xy
        along_x, along_y = (xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant
        height = centre[2] - along_x * centre[0] - along_y * centre[1]
        above = larger(z - height - along_x * x - along_y * y, 0) * (1 / tolerance)
        weights = base / (1 + above * above)
    return stack(height, along_x / radius, along_y / radius, rising[0])
