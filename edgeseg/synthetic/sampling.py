"""Ways of putting points on triangles. Lengths are in spacings."""

from __future__ import annotations

import numpy as np

from ..compiled import kernel
from ..geometry.hinges import triangle_areas
from ..geometry.vectors import unit


def normals_of(corners: np.ndarray) -> np.ndarray:
    return unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))


def scatter(
    corners: np.ndarray, density: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Uniformly random points in random order, and the triangle of each."""
    face = rng.permutation(
        np.repeat(np.arange(len(corners)), rng.poisson(triangle_areas(corners) * density))
    )
    return _inside(corners, face, rng.random((len(face), 2))), face


@kernel
def _inside(corners: np.ndarray, face: np.ndarray, chance: np.ndarray) -> np.ndarray:
    points = np.empty((len(face), 3))
    for i, t in enumerate(face):
        a, b = chance[i, 0], chance[i, 1]
        a, b = (1 - a, 1 - b) if a + b > 1 else (a, b)
        for c in range(3):
            points[i, c] = (
                (1 - a - b) * corners[t, 0, c] + a * corners[t, 1, c] + b * corners[t, 2, c]
            )
    return points


def split_segments(segments: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each segment cut into its count of equal pieces."""
    owner = np.repeat(np.arange(len(segments)), counts)
    rank = np.arange(len(owner)) - np.repeat(counts.cumsum() - counts, counts)
    share = ((rank[:, None] + [0, 1]) / counts[owner, None])[..., None]
    return segments[owner, :1] * (1 - share) + segments[owner, 1:] * share


@kernel
def crop(shapes: np.ndarray, radius: float, longest: float) -> np.ndarray:
    """The triangles or segments that reach into a ball about the origin, halved until no side is
    longer than `longest`.
    """
    sides = shapes.shape[1]
    kept = np.empty((1024, sides, 3))
    stack = np.empty((256, sides, 3))
    count = 0
    for shape in shapes:
        stack[0] = shape
        top = 1
        while top:
            top -= 1
            a = 0
            length = 0.0
            gap = 0.0
            for c in range(3):
                low = high = stack[top, 0, c]
                for s in range(1, sides):
                    low = min(low, stack[top, s, c])
                    high = max(high, stack[top, s, c])
                gap += max(low, -high, 0.0) ** 2
            if gap > radius * radius:
                continue
            for s in range(sides):
                side = 0.0
                for c in range(3):
                    side += (stack[top, s, c] - stack[top, (s + 1) % sides, c]) ** 2
                if side > length:
                    a = s
                    length = side
            if length > longest * longest and top < 250:
                b = (a + 1) % sides
                stack[top + 1] = stack[top]
                for c in range(3):
                    stack[top, a, c] = stack[top + 1, b, c] = (
                        stack[top, a, c] + stack[top, b, c]
                    ) / 2
                top += 2
                continue
            if count == len(kept):
                kept = np.concatenate((kept, kept))
            kept[count] = stack[top]
            count += 1
    return kept[:count]


@kernel
def keep_apart(
    points: np.ndarray, normals: np.ndarray, radii: np.ndarray, passes: np.ndarray, fixed: int
) -> np.ndarray:
    """Take points in order, unless one already taken lies within their radius. The first `fixed`
    are all taken. Each of `passes` scales the radii: falling ones come close to farthest point
    sampling. Points whose normals are opposed lie on two sides of a wall, and do not crowd each
    other.
    """
    taken = np.zeros(len(points), np.bool_)
    gap = np.full(len(points), np.inf)
    size = 1 << 16
    cell = radii.max() * passes.max()
    cells = np.floor(points / cell).astype(np.int64)
    first = np.full(size, -1, np.int32)
    following = np.empty(len(points), np.int32)
    for i in range(len(points)):
        key = (cells[i, 0] * 1601 + cells[i, 1] * 41 + cells[i, 2]) % size
        following[i] = first[key]
        first[key] = i
    for factor in passes:
        for i in range(len(points)):
            if taken[i] or (i >= fixed and gap[i] < (radii[i] * factor) ** 2):
                continue
            taken[i] = True
            for step in range(27):
                x = cells[i, 0] + step // 9 - 1
                y = cells[i, 1] + step // 3 % 3 - 1
                z = cells[i, 2] + step % 3 - 1
                j = first[(x * 1601 + y * 41 + z) % size]
                while j >= 0:
                    distance = facing = 0.0
                    for c in range(3):
                        distance += (points[i, c] - points[j, c]) ** 2
                        facing += normals[i, c] * normals[j, c]
                    gap[j] = min(gap[j], distance if facing > -0.5 else np.inf)
                    j = following[j]
    return taken


@kernel
def cast_rays(corners: np.ndarray, reach: int, hidden: bool) -> tuple[np.ndarray, np.ndarray]:
    """Rays down the z axis, one through each whole (x, y) within `reach` of the origin. Returns the
    first hit of each, or all hits if `hidden`, and their triangles.
    """
    side = 2 * reach + 1
    room = side * side * (6 if hidden else 1)
    points = np.full((room, 3), -np.inf)
    face = np.full(room, -1)
    count = 0
    for t, (a, b, c) in enumerate(corners):
        area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
        if area == 0:
            continue
        x0 = max(np.ceil(min(a[0], b[0], c[0])), -reach)
        x1 = min(np.floor(max(a[0], b[0], c[0])), reach)
        y0 = max(np.ceil(min(a[1], b[1], c[1])), -reach)
        y1 = min(np.floor(max(a[1], b[1], c[1])), reach)
        for x in range(int(x0), int(x1) + 1):
            for y in range(int(y0), int(y1) + 1):
                u = ((x - a[0]) * (c[1] - a[1]) - (y - a[1]) * (c[0] - a[0])) / area
                v = ((b[0] - a[0]) * (y - a[1]) - (b[1] - a[1]) * (x - a[0])) / area
                if u < 0 or v < 0 or u + v > 1:
                    continue
                z = a[2] + u * (b[2] - a[2]) + v * (c[2] - a[2])
                slot = min(count, room - 1) if hidden else (x + reach) * side + y + reach
                count += 1
                if z > points[slot, 2]:
                    points[slot, 0] = x
                    points[slot, 1] = y
                    points[slot, 2] = z
                    face[slot] = t
    return points[face >= 0], face[face >= 0]


@kernel
def nearest_on_segments(points: np.ndarray, segments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, 3) the nearest point on any of the segments, infinite where there are none; and (n,) its
    segment.
    """
    x = points[:, 0].astype(np.float32)
    y = points[:, 1].astype(np.float32)
    z = points[:, 2].astype(np.float32)
    best = np.full(len(points), np.inf, np.float32)
    owner = np.zeros(len(points), np.int32)
    for s, (start, end) in enumerate(segments.astype(np.float32)):
        sx = start[0]
        sy = start[1]
        sz = start[2]
        dx = end[0] - start[0]
        dy = end[1] - start[1]
        dz = end[2] - start[2]
        per = np.float32(1 / (dx * dx + dy * dy + dz * dz + 1e-20))
        for i in range(len(x)):
            px, py, pz = x[i] - sx, y[i] - sy, z[i] - sz
            t = min(max((px * dx + py * dy + pz * dz) * per, np.float32(0)), np.float32(1))
            px, py, pz = px - t * dx, py - t * dy, pz - t * dz
            distance = px * px + py * py + pz * pz
            owner[i] = s if distance < best[i] else owner[i]
            best[i] = min(distance, best[i])
    out = np.full((len(points), 3), np.inf)
    for i in range(len(points) if len(segments) else 0):
        along = length = 0.0
        for c in range(3):
            step = segments[owner[i], 1, c] - segments[owner[i], 0, c]
            along = along + (points[i, c] - segments[owner[i], 0, c]) * step
            length = length + step * step
        share = min(max(along / (length + 1e-20), 0.0), 1.0)
        for c in range(3):
            out[i, c] = segments[owner[i], 0, c] * (1 - share) + segments[owner[i], 1, c] * share
    return out, owner


def distances_to(points: np.ndarray, segments: np.ndarray) -> np.ndarray:
    return np.linalg.norm(nearest_on_segments(points, segments)[0] - points, axis=1)
