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
        tables = np.empty((2, 3, len(points)))
        tables[0] = points.T
        distinct, inverse, nodes = _build(tables, boxes, links)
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
    tables: np.ndarray, ids: np.ndarray, side: int, axis: int, start: int, end: int, limit: float
) -> int:
    """Copy the points to the other side: those up to `limit` from the front, and the others from
    the back. There is no branch, and no step waits for what the last one wrote.
    """
    old, new = tables[side], tables[1 - side]
    old_ids, new_ids = ids[side], ids[1 - side]
    second, third = (axis + 1) % 3, (axis + 2) % 3
    key, a, b = old[axis], old[second], old[third]
    new_key, new_a, new_b = new[axis], new[second], new[third]
    front = start
    for i in range(start, end):
        is_low = key[np.uint64(i)] <= limit
        to = np.uint64(front + ((end - 1 - i) & (is_low - 1)))
        new_key[to], new_a[to] = key[np.uint64(i)], a[np.uint64(i)]
        new_b[to], new_ids[to] = b[np.uint64(i)], old_ids[np.uint64(i)]
        front += is_low
    return front


@kernel
def _build(
    tables: np.ndarray, boxes: np.ndarray, links: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Fills in the nodes and counts them, or gives up once they are too many. The points start in
    the first of two (3, n) tables, and change sides with each split.
    """
    n = tables.shape[2]
    ids = np.empty((2, n), np.int32)
    for i in range(n):
        ids[0, i] = i
    points = np.empty((n, 3))
    inverse = np.empty(n, np.int32)
    stack = np.empty((DEPTH, 4), np.int64)
    distinct = np.zeros((3, LEAF))  # the points of one leaf
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, 0, n, 0
    top = nodes = min(n, 1)
    kept = 0
    while top and nodes <= len(links):
        top -= 1
        node, start, end, side = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
        axes = tables[side]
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
            cut = _partition(tables, ids, side, axis, start, end, limit)
            links[node, 0] = nodes
            stack[top, 0] = nodes + 1
            stack[top, 1] = cut
            stack[top, 2] = end
            stack[top + 1, 0] = nodes
            stack[top + 1, 1] = start
            stack[top + 1, 2] = cut
            stack[top, 3] = stack[top + 1, 3] = 1 - side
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
            inverse[ids[side, i]] = row
        links[node, 0] = 0
        links[node, 1] = first
        links[node, 2] = kept
    return points[:kept], inverse, nodes
