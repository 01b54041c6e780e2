"""A trained network with its description, on a device."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import nn

from .errors import UsageError
from .io.model_file import Description, damaged, describe, locate, read_arrays
from .nets.unet import PyramidNet
from .nets.voting import VotingNet

# The task of each architecture and its default settings. Those in _ABOUT_INPUT are not the network's.
ARCHITECTURES: dict[str, tuple[str, Any, dict[str, Any]]] = {
    "voting": ("edges", VotingNet, {"width": 64, "message": 48, "hidden": 128, "rounds": "mnfmfn"}),
    "pyramid": ("segment", PyramidNet, {"voxel": 0.5, "colour": True, "voxel_widths": [48, 64, 80, 80], "column_widths": [48, 48, 64, 64]}),
}
_ABOUT_INPUT = ("voxel", "colour", "block", "points")
_loading = threading.Lock()


@dataclass
class Model:
    description: Description
    net: nn.Module

    @property
    def device(self) -> torch.device:
        return next(self.net.parameters()).device


def pick_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise UsageError(f"the device must be auto, cpu or cuda, not {name}.")
    if name == "cuda" and not torch.cuda.is_available():
        raise UsageError("--device cuda was asked for, but torch finds no CUDA device. Use --device cpu, or install a CUDA build of torch.")
    torch.set_num_threads(1)  # edgeseg's own threads each take a chunk or a batch
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))


def build_net(description: Description) -> nn.Module:
    settings = {name: value for name, value in description.settings.items() if name not in _ABOUT_INPUT}
    classes = {"classes": len(description.classes)} if description.task == "segment" else {}
    return ARCHITECTURES[description.arch][1](**classes, **settings)


def read_model(path: Path, device: torch.device) -> Model:
    description, arrays = describe(path), read_arrays(path)
    try:
        task, _, defaults = ARCHITECTURES[description.arch]
        settings = description.settings
        if task != description.task or {n: type(v) for n, v in settings.items()} != {n: type(v) for n, v in defaults.items()}:
            raise ValueError("settings of another architecture")
        if any(len(v) > 64 if isinstance(v, list | str) else not 0 <= v <= 1e5 for v in settings.values()):
            raise ValueError("settings out of range")
        with torch.device("meta"):  # nothing is allocated until the stored weights prove to fit
            net = build_net(description)
        weights = {name: torch.from_numpy(array) for name, array in arrays.items()}
        if not all(weight.isfinite().all() and weight.dtype in (torch.float32, torch.int64) for weight in weights.values()):
            raise ValueError("weights that are not numbers")
        net.load_state_dict(weights, assign=True)
    except (KeyError, TypeError, ValueError, IndexError, RuntimeError) as error:
        raise damaged(path) from error
    return Model(description, net.to(device).eval())


def load_model(model: str | Path, device: str = "auto") -> Model:
    """A shipped model by name, or a model file. It is read once, and shared: do not train it."""
    path = locate(model)
    with _loading:
        return _cached(path.resolve(), path.stat().st_mtime_ns, pick_device(device))


@lru_cache(4)
def _cached(path: Path, _modified: int, device: torch.device) -> Model:
    return read_model(path, device)
