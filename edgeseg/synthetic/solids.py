"""The union of convex solids, with its exact ridges and valleys.

A solid is a (p, 4) array of planes: the points where x @ plane[:3] <= plane[3] for all of them.
"""

from __future__ import annotations

from itertools import combinations

import numpy as np

from ..geometry.vectors import unit
from .part import Part, rotation_about_z

_FAR = 1e3
_TOUCH = 1e-6


def box(centre: np.ndarray, size: np.ndarray, angle: float = 0.0) -> np.ndarray:
    normals = np.concatenate([rotation_about_z(angle), -rotation_about_z(angle)])
    return np.c_[normals, normals @ centre + np.tile(size, 2) / 2]


def plane(normal: np.ndarray, point: np.ndarray) -> np.ndarray:
    return np.r_[unit(normal), unit(normal) @ point]


def union(solids: list[np.ndarray], lowest_normal: float = -2.0, sharp: float = 18.0) -> Part:
    """Faces whose normal has a z under `lowest_normal` are left out, and so are their edges."""
    faces: list[tuple[np.ndarray, np.ndarray]] = []
    for index, solid in enumerate(solids):
        for face, own in enumerate(solid):
            if own[2] < lowest_normal:
                continue
            polygon = _square_in(own)
            for other in np.delete(solid, face, 0):
                polygon = _clip(polygon, other)
            pieces = [polygon] if len(polygon) else []
            for other in solids[:index] + solids[index + 1 :]:
                pieces = [rest for piece in pieces for rest in _outside(piece, other)]
            faces += [(piece, own) for piece in pieces]
    corners = [piece[[0, i, i + 1]] for piece, _ in faces for i in range(1, len(piece) - 1)]
    return Part(np.reshape(corners, (-1, 3, 3)), *_shared_sides(faces, sharp))


def _square_in(face: np.ndarray) -> np.ndarray:
    u = unit(np.cross(face[:3], np.eye(3)[np.abs(face[:3]).argmin()]))
    v = np.cross(face[:3], u)
    return face[:3] * face[3] + _FAR * np.array([u, v, -u, -v])


def _clip(polygon: np.ndarray, limit: np.ndarray) -> np.ndarray:
    height = polygon @ limit[:3] - limit[3]
    if not len(polygon) or height.max() <= _TOUCH:
        return polygon
    if height.min() >= -_TOUCH:
        return polygon[:0]
    kept = []
    for i in range(len(polygon)):
        if (height[i - 1] > 0) != (height[i] > 0):
            kept.append(
                polygon[i] + (polygon[i - 1] - polygon[i]) * height[i] / (height[i] - height[i - 1])
            )
        if height[i] <= 0:
            kept.append(polygon[i])
    return np.array(kept)


def _outside(polygon: np.ndarray, solid: np.ndarray) -> list[np.ndarray]:
    if ((polygon @ solid[:, :3].T - solid[:, 3]).min(0) >= -_TOUCH).any():
        return [polygon]
    pieces = []
    for limit in solid:
        pieces.append(_clip(polygon, -limit))
        polygon = _clip(polygon, limit)
    return [piece for piece in pieces if len(piece)]


def _shared_sides(
    faces: list[tuple[np.ndarray, np.ndarray]], sharp: float
) -> tuple[np.ndarray, np.ndarray]:
    """Where two pieces at an angle both have a side on the line in which their planes meet."""
    planes = np.array([own for _, own in faces]).reshape(-1, 4)
    on = [np.abs(piece @ planes[:, :3].T - planes[:, 3]) < 10 * _TOUCH for piece, _ in faces]
    touches = np.array([rows.sum(0) >= 2 for rows in on]).reshape(len(faces), len(faces))
    angle = np.degrees(np.arccos(np.clip(planes[:, :3] @ planes[:, :3].T, -1, 1)))
    meet = touches & touches.T & (angle > sharp) & (angle < 179)
    segments, angles = [], []
    for a, b in combinations(range(len(faces)), 2):
        if meet[a, b]:
            along = unit(np.cross(planes[a, :3], planes[b, :3]))
            ours, theirs = faces[a][0][on[a][:, b]], faces[b][0][on[b][:, a]]
            start = max((ours @ along).min(), (theirs @ along).min())
            end = min((ours @ along).max(), (theirs @ along).max())
            if end - start > 10 * _TOUCH:
                segments.append(ours[0] + np.outer(np.array([start, end]) - ours[0] @ along, along))
                angles.append(angle[a, b])
    return np.reshape(segments, (-1, 2, 3)), np.array(angles)
