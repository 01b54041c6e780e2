"""Reading the model files and checkpoints of earlier formats as if they were of today's."""

from __future__ import annotations

from typing import Any

import msgspec
import numpy as np

from ..classes import Class, role_by_name, scheme_of
from ..columns import BEND_WIDTHS, WIDTHS, EdgeOutput


def description(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format"] < 2 and stored["arch"] == "gcn":
        stored["settings"] |= {"waves": 0, "norm": "layer"}  # the only network there was
    if stored["format"] < 3 and stored["arch"] == "gcn":
        stored["settings"] |= {"optimiser": "adam"}
    if stored["format"] < 3 and stored["arch"] == "edcnet":
        stored["settings"] |= {
            "attention": 32,
            "frame": "patch",
            "span": 1,
            "hops": 1,
            "optimiser": "adam",
        }
    if stored["format"] < 3 and stored["arch"] == "voting":
        stored["settings"] |= {"levels": 1}  # it never saw a thinned cloud
    if stored["arch"] == "voting":
        stored["settings"].setdefault("easy", 0)  # all its points took all the rounds
    if stored["format"] < 3:  # the names of the classes said all the rest
        stored["classes"] = [
            entry | {"role": role_by_name(entry["name"])} for entry in stored["classes"]
        ]
        classes = msgspec.convert(stored["classes"], list[Class])
        names = {entry.name for entry in classes}
        stored["scene"] = (
            "interior" if "ceiling" in names else "airborne" if "ground" in names else "any"
        )
        stored["scheme"] = scheme_of(classes)
    return stored


def arrays(stored: dict[str, np.ndarray], arch: str, format: int) -> dict[str, np.ndarray]:
    return stored | _bend_heads(stored) if format < 3 and arch == "voting" else stored


def _bend_heads(stored: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For a network that knows creases alone: its bends are its creases, with no
    rounding or noise.
    """
    creases = [EdgeOutput.CREASE_WITHIN[WIDTHS.index(width)] for width in BEND_WIDTHS]
    added = {}
    for name, head in stored.items():
        if "heads." in name:
            rows = np.zeros((EdgeOutput.COUNT, *head.shape[1:]), head.dtype)
            rows[list(EdgeOutput.BEND_WITHIN)] = head[creases]
            added[name.replace("heads.", "heads_bend.")] = rows[EdgeOutput.CREASE_COUNT :]
    return added
