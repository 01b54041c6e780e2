"""Power lines over a landscape: conductors between lattice pylons or poles."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..part import log_uniform, rotation_about_z
from .landscape import OTHER, WIRE, Landscape, Rng, Route

_SQUARE = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0], [-1, -1, 0]])


@dataclass(frozen=True)
class PowerLine:
    """Places are from the top of a mast: along the line, across it, and up."""

    span: float
    height: float
    arm: float
    members: list[np.ndarray]  # a mast's polylines
    hooks: np.ndarray  # (w, 3) where the wires hang
    sag: float

    @classmethod
    def random(cls, rng: Rng) -> PowerLine:
        is_large = rng.random() < 0.65
        height = log_uniform(rng, 11, 65) if is_large else rng.uniform(6.5, 15)
        span = height * rng.uniform(5, 10) if is_large else rng.uniform(30, 90)
        arm = height * rng.uniform(0.06, 0.4) if is_large else rng.uniform(0.3, 1.5)
        hooks = _hangers(is_large, arm, height, rng)
        insulator = rng.choice([0, height * rng.uniform(0.03, 0.12)]) * is_large
        members = _pylon(hooks, height, insulator, rng) if is_large else _pole(arm, height)
        hooks = hooks - np.outer(hooks[:, 2] < 0, [0, 0, insulator])
        if height > 25 and rng.random() < 0.4:  # bundled conductors
            hooks = np.concatenate(
                [hooks + np.array([0, side, side / 2]) for side in (-0.22, 0.22)]
            )
        return cls(span, height, arm, members, hooks, height * rng.uniform(0.04, 0.3))

    def wires(self, start: np.ndarray, end: np.ndarray, turn: np.ndarray) -> list[np.ndarray]:
        """Between the tops of two masts."""
        share = np.linspace(0, 1, 24)[:, None]
        path = start + (end - start) * share - 4 * self.sag * share * (1 - share) * [0, 0, 1]
        return [path + hook @ turn for hook in self.hooks]


def add_power_line(land: Landscape, rng: Rng) -> None:
    route = Route(rng.uniform(0.25, 0.75, 2) * land.side, rng.uniform(0, np.pi), 0)
    line = PowerLine.random(rng)
    span, height, arm = line.span, line.height, line.arm
    wire_width = log_uniform(rng, 0.02, 0.3)
    member_width = log_uniform(rng, 0.03, 0.25)

    first = rng.uniform(-0.35, 0.35) * land.side
    stations = first + span * np.arange(-(land.side // span) - 1, land.side // span + 2)
    heads = [np.r_[route.at(along), land.height(route.at(along)) + height] for along in stations]
    turn = rotation_about_z(route.angle)
    for head in heads:
        if np.abs(head[:2] - land.side / 2).max() < land.side / 2 + arm:
            land.lines += [(head + member @ turn, OTHER, member_width) for member in line.members]
    for start, end in pairwise(heads):
        land.lines += [(wire, WIRE, wire_width) for wire in line.wires(start, end, turn)]

    cells, _, across = land.window(route.centre, 2 * land.side, route.angle)
    in_the_way = (np.abs(across) < arm + 2) & (
        land.foliage[0, 1] > land.terrain[cells] + height / 2
    )
    land.foliage[0, 2][in_the_way] = 0


def _hangers(is_large: bool, arm: float, height: float, rng: Rng) -> np.ndarray:
    """(w, 3) where the wires hang, from the top of the mast: along the line, across it, and up."""
    if not is_large:
        return np.array([(0, across, 0) for across in np.linspace(-arm, arm, rng.integers(1, 5))])
    if rng.random() < 0.35:  # side by side under one beam, with two guard wires above
        beam = [(0, across, -0.14 * height) for across in (-arm, 0, arm)]
        return np.array([(0, -arm / 2, 0), (0, arm / 2, 0), *beam])
    drops = height * rng.uniform(0.09, 0.15) * np.arange(1, rng.integers(2, 5))
    arms = arm * rng.uniform(0.6, 1, len(drops))
    tiers = [(0, side * a, -drop) for a, drop in zip(arms, drops, strict=True) for side in (-1, 1)]
    return np.array([(0, 0, 0), *tiers])


def _pole(arm: float, height: float) -> list[np.ndarray]:
    return [np.array([[0, 0, -height], [0, 0, 0]]), np.array([[0, -arm, -0.1], [0, arm, -0.1]])] * 2


def _pylon(hangers: np.ndarray, height: float, insulator: float, rng: Rng) -> list[np.ndarray]:
    """Polylines: four legs with rings and braces between them, and trussed arms."""
    depths = np.linspace(0, 1, rng.integers(7, 13)) ** 1.3
    widths = 0.25 + height * log_uniform(rng, 0.015, 0.14) * depths ** rng.uniform(1, 2)
    if hangers[0, 1]:  # it widens again above a waist
        widths += abs(hangers[0, 1]) * 0.8 * (1 - depths / 0.5).clip(0)
    rings = _SQUARE * widths[:, None, None] - depths[:, None, None] * [0, 0, height]
    members = [*rings[:-1], *rings.transpose(1, 0, 2)[:4]]
    for upper, lower in pairwise(rings):
        odd = np.arange(len(_SQUARE))[:, None] % 2 == 1
        members += [np.where(odd, upper, lower), np.where(odd, lower, upper)]
    for tip in hangers:
        roots = [(along, 0, tip[2] + rise) for along in (-0.6, 0.6) for rise in (0, 0.05 * height)]
        members += [np.array([root, tip]) for root in roots]
        members.append(np.array([tip, tip - [0, 0, insulator * (tip[2] < 0) + 0.01]]))
    return members
