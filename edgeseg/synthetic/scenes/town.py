"""A town and its land: buildings, plants, power lines, cars and fences."""

from __future__ import annotations

import numpy as np

from ..part import log_uniform
from .clutter import add_clutter, add_yard
from .landscape import (
    BUILDING,
    CELL,
    VEGETATION,
    Landscape,
    Rng,
    add_road,
    add_water,
    bare_land,
    noise,
    offset,
)
from .power_lines import add_power_line


def random_town(rng: Rng, side: float) -> Landscape:
    land = bare_land(rng, side)
    hectares = side * side / 1e4
    river = add_water(land, rng) if rng.random() < 0.45 else None
    roads = [add_road(land, rng) for _ in range(rng.integers(1, 4))]
    if (river and rng.random() < 0.8) or rng.random() < 0.25:
        roads.append(add_road(land, rng, river or roads[0]))
    built = rng.choice([1, 6, 22, 70], p=(0.15, 0.3, 0.33, 0.22))
    grandeur = rng.choice([0.01, 0.1, 0.5])
    for _ in range(rng.poisson(hectares * grandeur * 3)):
        _add_hall(land, rng, rng.uniform(0, side, 2), roads[0].angle)
    for _ in range(rng.poisson(hectares * built)):
        road = roads[rng.integers(len(roads))]
        _add_house(
            land,
            rng,
            rng.uniform(0, side, 2),
            road.angle + (rng.random() < 0.2) * rng.uniform(0, 3),
        )
    for _ in range(rng.poisson(hectares * (built / 2 + 4))):
        add_clutter(land, rng, roads[rng.integers(len(roads))])
    _add_plants(land, rng)
    for _ in range(rng.choice(3, p=(0.35, 0.4, 0.25))):
        add_power_line(land, rng)
    return land


def _site(
    land: Landscape, rng: Rng, centre: np.ndarray, size: np.ndarray, angle: float
) -> float | None:
    """The height of the floor, if the site is free. Some sites are levelled."""
    cells, u, v = land.window(centre, float(np.hypot(*size)) / 2 + 6, angle)
    outside = np.maximum(np.abs(u) - size[0] / 2, np.abs(v) - size[1] / 2)
    if not (outside < 0).any() or land.taken[cells][outside < 0].mean() > 0.04:
        return None
    ground = land.terrain[cells][outside < 0]
    floor = float(ground.mean())
    if np.ptp(ground) > 16:
        return None
    if np.ptp(ground) < 2.5 and rng.random() < 0.6:
        return floor + float(np.ptp(ground)) * 0.3
    reach = (
        np.maximum(outside - rng.uniform(0.5, 3), 0) * log_uniform(rng, 0.7, 6)
        + np.maximum(outside - 5, 0) * 20
    )
    land.terrain[cells] = np.where(
        land.taken[cells],
        land.terrain[cells],
        np.clip(land.terrain[cells], floor - reach, floor + reach),
    )
    return floor


def _roof(
    rng: Rng, size: np.ndarray, eaves: float, pitch: float
) -> list[tuple[float, float, float]]:
    style = rng.choice(
        ["gable", "hip", "flat", "shed", "mansard", "barrel"], p=(0.42, 0.2, 0.2, 0.08, 0.05, 0.05)
    )
    half = size / 2
    pitch = min(pitch, 7 / half[1])
    gable = [(0.0, sign * pitch, eaves + pitch * half[1]) for sign in (-1, 1)]
    return {
        "gable": gable,
        "hip": gable + [(sign * pitch, 0.0, eaves + pitch * half[0]) for sign in (-1, 1)],
        "flat": [(rng.normal() * 0.01, rng.normal() * 0.01, eaves)],
        "shed": [(0.0, pitch / 3, eaves + pitch / 3 * half[1])],
        "mansard": [
            (0.0, s * p, eaves + h + p * half[1])
            for s in (-1, 1)
            for p, h in ((2.5, 0), (0.2, 2.5))
        ],
        "barrel": [
            (0.0, np.tan(t) * 0.6, eaves + 0.6 * half[1] / np.cos(t))
            for t in np.linspace(-1.2, 1.2, 9)
        ],
    }[style]


def _add_house(land: Landscape, rng: Rng, centre: np.ndarray, angle: float) -> None:
    """A shed, a house with wings, a terrace, or a tower."""
    kind = rng.choice(4, p=(0.33, 0.5, 0.14, 0.03))
    size = rng.uniform(
        *[((2, 1.8), (6.5, 4.5)), ((8, 6), (20, 12)), ((20, 8), (60, 14)), ((5, 5), (25, 20))][kind]
    )
    height = rng.uniform(*[(1.7, 3), (2.4, 7), (5, 16), (15, 60)][kind])
    angle += np.pi / 2 * rng.integers(2)
    if (floor := _site(land, rng, centre, size, angle)) is None:
        return
    pitch = np.tan(np.radians(rng.uniform(12, 55)))
    shine = log_uniform(rng, 0.2, 1.8)
    tops = _roof(rng, size, floor + height, pitch)
    land.add_solid(
        centre, size, angle, tops, BUILDING, shine, round_=kind == 3 and rng.random() < 0.4
    )
    for _ in range(rng.poisson((0, 1.3, 3, 1)[kind])):
        wing = rng.uniform((4, 3), (13, 8))
        eaves = floor + max(2.2, min(height, 16) * rng.choice([1, rng.uniform(0.3, 1.15)]))
        spot = offset(centre, angle, rng.uniform(-0.55, 0.55, 2) * size)
        land.add_solid(
            spot,
            wing,
            angle + np.pi / 2 * rng.integers(2),
            _roof(rng, wing, eaves, pitch),
            BUILDING,
            shine * rng.uniform(0.7, 1.3),
        )
    for _ in range(rng.poisson((0, 2, 6, 3)[kind])):  # chimneys and dormers
        step = rng.uniform(-0.4, 0.4, 2) * size
        top = min(a * step[0] + b * step[1] + c for a, b, c in tops) + rng.uniform(0.3, 1.6)
        land.add_solid(
            offset(centre, angle, step),
            rng.uniform(0.5, 2.6, 2),
            angle,
            [(0, 0, top)],
            BUILDING,
            shine,
        )
    if kind in (1, 2) and rng.random() < 0.6:
        add_yard(land, rng, centre, size, angle)


def _add_hall(land: Landscape, rng: Rng, centre: np.ndarray, angle: float) -> None:
    """A hall of one or many bays with plant on its roof, or a block around a courtyard."""
    length = log_uniform(rng, 25, 200)
    size = np.array([length, max(15, length * rng.uniform(0.25, 0.9))])
    cells, u, v = land.window(centre, float(length), angle)
    if rng.random() < 0.6:  # it takes the place of the roads, but not of water or other buildings
        inside = (np.abs(u) < size[0] / 2) & (np.abs(v) < size[1] / 2)
        land.taken[cells] &= ~inside | (land.solid[cells] > 0) | np.isfinite(land.water[cells])
    if (floor := _site(land, rng, centre, size, angle)) is None:
        return
    eaves = floor + log_uniform(rng, 3.5, 22)
    shine = log_uniform(rng, 0.2, 1.8)
    if rng.random() < 0.3 and size[1] > 28:
        depth = rng.uniform(8, 13)
        for turn in range(4):
            wing = np.array([size[turn % 2], depth])
            spot = offset(
                centre, angle + turn * np.pi / 2, np.array([0, (size[1 - turn % 2] - depth) / 2])
            )
            land.add_solid(
                spot,
                wing,
                angle + turn * np.pi / 2,
                _roof(rng, wing, eaves + rng.uniform(-0.5, 4), 0.7),
                BUILDING,
                shine,
            )
        return
    bays = int(rng.choice([1, 1, max(size[1] // rng.uniform(5, 20), 1)]))
    bay = size / [1, bays]
    tops = (
        _roof(rng, bay, eaves, rng.uniform(0.03, 0.4))
        if rng.random() < 0.55
        else [(0.0, 0.0, eaves)]
    )
    for index in range(bays):
        land.add_solid(
            offset(centre, angle, np.array([0, (index + 0.5) * bay[1] - size[1] / 2])),
            bay,
            angle,
            tops,
            BUILDING,
            shine,
        )
    for _ in range(rng.poisson(size.prod() * rng.uniform(0, 0.006))):
        extent = np.array([log_uniform(rng, 1, size[1] / 2.5) for _ in "uv"])
        spot = offset(centre, angle, rng.uniform(-0.5, 0.5, 2) * (size - extent))
        land.add_solid(
            spot, extent, angle, [(0, 0, eaves + log_uniform(rng, 0.4, 6))], BUILDING, shine
        )


def _add_plants(land: Landscape, rng: Rng) -> None:
    n = len(land.terrain)
    hectares = land.side**2 / 1e4
    lumps = noise(rng, n, 1.1) * 0.6 + noise(rng, n, 0.4) * 0.4
    wood = noise(rng, n, 45)
    cover = rng.choice([3, 1, 0.3, -0.7], p=(0.25, 0.35, 0.25, 0.15))
    tall = log_uniform(rng, 7, 30)
    leaves = log_uniform(rng, 0.15, 1.5)
    conifers = rng.choice([0, 0.3, 0.9])
    lone = rng.uniform(2, 35) * hectares
    most = hectares * 4000 / tall
    for spot in rng.uniform(0, land.side, (int(most), 2)):
        at = tuple((spot / CELL).astype(int).clip(0, n - 1))
        if land.taken[at] or (wood[at] < cover and rng.random() > lone / most):
            continue
        height = tall * rng.uniform(0.35, 1.2)
        conifer = rng.random() < conifers
        radius = (
            (0.8 + height * rng.uniform(0.08, 0.16))
            if conifer
            else (0.7 + height * rng.uniform(0.13, 0.3))
        )
        cells, u, v = land.window(spot, 1.4 * radius)
        out = np.hypot(u, v) / radius + 0.13 * lumps[cells]
        foot = land.height(spot)
        crown = height * rng.uniform(0.5, 0.9)
        dome = np.sqrt(np.maximum(1 - out**2, 0))
        top = (
            foot
            + height
            - crown * (out.clip(0) if conifer else 0.6 * (1 - dome))
            + 0.45 * lumps[cells]
        )
        land.grow(
            0,
            cells,
            out < 1,
            foot + height - crown * (1 if conifer else 0.6 + 0.4 * dome),
            top,
            leaves * rng.uniform(0.6, 1.6),
        )
        land.lines.append((np.array([[*spot, foot], [*spot, foot + height / 2]]), VEGETATION, 0.02))
    everywhere = (slice(None), slice(None))
    for wavelength, height in (
        (3, log_uniform(rng, 0.8, 3.5)),
        (30, log_uniform(rng, 0.3, 2.2)),
    ):  # shrubs, then crops or scrub
        field = noise(rng, n, wavelength) - float(rng.uniform(0.7, 2.8))
        top = land.terrain + height * np.sqrt(field.clip(0, 0.4) / 0.4) * (
            1 + float(rng.uniform(0.04, 0.3)) * lumps
        )
        land.grow(
            1,
            everywhere,
            (field > 0.03) & ~land.taken,
            land.terrain + 0.15,
            top,
            log_uniform(rng, 0.4, 4),
        )
