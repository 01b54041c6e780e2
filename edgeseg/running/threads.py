"""Running files on this machine's threads."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple, Protocol, TypeVar

from ..machine import threads_to_use
from .plan import Item
from .processing import Advance

T = TypeVar("T")
Work = Callable[[Item, Executor, Advance], T]
_FILES_AT_ONCE = 2  # on few cores: one is read or written while the other's chunks run


class Lost(NamedTuple):
    """In place of a result that a cluster could not deliver."""

    cause: str


class Each(Protocol):
    def __call__(self, work: Work[T], items: list[Item]) -> Iterator[T | Lost]:
        """The result for each item, in their order."""


@contextmanager
def on_threads(jobs: int | None, advance: Advance) -> Iterator[Each]:
    """Leaving the block early stops the threads at their next batch or chunk, and they clean up."""
    stop = threading.Event()
    threads = threads_to_use(jobs)

    def watch(done: int, known: int) -> None:
        if stop.is_set():
            raise CancelledError
        advance(done, known)

    def each(work: Work[T], items: list[Item]) -> Iterator[T]:
        return files.map(lambda item: work(item, chunks, watch), items)

    with (
        ThreadPoolExecutor(threads) as chunks,
        ThreadPoolExecutor(min(threads, max(_FILES_AT_ONCE, threads // 2))) as files,
    ):
        try:
            yield each
        finally:
            stop.set()
            files.shutdown(cancel_futures=True)
