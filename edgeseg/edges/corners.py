"""Making entities meet: exactly at corners, and tangentially where a line runs into an arc.

Lengths are in the entities' scale.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..geometry.vectors import lengths, unit
from .bundle import Bundle
from .entities import Arc, Circle, Entity, Line
from .primitives import principal_axes
from .rays import RUN_ON, group_ends, meeting_point, rays_of

End = tuple[int, int]  # an entity's index, and 0 for its start or 1 for its end
NO_CORNER = -1
_TANGENT = np.cos(np.radians(14))  # two entities that turn by less run into each other smoothly
_KINK = 0.25  # how far an arc may have to move to become tangent
_ASTRAY = 1.0  # and any entity, on average, to meet its corners
_LONG = 8.0  # a longer entity is no slip, and keeps this share of its length at least
_LEFT = 0.6


@dataclass
class Corners:
    """Which ends are one point. An end that meets no other is a corner by itself."""

    entities: list[Entity]
    bundle: Bundle
    numbers: np.ndarray  # (entities, 2) of the corner at each end, or NO_CORNER if it is closed

    @classmethod
    def of(cls, entities: list[Entity]) -> Corners:
        """The closest ends are put together first, as long as their entities all pass one point."""
        bundle = Bundle.of(entities)
        numbers = np.full((len(entities), 2), NO_CORNER)
        unclosed = np.flatnonzero([not entity.closed for entity in entities])
        if len(unclosed):
            numbers[unclosed] = group_ends(rays_of(bundle, unclosed.repeat(2))).reshape(-1, 2)
        return cls(entities, bundle, numbers)

    @cached_property
    def members(self) -> dict[int, list[End]]:
        """The ends at each corner, by its number."""
        members = defaultdict(list)
        for place, number in enumerate(self.numbers.ravel().tolist()):
            if number != NO_CORNER:
                members[number].append(divmod(place, 2))
        return members

    def others_at(self, index: int, side: int) -> list[int]:
        """The entities that end where this one does."""
        ends = self.members.get(self.numbers.item(index, side), ())
        return [other for other, _ in ends if other != index]

    def degrees(self, counted: np.ndarray | None = None) -> np.ndarray:
        """(entities, 2) how many ends meet at each end, perhaps only of the `counted` entities; 2
        for a closed entity.
        """
        slots = self.numbers - NO_CORNER
        ends = slots if counted is None else slots[counted]
        counts = np.bincount(ends.ravel(), minlength=slots.size + 1)
        return np.where(self.numbers == NO_CORNER, 2, counts[slots])

    def closed_up(self) -> list[Entity]:
        """The entities, ending exactly at their corners."""
        entities = list(self.entities)
        shared = [ends for ends in self.members.values() if len(ends) > 1]
        if not shared:
            return entities
        new_ends = np.array([entity.ends for entity in entities])
        for ends in shared:
            owners, sides = map(np.array, zip(*ends, strict=True))
            new_ends[owners, sides] = meeting_point(self.bundle, owners, sides)
        smooth = self._lines_by_arc()
        for index, lines in smooth.items():
            arc = entities[index]
            assert isinstance(arc, Arc)
            if tangent := _tangent_arc(
                arc, {side: entities[line] for side, (line, _) in lines.items()}, new_ends[index]
            ):
                entities[index] = tangent
                for side, line_end in lines.items():
                    new_ends[index, side] = new_ends[line_end] = tangent.ends[side]
        for index in {index for ends in shared for index, _ in ends}:
            entities[index] = _with_ends(entities[index], *new_ends[index])
        return entities

    def _lines_by_arc(self) -> dict[int, dict[int, End]]:
        """For each arc, the lines that alone run smoothly into its start or its end."""
        found: dict[int, dict[int, End]] = defaultdict(dict)
        for ends in self.members.values():
            if len(ends) == 2:
                (arc, side), line = sorted(ends, key=lambda end: self.entities[end[0]].kind)
                if isinstance(self.entities[arc], Arc) and isinstance(self.entities[line[0]], Line):
                    found[arc][side] = line
        return {arc: smooth for arc, lines in found.items() if (smooth := self._smooth(arc, lines))}

    def _smooth(self, index: int, lines: dict[int, End]) -> dict[int, End]:
        """A line is tangent if it all but touches the arc's circle, near the arc's end."""
        arc = self.entities[index]
        assert isinstance(arc, Arc)
        smooth = {}
        for side, (other, other_side) in lines.items():
            line = self.entities[other]
            foot = line.at(line.locate(arc.centre[None]))
            onward = line.outward[other_side] @ arc.tangents(arc.locate(foot))[0] * (1 - 2 * side)
            is_near = (
                lengths(foot[0] - arc.ends[side]) < RUN_ON * arc.measures.scale + 0.2 * arc.radius
            )
            if onward > _TANGENT and is_near and arc.gaps(foot)[0] < 2 * _KINK * arc.measures.scale:
                smooth[side] = other, other_side
        return smooth


def _with_ends(entity: Entity, start: np.ndarray, end: np.ndarray) -> Entity:
    """Unless that would make another edge of it, or take most of a long one away."""
    scale = entity.measures.scale
    if isinstance(entity, Arc) and entity.sweep > np.pi and (start == end).all():
        return Circle(entity.measures, entity.centre, entity.axis, entity.start)
    moved = entity.between(start, end)
    is_cut = entity.length > _LONG * scale and moved.length < _LEFT * entity.length
    is_flipped = isinstance(entity, Arc) and moved.length > entity.length + np.pi * entity.radius
    is_astray = (
        moved.length > 0 and entity.gaps(moved.samples(moved.length / 8)).mean() > _ASTRAY * scale
    )
    return entity if is_cut or is_flipped or is_astray else moved


def _tangent_arc(arc: Arc, lines: dict[int, Entity], ends: np.ndarray) -> Arc | None:
    """The arc closest to `arc` that touches these lines, and otherwise keeps to `ends`."""
    scale = arc.measures.scale
    samples = arc.samples(arc.length / 12)
    on_lines = [line.samples(line.length / 12) for line in lines.values()]
    on_all = np.concatenate([samples, *on_lines])
    frame = np.array(principal_axes(on_all, np.ones(len(on_all))))
    origin, axes = frame[0], frame[1:]

    def flat(points: np.ndarray) -> np.ndarray:
        return (points - origin) @ axes[:2].T / scale

    centre = flat(arc.centre)
    radius = arc.radius / scale
    touched = {}  # for each line, a point of it and its normal towards the centre
    for side, line in lines.items():
        start, end = flat(line.ends)
        normal = unit(np.array([start[1] - end[1], end[0] - start[0]]))
        touched[side] = start, normal * np.sign(normal @ (centre - start))
    passed = np.r_[flat(samples), flat(ends[[side for side in (0, 1) if side not in lines]])]
    weights = np.r_[np.ones(len(samples)), np.full(2, 1e4)]
    for _ in range(4):
        slopes = np.array([*unit(centre - passed), *(normal for _, normal in touched.values())])
        distances = np.r_[
            lengths(centre - passed),
            [normal @ (centre - start) for start, normal in touched.values()],
        ]
        terms = np.c_[slopes, -np.ones(len(slopes))] * weights[:, None]
        step = np.linalg.lstsq(terms, (radius - distances) * weights)[0]
        centre = centre + step[:2]
        radius = radius + step[2]

    spokes = [
        -touched[side][1] if side in lines else unit(flat(ends[side]) - centre) for side in (0, 1)
    ]
    start, end = origin + (centre + radius * np.array(spokes)) @ axes[:2] * scale
    tangent = Arc(
        arc.measures,
        origin + centre @ axes[:2] * scale,
        axes[2] * np.sign(axes[2] @ arc.axis),
        start,
        end,
    )
    misfit = np.sqrt(np.mean(tangent.gaps(samples) ** 2)) / scale
    is_similar = (
        radius > 0 and abs(tangent.sweep - arc.sweep) < 1.6 and abs(axes[2] @ arc.axis) > 0.9
    )
    return tangent if is_similar and misfit < _KINK else None
