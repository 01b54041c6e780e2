"""A small network that tells what kind of scene a cloud is, if taken this way up and in this unit.

It runs on NumPy, so that commands without a model need no torch. `models/judge.py` trains it.
"""

from __future__ import annotations

from functools import cache
from importlib import resources

import numpy as np
import safetensors.numpy

from .scene_features import SceneFeatures

FEWEST = 50  # points, to judge by
SCENES = ("airborne", "street", "interior")
KINDS = (*SCENES, "object", "none")  # none: a scene on its side, or in another unit


def chances(features: SceneFeatures, up: str = "z", unit: float = 1.0) -> dict[str, float]:
    """Of each of the `KINDS`. They are the mean of several networks', which tempers
    wild guesses.
    """
    weights = _weights()
    state = ((features.rows(up, [unit]) - weights["mean"]) / weights["spread"]).clip(-5, 5)
    for layer in "012":
        state = state @ weights[f"weight{layer}"] + weights[f"bias{layer}"]
        state = state if layer == "2" else np.maximum(state, 0)
    odds = np.exp(state[:, 0] - state[:, 0].max(1, keepdims=True))
    return dict(zip(KINDS, (odds / odds.sum(1, keepdims=True)).mean(0).tolist(), strict=True))


def is_interior(sample: np.ndarray) -> bool:
    """For distinct points in metres and in random order, with z up."""
    return len(sample) >= FEWEST and chances(SceneFeatures(sample))["interior"] > 0.6


@cache
def _weights() -> dict[str, np.ndarray]:
    return safetensors.numpy.load(
        (resources.files("edgeseg.models") / "judge.weights").read_bytes()
    )
