"""Real rooms, which are scanned one at a time, put side by side and on top of each other."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...synthetic.part import undulation
from ...synthetic.sensors.terrestrial import Scan, fused
from ..sites import Points, Site, Window

Rng = np.random.Generator
WindowAt = Callable[[Site, np.ndarray], Window]  # of a site, measured from a point


def back_to_back(
    rooms: list[Site], bit: Callable[[str], int], window_at: WindowAt, voxel: float, rng: Rng
) -> Window | None:
    """Two rooms with a partition between them. Their walls must run along x and y."""
    if any(bit(name) not in room.anchors for room in rooms for name in ("wall", "floor")):
        return None
    axis = int(rng.integers(2))
    half_thickness = rng.uniform(0.04, 0.2) / voxel
    offset = np.eye(3)[axis] * rng.uniform(-0.6, 0.6) / voxel
    halves = []
    for room, side in zip(rooms, (1, -1), strict=True):
        walls = room.anchors[bit("wall")]
        centre = rng.choice(walls).copy()
        centre[axis] = side * (np.percentile(side * walls[:, axis], 95) + half_thickness)
        centre[2] = np.median(room.anchors[bit("floor")][:, 2])
        half = window_at(room, centre + offset)
        half.inner, half.around = (
            part[side * (part.points + offset)[:, axis] < 0] for part in (half.inner, half.around)
        )
        halves.append(half)
    return _joined(*halves)


def stack(
    window: Window, other: Window, bit: Callable[[str], int], voxel: float, rng: Rng
) -> Window:
    """`other` as the storey above."""
    ceiling = window.inner.points[window.inner.allowed == bit("ceiling"), 2]
    floor = other.inner.points[other.inner.allowed == bit("floor"), 2]
    if not len(ceiling) or not len(floor):
        return window
    rise = np.percentile(ceiling, 95) - np.median(floor) + rng.uniform(0.2, 0.9) / voxel
    for part in (other.inner, other.around):
        part.points[:, 2] += rise
    return _joined(window, other)


def without_top(window: Window, bit: Callable[[str], int], voxel: float, rng: Rng) -> None:
    """As a phone leaves it, which was seldom aimed upwards."""
    floor = window.inner.points[window.inner.allowed == bit("floor"), 2]
    if len(floor):
        limit = np.median(floor) + rng.uniform(1.5, 3) / voxel
        reach = undulation(rng, rng.uniform(0.4, 1.5) * voxel)
        raggedness = rng.uniform(0, 0.5) / voxel

        def lower(part: Points) -> Points:
            return part[part.points[:, 2] < limit + reach(part.points) * raggedness]

        window.inner = lower(window.inner)
        window.around = lower(window.around)


def as_phone_mesh(window: Window, voxel: float, rng: Rng) -> None:
    inner = window.inner
    mesh = fused(Scan(inner.points * voxel, np.arange(len(inner))), rng)
    if len(mesh.points) > 200:
        window.around_weight *= len(mesh.points) / len(inner)
        window.inner = inner[mesh.blocks]
        window.inner.points = mesh.points / voxel


def _joined(first: Window, second: Window) -> Window:
    return Window(
        first.inner + second.inner, first.around + second.around, first.around_weight, first.reach
    )
