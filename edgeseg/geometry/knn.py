"""Each point's k nearest neighbours.

The points of a leaf share one list of candidates, which they rank side by side, each in a lane of
the vector instructions. The few whose neighbours are not all on that list walk the tree alone.

Squared distances are skewed by under 0.1%, in a fixed direction. That breaks the ties of gridded
clouds in one way, whatever the order of the points or the chunk that they fall in.
"""

from __future__ import annotations

import numpy as np

from ..compiled import inlined, kernel
from ..compiled.lanes import (
    LANES,
    Lanes,
    dot,
    double,
    float_bits,
    lane_numbers,
    larger,
    lowest_bit,
    smaller,
    sort_rows,
    stack,
    true_lanes,
    where,
)
from ..compiled.memory import ALL, aligned, broadcast, load, load_block, offsets, store, store_rows
from .tree import DEPTH, LEAF, LEAF_ROWS, Tree, build_tree

_SKEW = (0.0091, 0.0157, 0.0243)
_CANDIDATES = 24  # per neighbour asked for; a longer list is slower than walking the tree
# Of a leaf's squared reach: over the last leaf's typical neighbourhood, and with each new attempt.
_WIDER, _WIDER_AGAIN = 1.6, 2.5
_ATTEMPTS = 3
# Candidates are ranked by whole numbers: a squared distance's bits, less its sign and four bits of
# its exponent, and in the lowest bits the candidate's slot. Such keys are in order for squares
# between these limits, so lengths are scaled to make the leaf's reach this long.
_LEAST_SQUARE, _GREATEST_SQUARE = 2.0**-7, 511.0
_DROPPED_BITS = 5
_NO_KEY = np.iinfo(np.int32).max
_REACH = 16.0
_LEAST_SHARE = 1e-3  # of the squared reach: keys are too coarse for a smaller neighbourhood
_BLOCK = LANES * LANES  # keys: sixteen ranks for each of sixteen points


def nearest(tree: Tree, k: int) -> np.ndarray:
    """(m, k) rows of `tree.points`, nearest first. A point is its own first neighbour, and fills
    its row where the cloud has fewer than k points.
    """
    found = np.empty((len(tree.points), k), np.int32)
    _search(aligned(tree.points, 1.0), tree.boxes, tree.links, tree.boxes, tree.links, found)
    return found


def nearest_to(targets: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    """(n, k) rows of the `targets`, as `nearest` gives, for points that are not among them."""
    tree, asking = build_tree(targets), build_tree(queries)
    found = np.empty((len(asking.points), k), np.int32)
    both = aligned(np.concatenate([tree.points, asking.points]), 1.0)
    _search(both, tree.boxes, tree.links, asking.boxes, asking.links, found)
    return tree.first_rows().take(found).take(asking.inverse, 0)


def closest(
    targets: np.ndarray, queries: np.ndarray, limit: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the distance to the closest of the targets and its row; inf and 0 if that is
    farther than `limit`. It is fastest for queries in spatial order.
    """
    tree = build_tree(targets)
    gaps, rows = _closest(
        tree.points, tree.boxes, tree.links, np.ascontiguousarray(queries, float), float(limit)
    )
    return gaps, np.r_[tree.first_rows(), 0].take(rows)


@kernel
def _closest(
    points: np.ndarray, boxes: np.ndarray, links: np.ndarray, queries: np.ndarray, limit: float
) -> tuple[np.ndarray, np.ndarray]:
    """Runs of queries walk the tree together, one in each lane of the vector instructions."""
    squares = np.full(len(queries) + LANES, np.inf)
    rows = np.zeros(len(queries) + LANES, np.int32)
    pending = np.empty(DEPTH, np.int32)
    for start in range(0, len(queries) if len(points) else 0, LANES):
        run = load_block(queries, start, 3)
        best = double(limit * limit)
        found = lane_numbers() * 0
        pending[0] = 0
        top = 1
        while top:
            top -= 1
            node = np.int64(pending[top])
            box = broadcast(boxes, 6 * node, 6)
            gap = _outside(run, box[:3], box[3:])
            lanes = true_lanes(dot(gap, gap) < best)
            child = links[node, 0]
            if lanes and child:
                i = start + lowest_bit(lanes)
                x, y, z = queries[i, 0], queries[i, 1], queries[i, 2]
                top = push_nearer_last(boxes, child, x, y, z, pending, top)
            elif lanes:
                for j in range(links[node, 1], links[node, 2]):
                    step = run - broadcast(points, 3 * j, 3)
                    square = dot(step, step)
                    found = where(square < best, j, found)
                    best = smaller(square, best)
        store(squares, start, where(best < limit * limit, best, np.inf))
        store(rows, start, found)
    return np.sqrt(squares[: len(queries)]), rows[: len(queries)]


@inlined
def push_nearer_last(
    boxes: np.ndarray, child: int, x: float, y: float, z: float, stack: np.ndarray, top: int
) -> int:
    """Put two siblings on the stack, and return its new height."""
    second = square_to_box(boxes, child + 1, x, y, z, x, y, z) < square_to_box(
        boxes, child, x, y, z, x, y, z
    )
    stack[top] = child + 1 - second
    stack[top + 1] = child + second
    return top + 2


def neighbours_of_all(points: np.ndarray, k: int) -> np.ndarray:
    """(n, k) as `nearest` gives, for points that keep their order."""
    tree = build_tree(points)
    return tree.first_rows().take(nearest(tree, k)).take(tree.inverse, 0)


@inlined
def _insert(points: np.ndarray, i: int, j: int, found: np.ndarray, best: np.ndarray) -> None:
    """Put j among the neighbours of i, if it is near enough. `best` has their squared distances."""
    dx, dy, dz = (
        points[j, 0] - points[i, 0],
        points[j, 1] - points[i, 1],
        points[j, 2] - points[i, 2],
    )
    lean = dx * _SKEW[0] + dy * _SKEW[1] + dz * _SKEW[2]
    square = dx * dx + dy * dy + dz * dz + lean * abs(lean)
    slot = len(best) - 1
    if square < best[slot]:
        while slot and best[slot - 1] > square:
            best[slot], found[slot] = best[slot - 1], found[slot - 1]
            slot -= 1
        best[slot] = square
        found[slot] = j


@kernel
def _walk(
    points: np.ndarray,
    boxes: np.ndarray,
    links: np.ndarray,
    i: int,
    found: np.ndarray,
    best: np.ndarray,
    stack: np.ndarray,
) -> float:
    """Fill `found` for the point i, and return the squared distance to its last neighbour."""
    k = len(found)
    best[:] = np.inf
    x, y, z = points[i, 0], points[i, 1], points[i, 2]
    found[0] = 0
    stack[0] = 0
    top = 1
    while top:
        top -= 1
        node = stack[top]
        if square_to_box(boxes, node, x, y, z, x, y, z) * 0.999 > best[k - 1]:
            continue
        child = links[node, 0]
        if child:
            top = push_nearer_last(boxes, child, x, y, z, stack, top)
            continue
        for j in range(links[node, 1], links[node, 2]):
            _insert(points, i, j, found, best)
    for slot in range(k):
        found[slot] = found[slot if best[slot] < np.inf else 0]
    return best[k - 1]


@inlined
def square_to_box(
    boxes: np.ndarray, node: int, x0: float, y0: float, z0: float, x1: float, y1: float, z1: float
) -> float:
    """The squared distance from a node's box to another box."""
    dx = max(boxes[node, 0] - x1, x0 - boxes[node, 3], 0.0)
    dy = max(boxes[node, 1] - y1, y0 - boxes[node, 4], 0.0)
    dz = max(boxes[node, 2] - z1, z0 - boxes[node, 5], 0.0)
    return dx * dx + dy * dy + dz * dz


@inlined
def _list_candidates(
    axes: np.ndarray,
    boxes: np.ndarray,
    links: np.ndarray,
    box: np.ndarray,
    reach: float,
    rows: np.ndarray,
    pending: np.ndarray,
) -> int:
    """List the points within sqrt(reach) of a box. Returns how many there are, or 0 if
    they are too many.
    """
    x0, y0, z0, x1, y1, z1 = box[0], box[1], box[2], box[3], box[4], box[5]
    # In a larger box, float32 would lose the neighbours' order.
    if not max(x1 - x0, y1 - y0, z1 - z0) < 64 * np.sqrt(reach) < np.inf:
        return 0
    count = np.uint64(0)
    length = axes.shape[1]
    pending[0] = 0
    top = 1
    while top:
        top -= 1
        node = np.uint32(pending[np.uint32(top)])
        child, first, last = links[node, 0], links[node, 1], links[node, 2]
        if child:
            for other in (np.uint32(child + 1), np.uint32(child)):
                pending[np.uint32(top)] = other
                top += square_to_box(boxes, other, x0, y0, z0, x1, y1, z1) <= reach
            continue
        if count + LEAF + LANES > len(rows):
            return 0
        dx = _outside(load(axes, first, LEAF_ROWS), x0, x1)
        dy = _outside(load(axes, length + first, LEAF_ROWS), y0, y1)
        dz = _outside(load(axes, 2 * length + first, LEAF_ROWS), z0, z1)
        in_reach = true_lanes(dx * dx + dy * dy + dz * dz <= reach) & ((1 << (last - first)) - 1)
        while in_reach:
            rows[count] = first + lowest_bit(in_reach)
            count += np.uint64(1)
            in_reach &= in_reach - 1
    return np.int64(count)  # type: ignore[return-value]


@inlined
def _outside(values: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return values - smaller(larger(values, low), high)


@inlined
def _place(position: Lanes) -> Lanes:
    """With a fourth row, from which the skew is taken."""
    return stack(position, position[0] * _SKEW[0] + position[1] * _SKEW[1] + position[2] * _SKEW[2])


@inlined
def _rank(
    queries: Lanes, candidates: np.ndarray, count: int, slots: np.ndarray, best: np.ndarray
) -> None:
    """Fill `best` with each query's smallest keys in order: a multiple of 16 rows, and one more."""
    room = len(slots)
    last = best.size - LANES - _BLOCK
    best[:] = _NO_KEY
    for first in range(0, count, LANES):
        dx = broadcast(candidates, first, LANES) - queries[0]
        dy = broadcast(candidates, room + first, LANES) - queries[1]
        dz = broadcast(candidates, 2 * room + first, LANES) - queries[2]
        lean = broadcast(candidates, 3 * room + first, LANES) - queries[3]
        squares = _LEAST_SQUARE + dx * dx + dy * dy + dz * dz + lean * abs(lean)
        keys = float_bits(smaller(squares, _GREATEST_SQUARE)) << _DROPPED_BITS
        keys = sort_rows((keys & -room) | broadcast(slots, first, LANES), 1)
        for at in range(0, min(first * LANES, last), _BLOCK):
            merged = sort_rows(stack(load(best, at, LANES), keys), LANES)
            store(best, at, merged[:16])
            keys = merged[16:]
        if first * LANES > last:
            merged = sort_rows(stack(load(best, last, LANES), keys), LANES)
            store(best, last + _BLOCK, smaller(load(best, last + _BLOCK), merged[16]))
            keys = merged[:16]
        store(best, min(first * LANES, last), keys)


@inlined
def _close_calls(best: np.ndarray, k: int, room: int) -> int:
    """A bit for each query with neighbours whose order float32 cannot tell."""
    lanes = 0
    for rank in range(k):
        lanes |= true_lanes(load(best, (rank + 1) * LANES) < load(best, rank * LANES) + 2 * room)
    return lanes


@inlined
def _square_of(key: int) -> float:
    """The squared distance that a key was made from, as a share of the leaf's reach."""
    bits = np.int32((key >> _DROPPED_BITS) + (1 << 30))
    return float(bits.view(np.float32) - _LEAST_SQUARE) / _REACH**2


@inlined
def _lay_out(
    points: np.ndarray, rows: np.ndarray, count: int, origin: int, scale: float, out: np.ndarray
) -> None:
    """The places of the candidates, and after them some that are too far to be chosen."""
    for first in range(0, count, LANES):
        placed = _place(offsets(points, rows, first, ALL, origin) * scale)
        store_rows(out, first, where(lane_numbers() < count - first, placed, 1e4))


@kernel
def _search(
    points: np.ndarray,
    boxes: np.ndarray,
    links: np.ndarray,
    query_boxes: np.ndarray,
    query_links: np.ndarray,
    found: np.ndarray,
) -> None:
    """The queries have a tree too, and are the last of the `aligned` points, or all of them."""
    k = found.shape[1]
    first_query = len(points) - len(found)
    axes = np.zeros((3, len(points) + LEAF))
    for row in range(len(points)):
        for axis in range(3):
            axes[axis, row] = points[row, axis]
    room = 256
    while room < _CANDIDATES * k + 256:
        room *= 2
    slots = np.arange(room, dtype=np.int32)
    listed = np.zeros(room, np.int32)
    candidates = np.zeros((4, room), np.float32)
    best = np.empty((-(-k // LANES) * LANES + 1, LANES), np.int32)
    asking = np.empty((1, LANES), np.int32)
    squares = np.empty(k)
    pending = np.empty(DEPTH, np.int32)
    unanswered = np.empty(LEAF, np.int32)
    typical = 0.0  # squared distance to the k-th neighbour, in the last leaf
    for leaf in range(len(query_links)):
        if query_links[leaf, 0]:
            continue
        origin = first_query + query_links[leaf, 1]
        size = left = query_links[leaf, 2] - query_links[leaf, 1]
        for slot in range(size):
            unanswered[slot] = origin + slot
        reach = typical * (_WIDER + 8 / k)
        total = 0.0
        for _ in range(_ATTEMPTS):
            count = _list_candidates(axes, boxes, links, query_boxes[leaf], reach, listed, pending)
            scale = _REACH / np.sqrt(reach)
            _lay_out(points, listed, count, origin, scale, candidates)
            asked = left if count > k else 0
            left -= asked
            for start in range(0, asked, LANES):
                for lane in range(LANES):
                    asking[0, lane] = unanswered[min(start + lane, asked - 1)]
                queries = _place(offsets(points, asking, 0, ALL, origin) * scale)
                _rank(queries, candidates, count, slots, best)
                close_calls = _close_calls(best, k, room)
                for lane in range(np.uint64(min(LANES, asked - start))):
                    i = np.uint32(asking[0, lane] - first_query)
                    for rank in range(np.uint64(k)):
                        found[i, rank] = listed[np.uint32(best[rank, lane] & (room - 1))]
                    if close_calls >> np.int64(lane) & 1:
                        squares[:] = np.inf
                        for key in best[: k + 1, lane]:
                            j = listed[key & (room - 1)]
                            _insert(points, asking[0, lane], j, found[i], squares)
                    square = _square_of(best[k - 1, lane])
                    if _LEAST_SHARE < square < 0.999:
                        total += square * reach
                    else:
                        unanswered[left] = asking[0, lane]
                        left += 1
            if left < 2:
                break
            reach *= _WIDER_AGAIN
        for i in unanswered[:left]:
            total += _walk(points, boxes, links, i, found[i - first_query], squares, pending)
        typical = total / size
