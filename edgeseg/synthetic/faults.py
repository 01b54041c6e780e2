"""What spoils real scans: noise, quantisation, stray points and foliage. Lengths are in
spacings.
"""

from __future__ import annotations

import numpy as np

from ..geometry.knn import nearest
from ..geometry.moments import average
from ..geometry.tree import build_tree
from ..geometry.vectors import unit
from .part import log_uniform, undulation

Rng = np.random.Generator


def noisy(
    points: np.ndarray,
    normals: np.ndarray,
    spacing: np.ndarray,
    ray: np.ndarray | None,
    gain: float,
    rng: Rng,
) -> np.ndarray:
    """`ray` is the line of sight, if the points come from one view. `gain` makes the noise that
    much stronger.
    """
    n = len(points)
    kinds = [
        0,
        rng.uniform(0.02, 0.33),
        rng.uniform(0.33, 0.7),
        log_uniform(rng, 0.7, 2),
        log_uniform(rng, 2, 7),
    ]
    sigma = min(gain * rng.choice(kinds, p=(0.25, 0.33, 0.29, 0.11, 0.02)), 9)
    if ray is not None:
        noise = rng.normal(size=(n, 1)) * sigma * ray + rng.normal(size=(n, 3)) * rng.choice(
            [0, rng.uniform(0, 0.25)]
        )
    elif rng.random() < (0.45 if sigma > 0.7 else 0.2):
        noise = rng.uniform(-1, 1, (n, 1)) * 3**0.5 * sigma * spacing[:, None] * normals
    else:
        noise = rng.normal(size=(n, 3)) * sigma * spacing[:, None]
    if rng.random() < 0.12:  # real noise is partly shared between neighbours
        noise += np.outer(
            _ripple(points, rng) * rng.uniform(0.05, 0.35),
            unit(rng.normal(size=3)) if ray is None else ray,
        )
    if rng.random() < (0.04 if ray is None else 0.2):  # two passes that do not quite meet
        noise += np.outer(rng.choice([-1, 1], n), rng.normal(size=3) * rng.uniform(0.03, 0.25))
    step = rng.uniform(0.1, 0.8)
    return np.round((points + noise) / step) * step if rng.random() < 0.05 else points + noise


def _ripple(points: np.ndarray, rng: Rng) -> np.ndarray:
    return undulation(rng, log_uniform(rng, 0.15, 0.9), 3)(points)


def filmed(points: np.ndarray, ray: np.ndarray, rng: Rng) -> np.ndarray:
    """A depth camera: depths are blurred, wander in blotches, and come in steps."""
    depth = points @ ray
    tree = build_tree(points - 0.8 * np.outer(depth, ray))
    near = nearest(tree, 9)
    fields = np.empty((len(tree.points), 2), np.float32)
    fields[tree.inverse] = np.c_[depth, rng.normal(size=len(depth))]
    for _ in range(rng.integers(1, 10)):
        fields = average(fields, near)
    blurred, blotches = fields[tree.inverse].T
    step = log_uniform(rng, 0.3, 4)
    wander = blotches / blotches.std() * rng.uniform(0.15, 0.65 + step / 6) + _ripple(
        points, rng
    ) * rng.uniform(0, 0.4)
    wander += rng.normal(size=len(depth)) * rng.uniform(0, 0.2)
    return points + np.outer(np.round((blurred + wander) / step) * step - depth, ray)


def loose_points(points: np.ndarray, rng: Rng) -> np.ndarray:
    """Strays and plants among `points`; often none."""
    loose = [points[:0]]
    if rng.random() < 0.25:
        rows = rng.integers(len(points), size=int(len(points) * log_uniform(rng, 0.002, 0.03)))
        loose.append(points[rows] + rng.normal(size=(len(rows), 3)) * log_uniform(rng, 3, 14))
    if rng.random() < 0.1:
        loose.append(
            points[rng.integers(len(points))]
            + rng.normal(size=3) * 12
            + (_twigs if rng.random() < 0.4 else _canopy)(rng)
        )
    return np.concatenate(loose)


def _twigs(rng: Rng) -> np.ndarray:
    """Clumps of leaves about a crown, and a branch or wire."""
    count = rng.integers(200, 1200)
    reach = rng.uniform(4, 14)
    clumps = unit(rng.normal(size=(rng.integers(5, 80), 3))) * reach * rng.uniform(0.4, 1.2, 3)
    leaves = clumps[rng.integers(len(clumps), size=count)] + rng.normal(
        size=(count, 3)
    ) * rng.uniform(0.7, 3)
    branch = np.outer(rng.uniform(-25, 25, 70), unit(rng.normal(size=3))) + rng.normal(
        size=(70, 3)
    ) * rng.uniform(0, 0.4)
    return np.concatenate([leaves, branch])


def _canopy(rng: Rng) -> np.ndarray:
    """Lumpy crowns seen from one side, with beams that go some way into them."""
    spots = rng.uniform(-17, 17, (1200, 2))
    crowns = rng.uniform(-13, 13, (8, 2))
    radii = rng.uniform(2, 11, 8)
    inside = (radii**2 - ((spots[:, None] - crowns) ** 2).sum(2)).clip(0)
    top = np.where(
        inside > 0, np.sqrt(inside) * rng.uniform(0.7, 1.6) + rng.uniform(0, 8, 8), np.nan
    )
    points = np.c_[spots, np.fmax.reduce(top, axis=1)][(inside > 0).any(1)]
    points[:, 2] += _ripple(points, rng) * rng.uniform(0.4, 1.5) - rng.exponential(
        log_uniform(rng, 0.4, 4), len(points)
    )
    return points
