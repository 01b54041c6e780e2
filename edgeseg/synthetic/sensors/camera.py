"""Colours of outdoor scenes. They hint at a class, as real ones do, and never give it away."""

from __future__ import annotations

import numpy as np

from ..part import log_uniform, undulation

Rng = np.random.Generator
_LAND = [
    (0.55, 0.47, 0.37), (0.68, 0.60, 0.48), (0.45, 0.33, 0.25), (0.33, 0.33, 0.34),
    (0.62, 0.61, 0.59), (0.36, 0.45, 0.22), (0.46, 0.52, 0.28), (0.58, 0.55, 0.35),
    (0.27, 0.38, 0.18), (0.80, 0.78, 0.74),
]  # fmt: skip
_LEAVES = [
    (0.22, 0.32, 0.15), (0.30, 0.42, 0.18), (0.16, 0.24, 0.14), (0.38, 0.46, 0.24),
    (0.28, 0.33, 0.22), (0.40, 0.42, 0.28), (0.42, 0.36, 0.26),
]  # fmt: skip
_BUILT = [
    (0.62, 0.35, 0.25), (0.48, 0.30, 0.24), (0.55, 0.55, 0.56), (0.85, 0.85, 0.84),
    (0.25, 0.26, 0.29), (0.70, 0.66, 0.58), (0.25, 0.42, 0.65), (0.42, 0.42, 0.42),
    (0.72, 0.74, 0.78), (0.30, 0.45, 0.38),
]  # fmt: skip


def photograph(
    points: np.ndarray, is_land: np.ndarray, is_leafy: np.ndarray, rng: Rng
) -> np.ndarray:
    """(n, 3) from 0 to 1, for points in metres. What is neither land nor leafy is built."""
    colours = np.empty((len(points), 3))
    for chosen, palette, patch, grain in (
        (is_land, _LAND, log_uniform(rng, 5, 60), rng.uniform(0.02, 0.15)),
        (is_leafy, _LEAVES, log_uniform(rng, 4, 20), rng.uniform(0.1, 0.35)),
        (~is_land & ~is_leafy, _BUILT, log_uniform(rng, 6, 30), rng.uniform(0.02, 0.12)),
    ):
        some = points[chosen]
        shades = rng.choice(palette, 5) * np.exp(rng.normal(size=(5, 3)) * 0.05)
        patches = (undulation(rng, 2 / patch)(some) * 1.2 + 10).astype(int) % len(shades)
        texture = undulation(rng, 3, 3)(some) + rng.normal(size=len(some)) * 0.7
        colours[chosen] = shades[patches] * np.exp(texture * grain)[:, None]
    in_shadow = undulation(rng, log_uniform(rng, 0.15, 0.8))(points) > rng.uniform(0.6, 2.5)
    colours[in_shadow] *= np.array([0.9, 1, 1.15]) * rng.uniform(0.3, 0.7)
    grey = colours.mean(1, keepdims=True)
    return (grey + (colours - grey) * rng.uniform(0.5, 1.3)).clip(0, 1)
