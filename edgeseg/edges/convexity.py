"""Which side of a scanned surface is air, and so whether an edge is convex.

Points have no inside. But rays from the air side of a face get away, where those from the other
side hit the surface again. If both get away, as from a roof or a road, the air is above. Among the
walls of an interior it is the other way round: the air is the side that is enclosed.
"""

from __future__ import annotations

import numpy as np
import scipy

from ..geometry.vectors import dot, lengths, unit
from ..semantic.scene_judge import is_interior
from .corners import Corners
from .entities import CloudKind
from .faces import Faces

_MOST_POINTS = 200_000  # that rays can hit
_SPOTS = np.array([0.2, 0.4, 0.6, 0.8])  # along an entity, where rays start
_STEPS = 30
_OPEN = 0.3  # the share of faces with a way out on both sides, from which a cloud is no solid
_CLUTTERED = 0.1  # the share of loose ends that any room has
_UPWARD = 0.3  # the weight of facing up, beside that of getting away
_ENCLOSED = 0.1  # the share of faces with no way out on either side, from which a room is no part


def look_around(
    fitted: list[Faces], points: np.ndarray, spacing: float
) -> tuple[np.ndarray, CloudKind]:
    """Whether each entity is convex, and what kind of cloud it is in. The entities have two
    faces. `points` are in metres, if their unit is known.
    """
    step = -(-len(points) // _MOST_POINTS)
    scene = points[::step]
    thickness = spacing * step**0.5
    starts, directions = (
        np.array(parts)
        for parts in zip(*(_rays(faces, thickness) for faces in fitted), strict=True)
    )
    search = scipy.spatial.cKDTree(scene, balanced_tree=False)
    size = float(lengths(np.subtract(*np.percentile(scene, [99, 1], axis=0))))
    outer, inner = (
        _free_paths(search, starts[:, side], directions * sign, thickness, size)
        for side, sign in enumerate((1, -1))
    )
    is_enclosed = np.isfinite(outer) & np.isfinite(inner)
    is_cluttered = (
        np.mean(Corners.of([faces.entity for faces in fitted]).degrees() == 1) > _CLUTTERED
    )
    if (
        is_enclosed.mean() > _ENCLOSED
        and is_cluttered
        and _is_interior(scene, starts[:, 0][is_enclosed])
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
    entity = faces.entity
    assert faces.wings is not None
    positions = _SPOTS * entity.length
    wings = faces.wings @ faces.sections(positions)
    bulge = -unit(wings.sum(1, keepdims=True))
    others = wings[:, ::-1]
    normals = -unit(others - wings * dot(wings, others)[..., None])
    clearance = 1.3 * thickness + 2.5 * np.nan_to_num(entity.measures.residual)
    depth = (clearance + np.nan_to_num(entity.measures.rounding) / 3) / dot(normals, bulge).clip(
        0.3
    )[..., None]
    on_edge = entity.at(positions)[:, None]
    starts = np.array([on_edge + bulge * depth, on_edge - bulge * depth])
    return starts.reshape(2, -1, 3), unit(bulge + 0.6 * normals).reshape(-1, 3)


def _free_paths(
    search: scipy.spatial.cKDTree,
    starts: np.ndarray,
    directions: np.ndarray,
    thickness: float,
    size: float,
) -> np.ndarray:
    """How far each ray gets before it passes within `thickness` of a point; infinite if it gets
    away.
    """
    shape = starts.shape[:-1]
    starts = starts.reshape(-1, 3)
    directions = directions.reshape(-1, 3)
    travelled = np.zeros(len(starts))
    paths = np.full(len(starts), np.inf)
    flying = np.arange(len(starts))
    for _ in range(_STEPS):
        ahead = starts[flying] + directions[flying] * travelled[flying, None]
        gaps = search.query(ahead, eps=0.5)[0]
        hit = (gaps < thickness) & (travelled[flying] > 0)
        paths[flying[hit]] = travelled[flying[hit]]
        travelled[flying] += np.maximum(gaps / 1.5, thickness)
        flying = flying[~hit & (travelled[flying] < size)]
    paths[flying] = travelled[flying]  # still so slow that they run between walls
    return paths.reshape(shape)
