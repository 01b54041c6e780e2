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
from .rebuilding import Rebuilder
from .sites import Points, Site, Window

Rng = np.random.Generator
_POINTS, _MOST_POINTS = 3500, 12_000  # in a window
_REACH = (20, 110)  # least and most of a window, in voxels
_AROUND = 110  # how much farther its surroundings reach
_THINNEST, _AROUND_DENSITY = 0.06, 0.35  # points per square voxel
_SCENES = 280  # generated ones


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
        for site in (self.validation * 12)[:12] if self.generated and self._bit("water") else ():
            window = _window(site, site.anchor(rng, balance=1), 1.0, 3 * _POINTS, rng)
            self._rebuilder.flood(window, rng)
            yield "flooded", self._varied(window, rng)

    @cached_property
    def _chances(self) -> np.ndarray:
        """A site counts by a low power of its size, so that no large one drowns the rest."""
        weights = np.array([site.weight * site.labels()[1].sum() ** 0.35 for site in self.training])
        return weights / weights.sum()

    @cached_property
    def _rebuilder(self) -> Rebuilder:
        return Rebuilder(self._bit, self.voxel)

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
        chance = rng.random()
        if chance < 0.22:
            self._rebuilder.paste(window, self._generated(rng), density, rng)
        elif chance < 0.3:
            self._rebuilder.level(window, rng)
        elif chance < 0.42:
            self._rebuilder.flood(window, rng)
        if rng.random() < (0.6 if 0.22 <= chance < 0.3 else 0.2):
            self._rebuilder.add_strays(window, rng)

    def _varied(self, window: Window, rng: Rng) -> Window:
        turn = turn_about_z(rng.uniform(0, 7)) * [1, rng.choice([-1, 1]), 1] * rng.uniform(0.88, 1.14)
        turn[:, 2] *= rng.uniform(0.92, 1.1)
        water = self._bit("water")
        has_water = bool(water) and any((part.allowed == water).any() for part in (window.inner, window.around))
        outdoors = self._bit("ground") and not has_water
        turn[:2, 2] = rng.normal(size=2) * (rng.choice([0, 0.04, 0.2], p=(0.55, 0.3, 0.15)) if outdoors else 0.002)
        bare, last_only = rng.random() < 0.22, rng.random() < 0.06
        known = [
            not bare and rng.random() < 0.78,
            not bare and not last_only and rng.random() < 0.9,
            self.colour and rng.random() < 0.75,
        ]
        contrast = log_uniform(rng, 0.35, 1.7)
        gain = np.repeat(known, (2, 3, 4)) * np.r_[contrast, np.ones(4), np.full(3, rng.uniform(0.7, 1.2)), 1]
        tint, shift, jitter = (
            rng.normal(size=4) * (0.3, 0.1, 0.1, 0.1) + np.r_[0, [rng.normal() * 0.3] * 3],
            rng.uniform(0, 64, 3),
            rng.choice([0, rng.uniform(0, 0.08)]),
        )

        # Water is dark under most scanners, but as bright as land or brighter under some: that cannot decide.
        glitter = log_uniform(rng, 0.1, 0.8)
        glare = tint[0] + rng.uniform(-0.8, 0.9) if has_water and rng.random() < 0.5 else None
        if rng.random() < (0.25 if has_water else 0.06):  # in a file that is mostly dark, this land is bright
            tint[0] += rng.uniform(0.4, 1.6)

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
