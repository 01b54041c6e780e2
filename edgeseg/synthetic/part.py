"""A surface of triangles with known sharp curves."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

SHARP = 25.0  # degrees between two faces of a mesh, from which their common side is an edge


@dataclass
class Part:
    corners: np.ndarray  # (t, 3, 3)
    segments: np.ndarray  # (s, 2, 3) the sharp curves
    angles: np.ndarray  # (s,) degrees between the faces at each segment

    @classmethod
    def from_mesh(cls, vertices: np.ndarray, triangles: np.ndarray, sharp: float = SHARP) -> Part:
        """Edges by dihedral angle. The triangles' winding does not matter, nor do repeated vertices."""
        vertices, merged = np.unique(np.asarray(vertices, float), axis=0, return_inverse=True)
        triangles = np.unique(np.sort(merged.ravel()[triangles], axis=1), axis=0)
        triangles = triangles[triangle_areas(vertices[triangles]) > 0]
        sides = triangles[:, [[0, 1, 2], [0, 2, 1], [1, 2, 0]]].reshape(-1, 3)  # two ends, then the third corner
        sides = sides[np.lexsort((sides[:, 1], sides[:, 0]))]
        shared = np.flatnonzero((sides[1:, :2] == sides[:-1, :2]).all(1))
        start, end = vertices[sides[shared, 0]], vertices[sides[shared, 1]]
        one, other = (unit(np.cross(end - start, vertices[sides[rows, 2]] - start)) for rows in (shared, shared + 1))
        angles = np.degrees(np.arccos(np.clip(-(one * other).sum(1), -1, 1)))
        return cls(vertices[triangles], np.stack([start, end], 1)[angles > sharp], angles[angles > sharp])

    @cached_property
    def areas(self) -> np.ndarray:
        return triangle_areas(self.corners)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.linalg.norm(self.segments[:, 1] - self.segments[:, 0], axis=1)


def triangle_areas(corners: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-300)


def random_turn(rng: np.random.Generator) -> np.ndarray:
    """A uniformly random rotation or mirroring."""
    turn, upper = np.linalg.qr(rng.normal(size=(3, 3)))
    return turn * np.sign(np.diag(upper))


def turn_about_z(angle: float) -> np.ndarray:
    cosine, sine = np.cos(angle), np.sin(angle)
    return np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def undulation(rng: np.random.Generator, wavenumber: float, axes: int = 2) -> Callable[[np.ndarray], np.ndarray]:
    """A smooth random function, of unit spread, of the first `axes` coordinates of points."""
    waves, phases = rng.normal(size=(axes, 4 * axes)) * wavenumber, rng.uniform(0, 7, 4 * axes)
    return lambda points: np.sin((points[:, :axes] @ waves + phases).astype(np.float32)).sum(1) / (2 * axes) ** 0.5
