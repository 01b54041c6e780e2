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
from .nets.edcnet import EdcNet
from .nets.gcn import NORMS, VARIANTS, SpatialGcn
from .nets.unet import PyramidNet
from .nets.voting import VotingNet

# The task of each architecture and its default settings. Those in _ABOUT_USE are not the network's.
ARCHITECTURES: dict[str, tuple[str, Any, dict[str, Any]]] = {
    "voting": ("edges", VotingNet, {"width": 64, "message": 48, "hidden": 128, "rounds": "mnfmfn", "levels": 6}),
    "pyramid": (
        "segment",
        PyramidNet,
        {"voxel": 0.5, "colour": True, "voxel_widths": [48, 64, 80, 80], "column_widths": [48, 48, 64, 64]},
    ),
    "edcnet": ("edges", EdcNet, {"points": 1024, "k": 20, "routing": 3, "alpha": 0.6, "gamma": 0.4}),
    "gcn": (
        "segment",
        SpatialGcn,
        {
            "block": 2.0,
            "points": 1024,
            "k": 16,
            "order": 3,
            "variant": "full",
            "dropout": 0.1,
            "waves": 6,
            "norm": "batch",
        },
    ),
}
BLOCK = 16  # voxels across one of the spatial GCN's blocks
_ABOUT_USE = ("levels", "voxel", "colour", "block", "points", "k", "alpha", "gamma", "dropout")
_RANGES = {"voxel": (1e-4, 100), "block": (1e-3, 1000), "points": (64, 16_384), "k": (3, 128), "dropout": (0, 0.9)}
_RANGES |= {"waves": (0, 12)} | dict.fromkeys(("rounds", "routing", "order"), (1, 32))
_RANGES |= dict.fromkeys(("width", "message", "hidden", "voxel_widths", "column_widths"), (16, 1024))
_loading = threading.Lock()


@dataclass
class Model:
    description: Description
    net: nn.Module

    @property
    def device(self) -> torch.device:
        return next(self.net.parameters()).device


def voxel_of(description: Description) -> float:
    """The length in metres that a class model measures in."""
    settings = description.settings
    return settings["voxel"] if "voxel" in settings else settings["block"] / BLOCK


def check_settings(description: Description) -> None:
    """Raises KeyError or ValueError unless a network can be built from this."""
    task, _, defaults = ARCHITECTURES[description.arch]
    settings = description.settings
    if task != description.task or {n: type(v) for n, v in settings.items()} != {
        n: type(v) for n, v in defaults.items()
    }:
        raise ValueError("they are those of another architecture")
    for name, value in settings.items():
        least, most = _RANGES.get(name, (0, 1e5))
        numbers = value if isinstance(value, list) else [len(value) if isinstance(value, str) else value]
        if not all(least <= number <= most for number in numbers):
            raise ValueError(f"{name} must be from {least:g} to {most:g}")
    if (
        any(len(settings[name]) != 4 for name in settings if name.endswith("_widths"))
        or settings.get("message", 16) % 16
    ):
        raise ValueError("there are four widths, and message is a multiple of 16")
    if not set(settings.get("rounds", "")) <= set("nmf") or settings.get("variant", VARIANTS[0]) not in VARIANTS:
        raise ValueError(f"rounds are made of n, m and f, and a variant is one of {', '.join(VARIANTS)}")
    if settings.get("norm", "batch") not in NORMS:
        raise ValueError(f"norm is {' or '.join(NORMS)}")


def pick_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise UsageError(f"the device must be auto, cpu or cuda, not {name}.")
    if name == "cuda" and not torch.cuda.is_available():
        raise UsageError(
            "--device cuda was asked for, but torch finds no CUDA device. "
            "Use --device cpu, or install a CUDA build of torch."
        )
    torch.set_num_threads(1)  # edgeseg's own threads each take a chunk or a batch
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))


def build_net(description: Description) -> nn.Module:
    settings = {name: value for name, value in description.settings.items() if name not in _ABOUT_USE}
    classes = {"classes": len(description.classes)} if description.task == "segment" else {}
    return ARCHITECTURES[description.arch][1](**classes, **settings)


def read_model(path: Path, device: torch.device) -> Model:
    description, arrays = describe(path), read_arrays(path)
    try:
        check_settings(description)
        with torch.device("meta"):  # nothing is allocated until the stored weights prove to fit
            net = build_net(description)
        weights = {name: torch.from_numpy(array) for name, array in arrays.items()}
        if not all(
            weight.isfinite().all() and weight.dtype in (torch.float32, torch.int64) for weight in weights.values()
        ):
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
