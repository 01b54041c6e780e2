"""Fitting chunks to the memory of the device that runs them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...cloud import take
from ...errors import EdgesegError
from ...geometry.halo import Halo
from ...machine import threads_to_use
from .chunks import Chunks
from .survey import SMALL_SAMPLE, Survey

_BYTES_PER_POINT = 9000  # of a GPU's memory, at most
_HALO = 1.3  # points in a chunk for each of its own
# A chunk's features are made on a core, so there must be enough chunks for all threads.
_MOST_POINTS = 250_000


def points_per_chunk(device: str, on_cpu: int) -> int:
    if device == "cpu":
        return on_cpu
    import torch

    # What this process holds from earlier chunks is free to it.
    free = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
    fitting = 0.9 * free / (threads_to_use() * _BYTES_PER_POINT * _HALO)
    return int(np.clip(fitting, 20_000, _MOST_POINTS))


def on_device(
    device: str, compute: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, halo: Halo
) -> np.ndarray:
    """`compute(rows)`, within the memory of a GPU."""
    return compute(rows) if device == "cpu" else halving(compute, rows, halo)


def halving(
    compute: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, halo: Halo
) -> np.ndarray:
    """`compute(rows)`; where the GPU runs out of memory, the same from two halves, each with its
    halo.
    """
    import torch

    try:
        return compute(rows)
    except torch.OutOfMemoryError:
        pass  # the tensors are freed only once the handler is left
    torch.cuda.empty_cache()
    survey = Survey(rows).shrink(SMALL_SAMPLE)
    zones = Chunks.for_chunks(survey.sample["point"], survey.share, len(rows) // 2 + 1, halo)
    owners = zones.owners(rows["point"])
    others, seen_by = zones.halo_pairs(rows["point"], owners)
    parts = []
    for zone in np.unique(owners):
        own = np.flatnonzero(owners == zone)
        some = np.r_[own, others[seen_by == zone]]
        if len(some) > 0.95 * len(rows):
            raise EdgesegError(
                "the GPU has too little free memory. Free some, or use --device cpu."
            )
        parts.append(halving(compute, take(rows, some), halo)[: len(own)])
    return take(np.concatenate(parts), owners.argsort(kind="stable").argsort())
