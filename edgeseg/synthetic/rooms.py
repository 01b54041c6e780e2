"""Generated rooms with furniture, scanned from a few stations or evenly. Classes are S3DIS's."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np

from ..geometry.hinges import triangle_areas
from .part import log_uniform, rotation_about_z
from .sampling import scatter

Rng = np.random.Generator
CEILING, FLOOR, WALL, BEAM, COLUMN, WINDOW, DOOR, TABLE, CHAIR, SOFA, BOOKCASE, BOARD, CLUTTER = (
    range(13)
)
Box = tuple[int, np.ndarray, np.ndarray]  # a class, and the lowest and highest corner
_CORNERS = np.array(list(product((0, 1), repeat=3)))
_FACES = np.array(
    [
        [0, 1, 3],
        [0, 3, 2],
        [4, 5, 7],
        [4, 7, 6],
        [0, 1, 5],
        [0, 5, 4],
        [2, 3, 7],
        [2, 7, 6],
        [1, 3, 7],
        [1, 7, 5],
        [0, 2, 6],
        [0, 6, 4],
    ]
)


def _box(kind: int, low: tuple[float, float, float], high: tuple[float, float, float]) -> Box:
    return kind, np.array(low), np.array(high)


def _legs(kind: int, width: float, depth: float, height: float) -> list[Box]:
    return [
        _box(kind, (x, y, 0), (x + 0.03, y + 0.03, height))
        for x in (0, width - 0.03)
        for y in (0, depth - 0.03)
    ]


def _piece(kind: int, height: float, rng: Rng) -> Iterator[Box]:
    """A piece of furniture with its back on y = 0, starting at x = 0."""
    u = rng.uniform
    if kind == TABLE:
        width, depth, top = u(0.8, 2.4), u(0.6, 1.1), u(0.68, 0.8)
        yield from [
            _box(kind, (0, 0, top - 0.03), (width, depth, top)),
            *_legs(kind, width, depth, top),
        ]
        for _ in range(rng.poisson(3)):
            x, y = u(0, width - 0.3), u(0, depth - 0.3)
            yield _box(
                CLUTTER,
                (x, y, top),
                (x + u(0.05, 0.5), y + u(0.05, 0.3), top + log_uniform(rng, 0.04, 0.5)),
            )
    elif kind == CHAIR:
        yield from [
            _box(kind, (0, 0, 0.41), (0.47, 0.47, 0.47)),
            _box(kind, (0, 0, u(0.47, 0.6)), (0.47, 0.05, u(0.8, 1.1))),
            *_legs(kind, 0.47, 0.47, 0.41),
        ]
    elif kind == SOFA:
        width = u(0.9, 2.2)
        yield from [
            _box(kind, (0, 0, 0.08), (width, 0.85, 0.43)),
            _box(kind, (0, 0, 0.43), (width, 0.22, u(0.7, 0.95))),
        ]
        yield from (_box(kind, (x, 0.22, 0.43), (x + 0.16, 0.85, 0.62)) for x in (0, width - 0.16))
    elif kind == BOOKCASE:
        width, depth, top = u(0.7, 2), u(0.28, 0.5), u(0.9, min(2.3, height))
        for level in np.arange(0.05, top, u(0.3, 0.42)):
            yield from [
                _box(kind, (0, 0, level), (width, depth, level + 0.02)),
                _box(
                    kind,
                    (u(0, width / 2), 0, level),
                    (u(width / 2, width), depth * 0.7, level + 0.24),
                ),
            ]
        yield from (_box(kind, (x, 0, 0), (x + 0.02, depth, top)) for x in (0, width))
    elif kind == BOARD:
        yield _box(kind, (0, 0, u(0.85, 1.05)), (u(1, 2.6), u(0.02, 0.04), u(1.9, 2.15)))
    elif kind == COLUMN:
        yield _box(kind, (0, 0, 0), (u(0.3, 0.7), u(0.15, 0.5), height))
    elif kind in (DOOR, WINDOW):
        width, sill, top = (
            (u(0.8, 1.1), 0, u(2, 2.2))
            if kind == DOOR
            else (u(0.8, 2.2), u(0.7, 1.1), min(u(2, 2.6), height - 0.15))
        )
        recess = u(0.05, 0.2)
        yield from (
            _box(kind, (x, -recess, sill), (x + 0.06, 0.02, top)) for x in (0, width - 0.06)
        )
        yield from [
            _box(kind, (0, -recess, top - 0.06), (width, 0.02, top)),
            _box(
                kind,
                (0, -recess, sill),
                (width, -recess + 0.002, top if rng.random() < 0.7 else sill + 0.05),
            ),
        ]
    else:
        yield _box(
            CLUTTER,
            (0, 0, 0),
            (log_uniform(rng, 0.15, 0.8), log_uniform(rng, 0.15, 0.6), log_uniform(rng, 0.15, 1.3)),
        )


def scan_room(rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """Points in metres, and their classes."""
    size = np.array([log_uniform(rng, 2.5, 12), log_uniform(rng, 2, 8), rng.uniform(2.35, 4.2)])
    density = min(
        log_uniform(rng, 100, 2500), 2.5e5 / triangle_areas((_CORNERS * size)[_FACES]).sum()
    )
    points, face = scatter((_CORNERS * size)[_FACES], density, rng)
    parts = [(points, np.where(face < 8, WALL, np.where(face < 10, CEILING, FLOOR)))]
    stations, spots = rng.uniform(0.25, 0.75, (rng.integers(1, 4), 3)) * size, [np.zeros(3)]

    def place(boxes: list[Box], turn: np.ndarray, shift: np.ndarray, hides: float) -> None:
        """The piece hides what is within `hides` behind it, and its own faces that no
        station sees.
        """
        low, high = np.min([box[1] for box in boxes], 0), np.max([box[2] for box in boxes], 0)
        local = (parts[0][0] - shift) @ turn.T
        hidden = (
            ((local > low - [0, hides, 0]) & (local < high)).all(1)
            if hides
            else np.zeros(len(local), bool)
        )
        parts[0] = parts[0][0][~hidden], parts[0][1][~hidden]
        for kind, low, high in boxes:
            corners = (low + _CORNERS * (high - low))[_FACES] @ turn + shift
            outward = (
                np.array(
                    [[-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0], [0, 0, 1], [0, 0, -1]]
                ).repeat(2, 0)
                @ turn
            )
            seen = (((stations[:, None] - corners[:, 0]) * outward).sum(2) > 0).any(0)
            new = scatter(corners[seen], density, rng)[0]
            parts.append((new, np.full(len(new), kind)))

    for side in range(4):
        turn, along = rotation_about_z(side * np.pi / 2), rng.uniform(0, 1)
        corner = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)][side]) * size
        while True:
            kind = rng.choice(
                [TABLE, SOFA, BOOKCASE, BOARD, COLUMN, DOOR, WINDOW, CLUTTER],
                p=(0.16, 0.05, 0.15, 0.1, 0.1, 0.16, 0.14, 0.14),
            )
            boxes = list(_piece(kind, size[2], rng))
            if along + (width := max(box[2][0] for box in boxes)) > size[side % 2]:
                break
            place(boxes, turn, corner + along * turn[0], 0.05 * (kind != TABLE))
            along += width + rng.exponential(1.2)
    for _ in range(rng.poisson(size[0] * size[1] * rng.uniform(0.02, 0.3))):
        spot = np.r_[rng.uniform(0.25, 0.7, 2) * size[:2], 0]
        if np.linalg.norm(spots - spot, axis=1).min() > 0.9:
            spots.append(spot)
            place(
                list(_piece(rng.choice([TABLE, CHAIR, CHAIR, CLUTTER]), size[2], rng)),
                rotation_about_z(rng.uniform(0, 7)),
                spot,
                0,
            )
    for x in (
        np.arange(rng.uniform(0, 3), size[0] - 0.4, rng.uniform(2, 5)) if rng.random() < 0.3 else ()
    ):
        place(
            [_box(BEAM, (x, -0.01, size[2] - 0.4), (x + 0.35, size[1] + 0.01, size[2] + 0.01))],
            np.eye(3),
            np.zeros(3),
            0.01,
        )

    points, classes = (np.concatenate(column) for column in zip(*parts, strict=True))
    kept = ((points > -0.25) & (points < size + 0.25)).all(1)
    if rng.random() < 0.6:  # a tripod's density falls with range, and it leaves patches unseen
        ranges = np.linalg.norm(points[:, None] - stations, axis=2).min(1)
        shadows = np.sin(points @ rng.normal(0, 1.5, (3, 6)) + rng.uniform(0, 7, 6)).sum(1)
        kept &= (rng.random(len(points)) < (1.2 / ranges) ** 2) & (shadows < rng.uniform(1, 5))
    return (points + rng.normal(size=points.shape) * log_uniform(rng, 0.002, 0.02))[kept], classes[
        kept
    ]
