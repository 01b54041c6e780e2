"""The sides that two triangles of a mesh share. Winding does not matter, nor do
repeated vertices.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from .graphs import components
from .tree import build_tree
from .vectors import lengths, unit

_WELD = 1e-6  # of the mesh's size


def triangle_areas(corners: np.ndarray) -> np.ndarray:
    return lengths(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])) / 2


def _welded(vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct vertices, and each one's row among them. Exporters round the copies of a vertex
    apart.
    """
    tree = build_tree(vertices)
    size = lengths(np.subtract(*np.percentile(tree.points, [95, 5], axis=0, method="nearest")))
    pairs = scipy.spatial.cKDTree(tree.points, balanced_tree=False).query_pairs(
        _WELD * size, output_type="ndarray"
    )
    _, first, group = np.unique(
        components(pairs, len(tree.points)), return_index=True, return_inverse=True
    )
    return tree.points[first], group[tree.inverse]


@dataclass
class Hinges:
    vertices: np.ndarray  # (v, 3) distinct
    inverse: np.ndarray  # the row of `vertices` for each vertex that was given
    triangles: np.ndarray  # (t, 3) distinct, and with an area
    ends: np.ndarray  # (h, 2) the vertices of each shared side
    faces: np.ndarray  # (h, 2) its triangles
    wings: np.ndarray  # (h, 2, 3) unit vectors that lead from the side into each triangle
    heights: np.ndarray  # (h, 2) of the triangles over the side
    open_sides: np.ndarray  # (b, 2) the vertices of the sides that only one triangle has

    @classmethod
    def of(cls, vertices: np.ndarray, triangles: np.ndarray) -> Hinges:
        vertices, inverse = _welded(vertices)
        triangles = inverse[triangles].astype(np.int64)
        ordered = np.sort(triangles, axis=1)
        order = np.lexsort((ordered[:, 2], ordered[:, 0] * len(vertices) + ordered[:, 1]))
        triangles = triangles[order[np.diff(ordered[order], axis=0, prepend=-1).any(1)]]
        triangles = triangles[triangle_areas(vertices[triangles]) > 0]

        # Each row has the two ends of a side, then the third corner.
        sides = np.sort(triangles, axis=1)[:, [[0, 1, 2], [0, 2, 1], [1, 2, 0]]].reshape(-1, 3)
        order = (sides[:, 0] * len(vertices) + sides[:, 1]).argsort(kind="stable")
        repeats = (sides[order[1:], :2] == sides[order[:-1], :2]).all(1)
        twins = np.c_[order[:-1][repeats], order[1:][repeats]]
        is_open = np.ones(len(sides), bool)
        is_open[twins] = False

        ends = sides[twins[:, 0], :2]
        along = unit(vertices[ends[:, 1]] - vertices[ends[:, 0]])[:, None]
        to_corner = vertices[sides[twins, 2]] - vertices[ends[:, :1]]
        across = to_corner - along * (to_corner * along).sum(2, keepdims=True)
        return cls(
            vertices,
            inverse,
            triangles,
            ends,
            twins // 3,
            unit(across),
            lengths(across),
            sides[is_open, :2],
        )

    @property
    def segments(self) -> np.ndarray:
        return self.vertices[self.ends]

    @cached_property
    def angles(self) -> np.ndarray:
        """(h,) degrees by which the surface turns there."""
        return np.degrees(2 * np.arcsin((lengths(self.wings.sum(1)) / 2).clip(0, 1)))

    def regions(self, joined: np.ndarray) -> np.ndarray:
        """(t,) the region of each triangle, where those at the `joined` hinges belong together."""
        return components(self.faces[joined], len(self.triangles))
