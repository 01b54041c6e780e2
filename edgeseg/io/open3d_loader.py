"""Open3D is imported only where it is used, since most servers lack its system libraries."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import EdgesegError

_importing = threading.Lock()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Other threads run only while this one waits. Open3D's import loops over `sys.modules`, and
    fails if another thread imports something in that time, as one that loads a model does.
    """
    with _importing:
        usual = sys.getswitchinterval()
        sys.setswitchinterval(10)
        try:
            yield
        finally:
            sys.setswitchinterval(usual)


def import_open3d() -> Any:
    try:
        with _uninterrupted():
            import open3d
    except (ImportError, OSError) as error:
        raise EdgesegError(
            f"this needs Open3D, which cannot be loaded ({error}). "
            "On Debian or Ubuntu, run: apt install libgl1 libegl1 libgomp1 libusb-1.0-0"
        ) from error
    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
    return open3d
