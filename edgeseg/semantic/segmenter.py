"""Giving every point a class with a trained model."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..classes import Class, Classified
from ..compiled import kernel
from ..geometry.density_cap import capped
from ..geometry.overview import as_overview, merge
from ..geometry.pyramid import Pyramid
from ..model import Model
from .heights import over_storeys, over_terrain


class Rules(NamedTuple):
    """What a user asks of the classes."""

    classes: list[Class]  # the model's, perhaps with other height bands
    keep: tuple[int, ...] = ()  # given codes that stay, and that no other point gets, except noise
    without: tuple[str, ...] = ()  # names of classes whose points get their next likeliest


class Logits(NamedTuple):
    """What a class network says of a cloud in voxels."""

    inverse: np.ndarray  # (n,) each point's row among those that stand for them
    points: np.ndarray  # (p, 3) those points
    logits: np.ndarray  # (p, classes)
    lows: np.ndarray  # (c, 3) the lowest points of wide columns, perhaps far beyond the cloud
    low_logits: np.ndarray  # (c, classes)


def overview_of(points: np.ndarray, attributes: np.ndarray, model: Model) -> np.ndarray:
    """What the model needs to know of these points when it looks at others far away."""
    _, voxels, merged = capped(points / model.settings.voxel, attributes, model.settings.cap)
    return merge(as_overview(voxels, merged))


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
    predicted = model.predict(points / model.settings.voxel, attributes, overview)
    reserved = [
        all(output.code in keep for output in entry.outputs()) and entry.role != "noise"
        for entry in classes
    ]
    logits = np.ascontiguousarray(predicted.logits.T)
    logits[[entry.name in without for entry in classes]] = -1e4
    index, confidence = _likeliest(_softmax(logits), np.flatnonzero(~np.array(reserved)))

    height = np.full_like(confidence, np.nan)
    if grounds := [number for number, entry in enumerate(classes) if entry.role == "ground"]:
        on_ground = np.array([entry.role == "ground" for entry in classes]).take(index)
        surveyed = np.isin(given, [classes[number].code for number in grounds if reserved[number]])
        on_ground[predicted.inverse[surveyed]] = True
        is_terrain = np.array([entry.role in ("ground", "water") for entry in classes])
        low_is_terrain = is_terrain[predicted.low_logits.argmax(1)]
        measure = over_storeys if model.description.scene == "interior" else over_terrain
        height = measure(predicted.points, on_ground, predicted.lows, low_is_terrain)

    chosen, confidences, ground = (
        values.take(predicted.inverse)
        for values in (index, confidence, (predicted.points[:, 2] - height) * model.settings.voxel)
    )
    heights = (points[:, 2] - ground).astype(np.float32)
    found = Classified(_codes(classes, chosen, heights, keep), confidences.clip(0), heights)
    kept = np.isin(given, keep)
    found.classification[kept] = given[kept]
    found.confidence[kept] = 1
    return found


def _softmax(logits: np.ndarray) -> np.ndarray:
    """Down the columns, in place. SciPy's takes longer to import than this to run."""
    logits -= logits.max(0)
    np.exp(logits, out=logits)
    logits /= logits.sum(0)
    return logits


@kernel
def _likeliest(probabilities: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of (classes, n) probabilities, the row and the value of the highest in the `allowed` rows."""
    index = np.zeros(probabilities.shape[1], np.int32)
    highest = np.zeros(len(index), np.float32) - 1
    for row in allowed:
        for i, value in enumerate(probabilities[row]):
            index[i] = row if value > highest[i] else index[i]
            highest[i] = max(value, highest[i])
    return index, highest


def pyramid_logits(
    model: Model, points: np.ndarray, attributes: np.ndarray, overview: np.ndarray | None
) -> Logits:
    inverse, points, attributes = capped(points, attributes, model.settings.cap)
    pyramid = Pyramid.of(points, attributes, overview)
    logits, low_logits = model.net.predict(pyramid)
    return Logits(inverse, points, logits, pyramid.lows, low_logits)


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
