"""How kernels are compiled.

Kernels are serial and release the GIL. Threads work on separate chunks above them, so that numba's
and torch's thread pools never compete.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from ..machine import processor_has

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
# Numba renews a cached kernel when its own file changes, but not when what it takes from another
# does. So the cache's files are named after the last change to the modules that kernels share.
_SHARED_CODE_CHANGED = max(
    int(path.stat().st_mtime)
    for pattern in (
        "columns.py",
        "compiled/*.py",
        "edges/*.py",
        "geometry/*.py",
        "nets/kernels/*.py",
    )
    for path in Path(__file__).parents[1].glob(pattern)
)


def kernels_may_use(feature: str) -> bool:
    """Not if numba has been told to compile for another processor than this one."""
    settings: Any = numba.config
    is_native = not settings.CPU_NAME and settings.CPU_FEATURES is None and settings.ENABLE_AVX
    return bool(is_native and processor_has(feature))


def inlined(function: Callable[..., Any]) -> Any:
    """Compile into the kernels that call it. It may not allocate, and pays no reference
    counting.
    """
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "_nrt": False}
    return numba.njit(**options)(function)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use. The code is cached beside the source, or else in the user's cache
    folder.
    """
    function.__qualname__ += f"_{_SHARED_CODE_CHANGED}"
    try:
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # neither place can be written
        return numba.njit(**_OPTIONS, **options)(function)


def in_place_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that neither allocates nor returns arrays, and so pays no reference counting."""
    return kernel(function, _nrt=False)
