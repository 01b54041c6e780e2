"""From the ragged border of a roof to straight walls, at right angles where they nearly are."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely

from ..compiled import kernel

# What a wall must gain to be drawn: in its points' squared distances from it, counted in spacings.
_WALL_COST = 5.0
_ASKEW_COST = 2.5  # times that, for one that keeps to no direction of its neighbours
_NEIGHBOURHOOD = 12.0  # metres, over which walls share directions
_LONGEST = 1500  # points in one wall
_LEAST_TURN = np.radians(25)  # between walls whose lines are made to meet
_FARTHEST_CORNER = 8.0  # spacings from the border, for such a corner
_LEAST_LIKENESS = 0.7  # the IoU with the ragged shape, under which that is only simplified


class _Walls(NamedTuple):
    breaks: np.ndarray  # (w + 1,) the point at which each starts, and the last ends
    angles: np.ndarray  # (w,)
    middles: np.ndarray  # (w, 2)


def straighten(ragged: shapely.Polygon, spacing: float) -> shapely.Geometry:
    origin = np.array(ragged.exterior.coords[0])
    rings = [(_samples(ring, spacing) - origin) / spacing for ring in shapely.get_rings(ragged)]
    free = [_fit(ring, np.full(len(ring), np.nan)) for ring in rings]
    areas = []
    for ring in rings:
        walls = _fit(ring, _directions(ring, free, _NEIGHBOURHOOD / spacing))
        corners = _corners(ring, walls) * spacing + origin
        areas.append(shapely.Polygon(corners).buffer(0) if len(corners) > 2 else shapely.Polygon())
    shape = areas[0].difference(shapely.union_all(areas[1:]))
    if shape.intersection(ragged).area < _LEAST_LIKENESS * shape.union(ragged).area:
        shape = ragged.simplify(2 * spacing)
    return shape.simplify(0.02 * spacing)


def _samples(ring: shapely.LinearRing, spacing: float) -> np.ndarray:
    """About a spacing apart, from the point farthest out, which is a corner, and back to it."""
    smooth = shapely.get_coordinates(ring.segmentize(spacing / 2))[:-1]
    smooth = np.mean([np.roll(smooth, shift, axis=0) for shift in range(-2, 3)], axis=0)
    smooth = np.roll(smooth, -np.linalg.norm(smooth - smooth.mean(0), axis=1).argmax(), axis=0)
    smooth = np.r_[smooth, smooth[:1]]
    stations = np.r_[0, np.linalg.norm(np.diff(smooth, axis=0), axis=1).cumsum()]
    along = np.linspace(0, stations[-1], max(round(stations[-1] / spacing), 8))
    return np.stack([np.interp(along, stations, axis) for axis in smooth.T], 1)


def _fit(ring: np.ndarray, directions: np.ndarray) -> _Walls:
    starts, angles = _cheapest_walls(ring, directions)
    breaks = [len(ring) - 1]
    while breaks[-1]:
        breaks.append(starts[breaks[-1]])
    breaks.reverse()
    middles = [ring[start : end + 1].mean(0) for start, end in pairwise(breaks)]
    return _Walls(np.array(breaks), angles[breaks[1:]], np.array(middles))


@kernel
def _cheapest_walls(ring: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By dynamic programming: for each point, the start and angle of the best wall to end there.

    A wall runs along or across the direction at its middle, or at a cost any way. Without
    directions, which are then NaN, that costs nothing more.
    """
    costs = np.zeros(len(ring))
    starts = np.zeros(len(ring), np.int64)
    angles = np.zeros(len(ring))
    cosines = np.cos(2 * directions)
    sines = np.sin(2 * directions)
    for end in range(1, len(ring)):
        costs[end] = np.inf
        sx = sy = sxx = sxy = syy = 0.0
        for start in range(end - 1, max(end - _LONGEST, -1), -1):
            x, y = ring[start, 0] - ring[end, 0], ring[start, 1] - ring[end, 1]
            sx = sx + x
            sy = sy + y
            sxx = sxx + x * x
            sxy = sxy + x * y
            syy = syy + y * y
            count = end - start + 1
            xx, xy, yy = sxx - sx * sx / count, sxy - sx * sy / count, syy - sy * sy / count
            middle = (start + end) // 2
            # The squared distances from a line at the angle a are (xx + yy) / 2 - lean(a).
            free_lean = np.sqrt((xx - yy) ** 2 / 4 + xy * xy)
            lean = (xx - yy) / 2 * cosines[middle] + xy * sines[middle]
            base = costs[start] + (xx + yy) / 2
            free_cost = base - free_lean + _WALL_COST * (1 if np.isnan(lean) else _ASKEW_COST)
            if free_cost < costs[end]:
                costs[end] = free_cost
                starts[end] = start
                angles[end] = np.arctan2(2 * xy, xx - yy) / 2
            if base - abs(lean) + _WALL_COST < costs[end]:
                costs[end] = base - abs(lean) + _WALL_COST
                starts[end] = start
                angles[end] = directions[middle] + (np.pi / 2 if lean < 0 else 0)
    return starts, angles


def _directions(ring: np.ndarray, free: list[_Walls], neighbourhood: float) -> np.ndarray:
    """For each point, the direction, up to right angles, that most long walls near it agree on."""
    angles = np.concatenate([walls.angles for walls in free])
    lengths = np.concatenate([np.diff(walls.breaks) for walls in free]).astype(float)
    middles = np.concatenate([walls.middles for walls in free])
    longest = np.argsort(-lengths)[:400]
    angles, lengths, middles = angles[longest], lengths[longest], middles[longest]
    apart = (angles - angles[:, None] + np.pi / 4) % (np.pi / 2) - np.pi / 4
    agreement = np.exp(-((apart / np.radians(5)) ** 2))
    refined = angles + (apart * agreement) @ lengths**3 / (agreement @ lengths**3)
    gaps = (np.linalg.norm(ring[::4, None] - middles, axis=2) - lengths / 2).clip(0)
    votes = (lengths**1.5 * np.exp(-gaps / neighbourhood)) @ agreement
    return np.repeat(refined[votes.argmax(1)], 4)[: len(ring)]


def _corners(ring: np.ndarray, walls: _Walls) -> np.ndarray:
    """Where each wall meets the one before, or else both ends of a step between them."""
    ways = np.c_[np.cos(walls.angles), np.sin(walls.angles)]
    corners = []
    for index, joint in enumerate(ring[walls.breaks[:-1]]):
        way = ways[[index - 1, index]]
        middle = walls.middles[[index - 1, index]]
        if abs(np.linalg.det(way)) > np.sin(_LEAST_TURN):
            corner = middle[0] + way[0] * np.linalg.solve(way.T, middle[1] - middle[0])[0]
            if np.linalg.norm(corner - joint) < _FARTHEST_CORNER:
                corners.append(corner)
                continue
        ends = middle + way * ((joint - middle) * way).sum(1, keepdims=True)
        corners += [ends.mean(0)] if np.linalg.norm(ends[0] - ends[1]) < 0.5 else list(ends)
    return np.array(corners)
