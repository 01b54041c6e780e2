"""Trees, bushes and hedges, as seen from the ground. Each stands at the frame's origin."""

from __future__ import annotations

import numpy as np

from ..part import log_uniform
from .world import Rng, World


def tree(world: World, rng: Rng, height: float, label: str = "vegetation") -> None:
    radius = max(0.04, height * rng.uniform(0.007, 0.026))
    fork = float(np.clip(height * rng.uniform(0.15, 0.5), 1, 12))
    leaves = log_uniform(rng, 0.25, 3)
    spread = 0.5 + height * rng.uniform(0.12, 0.35)
    with world.at(0, 0, -0.3, rng.uniform(0, 7), rng.normal() * 0.06):
        world.post(label, (0, 0, 0), radius, height * 0.8, taper=0.45)
        if rng.random() < 0.22:  # a conifer
            spread *= 0.7
            low = (-spread, -spread, fork * rng.uniform(0.2, 1))
            high = (spread, spread, height)
            world.box(label, low, high, taper=(0.05, 0.05), corner=spread, leaves=leaves, rough=0.1)
            return
        is_bare = rng.random() < 0.15
        for _ in range(rng.integers(5, 13)):
            x, y = rng.normal(size=2) * spread * 0.45
            z = rng.uniform(fork + 0.7, height)
            root = (0, 0, rng.uniform(fork, (fork + z) / 2))
            world.rod(label, root, (x, y, z), radius * rng.uniform(0.15, 0.45))
            size = spread * rng.uniform(0.3, 0.65)
            world.ball(label, (x, y, z), size, size * 1.7, 0.12 if is_bare else leaves)


def bush(world: World, rng: Rng) -> None:
    height = log_uniform(rng, 0.45, 3.5)
    leaves = log_uniform(rng, 1.5, 12) / height**0.5
    for _ in range(rng.integers(1, 6)):
        x, y = rng.normal(size=2) * height * 0.4
        top = height * rng.uniform(0.6, 1)
        world.ball("shrub", (x, y, top * 0.42), top * rng.uniform(0.35, 0.8), top * 1.15, leaves)


def hedge(world: World, rng: Rng, length: float) -> None:
    """Along x: clipped, or grown out."""
    height = log_uniform(rng, 0.6, 3.2)
    width = rng.uniform(0.5, 1.8)
    leaves = log_uniform(rng, 3, 30)
    wildness = rng.choice([rng.uniform(0.005, 0.03), rng.uniform(0.04, 0.25)])
    for x in np.arange(0, length, 1.5):
        wider, taller = rng.normal(size=2) * wildness
        low = (x - 0.3, -wider, -0.3)
        high = (x + 1.8, width + wider, height * (1 + taller))
        rough = 0.02 + wildness / 4
        world.box("shrub", low, high, rounding=0.1 + 2 * wildness, leaves=leaves, rough=rough)


def ground_cover(world: World, rng: Rng, length: float, width: float) -> None:
    """Tall grass, brambles or a flower bed, along x."""
    height = log_uniform(rng, 0.3, 1.1)
    leaves = log_uniform(rng, 1.5, 10)
    for x in np.arange(0, length, 2.5):
        low = (x - 0.5, rng.uniform(0, 0.4), -0.3)
        high = (x + 3, width + rng.uniform(0, 0.6), height * rng.uniform(0.7, 1.2))
        world.box("shrub", low, high, rounding=0.25, leaves=leaves, rough=0.03)
