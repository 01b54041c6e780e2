"""Vehicles and people. Each stands at the frame's origin and faces along x."""

from __future__ import annotations

from .world import Rng, World

# Ranges of length, width and height, then the shares of the length at which the cabin starts and
# ends, counted from the rear.
_CARS = {
    "small": ((3.3, 4.0), (1.55, 1.72), (1.4, 1.55), (0.01, 0.78)),
    "saloon": ((4.3, 5.0), (1.72, 1.9), (1.35, 1.5), (0.1, 0.76)),
    "estate": ((4.1, 4.9), (1.72, 1.88), (1.42, 1.55), (0.0, 0.75)),
    "tall": ((4.2, 5.1), (1.8, 2.0), (1.6, 1.9), (0.0, 0.76)),
    "pickup": ((5.0, 5.9), (1.85, 2.05), (1.75, 1.95), (0.34, 0.78)),
    "van": ((4.6, 6.5), (1.85, 2.05), (1.9, 2.7), (0.0, 0.9)),
}


def vehicle(world: World, rng: Rng) -> float:
    """Returns its length."""
    if rng.random() < 0.06:
        return _lorry(world, rng)
    if rng.random() < 0.035:
        return _trailer(world, rng)
    kind = rng.choice(list(_CARS), p=(0.2, 0.24, 0.22, 0.18, 0.05, 0.11))
    *ranges, (rear, front) = _CARS[kind]
    length, width, height = (rng.uniform(*span) for span in ranges)
    half = width / 2
    waist = min(height * rng.uniform(0.58, 0.66), 1.25)
    dark = rng.choice([0, rng.uniform(0, 0.5)])  # black paint returns few pulses
    world.box(
        "vehicle",
        (0, -half, rng.uniform(0.17, 0.3)),
        (length, half, waist),
        taper=(rng.uniform(0.9, 0.99), 0.96),
        corner=rng.uniform(0.3, 0.6),
        rounding=rng.uniform(0.08, 0.25),
        clear=dark,
    )
    is_closed = kind == "van" and rng.random() < 0.7
    taper = (rng.uniform(0.85, 0.95), 0.92) if kind == "van" else (rng.uniform(0.52, 0.74), 0.78)
    world.box(
        "vehicle",
        (rear * length, -half * 0.96, waist - 0.2),
        (front * length, half * 0.96, height),
        taper=taper,
        corner=0.3,
        rounding=0.12,
        clear=0 if is_closed else rng.uniform(0.3, 0.92),
    )
    middle = (rear + front) / 2 * length
    roof = (front - rear) / 2 * length * taper[0]
    edge = half * taper[1]
    world.box("vehicle", (middle - roof, -edge, height - 0.1), (middle + roof, edge, height + 0.01),
              corner=0.3, rounding=0.05)  # fmt: skip
    for side in (-1, 1):
        for foot, head in ((rear * length, -roof), (middle, 0), (front * length, roof)):
            top = (middle + head, side * edge, height - 0.06)
            world.rod("vehicle", (foot, side * half * 0.9, waist - 0.1), top, 0.05)
        seat = (middle + 0.1, side * 0.15, waist - 0.2)
        world.box("vehicle", seat, (middle + 0.3, side * 0.6, height - 0.25), rounding=0.08)
    _wheels(world, (0.18 * length, 0.81 * length), half, rng.uniform(0.29, 0.37))
    return length


def _wheels(world: World, axles: tuple[float, ...], half: float, radius: float) -> None:
    for x in axles:
        for side in (-1, 1):
            world.rod(
                "vehicle", (x, side * (half - 0.22), radius), (x, side * half, radius), radius
            )


def _lorry(world: World, rng: Rng) -> float:
    """Or a bus."""
    length = rng.uniform(5.5, 13)
    half = rng.uniform(1.05, 1.27)
    height = rng.uniform(2.6, 3.9)
    if rng.random() < 0.35:
        world.box("vehicle", (0, -half, 0.3), (length, half, 1.3), rounding=0.12)
        world.box("vehicle", (0, -half, 1.2), (length, half, height), rounding=0.12, clear=0.6)
        world.box("vehicle", (0, -half, height - 0.6), (length, half, height), rounding=0.15)
    else:
        load = rng.choice([height, rng.uniform(1.3, 2.2)], p=(0.75, 0.25))
        world.box("vehicle", (0, -half, rng.uniform(0.7, 1.1)), (length - 2, half, load))
        world.box("vehicle", (0.3, -half * 0.7, 0.4), (length - 1, half * 0.7, 1.1))
        cab = (length, half * 0.93, height * rng.uniform(0.7, 0.9))
        world.box("vehicle", (length - 1.9, -cab[1], 0.4), cab, taper=(0.8, 0.95), rounding=0.15)
    _wheels(world, (0.2 * length, length - 1.2), half, 0.47)
    return length


def _trailer(world: World, rng: Rng) -> float:
    """Open, under a cover, or a caravan."""
    length, half, bed = rng.uniform((2, 0.7, 0.45), (7, 1.25, 1))
    if rng.random() < 0.5:
        top = bed + rng.uniform(0.3, 1)
        world.box("vehicle", (0, -half, bed - 0.15), (length, half, bed))
        for y in (-half, half - 0.05):
            world.box("vehicle", (0, y, bed), (length, y + 0.05, top))
        for x in (0, length - 0.05):
            world.box("vehicle", (x, -half, bed), (x + 0.05, half, top))
    else:
        high = (length, half, bed + rng.uniform(0.8, 2.2))
        world.box("vehicle", (0, -half, bed - 0.1), high, rounding=rng.uniform(0.02, 0.35))
    world.rod("vehicle", (length, 0, bed - 0.1), (length + 1.2, 0, 0.45), 0.05)
    _wheels(world, (0.45 * length,), half + 0.1, 0.33)
    return length + 1.2


def bicycle(world: World, rng: Rng) -> None:
    """Or a motorcycle."""
    label = "vehicle|other"
    thick = rng.choice([0.025, 0.08])
    for x in (0, 1.1):
        world.rod(label, (x, -thick, 0.33), (x, thick, 0.33), 0.3)
    world.box(label, (0.1, -2 * thick, 0.5), (1, 2 * thick, 0.9), rounding=0.1, clear=0.3)
    world.rod(label, (0.95, -0.3, 1.05), (0.95, 0.3, 1.05), 0.025)


def person(world: World, rng: Rng, label: str = "other") -> None:
    height = rng.uniform(1.4, 1.9)
    stride = rng.uniform(0, 0.35)
    hip, shoulder = 0.5 * height, 0.82 * height
    for side in (-1, 1):
        world.rod(label, (side * stride, side * 0.1, 0), (0, side * 0.09, hip), 0.075)
        world.rod(label, (0, side * 0.22, shoulder), (-side * stride, side * 0.26, hip), 0.045)
    world.box(label, (-0.13, -0.21, hip - 0.1), (0.13, 0.21, shoulder + 0.04), rounding=0.11)
    world.ball(label, (0.02, 0, height - 0.12), 0.095, 0.25, 0)
