"""The small things of a town: cars, fences, hedges, lamps, and what stands in yards."""

from __future__ import annotations

import numpy as np

from ..part import log_uniform
from .landscape import BUILDING, OTHER, Landscape, Rng, Route, offset

_PANEL = 3.0  # metres of a fence that are level


def add_clutter(land: Landscape, rng: Rng, road: Route) -> None:
    """A row of cars, a fence, a hedge or a lamp post, anywhere."""
    kind = rng.choice(["cars", "fence", "hedge", "lamp"], p=(0.35, 0.25, 0.25, 0.15))
    spot = rng.uniform(0, land.side, 2)
    angle = road.angle + np.pi / 2 * int(rng.integers(2))
    if kind == "cars":
        if rng.random() < 0.6:
            spot = road.at(rng.uniform(-0.5, 0.5) * land.side, rng.uniform(-0.4, 0.4) * road.width)
            angle = road.angle
        step = np.array([0, 2.6]) if rng.random() < 0.6 else np.array([5.6, 0])
        for index in range(rng.choice([1, 1, 2, 6, 12])):
            _add_vehicle(land, rng, offset(spot, angle, step * index), angle)
    elif kind == "lamp":
        foot = np.r_[spot, land.height(spot)]
        top = foot + np.array([0, 0, rng.uniform(3, 11)])
        land.lines.append((np.array([foot, top, top + np.r_[rng.normal(size=2), 0]]), OTHER, 0.1))
    else:
        add = _add_fence if kind == "fence" else _add_hedge
        add(land, rng, spot, angle, rng.uniform(8, 50))


def add_yard(land: Landscape, rng: Rng, centre: np.ndarray, size: np.ndarray, angle: float) -> None:
    """Around a house of this size. Things close to a wall are the hardest to tell from it."""
    plot = size + rng.uniform(4, 22, 2)
    for _ in range(rng.poisson(4)):
        side = int(rng.integers(2))
        step = rng.uniform(-0.5, 0.5, 2) * plot
        step[side] = rng.choice([-1, 1]) * (size[side] / 2 + log_uniform(rng, 1.5, 8))
        add = (_add_vehicle, _add_vehicle, _add_oddment, _add_oddment, _add_canopy)[rng.integers(5)]
        add(land, rng, offset(centre, angle, step), angle + np.pi / 2 * int(rng.integers(2)))
    for turn in range(4):
        heading = angle + turn * np.pi / 2
        middle = offset(centre, heading, np.array([0, plot[1 - turn % 2] / 2]))
        if rng.random() < 0.6:
            enclose = _add_fence if rng.random() < 0.55 else _add_hedge
            enclose(land, rng, middle, heading, plot[turn % 2])


def _is_free(land: Landscape, spot: np.ndarray, size: np.ndarray, angle: float) -> bool:
    cells, u, v = land.window(spot, float(np.hypot(*size)), angle)
    inside = (np.abs(u) < size[0] / 2) & (np.abs(v) < size[1] / 2)
    return not (inside & ((land.solid[cells] > 0) | np.isfinite(land.water[cells]))).any()


def _add_vehicle(land: Landscape, rng: Rng, spot: np.ndarray, angle: float) -> None:
    kind = rng.choice(["car", "van", "lorry"], p=(0.83, 0.12, 0.05))
    length, width, height = rng.uniform(
        *{
            "car": ((3.6, 1.6, 1.35), (4.9, 1.9, 1.8)),
            "van": ((4.6, 1.8, 1.9), (6.3, 2.05, 2.6)),
            "lorry": ((6.5, 2.3, 2.7), (13, 2.5, 3.8)),
        }[kind]
    )
    size = np.array([length, width])
    if not _is_free(land, spot, size, angle):
        return
    roof = land.height(spot) + height
    shine = log_uniform(rng, 0.1, 1.5)
    angle += np.pi * int(rng.integers(2)) + rng.normal() * 0.05
    tops = [(0.0, 0.0, roof)]
    if kind != "lorry":
        bonnet = roof - height + rng.uniform(0.8, 1.1)
        land.add_solid(spot, size, angle, [(0, 0, bonnet)], OTHER, shine, depth=0.7)
        windscreen = rng.uniform(0.4, 0.8)
        tops.append((-windscreen, 0.0, roof + windscreen * (length / 2 - 1.9)))
        tops += [(0.0, lean, roof + 1.2 * width / 2) for lean in (-1.7, 1.7)]
    if kind == "car":
        tops.append((0.7, 0.0, roof + 0.7 * (length / 2 - rng.uniform(0.3, 1.3))))
    land.add_solid(spot, size, angle, tops, OTHER, shine, depth=height - 0.35)


def _add_oddment(land: Landscape, rng: Rng, spot: np.ndarray, angle: float) -> None:
    """A bin, a table, a trampoline, a woodpile or a covered heap."""
    size = np.array([log_uniform(rng, 0.7, 6), log_uniform(rng, 0.6, 2.2)])
    if not _is_free(land, spot, size, angle):
        return
    height = rng.uniform(0.5, 1.55)
    top = land.height(spot) + height
    slope = rng.choice([0, height / size[1]])
    land.add_solid(
        spot,
        size,
        angle,
        [(0.0, -slope, top), (0.0, slope, top)],
        OTHER,
        log_uniform(rng, 0.2, 1.5),
        depth=rng.choice([0.1, height]),
        round_=rng.random() < 0.25,
    )


def _add_canopy(land: Landscape, rng: Rng, spot: np.ndarray, angle: float) -> None:
    """A carport, a lean-to or a garden shed. However small, it has a roof to stand under."""
    size = rng.uniform((2.4, 2.2), (7, 5))
    tops = [
        (0.0, rng.choice([0, rng.uniform(-0.25, 0.25)]), land.height(spot) + rng.uniform(1.9, 3))
    ]
    if _is_free(land, spot, size / 2, angle):
        depth = rng.choice([0.15, 4])
        land.add_solid(spot, size, angle, tops, BUILDING, log_uniform(rng, 0.2, 1.8), depth)


def _add_hedge(land: Landscape, rng: Rng, spot: np.ndarray, angle: float, length: float) -> None:
    cells, u, v = land.window(spot, length / 2 + 2, angle)
    half_width = rng.uniform(0.4, 1.2)
    inside = (np.abs(u) < length / 2) & (np.abs(v) < half_width) & ~land.taken[cells]
    top = land.terrain[cells] + rng.uniform(1, 3) - 0.2 * (v / half_width) ** 2
    land.grow(1, cells, inside, land.terrain[cells], top, log_uniform(rng, 1.5, 10))


def _add_fence(land: Landscape, rng: Rng, spot: np.ndarray, angle: float, length: float) -> None:
    """A garden wall or boards, or else two rails."""
    height = rng.uniform(0.8, 2)
    is_solid = rng.random() < 0.5
    size = np.array([_PANEL + 0.1, 0.3])
    thickness = rng.uniform(0.03, 0.2)
    for along in np.arange(-length / 2, length / 2, _PANEL):
        middle = offset(spot, angle, np.array([along, 0]))
        if not _is_free(land, middle, size * [0.8, 1], angle):
            continue
        top = land.height(middle) + height
        if is_solid:
            land.add_solid(middle, size, angle, [(0.0, 0.0, top)], OTHER, 0.7)
            continue
        ends = [offset(middle, angle, np.array([end * _PANEL / 2, 0])) for end in (-1, 1)]
        for level in (top, top - height / 2):
            land.lines.append((np.c_[ends, [level, level]], OTHER, thickness))
