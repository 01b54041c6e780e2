"""Looking along an entity. In its cross-section each face is a ray from the edge, called a *wing*.

Places and directions in a section are complex numbers, and lengths are in the entity's scale.
"""

from __future__ import annotations

import math

import numpy as np

from ..compiled import in_place_kernel, kernel
from ..geometry.triples import (
    Triple,
    across,
    cross,
    dot,
    length,
    minus,
    onto_plane,
    row_of,
    triple,
    unit,
)
from .courses import (
    AXIS,
    CENTRE,
    FIRST,
    KIND,
    LINE,
    RADIUS,
    is_round,
    point_at,
    position_of,
    tangent_at,
    vertices_of,
)
from .primitives import principal_axes

Wings = tuple[complex, complex]  # of length 1
FIRST_REACH = 3.5  # how far from the edge its faces are looked at first, since one may be narrow
SHARPEST = math.radians(25)  # faces that enclose less cannot be told apart
FLATTEST = math.radians(170)
_BINS = 72  # of directions
_HEADINGS = (np.arange(_BINS) + 0.5) * math.tau / _BINS - math.pi
_CLOSENESS = np.cos(_HEADINGS - _HEADINGS[0])  # of directions that are so many bins apart
_SMOOTHING = np.exp(40 * (_CLOSENESS - 1))
_HALF_WIDTHS = np.r_[0, np.geomspace(0.1, 4, 64)]  # of the roundings that are tried
_ENOUGH = 500  # points to measure a rounding


@kernel
def reference_of(course: np.ndarray) -> Triple:
    """A direction that stays well off its tangents, from which its sections take their axes."""
    if is_round(course):
        return triple(course, AXIS)
    if course[KIND] != LINE:
        points = vertices_of(course)[:, 1:].copy()
        return principal_axes(points, np.ones(len(points)))[3]
    x, y, z = abs(course[FIRST]), abs(course[FIRST + 1]), abs(course[FIRST + 2])
    return (1.0, 0.0, 0.0) if x <= min(y, z) else (0.0, 1.0, 0.0) if y <= z else (0.0, 0.0, 1.0)


@in_place_kernel
def axes_at(course: np.ndarray, reference: Triple, position: float) -> tuple[Triple, Triple]:
    tangent = tangent_at(course, position)
    first = unit(across(reference, tangent))
    return first, cross(tangent, first)


@kernel
def see(course: np.ndarray, scale: float, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position of each point along the course, and its place in the section there."""
    positions = np.empty(len(points))
    places = np.empty(len(points), np.complex128)
    reference = reference_of(course)
    x, y = axes_at(course, reference, 0.0)
    for row in range(len(points)):
        point = row_of(points, row)
        positions[row] = position = position_of(course, point)
        if is_round(course):  # its sections' axes are its own axis, and a spoke
            step = minus(point, triple(course, CENTRE))
            place = complex(dot(step, reference), length(across(step, reference)) - course[RADIUS])
        else:
            if course[KIND] != LINE:
                x, y = axes_at(course, reference, position)
            place = onto_plane(x, y, minus(point, point_at(course, position)))
        places[row] = place * (1 / scale)
    return positions, places


@in_place_kernel
def enclosed(wings: Wings) -> float:
    """In radians."""
    return math.acos(min(max((wings[0] * wings[1].conjugate()).real, -1.0), 1.0))


@in_place_kernel
def square_of(place: complex) -> float:
    """Of its distance from the edge."""
    return place.real * place.real + place.imag * place.imag


@kernel
def first_wings(places: np.ndarray, radius: float) -> tuple[bool, Wings]:
    """Whether there are two directions in which many points lie, and those with the most."""
    counts = np.zeros(_BINS)
    for place in places:
        if (0.6 + 0.5 * radius) ** 2 < square_of(place) < (FIRST_REACH + radius) ** 2:
            angle = math.atan2(place.imag, place.real)
            counts[int((angle + math.pi) * (_BINS / math.tau)) % _BINS] += 1
    density = np.zeros(_BINS)
    for heading in range(_BINS):
        for other in range(_BINS):
            density[heading] += _SMOOTHING[abs(heading - other)] * counts[other]
    first = second = _place_of_least(-density)
    most = 0.0
    for heading in range(_BINS):
        is_peak = density[heading - 1] <= density[heading] > density[(heading + 1) % _BINS]
        # Where a thin wall meets a ceiling, the ceiling runs on beyond it.
        is_angled = (
            math.cos(FLATTEST - 0.05) < _CLOSENESS[abs(heading - first)] < math.cos(SHARPEST) - 1e-9
        )
        if is_peak and is_angled and density[heading] > most:
            second, most = heading, density[heading]
    are_found = sum(counts) >= 4 and most >= max(1.0, 0.04 * density[first])
    return are_found, (_direction(_HEADINGS[first]), _direction(_HEADINGS[second]))


@in_place_kernel
def _place_of_least(values: np.ndarray) -> int:
    """As `argmin`, which would import SciPy: see `compiled`."""
    best = 0
    for place, value in enumerate(values):
        best = place if value < values[best] else best
    return best


@in_place_kernel
def _direction(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))


@kernel
def rounding(places: np.ndarray, wings: Wings, noise: float, spacing: float) -> float:
    """The radius of the arc that the points at the edge lie on; 0 if it is too small to tell."""
    bisector = wings[0] + wings[1]
    to_bisector = bisector.conjugate() * (1 / abs(bisector))
    half_turn = (math.pi - enclosed(wings)) / 2
    sine, cosine = math.sin(half_turn), math.cos(half_turn)
    close = np.empty(len(places), np.complex128)
    count = 0
    for place in places:
        close[count] = place * to_bisector
        count += square_of(place) < (FIRST_REACH + 1) ** 2
    misfits = np.zeros(len(_HALF_WIDTHS))  # sums of squared gaps, each up to a limit
    limit = (3 * noise + 0.1) ** 2
    centre_at, radius_of = 1 / sine, cosine / sine  # for each unit of half-width
    for row in range(0, count, max(1, count // _ENOUGH)):
        inward, aside = close[row].real, abs(close[row].imag)
        along = aside * cosine + inward * sine
        off_face = inward * cosine - aside * sine
        for index in range(len(misfits)):
            half_width = _HALF_WIDTHS[index]
            from_centre = math.sqrt(aside**2 + (inward - half_width * centre_at) ** 2)
            gap = half_width * radius_of - from_centre if along < half_width else off_face
            misfits[index] += min(gap * gap, limit)
    half_width = _HALF_WIDTHS[_place_of_least(misfits)]
    return half_width * radius_of if half_width > max(0.6 * spacing, 1.5 * noise) else 0.0
