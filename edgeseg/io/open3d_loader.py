"""Open3D is imported only where it is used, since most servers lack its system libraries."""

from __future__ import annotations

from typing import Any

from ..errors import EdgesegError


def import_open3d() -> Any:
    try:
        import open3d
    except (ImportError, OSError) as error:
        raise EdgesegError(
            f"this needs Open3D, which cannot be loaded ({error}). "
            "On Debian or Ubuntu, run: apt install libgl1 libegl1 libgomp1 libusb-1.0-0"
        ) from error
    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
    return open3d
