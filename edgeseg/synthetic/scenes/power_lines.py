"""Power lines over a landscape: conductors between lattice pylons or poles."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from ..part import log_uniform, rotation_about_z
from .landscape import OTHER, WIRE, Landscape, Rng, Route

_SQUARE = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0], [-1, -1, 0]])


def add_power_line(land: Landscape, rng: Rng) -> None:
    route = Route(rng.uniform(0.25, 0.75, 2) * land.side, rng.uniform(0, np.pi), 0)
    is_large = rng.random() < 0.55
    span = rng.uniform(120, 350) if is_large else rng.uniform(30, 90)
    height = rng.uniform(16, 50) if is_large else rng.uniform(6.5, 15)
    arm = height * rng.uniform(0.08, 0.28) if is_large else rng.uniform(0.3, 1.5)
    hangers = _hangers(is_large, arm, height, rng)
    insulator = rng.choice([0, rng.uniform(0.8, 3)]) * is_large
    members = _pylon(hangers, height, insulator, rng) if is_large else _pole(arm, height)
    wire_width = log_uniform(rng, 0.02, 0.4 if is_large else 0.25)
    member_width = log_uniform(rng, 0.03, 0.2)

    first = rng.uniform(-0.35, 0.35) * land.side
    stations = first + span * np.arange(-(land.side // span) - 1, land.side // span + 2)
    heads = [np.r_[route.at(along), land.height(route.at(along)) + height] for along in stations]
    turn = rotation_about_z(route.angle)
    share = np.linspace(0, 1, 16)[:, None]
    droop = 4 * height * rng.uniform(0.04, 0.22) * share * (1 - share) * [0, 0, 1]
    for head in heads:
        if np.abs(head[:2] - land.side / 2).max() < land.side / 2 + arm:
            land.lines += [(head + member @ turn, OTHER, member_width) for member in members]
    for start, end in pairwise(heads):
        for hanger in hangers:
            hook = (hanger - [0, 0, insulator * (hanger[2] < 0)]) @ turn
            land.lines.append((start + (end - start) * share - droop + hook, WIRE, wire_width))

    cells, _, across = land.window(route.centre, 2 * land.side, route.angle)
    in_the_way = (np.abs(across) < arm + 2) & (
        land.foliage[0, 1] > land.terrain[cells] + height / 2
    )
    land.foliage[0, 2][in_the_way] = 0


def _hangers(is_large: bool, arm: float, height: float, rng: Rng) -> np.ndarray:
    """(w, 3) where the wires hang, from the top of the mast: along the line, across it, and up."""
    if not is_large:
        return np.array([(0, across, 0) for across in np.linspace(-arm, arm, rng.integers(1, 5))])
    drops = height * rng.uniform(0.09, 0.15) * np.arange(1, rng.integers(2, 5))
    arms = arm * rng.uniform(0.6, 1, len(drops))
    tiers = [(0, side * a, -drop) for a, drop in zip(arms, drops, strict=True) for side in (-1, 1)]
    return np.array([(0, 0, 0), *tiers])


def _pole(arm: float, height: float) -> list[np.ndarray]:
    return [np.array([[0, 0, -height], [0, 0, 0]]), np.array([[0, -arm, -0.1], [0, arm, -0.1]])] * 2


def _pylon(hangers: np.ndarray, height: float, insulator: float, rng: Rng) -> list[np.ndarray]:
    """Polylines: four legs with rings and braces between them, and trussed arms."""
    depths = np.linspace(0, 1, rng.integers(7, 13)) ** 1.3
    widths = 0.3 + height * rng.uniform(0.04, 0.12) * depths ** rng.uniform(1, 2)
    rings = _SQUARE * widths[:, None, None] - depths[:, None, None] * [0, 0, height]
    members = [*rings[:-1], *rings.transpose(1, 0, 2)[:4]]
    for upper, lower in pairwise(rings):
        odd = np.arange(len(_SQUARE))[:, None] % 2 == 1
        members += [np.where(odd, upper, lower), np.where(odd, lower, upper)]
    for tip in hangers[1:]:
        roots = [(along, 0, tip[2] + rise) for along in (-0.6, 0.6) for rise in (0, 1.5)]
        members += [np.array([root, tip]) for root in roots]
        members.append(np.array([tip, tip - [0, 0, insulator + 0.01]]))
    return members
