"""Taking the noise of a real scan from its smooth stretches, and laying it over generated parts.

The result looks like the user's scans and has exact edges, so it can teach what no pseudo-label
knows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from ..synthetic.part import random_rotation
from ..synthetic.truth import Scan

SWATCH = 900  # points to measure on
# Half the side of the square that is kept, in radii: the rim of a ball lacks the far points.
_INNER = 0.6


@dataclass
class Roughness:
    """A square swatch of heights over a smooth surface. Lengths are in spacings."""

    spots: cKDTree
    heights: np.ndarray
    half: float

    @classmethod
    def of(cls, points: np.ndarray) -> Roughness:
        """From the points in a ball, by what is left once a quadric is fitted to them."""
        points = points - points.mean(0)
        height, u, v = (points @ np.linalg.eigh(points.T @ points)[1]).T
        radius = np.sqrt(len(points) / np.pi)
        spacing = np.sqrt(2 * (u * u + v * v).mean()) / radius
        terms = np.c_[np.ones_like(u), u, v, u * u, u * v, v * v]
        height = height - terms @ np.linalg.lstsq(terms, height)[0]
        return cls(cKDTree(np.c_[u, v] / spacing), height / spacing, _INNER * radius)

    @property
    def depth(self) -> float:
        return float(self.heights.std())

    def over(self, scan: Scan, rng: np.random.Generator) -> Scan:
        """`scan` with each point moved along its normal. The swatch is repeated in mirror image."""
        turn = random_rotation(rng)
        normals = np.nan_to_num(scan.normal)
        facing = np.abs(normals @ turn).argmax(1)[:, None]
        spots = (
            np.take_along_axis(scan.points @ turn, (facing + [1, 2]) % 3, 1)
            + rng.uniform(0, 4, 2) * self.half
        )
        spots = np.abs(spots % (4 * self.half) - 2 * self.half) - self.half
        heights = (
            self.heights[self.spots.query(spots)[1]] * rng.uniform(0.75, 1.2) * rng.choice([-1, 1])
        )
        return replace(scan, points=scan.points + normals * heights[:, None])
