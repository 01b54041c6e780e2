"""The line, arc or circle that fits a run of points best."""

from __future__ import annotations

import math

import numpy as np

from ..compiled import in_place_kernel, kernel
from ..geometry.triples import (
    Triple,
    cross,
    dot,
    eigenvectors,
    in_plane,
    minus,
    onto_plane,
    put_row,
    row_of,
    stepped,
    times,
)
from . import courses
from .courses import ARC, KIND, LENGTH, LINE, RADIUS, SWEEP
from .entities import Entity, Measures, along, as_floats

_LEAST_BULGE = 0.4  # in the entity's scale
_LEAST_BOW = 0.002  # and more for each unit of its length


def fit_line(points: np.ndarray, measures: Measures, weights: np.ndarray | None = None) -> Entity:
    """From abreast of the first point to abreast of the last."""
    weights = np.ones(len(points)) if weights is None else weights
    return along(_line_through(as_floats(points), weights), measures)


def fit_round(
    points: np.ndarray, measures: Measures, closed: bool, weights: np.ndarray | None = None
) -> Entity:
    """An arc or a circle through points that are in order along it. Straight points give a line."""
    weights = np.ones(len(points)) if weights is None else weights
    return along(_round_through(as_floats(points), weights, bool(closed)), measures)


def is_all_but_straight(entity: Entity) -> bool:
    """An arc that bulges by less than can be told."""
    return _is_all_but_straight(entity.course, entity.measures.scale, entity.measures.doubt)


@in_place_kernel
def _is_all_but_straight(course: np.ndarray, scale: float, doubt: float) -> bool:
    bulge = course[RADIUS] * (1 - math.cos(course[SWEEP] / 2))
    least = math.hypot(_LEAST_BULGE * scale, doubt) + _LEAST_BOW * course[LENGTH]
    return course[KIND] == ARC and bulge < least


@kernel
def refit(like: np.ndarray, points: np.ndarray, scale: float, doubt: float) -> np.ndarray:
    """A course of the same kind through other points, which it may change."""
    weights = np.ones(len(points))
    if courses.is_round(like):
        arc = _round_through(points, weights, courses.is_closed(like))
        if not _is_all_but_straight(arc, scale, doubt):
            return arc
    elif like[KIND] != LINE:
        if courses.is_closed(like):
            put_row(points, len(points) - 1, row_of(points, 0))
        return courses.of_polyline(points)
    return _line_through(points, weights)


@kernel
def principal_axes(
    points: np.ndarray, weights: np.ndarray
) -> tuple[Triple, Triple, Triple, Triple]:
    """The mean, and three axes from the most spread to the least."""
    origin = row_of(points, 0)
    total = (0.0, 0.0, 0.0)
    for row in range(len(points)):
        total = stepped(total, minus(row_of(points, row), origin), weights[row])
    mean = stepped(origin, total, 1 / sum(weights))
    scatter = np.zeros((3, 3))
    for row in range(len(points)):
        _add_square(scatter, minus(row_of(points, row), mean), weights[row])
    least, middle, most = eigenvectors(scatter)
    return mean, most, middle, least


@in_place_kernel
def _add_square(scatter: np.ndarray, vector: Triple, weight: float) -> None:
    for axis in range(3):
        put_row(scatter, axis, stepped(row_of(scatter, axis), vector, weight * vector[axis]))


@kernel
def _line_through(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    mean, direction, _, _ = principal_axes(points, weights)
    first = dot(minus(row_of(points, 0), mean), direction)
    last = dot(minus(row_of(points, len(points) - 1), mean), direction)
    return courses.of_line(stepped(mean, direction, first), stepped(mean, direction, last))


@kernel
def _round_through(points: np.ndarray, weights: np.ndarray, closed: bool) -> np.ndarray:
    mean, x, y, _ = principal_axes(points, weights)
    flat = np.empty(len(points), np.complex128)
    for row in range(len(points)):
        flat[row] = onto_plane(x, y, minus(row_of(points, row), mean))
    centre, radius = _circle_in_plane(flat, weights)
    if radius == np.inf:
        return _line_through(points, weights)
    turning = 0.0
    for row in range(1, len(flat)):
        turning += ((flat[row] - centre) * (flat[row - 1] - centre).conjugate()).imag
    first, last = flat[0] - centre, flat[-1] - centre
    return courses.of_round(
        stepped(mean, in_plane(x, y, centre), 1.0),
        times(cross(x, y), math.copysign(1.0, turning)),
        stepped(mean, in_plane(x, y, centre + first * (radius / (abs(first) + 1e-300))), 1.0),
        stepped(mean, in_plane(x, y, centre + last * (radius / (abs(last) + 1e-300))), 1.0),
        closed,
    )


@kernel
def _circle_in_plane(flat: np.ndarray, weights: np.ndarray) -> tuple[complex, float]:
    """Taubin's fit, which unlike the plain algebraic one does not shrink short arcs. The radius of
    straight points is infinite.
    """
    total = sum(weights)
    mean_square = 0.0
    for row, place in enumerate(flat):
        mean_square += weights[row] * (place.real**2 + place.imag**2) / total
    size = math.sqrt(mean_square) + 1e-300
    scatter = np.zeros((3, 3))
    for row, place in enumerate(flat):
        bend = (place.real**2 + place.imag**2 - mean_square) / (2 * size)
        _add_square(scatter, (bend, place.real, place.imag), weights[row])
    curvature, x, y = eigenvectors(scatter)[0]
    if abs(curvature) < 1e-5:
        return 0j, np.inf
    centre = complex(x, y) * (-size / curvature)
    radius = 0.0
    for row, place in enumerate(flat):
        radius += weights[row] * abs(place - centre) / total
    return centre, radius
