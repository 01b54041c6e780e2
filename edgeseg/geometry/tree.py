"""A k-d tree that also sorts the points in space and merges exact duplicates."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..compiled import kernel

LEAF = 32
DEPTH = 8192  # midpoint splits of float64 cannot go deeper


class Tree(NamedTuple):
    points: np.ndarray  # (m, 3) float64: the distinct points, leaf by leaf
    inverse: np.ndarray  # (n,) the row of `points` for each input point
    boxes: np.ndarray  # (nodes, 6) lowest and highest corner
    # (nodes, 3) first child (0 in a leaf), and a leaf's first and past-the-last row.
    links: np.ndarray

    def first_rows(self) -> np.ndarray:
        """(m,) for each distinct point, the first input that is it."""
        rows = np.empty(len(self.points), np.int32)
        rows[self.inverse[::-1]] = np.arange(len(self.inverse))[::-1]
        return rows


def build_tree(points: np.ndarray) -> Tree:
    """Split the longest side at its middle, down to leaves of 32. `points` is (n, 3) and finite."""
    return Tree(*_build(np.array(points.T, np.float64, order="C")))


@kernel
def _extent(values: np.ndarray) -> tuple[float, float]:
    low = high = values[0]
    for value in values:
        low = value if value < low else low
        high = value if value > high else high
    return low, high


@kernel
def _partition(key: np.ndarray, a: np.ndarray, b: np.ndarray, ids: np.ndarray, limit: float) -> int:
    """Move the rows whose key is at most `limit` to the front, without a branch."""
    j = np.uint64(0)
    for i in range(np.uint64(len(key))):
        value = key[i]
        key[i] = key[j]
        key[j] = value
        a[i], a[j] = a[j], a[i]
        b[i], b[j] = b[j], b[i]
        ids[i], ids[j] = ids[j], ids[i]
        j += np.uint64(value <= limit)
    return np.int64(j)  # type: ignore[return-value]


@kernel
def _build(axes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    n = axes.shape[1]
    ids = np.arange(n, dtype=np.int32)
    points = np.empty((n, 3))
    inverse = np.empty(n, np.int32)
    boxes = np.empty((2 * n + 1, 6))
    links = np.empty((2 * n + 1, 3), np.int32)
    stack = np.zeros((DEPTH, 3), np.int64)
    stack[0, 2] = n
    top = nodes = min(n, 1)
    kept = 0
    while top:
        top -= 1
        node, start, end = stack[top, 0], stack[top, 1], stack[top, 2]
        axis = 0
        longest = 0.0
        for a in range(3):
            low, high = _extent(axes[a, start:end])
            boxes[node, a] = low
            boxes[node, a + 3] = high
            if high - low > longest:
                axis = a
                longest = high - low
        if end - start > LEAF and longest > 0:
            middle = boxes[node, axis] / 2 + boxes[node, axis + 3] / 2
            limit = middle if middle < boxes[node, axis + 3] else boxes[node, axis]
            second, third = axes[(axis + 1) % 3, start:end], axes[(axis + 2) % 3, start:end]
            cut = start + _partition(axes[axis, start:end], second, third, ids[start:end], limit)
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
            row = first
            while row < kept and not (
                points[row, 0] == x and points[row, 1] == y and points[row, 2] == z
            ):
                row += 1
            if row == kept:
                points[row, 0] = x
                points[row, 1] = y
                points[row, 2] = z
                kept += 1
            inverse[ids[i]] = row
        links[node, 0] = 0
        links[node, 1] = first
        links[node, 2] = kept
    return points[:kept], inverse, boxes[:nodes].copy(), links[:nodes].copy()
