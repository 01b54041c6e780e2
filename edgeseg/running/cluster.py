"""Running files on a Dask cluster that already exists, and that sees the same paths."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..errors import EdgesegError, UsageError
from ..machine import reuse_freed_memory
from .plan import Item
from .processing import Outcome

if TYPE_CHECKING:
    from .batch import Each


@contextmanager
def on_cluster(address: str, jobs: int | None) -> Iterator[Each]:
    """Each file is one task. Dask runs a lost worker's tasks again, and outputs appear whole or not
    at all.
    """
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise UsageError("--scheduler needs Dask. Run: pip install 'edgeseg[dask]'") from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"no Dask scheduler answers at {address}.") from error

    def each(function: Callable[..., Any], items: list[Item]) -> Iterator[Any]:
        # Sent once, not with every file.
        shared = client.submit(_same, _Opaque(function), pure=False)
        futures = [
            client.submit(_on_worker, shared, _Opaque(item), jobs or 1, pure=False)
            for item in items
        ]
        for item, future in zip(items, futures, strict=True):
            try:
                yield future.result()
            except KilledWorker:
                yield Outcome(
                    item.name,
                    None,
                    "failed",
                    error=f"{item.name} ended every worker that ran it. Lower --chunk-points.",
                )

    with client:
        if not client.scheduler_info()["workers"]:
            print(f"waiting for a worker to join {address}", file=sys.stderr)
        try:
            yield each
        except ImportError as error:
            raise EdgesegError(
                f"the workers at {address} lack a package: {error}. Install edgeseg on each."
            ) from error


class _Opaque:
    """Keeps Dask from looking into a value for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _same(value: _Opaque) -> _Opaque:
    return value


def _on_worker(function: _Opaque, item: _Opaque, threads: int) -> Any:
    reuse_freed_memory()
    with ThreadPoolExecutor(threads) as pool:
        return function.value(item.value, pool, lambda done, known: None)
