"""Walls with their doors and windows. A wall runs along x from the frame's origin, about y = 0."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .furniture import any_colour
from .world import Rng, World


@dataclass(frozen=True)
class Opening:
    kind: str  # "door", "window" or "passage"
    start: float
    end: float
    bottom: float
    top: float


def wall(
    world: World, rng: Rng, length: float, thick: float, height: float, openings: list[Opening]
) -> None:
    """The openings are in order, and apart. A room lies towards +y."""
    half = thick / 2
    paint = world.colour
    skirting = rng.choice([0, 0.012])
    starts = [0.0, *(opening.end for opening in openings)]
    ends = [*(opening.start for opening in openings), length]
    for start, end in zip(starts, ends, strict=True):
        world.box("wall", (start, -half, 0), (end, half, height))
        world.box("wall", (start, -half - skirting, 0), (end, half + skirting, 8 * skirting))
        _features(world, rng, start, end, half, height)
        world.colour = paint
    for opening in openings:
        world.colour = paint
        world.box("wall", (opening.start, -half, 0), (opening.end, half, opening.bottom))
        world.box("wall", (opening.start, -half, opening.top), (opening.end, half, height))
        if opening.kind != "passage":
            world.colour = paint if rng.random() < 0.3 else any_colour(rng)
            with world.at(opening.start, 0, opening.bottom):
                fill = _door if opening.kind == "door" else _window
                fill(world, rng, opening.end - opening.start, opening.top - opening.bottom, half)
    world.colour = paint


def _features(world: World, rng: Rng, start: float, end: float, half: float, height: float) -> None:
    """Tiles, panels, posters, ledges and boxed pipes: all are wall, whatever their colour."""
    for _ in range(rng.poisson((end - start) * rng.choice([0, 0.3, 0.9]))):
        if rng.random() < 0.6:
            world.colour = any_colour(rng)
        left, right = np.sort(rng.uniform(start - 1, end + 1, 2)).clip(start, end)
        bottom, top = np.sort(rng.uniform(-0.8, height + 0.8, 2)).clip(0, height)
        proud = rng.choice(
            [0.002, rng.uniform(0.005, 0.02), rng.uniform(0.02, 0.12)], p=(0.65, 0.2, 0.15)
        )
        side = rng.choice([-1, 1])
        world.box("wall", (left, 0, bottom), (right, side * (half + proud), top))
    if rng.random() < 0.15:  # a dado, with a rail above it
        rail = rng.uniform(0.75, 1.3)
        world.colour = any_colour(rng) if rng.random() < 0.5 else world.colour
        world.box("wall", (start, -half - 0.003, 0), (end, half + 0.003, rail))
        proud = half + rng.uniform(0.01, 0.07)
        world.colour = any_colour(rng)
        high = (end, proud, rail + rng.uniform(0.03, 0.15))
        world.box("wall|clutter", (start, -proud, rail), high)


def _door(world: World, rng: Rng, width: float, height: float, half: float) -> None:
    proud = half + rng.uniform(0.005, 0.025)
    trim = rng.uniform(0.03, 0.08)
    for x in (-trim, width - 0.02):
        world.box("door", (x, -proud, 0), (x + trim + 0.02, proud, height))
    world.box("door", (-trim, -proud, height - 0.02), (width + trim, proud, height + trim))
    side = rng.choice([-1, 1])
    swing = rng.choice([0, rng.uniform(0.2, 1.4), rng.uniform(1.4, 1.7)], p=(0.55, 0.15, 0.3))
    if width > 1.15:  # sliding or folding, as of a closet
        for index, x in enumerate(np.linspace(0, width, 3)[:2]):
            y = side * (half - 0.03 - 0.04 * index)
            world.box("door", (x, y - 0.015, 0.01), (x + width / 2, y + 0.015, height))
        return
    with world.at(0.02, side * (half - 0.025), turn=side * swing):
        for z in np.linspace(0, height - 0.12, rng.choice([0, 0, 3, 4])):  # between its panels
            world.box("door", (0, -0.03, z), (width - 0.03, 0.03, z + 0.12))
        world.box("door", (0, -0.02, 0.01), (width - 0.03, 0.02, height))
        world.box("door", (width - 0.2, -0.07, 1), (width - 0.08, 0.07, 1.03))


def _window(world: World, rng: Rng, width: float, height: float, half: float) -> None:
    y = rng.uniform(-half, half - 0.06)
    bar = rng.uniform(0.04, 0.08)
    for x in np.linspace(0, width - bar, 2 + int(width / rng.uniform(0.7, 1.6))):
        world.box("window", (x, y - 0.03, 0), (x + bar, y + 0.04, height))
    for z in np.linspace(0, height - bar, rng.integers(2, 4)):
        world.box("window", (0, y - 0.03, z), (width, y + 0.04, z + bar))
    world.box("window", (0, y, -0.02), (width, half + rng.uniform(0.002, 0.06), 0.01))
    clear = rng.choice([0, 0.7, 0.98], p=(0.35, 0.2, 0.45))
    world.box("window", (0, y - 0.005, 0), (width, y + 0.005, height), clear=clear)
    dressing = rng.choice(["none", "blind", "curtains"], p=(0.5, 0.28, 0.22))
    if dressing == "blind":
        low = (0, half - 0.04, height * rng.choice([0, rng.random()]))
        world.box("window", low, (width, half - 0.02, height), rough=0.004)
    elif dressing == "curtains":
        world.colour = any_colour(rng)
        drawn = width * min(rng.uniform(0.1, 0.7), 0.5)
        hem = rng.choice([-0.1, -0.85, -0.85])
        for x in (*np.arange(-0.2, drawn, 0.11), *np.arange(width - drawn, width + 0.2, 0.11)):
            foot = (x, half + rng.uniform(0.08, 0.14), hem)
            world.post("window|clutter", foot, 0.06, height + 0.15 - hem)
