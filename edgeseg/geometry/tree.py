"""A k-d tree that also sorts the points in space and merges exact duplicates."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..compiled import inlined, kernel
from ..compiled.lanes import LANES, lane_min, larger, lowest_bit, smaller, true_lanes
from ..compiled.memory import load

LEAF = 32
LEAF_ROWS = LEAF // LANES  # of the lanes that hold a leaf
DEPTH = 8192  # midpoint splits of float64 cannot go deeper


class Tree(NamedTuple):
    points: np.ndarray  # (m, 3) float64: the distinct points, leaf by leaf
    inverse: np.ndarray  # (n,) the row of `points` for each input point
    boxes: np.ndarray  # (nodes, 6) lowest and highest corner
    # (nodes, 3) first child (0 in a leaf), and a leaf's first and past-the-last row.
    links: np.ndarray

    def first_rows(self) -> np.ndarray:
        """(m,) for each distinct point, the first input that is it."""
        return _first_rows(self.inverse, len(self.points))


@kernel
def _first_rows(inverse: np.ndarray, count: int) -> np.ndarray:
    rows = np.empty(count, np.int32)
    for row in range(len(inverse) - 1, -1, -1):
        rows[inverse[row]] = row
    return rows


def build_tree(points: np.ndarray) -> Tree:
    """Split the longest side at its middle, down to leaves of 32. `points` is (n, 3) and finite."""
    # Room for few nodes is enough, unless the density is wildly uneven.
    for room in (len(points) // 6 + 3, 2 * len(points) + 1):
        boxes, links = np.empty((room, 6)), np.empty((room, 3), np.int32)
        distinct, inverse, nodes = _build(np.array(points.T, np.float64, order="C"), boxes, links)
        if nodes <= room:
            break
    return Tree(distinct, inverse, boxes[:nodes], links[:nodes])


@inlined
def _extent(axes: np.ndarray, axis: int, start: int, end: int) -> tuple[float, float]:
    if end - start < LANES:
        low = high = axes[axis, start]
        for i in range(start, end):
            low, high = min(low, axes[axis, i]), max(high, axes[axis, i])
        return low, high
    row = axis * axes.shape[1]
    lows = highs = load(axes, row + end - LANES)
    for at in range(row + start, row + end - LANES, LANES):
        values = load(axes, at)
        lows, highs = smaller(lows, values), larger(highs, values)
    return lane_min(lows), -lane_min(-highs)


@inlined
def _partition(
    axes: np.ndarray, ids: np.ndarray, axis: int, start: int, end: int, limit: float
) -> int:
    """Move the points that lie up to `limit` to the front, without a branch."""
    key, a, b = axes[axis], axes[(axis + 1) % 3], axes[(axis + 2) % 3]
    j = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(end)):
        value = key[i]
        key[i] = key[j]
        key[j] = value
        a[i], a[j] = a[j], a[i]
        b[i], b[j] = b[j], b[i]
        ids[i], ids[j] = ids[j], ids[i]
        j += np.uint64(value <= limit)
    return np.int64(j)  # type: ignore[return-value]


@kernel
def _build(
    axes: np.ndarray, boxes: np.ndarray, links: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Fills in the nodes and counts them, or gives up once they are too many."""
    n = axes.shape[1]
    ids = np.arange(n, dtype=np.int32)
    points = np.empty((n, 3))
    inverse = np.empty(n, np.int32)
    stack = np.empty((DEPTH, 3), np.int64)
    distinct = np.zeros((3, LEAF))  # the points of one leaf
    stack[0, 0], stack[0, 1], stack[0, 2] = 0, 0, n
    top = nodes = min(n, 1)
    kept = 0
    while top and nodes <= len(links):
        top -= 1
        node, start, end = stack[top, 0], stack[top, 1], stack[top, 2]
        axis = 0
        longest = 0.0
        for a in range(3):
            low, high = _extent(axes, a, start, end)
            boxes[node, a] = low
            boxes[node, a + 3] = high
            if high - low > longest:
                axis = a
                longest = high - low
        if end - start > LEAF and longest > 0:
            middle = boxes[node, axis] / 2 + boxes[node, axis + 3] / 2
            limit = middle if middle < boxes[node, axis + 3] else boxes[node, axis]
            cut = _partition(axes, ids, axis, start, end, limit)
            links[node, 0] = nodes
            stack[top, 0] = nodes + 1
            stack[top, 1] = cut
            stack[top, 2] = end
            stack[top + 1, 0] = nodes
            stack[top + 1, 1] = start
            stack[top + 1, 2] = cut
            top, nodes = top + 2, nodes + 2
            continue
        first = kept
        for i in range(start, end):
            x, y, z = axes[0, i], axes[1, i], axes[2, i]
            count = kept - first
            same = true_lanes(load(distinct, 0, LEAF_ROWS) == x) & ((1 << count) - 1)
            if same:
                same &= true_lanes(load(distinct, LEAF, LEAF_ROWS) == y)
                same &= true_lanes(load(distinct, 2 * LEAF, LEAF_ROWS) == z)
            row = first + lowest_bit(same) if same else kept
            if not same:
                distinct[0, count], distinct[1, count], distinct[2, count] = x, y, z
                points[row, 0], points[row, 1], points[row, 2] = x, y, z
                kept += 1
            inverse[ids[i]] = row
        links[node, 0] = 0
        links[node, 1] = first
        links[node, 2] = kept
    return points[:kept], inverse, nodes
