"""What a drawing is made of: lines, arcs, circles, and polylines for the rest.

Each runs from position 0 to its length. Lines and arcs go on beyond their ends, so that they can be
made to meet.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
import scipy

from ..geometry.vectors import across, cross, dot, lengths, unit

CloudKind = Literal["solid", "interior", "open"]  # a solid is a part that was scanned all round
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
        return 0.0 if math.isnan(self.residual) else 0.45 * self.residual


@dataclass(frozen=True, eq=False)
class Entity(ABC):
    kind: ClassVar[str]
    measures: Measures

    @property
    @abstractmethod
    def length(self) -> float: ...

    @abstractmethod
    def at(self, positions: np.ndarray) -> np.ndarray:
        """(n, 3) points at these distances from its start."""

    @abstractmethod
    def locate(self, points: np.ndarray) -> np.ndarray:
        """(n,) the positions that are nearest to the points."""

    @abstractmethod
    def between(self, start: np.ndarray, end: np.ndarray) -> Entity:
        """The same curve with exactly these ends, which lie on it or close by."""

    @abstractmethod
    def scaled(self, factor: float) -> Entity: ...

    @property
    @abstractmethod
    def path(self) -> np.ndarray:
        """(k, 3) a polyline along it. A closed one ends where it starts."""

    @property
    def closed(self) -> bool:
        return False

    @cached_property
    def ends(self) -> np.ndarray:
        return self.path[[0, -1]]

    @cached_property
    def outward(self) -> np.ndarray:
        """(2, 3) the directions in which it would run on from its start and from its end."""
        return self.tangents(np.array([0, self.length])) * [[-1], [1]]

    def tangents(self, positions: np.ndarray) -> np.ndarray:
        step = 1e-3 * min(self.measures.scale, self.length)
        return unit(self.at(positions + step) - self.at(positions - step))

    def samples(self, step: float, most: int = 100_000) -> np.ndarray:
        """Points about `step` apart, from its start to its end."""
        steps = min(max(round(self.length / step), 2), most)
        return self.at(np.arange(steps + 1) / steps * self.length)

    def gaps(self, points: np.ndarray) -> np.ndarray:
        """(n,) distances from the curve, which is taken to run on beyond its ends."""
        return lengths(points - self.at(self.locate(points)))

    def measured(self, **changes: object) -> Entity:
        return replace(self, measures=replace(self.measures, **changes))  # type: ignore[arg-type]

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

    @cached_property
    def length(self) -> float:
        return float(lengths(self.end - self.start))

    @cached_property
    def direction(self) -> np.ndarray:
        return unit(self.end - self.start)

    @property
    def path(self) -> np.ndarray:
        return np.array([self.start, self.end])

    def at(self, positions: np.ndarray) -> np.ndarray:
        return self.start + positions[:, None] * self.direction

    def tangents(self, positions: np.ndarray) -> np.ndarray:
        return np.broadcast_to(self.direction, (len(positions), 3))

    def locate(self, points: np.ndarray) -> np.ndarray:
        return (points - self.start) @ self.direction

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

    @cached_property
    def radius(self) -> float:
        return float(lengths(self.start - self.centre))

    @property
    @abstractmethod
    def sweep(self) -> float:
        """In radians."""

    @property
    def length(self) -> float:
        return self.radius * self.sweep

    @cached_property
    def frame(self) -> np.ndarray:
        """(2, 3) unit vectors in its plane: towards its start, and a quarter turn on."""
        first = unit(self.start - self.centre)
        return np.array([first, cross(self.axis, first)])

    @property
    def path(self) -> np.ndarray:
        segments = max(math.ceil(math.degrees(self.sweep) / _DEGREES_A_SEGMENT), 2)
        path = self.at(np.linspace(0, self.length, segments + 1))
        path[[0, -1]] = self.start, self.end if isinstance(self, Arc) else self.start
        return path

    def at(self, positions: np.ndarray) -> np.ndarray:
        angles = positions / self.radius
        return self.centre + np.array([np.cos(angles), np.sin(angles)]).T @ self.frame * self.radius

    def tangents(self, positions: np.ndarray) -> np.ndarray:
        angles = positions / self.radius
        return np.array([-np.sin(angles), np.cos(angles)]).T @ self.frame

    def locate(self, points: np.ndarray) -> np.ndarray:
        x, y = self.frame @ (points - self.centre).T
        before = math.pi - self.sweep / 2  # what lies in the gap counts from the nearer end
        return ((np.arctan2(y, x) + before) % math.tau - before) * self.radius

    def between(self, start: np.ndarray, end: np.ndarray) -> Entity:
        first, last = self.locate(np.array([start, end]))
        last += math.tau * self.radius * (last <= first)
        return arc_through(self.measures, start, self.at(np.array([(first + last) / 2]))[0], end)


@dataclass(frozen=True, eq=False)
class Arc(Round):
    kind = "arc"
    end: np.ndarray

    @cached_property
    def sweep(self) -> float:
        x, y = self.frame @ (self.end - self.centre)
        return math.atan2(y, x) % math.tau

    def scaled(self, factor: float) -> Arc:
        measures = self._scaled_measures(factor)
        return Arc(
            measures, self.centre * factor, self.axis, self.start * factor, self.end * factor
        )


@dataclass(frozen=True, eq=False)
class Circle(Round):
    kind = "circle"

    @property
    def sweep(self) -> float:
        return math.tau

    @property
    def closed(self) -> bool:
        return True

    def scaled(self, factor: float) -> Circle:
        return Circle(
            self._scaled_measures(factor), self.centre * factor, self.axis, self.start * factor
        )


@dataclass(frozen=True, eq=False)
class Polyline(Entity):
    kind = "polyline"
    points: np.ndarray  # (k, 3)

    @cached_property
    def positions(self) -> np.ndarray:
        return np.r_[0, lengths(np.diff(self.points, axis=0)).cumsum()]

    @property
    def length(self) -> float:
        return float(self.positions[-1])

    @property
    def closed(self) -> bool:
        return len(self.points) > 2 and bool((self.points[0] == self.points[-1]).all())

    @property
    def path(self) -> np.ndarray:
        return self.points

    def at(self, positions: np.ndarray) -> np.ndarray:
        segment = (np.searchsorted(self.positions, positions) - 1).clip(0, len(self.points) - 2)
        direction = unit(self.points[segment + 1] - self.points[segment])
        return self.points[segment] + direction * (positions - self.positions[segment])[:, None]

    def locate(self, points: np.ndarray) -> np.ndarray:
        marks = np.linspace(0, self.length, 4 * len(self.points))
        nearest = marks[scipy.spatial.cKDTree(self.at(marks)).query(points)[1]]
        return nearest + dot(points - self.at(nearest), self.tangents(nearest))

    def between(self, start: np.ndarray, end: np.ndarray) -> Polyline:
        first, last = self.locate(np.array([start, end]))
        if (start == end).all():
            first = 0
            last = self.length
        slack = 0.5 * self.measures.scale
        inner = self.points[(self.positions > first + slack) & (self.positions < last - slack)]
        return Polyline(self.measures, np.array([start, *inner, end]))

    def scaled(self, factor: float) -> Polyline:
        return Polyline(self._scaled_measures(factor), self.points * factor)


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
