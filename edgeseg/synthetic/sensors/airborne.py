"""An airborne laser scanner over a generated landscape."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...compiled import kernel
from ..part import log_uniform, rotation_about_z, undulation
from ..scenes.landscape import CELL, GROUND, NOISE, VEGETATION, WATER, Landscape, Rng

_STEP = 0.3  # metres along a ray
_MOST_RETURNS = 5


@dataclass
class Survey:
    points: np.ndarray  # (n, 3) metres
    classes: np.ndarray  # (n,) as `landscape` numbers them
    intensity: np.ndarray
    returns: np.ndarray  # (n, 2) the return's number, and how many its pulse had


def fly(land: Landscape, density: float, rng: Rng) -> Survey:
    """Overlapping strips with `density` pulses per square metre in all."""
    planes = np.array(land.planes)
    strips = rng.integers(1, 4 if density > 3 else 3)
    ceiling = _ceiling(land, planes)
    wet = log_uniform(rng, 0.02, 4)
    split = rng.uniform(0.15, 0.85)
    heading = rng.uniform(0, np.pi)
    footprint = log_uniform(rng, 0.05, 0.6)
    parts = []
    for _ in range(strips):
        origins, ways = _pulses(land.side, density / strips, heading + rng.normal() * 0.05, rng)
        hits = _trace(
            origins,
            ways,
            ceiling,
            land.terrain,
            land.water,
            land.solid,
            planes,
            land.foliage,
            land.shade,
            wet,
            split,
            footprint,
            rng,
        )
        hits[:, :3] += rng.normal(size=3) * (0.04, 0.04, 0.015)  # strips never match exactly
        parts.append(hits)
    hits = np.concatenate([*parts, *(_hits_on_line(*line, density, rng) for line in land.lines)])
    hits = hits[((hits[:, :2] >= 0) & (hits[:, :2] < land.side)).all(1)]
    hits[:, :3] += rng.normal(size=(len(hits), 3)) * log_uniform(
        rng, 0.008, 0.09 if density < 3 else 0.04
    )
    hits = np.concatenate([hits, _outliers(hits, rng)])
    on_water = hits[:, 3] == WATER
    swell = undulation(rng, log_uniform(rng, 0.15, 1.2))(hits[on_water])
    hits[on_water, 2] += swell * rng.choice([0, log_uniform(rng, 0.02, 0.2)], p=(0.6, 0.4))
    by_class = np.exp(rng.normal(size=8) * 0.25)
    by_class[WATER] = log_uniform(rng, 0.5, 6)  # it mirrors a beam from straight above
    shine = by_class[hits[:, 3].astype(int)] * np.exp(
        rng.normal(size=len(hits)) * rng.uniform(0.05, 0.3)
    )
    return Survey(
        hits[:, :3],
        hits[:, 3].astype(np.uint8),
        1000 * hits[:, 4] * shine,
        hits[:, 5:].astype(np.uint8),
    )


def _ceiling(land: Landscape, planes: np.ndarray) -> np.ndarray:
    """For each 4 m square, a height above everything that a slanted ray to it could meet."""
    axis = (np.arange(len(land.terrain))[::2] + 0.5) * CELL
    slab = planes[land.solid[::2, ::2]]
    foliage = land.foliage[:, :, ::2, ::2]
    solid = np.where(
        land.solid[::2, ::2] > 0,
        slab[..., 0] * axis[:, None] + slab[..., 1] * axis + slab[..., 2],
        -np.inf,
    )
    top = np.max(
        [solid, land.terrain[::2, ::2] + 0.5, *np.where(foliage[:, 2] > 0, foliage[:, 1], -np.inf)],
        axis=0,
    )
    return ndimage.maximum_filter(ndimage.maximum_filter(top, 9)[4::8, 4::8], 5) + 0.5


def _pulses(side: float, density: float, heading: float, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """Where the pulses of one strip meet the ground, in lines, zigzags or arcs, and
    their slants.
    """
    stretch = log_uniform(rng, 0.45, 1.6)
    reach = side * 0.72
    along, across = np.meshgrid(
        *(np.arange(-reach, reach, s / density**0.5) for s in (1 / stretch, stretch)), indexing="ij"
    )
    pitch = 1 / stretch / density**0.5
    pattern = rng.integers(3)
    if pattern == 1:
        along = along + (-1) ** np.arange(len(along))[:, None] * pitch * (
            across / reach * 0.2 + rng.uniform(-0.3, 0.3)
        )
    elif pattern == 2:
        along = along + across**2 / 600 % pitch
    across = across + rng.random((len(along), 1)) * stretch / density**0.5
    spots = np.c_[along.ravel(), across.ravel()] + rng.normal(
        size=(along.size, 2)
    ) * pitch * rng.uniform(0.02, 0.3)
    slant = np.c_[
        np.full(len(spots), rng.choice([0, 0.3, -0.3]) * rng.random()),
        rng.uniform(-0.35, 0.35) + spots[:, 1] / 1200,
    ]
    turn = rotation_about_z(heading)[:2, :2]
    spots = spots @ turn + side / 2
    inside = ((spots > 0) & (spots < side)).all(1)
    return spots[inside], slant[inside] @ turn


@kernel
def _trace(
    origins: np.ndarray,
    ways: np.ndarray,
    ceiling: np.ndarray,
    terrain: np.ndarray,
    water: np.ndarray,
    solid: np.ndarray,
    planes: np.ndarray,
    foliage: np.ndarray,
    shade: np.ndarray,
    wet: float,
    split: float,
    footprint: float,
    rng: Rng,
) -> np.ndarray:
    """Rows of x, y, z, class, intensity, return number and number of returns. A beam is wide, so it
    goes on past a leaf with the chance `split`, and past the edge of a roof or a deck that is
    within its `footprint`. Water returns about a share `wet` of the pulses, or all.
    """
    hits = np.empty((len(origins) * _MOST_RETURNS, 7))
    count = 0
    last = len(terrain) - 1.001
    for pulse in range(len(origins)):
        x0, y0, dx, dy = origins[pulse, 0], origins[pulse, 1], ways[pulse, 0], ways[pulse, 1]
        base = terrain[int(min(x0 / CELL, last)), int(min(y0 / CELL, last))]
        z = (
            ceiling[min(int(x0 / 4), len(ceiling) - 1), min(int(y0 / 4), len(ceiling) - 1)]
            + rng.random() * _STEP
        )
        first = count
        energy = 1.0
        blind = np.inf
        depth = -np.log(rng.random() + 1e-12)
        while count - first < _MOST_RETURNS:
            z -= _STEP
            x, y = x0 + dx * (z - base), y0 + dy * (z - base)
            u, v = min(max(x / CELL, 0.0), last), min(max(y / CELL, 0.0), last)
            i = int(u)
            j = int(v)
            kind = -1
            shine = 1.0
            level = z
            slab = solid[i, j]
            top = planes[slab, 0] * x + planes[slab, 1] * y + planes[slab, 2]
            if slab and top - planes[slab, 3] - _STEP < z <= top:
                kind = int(planes[slab, 4])
                shine = planes[slab, 5]
                level = top if top - z < 2.2 * _STEP else z
            elif z <= water[i, j]:
                if rng.random() > wet * (1.3 - 2.5 * min(abs(dy) + abs(dx), 0.45)):
                    break
                kind = WATER
                shine = 0.15 * np.exp(rng.standard_normal() * 0.9)
                level = water[i, j]
            elif z <= terrain[i, j]:
                a, b = u - i, v - j
                top = (terrain[i, j] * (1 - b) + terrain[i, j + 1] * b) * (1 - a) + (
                    terrain[i + 1, j] * (1 - b) + terrain[i + 1, j + 1] * b
                ) * a
                kind = GROUND
                shine = shade[i, j]
                level = top if top - z < 3 * _STEP else z
            else:
                for layer in range(2):
                    if (
                        foliage[layer, 2, i, j] > 0
                        and foliage[layer, 0, i, j] < z < foliage[layer, 1, i, j]
                    ):
                        depth -= foliage[layer, 2, i, j] * _STEP
                if depth < 0 and z < blind:
                    kind = VEGETATION
                    shine = 0.25 + 0.7 * rng.random()
            if kind < 0:
                continue
            goes_on = kind == VEGETATION and rng.random() < split
            if kind not in (GROUND, VEGETATION, WATER):
                a, b = footprint * rng.standard_normal(), footprint * rng.standard_normal()
                goes_on = (
                    solid[
                        int(min(max(u + a / CELL, 0.0), last)),
                        int(min(max(v + b / CELL, 0.0), last)),
                    ]
                    == 0
                )
                x0, y0 = x0 + a, y0 + b
            share = 0.2 + 0.4 * rng.random() if goes_on else 1.0
            if level < blind:
                hits[count, 0] = x
                hits[count, 1] = y
                hits[count, 2] = level
                hits[count, 3] = kind
                hits[count, 4], hits[count, 5] = shine * energy * share, count - first + 1
                count += 1
            if not goes_on:
                break
            energy = energy * (1 - share)
            blind = z - 0.9
            depth = -np.log(rng.random() + 1e-12)
        hits[first:count, 6] = count - first
    return hits[:count].copy()


def along_line(line: np.ndarray, per_metre: float, rng: Rng) -> np.ndarray:
    """Random points of a (k, 3) polyline."""
    stations = np.r_[0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()]
    at = rng.uniform(0, stations[-1], rng.poisson(stations[-1] * per_metre))
    return np.stack([np.interp(at, stations, axis) for axis in line.T], 1)


def _hits_on_line(
    line: np.ndarray, kind: int, width: float, density: float, rng: Rng
) -> np.ndarray:
    """A thin thing returns part of each beam that touches it, so it seems wider than it is."""
    at = along_line(line, width * density, rng)
    hits = np.ones((len(at), 7))
    hits[:, :3] = at + rng.normal(size=at.shape) * 0.03
    hits[:, 3] = kind
    hits[:, 4] = rng.uniform(0.03, 0.4, len(at))
    hits[:, 6] = rng.choice([1, 2, 3], len(at), p=(0.15, 0.7, 0.15))
    return hits


def _outliers(hits: np.ndarray, rng: Rng) -> np.ndarray:
    """Echoes from under the ground, and birds and haze above it, alone and in small groups."""
    ground = hits[hits[:, 3] == GROUND]
    seeds = (
        ground[rng.integers(len(ground), size=rng.choice([0, 10, 60]))] if len(ground) else ground
    )
    low = rng.random(len(seeds)) < 0.65
    seeds[:, 2] += np.where(
        low, -np.exp(rng.uniform(0, 4.2, len(seeds))), np.exp(rng.uniform(4.2, 6, len(seeds)))
    )
    strays = np.repeat(seeds, rng.choice([1, 1, 1, 2, 6], len(seeds)), axis=0)
    strays[:, :3] += rng.normal(size=(len(strays), 3)) * (1.2, 1.2, 0.2)
    strays[:, 3], strays[:, 4] = NOISE, strays[:, 4] * rng.uniform(0.02, 1, len(strays))
    return strays
