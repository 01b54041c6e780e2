"""The eigenvalue method, which needs no training: an edge is where the surface variation is high.

The variation is the smallest eigenvalue of the covariance of k neighbours, over the sum of the
three.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..compiled import kernel
from ..geometry.knn import nearest
from ..geometry.moments import eigen, moments
from ..geometry.tree import build_tree

PROBE = 48  # neighbours from which noise is measured
MOST_NEIGHBOURS = 256


@dataclass(frozen=True)
class Settings:
    # The last neighbour counts by the fraction, so that results do not jump with the measured
    # noise.
    k: float
    threshold: float

    @classmethod
    def for_noise(
        cls, noise: float, width: float, k: float | None = None, threshold: float | None = None
    ) -> Settings:
        """`noise` and `width` are in spacings.

        k neighbours cover a disc of radius sqrt(k / pi) spacings. It has to reach well past the
        width, and farther under noise. The threshold is what noise alone gives, plus what an edge
        adds at the rim of the band. The constants were fitted on sampled CAD parts.
        """
        k = k or min(max(round(np.pi * (width + 0.55 + 2.9 * noise) ** 2, 1), 6), MOST_NEIGHBOURS)
        floor = noise**2 / (k / (2 * np.pi) + 3 * noise**2)
        return cls(
            k,
            threshold
            if threshold is not None
            else min(0.007 + 1.1 * floor + 0.039 * noise**0.5, 0.3),
        )


def noise_at(patches: list[np.ndarray]) -> np.ndarray:
    """For each patch of points around the origin, their spread about a plane, in spacings.

    Both sides of a thin wall look like noise too. The innermost points, which lie on one side,
    tell.
    """
    found = []
    for patch in patches:
        patch = np.unique(patch, axis=0)
        if len(patch) >= 12:
            patch = patch[np.linalg.norm(patch, axis=1).argsort()[:PROBE]]
            found.append(min(_spread(patch), 4 * _spread(patch[:8])))
    return np.array(found)


def _spread(patch: np.ndarray) -> float:
    """The points are in order of distance from the origin."""
    variance = np.linalg.eigvalsh(np.cov(patch.T / np.linalg.norm(patch[-1])))[0]
    return np.sqrt(max(variance, 0) * len(patch) / np.pi)


def typical_noise(noises: np.ndarray) -> float:
    """A low quantile, since a patch on an edge is rough for another reason."""
    return float(np.quantile(noises, 0.2)) * 1.1 if len(noises) else 0.0


def label_edges(points: np.ndarray, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Whether each point is an edge, and a score that is 0.5 at the threshold."""
    tree = build_tree(points)
    k = min(settings.k, len(tree.points))
    knn = nearest(tree, math.ceil(k))
    size = np.median(np.abs(tree.points[::16] - tree.points[knn[::16, -1]]).max(1))
    scaled = tree.points / (size or 1)
    values = eigen(_discounted(moments(scaled, knn), scaled, knn, math.ceil(k) - k))[0]
    variation = values[0] / (values.sum(0) + np.float32(1e-30))
    score = variation / (variation + np.float32(settings.threshold + 1e-12))
    return (score > 0.5)[tree.inverse].astype(np.uint8), score[tree.inverse]


@kernel
def _discounted(
    moment: np.ndarray, points: np.ndarray, knn: np.ndarray, discount: float
) -> np.ndarray:
    """Takes that much of the last neighbour's weight out of each covariance, up to a
    common factor.
    """
    share = discount / (knn.shape[1] - discount)
    for i in range(len(knn)):
        j = knn[i, -1]
        x = points[j, 0] - points[i, 0] - moment[i, 0]
        y = points[j, 1] - points[i, 1] - moment[i, 1]
        z = points[j, 2] - points[i, 2] - moment[i, 2]
        for column, product in enumerate((x * x, y * y, z * z, x * y, x * z, y * z)):
            moment[i, 3 + column] -= share * product
    return moment
