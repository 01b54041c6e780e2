"""Which side of a scanned surface is air, and so whether an edge is convex.

Points have no inside. But rays from the air side of a face get away, where those from the other
side hit the surface again. If both get away, as from a roof or a road, the air is above. Among the
walls of an interior it is the other way round: the air is the side that is enclosed.
"""

from __future__ import annotations

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from ..geometry.reach import nearly_least_gap
from ..geometry.tree import DEPTH, Tree, build_tree
from ..geometry.triples import across, dot, in_plane, put_row, row_of, stepped, unit
from ..geometry.vectors import lengths
from ..semantic.scene_judge import is_interior
from .corners import Corners
from .courses import LENGTH, point_at
from .entities import CloudKind
from .faces import Faces, or_zero
from .sections import Wings, axes_at, reference_of

_MOST_POINTS = 200_000  # that rays can hit
_SPOTS = np.array([0.2, 0.4, 0.6, 0.8])  # along an entity, where rays start
_STEPS = 30
_SLACK = 1.5  # by this factor a gap may be too long, which makes it far quicker to find
_OPEN = 0.3  # the share of faces with a way out on both sides, from which a cloud is no solid
_CLUTTERED = 0.1  # the share of loose ends that any room has
_UPWARD = 0.3  # the weight of facing up, beside that of getting away
_ENCLOSED = 0.1  # the share of faces with no way out on either side, from which a room is no part


class Obstacles(NamedTuple):
    """What rays can hit. Lengths are in metres, if the cloud's unit is known."""

    tree: Tree  # of some of the cloud's points
    thickness: float  # their spacing
    size: float  # across nearly all of them

    @classmethod
    def of(cls, points: np.ndarray, spacing: float) -> Obstacles:
        step = -(-len(points) // _MOST_POINTS)
        size = float(lengths(np.subtract(*np.percentile(points[::step], [99, 1], axis=0))))
        return cls(build_tree(points[::step]), spacing * step**0.5, size)


def look_around(
    fitted: list[Faces], obstacles: Obstacles, pool: Executor
) -> tuple[np.ndarray, CloudKind]:
    """Whether each entity is convex, and what kind of cloud it is in. The entities have two
    faces.
    """
    tree, thickness, size = obstacles
    starts, directions = (
        np.array(parts)
        for parts in zip(*(_rays(faces, thickness) for faces in fitted), strict=True)
    )

    def paths_on(side: int) -> np.ndarray:
        rays = starts[:, side].reshape(-1, 3), directions.reshape(-1, 3) * (1 - 2 * side)
        return _free_paths(tree, *rays, thickness, size).reshape(len(fitted), -1)

    outer, inner = pool.map(paths_on, (0, 1))
    is_enclosed = np.isfinite(outer) & np.isfinite(inner)
    is_cluttered = (
        np.mean(Corners.of([faces.entity for faces in fitted]).degrees() == 1) > _CLUTTERED
    )
    if (
        is_enclosed.mean() > _ENCLOSED
        and is_cluttered
        and _is_interior(tree.points, starts[:, 0][is_enclosed])
    ):
        room_outside, room_inside = (
            np.where(np.isinf(paths), 0, paths) for paths in (outer, inner)
        )
        return (room_outside > room_inside).mean(1) > 0.5, "interior"
    escapes = np.isinf(outer).mean(1) - np.isinf(inner).mean(1)
    roomier = np.sign(np.minimum(outer, size) - np.minimum(inner, size)).mean(1)
    kind: CloudKind = "solid" if np.mean(np.isinf(outer) & np.isinf(inner)) < _OPEN else "open"
    return escapes + _UPWARD * directions[..., 2].mean(1) + 0.1 * roomier >= 0, kind


def _is_interior(scene: np.ndarray, enclosed: np.ndarray) -> bool:
    """What is seen through the windows is left out."""
    low, high = np.percentile(enclosed, [3, 97], axis=0)
    slack = 0.25 * (high - low)
    inside = scene[((scene >= low - slack) & (scene <= high + slack)).all(1)]
    return is_interior(np.random.default_rng(0).permutation(inside))


def _rays(faces: Faces, thickness: float) -> tuple[np.ndarray, np.ndarray]:
    """(2, 8, 3) where rays start on the side that the edge bulges to, and on its hollow side; and
    (8, 3) their directions on the first.
    """
    measures = faces.entity.measures
    clearance = 1.3 * thickness + 2.5 * or_zero(measures.residual) + or_zero(measures.rounding) / 3
    return _rays_from(faces.entity.course, faces.wings, clearance)


@kernel
def _rays_from(course: np.ndarray, wings: Wings, clearance: float) -> tuple[np.ndarray, np.ndarray]:
    starts = np.empty((2, 2 * len(_SPOTS), 3))
    directions = np.empty((2 * len(_SPOTS), 3))
    reference = reference_of(course)
    for spot, share in enumerate(_SPOTS):
        on_edge = point_at(course, share * course[LENGTH])
        x, y = axes_at(course, reference, share * course[LENGTH])
        bulge = unit(in_plane(x, y, -wings[0] - wings[1]))
        for side in range(2):
            normal = unit(across(in_plane(x, y, -wings[1 - side]), in_plane(x, y, wings[side])))
            depth = clearance / max(dot(normal, bulge), 0.3)
            put_row(starts[0], 2 * spot + side, stepped(on_edge, bulge, depth))
            put_row(starts[1], 2 * spot + side, stepped(on_edge, bulge, -depth))
            put_row(directions, 2 * spot + side, unit(stepped(bulge, normal, 0.6)))
    return starts, directions


@kernel
def _free_paths(
    tree: Tree, starts: np.ndarray, directions: np.ndarray, thickness: float, size: float
) -> np.ndarray:
    """How far each ray gets before it passes within `thickness` of a point; infinite if it gets
    away. One that runs between walls is so slow that it does neither, and counts as stopped.
    """
    paths = np.zeros(len(starts))
    pending = np.empty(DEPTH, np.int32)
    for ray in range(len(starts)):
        for step in range(_STEPS):
            ahead = stepped(row_of(starts, ray), row_of(directions, ray), paths[ray])
            gap = nearly_least_gap(tree, ahead, _SLACK, pending)
            if step and gap < thickness:
                break
            paths[ray] += max(gap / _SLACK, thickness)
            if paths[ray] >= size:
                paths[ray] = np.inf
                break
    return paths
