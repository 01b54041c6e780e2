"""Sharp edges and point classes for 3D scans. docs/python.md describes these functions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .errors import EdgesegError

if TYPE_CHECKING:
    from .api import (
        Arc,
        Circle,
        Classified,
        Cloud,
        Edges,
        Entity,
        Labels,
        Line,
        Polyline,
        detect_edges,
        extract,
        label,
        read,
        segment,
        trace_entities,
        trace_lines,
        write,
        write_drawing,
    )

__version__ = "0.1.0"
__all__ = [
    "Arc",
    "Circle",
    "Classified",
    "Cloud",
    "Edges",
    "EdgesegError",
    "Entity",
    "Labels",
    "Line",
    "Polyline",
    "detect_edges",
    "extract",
    "label",
    "read",
    "segment",
    "trace_entities",
    "trace_lines",
    "write",
    "write_drawing",
]


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that the command line starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'edgeseg' has no attribute {name!r}")
    from . import api

    return getattr(api, name)
