"""Giving every point a class with a trained model."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..classes import Class, Classified
from ..geometry.density_cap import capped
from ..geometry.pyramid import Pyramid, as_overview, distinct, merge
from ..model import Model
from ..nets.layers import mixed_precision
from .heights import over_storeys, over_terrain


class Rules(NamedTuple):
    """What a user asks of the classes."""

    classes: list[Class]  # the model's, perhaps with other height bands
    keep: tuple[int, ...] = ()  # given codes that stay, and that no other point gets, except noise
    without: tuple[str, ...] = ()  # names of classes whose points get their next likeliest


class Logits(NamedTuple):
    """What a class network says of a cloud in voxels."""

    inverse: Tensor  # (n,) each point's row among those that stand for them
    points: Tensor  # (p, 3) those points
    logits: Tensor  # (p, classes)
    lows: Tensor  # (c, 3) the lowest points of wide columns, which may reach far beyond the cloud
    low_logits: Tensor  # (c, classes)


def overview_of(points: np.ndarray, attributes: np.ndarray, model: Model) -> np.ndarray:
    """What the model needs to know of these points when it looks at others far away."""
    _, voxels, merged = capped(*_tensors(points, attributes, model), model.settings.cap)
    _, voxels, merged = distinct(voxels, merged)
    return merge(as_overview(voxels, merged)).cpu().numpy()


@torch.no_grad()
def classify(
    points: np.ndarray,
    attributes: np.ndarray,
    given: np.ndarray,
    model: Model,
    rules: Rules,
    overview: np.ndarray | None = None,
) -> Classified:
    """`points` is (n, 3) in metres, finite and not empty. `attributes` has colour only for a model
    that takes it. `given` are the codes that the points came with.
    """
    classes, keep, without = rules
    context = None if overview is None else torch.from_numpy(overview).to(model.device)
    predicted = model.architecture.predict(*_tensors(points, attributes, model), model, context)
    reserved = [
        all(output.code in keep for output in entry.outputs()) and entry.role != "noise"
        for entry in classes
    ]
    logits = predicted.logits.T.contiguous()
    logits[[entry.name in without for entry in classes]] = -1e4
    probabilities = logits.softmax(0)
    probabilities[reserved] = -1
    confidence, index = probabilities.max(0)

    height = torch.full_like(confidence, torch.nan)
    if grounds := [number for number, entry in enumerate(classes) if entry.role == "ground"]:
        on_ground = torch.isin(index, index.new_tensor(grounds))
        surveyed = np.isin(given, [classes[number].code for number in grounds if reserved[number]])
        on_ground[predicted.inverse[torch.from_numpy(surveyed).to(model.device)]] = True
        is_terrain = on_ground.new_tensor([entry.role in ("ground", "water") for entry in classes])
        measure = over_storeys if model.description.scene == "interior" else over_terrain
        height = measure(
            predicted.points, on_ground, predicted.lows, is_terrain[predicted.low_logits.argmax(1)]
        )

    chosen, confidences, ground = (
        values.index_select(0, predicted.inverse).cpu().numpy()
        for values in (index, confidence, (predicted.points[:, 2] - height) * model.settings.voxel)
    )
    heights = (points[:, 2] - ground).astype(np.float32)
    found = Classified(_codes(classes, chosen, heights, keep), confidences.clip(0), heights)
    kept = np.isin(given, keep)
    found.classification[kept] = given[kept]
    found.confidence[kept] = 1
    return found


def pyramid_logits(
    points: Tensor, attributes: Tensor, model: Model, overview: Tensor | None
) -> Logits:
    kept, points, attributes = capped(points, attributes, model.settings.cap)
    pyramid = Pyramid.of(points, attributes, overview)
    with mixed_precision(model.device):
        logits, low_logits = model.net(pyramid)
    inverse = pyramid.inverse.index_select(0, kept)
    return Logits(inverse, pyramid.points, logits, pyramid.ground.points, low_logits)


def _tensors(points: np.ndarray, attributes: np.ndarray, model: Model) -> tuple[Tensor, Tensor]:
    in_voxels = points / model.settings.voxel
    return torch.from_numpy(in_voxels).to(model.device), torch.from_numpy(attributes).to(
        model.device
    )


def _codes(
    classes: list[Class], index: np.ndarray, height: np.ndarray, keep: Collection[int]
) -> np.ndarray:
    codes = np.array([entry.code for entry in classes], np.uint8)[index]
    for number, entry in enumerate(classes):
        bands = [(band.height, band.code) for band in entry.below] + [(np.inf, entry.code)]
        bands = [band for band in bands if band[1] not in keep or entry.role == "noise"]
        if entry.below and bands:
            limits, band_codes = np.array(bands).T
            rows = index == number
            codes[rows] = band_codes[np.searchsorted(limits[:-1], height[rows], side="right")]
    return codes
