"""A scene at eight scales: voxels for what stands near a point, and columns for the land around it.

Lengths here are in voxels, so one network shape serves landscapes and rooms. The columns come from an
*overview*, a few figures for each square of 4 x 4 voxels. Overviews of separate chunks merge exactly,
so a chunk sees hundreds of voxels past its border without holding the points there.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..compiled import kernel
from .cells import cells, group, lowest, mean, sizes, total
from .floors import NEIGHBOURS, Floor, within
from .tensors import compiled_as, eigen, moments, sorted_neighbours

TRAITS = 9  # of a point: intensity and whether it is known; not the last return, one of several, known; r, g, b, known
POINT_FEATURES, VOXEL_FEATURES, COLUMN_FEATURES, PAIR = 24, 48, 32, 8
POINT_INTENSITY, COLUMN_INTENSITY = slice(13, 15), slice(22, 24)  # among their features. A voxel's is as a point's
VOXEL_SIZES, COLUMN_SIZES = (1, 2, 4, 8), (8, 16, 32, 64)
_SQUARE = 4
_FLOOR_SIZES = (1, 2, 4)
_REACH = 24  # to a neighbour, at most, where the points are sparse


@dataclass
class Level:
    features: Tensor  # (m, f)
    near: Tensor  # (m, 12)
    pairs: Tensor  # (m, 8, 12)
    owner: Tensor  # the node here of each node one level finer


@dataclass
class Pyramid:
    place: Tensor  # (n,) each input point's row among the distinct ones
    points: Tensor  # (p, 3) the distinct points
    features: Tensor  # (p, 24)
    voxels: list[Level]
    columns: list[Level]
    column_of_voxel: list[Tensor]  # for each level of voxels, their finest columns
    ground: Floor  # of the finest columns

    @classmethod
    def of(cls, points: Tensor, traits: Tensor, overview: Tensor | None = None) -> Pyramid:
        """`overview` covers these points and their surroundings; without one, they are all there is."""
        place, points, traits = distinct(points, traits)
        squares = merge(as_overview(points, traits) if overview is None else overview)
        floors = [Floor.under(squares[:, :3], size, 4 * size, 0.04 * size) for size in COLUMN_SIZES]

        local, (owner, source) = [], (torch.arange(len(points), device=points.device), points)
        for size in _FLOOR_SIZES:
            floor = Floor.under(source, size, _REACH, 0.06 + 0.03 * size)
            owner, source = floor.column.index_select(0, owner), floor.points
            local.append(floor.heights(points, owner))
        square = _square_of(source, squares).index_select(0, owner)
        local.append(floors[0].heights(points, floors[0].column.index_select(0, square)))
        local.append((squares[:, 3].index_select(0, square) - points[:, 2]).float()[:, None])

        voxels, finest, centres = [], [], points
        features = torch.cat([compress(torch.cat(local, 1)), traits, traits.new_zeros(len(points), 2)], 1)
        inherited, weight = features, torch.ones_like(features[:, :1])
        for size in VOXEL_SIZES:
            ids, count = cells(centres, size)
            finer, (centres, order, near) = centres, sorted_neighbours(mean(centres, ids, count), NEIGHBOURS)
            ids = order.long().index_select(0, ids)
            near, count = within(centres, near, _REACH + 2 * size), len(centres)
            inherited, weight = mean(inherited, ids, count), total(weight, ids, count)
            square = square.index_select(0, lowest(finer, ids, count, 1.0))
            heights = [floor.heights(centres, floor.column.index_select(0, square))[:, ::2] for floor in floors]
            shape, calm, normals = _shape(centres, near, size)
            offsets = (finer - centres.index_select(0, ids)).float() / size
            off_plane = (offsets * normals.index_select(0, ids)).sum(1, keepdim=True)
            if size == 1:
                features[:, 22:] = compress(2 * torch.cat([offsets[:, 2:], off_plane], 1))
            inside = compress(2 * mean(torch.cat([offsets[:, 2:], off_plane], 1).square(), ids, count).sqrt())
            slopes = (
                floors[0]
                .planes[:, 1:3]
                .norm(dim=1, keepdim=True)
                .index_select(0, floors[0].column.index_select(0, square))
            )
            columns = [
                inherited[:, : POINT_FEATURES - 2],
                compress(torch.cat([*heights, slopes], 1)),
                shape,
                inside,
                weight.log() / 2 - size / 4,
                sizes(ids, count).log() / 2,
                calm,
            ]
            voxels.append(
                Level(
                    _padded(columns, VOXEL_FEATURES),
                    near,
                    pairs(centres, near, normals, heights[0][:, 0], float(size)),
                    ids,
                )
            )
            finest.append(floors[0].column.index_select(0, square))
        return cls(place, points, features, voxels, _columns(squares, floors), finest, floors[0])


def distinct(points: Tensor, traits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each point's row, and the points and mean traits that are left once duplicates are merged."""
    place, first = group((points + 0.0).view(torch.int64))
    if len(first) == len(points) and points.is_cpu and bool((first.diff() > 0).all()):
        return place, points, traits
    return place, points.index_select(0, first), mean(traits, place, len(first))


def as_overview(points: Tensor, traits: Tensor) -> Tensor:
    """Distinct points as rows yet to be merged: the lowest point, the top, a count, and sums of four traits."""
    return torch.cat([points, points[:, 2:], torch.ones_like(points[:, :1]), traits[:, :4].double()], 1)


def merge(rows: Tensor) -> Tensor:
    """One row of overview for each square."""
    points = rows[:, :3].contiguous()
    ids, count = cells(points, _SQUARE, flat=True)
    top = rows.new_full((count,), -torch.inf).scatter_reduce_(0, ids, rows[:, 3], "amax")
    return torch.cat([points[lowest(points, ids, count, 1.0)], top[:, None], total(rows[:, 4:], ids, count)], 1)


def compress(heights: Tensor) -> Tensor:
    """Keeps a tenth of a voxel and a hundred voxels apart, within the range that a network likes."""
    return heights.abs().mul_(6).log1p_().copysign_(heights).mul_(0.5)


def _square_of(points: Tensor, squares: Tensor) -> Tensor:
    ids, count = cells(torch.cat([squares[:, :3], points]), _SQUARE, flat=True)
    row = ids.new_zeros(count)
    row[ids[: len(squares)]] = torch.arange(len(squares), device=ids.device)
    return row[ids[len(squares) :]]


def _padded(columns: list[Tensor], width: int) -> Tensor:
    columns.append(columns[0].new_zeros(len(columns[0]), width - sum(column.shape[1] for column in columns)))
    return torch.cat(columns, 1).clamp_(-8, 8)


def _shape(points: Tensor, near: Tensor, size: float) -> tuple[Tensor, Tensor, Tensor]:
    """(m, 8) figures of each neighbourhood's shape, (m, 2) of how calm it is, and its (m, 3) upward normal.
    Calm is roughness and tilt as logarithms: water differs from a field by centimetres and thousandths.
    """
    moment = moments(points, near)
    values, normals = eigen(moment)
    normals = (normals * torch.ones_like(normals[2]).copysign(normals[2])).T.contiguous()
    extent = values.sum(0).sqrt() + 1e-3
    spread, centre = values.sqrt() / extent, moment[:, :3].T / extent
    figures = [
        (spread[0] + 0.01).log() / 2 + 1,
        3 * spread[0],
        4 * spread[1] - 2,
        (extent / size).log(),
        2 * normals[:, 2] - 1,
    ]
    figures += [2 * moment[:, 5].abs().sqrt() / extent, 2 * centre[2], 2 * torch.hypot(centre[0], centre[1])]
    calm = torch.stack([values[0].sqrt() + 0.01, torch.hypot(normals[:, 0], normals[:, 1]) * 3 + 0.002], 1)
    return torch.stack(figures, 1), calm.log_().add_(2).mul_(0.6), normals


def _columns(squares: Tensor, floors: list[Floor]) -> list[Level]:
    levels, finer = [], torch.arange(len(squares), device=squares.device)
    low, top = squares[:, :3].contiguous(), squares[:, [0, 1, 3]]
    for floor, size in zip(floors, COLUMN_SIZES, strict=True):
        ids, count = floor.column, len(floor.points)
        heights = [other.heights(floor.points, other.column[floor.row])[:, ::2] for other in floors]
        lows, tops = (floor.heights(points, ids)[:, :1] for points in (low, top))
        extremes = [
            lows[lowest(low, ids, count, -1.0)],
            tops[lowest(top, ids, count, 1.0)],
            tops[lowest(top, ids, count, -1.0)],
        ]
        depth = compress(tops - lows)
        sums = total(squares[:, 4:], ids, count).float()
        density, full = (sums[:, :1] / sizes(ids, count)).log(), sizes(ids, count) / (size / _SQUARE) ** 2
        shape, calm, normals = _shape(floor.points, floor.near, size)
        columns = [compress(torch.cat([*heights, *extremes, floor.planes[:, 1:3].norm(dim=1, keepdim=True)], 1)), shape]
        columns += [mean(torch.cat([compress(lows), depth], 1), ids, count), sums[:, 1:] / sums[:, :1], 2 * full - 1]
        columns += [density / 2 - 1, density - density[floor.near].mean(1), calm]
        steps = (floor.points[floor.near[:, 1:], 2] - floor.points[:, 2:]).float().abs()
        columns.append((steps + 0.02).log().mean(1, keepdim=True) * 0.7 + 1)
        peak = (extremes[2][:, 0] + floor.points[:, 2] + floor.planes[:, 0]).double()
        owner = ids.index_select(0, finer)
        levels.append(
            Level(
                _padded(columns, COLUMN_FEATURES),
                floor.near,
                pairs(floor.points, floor.near, normals, peak, float(size)),
                owner,
            )
        )
        finer = floor.row
    return levels


@kernel
def _compiled_pairs(
    points: np.ndarray, near: np.ndarray, normals: np.ndarray, heights: np.ndarray, size: float
) -> np.ndarray:
    n, k = near.shape
    out = np.empty((n, PAIR, k), np.float32)
    f = np.float32
    for i in range(n):
        for t in range(k):
            j = np.uint32(near[i, t])
            x, y, z = points[j, 0] - points[i, 0], points[j, 1] - points[i, 1], points[j, 2] - points[i, 2]
            out[i, 0, t], out[i, 1, t], out[i, 2, t], out[i, 7, t] = x, y, z, heights[j] - heights[i]
            out[i, 5, t] = x * normals[i, 0] + y * normals[i, 1] + z * normals[i, 2]
            out[i, 6, t] = x * normals[j, 0] + y * normals[j, 1] + z * normals[j, 2]
        extent = f(0)
        for t in range(k):
            out[i, 3, t], out[i, 4, t] = out[i, 2, t], np.sqrt(out[i, 0, t] ** 2 + out[i, 1, t] ** 2)
            extent += out[i, 4, t]
        per, fine = f(1 / (0.5 * size + 0.6 * extent / k)), f(4 / size)
        for c in range(PAIR):
            for t in range(k):
                value = out[i, c, t] * (per if c < 3 or c == 4 else fine)
                out[i, c, t] = (
                    value if c < 2 or c == 4 else min(max(value / np.sqrt(abs(value) + f(0.25)), f(-6)), f(6))
                )
    return out


@compiled_as(_compiled_pairs)
def pairs(points: Tensor, near: Tensor, normals: Tensor, heights: Tensor, size: float) -> Tensor:
    """(m, 8, k) for each neighbour: its offset, its rise again at a finer scale, its horizontal distance,
    each one's height over the other's plane, and the difference in `heights`.
    """
    step = (points[near] - points[:, None]).float()
    x, y, z = step.unbind(2)
    across = torch.hypot(x, y)
    per, fine = 1 / (0.5 * size + 0.6 * across.mean(1, keepdim=True)), 4 / size

    def soft(value: Tensor) -> Tensor:
        return (value / (value.abs() + 0.25).sqrt()).clamp(-6, 6)

    rises = (step * normals[:, None]).sum(2), (step * normals[near]).sum(2), (heights[near] - heights[:, None]).float()
    return torch.stack(
        [x * per, y * per, soft(z * per), soft(z * fine), across * per, *(soft(v * fine) for v in rises)], 1
    )
