"""Furniture. A piece has its back on y = 0 and starts at x = 0. Each function takes its width."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..part import log_uniform
from . import plants, vehicles
from .world import Rng, Triple, World

_CUPBOARD = "bookcase|clutter"
_WORKTOP = "table|clutter"


def any_colour(rng: Rng) -> Triple:
    """Mostly wood, white, grey or black."""
    tints = ((1, 0.75, 0.5), (1, 1, 0.97), (1, 0.92, 0.8), tuple(rng.uniform(0.3, 1, 3)))
    red, green, blue = np.array(tints[rng.integers(len(tints))]) * rng.uniform(0.1, 0.9)
    return red, green, blue


def things_on(world: World, rng: Rng, width: float, depth: float, top: float) -> None:
    """Screens, papers, boxes and bottles."""
    for _ in range(rng.poisson(width * rng.choice([0.5, 2, 5]))):
        world.colour = any_colour(rng)
        x, y = rng.uniform(0.1, 0.9, 2) * (width, depth)
        with world.at(x, y, top, rng.normal() * 0.4):
            if rng.random() < 0.2:
                world.post("clutter", (0, 0, 0), 0.04, 0.2)
                world.box("clutter", (-0.27, 0, 0.12), (0.27, 0.04, rng.uniform(0.4, 0.55)))
            else:
                a, b, height = (log_uniform(rng, 0.04, most) for most in (0.22, 0.16, 0.45))
                world.box("clutter", (-a, -b, 0), (a, b, height), corner=rng.choice([0, 0.2]))


def _legs(world: World, label: str, width: float, depth: float, height: float) -> None:
    for x in (0.02, width - 0.06):
        for y in (0.02, depth - 0.06):
            world.box(label, (x, y, 0), (x + 0.04, y + 0.04, height))


def table(world: World, rng: Rng, width: float, is_low: bool = False) -> None:
    depth = rng.uniform(0.55, 1)
    top = rng.uniform(0.35, 0.55) if is_low else rng.uniform(0.69, 0.8)
    style = rng.choice(["legs", "panels", "pedestal"], p=(0.5, 0.35, 0.15))
    corner = 0.5 if style == "pedestal" or rng.random() < 0.1 else 0.02
    if is_low and rng.random() < 0.45:  # a shelf under it
        shelf = rng.uniform(0.08, 0.2)
        world.box("table", (0.03, 0.03, shelf), (width - 0.03, depth - 0.03, shelf + 0.03))
    elif style == "legs" and rng.random() < 0.5:  # an apron
        world.box("table", (0.04, 0.04, top - 0.14), (width - 0.04, depth - 0.04, top - 0.01))
    world.box("table", (0, 0, top - rng.uniform(0.02, 0.08)), (width, depth, top), corner=corner)
    if style == "legs":
        _legs(world, "table", width, depth, top)
    elif style == "panels":
        world.box("table", (0, 0, 0), (rng.choice([0.03, 0.42]), depth, top))
        world.box("table", (width - 0.03, 0, 0), (width, depth, top))
    else:
        world.post("table", (width / 2, depth / 2, 0), 0.05, top)
    things_on(world, rng, width, depth, top)
    world.colour = any_colour(rng)
    for x in () if is_low else np.arange(0.4, width - 0.2, 0.7):
        if rng.random() < 0.55:
            with world.at(x + 0.25, depth + rng.uniform(0.2, 0.7), 0, np.pi + rng.normal() * 0.4):
                chair(world, rng, rng.uniform(0.42, 0.55))


def low_table(world: World, rng: Rng, width: float) -> None:
    table(world, rng, width, is_low=True)


def chair(world: World, rng: Rng, width: float) -> None:
    seat = rng.uniform(0.4, 0.52) if rng.random() < 0.92 else rng.uniform(0.6, 0.75)
    thick = log_uniform(rng, 0.025, 0.16)
    world.box("chair", (0, 0, seat - thick), (width, width, seat), corner=0.08, rounding=0.03)
    with world.at(0, 0, seat, np.pi / 2, rng.uniform(0, 0.25)):
        low = (0, -width, rng.uniform(0, 0.18))
        high = (thick, 0, rng.uniform(0.3, 0.75))
        world.box("chair", low, high, rounding=0.03, clear=rng.choice([0, 0, 0.5]))
        for y in (-width, -0.04):
            world.box("chair", (0, y, 0), (0.03, y + 0.04, high[2] - 0.05))
    if rng.random() < 0.55:
        _legs(world, "chair", width, width, seat)
    else:
        hub = (width / 2, width / 2, 0.1)
        world.post("chair", hub, 0.03, seat - 0.1)
        for angle in np.arange(5) * 2 * np.pi / 5:
            foot = (hub[0] + 0.3 * np.cos(angle), hub[1] + 0.3 * np.sin(angle), 0.04)
            world.rod("chair", hub, foot, 0.022)
    for x in (-0.03, width - 0.02) if rng.random() < 0.45 else ():
        world.box("chair", (x, 0.05, seat + 0.17), (x + 0.05, width * 0.8, seat + 0.21))
        world.box("chair", (x, 0.2, seat), (x + 0.04, 0.25, seat + 0.2))


def armchair(world: World, rng: Rng, width: float) -> None:
    """Upholstered, on legs or down to the floor."""
    depth, seat, back, arm = rng.uniform((0.55, 0.38, 0.7, 0.05), (0.85, 0.48, 1.1, 0.16))
    foot = rng.choice([0.03, rng.uniform(0.12, 0.3)])
    cushion = partial(world.box, "chair", rounding=rng.uniform(0.02, 0.1), corner=rng.random() / 4)
    cushion((0, 0, foot), (width, depth, seat))
    cushion((0, 0, foot), (width, rng.uniform(0.1, 0.25), back), taper=(rng.uniform(0.8, 1), 0.7))
    for x in (0, width - arm):
        cushion((x, 0, rng.choice([foot, seat + 0.12])), (x + arm, depth, seat + 0.2))
    _legs(world, "chair", width, depth, seat)


def sofa(world: World, rng: Rng, width: float) -> None:
    label = "sofa" if width > 1.2 else "sofa|chair"
    depth, seat, back, arm = rng.uniform((0.75, 0.38, 0.68, 0.1), (1.05, 0.5, 1, 0.28))
    cushion = partial(
        world.box, label, rounding=rng.uniform(0.03, 0.12), rough=rng.uniform(0, 0.008)
    )
    cushion((0, 0, rng.uniform(0, 0.15)), (width, depth, seat))
    cushion((0, 0, 0.2), (width, 0.35, back), taper=(1, 0.6))
    for x in (0, width - arm):
        cushion((x, 0, 0.15), (x + arm, depth, seat + 0.18))
    if width > 2 and rng.random() < 0.3:
        cushion((0, 0, 0.05), (0.85, 1.6, seat))
    for x in rng.uniform(0.15, width - 0.5, rng.integers(3)):
        world.box(f"{label}|clutter", (x, 0.3, seat), (x + 0.42, 0.48, seat + 0.38), rounding=0.09)


def shelves(world: World, rng: Rng, width: float) -> None:
    depth = rng.uniform(0.25, 0.48)
    top = rng.uniform(0.7, 2.3)
    bottom = rng.choice([0, top * 0.55], p=(0.85, 0.15))
    for x in np.linspace(0, width - 0.025, 2 + int(width / rng.uniform(0.35, 1.1))):
        world.box("bookcase", (x, 0, bottom), (x + 0.025, depth, top))
    world.box("bookcase", (0, 0, bottom), (width, 0.02, top), clear=rng.choice([0, 0, 1]))
    levels = np.linspace(bottom + 0.05, top, 2 + int((top - bottom) / rng.uniform(0.33, 0.5)))
    for level in levels:
        world.box("bookcase", (0, 0, level - 0.025), (width, depth, level))
    filled = rng.uniform(0.2, 1)
    for level in levels[:-1]:
        for x in np.arange(0.03, width - 0.2, 0.2):
            if rng.random() < filled:
                world.colour = any_colour(rng)
                high = (x + 0.2, depth * rng.uniform(0.5, 1), level + rng.uniform(0.12, 0.3))
                world.box("bookcase", (x, 0, level), high)
    things_on(world, rng, width / 2, depth, top)


def cupboard(world: World, rng: Rng, width: float) -> None:
    """A chest of drawers, a wardrobe or a refrigerator."""
    top = rng.choice([rng.uniform(0.5, 1.3), rng.uniform(1.6, 2.15)], p=(0.6, 0.4))
    depth = rng.uniform(0.36, 0.68)
    world.box(_CUPBOARD, (0, 0, rng.choice([0, 0.08])), (width, depth, top), rounding=0.01)
    things_on(world, rng, width, depth, top)


def kitchen_units(world: World, rng: Rng, width: float) -> None:
    world.box(_CUPBOARD, (0, 0, 0), (width, 0.52, 0.1))
    world.box(_CUPBOARD, (0, 0, 0.1), (width, 0.59, 0.87))
    if rng.random() < 0.75:
        low = (rng.choice([0, width * 0.3]), 0, rng.uniform(1.35, 1.55))
        world.box(_CUPBOARD, low, (width, rng.uniform(0.3, 0.4), rng.uniform(2, 2.35)))
    world.colour = any_colour(rng)
    world.box(_WORKTOP, (0, 0, 0.87), (width, 0.63, 0.91))
    things_on(world, rng, width, 0.6, 0.91)


def bed(world: World, rng: Rng, width: float) -> None:
    top = rng.uniform(0.4, 0.7)
    world.box("clutter", (0, 0, 0), (width, 0.06, rng.uniform(0.5, 1.3)))
    world.colour = any_colour(rng)
    rough = rng.uniform(0.003, 0.025)
    world.box(
        "clutter", (0, 0, rng.uniform(0, 0.25)), (width, 2.05, top), rounding=0.1, rough=rough
    )
    for x in np.arange(0.1, width - 0.55, 0.7):
        world.box("clutter", (x, 0.1, top - 0.03), (x + 0.6, 0.5, top + 0.16), rounding=0.09)


def bath(world: World, rng: Rng, width: float) -> None:
    world.colour = (0.88, 0.88, 0.86)
    world.box("clutter", (0, 0, 0), (width, 0.75, 0.12))
    for y in (0, 0.67):
        world.box("clutter", (0, y, 0), (width, y + 0.08, 0.55), rounding=0.03)
    for x in (0, width - 0.1):
        world.box("clutter", (x, 0, 0), (x + 0.1, 0.75, 0.55), rounding=0.03)


def toilet_or_basin(world: World, rng: Rng, width: float) -> None:
    world.colour = (0.88, 0.88, 0.86)
    top, depth = ((0.42, 0.7), (0.85, 0.45))[rng.integers(2)]
    world.box("clutter", (0, 0, top - 0.2), (width, depth, top), corner=0.18, rounding=0.06)
    world.post("clutter", (width / 2, depth / 2, 0), 0.11, top - 0.1)
    world.box("clutter", (0, 0, 0.4), (width, 0.18, 0.8), rounding=0.03)


def heap(world: World, rng: Rng, width: float) -> None:
    """Boxes, bags, a bin, a lamp, a plant, or somebody."""
    kind = rng.choice(["boxes", "lamp", "plant", "person"], p=(0.75, 0.1, 0.11, 0.04))
    with world.at(width / 2, width / 2, 0, rng.normal() * 0.3):
        if kind == "person":
            vehicles.person(world, rng, "clutter")
        elif kind == "lamp":
            world.post("clutter", (0, 0, 0), 0.02, 1.4)
            world.post("clutter", (0, 0, 1.3), 0.2, 0.3, taper=0.6)
        elif kind == "plant":
            world.post("clutter", (0, 0, 0), 0.16, 0.35)
            world.ball("clutter", (0, 0, 0.9), 0.35, 1.2, leaves=4)
        else:
            z = 0.0
            for _ in range(rng.integers(1, 4)):
                a, b = rng.uniform(0.25, 0.5, 2) * width
                top = z + log_uniform(rng, 0.12, 0.6)
                soft = rng.choice([0, 0.12])
                world.box("clutter", (-a, -b, z), (a, b, top), rounding=soft, rough=soft / 8)
                z = top


def board(world: World, rng: Rng, width: float) -> None:
    world.colour = (0.85, 0.86, 0.86)
    bottom = rng.uniform(0.8, 1.1)
    world.box("board", (0, 0, bottom), (width, rng.uniform(0.015, 0.035), rng.uniform(1.9, 2.2)))
    world.box("board", (0, 0, bottom), (width, 0.07, bottom + 0.02))


def hanging(world: World, rng: Rng, width: float) -> None:
    """A picture, a screen, a radiator, or coats."""
    bottom, height, depth, rough = (
        (rng.uniform(1.1, 1.6), rng.uniform(0.3, 0.8), 0.025, 0),
        (rng.uniform(0.9, 1.4), width * 0.56, rng.uniform(0.06, 0.15), 0),
        (0.12, rng.uniform(0.4, 0.7), rng.uniform(0.1, 0.18), 0.004),
        (rng.uniform(0.6, 1), 0.9, rng.uniform(0.12, 0.25), 0.03),
    )[rng.integers(4)]
    label = "clutter" if depth > 0.03 else "clutter|wall"
    world.box(label, (0, 0, bottom), (width, depth, bottom + height), rough=rough)


def screen(world: World, rng: Rng, width: float) -> None:
    """A partition between desks."""
    world.box("clutter|wall", (0, 0, 0.03), (width, 0.06, rng.uniform(1.1, 1.7)))


def outside(world: World, rng: Rng) -> None:
    """What shows through a window."""
    if rng.random() < 0.6:
        plants.tree(world, rng, rng.uniform(4, 14), "clutter")
    else:
        world.box("clutter|wall", (0, 0, 0), (rng.uniform(5, 15), 5, rng.uniform(3, 12)))


class Piece(NamedTuple):
    build: Callable[[World, Rng, float], None]
    widths: tuple[float, float]
    depth: float  # of the floor that it needs
    stands_free: bool = False  # also in the middle of a room


PIECES = {
    "table": Piece(table, (0.8, 2.6), 1.1, True),
    "low table": Piece(low_table, (0.45, 1.3), 0.8, True),
    "chair": Piece(chair, (0.42, 0.6), 0.55, True),
    "armchair": Piece(armchair, (0.55, 0.9), 0.8, True),
    "sofa": Piece(sofa, (1, 2.8), 1, True),
    "shelves": Piece(shelves, (0.6, 3), 0.45),
    "cupboard": Piece(cupboard, (0.45, 2), 0.6),
    "kitchen units": Piece(kitchen_units, (1.2, 4), 0.65),
    "bed": Piece(bed, (0.9, 1.9), 2.05),
    "bath": Piece(bath, (1.4, 1.8), 0.75),
    "basin": Piece(toilet_or_basin, (0.38, 0.55), 0.7),
    "heap": Piece(heap, (0.3, 0.8), 0.6, True),
    "board": Piece(board, (0.9, 3), 0.05),
    "hanging": Piece(hanging, (0.4, 1.3), 0.05),
    "screen": Piece(screen, (1, 2.5), 0.1, True),
}
# How often each piece is found in each kind of room.
ROOMS: dict[str, dict[str, float]] = {
    "office": {"table": 5, "chair": 1, "shelves": 3, "cupboard": 2, "board": 0.8, "heap": 3,
               "hanging": 1, "sofa": 0.3, "armchair": 0.3, "screen": 0.4},
    "meeting": {"table": 4, "chair": 4, "board": 1, "hanging": 1, "cupboard": 0.5, "heap": 1},
    "living": {"sofa": 3.5, "armchair": 2, "low table": 3, "table": 1, "chair": 1, "shelves": 2,
               "cupboard": 2, "hanging": 3, "heap": 3},
    "bedroom": {"bed": 4, "cupboard": 4, "table": 1, "low table": 1, "shelves": 1, "hanging": 2,
                "heap": 3, "chair": 0.7, "armchair": 0.5},
    "kitchen": {"kitchen units": 7, "cupboard": 2, "table": 1, "heap": 1, "hanging": 1},
    "bathroom": {"bath": 2, "basin": 4, "cupboard": 1, "hanging": 2, "heap": 1},
    "corridor": {"hanging": 3, "heap": 1, "board": 0.3, "cupboard": 0.5},
}  # fmt: skip
