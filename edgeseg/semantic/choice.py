"""Which shipped model suits a cloud, judged from a sample of its points."""

from __future__ import annotations

import numpy as np

from ..errors import EdgesegError
from ..geometry.moments import eigen, moments
from ..geometry.neighbours import nearest
from ..geometry.tree import build_tree

FEWEST = 50


def choose_model(sample: np.ndarray, count: int, name: str) -> tuple[str, str]:
    """A model and the reason, for `count` points of which `sample` is in metres.

    Seen from the air, land has few walls and no undersides. A room is storeys high, and has a level floor.
    """
    tree = build_tree(sample[:: max(1, len(sample) // 60_000)])
    points = tree.points - np.median(tree.points, axis=0)
    low, high = np.percentile(points, [0.5, 99.5], axis=0)
    length, breadth, height = *sorted((high - low)[:2], reverse=True), high[2] - low[2]
    values, normals = eigen(moments(points / max(length, height, 1e-30), nearest(tree, 24)))
    flat, upright = values[0] < 0.03 * values.sum(0), np.abs(normals[2])
    level, walls = flat & (upright > 0.985), float((flat & (upright < 0.3)).mean())

    cell = max(np.sqrt(length * breadth * 8 / len(points)), 1e-30)
    column = np.unique(np.floor(points[:, :2] / cell) @ [1e6, 1], return_inverse=True)[1]
    roof = np.full(column.max() + 1, -np.inf)
    np.maximum.at(roof, column[flat], points[flat, 2])
    covered = float((flat & (roof[column] > points[:, 2] + 2 * cell)).mean())
    floor = len(np.unique(column[level & (points[:, 2] < low[2] + 0.6)])) / len(roof)  # its share of the plan
    density = count / len(roof) / cell**2

    if (
        1.8 < height < 25
        and breadth > 1
        and density > 20
        and floor > 0.15
        and walls > 0.08
        and (height < 6 or covered > 0.4)
    ):
        return "indoor", "it has a floor and walls, and the size of rooms"
    dense_enough = density > (0.5 if walls > 0.08 else 0.02)  # a sparse survey shows no walls
    open_land = walls + covered < 0.35 or (length > 4 * height and breadth > 300)
    if length > max(8, height / 3) and dense_enough and open_land:
        return "aerial", "it is open land or town, seen from above"
    raise EdgesegError(
        f"{name} looks like neither an airborne survey nor a room: taken as metres, it measures "
        f"{length:.4g} x {breadth:.4g} x {height:.4g}. Give --units if that is wrong, turn it if z is not up, "
        "or choose a --model anyway. For the edges of a part, use detect-edges."
    )
