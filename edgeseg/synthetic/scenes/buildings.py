"""Generated buildings from the inside: storeys of rooms and corridors, furnished."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..part import log_uniform
from . import furniture
from .openings import Opening, wall
from .world import Rng, Triple, World

Area = np.ndarray  # (2, 2) the lowest and the highest corner of a rectangle in plan
_HOME = ("living", "living", "bedroom", "bedroom", "kitchen")
_WORK = ("office", "office", "office", "meeting", "kitchen", "living")


@dataclass
class Room:
    area: Area  # between its walls
    floor: float
    spots: np.ndarray  # (s, 2) where a scanner can stand


@dataclass
class _Plan:
    """Of one storey."""

    is_home: bool
    height: float
    rooms: list[Area] = field(default_factory=list)
    doorways: list[Area] = field(default_factory=list)  # kept free of furniture
    windows: list[Area] = field(default_factory=list)  # likewise, of what is tall


def random_building(rng: Rng, storeys: int, size: np.ndarray) -> tuple[World, list[Room]]:
    world = World()
    is_home = rng.random() < 0.5
    is_hall = not is_home and size.min() > 7 and rng.random() < 0.2
    height = rng.uniform(2.3, 3) if is_home else rng.uniform(2.5, 3.8)
    height = rng.uniform(3, 7) if is_hall else height
    slab = rng.uniform(0.2, 0.45) if is_home else rng.uniform(0.25, 1)
    largest = 1e3 if is_hall else rng.uniform(4.5, 8)
    outline = np.array([(0, 0), size])
    rooms = []
    for storey in range(storeys):
        floor = storey * (height + slab)
        plan = _Plan(is_home, height)
        with world.at(0, 0, floor):
            world.colour = furniture.any_colour(rng)
            world.box("floor", (-0.1, -0.1, -0.05), (size[0] + 0.1, size[1] + 0.1, 0))
            world.colour = _paint(rng)
            world.box("ceiling", (-0.1, -0.1, height), (size[0] + 0.1, size[1] + 0.1, height + 0.1))
            _outer_walls(world, rng, plan, size)
            _divide(world, rng, plan, outline, largest)
            for area in plan.rooms:
                taken = _structure(world, rng, plan, area, is_top=storey == storeys - 1)
                _furnish(world, rng, plan, area, taken)
                rooms.append(Room(area, floor, _free_spots(rng, area, taken)))
    _surroundings(world, rng, size)
    return world, rooms


def _paint(rng: Rng) -> Triple:
    if rng.random() < 0.15:
        return furniture.any_colour(rng)
    red, green, blue = rng.uniform(0.55, 0.9) * rng.uniform((0.97, 0.92, 0.78), 1)
    return red, green, blue


def _sides(area: Area) -> list[tuple[np.ndarray, np.ndarray, float]]:
    """Each side's start, direction and length, anticlockwise, so that the room is on its left."""
    (x0, y0), (x1, y1) = area
    starts = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
    ways = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
    return list(zip(starts, ways, (x1 - x0, y1 - y0) * 2, strict=True))


def _strip(
    start: np.ndarray, way: np.ndarray, along: tuple[float, float], across: tuple[float, float]
) -> Area:
    """The rectangle within these ranges along a side, and to its left."""
    left = np.array([-way[1], way[0]])
    return np.sort(start + np.outer(along, way) + np.outer(across, left), axis=0)


def _overlaps(area: Area, others: list[Area]) -> bool:
    return any((area[0] < other[1]).all() and (other[0] < area[1]).all() for other in others)


def _build_wall(
    world: World,
    rng: Rng,
    plan: _Plan,
    side: tuple[np.ndarray, np.ndarray, float],
    thick: float,
    openings: list[Opening],
) -> None:
    start, way, length = side
    with world.at(start[0], start[1], turn=np.arctan2(way[1], way[0])):
        wall(world, rng, length, thick, plan.height, openings)
    for opening in openings:
        reach = thick / 2 + (0.2 if opening.kind == "window" else 0.8)
        zone = _strip(start, way, (opening.start, opening.end), (-reach, reach))
        (plan.windows if opening.kind == "window" else plan.doorways).append(zone)


def _openings(
    rng: Rng, length: float, height: float, kinds: list[str], gap: float
) -> list[Opening]:
    """Of these kinds, about `gap` apart."""
    openings: list[Opening] = []
    sill = rng.choice([rng.uniform(0.7, 1.2), 0.1], p=(0.88, 0.12))
    lintel = min(rng.uniform(2, 2.9), height - 0.1)
    x = 0.3 + rng.uniform(0, min(gap, max(length - 1.6, 0)))
    while True:
        kind = kinds[rng.integers(len(kinds))]
        if kind == "window":
            opening = Opening(kind, x, x + rng.uniform(0.7, 2.6), sill, lintel)
        else:
            width = (
                rng.uniform(0.7, 1.05)
                if kind == "door" and rng.random() < 0.85
                else rng.uniform(0.9, 2.5)
            )
            opening = Opening(kind, x, x + width, 0, rng.uniform(1.98, 2.2))
        if opening.end > length - 0.25:
            return openings
        openings.append(opening)
        x = opening.end + 0.3 + rng.uniform(0, 2 * gap)


def _outer_walls(world: World, rng: Rng, plan: _Plan, size: np.ndarray) -> None:
    thick = rng.uniform(0.15, 0.45)
    world.colour = _paint(rng)
    for side in _sides(np.array([(0, 0), size]) + [[-thick / 2], [thick / 2]]):
        kinds = [["window"], ["door"], ["window"] * 4 + ["door"]][rng.integers(3)]
        gap = rng.uniform(3, 9) if kinds == ["door"] else rng.uniform(0.4, 3)
        openings = _openings(rng, side[2], plan.height, kinds, gap) if rng.random() < 0.55 else []
        _build_wall(world, rng, plan, side, thick, openings)


def _divide(world: World, rng: Rng, plan: _Plan, area: Area, largest: float) -> None:
    """Into rooms, by partitions, and by corridors where it is large."""
    size = area[1] - area[0]
    if size.max() < largest * rng.uniform(0.8, 1.3) or size.min() < 2.4:
        plan.rooms.append(area)
        return
    has_corridor = size.min() > 7.5 and rng.random() < 0.7
    axis = int(size.argmin() if has_corridor else size.argmax())
    thick = rng.uniform(0.08, 0.16) if rng.random() < 0.7 else rng.uniform(0.16, 0.4)
    half_gap = rng.uniform(0.7, 1.4) * has_corridor
    way = np.eye(2)[1 - axis]
    for _ in range(8):  # a partition should not end in a door or a window
        middle = area[0, axis] + size[axis] * rng.uniform(0.33, 0.67)
        cuts = sorted({middle - half_gap, middle + half_gap})
        starts = [np.where(way, area[0], cut) for cut in cuts]
        lines = [_strip(start, way, (0, size[1 - axis]), (-0.1, 0.1)) for start in starts]
        if not any(_overlaps(line, plan.doorways + plan.windows) for line in lines):
            break
    for start in starts:
        world.colour = _paint(rng)
        kinds = ["door"] * 4 + ["passage"] * plan.is_home
        is_blind = not has_corridor and rng.random() < 0.4
        openings = [] if is_blind else _openings(rng, size[1 - axis], plan.height, kinds, 2.5)
        _build_wall(world, rng, plan, (start, way, size[1 - axis]), thick, openings)
    limits = [area[0, axis] - thick / 2, *cuts, area[1, axis] + thick / 2]
    for index in range(len(limits) - 1):
        part = area.copy()
        part[:, axis] = limits[index] + thick / 2, limits[index + 1] - thick / 2
        _divide(world, rng, plan, part, 1e3 if has_corridor and index == 1 else largest)


def _structure(world: World, rng: Rng, plan: _Plan, area: Area, is_top: bool) -> list[Area]:
    """Columns, beams, stairs, and the ceiling with what hangs from it. Returns the floor taken."""
    (x0, y0), (x1, y1) = area
    height = plan.height
    taken = []
    world.colour = _paint(rng)
    if rng.random() < (0.1 if plan.is_home else 0.4):
        start, way, length = _sides(area)[rng.integers(4)]
        width, depth = rng.uniform((0.25, 0.1), (0.7, 0.5))
        for along in np.arange(
            rng.choice([0, rng.uniform(0, 2)]), length - width, rng.uniform(3, 6)
        ):
            taken.append(_strip(start, way, (along, along + width), (0, depth)))
    if min(x1 - x0, y1 - y0) > 6.5:
        pitch = rng.uniform(3, 6)
        width = rng.uniform(0.25, 0.7)
        taken += [
            np.array([(x, y), (x + width, y + width)])
            for x in np.arange(x0 + pitch, x1 - 2, pitch)
            for y in np.arange(y0 + pitch, y1 - 2, pitch)
        ]
    taken = [zone for zone in taken if not _overlaps(zone, plan.doorways + plan.windows)]
    corner = rng.choice([0, 0.4], p=(0.85, 0.15))
    for zone in taken:
        _block(world, "column", zone, 0, height, corner)
    if height > 2.6 and rng.random() < 0.25:
        width, depth = rng.uniform(0.15, 0.5, 2)
        for x in np.arange(x0 + rng.choice([0, 1.5]), x1 - width, rng.uniform(2, 6)):
            world.box("beam", (x, y0, height - depth), (x + width, y1, height))
    if is_top and plan.is_home and rng.random() < 0.12:  # under the roof
        with world.at(x0, y0, rng.uniform(1, 1.9), tilt=rng.uniform(0.35, 0.85)):
            world.box("ceiling", (0, 0, 0), (min(4, x1 - x0), y1 - y0, 0.05))
    elif height > 2.9 and rng.random() < 0.3:  # suspended, over all the room or a part
        end = rng.choice([x1, rng.uniform(x0, x1)])
        world.box("ceiling", (x0, y0, height - rng.uniform(0.15, 0.5)), (end, y1, height))
    _fittings(world, rng, plan, area, taken)
    _lamps(world, rng, area, height)
    if x1 - x0 > 4.5 and height < 3.5 and rng.random() < 0.08:
        for step in np.arange(0, height / 0.18):
            low = (x0 + 0.25 * step, y0, 0.18 * step - 0.1)
            world.box("clutter", low, (low[0] + 0.28, y0 + 1, 0.18 * step + 0.18))
        taken.append(np.array([(x0, y0), (x1, y0 + 1)]))
    return taken


def _fittings(world: World, rng: Rng, plan: _Plan, area: Area, taken: list[Area]) -> None:
    height = plan.height
    if rng.random() < 0.12:  # a boxed duct along a wall
        start, way, length = _sides(area)[rng.integers(4)]
        zone = _strip(start, way, (0, length), (0, rng.uniform(0.3, 0.9)))
        drop = min(rng.uniform(0.2, 0.5), height - 2.05)
        _block(world, "ceiling|wall|beam", zone, height - drop, height)
    if (area[1] - area[0]).min() > 2.6 and rng.random() < 0.25:  # a closet or a shaft in a corner
        start, way, _ = _sides(area)[rng.integers(4)]
        zone = _strip(start, way, (0, rng.uniform(0.8, 2)), (0, rng.uniform(0.6, 1.5)))
        if not _overlaps(zone, taken + plan.doorways + plan.windows):
            _block(world, "wall", zone, 0, height)
            taken.append(zone)
    if plan.is_home and rng.random() < 0.4:  # a rug
        world.colour = furniture.any_colour(rng)
        zone = np.sort(rng.uniform(area[0], area[1], (2, 2)), axis=0)
        _block(world, "floor", zone, 0, rng.uniform(0.003, 0.02))


def _block(
    world: World, label: str, zone: Area, bottom: float, top: float, corner: float = 0
) -> None:
    (x0, y0), (x1, y1) = zone
    world.box(label, (x0, y0, bottom), (x1, y1, top), corner=corner)


def _lamps(world: World, rng: Rng, area: Area, height: float) -> None:
    length, width, thick = rng.uniform((0.2, 0.1, 0.05), (1.4, 0.4, 0.15))
    top = height - rng.choice([0, rng.uniform(0.2, 0.5)])
    for _ in range(rng.poisson(np.prod(area[1] - area[0]) * rng.choice([0, 0.05, 0.12]))):
        x, y = rng.uniform(area[0] + 0.2, np.maximum(area[1] - (length, width), area[0] + 0.3))
        world.box("clutter", (x, y, top - thick), (x + length, y + width, top))


def _furnish(world: World, rng: Rng, plan: _Plan, area: Area, taken: list[Area]) -> None:
    size = area[1] - area[0]
    kind = rng.choice(_HOME if plan.is_home else _WORK)
    if size.min() < 2.6:
        kind = "corridor" if size.max() > 4 else "bathroom"
    names = list(furniture.ROOMS[kind])
    chances = np.array(list(furniture.ROOMS[kind].values()))
    fullness = rng.choice([0, 0.6, 1.8, 3.5], p=(0.06, 0.2, 0.44, 0.3))
    hung: list[Area] = []
    for _ in range(rng.poisson(fullness * (size.sum() * 1.5 + size.prod() * 0.3))):
        piece = furniture.PIECES[rng.choice(names, p=chances / chances.sum())]
        start, way, length = _sides(area)[rng.integers(4)]
        width = rng.uniform(*piece.widths)
        room_behind = size.sum() - length - piece.depth
        if width > length or room_behind < 0.6:
            continue
        is_free = piece.stands_free and rng.random() < size.prod() / (size.prod() + 25)
        back = rng.uniform(0, room_behind) if is_free else rng.choice([0.001, 0.04])
        along = np.clip(rng.uniform(-0.4, length - width + 0.4), 0, length - width)
        zone = _strip(start, way, (along, along + width), (back, back + piece.depth))
        is_hung = piece.depth < 0.1
        others = hung if is_hung else taken
        in_the_way = plan.doorways + ([] if piece.stands_free else plan.windows)
        if _overlaps(zone, others + in_the_way):
            continue
        others.append(zone)
        x, y = start + along * way + (0 if is_hung else back) * np.array([-way[1], way[0]])
        askew = rng.normal() * 0.3 * (is_free and rng.random() < 0.4)
        world.colour = furniture.any_colour(rng)
        with world.at(x, y, turn=np.arctan2(way[1], way[0]) + askew):
            piece.build(world, rng, width)


def _free_spots(rng: Rng, area: Area, taken: list[Area]) -> np.ndarray:
    spots = area[0] + rng.uniform(0.18, 0.82, (40, 2)) * (area[1] - area[0])
    free = [spot for spot in spots if not _overlaps(spot + np.array([[-0.1], [0.1]]), taken)]
    return np.array(free) if free else spots


def _surroundings(world: World, rng: Rng, size: np.ndarray) -> None:
    depth = -rng.choice([0.2, log_uniform(rng, 1, 15)])
    world.colour = furniture.any_colour(rng)
    world.box("clutter|floor", (-60, -60, depth - 1), (60, 60, depth), rough=0.01)
    for angle in rng.uniform(0, 7, rng.integers(6)):
        way = np.array([np.cos(angle), np.sin(angle)])
        x, y = size / 2 + way * (np.linalg.norm(size) / 2 + rng.uniform(6, 20))
        with world.at(x, y, depth, angle - np.pi / 2):
            furniture.outside(world, rng)
