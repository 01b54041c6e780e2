"""Model files and checkpoints: safetensors, with a JSON description in their metadata."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ..columns import BEND_WIDTHS, WIDTHS, EdgeOutput
from ..errors import EdgesegError, UsageError
from .atomic import whole_or_nothing

FORMAT_VERSION = 3
SUFFIX = ".safetensors"
MOST_BYTES = 1 << 30


@dataclass
class Description:
    task: str  # "edges" or "segment"
    arch: str
    settings: dict[str, Any] = field(default_factory=dict)
    classes: list[dict[str, Any]] = field(default_factory=list)  # each with a name, a code and a colour
    provenance: dict[str, Any] = field(default_factory=dict)
    format: int = FORMAT_VERSION


def shipped_models() -> dict[str, Path]:
    folder = Path(str(resources.files("edgeseg.models")))
    return {path.stem: path for path in sorted(folder.glob(f"*{SUFFIX}"))}


def locate(model: str | Path) -> Path:
    """The file of a shipped model's name, or the path as given."""
    shipped = shipped_models()
    if str(model) in shipped:
        return shipped[str(model)]
    if not Path(model).is_file():
        raise UsageError(f"there is no model {model}. Give a model file, or one of: {', '.join(shipped)}.")
    return Path(model)


def reference(model: str) -> str:
    """The model's name, or a path to it that holds from any working folder."""
    return model if model in shipped_models() else str(locate(model).absolute())


def describe(path: Path) -> Description:
    if path.stat().st_size > MOST_BYTES:
        raise EdgesegError(f"{path} is over 1 GiB, which no edgeseg model is.")
    try:
        with safetensors.safe_open(path, "np") as file:
            stored = json.loads((file.metadata() or {})["edgeseg"])
        if stored["format"] > FORMAT_VERSION:
            raise EdgesegError(f"{path} was written by a later edgeseg. Upgrade to open it.")
        description = Description(**stored)
        if not all(
            isinstance(part, dict) for part in (description.settings, description.provenance, *description.classes)
        ):
            raise TypeError("its description is malformed")
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise damaged(path) from error
    if description.format == 1 and description.arch == "gcn":
        description.settings |= {"waves": 0, "norm": "layer"}  # the only network there was in that format
    if description.format < 3 and description.arch == "voting":
        description.settings |= {"levels": 1}
    return description


def damaged(path: Path) -> EdgesegError:
    return EdgesegError(f"{path} is not an edgeseg model, or is damaged. Copy it again, or train it anew.")


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        arrays = safetensors.numpy.load_file(path)
        description = describe(path)
        if description.format < 3 and description.arch == "voting":
            arrays |= _bend_heads(arrays)
    except (safetensors.SafetensorError, TypeError, IndexError) as error:
        raise damaged(path) from error
    return arrays


def _bend_heads(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For a network that knows creases alone: its bends are its creases, with no rounding and no noise."""
    creases = [EdgeOutput.CREASE_WITHIN[WIDTHS.index(width)] for width in BEND_WIDTHS]
    added = {}
    for name, head in arrays.items():
        if "heads." in name:
            rows = np.zeros((EdgeOutput.COUNT, *head.shape[1:]), head.dtype)
            rows[list(EdgeOutput.BEND_WITHIN)] = head[creases]
            added[name.replace("heads.", "heads_bend.")] = rows[EdgeOutput.CREASE_COUNT :]
    return added


def write_model(path: Path, description: Description, arrays: dict[str, np.ndarray]) -> None:
    with whole_or_nothing(path) as draft:
        draft.write_bytes(
            safetensors.numpy.save(arrays, {"edgeseg": json.dumps(asdict(description) | {"format": FORMAT_VERSION})})
        )


def describe_for(model: str | Path, task: str) -> Description:
    """The description of a model that must be one for `task`."""
    description = describe(locate(model))
    if description.task != task:
        command = "detect-edges" if description.task == "edges" else "segment"
        raise UsageError(f"the model {model} is for the other task. Use it with: edgeseg {command}")
    return description
