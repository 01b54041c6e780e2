"""Giving every point a class with a trained model."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from ..geometry.cells import cells, lowest, mean
from ..geometry.floors import fit_planes
from ..geometry.pyramid import Pyramid, as_overview, distinct, merge
from ..model import BLOCK, Model, voxel_of
from ..nets.layers import mixed_precision
from .blocks import block_logits
from .classes import Class, Classified, restored

_GROUND_CELL = 2  # voxels
_FAR = 12  # voxels from the nearest ground point, beyond which the wider view's ground helps out


def overview_of(points: np.ndarray, traits: np.ndarray, model: Model) -> np.ndarray:
    """What the model needs to know of these points when it looks at others far away."""
    _, voxels, merged = distinct(*_tensors(points, traits, model))
    return merge(as_overview(voxels, merged)).cpu().numpy()


@torch.no_grad()
def classify(
    points: np.ndarray,
    traits: np.ndarray,
    model: Model,
    overview: np.ndarray | None = None,
    given: np.ndarray | None = None,
    keep: Collection[int] = (),
) -> Classified:
    """`points` is (n, 3) in metres, finite and not empty. `traits` has colour only for a model that takes it.
    Points whose `given` code is in `keep` keep it.
    """
    classes, voxel = restored(model.description.classes), voxel_of(model.description)
    place, voxels, logits, lows, low_logits = _predict(points, traits, model, overview)
    reserved = [all(output.code in keep for output in entry.outputs()) and entry.name != "noise" for entry in classes]
    probabilities = logits.T.contiguous().softmax(0)
    probabilities[reserved] = -1
    confidence, index = probabilities.max(0)

    height = torch.full_like(confidence, torch.nan)
    if (ground := next((i for i, entry in enumerate(classes) if entry.name == "ground"), None)) is not None:
        on_ground = index == ground
        if given is not None and reserved[ground]:
            on_ground[place[torch.from_numpy(given == classes[ground].code).to(model.device)]] = True
        terrain = torch.tensor([entry.name in ("ground", "water") for entry in classes], device=model.device)
        height = _heights(voxels, on_ground, lows, terrain[low_logits.argmax(1)]) * voxel

    chosen, sure, heights = (values.index_select(0, place).cpu().numpy() for values in (index, confidence, height))
    found = Classified(_codes(classes, chosen, heights, keep), sure.clip(0), heights)
    if given is not None:
        kept = np.isin(given, list(keep))
        found.classification[kept], found.confidence[kept] = given[kept], 1
    return found


def _predict(
    points: np.ndarray, traits: np.ndarray, model: Model, overview: np.ndarray | None
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Each point's row among the distinct ones, those and their logits, and some lowest points with theirs."""
    if model.description.arch == "gcn":
        place, voxels, _ = distinct(*_tensors(points, traits, model))
        logits, low = block_logits(voxels, model), lowest(voxels, *cells(voxels, BLOCK, flat=True), 1.0)
        return place, voxels, logits, voxels[low], logits[low]
    pyramid = Pyramid.of(
        *_tensors(points, traits, model), None if overview is None else torch.from_numpy(overview).to(model.device)
    )
    with mixed_precision(model.device):
        logits, low_logits = model.net(pyramid)
    return pyramid.place, pyramid.points, logits, pyramid.ground.points, low_logits


def _tensors(points: np.ndarray, traits: np.ndarray, model: Model) -> tuple[Tensor, Tensor]:
    in_voxels = points / voxel_of(model.description)
    return torch.from_numpy(in_voxels).to(model.device), torch.from_numpy(traits).to(model.device)


def _heights(points: Tensor, on_ground: Tensor, lows: Tensor, low_is_terrain: Tensor) -> Tensor:
    """Over planes through the nearest classified ground, and far from any, the ground or water of the wider view."""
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
    near = cKDTree(support[:, :2].cpu().numpy(), balanced_tree=False).query(anchors[:, :2].cpu().numpy(), 6)[1]
    near = torch.from_numpy(np.where(near < len(support), near, near[:, :1])).to(points.device)
    planes = fit_planes(anchors, support, near, 1e9)
    steps, own = (points - anchors.index_select(0, column)).float(), planes.index_select(0, column)
    return steps[:, 2] - own[:, 0] - steps[:, 0] * own[:, 1] - steps[:, 1] * own[:, 2]


def _codes(classes: list[Class], index: np.ndarray, height: np.ndarray, keep: Collection[int]) -> np.ndarray:
    codes = np.array([entry.code for entry in classes], np.uint8)[index]
    for number, entry in enumerate(classes):
        bands = [(limit, code) for limit, _, code, _ in entry.below] + [(np.inf, entry.code)]
        bands = [band for band in bands if band[1] not in keep or entry.name == "noise"]
        if entry.below and bands:
            limits, band_codes = np.array(bands).T
            rows = index == number
            codes[rows] = band_codes[np.searchsorted(limits[:-1], height[rows], side="right")]
    return codes
