"""A power line through a window, with a mast in view. Surveys seldom label their pylons."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...columns import Attribute
from ...synthetic.part import log_uniform, rotation_about_z
from ...synthetic.scenes.power_lines import PowerLine
from ...synthetic.sensors.airborne import along_line
from ..sites import Points, Window

Rng = np.random.Generator
_MOST_POINTS = 5000  # on a mast
_CLEARANCE = 1.5  # metres between a wire and what grows or stands under it


def add_corridor(window: Window, bit: Callable[[str], int], voxel: float, rng: Rng) -> None:
    ground = window.inner[window.inner.allowed == bit("ground")]
    if len(ground) < 30 or not (bit("wire") and bit("other")):
        return
    line = PowerLine.random(rng)
    turn = rotation_about_z(rng.uniform(0, 7))
    head = rng.choice(ground.points) * voxel + [0, 0, line.height]
    if rng.random() < 0.2:  # the mast is out of view
        head = head + np.array([rng.uniform(0, line.span), 0, 0]) @ turn
    others = [
        head + np.array([side * line.span, 0, rng.normal() * line.span * 0.05]) @ turn
        for side in (-1, 1)
    ]

    density = min(len(window.inner) / (2 * window.reach * voxel) ** 2, 150)
    length = sum(np.linalg.norm(np.diff(member, axis=0), axis=1).sum() for member in line.members)
    on_mast = min(density * log_uniform(rng, 0.05, 0.5), _MOST_POINTS / length)
    on_wire = min(density * log_uniform(rng, 0.04, 0.5), 20)
    mast = np.concatenate(
        [along_line(head + member @ turn, on_mast, rng) for member in line.members]
    )
    wires = np.concatenate(
        [
            along_line(wire, on_wire, rng)
            for other in others
            for wire in line.wires(head, other, turn)
        ]
    )
    points = np.concatenate([mast, wires])
    points += rng.normal(size=points.shape) * log_uniform(
        rng, 0.01, 0.2 if line.height > 16 else 0.06
    )

    added = ground[rng.integers(len(ground), size=len(points))]
    added.points = points / voxel
    added.allowed = np.repeat([bit("other"), bit("wire")], [len(mast), len(wires)])
    is_split = rng.random(len(added)) < rng.uniform(0.3, 1)
    added.attributes[:, Attribute.SPLIT_BEAM] = (
        is_split * added.attributes[:, Attribute.HAS_RETURNS]
    )[:, None]
    is_inner = np.abs(added.points[:, :2]).max(1) < window.reach
    window.inner = _cleared(window.inner, added[is_inner], bit("wire"), voxel)
    if len(window.around):
        reach = np.abs(added.points[:, :2]).max(1) < np.abs(window.around.points[:, :2]).max()
        is_kept = ~is_inner & reach & (rng.random(len(added)) < 1 / window.around_weight)
        window.around = window.around + added[is_kept]


def _cleared(real: Points, added: Points, wire: int, voxel: float) -> Points:
    """Both together, without the stretches of wire that would run through something."""
    size = 2 * _CLEARANCE / voxel
    squares, which = np.unique(
        np.floor(np.r_[real.points, added.points][:, :2] / size) @ [1e5, 1], return_inverse=True
    )
    tops = np.full(len(squares), -np.inf)
    np.maximum.at(tops, which[: len(real)], real.points[:, 2])
    is_clear = added.points[:, 2] > tops[which[len(real) :]] + _CLEARANCE / voxel
    return real + added[is_clear | (added.allowed != wire)]
