"""The table of architectures, and making or loading a model of any of them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import msgspec
import numpy as np

from .device import keep_torch_to_one_thread, pick_device
from .errors import EdgesegError
from .io.model_file import Description, damaged, describe, locate, read_arrays
from .model import Architecture, Model
from .nets.compiled_backend import CompiledBackend
from .nets.published_settings import BLOCK, EdcNetSettings, GcnSettings
from .nets.unet import PyramidSettings
from .nets.voting import VotingSettings

# The first of each task is its default.
ARCHITECTURES = {
    "voting": Architecture(
        task="edges",
        settings=VotingSettings,
        network="edgeseg.nets.voting:VotingNet",
        predictor="edgeseg.edges.detector:predict",
        halo=14,
        narrow_halo=10,
        trainer="edgeseg.training.edge_task:VotingTask",
        learning_rate=0.003,
        tuning_rate=0.0005,
    ),
    "edcnet": Architecture(
        task="edges",
        settings=EdcNetSettings,
        network="edgeseg.nets.edcnet:EdcNet",
        predictor="edgeseg.edges.patches:predict",
        halo=22,
        trainer="edgeseg.training.published:EdcNetTask",
        learning_rate=0.006,
        tuning_rate=0.0003,
        published=True,
    ),
    "pyramid": Architecture(
        task="segment",
        settings=PyramidSettings,
        network="edgeseg.nets.unet:PyramidNet",
        predictor="edgeseg.semantic.segmenter:pyramid_logits",
        halo=9,  # the network sees farther, but next to nothing there counts
        trainer="edgeseg.training.class_task:PyramidTask",
        learning_rate=0.003,
        tuning_rate=0.001,
    ),
    "gcn": Architecture(
        task="segment",
        settings=GcnSettings,
        network="edgeseg.nets.gcn:SpatialGcn",
        predictor="edgeseg.semantic.blocks:block_logits",
        halo=BLOCK,
        trainer="edgeseg.training.published:GcnTask",
        learning_rate=0.004,
        tuning_rate=0.001,
        published=True,
    ),
}
_loading = threading.Lock()


def _assembled(description: Description, device: str, build: Callable[[Any], Any]) -> Model:
    """`build` is given the network's class, with the settings and the number of classes filled
    in.
    """
    architecture = ARCHITECTURES[description.arch]
    settings = msgspec.convert(description.settings, architecture.settings)
    network = partial(resolve_name(architecture.network), settings, len(description.classes))
    return Model(description, architecture, settings, build(network), device)


def build_model(description: Description, device: str) -> Model:
    """In torch, with new weights. Raises ValueError if the settings do not fit the architecture."""
    from .nets.torch_backend import TorchNet

    def in_torch(network: Any) -> Any:
        is_published = ARCHITECTURES[description.arch].published
        return (network() if is_published else TorchNet(network)).to(device)

    return _assembled(description, device, in_torch)


def read_model(path: Path, device: str) -> Model:
    """In torch."""
    import torch

    with _stored(path) as (description, arrays):
        weights = {name: torch.from_numpy(array) for name, array in arrays.items()}
        with torch.device("meta"):  # nothing is allocated until the stored weights prove to fit
            build_model(description, "meta").net.load_state_dict(weights, assign=True)
    with torch.random.fork_rng([]):
        model = build_model(description, device)
    model.net.load_state_dict(weights)
    model.net.eval()
    return model


def _read_compiled(path: Path) -> Model:
    with _stored(path) as (description, arrays):
        backend = CompiledBackend(arrays)
        model = _assembled(description, "cpu", lambda network: network(backend))
        if backend.unused:
            raise ValueError("the weights of another network")
    return model


@contextmanager
def _stored(path: Path) -> Iterator[tuple[Description, dict[str, np.ndarray]]]:
    """If no network can be made from them within the block, the file is damaged."""
    description = describe(path)
    arrays = read_arrays(path)
    try:
        architecture = ARCHITECTURES[description.arch]
        if description.features > architecture.features:
            raise EdgesegError(f"{path} needs the inputs of a later edgeseg. Upgrade to open it.")
        if description.task != architecture.task or not all(map(_holds_numbers, arrays.values())):
            raise ValueError("another task, or weights that are not numbers")
        yield description, arrays
    except (KeyError, ValueError, IndexError, RuntimeError) as error:
        raise damaged(path) from error


def _holds_numbers(weights: np.ndarray) -> bool:
    return weights.dtype in (np.float32, np.int64) and bool(np.isfinite(weights).all())


def load_model(model: str | Path, device: str = "auto") -> Model:
    """A shipped model by name, or a model file. It is read once, and only predicts."""
    path = locate(model)
    with _loading:
        loaded = _cached(path.resolve(), path.stat().st_mtime_ns, pick_device(device))
    if loaded.architecture.published or loaded.device != "cpu":
        keep_torch_to_one_thread()
    return loaded


@lru_cache(4)
def _cached(path: Path, _modified: int, device: str) -> Model:
    architecture = ARCHITECTURES.get(describe(path).arch)
    if device == "cpu" and architecture and not architecture.published:
        return _read_compiled(path)
    return read_model(path, device)
