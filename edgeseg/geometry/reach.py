"""What lies within reach of single points, by walking a tree."""

from __future__ import annotations

import math

import numpy as np

from ..compiled import in_place_kernel, kernel
from .cells import by_group
from .knn import push_nearer_last, square_to_box
from .tree import DEPTH, Tree, build_tree
from .triples import Triple, dot, minus, row_of


def pairs_within(
    targets: np.ndarray, queries: np.ndarray, reaches: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of the queries and of the targets, in order: a pair for each target within a query's
    reach.
    """
    tree = build_tree(targets)
    by_point, starts = by_group(tree.inverse, len(tree.points))
    codes = _pairs_within(tree, by_point, starts, np.ascontiguousarray(queries), reaches)
    return np.divmod(np.sort(codes), len(targets))


@kernel
def _pairs_within(
    tree: Tree, by_point: np.ndarray, starts: np.ndarray, queries: np.ndarray, reaches: np.ndarray
) -> np.ndarray:
    """Each pair as one number. `by_point` lists the targets that each of the tree's points stands
    for, from its place in `starts` on.
    """
    codes = [0][:0]
    pending = np.empty(DEPTH, np.int32)
    for query in range(len(queries)):
        x, y, z = spot = row_of(queries, query)
        pending[0] = 0
        top = 1
        while top:
            top -= 1
            node = pending[top]
            if square_to_box(tree.boxes, node, x, y, z, x, y, z) > reaches[query] ** 2:
                continue
            child = tree.links[node, 0]
            if child:
                top = push_nearer_last(tree.boxes, child, x, y, z, pending, top)
                continue
            for point in range(tree.links[node, 1], tree.links[node, 2]):
                step = minus(row_of(tree.points, point), spot)
                if dot(step, step) <= reaches[query] ** 2:
                    for at in range(starts[point], starts[point + 1]):
                        codes.append(query * len(by_point) + by_point[at])
    return np.array(codes)


@in_place_kernel
def nearly_least_gap(tree: Tree, spot: Triple, slack: float, pending: np.ndarray) -> float:
    """From a spot to a point of the tree, no more than `slack` times as far as the nearest.
    `pending` is room for `DEPTH` nodes.
    """
    x, y, z = spot
    least = np.inf
    pending[0] = 0
    top = 1
    while top:
        top -= 1
        node = pending[top]
        if square_to_box(tree.boxes, node, x, y, z, x, y, z) * slack**2 >= least:
            continue
        child = tree.links[node, 0]
        if child:
            top = push_nearer_last(tree.boxes, child, x, y, z, pending, top)
            continue
        for point in range(tree.links[node, 1], tree.links[node, 2]):
            step = minus(row_of(tree.points, point), spot)
            least = min(least, dot(step, step))
    return math.sqrt(least)
