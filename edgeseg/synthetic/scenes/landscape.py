"""A procedural town and countryside, as layers of rasters that a simulated scanner can fly over."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from ..part import log_uniform, rotation_about_z

Rng = np.random.Generator
GROUND, VEGETATION, BUILDING, WATER, BRIDGE, WIRE, OTHER, NOISE = range(8)
CELL = 0.25  # metres


@dataclass
class Landscape:
    """Rasters are indexed [x, y]. A solid is a slab under a plane; its raster holds the row of that
    plane.
    """

    terrain: np.ndarray
    water: np.ndarray  # its level; -inf on land
    solid: np.ndarray
    foliage: np.ndarray  # (2, 3, n, n) for crowns and undergrowth: bottom, top, and hits per metre
    shade: np.ndarray  # the ground's reflectance
    taken: np.ndarray  # where nothing more may be built or planted
    planes: list[tuple[float, ...]] = field(
        default_factory=lambda: [(0,) * 6]
    )  # two slopes, height, depth, class, reflectance
    lines: list[tuple[np.ndarray, int, float]] = field(
        default_factory=list
    )  # a polyline, its class, its apparent width

    @property
    def side(self) -> float:
        return len(self.terrain) * CELL

    def height(self, spot: np.ndarray) -> float:
        x, y = np.clip(np.asarray(spot[:2]) / CELL, 0, len(self.terrain) - 1).astype(int)
        return float(max(self.terrain[x, y], self.water[x, y]))

    def window(
        self, centre: np.ndarray, reach: float, angle: float = 0.0
    ) -> tuple[tuple[slice, slice], np.ndarray, np.ndarray]:
        """The cells within `reach` of a spot, and their coordinates along axes turned
        by `angle`.
        """
        low, high = (
            np.clip((centre[:2] + sign * reach) / CELL, 0, len(self.terrain)).astype(int)
            for sign in (-1, 1)
        )
        x, y = (
            ((np.arange(low[a], high[a]) + 0.5) * CELL - centre[a]).astype(np.float32)
            for a in (0, 1)
        )
        cosine = float(np.cos(angle))
        sine = float(np.sin(angle))
        return (
            (slice(low[0], high[0]), slice(low[1], high[1])),
            x[:, None] * cosine + y * sine,
            y * cosine - x[:, None] * sine,
        )

    def add_solid(
        self,
        centre: np.ndarray,
        size: np.ndarray,
        angle: float,
        tops: list[tuple[float, float, float]],
        kind: int,
        reflectance: float,
        depth: float = 1e3,
        round_: bool = False,
    ) -> None:
        """A block under the lowest of `tops`: planes with slopes along its own axes, and a height
        at its centre.
        """
        cells, u, v = self.window(centre, float(np.hypot(*size)) / 2 + CELL, angle)
        inside = (
            np.hypot(u / size[0], v / size[1]) < 0.5
            if round_
            else (np.abs(u) < size[0] / 2) & (np.abs(v) < size[1] / 2)
        )
        if not inside.any():
            return
        u = u[inside]
        v = v[inside]
        first = len(self.planes)
        heights = np.array([a * u + b * v + c for a, b, c in tops])
        for a, b, c in tops:
            slope = np.array([a, b, 0]) @ rotation_about_z(angle)
            self.planes.append(
                (slope[0], slope[1], c - slope[:2] @ centre[:2], depth, kind, reflectance)
            )
        rows = self.solid[cells][inside]
        present, which = np.unique(rows, return_inverse=True)
        old = np.array([self.planes[row] for row in present])[which]
        x, y = (np.argwhere(inside).T + [[cells[0].start], [cells[1].start]] + 0.5) * CELL
        higher = (rows == 0) | (heights.min(0) > old[:, 0] * x + old[:, 1] * y + old[:, 2])
        self.solid[cells][inside] = np.where(higher, first + heights.argmin(0), rows)
        self.taken[cells] |= inside

    def grow(
        self,
        layer: int,
        cells: tuple[slice, slice],
        inside: np.ndarray,
        bottom: np.ndarray | float,
        top: np.ndarray,
        density: float,
    ) -> None:
        """Add foliage between two heights to a layer: 0 for crowns, and 1 for undergrowth."""
        old_bottom, old_top, old_density = (raster[cells] for raster in self.foliage[layer])
        empty = old_density == 0
        np.copyto(
            old_bottom, bottom, where=inside & (empty | (bottom < old_bottom)), casting="unsafe"
        )
        higher = inside & (empty | (top > old_top))
        np.copyto(old_top, top, where=higher, casting="unsafe")
        old_density[higher] = density


def offset(centre: np.ndarray, angle: float, step: np.ndarray) -> np.ndarray:
    """The spot at a `step` along and across the direction `angle`."""
    return centre + step @ rotation_about_z(angle)[:2, :2]


def noise(rng: Rng, cells: int, wavelength: float) -> np.ndarray:
    """A smooth random field of unit spread."""
    count = max(int(cells * CELL / wavelength), 1) + 3
    coarse = rng.normal(size=(count, count)).astype(np.float32)
    if count > 200:
        at = np.linspace(0, count - 1.001, cells, dtype=np.float32)
        row = at.astype(int)
        share = (at % 1)[:, None]
        for _ in range(2):
            coarse = (coarse[row] * (1 - share) + coarse[row + 1] * share).T
        return coarse * 1.5
    weights = np.exp(
        -1.2 * (np.linspace(1, count - 2, cells)[:, None] - np.arange(count)) ** 2
    ).astype(np.float32)
    weights /= np.sqrt((weights**2).sum(1).mean())
    return weights @ coarse @ weights.T


def bare_land(rng: Rng, side: float) -> Landscape:
    """Plains, hills or mountains, with cliffs, terraces and quarries."""
    n = int(side / CELL)
    relief = rng.choice(
        [rng.uniform(0, 0.015), rng.uniform(0.015, 0.12), rng.uniform(0.12, 0.5)],
        p=(0.4, 0.36, 0.24),
    )
    axis = np.arange(n, dtype=np.float32) * CELL
    tilt = (rng.normal(size=2) * relief * 0.7).tolist()
    terrain = axis[:, None] * tilt[0] + axis * tilt[1]
    rough = log_uniform(rng, 0.1, 1.2)
    for wavelength, share in ((90, 0.35), (30, 0.25), (9, 0.2 * rough), (2.5, 0.2 * rough)):
        terrain += noise(rng, n, wavelength) * float(wavelength * share * (relief + 0.01))
    terrain += noise(rng, n, 0.7) * log_uniform(rng, 0.003, 0.04)
    for _ in range(rng.choice(4, p=(0.45, 0.25, 0.2, 0.1))):
        wavelength = log_uniform(rng, 40, 200)
        across = (noise(rng, n, wavelength) - float(rng.uniform(-0.5, 1.2))) * (wavelength * 0.8)
        if rng.random() < 0.4:  # a straight retaining wall or bank
            way = rng.uniform(0, 7)
            across = (axis[:, None] - rng.uniform(0, side)) * np.cos(way) + (
                axis - rng.uniform(0, side)
            ) * np.sin(way)
        else:
            across += noise(rng, n, 7) * float(rng.uniform(0, 1.5))
        rise = log_uniform(rng, 0.6, 18 if relief > 0.05 else 7) * rng.choice([-1, 1])
        run = abs(rise) * log_uniform(rng, 0.08, 2.5)
        for step in range(rng.choice([1, 1, 2, 4])):
            terrain += (
                rise * np.clip((across - step * (run + log_uniform(rng, 3, 15))) / run, 0, 1)
            ).astype(np.float32)
    shade = np.exp(
        0.25 * np.sign(noise(rng, n, 25)) * float(rng.random()) + 0.12 * noise(rng, n, 3)
    )
    foliage = np.zeros((2, 3, n, n), np.float32)
    return Landscape(
        terrain,
        np.full((n, n), -np.inf, np.float32),
        np.zeros((n, n), np.int32),
        foliage,
        shade,
        np.zeros((n, n), bool),
    )


@dataclass
class Route:
    """A straight road, river or canal."""

    centre: np.ndarray
    angle: float
    width: float

    def at(self, along: float, across: float = 0.0) -> np.ndarray:
        return self.centre + np.array([along, across, 0]) @ rotation_about_z(self.angle)[:, :2]


def _profile(land: Landscape, route: Route, along: np.ndarray, smooth: float) -> np.ndarray:
    stations = np.arange(-1.5 * land.side, 1.5 * land.side, 2.0)
    heights = ndimage.gaussian_filter1d([land.height(route.at(s)) for s in stations], smooth / 2)
    return np.interp(along, stations, heights).astype(np.float32)


def add_water(land: Landscape, rng: Rng) -> Route | None:
    """A lake, or a river or canal, which is returned."""
    n = len(land.terrain)
    bank = log_uniform(rng, 0.15, 8)
    if rng.random() < 0.4:
        shore = (noise(rng, n, log_uniform(rng, 40, 200)) - float(rng.uniform(-0.2, 1.3))) * -50
        route = None
    else:
        route = Route(
            rng.uniform(0.25, 0.75, 2) * land.side, rng.uniform(0, np.pi), log_uniform(rng, 3, 50)
        )
        across = land.window(route.centre, 2 * land.side, route.angle)[2]
        shore = np.abs(across + noise(rng, n, 35) * float(rng.choice([0, 3]))) - route.width / 2
    wet = shore < 0
    if wet.sum() < 400:
        return None
    low, high = np.percentile(land.terrain[wet][::37], [3, 90])
    if high - low > 14:
        return None
    level = float(low - log_uniform(rng, 0.2, 3))
    land.terrain = np.minimum(
        land.terrain, level + np.maximum(shore * bank, -0.5) + np.maximum(shore - 8, 0)
    ).astype(np.float32)
    land.water[wet] = level
    land.taken |= shore < 1
    return route


def add_road(land: Landscape, rng: Rng, crossing: Route | None = None) -> Route:
    """A road on the level, in a cutting or on an embankment. It bridges what it crosses."""
    route = Route(
        rng.uniform(0.1, 0.9, 2) * land.side, rng.uniform(0, np.pi), log_uniform(rng, 4, 18)
    )
    lift = rng.choice([0, rng.uniform(-5, 6)], p=(0.7, 0.3))
    if crossing:
        route.centre = crossing.at(rng.uniform(-0.2, 0.2) * land.side)
        route.angle = crossing.angle + rng.uniform(0.9, 2.2)
        route.width = log_uniform(rng, 2.5, 26)
        over_water = np.isfinite(
            land.water[tuple(np.clip(route.centre / CELL, 0, len(land.water) - 1).astype(int))]
        )
        lift = log_uniform(rng, 1.2, 9) if over_water else rng.uniform(4.5, 9)
    _, along, across = land.window(route.centre, 2 * land.side, route.angle)
    level = _profile(land, route, along, 20)
    beside = np.abs(across) - route.width / 2
    open_ = np.isfinite(land.water)
    if crossing:
        span = crossing.width / np.sin(route.angle - crossing.angle) + log_uniform(rng, 4, 70)
        ends = [land.height(route.at(sign * span / 2)) for sign in (-1, 1)]
        if (open_ & (beside < 0) & (np.abs(along) > span / 2)).any():
            return route  # a bridge would end in the water
        deck = max(np.mean(ends) + 0.2, land.height(route.centre) + lift)
        grade = np.clip((ends[1] - ends[0]) / span, -0.05, 0.05)
        ramp = np.clip((np.abs(along) - span / 2) / (15 + 14 * lift), 0, 1)
        level = (deck + grade * along) * (1 - ramp) + level * ramp
        beside = np.maximum(beside, (span / 2 - np.abs(along)) * log_uniform(rng, 1, 10))
        _add_bridge(land, rng, route, span, (grade, 0.0, deck))
    else:
        level = level + lift
    reach = (
        np.maximum(beside - 0.5, 0) * log_uniform(rng, 0.4, 3 if crossing else 1.2)
        + np.maximum(beside - 14, 0) * 2
    )
    paved = (beside < 0) & ~open_
    shaped = np.clip(land.terrain, level - reach, level + reach) + (beside > 0) * (
        beside < 2.5
    ) * float(rng.choice([0, 0.12, -0.4]))
    land.terrain = np.where(open_, land.terrain, shaped).astype(np.float32)
    land.shade[paved] = log_uniform(rng, 0.25, 1.0)
    land.taken |= paved
    return route


def _add_bridge(
    land: Landscape, rng: Rng, route: Route, span: float, top: tuple[float, float, float]
) -> None:
    land.add_solid(
        route.centre,
        np.array([span, route.width]),
        route.angle,
        [top],
        BRIDGE,
        log_uniform(rng, 0.25, 1),
        rng.uniform(0.4, 2),
    )
    for side in (-1, 1):
        rail = [
            np.r_[route.at(end, side * route.width * 0.49), top[2] + top[0] * end + 1]
            for end in (-span / 2, span / 2)
        ]
        land.lines.append((np.array(rail), BRIDGE, rng.uniform(0, 0.2)))
