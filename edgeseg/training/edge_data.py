"""Edge training data: patches drawn from parts, meshes, labelled clouds and generated shapes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from ..synthetic.part import Part, log_uniform
from ..synthetic.scans import Scan, scan_patch
from ..synthetic.shapes import random_shape
from .holdout import balanced, families

Rng = np.random.Generator
_SHAPES = 1500  # generated ones; each is seen from many spots and at many densities
_CONDITIONS = {"clean": ("random", 0.0), "noisy": ("random", 0.5), "even": ("even", 0.0), "mesh": ("mesh", 0.0)}


@lru_cache(1024)
def load_part(path: Path) -> Part:
    with np.load(path) as file:
        corners = file["vertices"].astype(float)[file["triangles"]]
        return Part(corners, file["edge_segments"].astype(float).reshape(-1, 2, 3), file["edge_angle"])


@lru_cache(_SHAPES)
def _shape(seed: int) -> Part:
    return random_shape(np.random.default_rng(seed))


@dataclass
class EdgeData:
    training: list[Path]
    validation: list[Path]
    generated: float = 0.3

    @cached_property
    def _chances(self) -> np.ndarray:
        return balanced(families(self.training))

    def draw(self, rng: Rng) -> Scan:
        while True:
            size = int(rng.uniform(1000, 3200))
            if rng.random() < self.generated:
                scan = scan_patch(_shape(int(rng.integers(_SHAPES))), rng, log_uniform(rng, 700, 40_000), size)
            else:
                part = load_part(self.training[rng.choice(len(self.training), p=self._chances)])
                scan = scan_patch(part, rng, 45_000 * np.exp(0.8 * rng.normal()), size)
            if len(scan.points) >= 64:
                return scan

    def held_out(self) -> dict[str, list[Scan]]:
        rng = np.random.default_rng(0)
        parts = [load_part(path) for path in self.validation[:48]]
        sets = {name: [scan_patch(p, rng, 50_000, 4000, *how) for p in parts] for name, how in _CONDITIONS.items()}
        sets["mixed"] = [scan_patch(part, rng, 50_000, 4000) for part in parts]
        return sets
