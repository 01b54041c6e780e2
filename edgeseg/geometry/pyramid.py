"""A scene at eight scales: voxels for what stands near a point, and columns for the land around it.

Lengths here are in voxels, so one network shape serves landscapes and rooms. The columns come from
an *overview*, a few figures for each square of 4 x 4 voxels. Overviews of separate chunks merge
exactly, so a chunk sees hundreds of voxels past its border without holding the points there.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..columns import Attribute, ColumnFeature, Overview, PointFeature
from ..compiled import kernel
from .cells import cells, group, lowest, mean, sizes, total
from .floors import NEIGHBOURS, Floor, within
from .tensors import compiled_as, eigen, moments, sorted_neighbours

VOXEL_FEATURES = 48
PAIR = 8  # figures for each pair of neighbours
VOXEL_SIZES, COLUMN_SIZES = (1, 2, 4, 8), (8, 16, 32, 64)
OVERVIEW = 240  # voxels: how far a network looks at overviews
_SQUARE = 4
_FLOOR_SIZES = (1, 2, 4)
_REACH = 24  # to a neighbour, at most, where the points are sparse


@dataclass
class Level:
    features: Tensor  # (m, f)
    knn: Tensor  # (m, 12)
    pairs: Tensor  # (m, 8, 12)
    owner: Tensor  # the node here of each node one level finer


@dataclass
class Pyramid:
    inverse: Tensor  # (n,) each input point's row among the distinct ones
    points: Tensor  # (p, 3) the distinct points
    features: Tensor  # (p, 24)
    voxels: list[Level]
    columns: list[Level]
    column_of_voxel: list[Tensor]  # for each level of voxels, their finest columns
    ground: Floor  # of the finest columns

    @classmethod
    def of(cls, points: Tensor, attributes: Tensor, overview: Tensor | None = None) -> Pyramid:
        """`overview` covers these points and their surroundings; without one, they are all there
        is.
        """
        inverse, points, attributes = distinct(points, attributes)
        squares = merge(as_overview(points, attributes) if overview is None else overview)
        lowest_points = squares[:, Overview.LOWEST]
        floors = [Floor.under(lowest_points, size, 4 * size, 0.04 * size) for size in COLUMN_SIZES]
        features, square_of_point = _point_features(points, attributes, squares, floors[0])
        voxels, column_of_voxel = _voxels(points, features, square_of_point, floors)
        columns = _columns(squares, floors)
        return cls(inverse, points, features, voxels, columns, column_of_voxel, floors[0])


def _point_features(
    points: Tensor, attributes: Tensor, squares: Tensor, ground: Floor
) -> tuple[Tensor, Tensor]:
    """The features of each point, but for its offset in its voxel; and its square of
    the overview.
    """
    heights = []
    column_of_point = torch.arange(len(points), device=points.device)
    lowest_points = points
    for size in _FLOOR_SIZES:
        floor = Floor.under(lowest_points, size, _REACH, 0.06 + 0.03 * size)
        column_of_point = floor.column.index_select(0, column_of_point)
        lowest_points = floor.points
        heights.append(floor.heights(points, column_of_point))
    square = _square_of(lowest_points, squares).index_select(0, column_of_point)
    heights.append(ground.heights(points, ground.column.index_select(0, square)))
    heights.append(
        (squares[:, Overview.TOP].index_select(0, square) - points[:, 2]).float()[:, None]
    )

    features = attributes.new_zeros(len(points), PointFeature.COUNT)
    features[:, PointFeature.HEIGHTS] = log_scaled(torch.cat(heights, 1))
    features[:, PointFeature.ATTRIBUTES] = attributes
    return features, square


def _voxels(
    points: Tensor, point_features: Tensor, square: Tensor, floors: list[Floor]
) -> tuple[list[Level], list[Tensor]]:
    """The levels of voxels, and each voxel's finest column. Fills in the points' offsets in their
    voxels.
    """
    levels = []
    column_of_voxel = []
    centres = points
    inherited = point_features[:, PointFeature.INHERITED]
    point_counts = torch.ones_like(inherited[:, :1])
    slopes = floors[0].planes[:, 1:3].norm(dim=1, keepdim=True)
    for size in VOXEL_SIZES:
        finer = centres
        owner, count = cells(finer, size)
        centres, order, knn = sorted_neighbours(mean(finer, owner, count), NEIGHBOURS)
        owner = order.long().index_select(0, owner)
        count = len(centres)
        knn = within(centres, knn, _REACH + 2 * size)

        inherited = mean(inherited, owner, count)
        point_counts = total(point_counts, owner, count)
        square = square.index_select(0, lowest(finer, owner, count, 1.0))
        column = floors[0].column.index_select(0, square)
        heights = [
            floor.heights(centres, floor.column.index_select(0, square))[:, ::2] for floor in floors
        ]
        shape, calm, normals = _shape(centres, knn, size)

        offsets = (finer - centres.index_select(0, owner)).float() / size
        off_plane = (offsets * normals.index_select(0, owner)).sum(1, keepdim=True)
        offsets = torch.cat([offsets[:, 2:], off_plane], 1)
        if size == 1:
            point_features[:, PointFeature.OFFSET_IN_VOXEL] = log_scaled(2 * offsets)

        features = [
            inherited,
            log_scaled(torch.cat([*heights, slopes.index_select(0, column)], 1)),
            shape,
            log_scaled(2 * mean(offsets.square(), owner, count).sqrt()),
            point_counts.log() / 2 - size / 4,
            sizes(owner, count).log() / 2,
            calm,
        ]
        geometry = pairs(centres, knn, normals, heights[0][:, 0], float(size))
        levels.append(Level(_padded(features, VOXEL_FEATURES), knn, geometry, owner))
        column_of_voxel.append(column)
    return levels, column_of_voxel


def distinct(points: Tensor, attributes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each point's row, and the points and mean attributes that are left once duplicates are
    merged.
    """
    inverse, first = group((points + 0.0).view(torch.int64))
    if len(first) == len(points) and points.is_cpu and bool((first.diff() > 0).all()):
        return inverse, points, attributes
    return inverse, points.index_select(0, first), mean(attributes, inverse, len(first))


def as_overview(points: Tensor, attributes: Tensor) -> Tensor:
    """Distinct points as rows yet to be merged: the lowest point, the top, a count, and sums of
    four attributes.
    """
    return torch.cat(
        [
            points,
            points[:, 2:],
            torch.ones_like(points[:, :1]),
            attributes[:, Attribute.IN_OVERVIEW].double(),
        ],
        1,
    )


def merge(rows: Tensor) -> Tensor:
    """One row of overview for each square."""
    points = rows[:, Overview.LOWEST].contiguous()
    ids, count = cells(points, _SQUARE, flat=True)
    top = rows.new_full((count,), -torch.inf).scatter_reduce_(0, ids, rows[:, Overview.TOP], "amax")
    return torch.cat(
        [
            points[lowest(points, ids, count, 1.0)],
            top[:, None],
            total(rows[:, Overview.SUMS], ids, count),
        ],
        1,
    )


def log_scaled(heights: Tensor) -> Tensor:
    """Keeps a tenth of a voxel and a hundred voxels apart, within the range that a
    network likes.
    """
    return heights.abs().mul_(6).log1p_().copysign_(heights).mul_(0.5)


def _square_of(points: Tensor, squares: Tensor) -> Tensor:
    ids, count = cells(torch.cat([squares[:, Overview.LOWEST], points]), _SQUARE, flat=True)
    row = ids.new_zeros(count)
    row[ids[: len(squares)]] = torch.arange(len(squares), device=ids.device)
    return row[ids[len(squares) :]]


def _padded(columns: list[Tensor], width: int) -> Tensor:
    columns.append(
        columns[0].new_zeros(len(columns[0]), width - sum(column.shape[1] for column in columns))
    )
    return torch.cat(columns, 1).clamp_(-8, 8)


def _shape(points: Tensor, knn: Tensor, size: float) -> tuple[Tensor, Tensor, Tensor]:
    """(m, 8) figures of each neighbourhood's shape, (m, 2) of how calm it is, and its (m, 3) upward
    normal. Calm is roughness and tilt as logarithms: water differs from a field by centimetres and
    thousandths.
    """
    moment = moments(points, knn)
    values, normals = eigen(moment)
    normals = (normals * torch.ones_like(normals[2]).copysign(normals[2])).T.contiguous()
    extent = values.sum(0).sqrt() + 1e-3
    spread = values.sqrt() / extent
    centre = moment[:, :3].T / extent
    figures = [
        (spread[0] + 0.01).log() / 2 + 1,
        3 * spread[0],
        4 * spread[1] - 2,
        (extent / size).log(),
        2 * normals[:, 2] - 1,
    ]
    figures += [
        2 * moment[:, 5].abs().sqrt() / extent,
        2 * centre[2],
        2 * torch.hypot(centre[0], centre[1]),
    ]
    calm = torch.stack(
        [values[0].sqrt() + 0.01, torch.hypot(normals[:, 0], normals[:, 1]) * 3 + 0.002], 1
    )
    return torch.stack(figures, 1), calm.log_().add_(2).mul_(0.6), normals


def _columns(squares: Tensor, floors: list[Floor]) -> list[Level]:
    levels = []
    finer = torch.arange(len(squares), device=squares.device)
    low = squares[:, Overview.LOWEST].contiguous()
    top = squares[:, [0, 1, Overview.TOP]]
    for floor, size in zip(floors, COLUMN_SIZES, strict=True):
        ids = floor.column
        count = len(floor.points)
        heights = [other.heights(floor.points, other.column[floor.row])[:, ::2] for other in floors]
        lows, tops = (floor.heights(points, ids)[:, :1] for points in (low, top))
        extremes = [
            lows[lowest(low, ids, count, -1.0)],
            tops[lowest(top, ids, count, 1.0)],
            tops[lowest(top, ids, count, -1.0)],
        ]
        depth = log_scaled(tops - lows)
        sums = total(squares[:, Overview.SUMS], ids, count).float()
        density = (sums[:, :1] / sizes(ids, count)).log()
        full = sizes(ids, count) / (size / _SQUARE) ** 2
        shape, calm, normals = _shape(floor.points, floor.knn, size)
        columns = [
            log_scaled(
                torch.cat([*heights, *extremes, floor.planes[:, 1:3].norm(dim=1, keepdim=True)], 1)
            ),
            shape,
        ]
        columns += [
            mean(torch.cat([log_scaled(lows), depth], 1), ids, count),
            sums[:, 1:] / sums[:, :1],
            2 * full - 1,
        ]
        columns += [density / 2 - 1, density - density[floor.knn].mean(1), calm]
        steps = (floor.points[floor.knn[:, 1:], 2] - floor.points[:, 2:]).float().abs()
        columns.append((steps + 0.02).log().mean(1, keepdim=True) * 0.7 + 1)
        peak = (extremes[2][:, 0] + floor.points[:, 2] + floor.planes[:, 0]).double()
        owner = ids.index_select(0, finer)
        levels.append(
            Level(
                _padded(columns, ColumnFeature.COUNT),
                floor.knn,
                pairs(floor.points, floor.knn, normals, peak, float(size)),
                owner,
            )
        )
        finer = floor.row
    return levels


@kernel
def _compiled_pairs(
    points: np.ndarray, knn: np.ndarray, normals: np.ndarray, heights: np.ndarray, size: float
) -> np.ndarray:
    n, k = knn.shape
    out = np.empty((n, PAIR, k), np.float32)
    f = np.float32
    for i in range(n):
        for t in range(k):
            j = np.uint32(knn[i, t])
            x = points[j, 0] - points[i, 0]
            y = points[j, 1] - points[i, 1]
            z = points[j, 2] - points[i, 2]
            out[i, 0, t] = x
            out[i, 1, t] = y
            out[i, 2, t] = z
            out[i, 7, t] = heights[j] - heights[i]
            out[i, 5, t] = x * normals[i, 0] + y * normals[i, 1] + z * normals[i, 2]
            out[i, 6, t] = x * normals[j, 0] + y * normals[j, 1] + z * normals[j, 2]
        extent = f(0)
        for t in range(k):
            out[i, 3, t], out[i, 4, t] = (
                out[i, 2, t],
                np.sqrt(out[i, 0, t] ** 2 + out[i, 1, t] ** 2),
            )
            extent += out[i, 4, t]
        per = f(1 / (0.5 * size + 0.6 * extent / k))
        fine = f(4 / size)
        for c in range(PAIR):
            for t in range(k):
                value = out[i, c, t] * (per if c < 3 or c == 4 else fine)
                out[i, c, t] = (
                    value
                    if c < 2 or c == 4
                    else min(max(value / np.sqrt(abs(value) + f(0.25)), f(-6)), f(6))
                )
    return out


@compiled_as(_compiled_pairs)
def pairs(points: Tensor, knn: Tensor, normals: Tensor, heights: Tensor, size: float) -> Tensor:
    """(m, 8, k) for each neighbour: its offset, its rise again at a finer scale, its horizontal
    distance, each one's height over the other's plane, and the difference in `heights`.
    """
    step = (points[knn] - points[:, None]).float()
    x, y, z = step.unbind(2)
    across = torch.hypot(x, y)
    per = 1 / (0.5 * size + 0.6 * across.mean(1, keepdim=True))
    fine = 4 / size

    def soft(value: Tensor) -> Tensor:
        return (value / (value.abs() + 0.25).sqrt()).clamp(-6, 6)

    rises = (
        (step * normals[:, None]).sum(2),
        (step * normals[knn]).sum(2),
        (heights[knn] - heights[:, None]).float(),
    )
    return torch.stack(
        [
            x * per,
            y * per,
            soft(z * per),
            soft(z * fine),
            across * per,
            *(soft(v * fine) for v in rises),
        ],
        1,
    )
