"""Class training data: windows drawn from labelled sites and generated ones, then varied."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np

from ..classes import Class
from ..cloud import is_finite
from ..columns import Attribute
from ..errors import EdgesegError
from ..geometry.overview import OVERVIEW
from ..io.datasets import open_labelled
from ..io.model_file import Scene
from ..io.spool import Spool
from ..semantic.attributes import RAW, Calibration, raw_attributes
from ..semantic.classes_file import Scheme
from ..synthetic.labels import class_for
from ..synthetic.part import log_uniform
from .augment.corridor import add_corridor
from .augment.drone import as_photogrammetry, tear
from .augment.rooms import as_phone_mesh, back_to_back, stack, without_top
from .augment.sensor import varied
from .augment.terrain import TerrainAugmenter
from .augment.variety import repaint, reshape
from .generated import GENERATORS, Generated, open_land
from .sites import Points, Site, Window
from .task import Draw

Rng = np.random.Generator
_POINTS = 3500  # in a window
_MOST_POINTS = 24_000
# Of a window, in voxels. That of a street must hold a lorry, and the front of a house behind it.
_LEAST_REACH = {"any": 20, "airborne": 20, "street": 28, "interior": 20}
_MOST_REACH = 110
_AROUND = 110  # how much farther its surroundings reach
_THINNEST = 0.025  # points per square voxel
_AROUND_DENSITY = 0.35  # of the surroundings, likewise
_SCENES = 48  # generated ones that are drawn from at a time
_FIRST_SCENES = 6  # and at the start
_USES = 40  # windows from a generated scene, after which a new one replaces the oldest
_HELD_SCENES = range(280, 296)  # the seeds of those to validate on
_MOST_ATTEMPTS = 20
_RARE = 0.14  # of the windows, for which every class is as likely as any other to be in the middle
_FEWEST = 50  # points of that class at the site
_OPEN_LAND = 0.3  # of the generated share, added as windows of fields, quarries and giant halls
_WIDE_DENSITY = 0.08  # points per square voxel around those
_TORN = 0.2  # of the windows, which get a border or holes
_BY_CAMERA = 0.22  # of the LiDAR windows that are dense enough, which become photogrammetry
_CORRIDOR = 0.16  # of the windows with their own land, which get a power line
_DENSE_ENOUGH = 1.5  # points per square voxel
_ROOM_CHANGES = {"none": 0.38, "adjoin": 0.28, "stack": 0.12, "no top": 0.22}
_BY_PHONE = 0.3  # of the real rooms' windows
_CHANGES = {
    "none": 0.34,
    "paste": 0.16,
    "steepen": 0.18,
    "span": 0.13,
    "flood": 0.08,
    "drain": 0.06,
    "level": 0.05,
}


def read_sites(
    paths: list[Path], scheme: Scheme, classes: list[Class], voxel: float, spool: Spool
) -> list[Site]:
    sites: dict[str, Site] = {}
    rng = np.random.default_rng(0)
    for path in paths:
        meanings = scheme.meanings(path)
        source = open_labelled(path)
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
            allowed = meanings.allowed(codes, classes)
            withheld = cloud.get("withheld")
            usable = (
                (allowed >= 0)
                & is_finite(cloud.points)
                & (True if withheld is None else withheld == 0)
            )
            if not index and usable.any():
                first = cloud.points[usable][0]
                georeference = georeference.about(first).true_to_scale(first)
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
    # Generated data only keeps what the model knew, and is no part of the score.
    rehearsing: bool = False
    intensity: bool = True
    _scenes: dict[tuple[int, ...], Site] = field(default_factory=dict)  # by their seeds
    _seeds: list[tuple[int, ...]] = field(default_factory=lambda: [(0, 0, 1)])  # see `at`

    def at(self, draw: Draw, windows: int) -> ClassData:
        """With the generated scenes of this stage of a run, whose batches have so many windows."""
        end = _FIRST_SCENES + int(draw.number * windows * self.generated / _USES)
        data = copy.copy(self)
        data._seeds = [(draw.seed, draw.stream, 1 + n) for n in range(max(end - _SCENES, 0), end)]
        for seed in self._scenes.copy().keys() - data._seeds:
            if seed[-1] < end:  # another thread may be ahead
                self._scenes.pop(seed, None)
        return data

    def site(self, rng: Rng) -> Site:
        return self.training[rng.choice(len(self.training), p=self._chances)]

    def real_or_generated_site(self, rng: Rng) -> Site:
        is_made = self.generated > 0 and rng.random() < self.generated
        site = self._generated(rng) if is_made else None
        return site if site and site.labels()[0] else self.site(rng)

    def draw(self, rng: Rng) -> Window:
        is_land = self.generated > 0 and self.scene == "airborne"
        if is_land and rng.random() < _OPEN_LAND * self.generated:
            return self._varied(self._open_land(rng), rng)
        for attempt in count():
            # The scenes at hand may all lack the model's classes.
            made = rng.random() < self.generated and attempt < _MOST_ATTEMPTS
            rare = rng.random() < _RARE
            label = 1 << int(rng.integers(len(self.classes))) if rare else None
            site, anchor = self._spot(rng, made, label)
            if anchor is None:
                continue
            thinnest = np.clip(
                _THINNEST / site.density, 0.004 if self.scene == "airborne" else 0.05, 1
            )
            is_whole = rng.random() < (0.75 if made else 0.6)
            share = 1.0 if is_whole else log_uniform(rng, thinnest, 1)
            window = _window(site, anchor, share, _POINTS, self._reach, rng)
            if not (window.inner.allowed > 0).any():
                continue
            if is_land:
                self._rebuild(window, site.density * share, made or rare, rng)
            elif self.generated and self.scene == "interior" and not made:
                window = self._in_a_building(window, site, share, rng)
                if rng.random() < _BY_PHONE and len(window.inner) > 200:
                    as_phone_mesh(window, self.voxel, rng)
            if self.generated and self.scene in ("street", "interior"):
                reshape(window, rng)
                repaint(window, rng)
            if self.generated and rng.random() < _TORN:
                tear(window, rng)
            if (window.inner.allowed > 0).any():  # rebuilding can remove the labelled points
                break
        return self._varied(window, rng)

    def _spot(self, rng: Rng, made: bool, label: int | None) -> tuple[Site, np.ndarray | None]:
        """A site and a point of it, with this label if one is asked for. None if none was found."""
        for _ in range(12):
            site = self._generated(rng) if made else self.site(rng)
            if label is None and site.labels()[0]:
                return site, site.anchor(rng, balance=0.8 if self.scene == "interior" else 0.45)
            if label in site.anchors and site.counts[label] >= _FEWEST:
                return site, rng.choice(site.anchors[label])
        return site, None

    def held_out(self) -> Iterator[tuple[str, Window]]:
        rng = np.random.default_rng(0)
        for site in self.validation[:24]:
            for _ in range(
                min(max(2, 24 // len(self.validation)), 1 + site.counts.total() // (10 * _POINTS))
            ):
                window = _window(
                    site, site.anchor(rng, balance=0.5), 1.0, 10 * _POINTS, self._reach, rng
                )
                window.inner.attributes[:, Attribute.OF_COLOUR] *= self.colour
                yield site.name, window
        if self.rehearsing or not (self.generated and self.scene == "airborne"):
            return
        for seed in _HELD_SCENES:
            site = self._new_scene((seed,))  # for the classes that real sites seldom have
            for _ in range(4 if site.labels()[0] else 0):
                yield (
                    "generated",
                    self._varied(
                        _window(
                            site, site.anchor(rng, balance=0.1), 1.0, _POINTS, self._reach, rng
                        ),
                        rng,
                    ),
                )
        # Many small windows, since a bridge or a lake is missed or found as a whole.
        augmenter = self._augmenter
        for name, change, windows in (
            ("flooded", augmenter.flood, 40),
            ("level", augmenter.level, 25),
            ("bridged", augmenter.span, 100),
            ("steep", augmenter.steepen, 50),
        ):
            for site in (self.validation * windows)[:windows]:
                share = (
                    min(log_uniform(rng, 0.03, 0.4) / site.density, 1) if name == "steep" else 1.0
                )
                window = _window(
                    site, site.anchor(rng, balance=1), share, _POINTS, self._reach, rng
                )
                if len(window.inner):
                    change(window, rng)
                    yield name, self._varied(window, rng)

    @property
    def _reach(self) -> float:
        return _LEAST_REACH[self.scene]

    @cached_property
    def _chances(self) -> np.ndarray:
        """A site counts by a low power of its size, so that no large one drowns the rest."""
        weights = np.array([site.weight * site.labels()[1].sum() ** 0.35 for site in self.training])
        return weights / weights.sum()

    @cached_property
    def _augmenter(self) -> TerrainAugmenter:
        return TerrainAugmenter(self._bit, self.voxel)

    def _bit(self, name: str) -> int:
        """Of the class that takes what generated scenes call `name`, or 0."""
        index = class_for(name, self.classes)
        return 0 if index is None else 1 << index

    def _generated(self, rng: Rng) -> Site:
        """Each is made on first use."""
        seed = self._seeds[rng.integers(len(self._seeds))]
        return self._scenes.get(seed) or self._scenes.setdefault(seed, self._new_scene(seed))

    def _new_scene(self, seed: tuple[int, ...]) -> Site:
        rng = np.random.default_rng(seed)
        site = Site("generated", Spool(1 << 30))
        site.add(self._as_points(GENERATORS[self.scene](rng)), rng)
        return site.measure()

    def _as_points(self, scene: Generated) -> Points:
        bits = np.array([sum(set(map(self._bit, names.split("|")))) for names in scene.names])
        return Points(scene.points / self.voxel, scene.attributes, bits[scene.classes])

    def _open_land(self, rng: Rng) -> Window:
        """With all the surroundings that the network is ever shown."""
        density = log_uniform(rng, 0.1, 12)
        reach = float(np.clip((_POINTS / density) ** 0.5 / 2, self._reach, _MOST_REACH))
        thin = min(density, _WIDE_DENSITY)
        inner = rng.uniform(-reach, reach, (int(4 * reach**2 * density), 2))
        far = reach + OVERVIEW * rng.uniform(0.9, 1)
        around = rng.uniform(-far, far, (int(4 * far**2 * thin), 2))
        spots = np.concatenate([inner, around[np.abs(around).max(1) > reach]])
        points = self._as_points(open_land(spots * self.voxel, rng))
        is_inner = np.arange(len(points)) < len(inner)
        return Window(points[is_inner], points[~is_inner], density / thin, reach)

    def _rebuild(self, window: Window, density: float, keep_land: bool, rng: Rng) -> None:
        """Change the land and what stands on it, then the sensor, then add false points."""
        augmenter = self._augmenter
        change = "none" if keep_land else rng.choice(list(_CHANGES), p=list(_CHANGES.values()))
        if change == "paste":
            donor = self._generated(rng) if rng.random() < 0.5 else self.site(rng)
            augmenter.paste(window, donor, density, rng)
        elif change in ("flood", "drain"):
            augmenter.flood(window, rng, dry=change == "drain")
        elif change != "none":
            {"level": augmenter.level, "steepen": augmenter.steepen, "span": augmenter.span}[
                change
            ](window, rng)
        has_returns = window.inner.attributes[:, Attribute.HAS_RETURNS].any()
        if has_returns and density > _DENSE_ENOUGH and rng.random() < _BY_CAMERA:
            as_photogrammetry(window, self._bit, self.voxel, rng)
        elif change in ("none", "steepen") and rng.random() < _CORRIDOR:
            add_corridor(window, self._bit, self.voxel, rng)
        if rng.random() < (0.6 if change == "level" else 0.2):
            augmenter.add_strays(window, rng)
        if density > _DENSE_ENOUGH and rng.random() < 0.08:
            augmenter.add_specks(window, rng)

    def _in_a_building(self, window: Window, room: Site, share: float, rng: Rng) -> Window:
        """A real room with another behind its wall, or over its ceiling, or as a phone sees it."""

        def window_at(site: Site, centre: np.ndarray) -> Window:
            return _window_at(site, centre, window.reach, share, _AROUND)

        change = rng.choice(list(_ROOM_CHANGES), p=list(_ROOM_CHANGES.values()))
        other = self.site(rng)
        if change == "adjoin":
            return back_to_back([room, other], self._bit, window_at, self.voxel, rng) or window
        if change == "stack":
            return stack(window, window_at(other, other.anchor(rng, 1)), self._bit, self.voxel, rng)
        if change == "no top":
            without_top(window, self._bit, self.voxel, rng)
        return window

    def _varied(self, window: Window, rng: Rng) -> Window:
        if self.scene == "airborne":
            ground = self._bit("ground")
            water = self._bit("water")
        else:
            ground = water = 0
        window = varied(window, rng, ground, water, self.colour, self.intensity)
        if not window.inner.attributes[:, Attribute.HAS_COLOUR].any():
            # Nothing else shows a flat board, and guessing would put boards on bare walls.
            allowed = window.inner.allowed
            window.inner.allowed = allowed | self._bit("wall") * (allowed & self._bit("board") > 0)
        return window


def _window(
    site: Site, anchor: np.ndarray, share: float, points: int, least_reach: float, rng: Rng
) -> Window:
    """About `points` points near the anchor, or more where the site is dense."""
    growth = (points / _POINTS) ** 0.5
    reach = (points / (site.density * share)) ** 0.5 / 2
    reach = float(np.clip(reach, least_reach * growth, _MOST_REACH * growth))
    share = min(share, _MOST_POINTS * growth**2 / (site.density * 4 * reach**2))
    centre = anchor + np.r_[rng.uniform(-0.6, 0.6, 2) * reach, 0]
    return _window_at(site, centre, reach, share, _AROUND * rng.choice([0.1, 1], p=(0.15, 0.85)))


def _window_at(site: Site, centre: np.ndarray, reach: float, share: float, around: float) -> Window:
    thin = min(share, _AROUND_DENSITY / site.density)
    far = site.window(centre, reach + around, thin)
    far = far[np.abs(far.points[:, :2]).max(1) >= reach]
    return Window(site.window(centre, reach, share), far, share / thin, reach)
