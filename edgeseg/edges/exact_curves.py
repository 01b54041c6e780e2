"""Lines, arcs and circles through the vertices of a CAD mesh's creases."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..geometry.graphs import chains
from ..geometry.vectors import lengths, unit
from .entities import Arc, Entity, Line, Measures, Polyline
from .primitives import fit_round

_STRAIGHT = 0.1  # degrees, which rounded coordinates may bend a line by
_CORNER = 46.0  # degrees from which a chain turns at a corner, however regular it is
_SMOOTH = 25.0  # and up to which it may be a free curve
_ON_CIRCLE = 2e-3  # how far an arc's vertices may lie off it, in chords
_FEWEST = 3  # chords of an arc: any two lie on one


def exact_entities(
    vertices: np.ndarray, sides: np.ndarray, angles: np.ndarray, convex: np.ndarray, border: bool
) -> list[Entity]:
    """`sides` are (s, 2) rows of `vertices`, with the angle between the faces at each."""
    used, sides = np.unique(sides, return_inverse=True)
    sides = sides.reshape(-1, 2)
    side_between = {frozenset(ends): index for index, ends in enumerate(sides.tolist())}
    points = vertices[used]
    entities = []
    for chain in chains(sides, len(points)):
        nodes = _from_a_corner(points, chain)
        own = np.array([side_between[frozenset(pair)] for pair in pairwise(nodes.tolist())])
        for first, last, entity in _recognise(points[nodes], border):
            stretch = own[first:last]
            entities.append(
                entity.measured(
                    angle=float(np.median(angles[stretch])),
                    convex=bool(convex[stretch].mean() >= 0.5),
                )
            )
    return entities


def _turns(points: np.ndarray) -> np.ndarray:
    """Degrees at each inner point."""
    directions = unit(np.diff(points, axis=0))
    return np.degrees(2 * np.arcsin((lengths(np.diff(directions, axis=0)) / 2).clip(0, 1)))


def _from_a_corner(points: np.ndarray, chain: np.ndarray) -> np.ndarray:
    """A loop is made to start where it changes most, so that no entity lies across its start."""
    if chain[0] != chain[-1]:
        return chain
    around = points[np.r_[chain[-2], chain]]
    turns = _turns(around)
    chords = lengths(np.diff(around, axis=0))
    change = (
        np.abs(np.log(chords[1:] / chords[:-1]))
        + np.abs(turns - np.roll(turns, 1)) / 10
        + (turns > _CORNER) * 10
    )
    start = int((change * (turns > _STRAIGHT)).argmax())
    return np.r_[np.roll(chain[:-1], -start), chain[start]]


def _recognise(points: np.ndarray, border: bool) -> list[tuple[int, int, Entity]]:
    """Entities with their first and last rows of `points`."""
    bends = np.flatnonzero(np.r_[True, _turns(points) > _STRAIGHT, True])
    points = points[bends]
    chords = lengths(np.diff(points, axis=0))
    turns = np.r_[180, _turns(points), 180]
    measures = Measures(float(chords.min()), rounding=0.0, residual=0.0, border=border, exact=True)
    found: list[tuple[int, int, Entity]] = []
    start = 0
    while start < len(chords):
        end, entity = _arc_from(points, chords, turns, start, measures)
        found.append((start, end, entity))
        start = end
    return [
        (int(bends[first]), int(bends[last]), entity)
        for first, last, entity in _with_free_curves(found, points, turns)
    ]


def _arc_from(
    points: np.ndarray, chords: np.ndarray, turns: np.ndarray, start: int, measures: Measures
) -> tuple[int, Entity]:
    """The longest arc of like chords from `start`, or else the one line; and where it ends."""
    limit = start + 1
    while (
        limit < len(chords)
        and turns[limit] < _CORNER
        and 0.3 < chords[limit] / chords[limit - 1] < 3.3
    ):
        limit += 1

    def arc_to(end: int) -> Entity | None:
        some = points[start : end + 1]
        closed = bool((some[0] == some[-1]).all())
        arc = fit_round(some, measures, closed)
        misfit = float(arc.gaps(some).max())
        is_even = np.ptp(chords[start:end]) < 0.02 * chords[start]
        is_plain = (
            is_even if turns[start + 1 : end].max() > _SMOOTH or end - start == _FEWEST else True
        )
        if (
            isinstance(arc, Line)
            or misfit > _ON_CIRCLE * np.median(chords[start:end])
            or not is_plain
        ):
            return None
        if turns[start + 1 : end].max() > 31 and not closed:  # a chamfered corner, more likely
            return None
        arc = replace(arc, start=some[0], end=some[-1]) if isinstance(arc, Arc) else arc
        return arc.measured(residual=misfit)

    best: tuple[int, Entity] = start + 1, Line(measures, points[start], points[start + 1])
    if limit - start >= _FEWEST and (whole := arc_to(limit)):
        return limit, whole
    for end in range(start + _FEWEST, limit):
        if not (arc := arc_to(end)):
            break
        best = end, arc
    return best


def _with_free_curves(
    found: list[tuple[int, int, Entity]], points: np.ndarray, turns: np.ndarray
) -> list[tuple[int, int, Entity]]:
    """Short pieces of like size in a smooth row are one curve that is neither a line nor an arc."""
    rows: list[list[tuple[int, int, Entity]]] = []
    for piece in found:
        if (
            rows
            and turns[piece[0]] < _SMOOTH
            and _is_fragment(rows[-1][-1])
            and _is_fragment(piece)
        ):
            before, after = lengths(np.diff(points[piece[0] - 1 : piece[0] + 2], axis=0))
            if 0.3 < before / after < 3.3:
                rows[-1].append(piece)
                continue
        rows.append([piece])
    joined: list[tuple[int, int, Entity]] = []
    for row in rows:
        first, last = row[0][0], row[-1][1]
        joined += (
            row
            if len(row) < 3
            else [(first, last, Polyline(row[0][2].measures, points[first : last + 1]))]
        )
    return joined


def _is_fragment(piece: tuple[int, int, Entity]) -> bool:
    first, last, entity = piece
    return not isinstance(entity, Arc) or last - first < 5 or entity.sweep < 0.5
