"""Exact neighbour search in plain torch, for devices where the compiled tree cannot run.

Median splits cut the points into leaves of equal size. Each leaf is compared with its nearest
leaves by brute force, and again with more of them where a point could have a neighbour beyond
those.
"""

from __future__ import annotations

import torch
from torch import Tensor

from .knn import SKEW

_LEAF = 64
_PAIRS = 1 << 26  # distances held at once


def search(points: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    distinct, inverse = _distinct(points)
    count = len(distinct)
    leaves = _leaves(distinct)
    real = leaves < count
    corners = distinct[leaves % count]
    low = corners.amin(1)
    high = corners.amax(1)
    knn = torch.empty(*leaves.shape, k, dtype=torch.int64, device=points.device)
    todo = torch.arange(len(leaves), device=points.device)
    width = 16 + k // 4
    while len(todo):
        width = min(width, len(leaves))
        unsure = []
        for these in todo.split(max(1, _PAIRS // max(width * leaves.shape[1] ** 2, len(leaves)))):
            gaps = (
                torch.maximum(low - high[these, None], low[these, None] - high)
                .clamp(min=0)
                .square()
                .sum(2)
            )
            gaps[torch.arange(len(these)), these] = -1
            gaps, others = gaps.topk(min(width + 1, len(leaves)), largest=False)
            candidates = leaves[others[:, :width]].flatten(1)
            distances = _distances(corners[these], distinct[candidates % count])
            distances.masked_fill_((candidates >= count)[:, None], torch.inf)
            distances = torch.nn.functional.pad(
                distances, (0, max(0, k - distances.shape[2])), value=torch.inf
            )
            best, slot = distances.topk(k, largest=False)
            found = candidates.gather(
                1, slot.flatten(1).clamp(max=candidates.shape[1] - 1)
            ).view_as(slot)
            knn[these] = torch.where(best.isinf(), leaves[these, :, None], found)
            if width < len(leaves):
                unsure.append(these[((best[..., -1] > 0.999 * gaps[:, -1:]) & real[these]).any(1)])
        todo = torch.cat(unsure) if unsure else todo[:0]
        width = width * 4
    order = leaves[real]
    rank = torch.empty_like(order)
    rank[order] = torch.arange(count, device=points.device)
    return distinct[order], rank[inverse].int(), rank[knn[real]].int()


def _distinct(points: Tensor) -> tuple[Tensor, Tensor]:
    order = torch.arange(len(points), device=points.device)
    for axis in range(3):
        order = order[points[order, axis].argsort(stable=True)]
    ordered = points[order]
    new = torch.ones(len(points), dtype=torch.bool, device=points.device)
    new[1:] = (ordered[1:] != ordered[:-1]).any(1)
    inverse = torch.empty_like(order)
    inverse[order] = new.cumsum(0) - 1
    return ordered[new], inverse


def _leaves(points: Tensor) -> Tensor:
    """(leaves, size) rows of `points`. Rows past the last are fillers, which stand on row -
    len(points).
    """
    levels = ((len(points) - 1) // _LEAF).bit_length()
    size = -(-len(points) // 2**levels)
    rows = torch.arange(size << levels, device=points.device)[None]
    for _ in range(levels):
        these = points[rows % len(points)]
        axis = (these.amax(1) - these.amin(1)).argmax(1)
        keys = these.gather(2, axis[:, None, None].expand(-1, rows.shape[1], 1))[..., 0]
        rows = rows.gather(1, keys.argsort(1)).view(2 * len(rows), -1)
    return rows


def _distances(queries: Tensor, candidates: Tensor) -> Tensor:
    """(leaves, queries, candidates) skewed squared distances."""
    origin = queries.median(1, keepdim=True).values  # from a far stray, float32 would blur the rest
    a, b = (queries - origin).float(), (candidates - origin).float()
    skew = a.new_tensor(SKEW)
    lean = (b * skew).sum(2)[:, None] - (a * skew).sum(2)[..., None]
    total = lean * lean.abs()
    for axis in range(3):
        total += (b[:, None, :, axis] - a[:, :, None, axis]).square()
    return total
