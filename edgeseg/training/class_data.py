"""Class training data: windows drawn from labelled sites and generated ones, then varied."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from ..classes import AERIAL, S3DIS, Class
from ..cloud import is_finite
from ..columns import Attribute
from ..errors import EdgesegError
from ..io.datasets import open_labelled
from ..io.model_file import Scene
from ..io.spool import Spool
from ..semantic.attributes import RAW, Calibration, raw_attributes
from ..semantic.classes_file import Scheme
from ..synthetic.flight import fly
from ..synthetic.part import log_uniform
from ..synthetic.rooms import scan_room
from ..synthetic.town import random_town
from .augment.sensor import varied
from .augment.terrain import TerrainAugmenter
from .sites import Points, Site, Window

Rng = np.random.Generator
_POINTS, _MOST_POINTS = 3500, 12_000  # in a window
_REACH = (20, 110)  # least and most of a window, in voxels
_AROUND = 110  # how much farther its surroundings reach
_THINNEST, _AROUND_DENSITY = 0.025, 0.35  # points per square voxel
SCENES, _HELD_SCENES = 280, 16  # generated ones: at most to train on, and to validate on
_RARE = 0.14  # of the windows, for which every class is as likely as any other to be in the middle
_FEWEST = 50  # points of that class at the site
_CHANGES = {
    "none": 0.3,
    "paste": 0.1,
    "steepen": 0.23,
    "span": 0.16,
    "flood": 0.08,
    "drain": 0.06,
    "level": 0.07,
}


def read_sites(
    paths: list[Path], scheme: Scheme, classes: list[Class], voxel: float, spool: Spool
) -> list[Site]:
    sites: dict[str, Site] = {}
    rng = np.random.default_rng(0)
    for path in paths:
        meanings, source = scheme.meanings(path), open_labelled(path)
        name = meanings.site or str(path)
        site = sites.setdefault(name, Site(name, spool, meanings.weight))
        step = max(1, source.count // 100_000)
        calibration = Calibration.of(
            np.concatenate(
                [
                    np.empty(0, RAW),
                    *(raw_attributes(source, cloud)[::step] for cloud in source.batches()),
                ]
            )
        )
        georeference = source.georeference.in_units(meanings.units)
        for index, cloud in enumerate(source.batches()):
            if (codes := cloud.codes()) is None:
                raise EdgesegError(
                    f"{path} has no classes to learn from. They go in a field named classification."
                )
            allowed, withheld = meanings.allowed(codes, classes), cloud.get("withheld")
            usable = (
                (allowed >= 0)
                & is_finite(cloud.points)
                & (True if withheld is None else withheld == 0)
            )
            georeference = (
                georeference
                if index or not usable.any()
                else georeference.about(cloud.points[usable][0])
            )
            attributes = calibration.apply(raw_attributes(source, cloud)[usable])
            site.add(
                Points(
                    georeference.to_metres(cloud.points[usable]) / voxel,
                    attributes,
                    allowed[usable],
                ),
                rng,
            )
    return [site.measure() for site in sites.values() if site.labels()[0]]


@dataclass
class ClassData:
    training: list[Site]
    validation: list[Site]
    classes: list[Class]
    scene: Scene
    voxel: float
    colour: bool
    generated: float  # the share of windows from generated towns or rooms
    scenes: int = SCENES
    # Generated data only keeps what the model knew, and is no part of the score.
    rehearsing: bool = False
    intensity: bool = True
    seed: int = 0  # of the generated scenes that are trained on
    _scenes: dict[int, Site] = field(default_factory=dict)

    def site(self, rng: Rng) -> Site:
        return self.training[rng.choice(len(self.training), p=self._chances)]

    def draw(self, rng: Rng) -> Window:
        while True:
            made, rare = rng.random() < self.generated, rng.random() < _RARE
            site, anchor = self._spot(
                rng, made, 1 << int(rng.integers(len(self.classes))) if rare else None
            )
            if anchor is None:
                continue
            thinnest = np.clip(
                _THINNEST / site.density, 0.004 if self.scene == "airborne" else 0.02, 1
            )
            share = (
                1.0 if rng.random() < (0.75 if made else 0.55) else log_uniform(rng, thinnest, 1)
            )
            window = _window(site, anchor, share, _POINTS, rng)
            if not (window.inner.allowed > 0).any():
                continue
            if self.generated and self.scene == "airborne" and not (made or rare):
                self._rebuild(window, site.density * share, rng)
            if (window.inner.allowed > 0).any():  # rebuilding can remove the labelled points
                return self._varied(window, rng)

    def _spot(self, rng: Rng, made: bool, label: int | None) -> tuple[Site, np.ndarray | None]:
        """A site and a point of it, with this label if one is asked for. None if none was found."""
        for _ in range(12):
            site = self._generated(rng) if made else self.site(rng)
            if label is None and site.labels()[0]:
                return site, site.anchor(rng, balance=0.45)
            if label in site.anchors and site.counts[label] >= _FEWEST:
                return site, rng.choice(site.anchors[label])
        return site, None

    def held_out(self) -> Iterator[tuple[str, Window]]:
        rng = np.random.default_rng(0)
        for site in self.validation[:24]:
            for _ in range(
                min(max(2, 24 // len(self.validation)), 1 + site.counts.total() // (10 * _POINTS))
            ):
                window = _window(site, site.anchor(rng, balance=0.5), 1.0, 10 * _POINTS, rng)
                window.inner.attributes[:, Attribute.OF_COLOUR] *= self.colour
                yield site.name, window
        if self.rehearsing or not (self.generated and self.scene == "airborne"):
            return
        for seed in range(SCENES, SCENES + _HELD_SCENES):
            site = self._scene(seed)  # for the classes that real sites seldom have
            for _ in range(4):
                yield (
                    "generated",
                    self._varied(
                        _window(site, site.anchor(rng, balance=0.1), 1.0, _POINTS, rng), rng
                    ),
                )
        # Many small windows, since a bridge or a lake is missed or found as a whole.
        augmenter = self._augmenter
        for name, change, count in (
            ("flooded", augmenter.flood, 40),
            ("level", augmenter.level, 25),
            ("bridged", augmenter.span, 100),
            ("steep", augmenter.steepen, 50),
        ):
            for site in (self.validation * count)[:count]:
                share = (
                    min(log_uniform(rng, 0.03, 0.4) / site.density, 1) if name == "steep" else 1.0
                )
                window = _window(site, site.anchor(rng, balance=1), share, _POINTS, rng)
                if len(window.inner):
                    change(window, rng)
                    yield name, self._varied(window, rng)

    @cached_property
    def _chances(self) -> np.ndarray:
        """A site counts by a low power of its size, so that no large one drowns the rest."""
        weights = np.array([site.weight * site.labels()[1].sum() ** 0.35 for site in self.training])
        return weights / weights.sum()

    @cached_property
    def _augmenter(self) -> TerrainAugmenter:
        return TerrainAugmenter(self._bit, self.voxel)

    def _bit(self, name: str) -> int:
        """Of the class that takes what generated scenes call `name`: by its name, or else by its
        role.
        """
        named = [index for index, entry in enumerate(self.classes) if entry.name == name]
        in_role = [index for index, entry in enumerate(self.classes) if entry.role == name]
        return sum(1 << index for index in (named or in_role)[:1])

    def _generated(self, rng: Rng) -> Site:
        return self._scene((1 + self.seed) * SCENES + _HELD_SCENES + int(rng.integers(self.scenes)))

    def _scene(self, seed: int) -> Site:
        """A room or a town. Each is made on first use."""
        if seed not in self._scenes:
            rng = np.random.default_rng(seed)
            points, attributes, classes, names = (
                _room(rng) if self.scene == "interior" else _town(rng)
            )
            site = Site(f"generated {seed}", self.training[0].spool)
            site.add(
                Points(
                    points / self.voxel,
                    attributes,
                    np.array([self._bit(name) for name in names])[classes],
                ),
                rng,
            )
            self._scenes[seed] = site.measure()
        return self._scenes[seed]

    def _rebuild(self, window: Window, density: float, rng: Rng) -> None:
        augmenter = self._augmenter
        change = rng.choice(list(_CHANGES), p=list(_CHANGES.values()))
        if change == "paste":
            augmenter.paste(window, self._generated(rng), density, rng)
        elif change in ("flood", "drain"):
            augmenter.flood(window, rng, dry=change == "drain")
        elif change != "none":
            {"level": augmenter.level, "steepen": augmenter.steepen, "span": augmenter.span}[
                change
            ](window, rng)
        if rng.random() < (0.6 if change == "level" else 0.2):
            augmenter.add_strays(window, rng)

    def _varied(self, window: Window, rng: Rng) -> Window:
        return varied(
            window, rng, self._bit("ground"), self._bit("water"), self.colour, self.intensity
        )


def _window(site: Site, anchor: np.ndarray, share: float, points: int, rng: Rng) -> Window:
    growth = (points / _POINTS) ** 0.5
    reach = float(
        np.clip(
            (points / (site.density * share)) ** 0.5 / 2, _REACH[0] * growth, _REACH[1] * growth
        )
    )
    share = min(share, _MOST_POINTS * growth**2 / (site.density * 4 * reach**2))
    centre = anchor + np.r_[rng.uniform(-0.6, 0.6, 2) * reach, 0]
    thin = min(share, _AROUND_DENSITY / site.density)
    around = site.window(centre, reach + _AROUND * rng.choice([0.1, 1], p=(0.15, 0.85)), thin)
    return Window(
        site.window(centre, reach, share),
        around[np.abs(around.points[:, :2]).max(1) >= reach],
        share / thin,
        reach,
    )


def _town(rng: Rng) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
    density = log_uniform(rng, 0.12, 100) if rng.random() < 0.25 else log_uniform(rng, 0.6, 25)
    survey = fly(random_town(rng, float(np.clip((2e5 / density) ** 0.5, 90, 280))), density, rng)
    raw = np.zeros(len(survey.points), RAW)
    raw["intensity"], raw["returns"] = survey.intensity, survey.returns
    return (
        survey.points,
        Calibration.of(raw[::7]).apply(raw),
        survey.classes,
        [entry.name for entry in AERIAL],
    )


def _room(rng: Rng) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
    points, classes = scan_room(rng)
    return points, Calibration().apply(np.zeros(len(points), RAW)), classes, S3DIS
