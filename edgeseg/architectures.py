"""The table of architectures, and making or loading a model of any of them."""

from __future__ import annotations

import threading
from functools import lru_cache
from pathlib import Path

import msgspec
import torch

from .device import pick_device
from .edges import detector, patches
from .errors import EdgesegError
from .io.model_file import Description, damaged, describe, locate, read_arrays
from .model import Architecture, Model
from .nets.edcnet import EdcNet, EdcNetSettings
from .nets.gcn import BLOCK, GcnSettings, SpatialGcn
from .nets.unet import PyramidNet, PyramidSettings
from .nets.voting import VotingNet, VotingSettings
from .semantic.blocks import block_logits
from .semantic.segmenter import pyramid_logits

# The first of each task is its default.
ARCHITECTURES = {
    "voting": Architecture(
        task="edges",
        settings=VotingSettings,
        build=VotingNet,
        predict=detector.predict,
        halo=14,
        trainer="edgeseg.training.edge_task:VotingTask",
        learning_rate=0.003,
        tuning_rate=0.0005,
    ),
    "edcnet": Architecture(
        task="edges",
        settings=EdcNetSettings,
        build=EdcNet,
        predict=patches.predict,
        halo=22,
        trainer="edgeseg.training.published:EdcNetTask",
        learning_rate=0.006,
        tuning_rate=0.0003,
        published=True,
    ),
    "pyramid": Architecture(
        task="segment",
        settings=PyramidSettings,
        build=PyramidNet,
        predict=pyramid_logits,
        halo=9,  # the network sees farther, but next to nothing there counts
        trainer="edgeseg.training.class_task:PyramidTask",
        learning_rate=0.003,
        tuning_rate=0.001,
    ),
    "gcn": Architecture(
        task="segment",
        settings=GcnSettings,
        build=SpatialGcn,
        predict=block_logits,
        halo=BLOCK,
        trainer="edgeseg.training.published:GcnTask",
        learning_rate=0.004,
        tuning_rate=0.001,
        published=True,
    ),
}
_loading = threading.Lock()


def build_model(description: Description) -> Model:
    """With new weights. Raises ValueError if the settings do not fit the architecture."""
    architecture = ARCHITECTURES[description.arch]
    settings = msgspec.convert(description.settings, architecture.settings)
    return Model(
        description, architecture, settings, architecture.build(settings, len(description.classes))
    )


def read_model(path: Path, device: torch.device) -> Model:
    description = describe(path)
    weights = {name: torch.from_numpy(array) for name, array in read_arrays(path).items()}
    try:
        with torch.device("meta"):  # nothing is allocated until the stored weights prove to fit
            model = build_model(description)
        if description.features > model.architecture.features:
            raise EdgesegError(f"{path} needs the inputs of a later edgeseg. Upgrade to open it.")
        if description.task != model.architecture.task or not all(
            map(_holds_numbers, weights.values())
        ):
            raise ValueError("another task, or weights that are not numbers")
        model.net.load_state_dict(weights, assign=True)
    except (KeyError, ValueError, IndexError, RuntimeError) as error:
        raise damaged(path) from error
    model.net.to(device).eval()
    return model


def _holds_numbers(weight: torch.Tensor) -> bool:
    return weight.dtype in (torch.float32, torch.int64) and bool(weight.isfinite().all())


def load_model(model: str | Path, device: str = "auto") -> Model:
    """A shipped model by name, or a model file. It is read once, and shared: do not train it."""
    path = locate(model)
    with _loading:
        return _cached(path.resolve(), path.stat().st_mtime_ns, pick_device(device))


@lru_cache(4)
def _cached(path: Path, _modified: int, device: torch.device) -> Model:
    return read_model(path, device)
