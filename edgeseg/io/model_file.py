"""Model files and checkpoints: safetensors, with a JSON description in their metadata."""

from __future__ import annotations

import json
from importlib import resources
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from ..classes import Class, SchemeName
from ..errors import EdgesegError, UsageError
from . import migrations
from .atomic import whole_or_nothing

FORMAT_VERSION = 3
SUFFIX = ".safetensors"
MOST_BYTES = 1 << 30
Scene = Literal["any", "airborne", "street", "interior"]


class Description(msgspec.Struct, forbid_unknown_fields=True):
    task: Literal["edges", "segment"]
    arch: str
    settings: dict[str, Any] = {}
    features: int = 1  # the version of the network's inputs
    scene: Scene = "any"  # the kind that it was made for
    scheme: SchemeName = "other"  # whose codes its classes have
    classes: list[Class] = []
    provenance: dict[str, Any] = {}
    format: int = FORMAT_VERSION  # that the file was written in


def shipped_models() -> dict[str, Path]:
    folder = Path(str(resources.files("edgeseg.models")))
    return {path.stem: path for path in sorted(folder.glob(f"*{SUFFIX}"))}


def locate(model: str | Path) -> Path:
    """The file of a shipped model's name, or the path as given."""
    shipped = shipped_models()
    if str(model) in shipped:
        return shipped[str(model)]
    if not Path(model).is_file():
        raise UsageError(
            f"there is no model {model}. Give a model file, or one of: {', '.join(shipped)}."
        )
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
        return msgspec.convert(migrations.description(stored), Description)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise damaged(path) from error


def damaged(path: Path) -> EdgesegError:
    return EdgesegError(
        f"{path} is not an edgeseg model, or is damaged. Copy it again, or train it anew."
    )


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        description = describe(path)
        return migrations.arrays(
            safetensors.numpy.load_file(path), description.arch, description.format
        )
    except (safetensors.SafetensorError, TypeError, IndexError) as error:
        raise damaged(path) from error


def write_model(path: Path, description: Description, arrays: dict[str, np.ndarray]) -> None:
    stored = msgspec.to_builtins(description) | {"format": FORMAT_VERSION}
    with whole_or_nothing(path) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, {"edgeseg": json.dumps(stored)}))


def describe_for(model: str | Path, task: str) -> Description:
    """The description of a model that must be one for `task`."""
    description = describe(locate(model))
    if description.task != task:
        command = "detect-edges" if description.task == "edges" else "segment"
        raise UsageError(f"the model {model} is for the other task. Use it with: edgeseg {command}")
    return description
