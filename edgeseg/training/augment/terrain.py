"""Moving real land, with all that stands on it, into the shapes that the surveys lack. Lengths are
in metres.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from ...columns import Attribute
from ...synthetic.part import log_uniform, rotation_about_z, undulation
from ..sites import Points, Window
from .objects import ObjectAugmenter, plane_through

Rng = np.random.Generator


@dataclass
class Crossing:
    """A road over a valley or another road. `along` runs with it, from the middle of the span."""

    centre: np.ndarray  # (3,) on the road
    axes: np.ndarray  # (2, 2) along and across
    span: float
    width: float
    skew: float
    bend: float
    grade: float
    crest: float
    camber: float  # the fall from its middle to both sides
    bank: float  # the rise across it

    def place(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """How far along and how far beside the road, how far into the valley, and the road's height
        there.
        """
        along, across = self.axes @ (points[:, :2] - self.centre[:2]).T
        aside = across - self.bend * along**2
        beside = np.abs(aside) - self.width / 2
        on = aside.clip(-self.width / 2, self.width / 2)
        inward = self.span / 2 - np.abs(along + self.skew * across)
        arch = (
            self.crest * (1 - (2 * along / self.span) ** 2).clip(-2)
            + self.bank * on
            - self.camber * np.abs(on)
        )
        return along, beside, inward, self.centre[2] + self.grade * along + arch


class TerrainAugmenter(ObjectAugmenter):
    def steepen(self, window: Window, rng: Rng) -> None:
        """Bend it into a mountainside, with ridges, terraces or a quarry's benches. Buildings stay
        upright.
        """
        points = window.inner + window.around
        if any(
            self.bit(name) and (points.allowed == self.bit(name)).any()
            for name in ("water", "bridge", "wire")
        ):
            return
        spots = points.points[:, :2] * self.voxel
        slope = log_uniform(rng, 0.08, 0.7)
        rise = spots @ rng.normal(size=2) * slope * 0.6
        for wavelength in (log_uniform(rng, 60, 200), log_uniform(rng, 15, 50)):
            hills = (
                undulation(rng, 4.4 / wavelength)(spots) * wavelength * slope * rng.uniform(0, 0.16)
            )
            rise += np.abs(hills) * rng.choice([-1, 1]) if rng.random() < 0.3 else hills
        if rng.random() < 0.5:
            step = log_uniform(rng, 1.5, 14)
            wall = log_uniform(rng, 0.04, 0.4)
            stairs = (rise // step + (rise / step % 1 / wall).clip(0, 1)) * step
            rise += (stairs - rise) * min(rng.uniform(0.5, 1.5), 1)
        built = (points.allowed == self.bit("building")) & (self.bit("building") > 0)
        if built.any():
            cell = max(1.5, 1.5 * window.reach * self.voxel * 2 / len(window.inner) ** 0.5)
            at = tuple(((spots[built] - spots.min(0)) // cell).astype(int).T)
            plan = np.zeros(np.max(at, axis=1) + 1, bool)
            plan[at] = True
            house = ndimage.label(plan, np.ones((3, 3)))[0][at] - 1
            highest = np.full(house.max() + 1, -np.inf)
            np.maximum.at(highest, house, rise[built])
            rise[built] = np.maximum(
                np.bincount(house, rise[built]) / np.bincount(house), highest - 2.5
            )[house]
        points.points[:, 2] += rise / self.voxel
        window.inner, window.around = _parted(points, len(window.inner))

    def span(self, window: Window, rng: Rng) -> None:
        """Dig a valley or a canal and lay a road across: on a bridge, or on a dam,
        which is ground.
        """
        points = window.inner + window.around
        ground = points[points.allowed == self.bit("ground")]
        built = (window.inner.allowed == self.bit("building")).mean() > 0.08
        if not self.bit("bridge") or built or len(ground) < 300 or self.has_water(window):
            return
        ground.points *= self.voxel
        search = cKDTree(ground.points[:, :2], balanced_tree=False)
        road = _crossing(ground.points, search, window.reach * self.voxel, rng)
        dam = rng.random() < 0.2
        clearance = float(np.clip(road.span * log_uniform(rng, 0.07, 0.45), 1.3, 60))
        lift = rng.choice([0, rng.uniform(0, 1), 1], p=(0.55, 0.3, 0.15)) * min(clearance, 8)
        depth = clearance - lift
        road.centre[2] = road.centre[2] + lift

        metres = points.points * self.voxel
        before = ground.points[search.query(metres[:, :2])[1], 2]
        along, beside, inward, level = road.place(metres)
        inward += undulation(rng, 0.12)(metres) * rng.choice([0, 2.5]) * (beside / 10).clip(0, 1)
        dug = before - depth * (
            inward / min(depth * log_uniform(rng, 0.1, 2.5) + 0.1, road.span / 2)
        ).clip(0, 1)
        fading = ((np.abs(along) - road.span / 2) / (25 + 14 * lift)).clip(0, 1)
        level += (before - level) * fading**2 * (3 - 2 * fading)
        foot = np.maximum(beside, -np.inf if dam else inward * log_uniform(rng, 1, 12)).clip(0)
        room = foot * log_uniform(rng, 0.45, 1.2 if dam else 3) + (foot - 15).clip(0) * 2
        after = np.clip(dug, level - room, level + room)
        rough = rng.normal(size=len(points)) * log_uniform(rng, 0.008, 0.04)
        points.points[:, 2] += (after - before + rough * (after != dug)) / self.voxel

        aloft = (inward > 0) & (level - after > 0.4)
        over = (beside < 0) & (fading < 1)
        # Between two decks.
        gap = aloft & (beside < 1 - road.width / 2) & (road.width > 14 and rng.random() < 0.4)
        paved = over & ~gap & (points.attributes[:, Attribute.NOT_LAST_RETURN] == 0)
        surface = Points(
            points.points,
            ground.attributes[rng.integers(len(ground), size=len(points))],
            points.allowed,
        )[paved]
        surface.points[:, 2] = (level + rough)[paved] / self.voxel
        # Concrete, beside asphalt or ballast.
        verge = (beside[paved] > -rng.uniform(0, 2)) * rng.uniform(-0.5, 1.2)
        surface.attributes[:, Attribute.INTENSITY] = (
            surface.attributes[:, Attribute.INTENSITY] * 0.4 + rng.uniform(-1.1, 0.7) + verge
        ) * surface.attributes[:, Attribute.HAS_INTENSITY]
        surface.attributes[:, Attribute.SEVERAL_RETURNS] = 0
        surface.allowed[:] = np.where(aloft[paved], self.bit("bridge"), self.bit("ground"))
        rail = (
            aloft[paved]
            & (beside[paved] > -0.35)
            & (rng.random(len(surface)) < rng.uniform(-0.2, 1))
        )
        surface.points[rail, 2] += rng.uniform(0.4, 1.2, rail.sum()) / self.voxel
        # Part of a beam goes on past an edge, as at a real roof. Without that, split beams would
        # mean a building.
        split = (
            aloft[paved]
            & (beside[paved] > -rng.uniform(0.1, 0.6))
            & (rng.random(len(surface)) < rng.uniform(0, 1.3))
        )
        surface.attributes[split, Attribute.SPLIT_BEAM] = surface.attributes[
            split, Attribute.HAS_RETURNS, None
        ]

        seen_below = (
            aloft
            & (-beside < (level - after) * rng.uniform(-0.2, 0.4))
            & (rng.random(len(points)) < 0.4)
        )
        overhanging = (beside > -rng.uniform(-3, 3)) & (
            points.points[:, 2] * self.voxel > level + 3.5
        )
        stays = ~over | overhanging | ((seen_below | gap) & (points.allowed == self.bit("ground")))
        inner = np.arange(len(points)) < len(window.inner)
        window.inner, window.around = _parted(points[stays], inner[stays].sum())
        if depth > 1 and rng.random() < 0.5:
            self.flood(
                window, rng, (road.centre[2] - lift - depth * rng.uniform(0.5, 0.9)) / self.voxel
            )
        window.inner = window.inner + surface[inner[paved]]
        window.around = window.around + surface[~inner[paved]]


def _parted(points: Points, first: int) -> tuple[Points, Points]:
    return points[np.arange(first)], points[np.arange(first, len(points))]


def _crossing(ground: np.ndarray, search: cKDTree, reach: float, rng: Rng) -> Crossing:
    """Some part of it is within `reach` of the origin. On a slope, the road follows the contour."""
    near = ground[(np.abs(ground[:, :2]) < reach + 25).all(1)]
    downhill = plane_through(near)[:2] + rng.normal(size=2) * 0.02
    axes = rotation_about_z(np.arctan2(downhill[0], -downhill[1]))[:2, :2]
    span = log_uniform(rng, 7, 130) if rng.random() < 0.7 else rng.uniform(60, 200)
    width = log_uniform(rng, 2.5, 26)
    middle = rng.uniform(-0.5, 0.5, 2) * [span + reach / 2, width + reach / 2] @ axes
    ends = np.median(
        ground[search.query(middle + np.outer([-0.5, 0.5], axes[0]) * span, 9)[1], 2], axis=1
    )
    return Crossing(
        np.r_[middle, ends.mean()],
        axes,
        span,
        width,
        skew=rng.choice([0, rng.uniform(-0.7, 0.7)]),
        bend=rng.choice([0, rng.uniform(-0.003, 0.003)]),
        grade=float(np.clip((ends[1] - ends[0]) / span, -0.07, 0.07)),
        crest=rng.choice([0, rng.uniform(0, 0.015)]) * span,
        camber=rng.choice([0, min(rng.uniform(0, 0.12), 0.9 / width)]),
        bank=rng.choice([0, rng.uniform(-0.07, 0.07)]),
    )
