"""How kernels are compiled.

Kernels are serial and release the GIL. Threads work on separate chunks above them, so that numba's
and torch's thread pools never compete.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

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


class _QuickCache(FunctionCache):
    """Before it loads a first kernel, numba's own cache imports all that compiling needs, SciPy's
    linear algebra too. That takes up to a third of a second, and compiled code needs only the
    runtime. NumPy's reductions in a kernel, such as `cumsum`, bring the import back.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use. The code is cached beside the source, or else in the user's cache
    folder.
    """
    function.__qualname__ += f"_{_SHARED_CODE_CHANGED}"
    compiled = numba.njit(**_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # neither place can be written
        compiled._cache = _QuickCache(function)
    return compiled


def in_place_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that neither allocates nor returns arrays, and so pays no reference counting."""
    return kernel(function, _nrt=False)
