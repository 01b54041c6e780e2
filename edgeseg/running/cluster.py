"""Running files on a Dask cluster that already exists, and that sees the same paths."""

from __future__ import annotations

import os
import sys
from asyncio import CancelledError as AsyncCancelledError
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Generic

from ..errors import EdgesegError, UsageError
from ..machine import reuse_freed_memory
from .plan import Item
from .threads import Each, Lost, T, Work


@contextmanager
def on_cluster(address: str, jobs: int | None) -> Iterator[Each]:
    """Each file is one task. Dask runs a lost worker's tasks again, and outputs appear whole or not
    at all.
    """
    try:
        from distributed import Client, Future, KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise UsageError("--scheduler needs Dask. Run: pip install 'edgeseg[dask]'") from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"no Dask scheduler answers at {address}.") from error

    def each(work: Work[T], items: list[Item]) -> Iterator[T | Lost]:
        def submit(item: Item) -> Future:
            return client.submit(_on_worker, shared, _Opaque(item), jobs or 1, pure=False)

        def result(index: int) -> T | Lost:
            try:
                return futures[index].result()
            except KilledWorker:
                # A worker may have died of another file, so this one gets a turn alone.
                for other in futures:
                    other.exception()
            try:
                return submit(items[index]).result()
            except KilledWorker:
                return Lost("ended every worker that ran it. Lower --chunk-points.")

        finished = 0
        try:
            # Sent once, not with every file.
            shared = client.submit(_same, _Opaque(work), pure=False)
            futures = [submit(item) for item in items]
            for finished in range(len(items)):
                yield result(finished)
        except (CancelledError, AsyncCancelledError, CommClosedError, ClosedClientError):
            for _ in items[finished:]:
                yield Lost(
                    f"was not finished: the scheduler at {address} is gone. "
                    "Run again with --skip-existing."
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


class _Opaque(Generic[T]):
    """Keeps Dask from looking into a value for tasks."""

    def __init__(self, value: T) -> None:
        self.value = value


def _same(value: T) -> T:
    return value


def _on_worker(function: _Opaque[Work[T]], item: _Opaque[Item], threads: int) -> T:
    from distributed import get_client, get_worker

    reuse_freed_memory()
    # The scheduler outlives the workers, so it keeps the note that this task has begun.
    client = get_client()
    key = ["edgeseg begun", get_worker().get_current_task()]
    if "LOCAL_RANK" not in os.environ:  # so that the workers of a machine share out its GPUs
        workers = client.scheduler_info(n_workers=-1)["workers"]
        address = get_worker().address
        beside = sorted(
            other for other in workers if workers[other]["host"] == workers[address]["host"]
        )
        os.environ["LOCAL_RANK"] = str(beside.index(address))
    own = replace(item.value, is_rerun=client.get_metadata(key, False))
    client.set_metadata(key, True)
    with ThreadPoolExecutor(threads) as pool:
        return function.value(own, pool, lambda done, known: None)
