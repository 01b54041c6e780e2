"""Joining the pieces of one edge: across gaps, and where chunks or tiles each drew a part of it.

Lengths are in the entities' scale.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import product, starmap
from typing import TypeGuard

import numpy as np

from ..compiled import in_place_kernel, kernel
from ..geometry import triples
from ..geometry.reach import pairs_within
from ..geometry.vectors import lengths, unit
from .bundle import Bundle, course_in
from .corners import Corners
from .courses import END, KIND, LENGTH, LINE, START, gap_to, is_closed, point_at, position_of
from .entities import Arc, Circle, Entity, Line, Measures, Polyline
from .primitives import fit_line, fit_round, is_all_but_straight
from .splitting import WARP

_GAP = 12.0  # the longest that is bridged, unless both pieces are far longer
_GAP_SHARE = 0.25  # of the shorter piece
_LONGEST_GAP = 60.0
_STRAY = 0.22  # how far the pieces may lie off what replaces them, as a root mean square
_STUB = 7.0  # a shorter piece may be a slip of the tracing
_OVERLAP = 4.0  # from which two pieces were drawn by different chunks
_SMOOTH = 0.85  # the cosine of the sharpest turn within a free curve
_SAME = 0.9  # curves that are closer are one

_AtEnds = tuple[tuple[Entity, ...], tuple[Entity, ...]]  # the others at an entity's start and end
_Tried = dict[Entity, list[int]]  # with how many ends met at its start and at its end just then


def join_pieces(
    entities: list[Entity], tidy: Callable[[list[Entity]], list[Entity]]
) -> list[Entity]:
    """Two pieces become one if one line or arc fits both, and no other entity ends between them.
    What `tidy` then drops may have stood between others, which are then joined too.
    """
    tried: _Tried = {}
    return _join_all(tidy(_join_all(entities, tried)), tried)


def _join_all(entities: list[Entity], tried: _Tried) -> list[Entity]:
    """An entity is tried again only with a new one, or once others come or go at its ends."""
    while entities:
        corners = Corners.of(entities)
        bundle = corners.bundle
        degrees = corners.degrees(counted=bundle.lengths > _STUB * bundle.scales).tolist()
        is_due = np.array(
            [tried.get(entity) != now for entity, now in zip(entities, degrees, strict=True)]
        )
        tried.update(zip(entities, degrees, strict=True))
        others = cache(partial(_others_at_ends, corners))
        joined: list[Entity] = []
        used: set[int] = set()
        for first, second in _candidates(bundle, is_due):
            if first not in used and second not in used:
                both = _joined(entities[first], entities[second], others(first), others(second))
                if both:
                    joined.append(both)
                    used |= {first, second}
        entities = [
            _closed_if_round(entity, others(index)) if _is_nearly_round(entity) else entity
            for index, entity in enumerate(entities)
            if index not in used
        ]
        entities += joined
        if not joined:
            break
    return entities


def _others_at_ends(corners: Corners, index: int) -> _AtEnds:
    """A stub is left out, since it may be a slip."""

    def at(side: int) -> tuple[Entity, ...]:
        others = [corners.entities[other] for other in corners.others_at(index, side)]
        return tuple([other for other in others if other.length > _STUB * other.measures.scale])

    return at(0), at(1)


def _candidates(bundle: Bundle, is_due: np.ndarray) -> list[list[int]]:
    """Pairs of which one is due, and one ends near the other and heads its way; closest first."""
    points, owners = bundle.samples(3, 2000)
    scales = bundle.scales
    bounds = np.searchsorted(owners, np.arange(len(scales) + 1))
    ends = np.c_[bounds[:-1], bounds[1:] - 1].ravel()
    reaches = np.clip(_GAP_SHARE * bundle.lengths, _GAP * scales, _LONGEST_GAP * scales)

    asking, near = pairs_within(points, points[ends], reaches[owners[ends]])
    own, other = asking // 2, owners[near]
    is_pair = (own != other) & (is_due[own] | is_due[other])
    ends, near = ends[asking[is_pair]], near[is_pair]
    gaps = _gaps_ahead(points, owners, ends, near, scales, bundle.kinds == LINE)
    fitting = np.flatnonzero(np.isfinite(gaps))
    fitting = fitting[gaps[fitting].argsort(kind="stable")]
    pairs = np.sort(np.c_[owners[ends[fitting]], owners[near[fitting]]])
    pairs = pairs[np.sort(np.unique(pairs @ [len(scales), 1], return_index=True)[1])]
    return pairs[_keep_together(bundle, pairs)].tolist()


@kernel
def _gaps_ahead(
    points: np.ndarray,
    owners: np.ndarray,
    ends: np.ndarray,
    near: np.ndarray,
    scales: np.ndarray,
    is_line: np.ndarray,
) -> np.ndarray:
    """From each end to a point near it; infinite unless that lies on its way and heads along it."""
    gaps = np.full(len(ends), np.inf)
    for pair, end in enumerate(ends):
        owner = owners[end]
        cone, parallel = (0.15, 0.9) if is_line[owner] else (0.7, 0.3)
        way = _heading(points, owners, end)
        step = triples.minus(triples.row_of(points, near[pair]), triples.row_of(points, end))
        gap = triples.length(step) / scales[owner]
        is_on_the_way = triples.length(triples.cross(step, way)) / scales[owner] < 1.5 + cone * gap
        if is_on_the_way and abs(triples.dot(_heading(points, owners, near[pair]), way)) > parallel:
            gaps[pair] = gap
    return gaps


@in_place_kernel
def _heading(points: np.ndarray, owners: np.ndarray, row: int) -> triples.Triple:
    before = row - (row > 0 and owners[row - 1] == owners[row])
    after = row + (row + 1 < len(owners) and owners[row + 1] == owners[row])
    return triples.unit(
        triples.minus(triples.row_of(points, after), triples.row_of(points, before))
    )


@kernel
def _keep_together(bundle: Bundle, pairs: np.ndarray) -> np.ndarray:
    """A quick look that spares most pairs the fitting: the shorter must not leave a line."""
    is_kept = np.empty(len(pairs), np.bool_)
    for row in range(len(pairs)):
        first, second = course_in(bundle, pairs[row, 0]), course_in(bundle, pairs[row, 1])
        if second[LENGTH] > first[LENGTH]:
            first, second = second, first
        scale = max(bundle.scales[pairs[row, 0]], bundle.scales[pairs[row, 1]])
        is_kept[row] = first[KIND] != LINE or not _veers_off(first, second, scale)
    return is_kept


@in_place_kernel
def _veers_off(line: np.ndarray, other: np.ndarray, scale: float) -> bool:
    """Short lines may be the chords of an arc."""
    half = line[LENGTH] / 2
    slope = 0.5 if half < _STUB * scale else 0.06
    for end in (triples.triple(other, START), triples.triple(other, END)):
        beyond = max(abs(position_of(line, end) - half) - half, 0.0)
        if gap_to(line, end) > 1.3 * _SAME * scale + slope * beyond:
            return True
    return False


def _joined(first: Entity, second: Entity, at_first: _AtEnds, at_second: _AtEnds) -> Entity | None:
    if second.length > first.length:
        return _joined(second, first, at_second, at_first)
    scale = max(first.measures.scale, second.measures.scale)
    step = max(scale, (first.length + second.length) / 400)
    theirs = second.samples(step)
    is_on_course, is_shared = _lie_on(first.course, theirs, _SAME * scale)
    shared = int(np.count_nonzero(is_shared))
    if shared == len(theirs):
        return first
    if first.closed or second.closed:
        return None

    ours = first.samples(step)
    if isinstance(first, Arc) and is_on_course and is_shared[0] and is_shared[-1]:
        return fit_round(np.r_[ours, theirs], _mean_measures(first, second), closed=True)

    overlaps = shared * step > _OVERLAP * scale
    if overlaps and (is_shared[0] or is_shared[-1]):
        their_side = 0 if is_shared[0] else 1
        our_side = int(lengths(first.ends - theirs[is_shared][their_side - 1]).argmin())
    else:
        gaps = list(starmap(math.dist, product(first.ends.tolist(), second.ends.tolist())))
        our_side, their_side = divmod(gaps.index(min(gaps)), 2)
        is_circle = (
            isinstance(first, Arc)
            and isinstance(second, Arc)
            and first.sweep + second.sweep > 0.9 * math.tau
        )
        if not is_circle and _are_parted(
            first, our_side, at_first[our_side], second, their_side, at_second[their_side]
        ):
            return None
    ours = ours if our_side else ours[::-1].copy()
    added = theirs[~is_shared][:: -1 if their_side else 1]
    if (added[-1] - ours[-1]) @ (ours[-1] - ours[-2]) < 0 and isinstance(second, Line):
        return None
    if second.length < _STUB * scale and is_on_course and not isinstance(first, Polyline):
        ends = first.ends.copy()  # too short to have a course of its own
        ends[our_side] = first.at(first.locate(added[-1:]))[0]
        return longer if (longer := first.between(*ends)).length > first.length else first
    return _one_curve(first, second, ours, theirs, added, overlaps)


@kernel
def _lie_on(course: np.ndarray, points: np.ndarray, within: float) -> tuple[bool, np.ndarray]:
    """Whether all the points lie on a course, if it ran on; and which do between its ends."""
    are_on_course = True
    is_shared = np.empty(len(points), np.bool_)
    for row in range(len(points)):
        point = triples.row_of(points, row)
        position = position_of(course, point)
        is_on_course = triples.length(triples.minus(point, point_at(course, position))) < within
        is_shared[row] = is_on_course and (is_closed(course) or 0 < position < course[LENGTH])
        are_on_course &= is_on_course
    return are_on_course, is_shared


def _are_parted(
    first: Entity,
    our_side: int,
    at_ours: tuple[Entity, ...],
    second: Entity,
    their_side: int,
    at_theirs: tuple[Entity, ...],
) -> bool:
    """Whether these two ends are too far apart, or true corners. A stub that ends there
    is a slip.
    """
    scale = max(first.measures.scale, second.measures.scale)
    gap = math.dist(first.ends[our_side], second.ends[their_side]) / scale
    if gap > min(max(_GAP_SHARE * second.length / scale, _GAP), _LONGEST_GAP):
        return True
    ours, theirs = (
        [
            other
            for other in others
            if other not in (first, second)
            and other.length > _STUB * max(scale, other.measures.scale)
        ]
        for others in (at_ours, at_theirs)
    )
    return bool(ours and theirs) or len(ours + theirs) > 1


def _one_curve(
    first: Entity,
    second: Entity,
    ours: np.ndarray,
    theirs: np.ndarray,
    added: np.ndarray,
    overlaps: bool,
) -> Entity | None:
    """`ours` and `theirs` are points along the two, and `added` those of theirs that
    follow ours.
    """
    scale = max(first.measures.scale, second.measures.scale)
    points = np.concatenate([ours, added])
    measures = _mean_measures(first, second)
    tolerance = math.hypot(_STRAY * scale, WARP * (first.length + second.length), measures.doubt)
    if first.length < _STUB * scale:  # two stubs are no evidence of a kink
        tolerance *= 1.5
    line = fit_line(points, measures)
    if _misfit(line.course, ours, theirs) < tolerance and line.length > 0.97 * first.length:
        return line
    if not (isinstance(first, Line) and isinstance(second, Line) and second.length > _STUB * scale):
        arc = fit_round(points, measures, closed=False)
        if _misfit(arc.course, ours, theirs) < tolerance and not is_all_but_straight(arc):
            if arc.length > 0.97 * first.length:
                return arc
            if isinstance(arc, Arc):  # it has come full circle
                return Circle(measures, arc.centre, arc.axis, arc.start)
    if not overlaps and not (isinstance(first, Polyline) and isinstance(second, Polyline)):
        return None
    onward = unit(ours[-1] - ours[-2]) @ unit(added[min(1, len(added) - 1)] - ours[-1])
    return Polyline(measures, points) if onward > _SMOOTH else None


@in_place_kernel
def _misfit(course: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> float:
    """The root mean square gap of the piece that fits worse. A short one counts for less."""
    worst = 0.0
    for points in (ours, theirs):
        squares = 0.0
        for row in range(len(points)):
            squares += gap_to(course, triples.row_of(points, row)) ** 2
        worst = max(worst, squares / max(len(points), 12))
    return math.sqrt(worst)


def _is_nearly_round(entity: Entity) -> TypeGuard[Arc]:
    return isinstance(entity, Arc) and entity.sweep > 1.45 * math.pi


def _closed_if_round(arc: Arc, others: _AtEnds) -> Entity:
    """An arc with only a small gap, in which nothing else ends, is a circle."""
    scale = arc.measures.scale
    gap = (math.tau - arc.sweep) * arc.radius / scale
    beside = [other for other in others[0] + others[1] if other.length > _STUB * scale]
    if gap < 1 or (
        gap < _GAP and all(arc.gaps(other.samples(scale)).max() < _SAME * scale for other in beside)
    ):
        return Circle(arc.measures, arc.centre, arc.axis, arc.start)
    return arc


def _mean_measures(longer: Entity, shorter: Entity) -> Measures:
    means = {}
    for name in ("scale", "angle", "rounding", "residual"):
        ours, theirs = getattr(longer.measures, name), getattr(shorter.measures, name)
        mean = ours + (theirs - ours) * shorter.length / (longer.length + shorter.length)
        means[name] = theirs if math.isnan(ours) else ours if math.isnan(theirs) else mean
    return replace(longer.measures, **means)
