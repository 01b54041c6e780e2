"""Running EDC-Net over a whole cloud, through overlapping patches."""

from __future__ import annotations

import numpy as np
import scipy
import torch

from ..geometry.knn import nearest
from ..geometry.tree import build_tree
from ..model import Model
from ..nets.edcnet import BAND, features_graph
from ..nets.precision import mixed_precision
from .found import REACH, Prediction

_MOST_GROWTH = 6  # of a patch's points, which makes the band 2.4 times as wide


@torch.no_grad()
def predict(model: Model, points: np.ndarray, width: float, **_hints: object) -> Prediction:
    """The network knows a band as wide as its neighbourhoods. For a wider one it gets larger
    patches and more neighbours, as in the paper: widening the band that it found would turn every
    false point into a blot. A narrower one is the middle of its band.
    """
    tree = build_tree(points)
    growth = min(max((width / BAND) ** 2 / model.settings.points, 1), _MOST_GROWTH)
    size = round(model.settings.points * growth)
    knn = nearest(tree, 24)
    radii = np.linalg.norm(tree.points[knn[:, -1]] - tree.points, axis=1)
    spacing = np.sqrt((radii[knn] ** 2).mean(1) * np.pi / 23) + 1e-300
    probability = _probabilities(tree.points, model, size, growth)

    band = BAND * size**0.5
    inside = probability > 0.5
    depth = np.full(len(knn), np.inf)
    for side in (inside, ~inside):
        depth[side] = (
            scipy.spatial.cKDTree(tree.points[~side]).query(tree.points[side])[0] / spacing[side]
            - 0.5
        )
    distance = np.where(inside, band - depth, band + depth).clip(0, REACH)
    score = probability if abs(width - band) < 0.1 else 1 / (1 + np.exp(3 * (distance - width)))
    weights = (band - distance).clip(0)[knn] ** 2 + 1e-9
    offset = (tree.points[knn] * weights[..., None]).sum(1) / weights.sum(1)[:, None] - tree.points
    score, distance, offset, spacing = (
        column[tree.inverse].astype(np.float32)
        for column in (score, distance * spacing, offset, spacing)
    )
    none = np.zeros_like(score)
    return Prediction(score, distance, offset, spacing, none > 0, score, score, *[none] * 4)


def _probabilities(points: np.ndarray, model: Model, size: int, growth: float) -> np.ndarray:
    """Patches are added until each point lies in the inner half of one. Inner points count more."""
    if len(points) <= model.settings.k * growth:
        return np.zeros(len(points))
    search = scipy.spatial.cKDTree(points)
    size = min(size, len(points))
    sums = np.zeros((2, len(points)))
    covered = np.zeros(len(points), bool)
    weights = np.linspace(1, 0.05, size)
    for centre in range(len(points)):
        if covered[centre]:
            continue
        rows = search.query(points[centre], size)[1]
        covered[rows[: size // 2 if size < len(points) else size]] = True
        patch = torch.from_numpy(points[rows]).to(model.device)
        graph = features_graph(patch, model.settings, growth)
        with mixed_precision(model.device):
            sums[:, rows] += [model.net([graph])[0].sigmoid().cpu().numpy() * weights, weights]
    return sums[0] / sums[1]
