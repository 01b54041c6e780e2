"""What a drawing is made of: lines, arcs, circles, and polylines for the rest.

Each runs from position 0 to its length. Lines and arcs go on beyond their ends, so that they can be
made to meet.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from ..geometry.triples import Triple
from ..geometry.vectors import across, cross, dot, lengths, unit
from . import courses

CloudKind = Literal["solid", "interior", "open"]  # a solid is a part that was scanned all round
DOUBT = 0.45  # of the place of a short stretch, over the residual
_DEGREES_A_SEGMENT = 5  # of an arc that is written as a polyline


@dataclass(frozen=True)
class Measures:
    """What is known of an edge besides its course. Lengths are in the cloud's unit; NaN is not
    known.
    """

    scale: float  # the spacing at which it was found: its features are no finer than this
    angle: float = math.nan  # in degrees between its faces, 90 for a square edge and 180 for none
    convex: bool = True
    rounding: float = math.nan  # its radius
    residual: float = math.nan  # of the points about the fitted faces, as a root mean square
    border: bool = False  # where the surface ends, rather than bends
    cloud: CloudKind = "open"
    exact: bool = False  # taken from a mesh's own vertices
    class_name: str | None = None  # of the points along it, where the cloud has classes
    tile: int = 0  # of a mosaic

    @property
    def doubt(self) -> float:
        """How far the noise may have moved a short stretch of it."""
        return 0.0 if math.isnan(self.residual) else DOUBT * self.residual


@dataclass(frozen=True, eq=False)
class Entity(ABC):
    kind: ClassVar[str]
    measures: Measures

    @cached_property
    def course(self) -> np.ndarray:
        return self._new_course()

    @abstractmethod
    def _new_course(self) -> np.ndarray: ...

    @cached_property
    def length(self) -> float:
        return float(self.course[courses.LENGTH])

    def at(self, positions: np.ndarray) -> np.ndarray:
        """(n, 3) points at these distances from its start."""
        return courses.points_at(self.course, as_floats(positions))

    def locate(self, points: np.ndarray) -> np.ndarray:
        """(n,) the positions that are nearest to the points."""
        return courses.positions_of(self.course, as_floats(points))

    @abstractmethod
    def between(self, start: np.ndarray, end: np.ndarray) -> Entity:
        """The same curve with exactly these ends, which lie on it or close by."""

    @abstractmethod
    def scaled(self, factor: float) -> Entity: ...

    @property
    @abstractmethod
    def path(self) -> np.ndarray:
        """(k, 3) a polyline along it. A closed one ends where it starts."""

    @cached_property
    def closed(self) -> bool:
        return courses.is_closed(self.course)

    @cached_property
    def ends(self) -> np.ndarray:
        return self.course[courses.START : courses.END + 3].reshape(2, 3)

    @property
    def outward(self) -> np.ndarray:
        """(2, 3) the directions in which it would run on from its start and from its end."""
        return np.array([courses.outward_at(self.course, side) for side in (0, 1)])

    def tangents(self, positions: np.ndarray) -> np.ndarray:
        return courses.tangents_at(self.course, as_floats(positions))

    def samples(self, step: float, most: int = 100_000) -> np.ndarray:
        """Points about `step` apart, from its start to its end."""
        return courses.samples_apart(self.course, float(step), most)

    def gaps(self, points: np.ndarray) -> np.ndarray:
        """(n,) distances from the curve, which is taken to run on beyond its ends."""
        return courses.gaps_to(self.course, as_floats(points))

    def measured(self, **changes: object) -> Entity:
        other = copy(self)  # with what has been worked out of its course
        vars(other)["measures"] = replace(self.measures, **changes)  # type: ignore[arg-type]
        return other

    def _scaled_measures(self, factor: float) -> Measures:
        own = self.measures
        return replace(
            own,
            scale=own.scale * factor,
            rounding=own.rounding * factor,
            residual=own.residual * factor,
        )


@dataclass(frozen=True, eq=False)
class Line(Entity):
    kind = "line"
    start: np.ndarray
    end: np.ndarray

    def _new_course(self) -> np.ndarray:
        return courses.of_line(*_triples(self.start, self.end))

    @property
    def direction(self) -> np.ndarray:
        return self.course[courses.FIRST : courses.FIRST + 3]

    @property
    def path(self) -> np.ndarray:
        return np.array([self.start, self.end])

    def between(self, start: np.ndarray, end: np.ndarray) -> Line:
        return Line(self.measures, start, end)

    def scaled(self, factor: float) -> Line:
        return Line(self._scaled_measures(factor), self.start * factor, self.end * factor)


@dataclass(frozen=True, eq=False)
class Round(Entity):
    """What arcs and circles share. They run anticlockwise about their axis."""

    centre: np.ndarray
    axis: np.ndarray
    start: np.ndarray

    @property
    def radius(self) -> float:
        return float(self.course[courses.RADIUS])

    @property
    def sweep(self) -> float:
        """In radians."""
        return float(self.course[courses.SWEEP])

    @property
    def path(self) -> np.ndarray:
        segments = max(math.ceil(math.degrees(self.sweep) / _DEGREES_A_SEGMENT), 2)
        path = courses.samples(self.course, segments)
        path[[0, -1]] = self.ends
        return path

    def between(self, start: np.ndarray, end: np.ndarray) -> Entity:
        first, last = self.locate(np.array([start, end]))
        last += math.tau * self.radius * (last <= first)
        return arc_through(self.measures, start, self.at(np.array([(first + last) / 2]))[0], end)


@dataclass(frozen=True, eq=False)
class Arc(Round):
    kind = "arc"
    end: np.ndarray

    def _new_course(self) -> np.ndarray:
        return courses.of_round(*_triples(self.centre, self.axis, self.start, self.end), False)

    def scaled(self, factor: float) -> Arc:
        measures = self._scaled_measures(factor)
        return Arc(
            measures, self.centre * factor, self.axis, self.start * factor, self.end * factor
        )


@dataclass(frozen=True, eq=False)
class Circle(Round):
    kind = "circle"

    def _new_course(self) -> np.ndarray:
        return courses.of_round(*_triples(self.centre, self.axis, self.start, self.start), True)

    def scaled(self, factor: float) -> Circle:
        return Circle(
            self._scaled_measures(factor), self.centre * factor, self.axis, self.start * factor
        )


@dataclass(frozen=True, eq=False)
class Polyline(Entity):
    kind = "polyline"
    points: np.ndarray  # (k, 3)

    def _new_course(self) -> np.ndarray:
        return courses.of_polyline(as_floats(self.points))

    @property
    def path(self) -> np.ndarray:
        return self.points

    def between(self, start: np.ndarray, end: np.ndarray) -> Polyline:
        first, last = self.locate(np.array([start, end]))
        if (start == end).all():
            first = 0
            last = self.length
        slack = 0.5 * self.measures.scale
        positions = courses.vertices_of(self.course)[:, 0]
        inner = self.points[(positions > first + slack) & (positions < last - slack)]
        return Polyline(self.measures, np.array([start, *inner, end]))

    def scaled(self, factor: float) -> Polyline:
        return Polyline(self._scaled_measures(factor), self.points * factor)


def as_floats(values: np.ndarray) -> np.ndarray:
    """In the one form that kernels are compiled for."""
    return np.ascontiguousarray(values, float)


def _triples(*vectors: np.ndarray) -> list[Triple]:
    return [(x, y, z) for x, y, z in np.array(vectors, float).tolist()]


def along(course: np.ndarray, measures: Measures) -> Entity:
    """The entity with this course."""
    start, end, centre, axis = course[courses.START : courses.FIRST].reshape(4, 3)
    entity: Entity
    match course[courses.KIND]:
        case courses.LINE:
            entity = Line(measures, start, end)
        case courses.ARC:
            entity = Arc(measures, centre, axis, start, end)
        case courses.CIRCLE:
            entity = Circle(measures, centre, axis, start)
        case _:
            entity = Polyline(measures, courses.vertices_of(course)[:, 1:].copy())
    vars(entity)["course"] = course
    return entity


def arc_through(
    measures: Measures, start: np.ndarray, middle: np.ndarray, end: np.ndarray
) -> Entity:
    """A line, if the three points lie on one."""
    first, second = middle - start, end - start
    normal = cross(first, second)
    if lengths(normal) <= 1e-6 * lengths(first) * lengths(second):
        return Line(measures, start, end)
    sideways = unit(across(second, unit(first)))
    centre = (
        start + first / 2 + sideways * dot(second, second - first) / (2 * dot(second, sideways))
    )
    return Arc(measures, centre, unit(normal), start, end)
