"""Grouping points into cells of a grid that is anchored to the world, not to the points at hand."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from ..compiled import kernel
from .tensors import compiled_as


@kernel
def _compiled_group(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n = len(keys)
    bits = max(int(np.ceil(np.log2(2 * n + 2))), 2)
    table = np.full(1 << bits, -1, np.int32)
    mask = np.uint64((1 << bits) - 1)
    ids = np.empty(n, np.int64)
    first = np.empty(n, np.int64)
    count = 0
    for i in range(n):
        a, b, c = keys[i, 0], keys[i, 1], keys[i, 2]
        if i and a == keys[i - 1, 0] and b == keys[i - 1, 1] and c == keys[i - 1, 2]:
            ids[i] = ids[i - 1]
            continue
        mixed = np.uint64(0)
        for part in (a, b, c):
            mixed = (mixed ^ np.uint64(part)) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(32)
        slot = mixed & mask
        while table[slot] >= 0:
            j = first[table[slot]]
            if keys[j, 0] == a and keys[j, 1] == b and keys[j, 2] == c:
                break
            slot = (slot + np.uint64(1)) & mask
        if table[slot] < 0:
            table[slot] = count
            first[count] = i
            count += 1
        ids[i] = table[slot]
    return ids, first[:count]


@compiled_as(_compiled_group)
def group(keys: Tensor) -> tuple[Tensor, Tensor]:
    """For (n, 3) integer keys: the group of each row, and the first row of each group."""
    order = torch.arange(len(keys), device=keys.device)
    for axis in range(3):
        order = order[keys[order, axis].argsort(stable=True)]
    new = torch.ones(len(keys), dtype=torch.bool, device=keys.device)
    new[1:] = (keys[order[1:]] != keys[order[:-1]]).any(1)
    ids = torch.empty_like(order)
    ids[order] = new.cumsum(0) - 1
    return ids, order[new]


# Surveys round to millimetres, which puts points right on a border. This keeps them on one side.
_NUDGE = 1e-5


@kernel
def _compiled_cell_keys(points: np.ndarray, across: float, up: float) -> np.ndarray:
    keys = np.empty((len(points), 3), np.int64)
    for i in range(len(points)):
        keys[i, 0] = np.floor(points[i, 0] * across + _NUDGE)
        keys[i, 1] = np.floor(points[i, 1] * across + _NUDGE)
        keys[i, 2] = np.floor(points[i, 2] * up + _NUDGE)
    return keys


@compiled_as(_compiled_cell_keys)
def _cell_keys(points: Tensor, across: float, up: float) -> Tensor:
    return (points * points.new_tensor([across, across, up]) + _NUDGE).floor().long()


def cells(points: Tensor, size: float, flat: bool = False) -> tuple[Tensor, int]:
    """The cube of each point, or its square column if `flat`, and how many there are."""
    ids, first = group(_cell_keys(points, 1 / size, 0.0 if flat else 1 / size))
    return ids, len(first)


@kernel
def _compiled_total(values: np.ndarray, ids: np.ndarray, count: int) -> np.ndarray:
    out = np.zeros((count, values.shape[1]), values.dtype)
    for i in range(len(ids)):
        row = np.uint64(ids[i])
        for c in range(values.shape[1]):
            out[row, c] += values[i, c]
    return out


@compiled_as(_compiled_total)
def total(values: Tensor, ids: Tensor, count: int) -> Tensor:
    """(count, c) sums of the (n, c) values in each group."""
    return values.new_zeros(count, values.shape[1]).index_add_(0, ids, values)


def sizes(ids: Tensor, count: int) -> Tensor:
    return total(torch.ones(len(ids), 1, device=ids.device), ids, count)


def mean(values: Tensor, ids: Tensor, count: int) -> Tensor:
    return total(values, ids, count).div_(sizes(ids, count))


@kernel
def _compiled_lowest(points: np.ndarray, ids: np.ndarray, count: int, sign: float) -> np.ndarray:
    rows = np.zeros(count, np.int64)
    best = np.full(count, np.inf)
    for i in range(len(ids)):
        key = sign * points[i, 2] + 1e-5 * points[i, 0] + 1.7e-5 * points[i, 1]
        row = np.uint64(ids[i])
        rows[row] = i if key < best[row] else rows[row]
        best[row] = min(key, best[row])
    return rows


@compiled_as(_compiled_lowest)
def lowest(points: Tensor, ids: Tensor, count: int, sign: float) -> Tensor:
    """The row of the lowest point in each group, or the highest if `sign` is -1. Position breaks
    ties.
    """
    key = sign * points[:, 2] + 1e-5 * points[:, 0] + 1.7e-5 * points[:, 1]
    best = key.new_full((count,), torch.inf).scatter_reduce_(0, ids, key, "amin")
    rows = (key == best[ids]).nonzero()[:, 0]
    return rows.new_zeros(count).scatter_reduce_(0, ids[rows], rows, "amax")
