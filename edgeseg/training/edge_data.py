"""Edge training data: patches drawn from parts, meshes, clouds and generated shapes."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from ..cloud import is_finite
from ..edges.parts import read_part
from ..errors import EdgesegError
from ..geometry.farthest import farthest_points
from ..geometry.thinning import means, position_hashes, thin
from ..geometry.tree import build_tree
from ..io.formats import open_source
from ..io.spool import Piece, Spool
from ..model import Model
from ..synthetic.part import Part, log_uniform
from ..synthetic.scans import scan_patch, scan_whole
from ..synthetic.shapes import random_shape
from ..synthetic.truth import Scan
from . import pseudo_labels
from .holdout import balanced, families
from .roughness import SWATCH, Roughness

Rng = np.random.Generator
_SHAPES = 3000  # generated ones; each is seen from many spots and at many densities
_CONDITIONS = {
    "clean": ("random", 0.0),
    "noisy": ("random", 0.5),
    "even": ("even", 0.0),
    "mesh": ("mesh", 0.0),
    "noisy mesh": ("mesh", 0.25),
}
# Held-out patches that are scored on their bends: noise, the rounding's half-width, and the level.
BEND_CONDITIONS = {"rounded": (0.1, 1.8, 0), "thinned": (0.1, 1.2, 1), "furry": (3.0, 0.6, 2)}
_LEVELS = (0.79, 0.13, 0.08)  # the shares of patches that are not thinned, thinned once, and twice
_SQUASHED = 0.25  # of the parts' patches, for thinner walls and shallower creases
_ROW = np.dtype([("point", "f8", 3), ("distance", "f4", 2)])
_FEWEST = 64  # points in a patch
_LOOK = 400_000  # points that a teacher looks at together
_VALIDATION_FILES = 48
_ROUGHENED = 0.55  # of the generated patches, in a weak run on clouds

_part = lru_cache(2048)(read_part)


@lru_cache(_SHAPES)
def _shape(seed: int) -> Part:
    return random_shape(np.random.default_rng(seed))


def _roughened(shape: Part, swatches: list[Roughness], rng: Rng, size: int) -> Scan:
    scan = scan_patch(shape, rng, log_uniform(rng, 3000, 40_000), size, noise=0.0)
    return swatches[rng.integers(len(swatches))].over(scan, rng)


def _scale(rng: Rng) -> tuple[int, float]:
    """How often a patch is thinned, and the half-width of its roundings."""
    level = int(rng.choice(len(_LEVELS), p=_LEVELS))
    if rng.random() < (0.35 if level else 0.8):
        return level, 0.0
    return level, log_uniform(rng, 0.5, 3) if rng.random() < 0.72 else rng.uniform(3, 7)


def _thinned_if_edgeless(scan: Scan, level: int, size: int) -> Scan:
    """Labels do not say how an edge looks from farther away, but foliage has none at any scale."""
    if np.isfinite(scan.distance).any():
        return Scan.bounded(scan.points[:size], *scan.distance[:size].T)
    points = scan.points
    for _ in range(level):
        points = means(points, thin(points, position_hashes(points))[1])
    return Scan.bounded(points, *np.full((2, len(points)), np.inf))


@dataclass
class EdgeData:
    training: list[Path]
    validation: list[Path]
    generated: float = 0.3
    weak: bool = False
    teacher: Model | None = None  # labels clouds if `weak`; without one, the eigenvalue method does
    multiscale: bool = True  # whether the model also looks at thinned clouds
    _clouds: dict[Path, Piece] = field(default_factory=dict)
    _spool: Spool = field(default_factory=Spool)

    def __post_init__(self) -> None:
        """Every file is read now, so that a bad one stops the run before it starts. Clouds go to
        disk in spatial order, in which any run of rows is a piece of surface.
        """
        for path in dict.fromkeys([*self.training, *self.validation]):
            if _part(path) is None:
                self._clouds[path] = self._spool.put(self._read_cloud(path))

    def draw(self, rng: Rng) -> Scan:
        while True:
            size = int(rng.uniform(1000, 3200))
            level, half_width = _scale(rng) if self.multiscale else (0, 0.0)
            size = int(size * 0.75**level)
            room = max(half_width / 1.3, 1) ** 2  # a wide rounding needs wide faces
            if rng.random() < self.generated:
                shape = _shape(int(rng.integers(_SHAPES)))
                if self._swatches and rng.random() < _ROUGHENED:
                    scan = _roughened(shape, self._swatches, rng, size)
                else:
                    scan = scan_patch(
                        shape,
                        rng,
                        room * log_uniform(rng, 700, 40_000),
                        size,
                        None,
                        None,
                        half_width,
                        level,
                    )
            elif part := _part(path := self._pick(rng)):
                whole = room * 45_000 * np.exp(0.8 * rng.normal()) * (0.6 if level else 1)
                squash = rng.uniform(0.35, 1) if rng.random() < _SQUASHED else 1
                scan = scan_patch(part, rng, whole, size, None, None, half_width, level, squash)
            else:
                scan = _thinned_if_edgeless(
                    self._cloud_patch(path, rng, size * 4**level), level, size
                )
            if len(scan.points) >= _FEWEST:
                return scan

    def held_out(self) -> dict[str, list[Scan]]:
        rng = np.random.default_rng(0)
        paths = self.validation[:_VALIDATION_FILES]
        parts = [part for path in paths if (part := _part(path))]
        clouds = [path for path in paths if path in self._clouds]
        parts, clouds = parts * (16 // len(paths) or 1), clouds * (32 // len(paths) or 1)
        sets = {
            name: [scan_patch(part, rng, 50_000, 4000, *how) for part in parts]
            for name, how in _CONDITIONS.items()
        }
        sets["mixed"] = [scan_patch(part, rng, 50_000, 4000) for part in parts]
        sets["camera"] = [scan_patch(part, rng, 200_000, 4000, "camera") for part in parts]
        for name, how in BEND_CONDITIONS.items() if self.multiscale else ():
            sets[name] = [scan_patch(part, rng, 40_000, 2500, "random", *how) for part in parts]
        # pseudo-labels cannot show a gain, and weights that forgot ordinary parts must not be kept.
        if self.weak:
            shapes = [_shape(_SHAPES + seed) for seed in range(32)]
            swatches = self._measured(self.validation)
            sets["generated"] = [
                scan_patch(shape, rng, 10_000, 3000, "random", 0.0) for shape in shapes
            ]
            sets["roughened"] = [
                _roughened(shape, swatches, rng, 3000) for shape in shapes if swatches
            ]
        else:
            sets["clouds"] = [self._cloud_patch(path, rng, 4000) for path in clouds]
        return {
            name: kept
            for name, scans in sets.items()
            if (kept := [scan for scan in scans if len(scan.points) >= _FEWEST])
        }

    def even_patch(
        self, rng: Rng, size: int, width: float, held_out: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For EDC-Net: exactly `size` points by farthest point sampling, which of them are edges,
        and their normals, with a length of one spacing, or of 0 where they are not known.
        """
        for _ in range(100):
            path = (
                self.validation[rng.integers(len(self.validation))] if held_out else self._pick(rng)
            )
            # 1 leaves the points random, as whole clouds have them.
            excess = 6 if held_out else rng.choice([1, 6], p=(0.15, 0.85))
            if (part := _part(path)) and self.weak:
                scan = scan_whole(part, rng, 6 * size)
            elif part:
                whole = 25_000 * size / 1024 * excess
                scan = scan_patch(part, rng, whole, int(size * excess * 1.1), "random", 0.0)
            else:
                scan = self._cloud_patch(path, rng, size * (excess if self.weak else 1))
            if len(scan.points) >= size:
                rows = farthest_points(scan.points, size)
                points = scan.points[rows]
                if self.weak:
                    return points, pseudo_labels.by_eigenvalues(points, width), 0 * points
                thinning = (len(scan.points) / size) ** 0.5
                normals = scan.normal[rows] * scan.spacing[rows, None] * thinning
                return points, scan.distance[rows, 1] < width * thinning, np.nan_to_num(normals)
        raise EdgesegError(
            f"EDC-Net needs clouds of {size:,} points or more. Lower that with --set points=N."
        )

    @property
    def fewest_points(self) -> float:
        """Of a cloud. A part has any number."""
        return min((piece.rows for piece in self._clouds.values()), default=np.inf)

    @cached_property
    def _chances(self) -> np.ndarray:
        return balanced(families(self.training))

    @cached_property
    def _swatches(self) -> list[Roughness]:
        return self._measured(self.training) if self.weak else []

    def _measured(self, paths: list[Path]) -> list[Roughness]:
        """Each is the smoothest of several from one cloud, so that it is unlikely to
        hold an edge.
        """
        rng = np.random.default_rng(0)
        clouds = [path for path in paths if path in self._clouds]
        picks = [clouds[index * len(clouds) // 64] for index in range(64)] if clouds else []
        return [
            min(
                (Roughness.of(self._cloud_patch(path, rng, SWATCH).points) for _ in range(16)),
                key=lambda r: r.depth,
            )
            for path in picks
        ]

    def _pick(self, rng: Rng) -> Path:
        return self.training[rng.choice(len(self.training), p=self._chances)]

    def _cloud_patch(self, path: Path, rng: Rng, size: int) -> Scan:
        piece = self._clouds[path]
        centre = int(rng.integers(piece.rows))
        first = max(centre - 8 * size, 0)
        rows = self._spool.get(piece.part(first, min(16 * size, piece.rows - first)))
        steps = rows["point"] - rows["point"][centre - first]
        near = (steps**2).sum(1).argsort()[:size]
        return Scan.bounded(
            steps[near] * (24 / np.abs(steps[near]).max()), *rows["distance"][near].T.astype(float)
        )

    def _read_cloud(self, path: Path) -> np.ndarray:
        source = open_source(path)
        batches = [np.empty((0, 4))]
        place = source.georeference
        for cloud in source.batches():
            edge = np.zeros(len(cloud)) if self.weak else cloud.get("edge")
            if edge is None:
                raise source.error(
                    "has no field named edge to learn from. "
                    "For clouds without labels, use finetune --weak."
                )
            place = place.about(np.nan_to_num(cloud.points[0])) if len(batches) == 1 else place
            batches.append(np.c_[place.to_metres(cloud.points), edge][is_finite(cloud.points)])
        table = np.concatenate(batches)
        tree = build_tree(table[:, :3])
        if len(tree.points) < _FEWEST:
            raise source.error(f"has {len(tree.points)} distinct points, too few to learn from.")
        rows = np.zeros(len(tree.points), _ROW)
        rows["point"] = tree.points
        if not self.weak:
            rows["distance"] = pseudo_labels.from_labels(
                tree.points, np.bincount(tree.inverse, table[:, 3] > 0) > 0
            )
        elif self.teacher:
            for some in np.array_split(rows, len(rows) // _LOOK + 1):
                some["distance"] = pseudo_labels.by_agreement(some["point"], self.teacher)
        return rows
