"""Joining the pieces of one edge: across gaps, and where chunks or tiles each drew a part of it.

Lengths are in the entities' scale.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from ..geometry.vectors import lengths
from .corners import Corners
from .entities import Arc, Circle, Entity, Line, Measures, Polyline
from .primitives import fit_line, fit_round

_GAP = 12.0  # the longest that is bridged, unless both pieces are far longer
_GAP_SHARE = 0.25  # of the shorter piece
_LONGEST_GAP = 60.0
_STRAY = 0.22  # how far the pieces may lie off what replaces them, as a root mean square
_WARP = 6e-4  # and more for each unit of its length: real edges are not ideal
_SAME = 0.9  # curves that are closer are one


def join_pieces(entities: list[Entity]) -> list[Entity]:
    """Two pieces become one if one line or arc fits both, and no third entity ends between them."""
    while len(entities):
        degrees = Corners.of(entities).degrees()
        joined: list[Entity] = []
        used: set[int] = set()
        for first, second in _candidates(entities):
            if used.isdisjoint((first, second)):
                both = _joined(entities[first], entities[second], degrees[first], degrees[second])
                if both:
                    joined.append(both)
                    used |= {first, second}
        rest = [entity for index, entity in enumerate(entities) if index not in used]
        entities = (
            [
                _closed_if_round(entity, degrees[index])
                for index, entity in enumerate(entities)
                if index not in used
            ]
            if rest
            else []
        )
        entities += joined
        if not joined:
            break
    return entities


def _candidates(entities: list[Entity]) -> list[tuple[int, int]]:
    """Pairs of which one ends near the other, and heads its way; the closest first."""
    samples = [entity.samples(3 * entity.measures.scale, 2000) for entity in entities]
    owners = np.repeat(np.arange(len(entities)), [len(some) for some in samples])
    points = np.concatenate(samples)
    tangents = np.concatenate([np.gradient(some, axis=0) for some in samples])
    tangents /= lengths(tangents)[:, None] + 1e-300
    search = cKDTree(points)
    best: dict[tuple[int, int], float] = {}
    last = np.cumsum([len(some) for some in samples]) - 1
    for index, entity in enumerate(entities):
        scale = entity.measures.scale
        reach = np.clip(_GAP_SHARE * entity.length, _GAP * scale, _LONGEST_GAP * scale)
        for row in (last[index] - len(samples[index]) + 1, last[index]):
            near = np.array(search.query_ball_point(points[row], reach), int)
            near = near[owners[near] != index]
            steps = points[near] - points[row]
            gaps = lengths(steps) / scale
            aside = lengths(np.cross(steps, tangents[row])) / scale
            cone, parallel = (0.15, 0.9) if isinstance(entity, Line) else (0.7, 0.3)
            fits = (aside < 1.5 + cone * gaps) & (np.abs(tangents[near] @ tangents[row]) > parallel)
            for other, gap in zip(owners[near[fits]].tolist(), gaps[fits].tolist(), strict=True):
                pair = (min(index, other), max(index, other))
                best[pair] = min(gap, best.get(pair, gap))
    return sorted(best, key=best.__getitem__)


def _joined(
    first: Entity, second: Entity, first_degrees: np.ndarray, second_degrees: np.ndarray
) -> Entity | None:
    if second.length > first.length:
        first, second, first_degrees, second_degrees = second, first, second_degrees, first_degrees
    if first.measures.border != second.measures.border:
        return None
    scale = max(first.measures.scale, second.measures.scale)
    step = max(scale, (first.length + second.length) / 400)
    ours, theirs = first.samples(step), second.samples(step)
    positions = first.locate(theirs)
    is_shared = (first.gaps(theirs) < _SAME * scale) & (
        first.closed | (positions > 0) & (positions < first.length)
    )
    if is_shared.all():
        return first
    if first.closed or second.closed:
        return None

    # Put the pieces in a row: ours, and then what theirs adds to it.
    gaps = lengths(first.ends[:, None] - second.ends)
    if is_shared[[0, -1]].any():
        their_side = 0 if is_shared[0] else 1
        our_side = int(lengths(first.ends - theirs[is_shared][-1 if is_shared[0] else 0]).argmin())
    else:
        our_side, their_side = divmod(int(gaps.argmin()), 2)
    overlaps = is_shared.sum() * step > 4 * scale
    if not overlaps:
        longest = np.clip(_GAP_SHARE * second.length, _GAP * scale, _LONGEST_GAP * scale)
        degree = max(first_degrees[our_side], second_degrees[their_side])
        is_gap = gaps[our_side, their_side] > 4 * scale
        if (
            degree > 2
            or gaps[our_side, their_side] > longest
            or (
                is_gap
                and degree > 1
                and min(first_degrees[our_side], second_degrees[their_side]) > 1
            )
        ):
            return None
    ours = ours if our_side else ours[::-1]
    added = theirs[~is_shared][:: -1 if their_side else 1]
    if (added[-1] - ours[-1]) @ (ours[-1] - ours[-2]) < 0 and second.kind == "line":
        return None
    points = np.r_[ours, added]
    measures = _mean_measures(first, second)

    tolerance = math.hypot(_STRAY * scale, _WARP * (first.length + second.length))
    options: list[Entity] = [fit_line(points, measures)]
    if not (isinstance(first, Line) and isinstance(second, Line) and second.length > 6 * scale):
        options.append(fit_round(points, measures, closed=False))
    for option in options:
        misfit = max(
            np.sqrt(np.mean(option.gaps(some) ** 2)) * min(len(some) / 6, 1) ** 0.5
            for some in (ours, theirs)
        )
        if misfit < tolerance and option.length > 0.97 * first.length:
            return option
        if misfit < tolerance and isinstance(option, Arc):  # it has come full circle
            return Circle(measures, option.centre, option.axis, option.start)
    onward = (ours[-1] - ours[-2]) @ (added[min(1, len(added) - 1)] - ours[-1])
    is_smooth = onward > 0.85 * lengths(ours[-1] - ours[-2]) * lengths(
        added[min(1, len(added) - 1)] - ours[-1]
    )
    is_free = isinstance(first, Polyline) and isinstance(second, Polyline)
    return Polyline(measures, points) if is_smooth and (is_free or overlaps) else None


def _closed_if_round(entity: Entity, degrees: np.ndarray) -> Entity:
    """An arc with only a small gap, in which nothing else ends, is a circle."""
    if isinstance(entity, Arc) and degrees.max() <= 2 and entity.sweep > 1.45 * math.pi:
        gap = (math.tau - entity.sweep) * entity.radius / entity.measures.scale
        if gap < 3 or (gap < _GAP and degrees.min() == 1):
            return Circle(entity.measures, entity.centre, entity.axis, entity.start)
    return entity


def _mean_measures(longer: Entity, shorter: Entity) -> Measures:
    sizes = np.array([longer.length, shorter.length])
    means = {}
    for name in ("scale", "angle", "rounding", "residual"):
        values = np.array([getattr(entity.measures, name) for entity in (longer, shorter)])
        known = np.isfinite(values)
        means[name] = (
            float(np.average(values[known], weights=sizes[known])) if known.any() else math.nan
        )
    return replace(longer.measures, **means)  # type: ignore[arg-type]
