"""Estimates of the ground: planes laid under the lowest points of neighbouring columns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..compiled import kernel
from .cells import cells, lowest
from .tensors import compiled_as, neighbours

NEIGHBOURS = 12
_PASSES = 4


@dataclass
class Floor:
    """One estimate, from columns of one size."""

    column: Tensor  # (n,) of each point that it was made from
    row: Tensor  # (c,) the lowest point of each column
    points: Tensor  # (c, 3) those points
    knn: Tensor  # (c, 12) the nearest columns
    # (c, 4) from the lowest point: the plane's height, its two slopes, and the deepest neighbour.
    planes: Tensor

    @classmethod
    def under(cls, points: Tensor, size: float, reach: float, tolerance: float) -> Floor:
        column, count = cells(points, size, flat=True)
        row = lowest(points, column, count, 1.0)
        low = points.index_select(0, row)
        flat = low * low.new_tensor([1, 1, 0])
        knn = within(flat, neighbours(flat, NEIGHBOURS), reach)
        return cls(column, row, low, knn, fit_planes(low, low, knn, tolerance))

    def heights(self, points: Tensor, column: Tensor) -> Tensor:
        """(n, 3) of points in these columns: over the plane, the column's lowest point, and the
        deepest.
        """
        return _heights(points, column, self.points, self.planes)


@kernel
def _compiled_heights(
    points: np.ndarray, column: np.ndarray, low: np.ndarray, planes: np.ndarray
) -> np.ndarray:
    out = np.empty((len(points), 3), np.float32)
    for i in range(len(points)):
        c = np.uint64(column[i])
        x, y, z = points[i, 0] - low[c, 0], points[i, 1] - low[c, 1], points[i, 2] - low[c, 2]
        out[i, 0] = z - planes[c, 0] - x * planes[c, 1] - y * planes[c, 2]
        out[i, 1] = z
        out[i, 2] = z - planes[c, 3]
    return out


@compiled_as(_compiled_heights)
def _heights(points: Tensor, column: Tensor, low: Tensor, planes: Tensor) -> Tensor:
    x, y, z = (points - low[column]).float().T
    height, along_x, along_y, deepest = planes[column].T
    return torch.stack([z - height - x * along_x - y * along_y, z, z - deepest], 1)


@kernel
def _compiled_within(points: np.ndarray, knn: np.ndarray, reach: float) -> np.ndarray:
    out = knn.copy()
    for i in range(len(knn)):
        for t in range(knn.shape[1]):
            j = np.uint32(knn[i, t])
            x = points[j, 0] - points[i, 0]
            y = points[j, 1] - points[i, 1]
            z = points[j, 2] - points[i, 2]
            if x * x + y * y + z * z > reach * reach:
                out[i, t] = knn[i, 0]
    return out


@compiled_as(_compiled_within)
def within(points: Tensor, knn: Tensor, reach: float) -> Tensor:
    """`knn` with the point itself in place of neighbours beyond `reach`, which keeps margins
    bounded.
    """
    return torch.where((points[knn] - points[:, None]).norm(dim=2) <= reach, knn, knn[:, :1])


@kernel
def _compiled_fit_planes(
    anchors: np.ndarray, support: np.ndarray, knn: np.ndarray, tolerance: float
) -> np.ndarray:
    n, k = knn.shape
    out = np.empty((n, 4), np.float32)
    x = np.empty(k)
    y = np.empty(k)
    z = np.empty(k)
    base = np.empty(k)
    for i in range(n):
        spread = 1e-12
        least = np.inf
        second = np.inf
        for t in range(k):
            j = np.uint32(knn[i, t])
            x[t] = support[j, 0] - anchors[i, 0]
            y[t] = support[j, 1] - anchors[i, 1]
            z[t] = support[j, 2] - anchors[i, 2]
            spread += (x[t] * x[t] + y[t] * y[t]) / k
            least, second = min(least, z[t]), min(second, max(least, z[t]))
        for t in range(k):
            alone = second - z[t] > np.sqrt(spread) + 4 * tolerance
            base[t] = (1e-6 if alone else 1.0) / (0.3 + (x[t] * x[t] + y[t] * y[t]) / spread)
        height = 0.0
        a = 0.0
        b = 0.0
        per = 0.0
        for _ in range(_PASSES):
            sw = sx = sy = sz = xx = xy = yy = xz = yz = 0.0
            for t in range(k):
                above = max(z[t] - height - a * x[t] - b * y[t], 0.0) * per
                w = base[t] / (1 + above * above)
                sw = sw + w
                sx = sx + w * x[t]
                sy = sy + w * y[t]
                sz = sz + w * z[t]
                xx, xy, yy = xx + w * x[t] * x[t], xy + w * x[t] * y[t], yy + w * y[t] * y[t]
                xz, yz = xz + w * x[t] * z[t], yz + w * y[t] * z[t]
            sx, sy, sz, ridge = sx / sw, sy / sw, sz / sw, 0.01 * spread
            xx = xx / sw - sx * sx + ridge
            xy = xy / sw - sx * sy
            yy = yy / sw - sy * sy + ridge
            xz, yz, determinant = xz / sw - sx * sz, yz / sw - sy * sz, xx * yy - xy * xy
            a, b = (xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant
            height = sz - a * sx - b * sy
            per = 1 / tolerance
        out[i, 0] = height
        out[i, 1] = a
        out[i, 2] = b
        out[i, 3] = least
    return out


@compiled_as(_compiled_fit_planes)
def fit_planes(anchors: Tensor, support: Tensor, knn: Tensor, tolerance: float) -> Tensor:
    """A plane at each anchor through its `knn` rows of `support`, as in `Floor.planes`. Points more
    than `tolerance` above it count less with each pass, and a lone point far below the rest hardly
    counts.
    """
    x, y, z = (support[knn] - anchors[:, None]).unbind(2)
    spread = (x * x + y * y).mean(1, keepdim=True) + 1e-12
    least, second = z.topk(2, largest=False).values.split(1, 1)
    base = torch.where(second - z > spread.sqrt() + 4 * tolerance, 1e-6, 1.0) / (
        0.3 + (x * x + y * y) / spread
    )
    above = torch.zeros_like(z)
    for _ in range(_PASSES):
        w = base / (1 + above.square())
        w = w / w.sum(1, keepdim=True)
        sx, sy, sz = ((w * v).sum(1, keepdim=True) for v in (x, y, z))
        u, v = x - sx, y - sy
        xx, xy, yy, xz, yz = (
            (w * p * q).sum(1, keepdim=True) for p, q in ((u, u), (u, v), (v, v), (u, z), (v, z))
        )
        xx, yy = xx + 0.01 * spread, yy + 0.01 * spread
        a, b = (xz * yy - yz * xy) / (xx * yy - xy * xy), (yz * xx - xz * xy) / (xx * yy - xy * xy)
        height = sz - a * sx - b * sy
        above = (z - height - a * x - b * y).clamp(min=0) / tolerance
    return torch.cat([height, a, b, least], 1).float()
