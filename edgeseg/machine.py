"""How much of the machine there is to use."""

from __future__ import annotations

import ctypes
import os
import platform

_MOST_THREADS = 8  # unless more are asked for: each holds a chunk, and reading and writing soon set the pace


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads_to_use(asked: int | None = None) -> int:
    return asked or min(cores(), _MOST_THREADS)


def reuse_freed_memory() -> None:
    """Have glibc keep freed arrays for the next ones. Left alone, it hands each back to the system, and
    faulting the pages in again takes as long as the computation.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8
        for option, value in ((trim_threshold, 1 << 30), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)
