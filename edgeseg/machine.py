"""How much of the machine there is to use."""

from __future__ import annotations

import ctypes
import mmap
import os
import platform
from functools import cache

# Unless more are asked for: each holds a chunk, and reading and writing soon set the pace.
_MOST_THREADS = 8


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def processor_has(feature: str) -> bool:
    """By LLVM's name for it."""
    import llvmlite.binding

    return bool(llvmlite.binding.get_host_cpu_features().get(feature))


def threads_to_use(asked: int | None = None) -> int:
    return asked or min(cores(), _MOST_THREADS)


def reuse_freed_memory(training: bool = False) -> None:
    """Have glibc keep freed arrays for the next ones. Left alone, it hands each back to the system,
    and faulting the pages in again takes as long as the computation.

    A chunk's arrays are too large for any heap but the main one. Training makes many small ones,
    and there threads do better with a heap each, and with room for a matrix routine of every shape.
    """
    if training:
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "6000")
        os.environ.setdefault("LRU_CACHE_CAPACITY", "6000")
    if platform.libc_ver()[0] == "glibc":
        trim_threshold = -1
        top_pad = -2
        mmap_threshold = -3
        mmap_max = -4
        arena_max = -8
        options = (
            {top_pad: 64 << 20, mmap_threshold: 32 << 20}
            if training
            else {mmap_max: 0, arena_max: 1}
        )
        for option, value in (options | {trim_threshold: 2**31 - 1}).items():
            ctypes.CDLL(None).mallopt(option, value)
        if not training:
            _ask_for_huge_pages(3 << 29)


def _ask_for_huge_pages(size: int) -> None:
    """Grow the heap by untouched address space, which Linux then fills 2 MiB at a fault rather than
    4 KiB.
    """
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    if start := libc.malloc(ctypes.c_size_t(size)):
        libc.madvise(
            ctypes.c_void_p(start - start % mmap.PAGESIZE),
            ctypes.c_size_t(size),
            mmap.MADV_HUGEPAGE,
        )
        libc.free(ctypes.c_void_p(start))
