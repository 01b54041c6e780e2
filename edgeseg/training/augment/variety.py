"""A street or a room in other proportions and colours, so that a few real ones stand for many."""

from __future__ import annotations

import numpy as np

from ...columns import Attribute
from ...synthetic.part import log_uniform, undulation
from ..sites import Window

Rng = np.random.Generator
# Wavenumbers, and the greatest spread of the steps that go with them. Lengths are in voxels.
_WARPS = ((0.03, 1.0), (0.11, 0.22))
_PALETTE = 61  # a prime, so that kinds of label seldom share an entry


def reshape(window: Window, rng: Rng) -> None:
    """Stretch it along each axis, and bend it gently."""
    stretch = np.exp(rng.normal(size=3) * (0.08, 0.08, 0.03))
    warps = [
        (undulation(rng, wavenumber, 3), axis, rng.uniform(0, most) * (0.4 if axis == 2 else 1))
        for wavenumber, most in (_WARPS if rng.random() < 0.4 else ())
        for axis in range(3)
    ]
    for part in (window.inner, window.around):
        part.points *= stretch
        for field, axis, spread in warps:
            part.points[:, axis] += field(part.points) * spread


def repaint(window: Window, rng: Rng) -> None:
    """Give each class another tint, under other lights and another camera."""
    points = window.inner
    if not points.attributes[:, Attribute.HAS_COLOUR].any():
        return
    colours = (points.attributes[:, Attribute.RGB] + 2) / 4
    if rng.random() < 0.55:
        tints = rng.normal(size=(_PALETTE, 1)) * 0.3 + rng.normal(size=(_PALETTE, 3)) * 0.1
        colours = colours * np.exp(tints)[points.allowed % _PALETTE]
    for wavenumber, most in ((0.05, 0.3), (0.2, 0.12)):
        light = undulation(rng, wavenumber, 3)(points.points) * rng.uniform(0, most)
        colours = colours * np.exp(light)[:, None]
    grey = colours.mean(1, keepdims=True)
    colours = (grey + (colours - grey) * log_uniform(rng, 0.5, 1.7)).clip(0, 1)
    colours = colours ** log_uniform(rng, 0.7, 1.5)
    has_colour = points.attributes[:, Attribute.HAS_COLOUR, None]
    points.attributes[:, Attribute.RGB] = (colours * 4 - 2) * has_colour
