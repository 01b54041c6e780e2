"""Where a surface ends.

On a border, the neighbours seen along the normal leave a wide wedge empty, both near and far.
"""

from __future__ import annotations

import math

import numpy as np

from ..compiled import inlined, kernel, lanes
from ..compiled.lanes import (
    LANES,
    Lanes,
    lane_bits,
    lane_numbers,
    lane_sum,
    single,
    stack,
    true_lanes,
    where,
)
from ..compiled.memory import broadcast, load_block, offsets, store_block
from . import triples
from .moments import MOMENTS, central, eigen, powers, principal, store_means
from .spacing import INNER, OUTER, Neighbourhoods
from .surface import LEAST_BREADTH
from .tree import Tree
from .triples import minus, put_row, row_of, stepped, times
from .vectors import cross, dot, unit

# Around a point on a border: the wedge without neighbours, and how many spacings away from it their
# centre lies.
_EMPTY_WEDGE = math.radians(115)
_LOPSIDED = 0.9
_COSINE, _SINE = math.cos(_EMPTY_WEDGE / 2), math.sin(_EMPTY_WEDGE / 2)
_FEWEST_ON_RIM = 3  # among a point's neighbours; with fewer it is a chance gap
_AROUND = 63  # a point's neighbours, its far ring, and that of its nearest neighbour


def open_borders(tree: Tree, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Which of a tree's distinct points lie within `width` spacings of a border, and their steps
    to it.
    """
    near = Neighbourhoods.in_tree(tree)
    on_rim, outward = _rim(near)
    is_near_rim = np.zeros_like(on_rim)
    is_near_rim[near.knn[on_rim]] = True
    border, to_border = _beside_rim(
        near.points, near.knn, near.unit, on_rim, outward, np.flatnonzero(is_near_rim), float(width)
    )
    return border, to_border * near.scale


@kernel
def _beside_rim(
    points: np.ndarray,
    knn: np.ndarray,
    spacing: np.ndarray,
    on_rim: np.ndarray,
    outward: np.ndarray,
    rows: np.ndarray,
    width: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The border runs a little outside the outermost points, across their mean way out."""
    border = on_rim.copy()
    to_border = np.zeros_like(outward)
    for i in rows:
        way = steps = (0.0, 0.0, 0.0)
        count = 0
        for j in knn[i]:
            if on_rim[j]:
                way = stepped(way, row_of(outward, j), 1.0)
                steps = stepped(steps, minus(row_of(points, j), row_of(points, i)), 1.0)
                count += 1
        way = triples.unit(way)
        distance = triples.dot(steps, way) / max(count, 1) + 0.25 * spacing[i]
        border[i] |= count >= 2 and distance < 0.85 * width * spacing[i]
        put_row(to_border, i, times(way, distance))
    return border, to_border


def _rim(near: Neighbourhoods) -> tuple[np.ndarray, np.ndarray]:
    """The outermost points, and their ways out."""
    knn, far, spacing = near.knn, near.far, near.unit
    rows, moment = _lopsided(near.points, knn, far, spacing)
    has_gap = _has_empty_octant(near.points, knn, far, rows, moment)
    rows, moment = rows[has_gap], moment[has_gap]
    centres = moment[:, :3] / spacing[rows, None]
    (_, middle, largest), normals = eigen(moment)
    across = unit(cross(normals.T.astype(float), centres))
    along = cross(across, normals.T)
    around = np.hstack([knn[rows, 1:], far[rows], far[knn[rows, 1]]])
    gap, heading = _widest_wedges(near.points, around, rows, along, across)
    way = np.cos(heading)[:, None] * along + np.sin(heading)[:, None] * across
    is_open = (gap > _EMPTY_WEDGE) & (dot(centres, way) < -_LOPSIDED)
    is_open &= middle > LEAST_BREADTH**2 * largest

    on_rim = np.zeros(len(knn), bool)
    outward = np.zeros((len(knn), 3), np.float32)
    rows = rows[is_open]
    on_rim[rows] = True
    outward[rows] = way[is_open]
    on_rim[rows] = on_rim[knn[rows]].sum(1) >= _FEWEST_ON_RIM
    return on_rim, outward


@inlined
def _around(
    points: np.ndarray, knn: np.ndarray, far: np.ndarray, i: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The steps to the `_AROUND` points, and to the point itself."""
    return (
        offsets(points, knn, i, INNER, i),
        offsets(points, knn, i, OUTER, i),
        offsets(points, far, i, INNER, i),
        offsets(points, far, knn[i, 1], INNER, i),
    )


@kernel
def _lopsided(
    points: np.ndarray, knn: np.ndarray, far: np.ndarray, spacing: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The points that lie off the centre of those around them, with none straight behind; and the
    moments of those around them.
    """
    rows = np.empty(len(points), np.int64)
    means = np.empty((len(points), MOMENTS), np.float32)
    count = 0
    for i in range(len(points)):
        inner, outer, ring, next_ring = _around(points, knn, far, i)
        total = inner + outer + ring + next_ring
        x, y, z = lane_sum(total[0]), lane_sum(total[1]), lane_sum(total[2])
        size, least = math.sqrt(x * x + y * y + z * z), _LOPSIDED * _AROUND * spacing[i]
        if size <= least:
            continue
        # An empty wedge has to head so nearly away from the centre that it holds a cone about that
        # direction. The cone is the narrower, the more lopsided the point.
        cosine = least / size
        if cosine > _COSINE:
            cone = _COSINE * cosine + _SINE * math.sqrt(1 - cosine * cosine)
            away = stack(single(x), y, z) * (-1 / (size * cone))
            if _any_within(inner, away) or _any_within(outer, away) or _any_within(ring, away):
                continue
        sums = powers(inner) + powers(outer) + powers(ring) + powers(next_ring)
        store_means(means, count, sums, _AROUND)
        rows[count] = i
        count += 1
    return rows[:count], central(means[:count])


@inlined
def _any_within(steps: Lanes, axis: Lanes) -> bool:
    """Of a cone, whose `axis` has been divided by the cosine of its half-angle."""
    along = lanes.dot(steps, axis)
    return true_lanes(along * abs(along) > lanes.dot(steps, steps)) != 0


@kernel
def _has_empty_octant(
    points: np.ndarray, knn: np.ndarray, far: np.ndarray, rows: np.ndarray, moment: np.ndarray
) -> np.ndarray:
    """A quick test that rules out most points: an empty wedge holds an eighth of the turn."""
    axes = np.empty((LANES, 6), np.float32)
    has_gap = np.empty(len(rows), np.bool_)
    for row, i in enumerate(rows):
        if row % LANES == 0:
            block = load_block(moment, row, MOMENTS)
            normal = principal(block[3:])[1]
            across = lanes.cross(normal, block[:3])
            store_block(axes, 0, stack(lanes.cross(across, normal), across))
        own = broadcast(axes, row % LANES * 6, 6)
        inner, outer, ring, next_ring = _around(points, knn, far, i)
        held = _octants(inner, own) | _octants(outer, own)
        held |= _octants(ring, own) | _octants(next_ring, own)
        has_gap[row] = lane_bits(held) != 0xFF
    return has_gap


@inlined
def _octants(steps: Lanes, axes: Lanes) -> Lanes:
    """For each step, the bit of the octant that it lies in along two axes."""
    x, y = lanes.dot(steps, axes[:3]), lanes.dot(steps, axes[3:])
    none = lane_numbers() * 0
    octant = where(x < 0, none + 4, 0) + where(y < 0, none + 2, 0)
    octant += where(abs(x) < abs(y), none + 1, 0)
    return where(abs(x) + abs(y) > 0, none + 1, 0) << octant


@kernel
def _widest_wedges(
    points: np.ndarray, around: np.ndarray, rows: np.ndarray, along: np.ndarray, across: np.ndarray
) -> np.ndarray:
    """(2, r) the angle and the heading of the widest wedge without neighbours, where that is over
    a right angle. Such a wedge lies between the last of one quadrant and the first of another, so
    no sorting is needed.
    """
    wedges = np.zeros((2, len(rows)), np.float32)
    first = np.empty(4)
    last = np.empty(4)
    for row, i in enumerate(rows):
        first[:] = np.inf
        last[:] = -np.inf
        for j in around[row]:
            x = y = 0.0
            for axis in range(3):
                offset = points[j, axis] - points[i, axis]
                x += offset * along[row, axis]
                y += offset * across[row, axis]
            quadrant = 2 * (y < 0) + ((x < 0) != (y < 0))
            turned = (abs(x) if quadrant % 2 else abs(y)) / (abs(x) + abs(y) + 1e-300)
            first[quadrant] = min(first[quadrant], turned)
            last[quadrant] = max(last[quadrant], turned)
        start = np.nan
        for step in range(8):  # twice around, so that the wedge across the start is seen too
            if first[step % 4] <= 1:
                gap = _angle(step, first[step % 4]) - start
                if gap > wedges[0, row]:
                    wedges[0, row] = gap
                    wedges[1, row] = start + gap / 2
                start = _angle(step, last[step % 4])
    return wedges


@inlined
def _angle(quadrant: int, turned: float) -> float:
    return quadrant * math.pi / 2 + math.atan2(turned, 1 - turned)
