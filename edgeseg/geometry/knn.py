"""Each point's k nearest neighbours.

The points of a leaf share one list of candidates, which each of them scans with vector
instructions. The few whose neighbours are not all on that list walk the tree alone.

Squared distances are skewed by under 0.1%, in a fixed direction. That breaks the ties of gridded
clouds in one way, whatever the order of the points or the chunk that they fall in.
"""

from __future__ import annotations

import numpy as np

from ..compiled import (
    LANES,
    count_bits,
    inlined,
    kernel,
    larger,
    less_bits,
    load,
    lowest_bit,
    splat,
    store,
    where_less,
)
from .tree import DEPTH, Tree, build_tree

_SKEW = (0.0091, 0.0157, 0.0243)
_RUN = 16  # queries that `closest` answers together
_SPARE = 12  # how many more than k candidates are ranked
_CANDIDATES = 24  # per neighbour asked for; a longer list is slower than walking the tree


def nearest(tree: Tree, k: int) -> np.ndarray:
    """(m, k) rows of `tree.points`, nearest first. A point is its own first neighbour, and fills
    its row where the cloud has fewer than k points.
    """
    found = np.empty((len(tree.points), k), np.int32)
    _search(tree.points, tree.boxes, tree.links, found)
    return found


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
    return gaps, np.r_[tree.first_rows(), 0][rows]


@kernel
def _closest(
    points: np.ndarray, boxes: np.ndarray, links: np.ndarray, queries: np.ndarray, limit: float
) -> tuple[np.ndarray, np.ndarray]:
    """Runs of queries walk the tree together, one in each lane of the vector instructions."""
    gaps = np.full(len(queries), np.inf)
    rows = np.zeros(len(queries), np.int64)
    stack = np.empty(DEPTH, np.int32)
    run = np.empty((3, _RUN))
    best = np.empty(_RUN)
    found = np.empty(_RUN, np.int64)
    for start in range(0, len(queries) if len(points) else 0, _RUN):
        for lane in range(_RUN):
            for axis in range(3):
                run[axis, lane] = queries[min(start + lane, len(queries) - 1), axis]
        best[:] = limit * limit
        stack[0] = 0
        top = 1
        while top:
            top -= 1
            node = stack[top]
            first = _first_that_reaches(boxes, node, run, best)
            if first == _RUN:
                continue
            child = links[node, 0]
            if child:
                x, y, z = run[0, first], run[1, first], run[2, first]
                top = _push_nearer_last(boxes, child, x, y, z, stack, top)
                continue
            for j in range(links[node, 1], links[node, 2]):
                x, y, z = points[j, 0], points[j, 1], points[j, 2]
                for lane in range(len(best)):
                    square = (run[0, lane] - x) ** 2 + (run[1, lane] - y) ** 2
                    square += (run[2, lane] - z) ** 2
                    found[lane] = j if square < best[lane] else found[lane]
                    best[lane] = min(square, best[lane])
        for lane in range(min(_RUN, len(queries) - start)):
            if best[lane] < limit * limit:
                gaps[start + lane] = np.sqrt(best[lane])
                rows[start + lane] = found[lane]
    return gaps, rows


@inlined
def _first_that_reaches(boxes: np.ndarray, node: int, run: np.ndarray, best: np.ndarray) -> int:
    """Of a run of queries, the first to which the node is nearer than its best so far."""
    first = _RUN
    for lane in range(_RUN):
        x, y, z = run[0, lane], run[1, lane], run[2, lane]
        first = min(first, lane if _gap(boxes, node, x, y, z, x, y, z) < best[lane] else _RUN)
    return first


@inlined
def _push_nearer_last(
    boxes: np.ndarray, child: int, x: float, y: float, z: float, stack: np.ndarray, top: int
) -> int:
    """Put two siblings on the stack, and return its new height."""
    second = _gap(boxes, child + 1, x, y, z, x, y, z) < _gap(boxes, child, x, y, z, x, y, z)
    stack[top] = child + 1 - second
    stack[top + 1] = child + second
    return top + 2


def neighbours_of_all(points: np.ndarray, k: int) -> np.ndarray:
    """(n, k) as `nearest` gives, for points that keep their order."""
    tree = build_tree(points)
    return tree.first_rows()[nearest(tree, k)][tree.inverse]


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
    found[:] = i
    best[:] = np.inf
    x, y, z = points[i, 0], points[i, 1], points[i, 2]
    stack[0] = 0
    top = 1
    while top:
        top -= 1
        node = stack[top]
        if _gap(boxes, node, x, y, z, x, y, z) * 0.999 > best[k - 1]:
            continue
        child = links[node, 0]
        if child:
            top = _push_nearer_last(boxes, child, x, y, z, stack, top)
            continue
        for j in range(links[node, 1], links[node, 2]):
            dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
            lean = dx * _SKEW[0] + dy * _SKEW[1] + dz * _SKEW[2]
            distance = dx * dx + dy * dy + dz * dz + lean * abs(lean)
            if distance < best[k - 1]:
                slot = k - 1
                while slot and best[slot - 1] > distance:
                    best[slot], found[slot] = best[slot - 1], found[slot - 1]
                    slot -= 1
                best[slot] = distance
                found[slot] = j
    return best[k - 1]


@inlined
def _gap(
    boxes: np.ndarray, node: int, x0: float, y0: float, z0: float, x1: float, y1: float, z1: float
) -> float:
    """The squared distance from a node's box to another box."""
    dx = max(boxes[node, 0] - x1, x0 - boxes[node, 3], 0.0)
    dy = max(boxes[node, 1] - y1, y0 - boxes[node, 4], 0.0)
    dz = max(boxes[node, 2] - z1, z0 - boxes[node, 5], 0.0)
    return dx * dx + dy * dy + dz * dz


@kernel
def _gather(
    points: np.ndarray,
    boxes: np.ndarray,
    links: np.ndarray,
    leaf: int,
    reach: float,
    candidates: np.ndarray,
    rows: np.ndarray,
    stack: np.ndarray,
) -> int:
    """List the points within sqrt(reach) of the leaf's box, in units of that distance from its
    lowest corner. Returns how many there are, or 0 if they are too many.
    """
    x0, y0, z0 = boxes[leaf, 0], boxes[leaf, 1], boxes[leaf, 2]
    x1, y1, z1 = boxes[leaf, 3], boxes[leaf, 4], boxes[leaf, 5]
    scale = 1 / np.sqrt(reach)
    if max(x1 - x0, y1 - y0, z1 - z0) * scale > 64:  # float32 would lose the neighbours' order
        return 0
    count = np.uint64(0)
    stack[0] = 0
    top = 1
    while top:
        top -= 1
        node = stack[top]
        if _gap(boxes, node, x0, y0, z0, x1, y1, z1) > reach:
            continue
        if links[node, 0]:
            stack[top] = links[node, 0] + 1
            stack[top + 1] = links[node, 0]
            top += 2
            continue
        if count + 128 > len(rows):
            return 0
        for j in range(np.uint64(links[node, 1]), np.uint64(links[node, 2])):
            x, y, z = points[j, 0], points[j, 1], points[j, 2]
            dx = max(x0 - x, x - x1, 0.0)
            dy = max(y0 - y, y - y1, 0.0)
            dz = max(z0 - z, z - z1, 0.0)
            candidates[0, count] = (x - x0) * scale
            candidates[1, count] = (y - y0) * scale
            candidates[2, count] = (z - z0) * scale
            rows[count] = j
            count += np.uint64(dx * dx + dy * dy + dz * dz <= reach)
    candidates[0, count : count + np.uint64(4 * LANES)] = 1e4
    return np.int64(count)  # type: ignore[return-value]


@kernel
def _search(points: np.ndarray, boxes: np.ndarray, links: np.ndarray, found: np.ndarray) -> None:
    k = found.shape[1]
    room = _CANDIDATES * k + 256
    candidates = np.zeros((3, room), np.float32)
    rows = np.empty(room, np.int32)
    distances = np.empty(room, np.float32)
    keys = np.empty(room, np.float32)
    ranks = np.empty(room, np.float32)
    distance_bits = distances.view(np.int32)
    key_bits = keys.view(np.int32)
    chosen = np.empty(room, np.int32)
    ranked = np.empty(room, np.int32)
    best = np.empty(k)
    stack = np.empty(DEPTH, np.int32)
    slots = 1 << int(np.ceil(np.log2(k + _SPARE + 1)))
    zero = splat(0)
    one = splat(1)
    typical = 0.0  # squared distance to the k-th neighbour, in the last leaf
    for leaf in range(len(links)):
        if links[leaf, 0]:
            continue
        first, last = links[leaf, 1], links[leaf, 2]
        reach = typical * (1.5 + 8 / k)
        count = (
            _gather(points, boxes, links, leaf, reach, candidates, rows, stack)
            if 0 < reach < np.inf
            else 0
        )
        scale = 1 / np.sqrt(reach)
        limit = 0.7
        total = 0.0
        for i in range(first, last):
            x = splat((points[i, 0] - boxes[leaf, 0]) * scale)
            y = splat((points[i, 1] - boxes[leaf, 1]) * scale)
            z = splat((points[i, 2] - boxes[leaf, 2]) * scale)
            for at in range(0, (count + 63) // 64 * 64, LANES):
                dx = load(candidates, at) - x
                dy = load(candidates, room + at) - y
                dz = load(candidates, 2 * room + at) - z
                lean = dx * splat(_SKEW[0]) + dy * splat(_SKEW[1]) + dz * splat(_SKEW[2])
                skew = lean * larger(lean, zero - lean) + splat(1e-30)
                store(distances, at, dx * dx + dy * dy + dz * dz + skew)

            # On a surface the count grows in step with the squared distance, so few guesses are
            # needed.
            low = 0.0
            high = np.inf
            inside = 0
            for attempt in range(12):
                inside = 0
                for at in range(0, count, LANES):
                    inside += count_bits(less_bits(load(distances, at), splat(limit)))
                if k <= inside <= k + _SPARE or (inside < k and limit >= 0.999):
                    break
                low, high = (limit, high) if inside < k else (low, limit)
                guess = limit * (k + _SPARE / 2) / max(inside, 1)
                limit = min(
                    guess if low < guess < high and attempt < 4 else (low + high) / 2, 0.999
                )
            if not k <= inside <= k + _SPARE or attempt == 11:
                total += _walk(points, boxes, links, i, found[i], best, stack)
                limit = 0.7
                continue

            # The lowest bits of a key hold its slot, so that no two keys are equal.
            slot = np.uint64(0)
            for at in range(0, count, 4 * LANES):
                bits = 0
                for part in range(4):
                    bits |= less_bits(load(distances, at + part * LANES), splat(limit)) << (
                        part * LANES
                    )
                while bits:
                    candidate = np.uint64(at + lowest_bit(bits))
                    bits &= bits - 1
                    key_bits[slot] = (distance_bits[candidate] & -slots) | np.int64(slot)
                    chosen[slot] = rows[candidate]
                    slot += np.uint64(1)
            for at in range(0, inside, 3 * LANES):
                a, b, c = load(keys, at), load(keys, at + LANES), load(keys, at + 2 * LANES)
                rank_a = rank_b = rank_c = zero
                for other in range(slot):
                    key = splat(keys[other])
                    rank_a = rank_a + where_less(key, a, one)
                    rank_b = rank_b + where_less(key, b, one)
                    rank_c = rank_c + where_less(key, c, one)
                store(ranks, at, rank_a)
                store(ranks, at + LANES, rank_b)
                store(ranks, at + 2 * LANES, rank_c)
            for other in range(slot):
                ranked[np.uint32(ranks[other])] = chosen[other]
            for other in range(np.uint64(k)):
                found[i, other] = ranked[other]
            total += limit * reach * k / inside
        typical = total / (last - first)
