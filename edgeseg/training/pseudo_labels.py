"""What is known of each point's distance to an edge, from a cloud's own labels or from a model.

Each function gives the least and the most that the distance can be, in spacings.
"""

from __future__ import annotations

import numpy as np
from scipy.spatial import cKDTree

from ..edges.detector import predict
from ..edges.eigenvalues import PROBE, Settings, label_edges, noise_at, typical_noise
from ..edges.skeleton import Skeleton
from ..geometry.knn import nearest
from ..geometry.tree import build_tree
from ..model import Model
from ..synthetic.sampling import split_segments

WIDTH = 1.5  # that a cloud's labels are taken to have
_THINNING = 5  # points that become one in the coarser view
_LONG = 12  # spacings of a curve that is no speckle


def spacing_of(points: np.ndarray) -> np.ndarray:
    tree = build_tree(points)
    knn = nearest(tree, 25)
    squares = ((tree.points[knn[:, -1]] - tree.points) ** 2).sum(1)
    return np.sqrt(squares[knn[:, ::3]].mean(1) * np.pi / 24)[tree.inverse] + 1e-300


def from_labels(points: np.ndarray, edge: np.ndarray, width: float = WIDTH) -> np.ndarray:
    gap = cKDTree(points[edge]).query(points)[0] / spacing_of(points)
    return np.where(edge[:, None], [0, width], np.c_[np.maximum(gap, width), gap + width + 1e-3])


def by_eigenvalues(points: np.ndarray, width: float) -> np.ndarray:
    """The paper's weak labels: whether `label` calls each point an edge."""
    centres = points[:: max(1, len(points) // 100)]
    knn = cKDTree(points).query(centres, min(PROBE, len(points)))[1].reshape(len(centres), -1)
    noise = typical_noise(noise_at(list(points[knn] - centres[:, None])))
    return label_edges(points, Settings.for_noise(noise, width))[0] > 0


def by_agreement(points: np.ndarray, model: Model) -> np.ndarray:
    """The model looks at the cloud, and at a smoothed and thinned copy in which noise counts for
    less.

    Long curves of the coarse view are edges, placed by the fine view where that agrees. Away from
    the long curves of both there is none. Where only the fine view has a long curve, nothing is
    taught.
    """
    tree = build_tree(points)
    spacing = spacing_of(points)
    chosen = np.random.default_rng(0).random(len(tree.points)) < 1 / _THINNING
    coarse = tree.points[nearest(tree, 2 * _THINNING)[chosen]].mean(1)
    fine_curves, coarse_curves = (_long_curves(cloud, model) for cloud in (points, coarse))
    step = np.median(spacing)
    confirmed = cKDTree(coarse_curves).query(fine_curves)[0] < 2 * step
    added = coarse_curves[cKDTree(fine_curves).query(coarse_curves)[0] > 2 * step]
    sure, rough, doubtful = (
        cKDTree(curves).query(points)[0] / spacing
        for curves in (fine_curves[confirmed], added, fine_curves[~confirmed])
    )
    return np.c_[
        np.min([sure - 0.15, rough - 0.5, doubtful - 2], axis=0).clip(0),
        np.minimum(sure + 0.15, rough + 0.5),
    ]


def _long_curves(points: np.ndarray, model: Model) -> np.ndarray:
    """Points along the traced curves that are long, or joined to a long one."""
    if not len(points):
        return points
    found = predict(model, points)
    step = float(np.median(found.spacing))
    on = found.score > 0.5
    if on.sum() < 4:
        return points[:0]
    skeleton = Skeleton.through(points[on] + found.offset[on], found.spacing[on])
    lines = [skeleton.nodes[chain] for chain in skeleton.chains]
    long = [np.linalg.norm(np.diff(line, axis=0), axis=1).sum() > _LONG * step for line in lines]
    ends = {
        tuple(line[end])
        for line, is_long in zip(lines, long, strict=True)
        if is_long
        for end in (0, -1)
    }
    kept = [
        np.stack([line[:-1], line[1:]], 1)
        for line in lines
        if {tuple(line[0]), tuple(line[-1])} & ends
    ]
    segments = np.concatenate([np.empty((0, 2, 3)), *kept])
    return split_segments(
        segments,
        (np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1) * 4 / step).astype(int) + 1,
    ).mean(1)
