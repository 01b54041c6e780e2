"""Features that the voxels and the columns of a pyramid share. Lengths are in voxels."""

from __future__ import annotations

import numpy as np

from ..columns import PointFeature
from ..compiled import inlined, kernel
from ..compiled.lanes import (
    LANES,
    Lanes,
    clip,
    copysign,
    dot,
    log,
    row_sum,
    single,
    sqrt,
    stack,
)
from ..compiled.memory import (
    load,
    load_block,
    store,
    store_block,
    store_rows,
)
from .moments import MOMENTS, moments, principal

_LIMIT = 8.0  # of a feature
_INHERITED = PointFeature.INHERITED.stop


def table_of(features: list[np.ndarray], inherited: np.ndarray | None = None) -> np.ndarray:
    """A row for each node: the columns that it `inherited`, if any, then features that are (m,) or
    (c, m), then zeros up to a multiple of 16 columns.
    """
    rows = np.vstack(features, dtype=np.float32)
    return _joined(
        np.empty((rows.shape[1], 0), np.float32) if inherited is None else inherited, rows
    )


@kernel
def _joined(inherited: np.ndarray, rows: np.ndarray) -> np.ndarray:
    first = np.uint64(min(inherited.shape[1], _INHERITED))
    table = np.empty(
        (len(inherited), (np.int64(first) + len(rows) + 15) // LANES * LANES), np.float32
    )
    for i in range(np.uint64(len(table))):
        store(table, np.int64(i + 1) * table.shape[1] - LANES, single(0))
        for column in range(first):
            table[i, column] = inherited[i, column]
        for row in range(np.uint64(len(rows))):
            table[i, first + row] = rows[row, i]
    for at in range(0, table.size, LANES):
        store(table, at, clip(load(table, at), _LIMIT))
    return table


@inlined
def as_log(heights: Lanes) -> Lanes:
    """Keeps a tenth of a voxel and a hundred voxels apart, within the range that a
    network likes.
    """
    return 0.5 * copysign(log(1 + 6 * abs(heights)), heights)


def log_scaled(heights: np.ndarray) -> np.ndarray:
    """`as_log` of an array."""
    padded = np.zeros(heights.size + LANES, np.float32)
    scaled = padded[: heights.size].reshape(heights.shape)
    scaled[...] = heights
    _scale(padded)
    return scaled


@kernel
def _scale(padded: np.ndarray) -> None:
    for first in range(0, len(padded) - LANES, LANES):
        store(padded, first, as_log(load(padded, first)))


def shapes(
    points: np.ndarray, knn: np.ndarray, size: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(8, m) figures of each neighbourhood's shape, (2, m) of how calm it is, and its (m, 3) upward
    normal. Calm is roughness and tilt as logarithms: water differs from a field by centimetres and
    thousandths.
    """
    figures, normals = _shapes(moments(points, knn), float(size))
    return figures[:8, : len(points)], figures[8:, : len(points)], normals


@kernel
def _shapes(moment: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    figures = np.empty((10, len(moment) + LANES), np.float32)
    normals = np.empty((len(moment), 3), np.float32)
    for first in range(0, len(moment), LANES):
        block = load_block(moment, first, MOMENTS)
        values, normal = principal(block[3:])
        normal *= copysign(1, normal[2])
        extent = sqrt(row_sum(values)) + 1e-3
        spread = sqrt(values) / extent
        centre = block[:3] / extent
        shape = stack(
            log(spread[0] + 0.01) * 0.5 + 1,
            3 * spread[0],
            4 * spread[1] - 2,
            log(extent / size),
            2 * normal[2] - 1,
            2 * sqrt(abs(block[5])) / extent,
            2 * centre[2],
            2 * in_plan(centre),
        )
        calm = log(stack(sqrt(values[0]) + 0.01, 3 * in_plan(normal) + 0.002))
        store_rows(figures, first, stack(shape, 0.6 * (calm + 2)))
        store_block(normals, first, normal)
    return figures, normals


@inlined
def in_plan(vector: Lanes) -> Lanes:
    return sqrt(dot(vector[:2], vector[:2]))


@kernel
def offsets_in_voxels(
    points: np.ndarray, owner: np.ndarray, centres: np.ndarray, normals: np.ndarray, size: float
) -> np.ndarray:
    """(n, 2) from the centre of each point's voxel: upwards, and along its normal."""
    out = np.empty((len(points), 2), np.float32)
    per = 1 / size
    for i in range(np.uint64(len(points))):
        voxel = np.uint32(owner[i])
        off_plane = 0.0
        for axis in range(3):
            off_plane += (points[i, axis] - centres[voxel, axis]) * normals[voxel, axis]
        out[i, 0] = (points[i, 2] - centres[voxel, 2]) * per
        out[i, 1] = off_plane * per
    return out
