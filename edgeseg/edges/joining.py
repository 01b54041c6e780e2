"""Joining the pieces of one edge: across gaps, and where chunks or tiles each drew a part of it.

Lengths are in the entities' scale.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from ..compiled import in_place_kernel, kernel
from ..geometry import triples
from ..geometry.reach import pairs_within
from ..geometry.vectors import lengths, unit
from .corners import Corners
from .courses import END, LENGTH, START, gap_to, position_of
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
_Pair = tuple[Entity, Entity, _AtEnds, _AtEnds]


def join_pieces(
    entities: list[Entity], tidy: Callable[[list[Entity]], list[Entity]]
) -> list[Entity]:
    """Two pieces become one if one line or arc fits both, and no other entity ends between them.
    What `tidy` then drops may have stood between others, which are then joined too.
    """
    samples_of = cache(lambda entity: entity.samples(3 * entity.measures.scale, 2000))
    tried: set[_Pair] = set()
    return _join_all(tidy(_join_all(entities, samples_of, tried)), samples_of, tried)


def _join_all(
    entities: list[Entity], samples_of: Callable[[Entity], np.ndarray], tried: set[_Pair]
) -> list[Entity]:
    while entities:
        others = _others_at_ends(entities)
        joined: list[Entity] = []
        used: set[int] = set()
        for first, second in _candidates(entities, list(map(samples_of, entities))):
            pair = entities[first], entities[second], others[first], others[second]
            if first not in used and second not in used and pair not in tried:
                tried.add(pair)
                if both := _joined(*pair):
                    joined.append(both)
                    used |= {first, second}
        entities = [
            _closed_if_round(entity, others[index])
            for index, entity in enumerate(entities)
            if index not in used
        ]
        entities += joined
        if not joined:
            break
    return entities


def _others_at_ends(entities: list[Entity]) -> list[_AtEnds]:
    """A stub is left out, since it may be a slip."""
    is_long = [entity.length > _STUB * entity.measures.scale for entity in entities]
    others: list[list[tuple[Entity, ...]]] = [[(), ()] for _ in entities]
    for ends in Corners.of(entities).members:
        for index, side in ends:
            others[index][side] = tuple(
                entities[other] for other, _ in ends if other != index and is_long[other]
            )
    return [(at_start, at_end) for at_start, at_end in others]


def _candidates(entities: list[Entity], samples: list[np.ndarray]) -> list[list[int]]:
    """Pairs of which one ends near the other, and heads its way; the closest first. `samples` are
    points along each entity.
    """
    counts = np.array([len(some) for some in samples])
    owners = np.repeat(np.arange(len(entities)), counts)
    points = np.concatenate(samples)
    last = counts.cumsum() - 1
    first = last - counts + 1
    scales = np.array([entity.measures.scale for entity in entities])
    sizes = np.array([entity.length for entity in entities])
    reaches = np.clip(_GAP_SHARE * sizes, _GAP * scales, _LONGEST_GAP * scales)

    is_line = np.array([isinstance(entity, Line) for entity in entities])

    ends = np.c_[first, last].ravel()
    asking, near = pairs_within(points, points[ends], reaches[owners[ends]])
    is_other = owners[near] != asking // 2
    ends, near = ends[asking[is_other]], near[is_other]
    gaps = _gaps_ahead(points, owners, ends, near, scales, is_line)
    fitting = np.flatnonzero(np.isfinite(gaps))
    fitting = fitting[gaps[fitting].argsort(kind="stable")]
    pairs = np.sort(np.c_[owners[ends[fitting]], owners[near[fitting]]])
    closest = np.unique(pairs @ [len(entities), 1], return_index=True)[1]
    return pairs[np.sort(closest)].tolist()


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


def _joined(first: Entity, second: Entity, at_first: _AtEnds, at_second: _AtEnds) -> Entity | None:
    if second.length > first.length:
        return _joined(second, first, at_second, at_first)
    scale = max(first.measures.scale, second.measures.scale)
    if isinstance(first, Line) and _veers_off(first.course, second.course, scale):
        return None
    step = max(scale, (first.length + second.length) / 400)
    ours = first.samples(step)
    theirs = second.samples(step)
    positions = first.locate(theirs)
    is_on_course = first.gaps(theirs) < _SAME * scale
    is_shared = is_on_course & (first.closed | (positions > 0) & (positions < first.length))
    if is_shared.all():
        return first
    if first.closed or second.closed:
        return None

    if isinstance(first, Arc) and is_on_course.all() and is_shared[[0, -1]].all():
        return fit_round(np.r_[ours, theirs], _mean_measures(first, second), closed=True)

    overlaps = is_shared.sum() * step > _OVERLAP * scale
    if overlaps and is_shared[[0, -1]].any():
        their_side = 0 if is_shared[0] else 1
        our_side = int(lengths(first.ends - theirs[is_shared][their_side - 1]).argmin())
    else:
        our_side, their_side = divmod(int(lengths(first.ends[:, None] - second.ends).argmin()), 2)
        is_circle = (
            isinstance(first, Arc)
            and isinstance(second, Arc)
            and first.sweep + second.sweep > 0.9 * math.tau
        )
        if not is_circle and _are_parted(
            first, our_side, at_first[our_side], second, their_side, at_second[their_side]
        ):
            return None
    ours = ours if our_side else ours[::-1]
    added = theirs[~is_shared][:: -1 if their_side else 1]
    if (added[-1] - ours[-1]) @ (ours[-1] - ours[-2]) < 0 and isinstance(second, Line):
        return None
    if second.length < _STUB * scale and is_on_course.all() and not isinstance(first, Polyline):
        ends = first.ends.copy()  # too short to have a course of its own
        ends[our_side] = first.at(first.locate(added[-1:]))[0]
        return longer if (longer := first.between(*ends)).length > first.length else first
    return _one_curve(first, second, ours, theirs, added, overlaps)


@in_place_kernel
def _veers_off(line: np.ndarray, other: np.ndarray, scale: float) -> bool:
    """A quick look that spares most pairs the fitting. Short lines may be the chords of an arc."""
    half = line[LENGTH] / 2
    slope = 0.5 if half < _STUB * scale else 0.06
    for end in (triples.triple(other, START), triples.triple(other, END)):
        beyond = max(abs(position_of(line, end) - half) - half, 0.0)
        if gap_to(line, end) > 1.3 * _SAME * scale + slope * beyond:
            return True
    return False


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
    options: list[Entity] = [fit_line(points, measures)]
    if not (isinstance(first, Line) and isinstance(second, Line) and second.length > _STUB * scale):
        arc = fit_round(points, measures, closed=False)
        options += [arc] * (not is_all_but_straight(arc))
    for option in options:
        misfit = max(
            math.sqrt(gaps @ gaps / max(len(gaps), 12)) for gaps in map(option.gaps, (ours, theirs))
        )
        if misfit < tolerance and option.length > 0.97 * first.length:
            return option
        if misfit < tolerance and isinstance(option, Arc):  # it has come full circle
            return Circle(measures, option.centre, option.axis, option.start)
    is_smooth = unit(ours[-1] - ours[-2]) @ unit(added[min(1, len(added) - 1)] - ours[-1]) > _SMOOTH
    is_free = isinstance(first, Polyline) and isinstance(second, Polyline)
    return Polyline(measures, points) if is_smooth and (is_free or overlaps) else None


def _closed_if_round(entity: Entity, others: _AtEnds) -> Entity:
    """An arc with only a small gap, in which nothing else ends, is a circle."""
    if isinstance(entity, Arc) and entity.sweep > 1.45 * math.pi:
        scale = entity.measures.scale
        gap = (math.tau - entity.sweep) * entity.radius / scale
        beside = [other for other in others[0] + others[1] if other.length > _STUB * scale]
        if gap < 1 or (
            gap < _GAP
            and all(entity.gaps(other.samples(scale)).max() < _SAME * scale for other in beside)
        ):
            return Circle(entity.measures, entity.centre, entity.axis, entity.start)
    return entity


def _mean_measures(longer: Entity, shorter: Entity) -> Measures:
    means = {}
    for name in ("scale", "angle", "rounding", "residual"):
        ours, theirs = getattr(longer.measures, name), getattr(shorter.measures, name)
        mean = ours + (theirs - ours) * shorter.length / (longer.length + shorter.length)
        means[name] = theirs if math.isnan(ours) else ours if math.isnan(theirs) else mean
    return replace(longer.measures, **means)
