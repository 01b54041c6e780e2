"""Bringing batches to the network: on threads for a CPU, and from other processes for a GPU."""

from __future__ import annotations

import os
import sys
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from ..errors import EdgesegError
from ..geometry.tensors import moved
from ..machine import cores
from .task import Draw, Task

# Learns from a batch that is this share of a step, and returns its share of the loss.
Learn = Callable[[Any, float], float]
Step = Callable[[], float]  # has the next step's batches learned from, and returns their loss
_STEPS_AHEAD = 4  # so that the other threads go on while one generates a scene
_MOST_WORKERS = 16
_MOST_USES = 10  # of a batch, on average
_MOST_KEPT = 256  # batches
_KEPT_SHARE = 0.12  # of a GPU's memory, likewise


@contextmanager
def on_threads(task: Task, first: Draw, learn: Learn, threads: int) -> Iterator[Step]:
    """Each thread learns from a batch of its own, and then draws one for later."""
    numbers = count(first.number * threads)

    def draw_all() -> list[Future[Any]]:
        return [
            pool.submit(task.draw, replace(first, number=next(numbers))) for _ in range(threads)
        ]

    def learn_from(batch: Future[Any]) -> float:
        return learn(batch.result(), 1 / threads)

    def step() -> float:
        losses = [pool.submit(learn_from, batch) for batch in ahead.popleft()]
        ahead.append(draw_all())
        return sum(loss.result() for loss in losses)

    with ThreadPoolExecutor(threads) as pool:
        ahead = deque(draw_all() for _ in range(_STEPS_AHEAD))
        try:
            yield step
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def with_replay(task: Task, first: Draw, learn: Learn) -> Iterator[Step]:
    """A GPU learns faster than all the cores can draw. So it keeps the latest batches, and learns
    from them again while it waits for the next.
    """
    kept: deque[Any] = deque()
    coming: Future[tuple[Any, int]]
    uses_left = 0

    def fetch() -> tuple[Any, int]:
        """A batch on the device, and how many such it has room for."""
        if isinstance(path := next(paths), EdgesegError):
            raise path
        room = int(_KEPT_SHARE * _memory_of(task.device) / path.stat().st_size)
        batch = moved(torch.load(path, weights_only=False), task.device)
        path.unlink()
        return batch, min(max(room, 1), _MOST_KEPT)

    def step() -> float:
        nonlocal coming, uses_left
        if uses_left and not coming.done():
            uses_left -= 1
            return learn(kept[first.rng.integers(len(kept))], 1)
        batch, room = coming.result()
        coming = fetcher.submit(fetch)
        kept.append(batch)
        while len(kept) > room:
            kept.popleft()
        uses_left += min(_MOST_USES, len(kept)) - 1
        return learn(batch, 1)

    with (
        tempfile.TemporaryDirectory(prefix="edgeseg-", ignore_cleanup_errors=True) as folder,
        ThreadPoolExecutor(1) as fetcher,
    ):
        size = task.size_on_gpu
        paths = _drawn_apart(_Batches(task, replace(first, size=size), Path(folder)))
        coming = fetcher.submit(fetch)
        yield step


@dataclass
class _Batches(IterableDataset[Path | EdgesegError]):
    """Each goes through a file, since containers have next to no shared memory."""

    task: Task
    first: Draw
    folder: Path

    def __iter__(self) -> Iterator[Path | EdgesegError]:
        worker = get_worker_info()
        stream = self.first.stream * _MOST_WORKERS + (worker.id if worker else 0)
        size = self.first.size
        try:
            for number in count(self.first.number * size, size):
                path = self.folder / f"{stream}-{number}"
                batch = self.task.draw(replace(self.first, stream=stream, number=number))
                torch.save(moved(batch, torch.device("cpu")), path)  # arrays would be slow
                yield path
        except EdgesegError as error:
            yield error  # the loader would put a traceback into its text


def _drawn_apart(batches: _Batches) -> Iterator[Path | EdgesegError]:
    """Forked workers share the data that was read. Only Linux forks safely."""
    spare_cores = cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1
    workers = min(max(spare_cores, 1), _MOST_WORKERS) if sys.platform == "linux" else 0
    # Python warns of forking beside threads, and torch of more workers than spare cores.
    with warnings.catch_warnings(action="ignore"):
        loader = DataLoader(
            batches,
            batch_size=None,
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,
            in_order=False,
        )
        return iter(loader)


def _memory_of(device: torch.device) -> float:
    return torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 2**30
