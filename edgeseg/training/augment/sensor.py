"""A window as another survey might have recorded it."""

from __future__ import annotations

import numpy as np

from ...columns import Attribute
from ...synthetic.part import log_uniform, rotation_about_z, undulation
from ..sites import Points, Window

Rng = np.random.Generator
_SPARSE = 0.4  # points per square voxel, under which a survey is likely an old one: noisy, and bare


def varied(
    window: Window, rng: Rng, ground: int, water: int, colour: bool, intensity: bool
) -> Window:
    """`ground` and `water` are the bits of those classes in a survey from above, or else 0."""
    has_water = bool(water) and any(
        (part.allowed == water).any() for part in (window.inner, window.around)
    )
    old = bool(ground) and len(window.inner) < _SPARSE * 4 * window.reach**2 and rng.random() < 0.4
    turn = (
        rotation_about_z(rng.uniform(0, 7)) * [1, rng.choice([-1, 1]), 1] * rng.uniform(0.88, 1.14)
    )
    turn[:, 2] *= rng.uniform(0.92, 1.1)
    # Land slopes, a scanner on the ground is a few degrees off level, and water is level.
    tilt = rng.choice([0, 0.04, 0.2], p=(0.55, 0.33, 0.12)) if ground else rng.choice([0, 0.025])
    tilt = 0.0007 if has_water else tilt
    turn[:2, 2] = rng.normal(size=2) * tilt
    shift = rng.uniform(0, 64, 3)
    jitter = rng.choice([0, rng.uniform(0, 0.08)])
    jitter = log_uniform(rng, 0.03, 0.3) if old and not has_water else jitter

    bare, last_only = rng.random() < (0.7 if old else 0.2), rng.random() < (0.2 if old else 0.05)
    known = [
        not bare and rng.random() < 0.78 and intensity,
        not bare and not last_only and rng.random() < 0.9,
        colour and rng.random() < 0.7,
    ]
    contrast = log_uniform(rng, 0.35, 1.7)
    gain = (
        np.repeat(known, (2, 3, 4))
        * np.r_[contrast, np.ones(4), np.full(3, rng.uniform(0.7, 1.2)), 1]
    )
    tint = rng.normal(size=4) * (0.3, 0.1, 0.1, 0.1) + np.r_[0, [rng.normal() * 0.3] * 3]

    # Brightness cannot decide. Water is dark under most scanners, but as bright as land or brighter
    # under some; and asphalt, wet soil, slate and tar are as dark as water.
    glitter = log_uniform(rng, 0.1, 0.8)
    glare = tint[0] + rng.uniform(-0.8, 0.9) if has_water and rng.random() < 0.5 else None
    # In a file that is mostly dark, this land is bright.
    if rng.random() < (0.25 if has_water else 0.06):
        tint[0] += rng.uniform(0.4, 1.6)
    # One for each kind of label.
    shades = rng.normal(size=61) * 0.4 * (bool(ground) and rng.random() < 0.35)
    darkening = rng.uniform(0.5, 2) * (bool(ground) and rng.random() < 0.25)
    patches = undulation(rng, log_uniform(rng, 0.015, 0.15))
    cover = rng.uniform(-1.2, 1)

    def vary(points: Points) -> Points:
        if (
            last_only
            and (points.allowed[points.attributes[:, Attribute.NOT_LAST_RETURN] == 0] > 0).any()
        ):
            points = points[points.attributes[:, Attribute.NOT_LAST_RETURN] == 0]
        attributes = points.attributes.copy()
        attributes[:, Attribute.INTENSITY] += (
            tint[0] + shades[points.allowed % len(shades)]
        ) * attributes[:, Attribute.HAS_INTENSITY]
        if darkening:
            dark = (
                (points.allowed == ground)
                & (attributes[:, Attribute.HAS_INTENSITY] > 0)
                & (patches(points.points) > cover)
            )
            attributes[dark, Attribute.INTENSITY] = (
                attributes[dark, Attribute.INTENSITY] - darkening
            ).clip(-2.5)
        if glare is not None:
            wet = (points.allowed == water) & (attributes[:, Attribute.HAS_INTENSITY] > 0)
            attributes[wet, Attribute.INTENSITY] = glare + rng.normal(size=wet.sum()) * glitter
        attributes[:, Attribute.RGB] += tint[1:] * attributes[:, Attribute.HAS_COLOUR, None]
        moved = points.points @ turn + shift
        moved[:, 2] += rng.normal(size=len(points)) * jitter
        return Points(moved, attributes * gain.astype(np.float32), points.allowed)

    return Window(vary(window.inner), vary(window.around), window.around_weight, window.reach)
