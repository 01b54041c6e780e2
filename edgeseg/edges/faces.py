"""Moving an entity to where its two faces would meet.

The points beside a curve are seen in its cross-section, as in `sections.py`. A face's height over
its wing is fitted as a smooth function of the position along the curve and the distance from it.
That covers planes, cylinders and cones exactly, and other surfaces closely. Points on the rounding
take no part. Lengths are in the entity's scale.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..compiled import in_place_kernel, kernel
from ..geometry.cells import by_group
from ..geometry.triples import in_plane, minus, onto_plane, put_row, row_of, stepped, triple
from . import courses
from .courses import CENTRE, CIRCLE, KIND, LENGTH, LINE, RADIUS, SWEEP, is_closed, is_round
from .entities import DOUBT, Entity, along
from .primitives import refit
from .robust_fit import DEVIATIONS_IN_MEDIAN, quantile, robust_fit
from .sections import (
    FIRST_REACH,
    FLATTEST,
    SHARPEST,
    Wings,
    axes_at,
    enclosed,
    first_wings,
    reference_of,
    rounding,
    see,
)

FACE_REACH = 7.0  # how far from the edge its faces are looked at
_TRACED_TO = 0.25  # how exact the traced curve is: what the fit falls back on where points are few
_KNOTS_APART = 5.0  # along a free curve
_MOST_KNOTS = 60
_FEWEST = 6  # points on a face
_PLENTY = 60
_NARROW = 3.0  # in deviations of the noise: on a narrower face, the traced curve knows better
_FARTHEST_MOVE = 0.9  # a fit that moves an entity farther has taken other surfaces for its faces
_ROUNDS = 3
_SETTLED = 0.05  # after a round that moves it less, and finds the same faces, none follows
_FARTHEST_SHIFT = 1.5  # in a round, along either axis of the section
_STEPS = 16  # along a line or an arc, at which its faces are made to meet


@dataclass
class Faces:
    """An entity with the two faces that meet in it, if they were found."""

    entity: Entity
    wings: Wings | None = None


def fit_to_faces(entity: Entity, points: np.ndarray, spacing: float) -> Faces:
    """`points` are those of the full cloud that lie nearer to this entity than to any other, and
    `spacing` is the cloud's there. Where no two faces are found, the entity stays as it is.
    """
    measures = entity.measures
    course, wings, angle, radius, residual = _fit(
        entity.course, measures.scale, measures.rounding, measures.residual, points, spacing
    )
    if math.isnan(angle):
        return Faces(entity)
    fitted = replace(measures, angle=math.degrees(angle), rounding=radius, residual=residual)
    return Faces(along(course, fitted), wings)


@kernel
def _fit(
    traced: np.ndarray,
    scale: float,
    traced_radius: float,
    residual: float,
    points: np.ndarray,
    spacing: float,
) -> tuple[np.ndarray, Wings, float, float, float]:
    """The course, its wings and their angle, the rounding's radius and the residual. These lengths
    are in the cloud's unit, and the angle is NaN without two faces.
    """
    radius = traced_radius
    points, positions, places = _beside(traced, scale, points)
    are_found, wings_at_first = first_wings(places, min(or_zero(radius) / scale, 2.0))
    if not are_found:
        return traced, wings_at_first, math.nan, radius, residual

    course, wings = traced, wings_at_first
    noise = 0.25
    for attempt in range(_ROUNDS):
        heights, slopes, spread = _fit_both(
            course, scale, positions, places, wings, or_zero(radius) / scale, noise, attempt
        )
        if not len(heights):
            break
        last_course, last_radius, last_noise = course, radius, noise
        noise = max(spread, 1e-4)
        course, turned = _moved(course, scale, DOUBT * or_zero(residual), wings, heights, slopes)
        residual = noise * scale
        is_edge = SHARPEST < enclosed(turned) < FLATTEST
        if not is_edge or _usual_gap(traced, course) > _FARTHEST_MOVE * scale:
            return traced, wings_at_first, enclosed(wings), traced_radius, residual
        wings = turned
        positions, places = see(course, scale, points)
        radius = rounding(places, wings, noise, spacing / scale) * scale
        is_alike = radius == last_radius and abs(noise - last_noise) < 0.2 * noise
        if attempt and is_alike and _usual_gap(last_course, course) < _SETTLED * scale:
            break
    if is_round(course):
        course = _without_swelling(course, scale, or_zero(residual))
    return course, wings, enclosed(wings), radius, residual


@in_place_kernel
def or_zero(measure: float) -> float:
    return 0.0 if math.isnan(measure) else measure


@kernel
def _beside(
    course: np.ndarray, scale: float, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points that lie between its ends, and what `see` gives for those. They are roughly in
    order along it, so that each knot of a free curve has a short run of them.
    """
    positions, places = see(course, scale, points)
    stretches = np.full(len(points), _MOST_KNOTS)
    for row, position in enumerate(positions):
        if is_closed(course) or 0 < position < course[LENGTH]:
            share = position / course[LENGTH]
            stretches[row] = min(max(int(share * _MOST_KNOTS), 0), _MOST_KNOTS - 1)
    order, starts = by_group(stretches, _MOST_KNOTS + 1)
    rows = order[: starts[_MOST_KNOTS]]
    kept = np.empty((len(rows), 3))
    for place, row in enumerate(rows):
        put_row(kept, place, row_of(points, row))
    return kept, positions[rows], places[rows]


@kernel
def _usual_gap(course: np.ndarray, other: np.ndarray) -> float:
    return quantile(courses.gaps_to(course, courses.samples(other, 8)), 0.5)


@kernel
def _without_swelling(course: np.ndarray, scale: float, residual: float) -> np.ndarray:
    """Noise along a circle takes points outwards, by its variance over the diameter on average."""
    factor = 1 - min((residual / course[RADIUS]) ** 2 / 2, 0.1)
    centre = triple(course, CENTRE)
    points = courses.samples(course, _STEPS)
    for row in range(len(points)):
        put_row(points, row, stepped(centre, minus(row_of(points, row), centre), factor))
    return refit(course, points, scale, DOUBT * residual)


@in_place_kernel
def _count_ways(course: np.ndarray, scale: float) -> int:
    """In which a face may leave the entity along its course."""
    if course[KIND] == LINE:
        return 2
    if is_round(course):
        return 3
    knots = min(max(round(course[LENGTH] / scale / _KNOTS_APART), 2), _MOST_KNOTS)
    return knots + (not is_closed(course))


@kernel
def _basis(course: np.ndarray, scale: float, positions: np.ndarray) -> np.ndarray:
    """(ways, n) how much each of those ways counts at each position."""
    basis = np.ones((_count_ways(course, scale), len(positions)))
    sweep = course[SWEEP]
    per_sine, per_rise = 1 / math.sin(min(sweep, math.pi) / 2), 1 / (1 - math.cos(sweep / 2))
    knots = len(basis) - (not is_closed(course))
    for i, position in enumerate(positions):
        share = position / course[LENGTH]
        if course[KIND] == LINE:
            basis[1, i] = 2 * share - 1
        elif course[KIND] == CIRCLE:
            basis[1, i], basis[2, i] = math.cos(math.tau * share), math.sin(math.tau * share)
        elif is_round(course):
            angle = (share - 0.5) * sweep
            basis[1, i] = math.sin(angle) * per_sine
            basis[2, i] = (1 - math.cos(angle)) * per_rise - 0.5
        else:
            for knot in range(len(basis)):
                steps = abs(share * knots - knot)
                steps = min(steps, abs(knots - steps)) if is_closed(course) else steps
                basis[knot, i] = max(1 - steps, 0.0)
    return basis


@kernel
def _fit_both(
    course: np.ndarray,
    scale: float,
    positions: np.ndarray,
    places: np.ndarray,
    wings: Wings,
    radius: float,
    noise: float,
    attempt: int,
) -> tuple[np.ndarray, np.ndarray, float]:
    """For each face its height at the edge, as coefficients of the basis, and its slope; and the
    spread of the points about both. If neither has points enough, there are no heights.
    """
    half_width = radius * math.tan((math.pi - enclosed(wings)) / 2)
    nearest = 1.25 * min(half_width, 3.0) + 1.5 * noise + (0.15 if attempt else 0.4)
    # Of a blur's tail too, where the face is wide enough.
    clear = 2.1 * half_width + 2.5 * noise
    farthest = FACE_REACH if attempt else FIRST_REACH + nearest
    heights = np.zeros((2, _count_ways(course, scale)))
    slopes = np.zeros(2)
    misfits = np.empty(len(places))
    inliers = 0
    for side in range(2):
        own, other = wings[side].conjugate(), wings[1 - side].conjugate()
        at, on_face = _on_face(positions, places, own, other, nearest, farthest, noise)
        start = nearest
        if attempt:
            clear_at, clear_on_face = _on_face(
                positions, places, own, other, max(clear, nearest), farthest, noise
            )
            if len(clear_at) > max(_PLENTY, 0.4 * len(at)):
                at, on_face, start = clear_at, clear_on_face, clear
        if len(at) >= _FEWEST:
            basis = _basis(course, scale, at)
            slopes[side], count = _fit_face(basis, on_face, start, heights[side], misfits[inliers:])
            inliers += count
    spread = DEVIATIONS_IN_MEDIAN * quantile(misfits[:inliers], 0.5)
    return heights if inliers else heights[:0], slopes, spread


@kernel
def _on_face(
    positions: np.ndarray,
    places: np.ndarray,
    to_own: complex,
    to_other: complex,
    nearest: float,
    farthest: float,
    noise: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the points that may lie on a face, and their places along and over its wing.
    `to_own` and `to_other` turn the two wings onto the real axis.
    """
    at, on_face = np.empty_like(positions), np.empty_like(places)
    count = 0
    for row, place in enumerate(places):
        at[count] = positions[row]
        on_face[count] = turned = place * to_own
        is_near = abs(turned.imag) < 3 * noise + 0.3 + 0.25 * turned.real
        count += (
            is_near
            & (turned.real > max(nearest, (place * to_other).real))
            & (turned.real < farthest)
        )
    return at[:count], on_face[:count]


@kernel
def _fit_face(
    basis: np.ndarray, places: np.ndarray, nearest: float, heights: np.ndarray, misfits: np.ndarray
) -> tuple[float, int]:
    """Robust least squares, in which the points by the edge decide which of the others belong.
    Fills in the `heights` and the inliers' `misfits`, and returns the slope and their number.
    """
    ways, count = basis.shape
    # The face may twist along the curve, and curve away from it, if the points insist.
    twists = ways - 1 if ways <= 3 else ways
    doubt = np.full(ways + 1 + twists + 1, 0.01 if ways <= 3 else 0.1)
    for way in range(ways):
        doubt[way] = _TRACED_TO
    doubt[ways] = 0.3
    doubt[-1] = 1e-5
    table = np.empty((len(doubt) + 1, count))
    weights, distances = np.empty(count), np.empty(count)
    for i, place in enumerate(places):
        for way in range(ways):
            table[way, i] = basis[way, i]
        table[ways, i] = distances[i] = place.real
        for twist in range(twists):
            table[ways + 1 + twist, i] = basis[ways - twists + twist, i] * place.real
        table[-2, i], table[-1, i] = place.real**2, place.imag
        weights[i] = 1.0 if place.real < nearest + 2 else 0.02
    by_the_edge = table[ways] <= max(nearest + 2.5, quantile(distances, 0.5))
    solution, residuals, noise = robust_fit(table, weights, doubt, by_the_edge)

    inliers = 0
    for i in range(count):
        distances[inliers], misfits[inliers] = places[i].real, abs(residuals[i])
        inliers += weights[i] > 0
    if quantile(distances[:inliers], 0.95) < nearest + _NARROW * noise:
        return 0.0, inliers  # its rim would pull it askew
    for way in range(ways):
        heights[way] = solution[way]
    return solution[ways], inliers


@kernel
def _moved(
    course: np.ndarray,
    scale: float,
    doubt: float,
    wings: Wings,
    heights: np.ndarray,
    slopes: np.ndarray,
) -> tuple[np.ndarray, Wings]:
    """The course through the points where the fitted faces meet, and their wings about that."""
    first, second = wings[0] * complex(1, slopes[0]), wings[1] * complex(1, slopes[1])
    if not SHARPEST < enclosed((first / abs(first), second / abs(second))) < FLATTEST:
        return course, (wings[0], wings[0])
    is_free = course[KIND] != LINE and not is_round(course)
    positions = (
        courses.vertices_of(course)[:, 0].copy()
        if is_free
        else courses.even_positions(course, _STEPS)
    )
    basis = _basis(course, scale, positions)
    reference = reference_of(course)
    points = courses.points_at(course, positions)
    for row, position in enumerate(positions):
        shift = 0j
        for way in range(len(basis)):
            shift += basis[way, row] * (heights[0, way] * second - heights[1, way] * first)
        shift *= 1 / (first.conjugate() * second).imag
        x, y = axes_at(course, reference, position)
        put_row(points, row, stepped(row_of(points, row), in_plane(x, y, _limited(shift)), scale))

    middle = len(positions) // 2
    x, y = axes_at(course, reference, positions[middle])
    moved = refit(course, points, scale, doubt)
    new_x, new_y = axes_at(
        moved, reference_of(moved), courses.position_of(moved, row_of(points, middle))
    )
    first = onto_plane(new_x, new_y, in_plane(x, y, first))
    second = onto_plane(new_x, new_y, in_plane(x, y, second))
    return moved, (first * (1 / abs(first)), second * (1 / abs(second)))


@in_place_kernel
def _limited(shift: complex) -> complex:
    return complex(
        min(max(shift.real, -_FARTHEST_SHIFT), _FARTHEST_SHIFT),
        min(max(shift.imag, -_FARTHEST_SHIFT), _FARTHEST_SHIFT),
    )
