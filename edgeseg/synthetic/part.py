"""A surface of triangles with known sharp curves."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from ..geometry.hinges import Hinges, triangle_areas
from ..geometry.vectors import dot, lengths, unit

SHARP = 25.0  # degrees between two faces of a mesh, from which their common side is an edge
_SHARP_BY_NORMALS = 18.0  # the same where the surface's own normals are known


@dataclass
class Part:
    corners: np.ndarray  # (t, 3, 3)
    segments: np.ndarray  # (s, 2, 3) the sharp curves
    angles: np.ndarray  # (s,) degrees between the faces at each segment

    @classmethod
    def from_mesh(cls, vertices: np.ndarray, triangles: np.ndarray, sharp: float = SHARP) -> Part:
        """Edges by dihedral angle. The triangles' winding does not matter, nor do repeated
        vertices.
        """
        hinges = Hinges.of(vertices, triangles)
        is_sharp = hinges.angles > sharp
        return cls(
            hinges.vertices[hinges.triangles], hinges.segments[is_sharp], hinges.angles[is_sharp]
        )

    @classmethod
    def from_normals(cls, corners: np.ndarray, normals: np.ndarray) -> Part:
        """Edges where the exact (t, 3, 3) normals jump, so that a coarse fillet is none."""
        places = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)[1].reshape(-1, 3)
        ends = np.sort(np.stack([places, np.roll(places, -1, 1)], 2).reshape(-1, 2))
        segments = np.stack([corners, np.roll(corners, -1, 1)], 2).reshape(-1, 2, 3)
        side_normals = unit((normals + np.roll(normals, -1, 1)).reshape(-1, 3))
        order = np.lexsort(ends.T)
        is_shared = (ends[order[:-1]] == ends[order[1:]]).all(1)
        one, other = order[:-1][is_shared], order[1:][is_shared]
        angles = np.degrees(np.arccos(dot(side_normals[one], side_normals[other]).clip(-1, 1)))
        is_sharp = angles > _SHARP_BY_NORMALS
        return cls(corners, segments[one[is_sharp]], angles[is_sharp])

    @cached_property
    def areas(self) -> np.ndarray:
        return triangle_areas(self.corners)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.linalg.norm(self.segments[:, 1] - self.segments[:, 0], axis=1)

    @cached_property
    def fillets(self) -> tuple[np.ndarray, np.ndarray]:
        """(f, 2, 3) segments along the part's own smooth bends, and (f,) their radii.

        The wall of a bore or a pipe is none, since no face that is wider than its radius adjoins
        it.
        """
        hinges = Hinges.of(
            self.corners.reshape(-1, 3), np.arange(3 * len(self.corners)).reshape(-1, 3)
        )
        smooth = hinges.angles < SHARP
        if len(self.segments):
            gaps = scipy.spatial.cKDTree(self.segments.mean(1)).query(hinges.segments.mean(1))[0]
            smooth = gaps > 1e-5 * np.sqrt(self.areas.sum())
        regions = hinges.regions(smooth)
        corners = hinges.vertices[hinges.triangles]
        widths = 2 * triangle_areas(corners) / lengths(corners - np.roll(corners, 1, 1)).max(1)
        widest = np.zeros(len(regions))
        np.maximum.at(widest, regions, widths)
        radii = hinges.heights.mean(1) / np.radians(hinges.angles).clip(1e-9)
        is_fillet = (
            smooth & (hinges.angles > 2) & (widest[regions[hinges.faces[:, 0]]] > 1.5 * radii)
        )
        return hinges.segments[is_fillet], radii[is_fillet]


def random_rotation(rng: np.random.Generator) -> np.ndarray:
    """A uniformly random rotation or mirroring."""
    turn, upper = np.linalg.qr(rng.normal(size=(3, 3)))
    return turn * np.sign(np.diag(upper))


def rotation_about_z(angle: float) -> np.ndarray:
    cosine = np.cos(angle)
    sine = np.sin(angle)
    return np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def undulation(
    rng: np.random.Generator, wavenumber: float, axes: int = 2
) -> Callable[[np.ndarray], np.ndarray]:
    """A smooth random function, of unit spread, of the first `axes` coordinates of points."""
    waves = rng.normal(size=(axes, 4 * axes)) * wavenumber
    phases = rng.uniform(0, 7, 4 * axes)
    return lambda points: (
        np.sin((points[:, :axes] @ waves + phases).astype(np.float32)).sum(1) / (2 * axes) ** 0.5
    )
