"""Grouping points into cells of a grid that is anchored to the world, not to the points at hand."""

from __future__ import annotations

import numpy as np

from ..compiled import kernel
from ..compiled.lanes import LANES
from ..compiled.memory import load, prefetch, store

# Surveys round to millimetres, which puts points right on a border. This keeps them on one side.
_NUDGE = 1e-5


@kernel
def group(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (n, 3) integer keys: the group of each row, and the first row of each group."""
    n = len(keys)
    bits = max(int(np.ceil(np.log2(3 * n + 2))), 2)
    table = np.full(1 << bits, -1, np.int32)
    mask = np.uint64((1 << bits) - 1)
    ids = np.empty(n, np.int32)
    first = np.empty(n, np.int32)
    count = 0
    slots = np.zeros(n + LANES, np.uint64)
    for i in range(np.uint64(n)):
        mixed = np.uint64(0)
        for part in (keys[i, 0], keys[i, 1], keys[i, 2]):
            mixed = (mixed ^ np.uint64(part)) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(32)
        slots[i] = mixed & mask
    for i in range(np.uint64(n)):
        prefetch(table, slots[i + np.uint64(LANES)])
        a, b, c = keys[i, 0], keys[i, 1], keys[i, 2]
        slot = slots[i]
        while table[slot] >= 0:
            j = np.uint32(first[np.uint32(table[slot])])
            if (keys[j, 0] == a) & (keys[j, 1] == b) & (keys[j, 2] == c):
                break
            slot = (slot + np.uint64(1)) & mask
        if table[slot] < 0:
            table[slot] = count
            first[count] = i
            count += 1
        ids[i] = table[slot]
    return ids, first[:count]


@kernel
def _cell_keys(points: np.ndarray, across: float, up: float) -> np.ndarray:
    keys = np.empty((len(points), 3), np.int64)
    for i in range(len(points)):
        keys[i, 0] = np.floor(points[i, 0] * across + _NUDGE)
        keys[i, 1] = np.floor(points[i, 1] * across + _NUDGE)
        keys[i, 2] = np.floor(points[i, 2] * up + _NUDGE)
    return keys


def cells(points: np.ndarray, size: float, height: float | None = None) -> tuple[np.ndarray, int]:
    """The cell of each point, and how many there are. Without a `height`, they are cubes."""
    ids, first = group(_cell_keys(points, 1 / size, 1 / (height or size)))
    return ids, len(first)


def columns(points: np.ndarray, size: float) -> tuple[np.ndarray, int]:
    """As `cells`, for square columns."""
    return cells(points, size, np.inf)


@kernel
def total(values: np.ndarray, ids: np.ndarray, count: int) -> np.ndarray:
    """(count, c) sums of the (n, c) values in each group."""
    out = np.zeros((count, values.shape[1]), values.dtype)
    for i in range(np.uint64(len(ids))):
        row = np.uint32(ids[i])
        for c in range(np.uint64(values.shape[1])):
            out[row, c] += values[i, c]
    return out


@kernel
def sizes(ids: np.ndarray, count: int) -> np.ndarray:
    out = np.zeros(count, np.int32)
    for row in ids:
        out[np.uint32(row)] += 1
    return out.astype(np.float32)


@kernel
def mean(values: np.ndarray, ids: np.ndarray, count: int) -> np.ndarray:
    out = total(values, ids, count)
    for row, size in enumerate(sizes(ids, count)):
        share = 1 / np.float64(size)
        for c in range(np.uint64(values.shape[1])):
            out[row, c] *= share
    return out


@kernel
def mean_rows(table: np.ndarray, ids: np.ndarray, count: int) -> np.ndarray:
    """As `mean`, but quicker for a table of 16 columns or more of float32. An empty group gets
    zeros.
    """
    width = table.shape[1]
    parts = -(-width // LANES)  # the last overlaps the one before
    sums = np.zeros((count, parts, LANES), np.float32)
    for i in range(len(ids)):
        for part in range(parts):
            at = (ids[i] * parts + part) * LANES
            store(
                sums, at, load(sums, at) + load(table, i * width + min(part * LANES, width - LANES))
            )
    out = np.empty((count, width), np.float32)
    for row, size in enumerate(sizes(ids, count)):
        for part in range(parts):
            means = load(sums, (row * parts + part) * LANES) * (1 / max(size, 1))
            store(out, row * width + min(part * LANES, width - LANES), means)
    return out


@kernel
def least(keys: np.ndarray, ids: np.ndarray, count: int) -> np.ndarray:
    """The row with the least key in each group."""
    rows = np.zeros(count, np.int32)
    best = np.full(count, np.inf)
    for i in range(np.uint64(len(ids))):
        row = np.uint32(ids[i])
        # Arithmetic, since a branch here would be mispredicted half the time.
        rows[row] += (keys[i] < best[row]) * (np.int64(i) - rows[row])
        best[row] = min(keys[i], best[row])
    return rows


@kernel
def lowest(points: np.ndarray, ids: np.ndarray, count: int, sign: float) -> np.ndarray:
    """The row of the lowest point in each group, or the highest if `sign` is -1. Position breaks
    ties.
    """
    keys = np.empty(len(points))
    for i in range(len(points)):
        keys[i] = sign * points[i, 2] + 1e-5 * points[i, 0] + 1.7e-5 * points[i, 1]
    return least(keys, ids, count)


@kernel
def by_group(ids: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable order of the rows by their groups, and where each group starts in it, and the last
    ends.
    """
    starts = np.zeros(count + 1, np.int64)
    for number in ids:
        starts[number + 1] += 1
    for number in range(count):
        starts[number + 1] += starts[number]
    order = np.empty(len(ids), np.int64)
    at = starts.copy()
    for row, number in enumerate(ids):
        order[at[number]] = row
        at[number] += 1
    return order, starts
