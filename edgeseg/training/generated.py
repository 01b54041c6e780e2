"""Generated training data for each kind of scene."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..classes import AERIAL
from ..columns import Attribute
from ..io.model_file import Scene
from ..semantic.attributes import RAW, Calibration, colour_attributes
from ..synthetic.part import log_uniform, undulation
from ..synthetic.scenes import landscape
from ..synthetic.scenes.buildings import Room, random_building
from ..synthetic.scenes.open_land import random_open_land
from ..synthetic.scenes.streets import LENGTH, bend, random_street
from ..synthetic.scenes.town import random_town
from ..synthetic.sensors import terrestrial
from ..synthetic.sensors.airborne import fly
from ..synthetic.sensors.camera import photograph
from ..synthetic.sensors.photogrammetry import reconstruct, surface_of

Rng = np.random.Generator
_RAYS = 350_000  # of a scanner at ground level
_FEWEST = 3000  # points. With fewer, the scanner stood inside something.
_AERIAL_NAMES = [entry.name for entry in AERIAL]


class Generated(NamedTuple):
    points: np.ndarray  # (n, 3) in metres
    attributes: np.ndarray
    classes: np.ndarray  # (n,) places in `names`
    names: list[str]  # of a class each, or of several with "|" between them


def from_above(rng: Rng) -> Generated:
    """A town, by laser or by camera."""
    by_camera = rng.random() < 0.3
    if by_camera:
        density = log_uniform(rng, 3, 60)
    else:
        density = log_uniform(rng, 0.12, 120) if rng.random() < 0.45 else log_uniform(rng, 0.6, 25)
    town = random_town(rng, float(np.clip((2e5 / density) ** 0.5, 80, 280)))
    if by_camera:
        return _photographed(town, density, rng)
    survey = fly(town, density, rng)
    raw = np.zeros(len(survey.points), RAW)
    raw["intensity"] = survey.intensity
    raw["returns"] = survey.returns
    attributes = Calibration.of(raw[::7]).apply(raw)
    return Generated(survey.points, attributes, survey.classes, _AERIAL_NAMES)


def _photographed(town: landscape.Landscape, density: float, rng: Rng) -> Generated:
    top, classes = surface_of(town)
    points, source = reconstruct(top, classes == landscape.VEGETATION, landscape.CELL, density, rng)
    classes = classes.ravel()[source]
    points, classes = points[classes != landscape.WATER], classes[classes != landscape.WATER]
    colours = photograph(points, classes == landscape.GROUND, classes == landscape.VEGETATION, rng)
    return Generated(points, colour_attributes(colours), classes, _AERIAL_NAMES)


def open_land(spots: np.ndarray, rng: Rng) -> Generated:
    """A wide, bare place, sampled at these (n, 2) spots by laser or by camera."""
    heights, classes = random_open_land(rng)(spots)
    noise = rng.normal(size=len(spots)) * log_uniform(rng, 0.004, 0.06)
    points = np.c_[spots, heights + noise]
    if rng.random() < 0.4:
        is_land = classes == landscape.GROUND
        attributes = colour_attributes(photograph(points, is_land, np.zeros_like(is_land), rng))
    else:
        attributes = np.zeros((len(points), Attribute.COUNT), np.float32)
        attributes[:, Attribute.HAS_RETURNS] = rng.random() < 0.6
    return Generated(points, attributes, classes, _AERIAL_NAMES)


def street(rng: Rng, count: int = _RAYS) -> Generated:
    """From a car, a tripod or a hand-held scanner, with about `count` rays."""
    world = random_street(rng)
    path = np.linspace((5, 0, 1), (LENGTH - 5, 0, 1), 200) * [1, 1, rng.uniform(1.6, 2.4)]
    middle = path[rng.integers(60, 140, 40)] + rng.normal(size=(40, 3)) * [1, 0.3, 0.1]
    sensor = rng.choice(["spinning", "profiling", "tripod", "walking"], p=(0.5, 0.28, 0.11, 0.11))
    rays = {
        "spinning": lambda: terrestrial.spinning(path, 2 * count, rng),
        "profiling": lambda: terrestrial.profiling(path, count, rng),
        "tripod": lambda: terrestrial.tripod(middle[: rng.integers(1, 4)], 2 * count, rng),
        "walking": lambda: terrestrial.walking(middle, count, rng),
    }[sensor]()
    blocks = world.blocks()
    found = terrestrial.one_per_cube(terrestrial.scan(blocks, rays, rng), 0.08, rng)
    if len(found.points) < _FEWEST:
        return street(rng, count)
    points = found.points
    labels = blocks["label"][found.blocks]
    if rng.random() < 0.3:  # a wet road mirrors what stands beside it
        mirrored = (points[:, 2] > 0.5) & (rng.random(len(points)) < log_uniform(rng, 1e-4, 3e-3))
        points[mirrored, 2] *= -1
        labels[mirrored] = world.label("noise")

    attributes = np.zeros((len(points), Attribute.COUNT), np.float32)
    if rng.random() < 0.3:
        is_open = (blocks["leaves"] + blocks["clear"] > 0)[found.blocks]
        several = rng.random(len(points)) < np.where(is_open, 0.6, 0.08) * rng.uniform(0.05, 1)
        attributes[:, Attribute.SEVERAL_RETURNS] = several
        attributes[:, Attribute.NOT_LAST_RETURN] = several & (
            rng.random(len(points)) < np.where(is_open, 0.6, 0.15)
        )
        attributes[:, Attribute.HAS_RETURNS] = 1
    return Generated(bend(points, rng), attributes, labels, world.labels)


def interior(rng: Rng, most_rays: int = 600_000) -> Generated:
    """One room, a floor or several storeys: from tripods, on foot, or with a phone."""
    extent = rng.choice(["room", "floor", "storeys"], p=(0.38, 0.37, 0.25))
    size = {
        "room": rng.uniform((2, 1.8), (7, 5.5)),
        "floor": rng.uniform((7, 5), (17, 11)),
        "storeys": rng.uniform((5, 4), (9, 8)),
    }[extent]
    world, rooms = random_building(rng, int(rng.integers(2, 4)) if extent == "storeys" else 1, size)
    blocks = world.blocks()
    by_phone = rng.random() < (0.7 if extent == "room" else 0.3)
    count = int(
        np.clip(4000 * sum(np.prod(np.diff(r.area, axis=0)) for r in rooms), 2e5, most_rays)
    )
    if by_phone:
        rays = terrestrial.phone(_spots(rooms, 3, (1.1, 1.8), rng), count, rng)
    elif rng.random() < 0.5:
        rays = terrestrial.tripod(
            _spots(rooms, rng.uniform(0.03, 0.2), (1.2, 1.7), rng), count, rng
        )
    else:
        rays = terrestrial.walking(_spots(rooms, 0.5, (1, 1.9), rng), count, rng)
    found = terrestrial.scan(blocks, rays, rng)
    if by_phone or rng.random() < 0.6:  # what was seen through the windows is cut off
        found = found[(np.abs(found.points[:, :2] - size / 2) < size / 2 + 0.6).all(1)]
    if len(found.points) < _FEWEST:
        return interior(rng, most_rays)
    if by_phone or rng.random() < 0.2:
        found = terrestrial.fused(found, rng)
    else:
        spacing = rng.choice([0.02, rng.uniform(0.02, 0.1)], p=(0.65, 0.35))
        found = terrestrial.one_per_cube(found, spacing, rng)

    light = sum(
        undulation(rng, wavenumber, 3)(found.points) * rng.uniform(0, most)
        for wavenumber, most in ((0.8, 0.3), (3, 0.2), (9, 0.12))
    )
    pattern = undulation(rng, 14, 3)(found.points)  # of cloth, wood or wallpaper
    light += pattern * rng.exponential(0.05, len(blocks))[found.blocks]
    colours = blocks["colour"][found.blocks] * np.exp(light)[:, None]
    attributes = colour_attributes(
        (colours + rng.normal(size=(len(colours), 1)) * 0.015).clip(0, 1)
    )
    attributes *= rng.random() < 0.7
    return Generated(found.points, attributes, blocks["label"][found.blocks], world.labels)


def _spots(rooms: list[Room], density: float, heights: tuple[float, float], rng: Rng) -> np.ndarray:
    """(s, 3) places for a scanner, `density` to a square metre, and one at least in each room."""
    spots = []
    for room in rooms:
        count = 1 + int(np.prod(np.diff(room.area, axis=0)) * density)
        spots.append(
            np.c_[rng.choice(room.spots, count), room.floor + rng.uniform(*heights, count)]
        )
    return np.concatenate(spots)


GENERATORS: dict[Scene, Callable[[Rng], Generated]] = {
    "any": from_above,
    "airborne": from_above,
    "street": street,
    "interior": interior,
}
