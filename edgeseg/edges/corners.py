"""Making entities meet: exactly at corners, and tangentially where a line runs into an arc.

Lengths are in the entities' scale.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ..geometry.vectors import lengths, unit
from .entities import Arc, Entity, Line
from .primitives import principal_axes

End = tuple[int, int]  # an entity's index, and 0 for its start or 1 for its end
_GAP = 7.0  # between two ends that may be one corner
_RUN_ON = 5.0  # how far an entity may grow or shrink to reach a corner
_MISS = 0.8  # how far a corner may lie off an entity
_TANGENT = np.cos(np.radians(14))  # two entities that turn by less run into each other smoothly
_KINK = 0.25  # how far an arc may have to move to become tangent


@dataclass
class Corners:
    """Which ends are one point. An end that meets no other is a corner by itself."""

    entities: list[Entity]
    members: list[list[End]]

    @classmethod
    def of(cls, entities: list[Entity]) -> Corners:
        """The closest ends are put together first, as long as their entities all pass one point."""
        ends = [
            (index, side)
            for index, entity in enumerate(entities)
            if not entity.closed
            for side in (0, 1)
        ]
        corners = cls(entities, [])
        if not ends:
            return corners
        rays = _Rays(entities, ends)
        group = list(range(len(ends)))
        members = {number: [number] for number in group}
        for first, second in rays.close_pairs():
            if group[first] != group[second] and rays.can_meet(
                both := members[group[first]] + members[group[second]]
            ):
                del members[group[second]]
                members[group[first]] = both
                for number in both:
                    group[number] = group[first]
        corners.members = [[ends[number] for number in numbers] for numbers in members.values()]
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
            entities[index] = entities[index].between(*new_ends[index])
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
            onward = _outward(line, other_side) @ arc.tangents(arc.locate(foot))[0] * (1 - 2 * side)
            is_near = (
                lengths(foot[0] - arc.ends[side]) < _RUN_ON * arc.measures.scale + 0.2 * arc.radius
            )
            if onward > _TANGENT and is_near and arc.gaps(foot)[0] < 2 * _KINK * arc.measures.scale:
                smooth[side] = other, other_side
        return smooth


class _Rays:
    """The ends of entities, and the directions in which they would run on."""

    def __init__(self, entities: list[Entity], ends: list[End]) -> None:
        self.owners = [index for index, _ in ends]
        self.points = np.array([entities[index].ends[side] for index, side in ends])
        self.directions = np.array([_outward(entities[index], side) for index, side in ends])
        self.scales = np.array([entities[index].measures.scale for index in self.owners])
        self.lengths = np.array([entities[index].length for index in self.owners])
        radii = np.array([getattr(entities[index], "radius", np.inf) for index in self.owners])
        self.curvatures = np.where(
            [entities[index].kind == "polyline" for index in self.owners],
            0.1 / self.scales,
            1 / radii,
        )

    def close_pairs(self) -> list[tuple[int, int]]:
        near = cKDTree(self.points).query_ball_point(self.points, _GAP * self.scales)
        pairs = np.array(
            sorted(
                {(min(a, b), max(a, b)) for a, others in enumerate(near) for b in others if a != b}
            ),
            int,
        )
        first, second = pairs.reshape(-1, 2).T
        gaps = lengths(self.points[first] - self.points[second]) / np.maximum(
            self.scales[first], self.scales[second]
        )
        return [(int(first[pair]), int(second[pair])) for pair in gaps.argsort(kind="stable")]

    def can_meet(self, numbers: list[int]) -> bool:
        owners = [self.owners[number] for number in numbers]
        scale = self.scales[numbers].max()
        for number in numbers:  # only a long curve may come round to its own start
            is_curve = self.curvatures[number] > 0 and self.lengths[number] > 2 * _GAP * scale
            if owners.count(self.owners[number]) > 1 and not is_curve:
                return False
        points, directions = self.points[numbers], self.directions[numbers]
        steps = _nearest_to_rays(points, directions, self.lengths[numbers] / scale) - points
        run_on = (steps * directions).sum(1)
        misses = lengths(steps - run_on[:, None] * directions)
        is_short = self.lengths[numbers] < 4 * scale  # and so its direction is vague
        allowed = (
            _MISS * scale
            + run_on**2 * self.curvatures[numbers] / 2
            + np.abs(run_on) * np.where(is_short, 0.4, 0.05)
        )
        fits = (
            (misses < allowed)
            & (np.abs(run_on) < _RUN_ON * scale)
            & (-run_on < 0.6 * self.lengths[numbers])
        )
        return bool(fits.all())


def _outward(entity: Entity, side: int) -> np.ndarray:
    return entity.tangents(np.array([side * entity.length]))[0] * (2 * side - 1)


def _nearest_to_rays(points: np.ndarray, directions: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Long entities count for more. A slight pull to the ends settles it where the rays are
    parallel.
    """
    weights = np.minimum(sizes, 30)[:, None, None] ** 2
    matrices = (np.eye(3) - directions[:, :, None] * directions[:, None]) * weights
    matrices = matrices + 2e-3 * weights.min() * np.eye(3)
    origin = points.mean(0)
    return origin + np.linalg.solve(
        matrices.sum(0), np.einsum("nij,nj->i", matrices, points - origin)
    )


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
        point = _nearest_to_rays(points, directions, sizes)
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
    origin, axes = principal_axes(np.concatenate([samples, *on_lines]))

    def flat(points: np.ndarray) -> np.ndarray:
        return (points - origin) @ axes[:2].T / scale

    centre, radius = flat(arc.centre), arc.radius / scale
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
        centre, radius = centre + step[:2], radius + step[2]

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
