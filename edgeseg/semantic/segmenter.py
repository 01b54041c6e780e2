"""Giving every point a class with a trained model."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from ..classes import Class, Classified
from ..geometry.cells import cells, mean
from ..geometry.density_cap import capped
from ..geometry.floors import fit_planes
from ..geometry.pyramid import Pyramid, as_overview, distinct, merge
from ..model import Model
from ..nets.layers import mixed_precision

_GROUND_CELL = 2  # voxels
_FAR = 12  # voxels from the nearest ground point, beyond which the wider view's ground helps out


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
    model: Model,
    overview: np.ndarray | None = None,
    given: np.ndarray | None = None,
    keep: Collection[int] = (),
) -> Classified:
    """`points` is (n, 3) in metres, finite and not empty. `attributes` has colour only for a model
    that takes it. Points whose `given` code is in `keep` keep it.
    """
    classes = model.description.classes
    context = None if overview is None else torch.from_numpy(overview).to(model.device)
    inverse, voxels, logits, lows, low_logits = model.architecture.predict(
        *_tensors(points, attributes, model), model, context
    )
    reserved = [
        all(output.code in keep for output in entry.outputs()) and entry.role != "noise"
        for entry in classes
    ]
    probabilities = logits.T.contiguous().softmax(0)
    probabilities[reserved] = -1
    confidence, index = probabilities.max(0)

    height = torch.full_like(confidence, torch.nan)
    if grounds := [number for number, entry in enumerate(classes) if entry.role == "ground"]:
        on_ground = torch.isin(index, index.new_tensor(grounds))
        if given is not None:
            surveyed = np.isin(
                given, [classes[number].code for number in grounds if reserved[number]]
            )
            on_ground[inverse[torch.from_numpy(surveyed).to(model.device)]] = True
        terrain = torch.tensor(
            [entry.role in ("ground", "water") for entry in classes], device=model.device
        )
        height = _heights(voxels, on_ground, lows, terrain[low_logits.argmax(1)])

    chosen, confidence, ground = (
        values.index_select(0, inverse).cpu().numpy()
        for values in (index, confidence, (voxels[:, 2] - height) * model.settings.voxel)
    )
    heights = (points[:, 2] - ground).astype(np.float32)
    found = Classified(_codes(classes, chosen, heights, keep), confidence.clip(0), heights)
    if given is not None:
        kept = np.isin(given, list(keep))
        found.classification[kept], found.confidence[kept] = given[kept], 1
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


def _heights(points: Tensor, on_ground: Tensor, lows: Tensor, low_is_terrain: Tensor) -> Tensor:
    """Over planes through the nearest classified ground, and far from any, the ground or water of
    the wider view.
    """
    support, lows = points[on_ground], lows[low_is_terrain] if low_is_terrain.any() else lows
    if len(support):
        support = mean(support, *cells(support, _GROUND_CELL, flat=True))
        gaps = cKDTree(support[:, :2].cpu().numpy(), balanced_tree=False).query(
            lows[:, :2].cpu().numpy(), distance_upper_bound=_FAR
        )[0]
        lows = lows[torch.from_numpy(np.isinf(gaps)).to(lows.device)]
    support = torch.cat([support, lows])
    column, count = cells(points, _GROUND_CELL, flat=True)
    anchors = mean(points, column, count)
    knn = cKDTree(support[:, :2].cpu().numpy(), balanced_tree=False).query(
        anchors[:, :2].cpu().numpy(), 6
    )[1]
    knn = torch.from_numpy(np.where(knn < len(support), knn, knn[:, :1])).to(points.device)
    planes = fit_planes(anchors, support, knn, 1e9)
    steps, own = (points - anchors.index_select(0, column)).float(), planes.index_select(0, column)
    return steps[:, 2] - own[:, 0] - steps[:, 0] * own[:, 1] - steps[:, 1] * own[:, 2]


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
