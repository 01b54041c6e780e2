"""Which ends of entities would meet if they ran on. Lengths are in the entities' scale."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..compiled import inlined, kernel
from ..geometry.reach import pairs_within
from ..geometry.triples import Triple, dot, minus, put_row, row_of, triple
from ..geometry.vectors import lengths
from .bundle import Bundle, course_in
from .courses import (
    END,
    KIND,
    LENGTH,
    LINE,
    RADIUS,
    START,
    is_round,
    outward_at,
    point_at,
    tangent_at,
)

RUN_ON = 5.0  # how far an entity may grow or shrink to reach a corner
_GAP = 7.0  # between two ends that may be one corner
_MISS = 0.8  # how far a corner may lie off an entity
_VAGUE = 4.0  # a shorter entity hardly has a direction
_TRUSTED = 30.0  # an entity counts for more the longer it is, up to this
_MOST_ENDS = 8  # at one corner


class Rays(NamedTuple):
    """One row for each end of an entity."""

    owners: np.ndarray
    points: np.ndarray
    directions: np.ndarray  # in which it would run on
    scales: np.ndarray
    lengths: np.ndarray
    curvatures: np.ndarray  # how fast it may leave that direction


@kernel
def rays_of(bundle: Bundle, owners: np.ndarray) -> Rays:
    """`owners` names some of the entities twice in a row: for the start, and for the end."""
    points, directions = np.empty((len(owners), 3)), np.empty((len(owners), 3))
    sizes, curvatures = np.empty(len(owners)), np.zeros(len(owners))
    for row, owner in enumerate(owners):
        course, side = course_in(bundle, owner), row % 2
        put_row(points, row, triple(course, END if side else START))
        put_row(directions, row, outward_at(course, side))
        sizes[row] = course[LENGTH]
        if course[KIND] != LINE:
            curvatures[row] = 1 / course[RADIUS] if is_round(course) else 0.1 / bundle.scales[owner]
    return Rays(owners, points, directions, bundle.scales[owners], sizes, curvatures)


def group_ends(rays: Rays) -> np.ndarray:
    """A number for each end, which those of one corner share. The closest are put
    together first.
    """
    first, second = pairs_within(rays.points, rays.points, _GAP * rays.scales)
    # Each pair once, as the end with the longer reach found it.
    own, other = rays.scales[first], rays.scales[second]
    once = (own > other) | (own == other) & (first < second)
    first, second = first[once], second[once]
    gaps = lengths(rays.points.take(first, 0) - rays.points.take(second, 0)) / own[once]
    group = np.arange(len(rays.owners))
    members = np.repeat(group[:, None], _MOST_ENDS, 1)
    _group(
        np.c_[first, second][gaps.argsort(kind="stable")], rays, group, members, np.ones_like(group)
    )
    return group


@kernel
def _group(
    pairs: np.ndarray, rays: Rays, group: np.ndarray, members: np.ndarray, counts: np.ndarray
) -> None:
    for pair in range(len(pairs)):
        a, b = group[pairs[pair, 0]], group[pairs[pair, 1]]
        count = counts[a] + counts[b]
        if a == b or count > _MOST_ENDS:
            continue
        for slot in range(counts[b]):
            members[a, counts[a] + slot] = members[b, slot]
        if _can_meet(rays, members[a, :count]):
            counts[a] = count
            for end in members[a, :count]:
                group[end] = a


@inlined
def _can_meet(rays: Rays, ends: np.ndarray) -> bool:
    scale = 0.0
    for end in ends:
        scale = max(scale, rays.scales[end])
    corner = _nearest_to_rays(rays.points, rays.directions, rays.lengths, scale, ends)
    for end in ends:
        size, curvature = rays.lengths[end], rays.curvatures[end]
        may_close = curvature > 0 and size > 2 * _GAP * scale
        for other in ends:
            if other != end and rays.owners[other] == rays.owners[end] and not may_close:
                return False
        run_on = square = 0.0
        for axis in range(3):
            step = corner[axis] - rays.points[end, axis]
            run_on += step * rays.directions[end, axis]
            square += step * step
        spread = 0.4 if size < _VAGUE * scale else 0.05
        allowed = _MISS * scale + run_on**2 * curvature / 2 + abs(run_on) * spread
        if square - run_on**2 > allowed**2 or abs(run_on) > RUN_ON * scale or -run_on > 0.6 * size:
            return False
    return True


@kernel
def meeting_point(bundle: Bundle, owners: np.ndarray, sides: np.ndarray) -> Triple:
    """Of these ends. Curved entities are followed to it in a second step."""
    count = len(owners)
    points, directions = np.empty((count, 3)), np.empty((count, 3))
    sizes, beyond = np.empty(count), np.zeros(count)
    for _ in range(2):
        for row, owner in enumerate(owners):
            course = course_in(bundle, owner)
            position = sides[row] * course[LENGTH] + beyond[row]
            put_row(points, row, point_at(course, position))
            put_row(directions, row, tangent_at(course, position))
            sizes[row] = course[LENGTH] / bundle.scales[owner]
        point = _nearest_to_rays(points, directions, sizes, 1.0, np.arange(count))
        for row in range(count):
            beyond[row] = dot(minus(point, row_of(points, row)), row_of(directions, row))
    return point


@kernel
def _nearest_to_rays(
    points: np.ndarray, directions: np.ndarray, sizes: np.ndarray, scale: float, ends: np.ndarray
) -> Triple:
    """For the rows `ends`. A slight pull to their points settles it where the rays are parallel."""
    pull = np.inf
    for end in ends:
        pull = min(pull, 2e-3 * min(sizes[end] / scale, _TRUSTED) ** 2)
    x0, y0, z0 = points[ends[0], 0], points[ends[0], 1], points[ends[0], 2]
    xx = yy = zz = xy = xz = yz = rx = ry = rz = 0.0
    for end in ends:
        weight = min(sizes[end] / scale, _TRUSTED) ** 2
        u, v, w = directions[end, 0], directions[end, 1], directions[end, 2]
        x, y, z = points[end, 0] - x0, points[end, 1] - y0, points[end, 2] - z0
        along = weight * (u * x + v * y + w * z)
        both = weight + pull
        xx = xx + both - weight * u * u
        yy = yy + both - weight * v * v
        zz = zz + both - weight * w * w
        xy, xz, yz = xy - weight * u * v, xz - weight * u * w, yz - weight * v * w
        rx, ry, rz = rx + both * x - along * u, ry + both * y - along * v, rz + both * z - along * w
    # The inverse of the symmetric matrix, by its cofactors.
    a, b, c = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    d, e, f = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
    determinant = xx * a + xy * d + xz * e
    return (
        x0 + (a * rx + d * ry + e * rz) / determinant,
        y0 + (d * rx + b * ry + f * rz) / determinant,
        z0 + (e * rx + f * ry + c * rz) / determinant,
    )
