"""Poles, wires, fences and what else stands by a road. Each starts at the frame's origin, with the
road towards -y.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from ..part import log_uniform
from .world import Rng, World


def pole(world: World, rng: Rng) -> None:
    """A lamp, a sign, a traffic light, or a bollard. What it carries counts as part of it."""
    kind = rng.choice(["lamp", "sign", "signal", "bollard"], p=(0.35, 0.42, 0.11, 0.12))
    height, radius = {
        "lamp": (rng.uniform(3.5, 11), rng.uniform(0.05, 0.12)),
        "sign": (rng.uniform(1.8, 4), rng.uniform(0.028, 0.06)),
        "signal": (rng.uniform(3, 6.5), rng.uniform(0.06, 0.13)),
        "bollard": (rng.uniform(0.8, 1.2), rng.uniform(0.035, 0.08)),
    }[kind]
    with world.at(0, 0, -0.2, rng.normal() * 0.3, rng.normal() * 0.012):
        height += 0.2
        world.post("pole", (0, 0, 0), radius, height, taper=0.65 if kind == "lamp" else 1)
        if kind == "lamp":
            arm = rng.choice([0, rng.uniform(0.5, 2.5)])
            world.rod("pole", (0, 0, height - 0.3), (0, -arm, height), 0.04)
            world.box("pole", (-0.17, -arm - 0.5, height), (0.17, -arm + 0.2, height + 0.2))
        elif kind == "signal":
            arm = rng.uniform(2, 6) * (height > 5)
            world.rod("pole", (0, 0, height - 0.2), (0, -arm - 0.01, height), 0.06)
            world.box("pole", (0, -arm - 0.17, height - 0.9), (0.3, -arm + 0.17, height))
        for index in range(rng.integers(1, 3) if kind == "sign" else rng.random() < 0.15):
            half = rng.uniform(0.2, 0.45) if rng.random() < 0.85 else rng.uniform(0.5, 1)
            top = min(height, 3.6) - 0.75 * index
            low = (radius, -half, top - rng.uniform(0.25, 0.8))
            with world.at(0, 0, turn=rng.choice([0, 0, np.pi / 2])):
                world.box("pole", low, (radius + 0.03, half, top), rounding=0.01)


def signboard(world: World, rng: Rng) -> None:
    """A large sign on two posts, or on one."""
    width, height, foot = rng.uniform((0.9, 0.6, 0.8), (4.5, 3, 2.5))
    world.box("pole", (0, -width / 2, foot), (0.06, width / 2, foot + height))
    for y in (-0.35 * width, 0.35 * width) if width > 1.4 else (0,):
        world.post("pole", (0.12, y, -0.3), rng.uniform(0.035, 0.09), foot + height + 0.3)


def overhead_line(world: World, rng: Rng, length: float) -> None:
    """Along x, with drops across the road."""
    height = rng.uniform(6, 12)
    stations = np.arange(-rng.uniform(0, 25), length + 40, rng.uniform(20, 45))
    hangers = [(y, height - 0.15) for y in np.linspace(-1, 1, rng.integers(1, 5))]
    lowest = height * rng.uniform(0.5, 0.7)
    hangers += [(0.15, lowest + z) for z in rng.uniform(0.2, 0.9, rng.integers(6)).cumsum()]
    radius = log_uniform(rng, 0.012, 0.08)  # more than a real one's, since a beam has a width
    for x in stations:
        world.post("pole", (x, 0, -0.3), rng.uniform(0.11, 0.18), height + 0.3, taper=0.7)
        world.box("pole", (x - 0.05, -1.1, height - 0.3), (x + 0.05, 1.1, height - 0.18))
        if rng.random() < 0.5:
            _wire(
                world,
                rng,
                radius,
                (x, 0, height * 0.8),
                (x + rng.normal() * 8, -18, rng.uniform(5, 8)),
            )
    for start, end in pairwise(stations):
        for y, z in hangers:
            _wire(world, rng, radius, (start, y, z), (end, y, z))


def _wire(
    world: World, rng: Rng, radius: float, start: tuple[float, ...], end: tuple[float, ...]
) -> None:
    share = np.linspace(0, 1, 7)[:, None]
    spots = start + np.subtract(end, start) * share
    spots[:, 2:] -= 4 * share * (1 - share) * rng.uniform(0.2, 0.9)
    radius *= rng.uniform(0.6, 1.3)
    for a, b in pairwise(spots):
        world.rod("wire", tuple(a), tuple(b), radius)


def fence(world: World, rng: Rng, length: float) -> None:
    """Along x: a wall, boards, pickets, netting or rails, some on a plinth."""
    kind = rng.choice(["wall", "boards", "pickets", "netting", "rails"])
    height = rng.uniform(0.7, 2.2) if rng.random() < 0.9 else rng.uniform(2.2, 3)
    if kind == "wall":
        height *= rng.uniform(0.6, 1)
        world.box("fence", (0, 0, -0.3), (length, rng.uniform(0.15, 0.45), height))
        return
    height *= rng.choice([1, 0.6], p=(0.85, 0.15))
    if rng.random() < 0.4:
        world.box("fence", (0, -0.08, -0.3), (length, 0.15, rng.uniform(0.2, 0.7)))
    half = rng.uniform(0.025, 0.07) if rng.random() < 0.75 else rng.uniform(0.12, 0.22)
    proud = rng.uniform(0, 0.2)
    for x in np.linspace(0, length, 2 + int(length / rng.uniform(1.8, 3))):
        world.box("fence", (x - half, -half, -0.3), (x + half, half, height + proud))
    clear = {"boards": 0.05, "pickets": 0.5, "netting": 0.8, "rails": 1}[kind]
    world.box("fence", (0, 0, 0.05), (length, 0.03, height), clear=clear * rng.uniform(0.7, 1.15))
    for z in np.linspace(height, 0.3, rng.integers(2, 5)):
        world.box("fence", (0, 0, z - rng.uniform(0.04, 0.1)), (length, 0.05, z))


def guard_rail(world: World, rng: Rng, length: float) -> None:
    """Of steel, or a concrete barrier."""
    height = rng.uniform(0.65, 1.05)
    if rng.random() < 0.3:
        world.box("fence", (0, -0.3, -0.1), (length, 0.3, height), taper=(1, 0.35))
        return
    world.box("fence", (0, -0.1, height - 0.32), (length, 0, height), rounding=0.04)
    for x in np.arange(0, length, rng.uniform(1.3, 4)):
        world.box("fence", (x, 0, -0.3), (x + 0.08, 0.12, height - 0.03))


def oddment(world: World, rng: Rng) -> None:
    """A bin, a cabinet, a bench, a cone, or a board on legs."""
    kind = rng.choice(["bin", "cabinet", "bench", "cone", "board"], p=(0.35, 0.3, 0.15, 0.1, 0.1))
    if kind == "bin":
        for index in range(rng.choice([1, 1, 2, 3])):
            low = (0.7 * index, 0, 0.03)
            high = (low[0] + rng.uniform(0.4, 0.6), rng.uniform(0.4, 0.7), rng.uniform(0.8, 1.15))
            world.box("other", low, high, corner=rng.uniform(0.03, 0.3))
    elif kind == "cabinet":
        size = rng.uniform((0.4, 0.3, 0.6), (1.7, 0.9, 1.6))
        world.box("other", (0, 0, 0), tuple(size), rounding=0.02)
    elif kind == "bench":
        world.box("other", (0, 0, 0.4), (1.8, 0.45, 0.46))
        world.box("other", (0, 0.45, 0.55), (1.8, 0.5, 0.85))
        for x in (0.1, 1.6):
            world.box("other", (x, 0, 0), (x + 0.08, 0.5, 0.42))
    elif kind == "cone":
        world.post("other", (0, 0, 0), 0.17, rng.uniform(0.5, 0.9), taper=0.2)
    else:
        width, top = rng.uniform((0.6, 1), (1.6, 2.3))
        world.box("other", (0, 0, top * 0.3), (0.12, width, top))
        for y in (0, width):
            world.post("other", (0.06, y, 0), 0.03, top)
