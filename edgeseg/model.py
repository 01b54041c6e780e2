"""A trained network with its description, on a device."""

from __future__ import annotations

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from .io.model_file import Description
from .nets.settings import Settings


@dataclass(frozen=True)
class Architecture:
    """All that the rest of edgeseg knows of a kind of network. `architectures.py` lists them.

    Its parts are given by name, since some import torch, which predicting on the CPU mostly spares.
    """

    task: str  # "edges" or "segment"
    settings: type[Settings]
    # A class, made from its settings, the number of classes and, unless it is `published`, a
    # `Backend`. Name the layers with a row for each class `heads...`: fine-tuning matches those.
    network: str
    predictor: (
        str  # a function like `edges.detector.predict` or `semantic.segmenter.pyramid_logits`
    )
    halo: float  # how far around a point it looks: in spacings for edges, in voxels for classes
    # A `Task`, made from the model, the data, the learning rate, and the model that is fine-tuned.
    trainer: str
    learning_rate: float
    tuning_rate: float  # in fine-tuning
    # What is enough for a large chunk of edges, since few of its points lie near its border.
    narrow_halo: float | None = None
    features: int = 1  # the version of its inputs, which rises when one is added
    # It keeps to its paper: it is a plain torch module, and fine-tunes on the user's data alone.
    published: bool = False


@dataclass
class Model:
    description: Description
    architecture: Architecture
    settings: Any  # an instance of `architecture.settings`
    net: Any  # a torch module, or the network itself if it runs as kernels
    device: str = "cpu"  # as torch names it

    def predict(self, *inputs: Any, **hints: Any) -> Any:
        return resolve_name(self.architecture.predictor)(self, *inputs, **hints)
