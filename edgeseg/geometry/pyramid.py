"""A scene at eight scales: voxels for what stands near a point, and columns for the land around it.

Lengths here are in voxels, so one network shape serves landscapes and rooms. The columns come from
an overview. While features are being made, each is a row with an entry for every node.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..columns import Attribute, Overview, PointFeature
from ..compiled import kernel
from ..compiled.memory import load, store
from .cells import cells, lowest, mean, mean_rows, sizes, total
from .floors import NEIGHBOURS, Floor, three_heights, within
from .knn import nearest
from .node_features import as_log, log_scaled, offsets_in_voxels, shapes, table_of
from .overview import SQUARE, as_overview, merge, square_of
from .pairs import Pairs, all_figures
from .tree import build_tree

VOXEL_FEATURES = 48
VOXEL_SIZES, COLUMN_SIZES = (1, 2, 4, 8), (8, 16, 32, 64)
_FLOOR_SIZES = (1, 2, 4)
_REACH = 24  # to a neighbour, at most, where the points are sparse
_AT_ONCE = 256  # points, whose features then stay in the fastest cache
# Kernels take constants of the module, not of a class.
_POINT_FEATURES, _UNDER_TOP = PointFeature.COUNT, PointFeature.HEIGHTS.stop - 1
_FIRST_ATTRIBUTE, _ATTRIBUTES = PointFeature.ATTRIBUTES.start, Attribute.COUNT
_TOP = Overview.TOP


@dataclass
class Level:
    features: np.ndarray  # (m, f)
    knn: np.ndarray  # (m, 12)
    pairs: Pairs | np.ndarray  # or their (m, 8, 12) figures
    owner: np.ndarray  # the node here of each node one level finer

    def with_figures(self) -> Level:
        return (
            replace(self, pairs=all_figures(self.pairs)) if isinstance(self.pairs, Pairs) else self
        )


@dataclass
class Pyramid:
    features: np.ndarray  # (p, 24) of the points
    voxels: list[Level]
    columns: list[Level]
    column_of_voxel: list[np.ndarray]  # for each level of voxels, their finest columns
    lows: np.ndarray  # (c, 3) the lowest points of the finest columns

    @classmethod
    def of(
        cls, points: np.ndarray, attributes: np.ndarray, overview: np.ndarray | None = None
    ) -> Pyramid:
        """The points are distinct. `overview` covers them and their surroundings; without one, they
        are all there is.
        """
        squares = merge(as_overview(points, attributes) if overview is None else overview)
        lows = np.ascontiguousarray(squares[:, Overview.LOWEST])
        floors = [Floor.under(lows, size, 4.0 * size, 0.04 * size) for size in COLUMN_SIZES]
        features, square_of_point = _point_features(points, attributes, squares, floors[0])
        voxels, column_of_voxel = _voxels(points, features, square_of_point, floors)
        columns = _columns(squares, floors)
        return cls(features, voxels, columns, column_of_voxel, floors[0].points)

    def with_figures(self) -> Pyramid:
        """With those of its pairs worked out."""
        voxels, columns = (
            [level.with_figures() for level in part] for part in (self.voxels, self.columns)
        )
        return replace(self, voxels=voxels, columns=columns)


def _point_features(
    points: np.ndarray, attributes: np.ndarray, squares: np.ndarray, ground: Floor
) -> tuple[np.ndarray, np.ndarray]:
    """The features of each point, but for its offset in its voxel; and its square of
    the overview.
    """
    floors: list[Floor] = []
    for size in _FLOOR_SIZES:
        lows = floors[-1].points if floors else points
        floors.append(Floor.under(lows, size, float(_REACH), 0.06 + 0.03 * size))
    square = square_of(floors[-1].points, squares)
    floors.append(ground._replace(column=ground.column.take(square)))
    return _point_table(points, attributes, tuple(floors), square, squares)


@kernel
def _point_table(
    points: np.ndarray,
    attributes: np.ndarray,
    floors: tuple[Floor, ...],
    square_of_column: np.ndarray,
    squares: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each floor was made from the columns of the one before. The last but one has the squares."""
    table = np.zeros((len(points), _POINT_FEATURES), np.float32)
    columns = np.arange(len(points), dtype=np.int32)
    square = np.empty_like(columns)
    for first in range(0, len(points), _AT_ONCE):
        block = range(np.uint64(first), np.uint64(min(first + _AT_ONCE, len(points))))
        for number, floor in enumerate(floors):
            at = np.uint64(3 * number)
            for i in block:
                square[i] = columns[i]
                columns[i] = floor.column[np.uint32(columns[i])]
                heights = three_heights(points, i, floor.points, floor.planes, columns[i])
                for place in range(3):
                    table[i, at + np.uint64(place)] = heights[place]
        for i in block:
            square[i] = square_of_column[np.uint32(square[i])]
            table[i, _UNDER_TOP] = squares[np.uint32(square[i]), _TOP] - points[i, 2]
        for i in block:
            start = np.int64(i) * _POINT_FEATURES
            store(table, start, as_log(load(table, start)))
            for column in range(_ATTRIBUTES):
                table[i, _FIRST_ATTRIBUTE + column] = attributes[i, column]
    return table, square


def _voxels(
    points: np.ndarray, point_features: np.ndarray, square: np.ndarray, floors: list[Floor]
) -> tuple[list[Level], list[np.ndarray]]:
    """The levels of voxels, and each voxel's finest column. Fills in the points' offsets in their
    voxels.
    """
    levels = []
    column_of_voxel = []
    centres = points
    inherited = point_features
    point_counts = np.ones((len(points), 1), np.float32)
    for size in VOXEL_SIZES:
        finer = centres
        owner, count = cells(finer, size)
        tree = build_tree(mean(finer, owner, count))
        centres, owner, count = tree.points, tree.inverse.take(owner), len(tree.points)
        knn = within(centres, nearest(tree, NEIGHBOURS), _REACH + 2.0 * size)

        inherited = mean_rows(inherited, owner, count)
        point_counts = total(point_counts, owner, count)
        square = square.take(lowest(finer, owner, count, 1.0))
        column = floors[0].column.take(square)
        heights = [floor.heights(centres, floor.column.take(square)) for floor in floors]
        shape, calm, normals = shapes(centres, knn, size)
        offsets = offsets_in_voxels(finer, owner, centres, normals, float(size))
        if size == 1:
            point_features[:, PointFeature.OFFSET_IN_VOXEL] = log_scaled(2 * offsets)

        features = [
            *(log_scaled(three[::2]) for three in heights),
            log_scaled(floors[0].slopes).take(column),
            shape,
            log_scaled(2 * np.sqrt(mean(np.square(offsets), owner, count))).T,
            np.log(point_counts.T) / 2 - size / 4,
            np.log(sizes(owner, count)) / 2,
            calm,
        ]
        geometry = Pairs.of(centres, knn, normals, heights[0][0], size)
        levels.append(Level(table_of(features, inherited), knn, geometry, owner))
        column_of_voxel.append(column)
    return levels, column_of_voxel


def _columns(squares: np.ndarray, floors: list[Floor]) -> list[Level]:
    levels = []
    finer = np.arange(len(squares))
    low = np.ascontiguousarray(squares[:, Overview.LOWEST])
    top = np.ascontiguousarray(squares[:, [0, 1, Overview.TOP]])
    for floor, size in zip(floors, COLUMN_SIZES, strict=True):
        ids = floor.column
        count = len(floor.points)
        heights = [other.heights(floor.points, other.column[floor.row])[::2] for other in floors]
        lows, tops = (floor.heights(points, ids)[0] for points in (low, top))
        highest_low = lows[lowest(low, ids, count, -1.0)]
        lowest_top, highest_top = (tops[lowest(top, ids, count, sign)] for sign in (1.0, -1.0))
        sums = total(squares, ids, count)[:, Overview.SUMS].T.astype(np.float32)
        density = np.log(sums[0] / sizes(ids, count))
        full = sizes(ids, count) / (size / SQUARE) ** 2
        shape, calm, normals = shapes(floor.points, floor.knn, size)
        z = floor.points[:, 2]
        steps = np.abs(z[floor.knn[:, 1:]] - z[:, None]).astype(np.float32)
        features = [
            log_scaled(np.vstack([*heights, highest_low, lowest_top, highest_top, floor.slopes])),
            shape,
            mean(log_scaled(np.column_stack([lows, tops - lows])), ids, count).T,
            sums[1:] / sums[0],
            2 * full - 1,
            density / 2 - 1,
            density - density[floor.knn].mean(1),
            calm,
            np.log(steps + 0.02).mean(1) * 0.7 + 1,
        ]
        geometry = Pairs.of(
            floor.points, floor.knn, normals, highest_top + z + floor.planes[:, 0], size
        )
        levels.append(Level(table_of(features), floor.knn, geometry, ids[finer]))
        finer = floor.row
    return levels
