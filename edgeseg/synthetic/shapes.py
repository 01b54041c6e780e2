"""Generated parts with what CAD libraries lack: shallow edges, fillets, roofs, rooms and smooth
forms.
"""

from __future__ import annotations

import numpy as np

from .part import Part, log_uniform, random_rotation, rotation_about_z, undulation
from .solids import box, plane, union

Rng = np.random.Generator


def random_shape(rng: Rng) -> Part:
    shares = {
        extruded: 12,
        turned: 12,
        roof: 29,
        room: 11,
        faceted: 7,
        rolling: 7,
        facade: 9,
        kerb: 5,
        pipes: 8,
    }
    return list(shares)[rng.choice(len(shares), p=np.array(list(shares.values())) / 100)](rng)


def from_grid(nodes: np.ndarray, sharp: float = 18.0) -> Part:
    """A part from an (a, b, 3) grid of vertices."""
    index = np.arange(nodes[..., 0].size).reshape(nodes.shape[:2])
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    triangles = np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)
    return Part.from_mesh(nodes.reshape(-1, 3).round(12), triangles, sharp)


def revolve(outline: np.ndarray, steps: int = 72) -> Part:
    """Turn an (n, 2) outline of radii and heights about the z axis."""
    angle = np.linspace(0, 2 * np.pi, steps + 1)
    radius, height = outline[:, :1], outline[:, 1:]
    return from_grid(
        np.stack([radius * np.cos(angle), radius * np.sin(angle), height + 0 * angle], -1)
    )


def _outline(rng: Rng) -> np.ndarray:
    """An open line that heads along y, with corners, shallow bends, fillets and arcs."""
    points = [np.zeros(2)]
    heading = 0.0
    for _ in range(rng.integers(3, 10)):
        points.append(
            points[-1] + log_uniform(rng, 0.05, 1) * np.array([np.sin(heading), np.cos(heading)])
        )
        bend = np.radians(
            rng.choice(
                [rng.uniform(20, 50), rng.uniform(50, 140), 90, rng.uniform(2, 12)],
                p=(0.45, 0.25, 0.2, 0.1),
            )
        )
        bend *= -np.sign(heading) if abs(heading) + bend > 1.57 and heading else rng.choice([-1, 1])
        bend = np.clip(heading + bend, -1.57, 1.57) - heading
        steps = int(abs(bend) / 0.1) + 1 if rng.random() < 0.35 else 1
        radius = log_uniform(rng, 0.04, 1)
        for _ in range(steps - 1):
            heading += bend / steps
            points.append(
                points[-1]
                + radius * abs(bend) / steps * np.array([np.sin(heading), np.cos(heading)])
            )
        heading += bend / steps
    points.append(points[-1] + 0.5 * np.array([np.sin(heading), np.cos(heading)]))
    return np.array(points)


def extruded(rng: Rng) -> Part:
    """A folded sheet; sometimes a thin wall with two sides, sometimes folded both ways."""
    outline = _outline(rng)
    if rng.random() < 0.25:
        other = _outline(rng) * [0.5, 1]
        x, y = np.meshgrid(outline[:, 1], other[:, 1], indexing="ij")
        if np.diff(outline[:, 1]).min() > 0.002 and np.diff(other[:, 1]).min() > 0.002:
            return from_grid(np.stack([x, y, outline[:, :1] + other[:, 0]], -1))
    if rng.random() < 0.3:
        thickness = log_uniform(rng, 0.005, 0.1)
        outline = np.concatenate([outline, outline[::-1] + np.array([thickness, 0]), outline[:1]])
    return from_grid(
        np.stack([np.c_[outline, np.full(len(outline), z)] for z in (0, rng.uniform(0.7, 2))])
    )


def turned(rng: Rng) -> Part:
    """A lathe part with capped ends."""
    outline = _outline(rng)
    outline[:, 0] += log_uniform(rng, 0.05, 1.5) - outline[:, 0].min()
    return revolve(np.concatenate([[[0, outline[0, 1]]], outline, [[0, outline[-1, 1]]]]))


def house(rng: Rng) -> list[np.ndarray]:
    """The wings and dormers of a house, in metres, with gabled, hipped, mansard, shed or flat
    roofs.
    """
    wings = []
    pitch = rng.uniform(12, 55)
    eaves = rng.uniform(3, 8)
    for index in range(rng.integers(1, 6)):
        small = 0.3 if index > 2 else 1.0
        size = np.array([rng.uniform(8, 22), rng.uniform(5, 12) * small, 60])
        centre = np.r_[rng.uniform(-6, 6, 2) * (index > 0), 30 - rng.uniform(0, 0.01)]
        angle = np.pi / 2 * rng.integers(4) + (rng.uniform(-0.6, 0.6) if rng.random() < 0.1 else 0)
        slope = np.tan(np.radians(pitch if rng.random() < 0.6 else rng.uniform(10, 55)))
        top = (
            eaves
            + (rng.uniform(-1.5, 1.5) if rng.random() < 0.4 else rng.uniform(0, 0.01))
            + (small < 1) * 1.2
        )
        sides = [[1, 3], [0, 1, 2, 3], [0, 1, 3], [1], []][
            rng.choice(5, p=(0.4, 0.33, 0.15, 0.06, 0.06))
        ]
        planes = [
            *box(centre, size, angle),
            np.array(
                [0, 0, 1, top + (rng.uniform(1, 3) if rng.random() < 0.12 else 30) * bool(sides)]
            ),
        ]
        mansard = rng.random() < 0.08
        for side in sides:
            out = rotation_about_z(angle + side * np.pi / 2)[0]
            edge = np.r_[centre[:2], top] + out * size[side % 2] / 2
            planes.append(plane(out * slope + [0, 0, 1], edge))
            if mansard:
                planes.append(
                    plane(
                        out * slope * 0.25 + [0, 0, 1], edge + 1.5 * (np.array([0, 0, slope]) - out)
                    )
                )
        wings.append(np.array(planes))
    return wings


def roof(rng: Rng) -> Part:
    """A roof as airborne surveys cut it out, or a whole house on the ground."""
    if rng.random() < 0.75:
        return union(house(rng), lowest_normal=0.1)
    return union(
        [*house(rng), box(np.array([0, 0, -0.5]), np.array([36, 36, 1.2]))], lowest_normal=-0.5
    )


def room(rng: Rng) -> Part:
    """The corner of a room, with cupboards, table tops, beams and door frames."""
    solids = [
        box(np.full(3, 2.0) - 2.5 * axis, np.full(3, 5.0 + i / 10) - 4 * axis)
        for i, axis in enumerate(np.eye(3))
    ]
    for _ in range(rng.integers(2, 7)):
        size = np.array([log_uniform(rng, 0.05, 2.5) for _ in range(3)])
        centre = rng.uniform(0.2, 3.5, 3)
        touch = rng.random(3) < (0.4, 0.4, 0.7)
        centre[touch] = size[touch] * rng.uniform(0.3, 0.49)
        solids.append(box(centre, size, rng.uniform(0, 3) * (rng.random() < 0.3)))
    return union(solids)


def faceted(rng: Rng) -> Part:
    """Blocks with their corners cut off at any angle, grown into one another."""
    solids = []
    for _ in range(rng.integers(1, 4)):
        size = rng.uniform(0.2, 2, 3)
        cuts = [
            plane(way, np.sign(way) * size / 2 * rng.uniform(0.4, 0.9))
            for way in rng.normal(size=(rng.integers(8), 3))
        ]
        solid = np.array([*box(np.zeros(3), size), *cuts])
        solid[:, :3] = solid[:, :3] @ random_rotation(rng)
        solid[:, 3] += solid[:, :3] @ rng.uniform(-0.4, 0.4, 3)
        solids.append(solid)
    return union(solids)


def rolling(rng: Rng) -> Part:
    """A sphere, a ring or hilly ground: curved, with no edge."""
    if rng.random() < 0.4:
        angle = np.linspace(0, np.pi, 40) * (turns := rng.integers(1, 3))
        part = revolve(np.c_[np.sin(angle) + (turns - 1) * rng.uniform(1.2, 4), np.cos(angle)])
    else:
        grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 60)] * 2), -1)
        wavenumber = log_uniform(rng, 3, 14)
        height = undulation(rng, wavenumber)(grid.reshape(-1, 2)).reshape(grid.shape[:2])
        height *= rng.uniform(0, 1.4) / (1.25 * wavenumber + 5)
        part = from_grid(np.dstack([grid, height]))
    return Part(part.corners, part.segments[:0], part.angles[:0])


def facade(rng: Rng) -> Part:
    """A wall on a pavement, in metres, with window reveals, door frames, sills and a cornice."""
    depth = rng.uniform(0.08, 0.4)
    bay = rng.uniform(1.8, 3.5)
    storey = rng.uniform(2.6, 3.6)
    pier, spandrel = bay * rng.uniform(0.3, 0.6), storey * rng.uniform(0.3, 0.55)
    solids = [
        box(np.array([bay, -0.5, storey]), np.array([2 * bay, 1, 2 * storey + 0.01])),
        box(np.array([bay, 1, -0.5]), np.array([2 * bay + 0.02, 3, 1.02])),
    ]
    solids += [
        box(np.array([x * bay, 0, storey]), np.array([pier, 2 * depth, 2 * storey]))
        for x in range(3)
    ]
    for level in (1, 2):
        proud = 2 * depth + rng.choice([-0.002, rng.uniform(-0.1, 0.4)])
        solids.append(
            box(np.array([bay, 0, level * storey]), np.array([2 * bay + 0.04, proud, spandrel]))
        )
    for _ in range(rng.integers(4)):
        size = np.array(
            [
                log_uniform(rng, 0.05, 1.5),
                2 * depth + rng.uniform(0.03, 0.4),
                log_uniform(rng, 0.05, 2),
            ]
        )
        solids.append(
            box(np.array([rng.uniform(0, 2 * bay), 0, rng.uniform(0.3, 2 * storey)]), size)
        )
    return union(solids, lowest_normal=rng.choice([-2, -0.5]))


def kerb(rng: Rng) -> Part:
    """Kerbs or stairs, straight or round a corner, in metres."""
    rise = rng.uniform(0.04, 0.2)
    tread = rng.uniform(0.25, 0.4)
    batter = rng.choice([0, rng.uniform(0, 0.08)])
    outline = [[0, -0.03]]
    for step in range(rng.choice([1, 1, 2, 5])):
        outline += [[1 + step * tread, step * rise], [1 + step * tread + batter, (step + 1) * rise]]
    profile = np.array([*outline, [outline[-1][0] + 1, outline[-1][1] + 0.02]])
    if rng.random() < 0.5:
        return from_grid(np.stack([np.c_[profile, np.full(len(profile), z)] for z in (0, 3)]))
    angle = np.linspace(0, 1, 30) * rng.choice([-1, 1])
    radius = profile[:, :1] - rng.choice([-1, profile[-1, 0] + 1])
    return from_grid(
        np.stack([radius * np.cos(angle), radius * np.sin(angle), profile[:, 1:] + 0 * angle], -1)
    )


def pipes(rng: Rng) -> Part:
    """Bent pipes, cables and trunks, perhaps before a wall; or a corrugated sheet. None has an
    edge.
    """
    along = np.linspace(0, 1, 50)[:, None]
    if rng.random() < 0.2:
        phase = np.linspace(0, rng.uniform(15, 50), 200)
        wave = np.c_[phase, np.sin(phase) * rng.uniform(0.3, 1.2)]
        corners = [from_grid(np.stack([np.c_[wave, np.full(200, z)] for z in (0, 30)])).corners]
    else:
        corners = [from_grid(np.array([[[0, 0, 0], [0, 1, 0]], [[1, 0, 0], [1, 1, 0.0]]])).corners][
            : rng.integers(2)
        ]
        for index in range(rng.integers(1, 4)):
            radius = log_uniform(rng, 0.008, 0.08)
            sway = np.sin(along * rng.uniform(0, 6) + rng.uniform(0, 7)) * rng.choice([0, 0.08])
            angle = np.linspace(0, 2 * np.pi, 25)
            height = radius * (rng.uniform(2, 5) + np.sin(angle)) + 0 * along
            tube = np.stack(
                [along + 0 * angle, 0.15 + 0.35 * index + sway + radius * np.cos(angle), height], -1
            )
            corners.append(from_grid(tube).corners)
    return Part(np.concatenate(corners), np.empty((0, 2, 3)), np.empty(0))
