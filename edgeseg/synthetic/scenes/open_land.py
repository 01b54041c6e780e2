"""Wide, nearly bare places, as functions of position: fields, quarries, crags and giant halls.

They have no size, so a network can be shown all that it could ever see around a point.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..part import log_uniform, rotation_about_z, undulation
from .landscape import BUILDING, GROUND, Rng

Heights = Callable[[np.ndarray], np.ndarray]  # in metres, at (n, 2) places
Place = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # heights, and classes


def random_open_land(rng: Rng) -> Place:
    kind = rng.choice(["hall", "field", "quarry", "crags"], p=(0.42, 0.16, 0.22, 0.2))
    field = _field(rng, 0.03 if kind in ("hall", "quarry") else 0.3)
    if kind == "hall":
        return _with_hall(field, rng)
    shape = {"field": lambda spots: 0, "quarry": _quarry(rng), "crags": _crags(rng)}[kind]
    return lambda spots: (field(spots) + shape(spots), np.full(len(spots), GROUND))


def _relief(rng: Rng, height: float, wavelength: float) -> Heights:
    waves = undulation(rng, 4.4 / wavelength)
    return lambda spots: waves(spots) * height


def _field(rng: Rng, steepest: float) -> Heights:
    """With swells, and with clods or tufts of grass."""
    fall = rng.normal(size=2) * log_uniform(rng, 0.0005, steepest)
    parts = [
        _relief(rng, log_uniform(rng, 0.02, 0.6), log_uniform(rng, 30, 120)),
        _relief(rng, log_uniform(rng, 0.015, 0.15), log_uniform(rng, 4, 20)),
        _relief(rng, log_uniform(rng, 0.005, 0.09), log_uniform(rng, 0.7, 3.5)),
    ]
    return lambda spots: spots @ fall + sum(part(spots) for part in parts)


def _quarry(rng: Rng) -> Heights:
    """A level floor among benches."""
    radius = log_uniform(rng, 12, 90)
    middle = rng.normal(size=2) * radius * 0.6
    rise = log_uniform(rng, 2, 16)
    run = rise * log_uniform(rng, 0.15, 1.4)
    feet = radius + np.arange(rng.integers(1, 6)) * (run + rng.uniform(3, 15))
    bays = _relief(rng, radius * rng.uniform(0.02, 0.2), radius * 1.5)
    rubble = _relief(rng, rng.uniform(0, 0.5), rng.uniform(2, 6))

    def heights(spots: np.ndarray) -> np.ndarray:
        out = np.linalg.norm(spots - middle, axis=1) + bays(spots) + rubble(spots)
        return rise * ((out[:, None] - feet) / run).clip(0, 1).sum(1)

    return heights


def _crags(rng: Rng) -> Heights:
    """Sharp ridges at several scales."""
    steepness = rng.uniform(0.05, 0.25)
    lengths = [log_uniform(rng, *span) for span in ((70, 200), (20, 50), (6, 15))]
    ridges = [_relief(rng, length * steepness * rng.uniform(0.3, 1), length) for length in lengths]
    return lambda spots: -np.abs([ridge(spots) for ridge in ridges]).sum(0)


def _with_hall(land: Heights, rng: Rng) -> Place:
    """The origin is on its roof, or in the yard beside it."""
    half = rng.uniform(20, 150) * np.array([1, rng.uniform(0.4, 1)])
    half[1] = min(half[1], 105)  # or no wall would be in sight of its middle
    axes = rotation_about_z(rng.uniform(0, 7))[:2, :2]
    middle = rng.uniform(-1, 1, 2) * (half * 0.9 if rng.random() < 0.65 else half + 45)
    corners = (middle + half * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])) @ axes.T
    eaves = land(corners).max() + log_uniform(rng, 4, 22)
    pitch = rng.choice([0, log_uniform(rng, 0.005, 0.1)])
    bay = rng.choice([2 * half[1], rng.uniform(12, 40)])
    pitch = min(pitch, 8 / bay)
    skylights = rng.choice([0, rng.uniform(0.2, 1.5)])
    pitches = rng.uniform(6, 25, 2)

    def place(spots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        local = spots @ axes - middle
        on_roof = (np.abs(local) < half).all(1)
        roof = eaves + pitch * (bay / 2 - np.abs((local[:, 1] + half[1]) % bay - bay / 2))
        roof += skylights * (local % pitches < 2).all(1)
        return np.where(on_roof, roof, land(spots)), np.where(on_roof, BUILDING, GROUND)

    return place
