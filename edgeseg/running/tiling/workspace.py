"""What the passes over one file share, and waiting for their threads."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future, wait
from dataclasses import dataclass, replace
from typing import TypeVar

from ...io.spool import Spool

T = TypeVar("T")


@dataclass(frozen=True)
class Workspace:
    spool: Spool
    pool: Executor
    advance: Callable[[int], None]  # hears of the points done, and may raise to stop
    chunk_points: int | None = None  # as the user asked

    def uncounted(self) -> Workspace:
        """For a pass that is no part of the progress shown."""
        return replace(self, advance=lambda _: self.advance(0))


def each(pool: Executor, function: Callable[..., T], items: Iterable[object]) -> list[T]:
    return results_of([pool.submit(function, item) for item in items])


def results_of(futures: list[Future[T]]) -> list[T]:
    """After a failure, it returns only once no thread is left working."""
    try:
        return [future.result() for future in futures]
    finally:
        wait([future for future in futures if not future.cancel()])
