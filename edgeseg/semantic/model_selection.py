"""Which shipped model suits a cloud, judged from a sample of its points."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..errors import EdgesegError
from ..geometry.knn import nearest
from ..geometry.moments import eigen, moments
from ..geometry.tree import build_tree

FEWEST = 50


@dataclass(frozen=True)
class SceneShape:
    """Seen from the air, land has few walls and no undersides. A room is storeys high, and has a
    level floor.
    """

    length: float  # in metres
    breadth: float
    height: float
    walls: float  # their share of the points
    covered: float  # the share that lies under another surface
    floor: float  # its share of the plan
    density: float  # points per square metre of the plan

    @classmethod
    def of(cls, sample: np.ndarray, count: int) -> SceneShape:
        """For `count` points, of which `sample` is in metres."""
        tree = build_tree(sample[:: max(1, len(sample) // 60_000)])
        points = tree.points - np.median(tree.points, axis=0)
        low, high = np.percentile(points, [0.5, 99.5], axis=0)
        length, breadth = sorted((high - low)[:2], reverse=True)
        height = high[2] - low[2]
        values, normals = eigen(moments(points / max(length, height, 1e-30), nearest(tree, 24)))
        is_flat = values[0] < 0.03 * values.sum(0)
        is_level = is_flat & (np.abs(normals[2]) > 0.985)
        is_wall = is_flat & (np.abs(normals[2]) < 0.3)

        cell = max(np.sqrt(length * breadth * 8 / len(points)), 1e-30)
        column = np.unique(np.floor(points[:, :2] / cell) @ [1e6, 1], return_inverse=True)[1]
        roof = np.full(column.max() + 1, -np.inf)
        np.maximum.at(roof, column[is_flat], points[is_flat, 2])
        covered = float((is_flat & (roof[column] > points[:, 2] + 2 * cell)).mean())
        floor = len(np.unique(column[is_level & (points[:, 2] < low[2] + 0.6)])) / len(roof)
        return cls(
            length,
            breadth,
            height,
            float(is_wall.mean()),
            covered,
            floor,
            count / len(roof) / cell**2,
        )

    @property
    def is_interior(self) -> bool:
        has_size = 1.8 < self.height < 25 and self.breadth > 1 and self.density > 20
        return (
            has_size
            and self.floor > 0.15
            and self.walls > 0.08
            and (self.height < 6 or self.covered > 0.4)
        )

    @property
    def is_land(self) -> bool:
        # A sparse survey shows no walls.
        dense_enough = self.density > (0.5 if self.walls > 0.08 else 0.02)
        is_open = self.walls + self.covered < 0.35 or (
            self.length > 4 * self.height and self.breadth > 300
        )
        return self.length > max(8, self.height / 3) and dense_enough and is_open


def choose_model(sample: np.ndarray, count: int, name: str) -> tuple[str, str]:
    """A model and the reason, for `count` points of which `sample` is in metres."""
    shape = SceneShape.of(sample, count)
    if shape.is_interior:
        return "indoor", "it has a floor and walls, and the size of rooms"
    if shape.is_land:
        return "aerial", "it is open land or town, seen from above"
    raise EdgesegError(
        f"{name} looks like neither an airborne survey nor a room: taken as metres, it measures "
        f"{shape.length:.4g} x {shape.breadth:.4g} x {shape.height:.4g}. "
        "Give --units if that is wrong, "
        "turn it if z is not up, or choose a --model anyway. "
        "For the edges of a part, use detect-edges."
    )
