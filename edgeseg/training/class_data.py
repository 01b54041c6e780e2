"""Class training data: windows drawn from labelled sites and generated ones, then varied."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from ..cloud import is_finite
from ..errors import EdgesegError
from ..io.layouts import S3DIS, open_labelled
from ..io.spool import Spool
from ..semantic.classes import AERIAL, Class, Scheme
from ..semantic.traits import RAW, Calibration, raw_traits
from ..synthetic.flight import fly
from ..synthetic.part import log_uniform, turn_about_z
from ..synthetic.rooms import scan_room
from ..synthetic.town import random_town
from .sites import Points, Site

Rng = np.random.Generator
_POINTS, _MOST_POINTS = 3500, 12_000  # in a window
_REACH = (20, 110)  # least and most of a window, in voxels
_AROUND = 110  # how much farther its surroundings reach
_THINNEST, _AROUND_DENSITY = 0.06, 0.35  # points per square voxel
_SCENES = 280  # generated ones


@dataclass
class Window:
    inner: Points
    around: Points  # thinned, to be seen only in the overview
    around_weight: float  # how many points each of those stands for
    reach: float


def read_sites(paths: list[Path], scheme: Scheme, classes: list[Class], voxel: float, spool: Spool) -> list[Site]:
    sites: dict[str, Site] = {}
    rng = np.random.default_rng(0)
    for path in paths:
        meanings, source = scheme.meanings(path), open_labelled(path)
        name = meanings.site or str(path)
        site = sites.setdefault(name, Site(name, spool, meanings.weight))
        step = max(1, source.count // 100_000)
        calibration = Calibration.of(
            np.concatenate([np.empty(0, RAW), *(raw_traits(source, cloud)[::step] for cloud in source.batches())])
        )
        georeference = source.georeference.in_units(meanings.units)
        for index, cloud in enumerate(source.batches()):
            if (codes := cloud.codes()) is None:
                raise EdgesegError(f"{path} has no classes to learn from. They go in a field named classification.")
            allowed, withheld = meanings.allowed(codes, classes), cloud.get("withheld")
            usable = (allowed >= 0) & is_finite(cloud.points) & (True if withheld is None else withheld == 0)
            georeference = georeference if index or not usable.any() else georeference.about(cloud.points[usable][0])
            traits = calibration.apply(raw_traits(source, cloud)[usable])
            site.add(Points(georeference.to_metres(cloud.points[usable]) / voxel, traits, allowed[usable]), rng)
    return [site.measure() for site in sites.values() if site.labels()[0]]


@dataclass
class ClassData:
    training: list[Site]
    validation: list[Site]
    classes: list[Class]
    voxel: float
    colour: bool
    generated: float  # the share of windows from generated towns or rooms
    _scenes: dict[int, Site] = field(default_factory=dict)

    def site(self, rng: Rng) -> Site:
        return self.training[rng.choice(len(self.training), p=self._chances)]

    def draw(self, rng: Rng) -> Window:
        while True:
            made = rng.random() < self.generated
            site = self._generated(rng) if made else self.site(rng)
            if not site.labels()[0]:
                continue
            share = (
                1.0
                if rng.random() < (0.75 if made else 0.55)
                else log_uniform(rng, min(max(_THINNEST / site.density, 0.02), 1), 1)
            )
            window = _window(site, site.anchor(rng, balance=0.45), share, _POINTS, rng)
            if (window.inner.allowed > 0).any():
                if self.generated and not made and self._bit("ground"):
                    self._rebuild(window, site.density * share, rng)
                return self._varied(window, rng)

    def held_out(self) -> Iterator[tuple[str, Window]]:
        rng = np.random.default_rng(0)
        for site in self.validation[:24]:
            for _ in range(min(max(2, 24 // len(self.validation)), 1 + site.counts.total() // (10 * _POINTS))):
                window = _window(site, site.anchor(rng, balance=0.5), 1.0, 10 * _POINTS, rng)
                window.inner.traits[:, 5:] *= self.colour
                yield site.name, window
        for seed in range(_SCENES, _SCENES + 16) if self.generated and self._bit("ground") else ():
            site = self._scene(seed)  # for the classes that real sites seldom have
            window = _window(site, site.anchor(rng, balance=0.1), 1.0, 3 * _POINTS, rng)
            yield "generated", self._varied(window, rng)

    @cached_property
    def _chances(self) -> np.ndarray:
        """A site counts by a low power of its size, so that no large one drowns the rest."""
        weights = np.array([site.weight * site.labels()[1].sum() ** 0.35 for site in self.training])
        return weights / weights.sum()

    def _bit(self, name: str) -> int:
        return sum(1 << index for index, entry in enumerate(self.classes) if entry.name == name)

    def _generated(self, rng: Rng) -> Site:
        return self._scene(int(rng.integers(_SCENES)))

    def _scene(self, seed: int) -> Site:
        """A room if the classes have a ceiling, and else a town. Each is made on first use."""
        if seed not in self._scenes:
            rng = np.random.default_rng(seed)
            points, traits, classes, names = _room(rng) if self._bit("ceiling") else _town(rng)
            site = Site(f"generated {seed}", self.training[0].spool)
            site.add(Points(points / self.voxel, traits, np.array([self._bit(name) for name in names])[classes]), rng)
            self._scenes[seed] = site.measure()
        return self._scenes[seed]

    def _rebuild(self, window: Window, density: float, rng: Rng) -> None:
        """Give real land what the surveys lack."""
        chance = rng.random()
        if chance < 0.25:
            self._paste(window, density, rng)
        elif chance < 0.35:
            self._level(window, rng)
        if self._bit("noise") and rng.random() < (0.6 if 0.25 <= chance < 0.35 else 0.2):
            window.inner, window.around = (self._with_strays(part, rng) for part in (window.inner, window.around))

    def _level(self, window: Window, rng: Rng) -> None:
        """Make it a bare plain, which is ground: neither water, nor a roof that fills the view."""
        ground, rough = window.inner[window.inner.allowed == self._bit("ground")], log_uniform(rng, 0.008, 0.06)
        if len(ground) < len(window.inner) / 3 or (window.inner.allowed == self._bit("water")).any():
            return

        def levelled(part: Points) -> Points:
            spots = part.points[(part.traits[:, 2] == 0) | (part.allowed == self._bit("ground")), :2]
            like = ground[rng.integers(len(ground), size=len(spots))]
            like.traits[:, 0] = (like.traits[:, 0] - ground.traits[:, 0].mean()) * contrast
            like.traits[:, 3:5] = 0
            return Points(np.c_[spots, rng.normal(size=len(spots)) * rough / self.voxel], like.traits, like.allowed)

        contrast = rng.uniform(0.2, 1)
        window.inner, window.around = levelled(window.inner), levelled(window.around)

    def _with_strays(self, part: Points, rng: Rng) -> Points:
        ground = part[part.allowed == self._bit("ground")]
        strays = ground[rng.integers(max(len(ground), 1), size=min(int(rng.integers(5)), len(ground)))]
        for point in strays.points:
            point[2] += (-log_uniform(rng, 2, 500) if rng.random() < 0.75 else log_uniform(rng, 80, 2000)) / self.voxel
        strays.allowed[:] = self._bit("noise")
        return part + strays

    def _paste(self, window: Window, density: float, rng: Rng) -> None:
        """Put generated wires or buildings on real land, so that neither is known by its surroundings."""
        name, town, ground = str(rng.choice(["wire", "building"])), self._generated(rng), self._bit("ground")
        if self._bit(name) not in town.anchors or town.density < density / 3:
            return
        made = town.window(rng.choice(town.anchors[self._bit(name)]), window.reach, min(1, density / town.density))
        real, things = window.inner, made[made.allowed == self._bit(name)]
        floors = [points.points[points.allowed == ground, 2] for points in (real, made)]
        if not len(things) or min(map(len, floors)) < 30 or (real.allowed == self._bit("water")).any():
            return
        things.points[:, 2] += np.median(floors[0]) - np.median(floors[1])
        things.traits[:, :2] *= real.traits[0, 1]
        things.traits[:, 2:5] *= real.traits[0, 4]
        if name == "wire" and np.percentile(things.points[:, 2], 10) > np.percentile(real.points[:, 2], 93):
            window.inner = real + things
        elif name == "building" and max(np.std(floor) for floor in floors) * self.voxel < 0.7:
            size = max(1.0, 1.6 / density**0.5)
            spots = [np.floor(points.points[:, :2] / size) @ [4096, 1] for points in (real, things)]
            window.inner = real[~np.isin(*spots)] + things

    def _varied(self, window: Window, rng: Rng) -> Window:
        turn = turn_about_z(rng.uniform(0, 7)) * [1, rng.choice([-1, 1]), 1] * rng.uniform(0.88, 1.14)
        turn[:, 2] *= rng.uniform(0.92, 1.1)
        outdoors = self._bit("ground") and not (window.inner.allowed == self._bit("water")).any()
        turn[:2, 2] = rng.normal(size=2) * (rng.choice([0, 0.04, 0.2], p=(0.55, 0.3, 0.15)) if outdoors else 0.002)
        bare, last_only = rng.random() < 0.22, rng.random() < 0.06
        known = [
            not bare and rng.random() < 0.78,
            not bare and not last_only and rng.random() < 0.9,
            self.colour and rng.random() < 0.75,
        ]
        gain = (
            np.repeat(known, (2, 3, 4)) * np.r_[rng.uniform(0.6, 1.4), np.ones(4), np.full(3, rng.uniform(0.7, 1.2)), 1]
        )
        tint, shift, jitter = (
            rng.normal(size=4) * (0.3, 0.1, 0.1, 0.1) + np.r_[0, [rng.normal() * 0.3] * 3],
            rng.uniform(0, 64, 3),
            rng.choice([0, rng.uniform(0, 0.08)]),
        )

        # Water is dark under most scanners, but as bright as land or brighter under some: that cannot decide.
        water, glitter = self._bit("water"), log_uniform(rng, 0.1, 0.8)
        glare = tint[0] + rng.uniform(-0.8, 0.9) if water and rng.random() < 0.6 else None

        def vary(points: Points) -> Points:
            points = (
                points[points.traits[:, 2] == 0]
                if last_only and (points.allowed[points.traits[:, 2] == 0] > 0).any()
                else points
            )
            traits = points.traits.copy()
            traits[:, 0] += tint[0] * traits[:, 1]
            if glare is not None:
                wet = (points.allowed == water) & (traits[:, 1] > 0)
                traits[wet, 0] = glare + rng.normal(size=wet.sum()) * glitter
            traits[:, 5:8] += tint[1:] * traits[:, 8:]
            moved = points.points @ turn + shift
            moved[:, 2] += rng.normal(size=len(points)) * jitter
            return Points(moved, traits * gain.astype(np.float32), points.allowed)

        return Window(vary(window.inner), vary(window.around), window.around_weight, window.reach)


def _window(site: Site, anchor: np.ndarray, share: float, points: int, rng: Rng) -> Window:
    growth = (points / _POINTS) ** 0.5
    reach = float(np.clip((points / (site.density * share)) ** 0.5 / 2, _REACH[0] * growth, _REACH[1] * growth))
    share = min(share, _MOST_POINTS * growth**2 / (site.density * 4 * reach**2))
    centre = anchor + np.r_[rng.uniform(-0.6, 0.6, 2) * reach, 0]
    thin = min(share, _AROUND_DENSITY / site.density)
    around = site.window(centre, reach + _AROUND * rng.choice([0.1, 1], p=(0.15, 0.85)), thin)
    return Window(
        site.window(centre, reach, share), around[np.abs(around.points[:, :2]).max(1) >= reach], share / thin, reach
    )


def _town(rng: Rng) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
    density = log_uniform(rng, 0.2, 100) if rng.random() < 0.2 else log_uniform(rng, 0.6, 25)
    survey = fly(random_town(rng, float(np.clip((2e5 / density) ** 0.5, 90, 280))), density, rng)
    raw = np.zeros(len(survey.points), RAW)
    raw["intensity"], raw["returns"] = survey.intensity, survey.returns
    return survey.points, Calibration.of(raw[::7]).apply(raw), survey.classes, [entry.name for entry in AERIAL]


def _room(rng: Rng) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
    points, classes = scan_room(rng)
    return points, Calibration().apply(np.zeros(len(points), RAW)), classes, S3DIS
