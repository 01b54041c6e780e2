"""A place built of blocks, for scanners that stand or move in it. Lengths are in metres."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..part import rotation_about_z

Rng = np.random.Generator
Triple = tuple[float, float, float]
BLOCK = np.dtype(
    [
        ("centre", "f8", 3),
        ("axes", "f8", (3, 3)),  # one to a row
        ("half", "f8", 3),  # of its size at the bottom
        ("taper", "f8", 2),  # the size of its top over that of its bottom, along x and y
        ("corner", "f8"),  # the radius of its upright edges
        ("rounding", "f8"),  # that of its top and bottom edges
        ("leaves", "f8"),  # for foliage, hits per metre of a ray; 0 for a solid
        ("clear", "f8"),  # the share of rays that pass, as through glass or netting
        ("rough", "f8"),  # how far its surface strays, as grass or cloth does
        ("colour", "f8", 3),
        ("label", "i8"),
    ]
)


class World:
    """Blocks are added in the current frame, which `at` moves. A label is the name of a class, or
    several with "|" between them where surveys disagree.
    """

    def __init__(self) -> None:
        self.labels: list[str] = []
        self.colour: Triple = (0.5, 0.5, 0.5)  # of the blocks to come
        self._rows: list[tuple[object, ...]] = []
        self._origin = np.zeros(3)
        self._axes = np.eye(3)

    def blocks(self) -> np.ndarray:
        return np.array(self._rows, BLOCK)

    def label(self, name: str) -> int:
        if name not in self.labels:
            self.labels.append(name)
        return self.labels.index(name)

    @contextmanager
    def at(
        self, x: float, y: float, z: float = 0, turn: float = 0, tilt: float = 0
    ) -> Iterator[None]:
        """A frame at this spot, turned about z, and then tilted so that its x rises."""
        before = self._origin, self._axes
        cosine = math.cos(tilt)
        sine = math.sin(tilt)
        tilted = np.array([[cosine, 0, sine], [0, 1, 0], [-sine, 0, cosine]])
        self._origin = self._origin + (x, y, z) @ self._axes
        self._axes = tilted @ rotation_about_z(turn) @ self._axes
        try:
            yield
        finally:
            self._origin, self._axes = before

    def box(
        self,
        label: str,
        low: Triple,
        high: Triple,
        *,
        taper: tuple[float, float] = (1, 1),
        corner: float = 0,
        rounding: float = 0,
        leaves: float = 0,
        clear: float = 0,
        rough: float = 0,
    ) -> None:
        half = [abs(b - a) / 2 for a, b in zip(low, high, strict=True)]
        if min(half) < 1e-4:
            return
        centre = self._origin + [(a + b) / 2 for a, b in zip(low, high, strict=True)] @ self._axes
        shape = (taper, max(corner, rounding), min(rounding, *half))
        surface = (leaves, clear, rough, self.colour, self.label(label))
        self._rows.append((centre, self._axes, half, *shape, *surface))

    def post(
        self, label: str, foot: Triple, radius: float, height: float, taper: float = 1
    ) -> None:
        """An upright cylinder or cone."""
        x, y, z = foot
        low = (x - radius, y - radius, z)
        high = (x + radius, y + radius, z + height)
        self.box(label, low, high, taper=(taper, taper), corner=radius)

    def ball(self, label: str, centre: Triple, radius: float, height: float, leaves: float) -> None:
        x, y, z = centre
        low = (x - radius, y - radius, z - height / 2)
        high = (x + radius, y + radius, z + height / 2)
        self.box(label, low, high, rounding=radius, leaves=leaves)

    def rod(self, label: str, start: Triple, end: Triple, radius: float) -> None:
        """A cylinder from one spot to another."""
        x, y, z = (b - a for a, b in zip(start, end, strict=True))
        lean = math.atan2(math.hypot(x, y), z)
        with self.at(*start, turn=math.atan2(y, x), tilt=-lean):
            self.post(label, (0, 0, 0), radius, math.hypot(x, y, z))
