"""What the judge of scenes knows of a cloud: figures of its shape, as a whole and in patches."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..geometry.knn import nearest
from ..geometry.moments import eigen, moments
from ..geometry.tree import build_tree
from ..geometry.upright import upright
from ..geometry.vectors import lengths

_SAMPLE = 60_000
_WHOLE = 12_000  # points that stand for the cloud
# A long drive or a large building looks like its kind only from close by.
_PATCHES = 3
_PATCH = 2500
_NEIGHBOURS = 12
_IN_COLUMN = 10  # points, on average
_LAYERS = 8
# Metres over the floor or the ground, which part seats, tables, heads, ceilings and roofs.
_HEIGHTS = np.array([0.15, 0.55, 1.0, 1.6, 2.2, 2.8, 3.8, 6.0, 15.0])
_STRAY = 1.6  # times the distance from the middle within which nine points in ten lie


@dataclass(frozen=True)
class _View:
    """Some points, with what does not depend on which way is up."""

    points: np.ndarray  # from their middle, and divided by `size`
    size: float
    normals: np.ndarray
    spreads: np.ndarray  # (3, n) shares of each neighbourhood's variance, smallest first
    spacings: np.ndarray
    weights: np.ndarray  # the share of the surface that each stands for

    @classmethod
    def of(cls, points: np.ndarray) -> _View:
        points = points - np.median(points, axis=0)
        gaps = lengths(points)
        size = float(np.percentile(gaps, 90)) + 1e-30
        tree = build_tree(points[gaps <= _STRAY * size] / size)
        values, normals = eigen(moments(tree.points, nearest(tree, _NEIGHBOURS)))
        variance = values.sum(0) + 1e-14
        areas = np.minimum(variance, np.percentile(variance, 75))  # strays stand for little
        return cls(
            tree.points, size, normals.T, values / variance, variance**0.5, areas / areas.sum()
        )

    def figures(self, up: str, units: list[float]) -> np.ndarray:
        """A row for each guess at the metres in one unit of the coordinates."""
        points = upright(self.points, up)
        rise = np.abs(upright(self.normals, up)[:, 2])
        is_flat = self.spreads[0] < 0.02
        is_level = is_flat & (rise > 0.97)
        is_wall = is_flat & (rise < 0.2)
        is_line = self.spreads[1] < 0.08

        plan = points[:, :2] @ np.linalg.eigh(np.cov(points[:, :2].T, aweights=self.weights))[1]
        low, high = np.percentile(np.c_[plan, points[:, 2]], [2, 98], axis=0)
        extent = high - low + 1e-3
        cell = float(np.sqrt(extent[0] * extent[1] * _IN_COLUMN / len(points)))
        columns = _Columns(plan / cell, points[:, 2])
        over_bottom = points[:, 2] - columns.bottoms[columns.of_point]
        under_top = columns.tops[columns.of_point] - points[:, 2]
        near = 0.08 * extent[2]
        depths = np.percentile(columns.tops - columns.bottoms, [25, 60, 90]) + 1e-3 * extent[2]
        spacings = np.percentile(self.spacings, [10, 50, 90])
        level_gap = np.average(over_bottom, weights=self.weights * is_level + 1e-12) + near / 50

        sizes = np.log(np.r_[extent, depths, spacings[1], level_gap] * self.size)
        kinds = np.array([is_level, is_wall, is_flat, is_line, self.spreads[0] > 0.1, rise > 0.8])
        places = np.array(
            [np.ones_like(is_flat), over_bottom < near, under_top < near, under_top > 3 * cell]
        )
        shares = (kinds * self.weights) @ places.T
        areas = self.weights * np.array([is_level, is_wall, ~is_level & ~is_wall])
        layer = ((points[:, 2] - low[2]) / extent[2] * _LAYERS).clip(0, _LAYERS - 1).astype(int)
        layers = [np.bincount(layer, area, _LAYERS) for area in areas]
        ratios = [
            *(np.r_[extent[1:], depths, level_gap] / extent[0]),
            *(spacings[[0, 2]] / spacings[1]),
            *(
                columns.roughness(values) / cell + 0.003
                for values in (columns.bottoms, columns.tops)
            ),
            len(columns.tops) * _IN_COLUMN / len(points),
            np.percentile(columns.counts, 90) / np.median(columns.counts),
            len(points) / _WHOLE,
        ]
        shape = np.r_[np.log(ratios), np.sqrt(shares.ravel()), np.sqrt(np.ravel(layers))]
        rows = []
        for unit in units:
            band = _HEIGHTS.searchsorted(over_bottom * (self.size * unit))
            bands = [np.bincount(band, area, len(_HEIGHTS) + 1) for area in areas]
            rows.append(np.r_[sizes + np.log(unit), shape, np.sqrt(np.ravel(bands))])
        return np.array(rows)


class _Columns:
    """Squares of side 1 in plan, with the lowest and highest point in each."""

    def __init__(self, plan: np.ndarray, heights: np.ndarray) -> None:
        self.keys, self.of_point, self.counts = np.unique(
            np.floor(plan) @ [1e7, 1], return_inverse=True, return_counts=True
        )
        self.bottoms = np.full(len(self.keys), np.inf)
        self.tops = -self.bottoms
        np.minimum.at(self.bottoms, self.of_point, heights)
        np.maximum.at(self.tops, self.of_point, heights)

    def roughness(self, values: np.ndarray) -> float:
        """The typical step from a column to the next. Ground is smoother than what stands on it."""
        steps = np.abs(np.diff(values))[np.diff(self.keys) == 1]
        return float(np.percentile(steps, 70)) if len(steps) else 0.0


class SceneFeatures:
    def __init__(self, sample: np.ndarray) -> None:
        """`sample` is of distinct points in random order."""
        sample = sample[:_SAMPLE]
        self.whole = _View.of(sample[:_WHOLE])
        self.patches = [self.whole]
        if len(sample) > 2 * _PATCH:
            gaps = (np.square(sample - seed).sum(1) for seed in sample[:_PATCHES])
            self.patches = [_View.of(sample[gap.argpartition(_PATCH)[:_PATCH]]) for gap in gaps]

    def rows(self, up: str, units: list[float]) -> np.ndarray:
        """A row of features for each guess at the metres in one unit of the coordinates."""
        patches = np.mean([patch.figures(up, units) for patch in self.patches], axis=0)
        return np.c_[self.whole.figures(up, units), patches].astype(np.float32)
