"""What is done with a mesh: its designed surfaces give their creases, and the rest goes to the
model.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy

from ..cloud import is_finite
from ..geometry.hinges import Hinges, triangle_areas
from ..geometry.thinning import position_hashes
from ..geometry.vectors import dot, lengths
from ..synthetic.sampling import split_segments
from .creases import are_convex, find_creases, scanned_triangles, without_loose_bits
from .entities import Entity
from .exact_curves import exact_entities
from .found import REACH, Edges

_FEWEST_SAMPLES = 30_000  # on the surfaces that go to the model, if they are scanned
_DESIGNED_SAMPLES = 200_000  # and if they are designed, with fillets to be found
_MOST_REFINED = 4  # a scanned triangle's samples, on average: more would show its facets


@dataclass
class MeshPlan:
    is_exact: np.ndarray  # (n,) the vertices that the model does not see
    vertex_edges: Edges  # the results for those
    creases: list[Entity]
    # (k, 3) for the model, on triangles that are too large for their vertices to do.
    samples: np.ndarray

    @classmethod
    def of(
        cls, vertices: np.ndarray, triangles: np.ndarray, rounding: float | None, borders: bool
    ) -> MeshPlan | None:
        """None if no triangle has an area."""
        usable = is_finite(vertices)
        triangles = triangles[usable[triangles].all(1)]
        if not len(triangles):
            return None
        hinges = Hinges.of(
            np.where(usable[:, None], vertices, vertices[triangles[0, 0]]), triangles
        )
        if not len(hinges.triangles):
            return None
        is_crease = find_creases(hinges)
        is_scanned = scanned_triangles(hinges, is_crease)
        body = hinges.regions(np.ones(len(is_crease), bool))
        has_creases = np.isin(body, body[hinges.faces[is_crease, 0]])
        seeks_fillets = ~is_scanned & (rounding != 0) & (~has_creases | bool(rounding))
        by_model = is_scanned | seeks_fillets

        is_crease = without_loose_bits(hinges, is_crease & ~by_model[hinges.faces].all(1))
        is_exact = np.zeros(len(hinges.vertices), bool)
        is_exact[hinges.triangles[~by_model]] = True
        open_sides = hinges.open_sides[is_exact[hinges.open_sides].all(1) & borders]
        angles = 180 - hinges.angles[is_crease]
        creases = (
            exact_entities(
                hinges.vertices,
                hinges.ends[is_crease],
                angles,
                are_convex(hinges)[is_crease],
                False,
            )
            if is_crease.any()
            else []
        )
        creases += exact_entities(
            hinges.vertices,
            open_sides,
            np.full(len(open_sides), np.nan),
            np.ones(len(open_sides), bool),
            True,
        )

        corners = hinges.vertices[hinges.triangles]
        samples = np.r_[
            _refine(corners[is_scanned]), _sample(corners[seeks_fillets], _DESIGNED_SAMPLES, 0)
        ]
        own = hinges.inverse[usable & is_exact[hinges.inverse]]
        return cls(
            usable & is_exact[hinges.inverse],
            _vertex_edges(hinges, own, hinges.ends[is_crease], open_sides),
            creases,
            samples,
        )


def _refine(corners: np.ndarray) -> np.ndarray:
    """Samples that bring all of a scan up to the density of its finer parts."""
    if not len(corners):
        return np.empty((0, 3))
    areas = triangle_areas(corners)
    count = max(areas.sum() / (3 * np.median(areas)), _FEWEST_SAMPLES)
    return _sample(corners, min(count, _MOST_REFINED * len(areas)), 0.5)


def _sample(corners: np.ndarray, count: float, present: float) -> np.ndarray:
    """About `count` points, less those `present` on each triangle."""
    if not len(corners):
        return np.empty((0, 3))
    areas = triangle_areas(corners)
    lots = position_hashes(corners.mean(1))
    counts = np.floor((areas * count / areas.sum() - present).clip(0) + lots).astype(int)
    triangle = np.repeat(np.arange(len(corners)), counts)
    shares = np.random.default_rng(0).random((len(triangle), 2))
    shares = np.where(shares.sum(1, keepdims=True) > 1, 1 - shares, shares)
    return np.einsum("ni,nij->nj", np.c_[1 - shares.sum(1), shares], corners[triangle])


def _vertex_edges(
    hinges: Hinges, rows: np.ndarray, creases: np.ndarray, open_sides: np.ndarray
) -> Edges:
    """A vertex is an edge if a crease ends in it. Its spacing is that of the mesh around it."""
    points = hinges.vertices[rows]
    areas = triangle_areas(hinges.vertices[hinges.triangles])
    spacing = np.sqrt(
        np.bincount(hinges.triangles.ravel(), np.repeat(areas / 3, 3), len(hinges.vertices))[rows]
    )
    edge = np.isin(rows, creases)
    offset = np.zeros_like(points)
    distance = REACH * spacing
    if len(creases) and len(rows):
        segments = hinges.vertices[creases]
        sizes = lengths(segments[:, 1] - segments[:, 0])
        pieces = split_segments(segments, np.ceil(sizes / np.median(sizes)).clip(1, 32).astype(int))
        start, end = pieces[scipy.spatial.cKDTree(pieces.mean(1)).query(points)[1]].transpose(
            1, 0, 2
        )
        share = (dot(points - start, end - start) / dot(end - start, end - start)).clip(0, 1)
        offset = (start + share[:, None] * (end - start) - points) * ~edge[:, None]
        distance = np.minimum(lengths(offset), distance)
    border = np.isin(rows, open_sides) & ~edge
    none = np.zeros(len(rows))
    return Edges(
        edge.astype(np.uint8),
        edge.astype(float),
        distance,
        offset,
        spacing,
        border.astype(np.uint8),
        none,
        none,
    )
