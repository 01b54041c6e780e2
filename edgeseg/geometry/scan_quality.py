"""A scan's typical spacing and noise, also where the noise is many times the spacing."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .vectors import lengths

PATCH = 12_000  # points that make a disc wide enough for noise of ten spacings
_SIZES = (48, 192, 768, 3072, PATCH)
_THIN = 0.3  # a patch is a piece of surface if it is this much thinner than it is broad


class ScanQuality(NamedTuple):
    spacing: float
    noise: float  # the standard deviation across the surface


def measure_patches(patches: list[np.ndarray]) -> np.ndarray:
    """(k, 2) spacing and noise, for those of the patches around the origin that are surfaces."""
    return np.reshape([found for patch in patches if (found := _measure(patch))], (-1, 2))


def typical(measures: np.ndarray) -> ScanQuality | None:
    """A low quantile for the noise, since a patch on an edge is rough for another reason."""
    if not len(measures):
        return None
    spacings, noises = measures.T
    return ScanQuality(float(np.median(spacings)), float(np.quantile(noises, 0.35)))


def _measure(patch: np.ndarray) -> ScanQuality | None:
    """From the smallest ball in which the points form a disc. Within the noise, they
    fill the ball.
    """
    distances = lengths(patch)
    order = distances.argsort()
    first = order[np.diff(distances[order], prepend=-1) > 0]
    distances = distances[first]
    for size in _SIZES:
        points = patch[first[:size]] / (distances[:size][-1] or 1)
        points = points - points.mean(0)
        variances, axes = np.linalg.eigh(points.T @ points / len(points))
        if len(points) >= 12 and variances[0] < _THIN**2 * variances[1]:
            height, u, v = (points @ axes).T
            terms = np.c_[np.ones_like(u), u, v, u * u, u * v, v * v]
            rest = height - terms @ np.linalg.lstsq(terms, height)[0]
            noise = np.sqrt(rest @ rest / (len(rest) - terms.shape[1]))
            spacing = np.sqrt(2 * np.pi * variances[1:].sum() / len(points))
            return ScanQuality(spacing * distances[:size][-1], noise * distances[:size][-1])
    return None
