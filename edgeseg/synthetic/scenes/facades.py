"""Buildings as seen from the street. The front starts at the frame's origin, and faces -y."""

from __future__ import annotations

import numpy as np

from . import plants
from .world import Rng, World

_FOOTING = -1.5


def house(world: World, rng: Rng, width: float, storeys: int) -> None:
    depth = rng.uniform(6, 14)
    storey = rng.uniform(2.6, 3.8)
    height = storeys * storey + rng.uniform(0, 1)
    corners = ((0, 0, width), (width, 0, depth), (width, depth, width), (0, depth, depth))
    for side, (x, y, length) in enumerate(corners):
        with world.at(x, y, turn=side * np.pi / 2):
            if side == 2 or width < 5 or rng.random() < (0.45 if side else 0.07):
                world.box("building", (0, 0, _FOOTING), (length, 0.3, height))
            else:
                _wall_with_windows(world, rng, length, height, storey)
    for z in np.arange(storeys + 1) * storey:
        world.box("building", (0.3, 0.3, z - 0.1), (width - 0.3, depth - 0.3, z + 0.2))
    world.box("building", (0.3, rng.uniform(2.5, 5), 0), (width - 0.3, depth - 0.3, height))
    _roof(world, rng, width, depth, height)
    if width > 5:
        _additions(world, rng, width, storeys, storey)


def _wall_with_windows(world: World, rng: Rng, length: float, height: float, storey: float) -> None:
    """Piers and spandrels, with glass behind them."""
    bays = max(int(length / rng.uniform(1.8, 4.5)), 1)
    pier = length / bays * rng.uniform(0.06, 0.35)
    proud = rng.choice([0, rng.uniform(0.03, 0.3)], p=(0.7, 0.3))
    for x in np.linspace(0, length, bays + 1):
        high = (min(x + pier, length), 0.3, height)
        world.box("building", (max(x - pier, 0), -proud, _FOOTING), high)
    sill = rng.uniform(0.6, 1.3)
    lintel = rng.uniform(0.3, 0.8)
    is_shop = rng.random() < 0.25
    world.box("building", (0, 0, _FOOTING), (length, 0.3, 0.2 if is_shop else sill + 0.4))
    for z in np.arange(storey, height + 0.01, storey):
        world.box("building", (0, 0, z - lintel), (length, 0.3, min(z + sill, height)))
    recess = rng.uniform(0.05, 0.28)
    clear = rng.choice([0, rng.uniform(0.3, 0.95)], p=(0.25, 0.75))
    world.box("building", (0.1, recess, 0), (length - 0.1, recess + 0.02, height), clear=clear)


def _roof(world: World, rng: Rng, width: float, depth: float, height: float) -> None:
    eaves = rng.uniform(0, 0.7)
    low = (-eaves, -eaves, height)
    world.box("building", low, (width + eaves, depth + eaves, height + 0.2))
    if rng.random() < 0.65:
        taper = [(1, 0.01), (0.01, 1), (0.4, 0.01)][rng.integers(3)]
        ridge = height + min(width, depth) * rng.uniform(0.15, 0.55)
        world.box("building", low, (width + eaves, depth + eaves, ridge), taper=taper)
        x, y = rng.uniform(0.2, 0.8, 2) * (width, depth)
        world.box("building", (x, y, height), (x + 0.6, y + 0.6, ridge + 0.5))


def _additions(world: World, rng: Rng, width: float, storeys: int, storey: float) -> None:
    """Balconies, a bay, a porch or an awning, a hedge, steps and a drainpipe."""
    x = rng.uniform(0, width - 4)
    end = x + rng.uniform(2, 4)
    out = -rng.uniform(0.6, 1.8)
    kind = rng.integers(6)
    if kind == 0:
        clear = rng.uniform(0, 0.8)
        for z in np.arange(1, storeys) * storey:
            world.box("building", (x, out, z - 0.15), (end, 0, z))
            world.box("building", (x, out, z), (end, out + 0.04, z + 1), clear=clear)
    elif kind == 1:
        foot = rng.choice([_FOOTING, storey])
        world.box("building", (x, out, foot), (end, 0.2, storeys * storey), corner=rng.random() / 2)
    elif kind == 2:
        world.box("building", (x, out, 2.5), (end, 0, 2.7))
        for post in (x + 0.1, end - 0.1) if rng.random() < 0.5 else ():
            world.post("building", (post, out + 0.1, -0.3), rng.uniform(0.07, 0.2), 2.8)
    if rng.random() < 0.15:
        with world.at(rng.uniform(0, width / 2), -rng.uniform(0.8, 2)):
            plants.hedge(world, rng, rng.uniform(1, width / 2))
    if rng.random() < 0.3:  # steps to a door
        for step in range(rng.integers(1, 6)):
            world.box("building|ground", (x, -1.6 + 0.28 * step, -0.3), (x + 1.5, 0, 0.17 * step))
    if rng.random() < 0.4:
        world.post("building", (0.2, -0.08, 0), 0.05, storeys * storey)
