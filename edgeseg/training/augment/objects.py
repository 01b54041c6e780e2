"""Giving real land what the surveys lack, so that no class is known by the look of its
surroundings.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ...columns import Attribute
from ...synthetic.part import log_uniform, rotation_about_z, undulation
from ..sites import Points, Site, Window

Rng = np.random.Generator


def plane_through(points: np.ndarray) -> np.ndarray:
    """Its slopes along x and y, and its height at the origin."""
    return np.linalg.lstsq(np.c_[points[:, :2], np.ones(len(points))], points[:, 2])[0]


def _ground_under(points: np.ndarray, ground: np.ndarray) -> np.ndarray:
    return ground[cKDTree(ground[:, :2]).query(points[:, :2], 4)[1], 2].mean(1)


def _stray_offsets(rng: Rng) -> np.ndarray:
    """(n, 3) metres from a point of the ground to one group of false points."""
    kind = rng.choice(
        ["low", "low clump", "bird", "flock", "cloud", "haze"], p=(0.3, 0.37, 0.1, 0.08, 0.08, 0.07)
    )
    most, spread, rises = {
        "low": (1, 0, (-2, -500)),
        "low clump": (120, log_uniform(rng, 0.2, 1.5), (-2.5, -40)),
        "bird": (1, 0, (85, 2000)),
        "flock": (60, log_uniform(rng, 0.3, 5), (85, 500)),
        "cloud": (4000, log_uniform(rng, 3, 14), (110, 1500)),
        "haze": (400, rng.uniform(3, 7), (28, 70)),
    }[kind]
    count = round(log_uniform(rng, max(most / 30, 1), most))
    rise = np.sign(rises[0]) * log_uniform(rng, *np.abs(rises))
    return rng.normal(size=(count, 3)) * spread * [1, 1, rng.uniform(0.15, 0.6)] + [0, 0, rise]


@dataclass
class ObjectAugmenter:
    """Each method changes a window in place, or leaves it alone where it does not suit."""

    bit: Callable[[str], int]  # of a class; 0 if the model lacks it
    voxel: float

    def level(self, window: Window, rng: Rng) -> None:
        """Make it a plain, bare or built on, which is ground: neither water, nor a roof that fills
        the view.
        """
        ground = window.inner[window.inner.allowed == self.bit("ground")]
        if len(ground) < len(window.inner) / 3 or self.has_water(window):
            return
        rough = log_uniform(rng, 0.008, 0.06)
        contrast = rng.uniform(0.2, 1)
        relief = rng.choice([0, log_uniform(rng, 0.03, 0.4)], p=(0.45, 0.55))
        fall = rng.normal(size=2) * rng.choice([0, 0.004])
        built = self.bit("building") * (rng.random() < 0.6)
        floor = np.median(ground.points[:, 2])
        swell = self._waves(rng, 25, 200)

        def levelled(part: Points) -> Points:
            stands = (
                (part.allowed == built) & (built > 0) & (part.points[:, 2] > floor + 2 / self.voxel)
            )
            spots = part.points[
                (
                    (part.attributes[:, Attribute.NOT_LAST_RETURN] == 0)
                    | (part.allowed == self.bit("ground"))
                )
                & ~stands,
                :2,
            ]
            like = ground[rng.integers(len(ground), size=len(spots))]
            like.attributes[:, Attribute.INTENSITY] = (
                like.attributes[:, Attribute.INTENSITY]
                - ground.attributes[:, Attribute.INTENSITY].mean()
            ) * contrast
            like.attributes[:, Attribute.SEVERAL_RETURNS] = 0
            heights = rng.normal(size=len(spots)) * rough + swell(spots) * relief
            return (
                Points(
                    np.c_[spots, floor + spots @ fall + heights / self.voxel],
                    like.attributes,
                    like.allowed,
                )
                + part[stands]
            )

        window.inner = levelled(window.inner)
        window.around = levelled(window.around)
        for _ in range(rng.choice(4, p=(0.5, 0.3, 0.1, 0.1)) if self.bit("building") else 0):
            self._raise_hall(window, rng)

    def _raise_hall(self, window: Window, rng: Rng) -> None:
        """Its walls stand over a plain as a quay does over water."""
        half = (
            log_uniform(rng, 5, 60) * np.array([1, rng.uniform(0.35, 1)]) / self.voxel
        )  # any slimmer is like a bridge
        centre = rng.uniform(-1, 1, 2) * (window.reach + half)
        axes = rotation_about_z(rng.uniform(0, 7))[:2, :2]
        height = log_uniform(rng, 3.5, 20) / self.voxel
        pitch = rng.choice([0, log_uniform(rng, 0.01, 0.3)])
        footprint = rng.uniform(-0.1, 0.5) / self.voxel
        for part in (window.inner, window.around):
            inward = half - np.abs((part.points[:, :2] - centre) @ axes)
            roof = (inward > 0).all(1) & (part.allowed == self.bit("ground"))
            part.points[roof, 2] += height + pitch * inward[roof, 1]
            part.allowed[roof] = self.bit("building")
            split = roof & (inward.min(1) < footprint * rng.random(len(part)))
            part.attributes[split, Attribute.SPLIT_BEAM] = part.attributes[
                split, Attribute.HAS_RETURNS, None
            ]

    def flood(
        self, window: Window, rng: Rng, shore: float | None = None, dry: bool = False
    ) -> None:
        """Fill its ground below `shore` with a lake or the sea: calm or with waves, returning all
        pulses or few. If `dry`, fill it with what looks most like that: a yard or a field, never
        quite level.
        """
        inner, around = (
            part.points[part.allowed == self.bit("ground")]
            for part in (window.inner, window.around)
        )
        if len(inner) < 100 or not self.bit("water") or self.has_water(window):
            return
        ground = np.concatenate([rng.permutation(inner)[:600], rng.permutation(around)[:2500]])
        top = (
            np.quantile(inner[:, 2], 0.95) - 0.5 / self.voxel
            if shore is None and not dry
            else np.inf
        )
        shore = float(np.quantile(inner[:, 2], rng.uniform(0.1, 0.8))) if shore is None else shore
        # Flat land needs a bank.
        level = min(shore - rng.choice([0.05, log_uniform(rng, 0.1, 2)]) / self.voxel, top)
        returned = min(log_uniform(rng, 0.04, 5), 1.0)
        patchy = rng.choice([0, rng.uniform(0, 1.5)])
        rough = log_uniform(rng, 0.01, 0.07)
        waves = rng.choice([0, log_uniform(rng, 0.02, 0.2)], p=(0.65, 0.35))
        # Waves turn most pulses away. What is uneven and returns them all is land.
        returned = min(returned, rng.uniform(0.3, 0.8)) if waves > 0.05 else returned
        swell = self._waves(rng, 3, 25)
        patches = self._waves(rng, 15, 150)
        fall = np.zeros(2)
        shade = rng.uniform(-2, -0.3)
        glitter = rng.uniform(0.15, 0.7)
        if dry:
            returned = 1.0
            patchy = 0.0
            swell = self._waves(rng, 8, 120)
            waves = log_uniform(rng, 0.03, 0.25)
            fall = rng.normal(size=2) * log_uniform(rng, 0.003, 0.02)
            shade = shade + rng.random()
            glitter = glitter / 2
        search = cKDTree(ground[:, :2])

        def flooded(part: Points) -> Points:
            wet = ground[search.query(part.points[:, :2], 4)[1], 2].mean(1) < shore
            chance = returned * np.exp(patchy * patches(part.points))
            water = part[
                wet
                & (part.attributes[:, Attribute.NOT_LAST_RETURN] == 0)
                & (rng.random(len(part)) < chance)
            ]
            ripples = rng.normal(size=len(water)) * rough + swell(water.points) * waves
            water.points[:, 2] = level + water.points[:, :2] @ fall + ripples / self.voxel
            water.attributes[:, Attribute.INTENSITY] = (
                shade + rng.normal(size=len(water)) * glitter
            ).clip(-2.5) * water.attributes[:, Attribute.HAS_INTENSITY]
            water.attributes[:, Attribute.SEVERAL_RETURNS] = 0
            water.allowed[:] = self.bit("ground" if dry else "water")
            return part[~wet & (part.points[:, 2] > level)] + water

        land = flooded(window.inner)
        if (land.allowed > 0).sum() >= 100:
            window.inner = land
            window.around = flooded(window.around)

    def add_strays(self, window: Window, rng: Rng) -> None:
        """Echoes far below the ground and far above it: alone, in clumps, and whole clouds."""

        def with_strays(part: Points) -> Points:
            ground = part[part.allowed == self.bit("ground")]
            for _ in range(rng.integers(5) if len(ground) else 0):
                offsets = _stray_offsets(rng) / self.voxel
                strays = ground[np.full(len(offsets), rng.integers(len(ground)))]
                strays.points += offsets
                strays.allowed[:] = self.bit("noise")
                part = part + strays
            return part

        if self.bit("noise"):
            window.inner = with_strays(window.inner)
            window.around = with_strays(window.around)

    def add_specks(self, window: Window, rng: Rng) -> None:
        """Sunlight and dust, which a drone's scanner records in the air above the trees."""
        if not self.bit("noise") or not len(window.inner):
            return
        specks = window.inner[rng.integers(len(window.inner), size=int(log_uniform(rng, 5, 300)))]
        top = np.percentile(window.inner.points[:, 2], 99.5) + rng.uniform(2, 15) / self.voxel
        depth = rng.uniform(8, 40) / self.voxel
        specks.points[:, 2] = top + depth * rng.random(len(specks)) ** rng.uniform(0.3, 1)
        specks.allowed[:] = self.bit("noise")
        window.inner = window.inner + specks

    def paste(self, window: Window, town: Site, density: float, rng: Rng) -> None:
        """Put another place's wires, buildings, or cars, fences and pylons on it."""
        name = str(rng.choice(["wire", "building", "other"], p=(0.45, 0.15, 0.4)))
        ground = self.bit("ground")
        if not self.bit(name) or self.bit(name) not in town.anchors or town.density < density / 3:
            return
        made = town.window(
            rng.choice(town.anchors[self.bit(name)]), window.reach, min(1, density / town.density)
        )
        real = window.inner
        things = made[made.allowed == self.bit(name)]
        floors = [points.points[points.allowed == ground] for points in (real, made)]
        if not len(things) or min(map(len, floors)) < 30 or self.has_water(window):
            return
        things.attributes[:, Attribute.OF_INTENSITY] *= real.attributes[0, Attribute.HAS_INTENSITY]
        things.attributes[:, Attribute.HAS_RETURNS] = 1
        things.attributes[:, Attribute.OF_RETURNS] *= real.attributes[0, Attribute.HAS_RETURNS]
        things.attributes[:, Attribute.OF_COLOUR] = real.attributes[
            rng.integers(len(real), size=len(things)), Attribute.OF_COLOUR
        ]
        if name == "other":
            window.inner = self._stood(things, real, floors)
        elif name == "wire":
            window.inner = real + self._hung(things, real, floors)
        elif max(np.std(floor[:, 2]) for floor in floors) * self.voxel < 0.7:
            things.points[:, 2] += np.median(floors[0][:, 2]) - np.median(floors[1][:, 2])
            size = max(1.0, 1.6 / density**0.5)
            spots = [np.floor(points.points[:, :2] / size) @ [4096, 1] for points in (real, things)]
            window.inner = real[~np.isin(*spots)] + things

    def _stood(self, things: Points, real: Points, floors: list[np.ndarray]) -> Points:
        """The real points with the things on their open ground, which hide what is beneath."""
        size = 4 / self.voxel
        low = real.points[:, 2] - _ground_under(real.points, floors[0]) < 0.4 / self.voxel
        blocks = [np.floor(part.points[:, :2] / size) @ [4096, 1] for part in (real, things)]
        things = things[np.isin(blocks[1], np.setdiff1d(blocks[0], blocks[0][~low]))]
        if not len(things):
            return real
        heights = things.points[:, 2] - _ground_under(things.points, floors[1])
        things.points[:, 2] = _ground_under(things.points, floors[0]) + heights
        gaps = cKDTree(floors[1][:, :2]).query(real.points[:, :2])[0]
        cover = cKDTree(things.points[:, :2]).query(real.points[:, :2])[0]
        return real[(cover > gaps) | (cover > 0.7 / self.voxel)] + things

    def _hung(self, wires: Points, real: Points, floors: list[np.ndarray]) -> Points:
        """The wires over the slope of the real ground, where they pass clear of it, of roofs and of
        crowns.
        """
        new, old = map(plane_through, floors)
        wires.points[:, 2] += np.c_[wires.points[:, :2], np.ones(len(wires))] @ (new - old)
        beneath = real.points[cKDTree(real.points[:, :2]).query(wires.points[:, :2], 6)[1], 2].max(
            1
        )
        return wires[wires.points[:, 2] > beneath + 1 / self.voxel]

    def _waves(
        self, rng: Rng, shortest: float, longest: float
    ) -> Callable[[np.ndarray], np.ndarray]:
        return undulation(rng, 4.4 * self.voxel / log_uniform(rng, shortest, longest))

    def has_water(self, window: Window) -> bool:
        return bool(self.bit("water") and (window.inner.allowed == self.bit("water")).any())
