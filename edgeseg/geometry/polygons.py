"""Splitting a mesh's polygons into triangles. A fan from one corner would spill out of a concave
one.
"""

from __future__ import annotations

import numpy as np

from ..compiled import inlined, kernel


def triangulate(vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(t, 3) from polygons whose vertex numbers follow one another in `corners`.
    Winding is kept.
    """
    if (sizes == 3).all():
        return corners.reshape(-1, 3).astype(np.int64)
    return _clip_ears(
        np.ascontiguousarray(vertices, float), corners.astype(np.int64), sizes.astype(np.int64)
    )


@inlined
def _turn(flat: np.ndarray, a: int, b: int, c: int) -> float:
    return (flat[b, 0] - flat[a, 0]) * (flat[c, 1] - flat[a, 1]) - (flat[b, 1] - flat[a, 1]) * (
        flat[c, 0] - flat[a, 0]
    )


@kernel
def _flattened(points: np.ndarray) -> np.ndarray:
    """In two dimensions, anticlockwise, with an area of about 1."""
    points = points - points[0]
    normal = np.zeros(3)
    for i in range(1, len(points) - 1):
        normal += np.cross(points[i], points[i + 1])
    axis = np.abs(normal).argmax()
    size = np.sqrt(abs(normal[axis])) + 1e-300
    return (
        np.column_stack(
            (points[:, (axis + 1) % 3], points[:, (axis + 2) % 3] * np.sign(normal[axis]))
        )
        / size
    )


@inlined
def _is_ear(flat: np.ndarray, following: np.ndarray, a: int, b: int, c: int) -> bool:
    """Whether the corner b is convex, and its triangle holds no other corner, not even
    on its rim.
    """
    tolerance = 1e-6 * (abs(flat[c, 0] - flat[a, 0]) + abs(flat[c, 1] - flat[a, 1]))
    if _turn(flat, a, b, c) <= tolerance:
        return False
    other = following[c]
    while other != a:
        is_corner = False  # a bridge to a hole visits its ends twice
        for corner in (a, b, c):
            is_corner |= flat[other, 0] == flat[corner, 0] and flat[other, 1] == flat[corner, 1]
        inside = min(_turn(flat, a, b, other), _turn(flat, b, c, other), _turn(flat, c, a, other))
        if inside > -tolerance and not is_corner:
            return False
        other = following[other]
    return True


@kernel
def _clip_ears(vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    triangles = np.empty((np.maximum(sizes - 2, 0).sum(), 3), np.int64)
    count = start = 0
    for size in sizes:
        polygon = corners[start : start + size]
        start += size
        if size < 3:
            continue
        flat = _flattened(vertices[polygon])
        following = (np.arange(size) + 1) % size
        a = 0
        for left in range(size, 2, -1):
            # A polygon that crosses itself may have no ear: then any corner goes.
            for _ in range(left):
                if left == 3 or _is_ear(flat, following, a, following[a], following[following[a]]):
                    break
                a = following[a]
            b = following[a]
            triangles[count] = polygon[a], polygon[b], polygon[following[b]]
            following[a] = following[b]
            count += 1
    return triangles
