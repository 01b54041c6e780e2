"""Making entities meet: exactly at corners, and tangentially where a line runs into an arc.

Lengths are in the entities' scale.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ..geometry.vectors import lengths, unit
from .entities import Arc, Circle, Entity, Line
from .primitives import principal_axes
from .rays import RUN_ON, Rays, group_ends, nearest_to_rays

End = tuple[int, int]  # an entity's index, and 0 for its start or 1 for its end
_TANGENT = np.cos(np.radians(14))  # two entities that turn by less run into each other smoothly
_KINK = 0.25  # how far an arc may have to move to become tangent
_ASTRAY = 1.0  # and any entity, on average, to meet its corners
_LONG = 8.0  # a longer entity is no slip, and keeps this share of its length at least
_LEFT = 0.6


@dataclass
class Corners:
    """Which ends are one point. An end that meets no other is a corner by itself."""

    entities: list[Entity]
    members: list[list[End]]

    @classmethod
    def of(cls, entities: list[Entity]) -> Corners:
        """The closest ends are put together first, as long as their entities all pass one point."""
        unclosed = [index for index, entity in enumerate(entities) if not entity.closed]
        ends = [(index, side) for index in unclosed for side in (0, 1)]
        corners = cls(entities, [])
        if not ends:
            return corners
        members = defaultdict(list)
        for end, group in zip(ends, group_ends(_rays(entities, unclosed)).tolist(), strict=True):
            members[group].append(end)
        corners.members = list(members.values())
        return corners

    def degrees(self) -> np.ndarray:
        """(entities, 2) how many ends meet at each end; 2 for a closed entity."""
        degrees = np.full((len(self.entities), 2), 2)
        for ends in self.members:
            for end in ends:
                degrees[end] = len(ends)
        return degrees

    def closed_up(self) -> list[Entity]:
        """The entities, ending exactly at their corners."""
        entities = list(self.entities)
        shared = [ends for ends in self.members if len(ends) > 1]
        if not shared:
            return entities
        new_ends = np.array([entity.ends for entity in entities])
        for ends in shared:
            point = _meeting_point(entities, ends)
            for end in ends:
                new_ends[end] = point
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
        for ends in self.members:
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


def _rays(entities: list[Entity], indices: list[int]) -> Rays:
    """Of the start and the end of each of those entities."""
    own = [entities[index] for index in indices]
    return Rays(
        owners=np.repeat(indices, 2),
        points=np.concatenate([entity.ends for entity in own]),
        directions=np.concatenate([entity.outward for entity in own]),
        scales=np.repeat([entity.measures.scale for entity in own], 2),
        lengths=np.repeat([entity.length for entity in own], 2),
        curvatures=np.repeat([_curvature(entity) for entity in own], 2),
    )


def _curvature(entity: Entity) -> float:
    """How fast it may leave the direction in which it ends."""
    if isinstance(entity, Arc):
        return 1 / entity.radius
    return 0.0 if isinstance(entity, Line) else 0.1 / entity.measures.scale


def _meeting_point(entities: list[Entity], ends: list[End]) -> np.ndarray:
    """Curved entities are followed to it in a second step."""
    own = [entities[index] for index, _ in ends]
    sizes = np.array([entity.length / entity.measures.scale for entity in own])
    positions = [np.array([side * entities[index].length]) for index, side in ends]
    for _ in range(2):
        points = np.array(
            [entity.at(position)[0] for entity, position in zip(own, positions, strict=True)]
        )
        directions = np.array(
            [entity.tangents(position)[0] for entity, position in zip(own, positions, strict=True)]
        )
        point = np.array(nearest_to_rays(points, directions, sizes, 1.0, np.arange(len(ends))))
        positions = [
            position + (point - at) @ direction
            for position, at, direction in zip(positions, points, directions, strict=True)
        ]
    return point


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
