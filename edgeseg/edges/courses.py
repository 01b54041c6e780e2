"""Where an entity runs, as one array that kernels can take: its *course*.

A course has a head with the fields below. That of a polyline goes on with the position and the
coordinates of each vertex.
"""

from __future__ import annotations

import math

import numpy as np

from ..compiled import in_place_kernel, kernel
from ..geometry.triples import (
    Triple,
    cross,
    dot,
    in_plane,
    length,
    minus,
    onto_plane,
    put,
    put_row,
    row_of,
    stepped,
    times,
    triple,
    unit,
)

LINE, ARC, CIRCLE, POLYLINE, LOOP = range(5)  # a loop is a closed polyline
KIND, LENGTH, RADIUS, SWEEP = range(4)
# Where triples start. FIRST is a line's direction. With SECOND it spans a round's plane: towards
# its start, and a quarter turn on.
START, END, CENTRE, AXIS, FIRST, SECOND, HEAD = range(4, 25, 3)
_VERTEX = 4  # figures
_MARKS = 4  # for each vertex, of which `position_of` finds the nearest


@kernel
def _with_ends(kind: int, start: Triple, end: Triple, vertices: int) -> np.ndarray:
    course = np.zeros(HEAD + _VERTEX * vertices)
    course[KIND] = kind
    put(course, START, start)
    put(course, END, end)
    return course


@kernel
def of_line(start: Triple, end: Triple) -> np.ndarray:
    course = _with_ends(LINE, start, end, 0)
    course[LENGTH] = length(minus(end, start))
    put(course, FIRST, unit(minus(end, start)))
    return course


@kernel
def of_round(centre: Triple, axis: Triple, start: Triple, end: Triple, closed: bool) -> np.ndarray:
    course = _with_ends(CIRCLE if closed else ARC, start, start if closed else end, 0)
    first = unit(minus(start, centre))
    second = cross(axis, first)
    last = onto_plane(first, second, minus(end, centre))
    course[RADIUS] = length(minus(start, centre))
    course[SWEEP] = math.tau if closed else math.atan2(last.imag, last.real) % math.tau
    course[LENGTH] = course[RADIUS] * course[SWEEP]
    put(course, CENTRE, centre)
    put(course, AXIS, axis)
    put(course, FIRST, first)
    put(course, SECOND, second)
    return course


@kernel
def of_polyline(points: np.ndarray) -> np.ndarray:
    start, end = row_of(points, 0), row_of(points, len(points) - 1)
    is_loop = len(points) > 2 and length(minus(end, start)) == 0
    course = _with_ends(LOOP if is_loop else POLYLINE, start, end, len(points))
    for row in range(len(points)):
        course[LENGTH] += length(minus(row_of(points, row), row_of(points, max(row - 1, 0))))
        course[HEAD + _VERTEX * row] = course[LENGTH]
        put(course, HEAD + _VERTEX * row + 1, row_of(points, row))
    return course


@kernel
def vertices_of(course: np.ndarray) -> np.ndarray:
    """(k, 4) the position and the coordinates of each of a polyline's."""
    return course[HEAD:].reshape(-1, _VERTEX)


@in_place_kernel
def is_round(course: np.ndarray) -> bool:
    return ARC <= course[KIND] <= CIRCLE


@in_place_kernel
def is_closed(course: np.ndarray) -> bool:
    return course[KIND] == CIRCLE or course[KIND] == LOOP


@in_place_kernel
def _segment_at(course: np.ndarray, position: float) -> tuple[int, Triple]:
    """Where a polyline's last vertex before a position starts in the course, and the way on."""
    low, high = 0, (len(course) - HEAD) // _VERTEX - 2
    while low < high:
        middle = (low + high + 1) // 2
        if course[HEAD + _VERTEX * middle] < position:
            low = middle
        else:
            high = middle - 1
    vertex = HEAD + _VERTEX * low
    return vertex, unit(minus(triple(course, vertex + _VERTEX + 1), triple(course, vertex + 1)))


@in_place_kernel
def _spoke(course: np.ndarray, angle: float) -> Triple:
    turn = complex(math.cos(angle), math.sin(angle))
    return in_plane(triple(course, FIRST), triple(course, SECOND), turn)


@in_place_kernel
def point_at(course: np.ndarray, position: float) -> Triple:
    if course[KIND] == LINE:
        return stepped(triple(course, START), triple(course, FIRST), position)
    if is_round(course):
        return stepped(
            triple(course, CENTRE), _spoke(course, position / course[RADIUS]), course[RADIUS]
        )
    vertex, direction = _segment_at(course, position)
    return stepped(triple(course, vertex + 1), direction, position - course[vertex])


@in_place_kernel
def tangent_at(course: np.ndarray, position: float) -> Triple:
    """At a polyline's vertex, it lies between those of the two segments."""
    if course[KIND] == LINE:
        return triple(course, FIRST)
    if is_round(course):
        return cross(triple(course, AXIS), _spoke(course, position / course[RADIUS]))
    slack = 1e-9 * course[LENGTH]
    before, after = _segment_at(course, position - slack), _segment_at(course, position + slack)
    return unit(stepped(before[1], after[1], 1.0))


@in_place_kernel
def outward_at(course: np.ndarray, side: int) -> Triple:
    """The direction in which it would run on from its start, side 0, or from its end."""
    return times(tangent_at(course, side * course[LENGTH]), 2.0 * side - 1)


@in_place_kernel
def position_of(course: np.ndarray, point: Triple) -> float:
    """That which is nearest to the point. Lines and polylines run on beyond their ends."""
    if course[KIND] == LINE:
        return dot(minus(point, triple(course, START)), triple(course, FIRST))
    if is_round(course):
        place = onto_plane(
            triple(course, FIRST), triple(course, SECOND), minus(point, triple(course, CENTRE))
        )
        angle = math.atan2(place.imag, place.real)
        # What lies in an arc's gap counts from the nearer end.
        return (angle + math.tau * (angle < course[SWEEP] / 2 - math.pi)) * course[RADIUS]
    mark = _nearest_mark(course, point)
    return mark + dot(minus(point, point_at(course, mark)), tangent_at(course, mark))


@in_place_kernel
def _nearest_mark(course: np.ndarray, point: Triple) -> float:
    """Of evenly spaced positions along a polyline. After a coarse look, it skips those that cannot
    be nearer than the best so far.
    """
    count = _MARKS * (len(course) - HEAD) // _VERTEX
    apart = course[LENGTH] / (count - 1) + 1e-300
    least = np.inf
    nearest = 0
    for stride in (int(math.sqrt(count)), 1):
        mark = 0
        while mark < count:
            gap = length(minus(point, point_at(course, mark * apart)))
            if gap < least:
                least, nearest = gap, mark
            mark += max(stride, int(min((gap - least) / apart, count)))
    return nearest * apart


@in_place_kernel
def gap_to(course: np.ndarray, point: Triple) -> float:
    return length(minus(point, point_at(course, position_of(course, point))))


@kernel
def points_at(course: np.ndarray, positions: np.ndarray) -> np.ndarray:
    points = np.empty((len(positions), 3))
    for row in range(len(positions)):
        put_row(points, row, point_at(course, positions[row]))
    return points


@kernel
def tangents_at(course: np.ndarray, positions: np.ndarray) -> np.ndarray:
    tangents = np.empty((len(positions), 3))
    for row in range(len(positions)):
        put_row(tangents, row, tangent_at(course, positions[row]))
    return tangents


@kernel
def positions_of(course: np.ndarray, points: np.ndarray) -> np.ndarray:
    positions = np.empty(len(points))
    for row in range(len(points)):
        positions[row] = position_of(course, row_of(points, row))
    return positions


@kernel
def gaps_to(course: np.ndarray, points: np.ndarray) -> np.ndarray:
    gaps = np.empty(len(points))
    for row in range(len(points)):
        gaps[row] = gap_to(course, row_of(points, row))
    return gaps


@kernel
def even_positions(course: np.ndarray, steps: int) -> np.ndarray:
    """From its start to its end."""
    positions = np.empty(steps + 1)
    for step in range(steps + 1):
        positions[step] = step / steps * course[LENGTH]
    return positions


@kernel
def samples(course: np.ndarray, steps: int) -> np.ndarray:
    return points_at(course, even_positions(course, steps))


@kernel
def samples_apart(course: np.ndarray, step: float, most: int) -> np.ndarray:
    """About `step` apart, from its start to its end, in so many steps at most."""
    return samples(course, min(max(round(course[LENGTH] / step), 2), most))
