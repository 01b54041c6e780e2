"""Giving every point a class with a trained model."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from ..geometry.cells import cells, mean
from ..geometry.floors import fit_planes
from ..geometry.pyramid import Pyramid, as_overview, distinct, merge
from ..model import Model
from ..nets.layers import mixed_precision
from .classes import Class, Classified, restored

_GROUND_CELL = 2  # voxels
_FAR = 12  # voxels from the nearest ground point, beyond which the wider view's ground helps out


def overview_of(points: np.ndarray, traits: np.ndarray, model: Model) -> np.ndarray:
    """What the model needs to know of these points when it looks at others up to 400 voxels away."""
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
    """`points` is (n, 3) in metres, finite and not empty. Points whose `given` code is in `keep` keep it."""
    classes, voxel = restored(model.description.classes), model.description.settings["voxel"]
    pyramid = Pyramid.of(*_tensors(points, traits, model), None if overview is None else torch.from_numpy(overview).to(model.device))
    with mixed_precision(model.device):
        logits, column_logits = model.net(pyramid)
    reserved = [all(output.code in keep for output in entry.outputs()) and entry.name != "noise" for entry in classes]
    probabilities = logits.T.contiguous().softmax(0)
    probabilities[reserved] = -1
    confidence, index = probabilities.max(0)

    kept = np.zeros(len(points), bool) if given is None else np.isin(given, list(keep))
    height = torch.full_like(confidence, torch.nan)
    if (ground := next((i for i, entry in enumerate(classes) if entry.name == "ground"), None)) is not None:
        on_ground = index == ground
        if given is not None and reserved[ground]:
            on_ground[pyramid.place[torch.from_numpy(given == classes[ground].code).to(model.device)]] = True
        height = _heights(pyramid.points, on_ground, pyramid.ground.points, column_logits.argmax(1) == ground) * voxel

    index, confidence, height = (values.index_select(0, pyramid.place).cpu().numpy() for values in (index, confidence.clamp(min=0), height))
    codes = _codes(classes, index, height, keep)
    if given is not None:
        codes[kept], confidence[kept] = given[kept], 1
    return Classified(codes, confidence, height)


def _tensors(points: np.ndarray, traits: np.ndarray, model: Model) -> tuple[Tensor, Tensor]:
    settings = model.description.settings
    seen = traits if settings["colour"] else traits * np.float32([1] * 5 + [0] * 4)
    return torch.from_numpy(points / settings["voxel"]).to(model.device), torch.from_numpy(seen).to(model.device)


def _heights(points: Tensor, on_ground: Tensor, lows: Tensor, low_is_ground: Tensor) -> Tensor:
    """Over planes through the nearest classified ground, and far from any, the ground of the wider view."""
    support, lows = points[on_ground], lows[low_is_ground] if low_is_ground.any() else lows
    if len(support):
        support = mean(support, *cells(support, _GROUND_CELL, flat=True))
        gaps = cKDTree(support[:, :2].cpu().numpy(), balanced_tree=False).query(lows[:, :2].cpu().numpy(), distance_upper_bound=_FAR)[0]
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
