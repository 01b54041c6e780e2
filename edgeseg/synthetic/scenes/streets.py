"""Generated streets, roads, car parks, tunnels and forest plots. The way runs along x."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..part import log_uniform, undulation
from . import plants, street_furniture, vehicles
from .facades import house
from .world import Rng, World

Bank = Callable[[float], float]  # the height of the land at each y
LENGTH = 90.0
_WIDE = 70.0  # how far the land reaches to each side
_KINDS = {
    "city": 0.2,
    "suburb": 0.35,
    "village": 0.14,
    "country": 0.17,
    "yard": 0.06,
    "forest": 0.05,
    "tunnel": 0.03,
}


def random_street(rng: Rng, kind: str | None = None) -> World:
    """The middle of the way, y = 0, is kept clear for a scanner."""
    world = World()
    kind = kind or rng.choice(list(_KINDS), p=list(_KINDS.values()))
    rough = log_uniform(rng, 0.01, 0.06) * (kind == "forest")
    cover = "lawn" if kind == "forest" else "ground"
    world.box(cover, (-_WIDE, -_WIDE, -5), (LENGTH + _WIDE, _WIDE, 0), rough=rough)
    if kind == "forest":
        _forest(world, rng)
        return world
    roadside = {
        "city": _city,
        "suburb": _suburb,
        "village": _village,
        "country": _country,
        "yard": _yard,
        "tunnel": _tunnel,
    }
    for side, x in enumerate((0, LENGTH)):
        half_width = rng.uniform(2, 5) if kind == "suburb" else rng.uniform(2.5, 10)
        with world.at(x, 0, turn=side * np.pi):
            _traffic(world, rng, half_width)
            with world.at(0, half_width):
                unlike = kind != "tunnel" and rng.random() < 0.2
                roadside[rng.choice(["city", "suburb", "country"]) if unlike else kind](world, rng)
    return world


def bend(points: np.ndarray, rng: Rng) -> np.ndarray:
    """The scanned street with curves, ramps and hills. Walls stay upright."""
    points = points - [LENGTH / 2, 0, 0]
    points[:, 1] += rng.choice([0, rng.normal() * 0.004]) * points[:, 0] ** 2
    points[:, 1] += undulation(rng, 0.07)(points) * rng.choice([0, rng.uniform(0, 2.5)])
    slope = rng.choice([0.005, 0.03, 0.1], p=(0.4, 0.45, 0.15))
    points[:, 2] += points[:, :2] @ rng.normal(size=2) * slope * 0.6
    for wavelength in (70, 18):
        points[:, 2] += undulation(rng, 4.4 / wavelength)(points) * wavelength * slope * 0.08
    points[:, 2] -= rng.uniform(0, 0.025) * np.abs(points[:, 1]).clip(0, 5)  # the camber
    return points


def _scatter(
    world: World,
    rng: Rng,
    thing: Callable[[World, Rng], object],
    count: float,
    across: tuple[float, float],
    bank: Bank = lambda _: 0,
) -> None:
    """About `count` things along the way, within this range of y."""
    for _ in range(rng.poisson(count)):
        y = rng.uniform(*across)
        with world.at(rng.uniform(0, LENGTH), y, bank(y), rng.uniform(0, 7)):
            thing(world, rng)


def _tree(world: World, rng: Rng) -> None:
    plants.tree(world, rng, log_uniform(rng, 3, 22))


def _traffic(world: World, rng: Rng, half_width: float) -> None:
    """Cars parked along the kerb, and a few on the road."""
    lanes = [(half_width - rng.uniform(0.3, 1.1), rng.choice([0, 0.25, 0.85], p=(0.25, 0.35, 0.4)))]
    lanes += [(y, rng.uniform(0, 0.2)) for y in np.arange(3.2, half_width - 3, 3.2)]
    for y, taken in lanes:
        x = rng.uniform(0, 5)
        while x < LENGTH:
            with world.at(x, max(y, 2.1) + rng.normal() * 0.12, turn=rng.normal() * 0.03):
                length = vehicles.vehicle(world, rng) if rng.random() < taken else 4.5
            x += length + rng.uniform(0.5, 2.5)


def _pavement(world: World, rng: Rng, width: float) -> float:
    """With its poles, trees and people. Returns its height."""
    kerb = rng.choice([0.02, rng.uniform(0.08, 0.2)], p=(0.25, 0.75))
    gap = rng.uniform(0, LENGTH)
    for start, end in ((-_WIDE, gap), (gap + rng.choice([0, 3, 8]), LENGTH + _WIDE)):
        world.box("ground", (start, 0, -1), (end, _WIDE, kerb), corner=rng.uniform(0, 4))
    with world.at(0, 0, kerb):
        for _ in range(rng.poisson(rng.choice([0, 3, 8], p=(0.1, 0.45, 0.45)))):
            with world.at(rng.uniform(0, LENGTH), rng.choice([0.4, width - 0.2])):
                street_furniture.pole(world, rng)
        if rng.random() < 0.35:
            height = log_uniform(rng, 4, 18)
            for x in np.arange(rng.uniform(0, 9), LENGTH, rng.uniform(7, 18)):
                with world.at(x, min(1, width / 2)):
                    plants.tree(world, rng, height * rng.uniform(0.75, 1.2))
        _scatter(world, rng, street_furniture.signboard, 0.3, (1, width + 1))
        if rng.random() < 0.3:
            with world.at(0, 0.5):
                street_furniture.overhead_line(world, rng, LENGTH)
        _scatter(world, rng, vehicles.person, rng.choice([0, 1, 6]), (0.3, width))
        _scatter(world, rng, vehicles.bicycle, rng.choice([0, 0, 2]), (0.5, width))
        _scatter(world, rng, street_furniture.oddment, rng.choice([0, 2, 5]), (0.5, width + 1))
    return kerb


def _boundary(world: World, rng: Rng, length: float, fenced: float, hedged: float) -> None:
    has_fence = rng.random() < fenced
    if has_fence:
        street_furniture.fence(world, rng, length)
    if rng.random() < hedged:
        with world.at(0, rng.uniform(0.1, 0.6) * has_fence):
            plants.hedge(world, rng, length)
    if rng.random() < 0.3 * hedged:
        with world.at(0, rng.uniform(-0.6, 1)):
            plants.ground_cover(world, rng, length * rng.uniform(0.3, 1), rng.uniform(0.6, 3))


def _city(world: World, rng: Rng) -> None:
    width = rng.uniform(1.5, 7)
    kerb = _pavement(world, rng, width)
    x = -15.0
    while x < LENGTH + 15:
        front = rng.uniform(6, 28)
        setback = rng.choice([0, rng.uniform(0, 1), rng.uniform(2, 8)], p=(0.5, 0.3, 0.2))
        with world.at(x, width, kerb):
            is_built = rng.random() < 0.85
            if setback > 2 or not is_built:
                _boundary(world, rng, front, 0.5, 0.3)
            if is_built:
                with world.at(0, setback):
                    house(world, rng, front, int(rng.integers(2, 8)))
        x += front + rng.choice([0, 3, 12], p=(0.75, 0.15, 0.1))


def _suburb(world: World, rng: Rng) -> None:
    width = rng.uniform(0.6, 4)
    kerb = _pavement(world, rng, width)
    fenced = rng.uniform(-0.2, 1.2)
    hedged = rng.uniform(0, 0.7)
    with world.at(0, width, kerb):
        bank = _lawn(world, rng, rng.choice([0, rng.uniform(0.3, 1.5)], p=(0.75, 0.25)))
        x = -15.0
        while x < LENGTH + 15:
            front = rng.uniform(10, 26)
            with world.at(x, 0):
                _plot(world, rng, front, fenced, hedged)
            x += front
        _scatter(world, rng, plants.bush, rng.choice([3, 12, 35]), (0.5, 10), bank)
        _scatter(world, rng, _tree, rng.choice([1, 5, 14]), (1, 22), bank)
        if rng.random() < 0.12:
            _overgrow(world, rng, bank)


def _plot(world: World, rng: Rng, front: float, fenced: float, hedged: float) -> None:
    """A house in its garden, with a drive at one end."""
    setback = log_uniform(rng, 1.5, 14)
    drive = rng.uniform(2.8, 5)
    _boundary(world, rng, front - drive * (rng.random() < 0.75), fenced, hedged)
    with world.at(0, 0, turn=np.pi / 2):
        _boundary(world, rng, setback + rng.uniform(0, 10), fenced * 0.6, hedged * 0.6)
    if rng.random() < 0.85:
        with world.at(rng.uniform(0, 2), setback, turn=rng.choice([0, rng.normal() * 0.2])):
            house(world, rng, front - drive - rng.uniform(0, 2), int(rng.integers(1, 4)))
    if rng.random() < 0.4:
        with world.at(front - drive, setback + rng.uniform(0, 5)):
            house(world, rng, drive - 0.1, 1)
    if setback > 5 and rng.random() < 0.5:
        with world.at(front - drive / 2, 0.3, turn=np.pi / 2):
            vehicles.vehicle(world, rng)


def _village(world: World, rng: Rng) -> None:
    """As at a junction or in a farmyard, nothing is square to the way."""
    _pavement(world, rng, rng.uniform(0.5, 2))
    for x in np.arange(-10, LENGTH + 10, 22):
        with world.at(x + rng.uniform(0, 6), rng.uniform(1.5, 9), 0.1, turn=rng.uniform(0, 1.4)):
            _plot(world, rng, rng.uniform(10, 20), 0.55, 0.5)
    _scatter(world, rng, vehicles.vehicle, rng.choice([1, 6]), (5, 20))
    _scatter(world, rng, plants.bush, rng.choice([5, 25]), (1.5, 18))
    _scatter(world, rng, _tree, rng.choice([2, 10]), (2, 22))
    _scatter(world, rng, street_furniture.oddment, rng.choice([1, 6]), (1, 12))


def _overgrow(world: World, rng: Rng, bank: Bank) -> None:
    """A stretch of the verge, and of the bank behind it."""
    start = rng.uniform(-20, 50)
    length = rng.uniform(15, 70)
    with world.at(start, 0):
        for y in np.arange(rng.uniform(-0.5, 2), rng.uniform(2, 10), 1.0):
            with world.at(0, y, bank(max(y + 0.5, 0))):
                plants.ground_cover(world, rng, length, 1.2)


def _lawn(world: World, rng: Rng, rise: float) -> Bank:
    """Grass from y = 0 on, which rises by a bank."""
    rough = log_uniform(rng, 0.004, 0.04)
    run = rise * rng.uniform(1.3, 5)
    high = (LENGTH + _WIDE, _WIDE, rise + 0.02)
    world.box("lawn", (-_WIDE, 0, 0), high, taper=(1, 1 - 2 * run / _WIDE), rough=rough)
    return lambda y: rise * min(y / (run + 1e-9), 1)


def _country(world: World, rng: Rng) -> None:
    verge = rng.uniform(0.5, 6)
    _lawn(world, rng, 0)
    with world.at(0, verge):
        bank = _lawn(world, rng, rng.choice([0, log_uniform(rng, 0.5, 6)]))
        _scatter(world, rng, plants.bush, rng.choice([2, 25, 130]), (1, 12), bank)
        _scatter(world, rng, _tree, rng.choice([0, 8, 45]), (1, 25), bank)
        if rng.random() < 0.45:
            _overgrow(world, rng, bank)
    _scatter(world, rng, street_furniture.signboard, 0.7, (2, verge + 2))
    if rng.random() < 0.5:
        with world.at(rng.uniform(-30, 30), 0.4):
            street_furniture.guard_rail(world, rng, rng.uniform(40, 130))
    with world.at(rng.uniform(-20, 40), verge):
        _boundary(world, rng, rng.uniform(20, 90), 0.35, 0.25)
    if rng.random() < 0.25:
        with world.at(0, verge):
            street_furniture.overhead_line(world, rng, LENGTH)
    _scatter(world, rng, street_furniture.pole, rng.choice([0, 3]), (0.7, verge + 0.8))


def _yard(world: World, rng: Rng) -> None:
    """A car park or a square, before a hall."""
    depth = rng.uniform(10, 28)
    taken = rng.choice([0, 0.3, 0.8])
    for y in np.arange(0, depth - 5, rng.uniform(6, 12)):
        for x in np.arange(10, LENGTH - 10, 2.6):
            if rng.random() < taken:
                with world.at(x, y + rng.uniform(0, 0.6), turn=np.pi / 2 + rng.normal() * 0.04):
                    vehicles.vehicle(world, rng)
    _scatter(world, rng, street_furniture.pole, 4, (0, depth))
    _scatter(world, rng, vehicles.person, 3, (0, depth))
    with world.at(0, depth):
        _boundary(world, rng, LENGTH, 0.4, 0.3)
    with world.at(rng.uniform(0, 30), depth + rng.uniform(0, 8)):
        house(world, rng, rng.uniform(20, 60), int(rng.integers(1, 5)))


def _tunnel(world: World, rng: Rng) -> None:
    """Half of a tunnel or an underpass, with a cutting before and after it."""
    length = rng.uniform(12, 70)
    start, end = (LENGTH - length) / 2, (LENGTH + length) / 2
    height = rng.uniform(4.3, 6)
    world.box("ground", (-_WIDE, 0, -1), (LENGTH + _WIDE, 2, 0.15))
    world.box("building", (start, 1, 0), (end, 3, height))
    world.box("building", (start, -10, height), (end, 3, height + 1.5))
    with world.at(0, 1.5):
        _lawn(world, rng, height)


def _forest(world: World, rng: Rng) -> None:
    height = log_uniform(rng, 8, 30)
    for _ in range(rng.poisson(rng.uniform(60, 260))):
        with world.at(rng.uniform(15, LENGTH - 15), rng.choice([-1, 1]) * rng.uniform(1, 25)):
            plants.tree(world, rng, height * rng.uniform(0.4, 1.15))
    for across in ((-25, -2), (2, 25)):
        _scatter(world, rng, plants.bush, rng.choice([3, 25, 90]), across)
