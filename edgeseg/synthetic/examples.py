"""Fixed examples with known truth, for the demo, the tests and the benchmarks. No model trains on
them.
"""

from __future__ import annotations

import numpy as np

from ..classes import AERIAL, S3DIS, STREET
from .labels import class_for
from .part import Part
from .rounding import Rounding
from .sampling import nearest_on_segments
from .scans import scan_whole
from .scenes.buildings import random_building
from .scenes.streets import LENGTH, random_street
from .scenes.town import random_town
from .scenes.world import World
from .sensors import terrestrial
from .sensors.airborne import fly
from .sensors.terrestrial import Rays, Scan, one_per_cube, tripod
from .shapes import revolve
from .solids import box, plane, union

_TOWN = 0  # a seed whose town has a river, a bridge and a power line
_STREET = 100_006  # one with houses, cars, poles, fences and wires
_BUILDING = 100_007  # one with tables and chairs


def example_part() -> Part:
    """A chamfered bracket with a rib, beside a turned hub with a wide fillet. In millimetres."""
    base = [
        *box(np.array([0, 0, 6.0]), np.array([90, 60, 12.0])),
        plane(np.array([1.0, -1, 0]), np.array([36, -24, 0])),
    ]
    wall = [
        *box(np.array([-36, 0, 28.0]), np.array([12, 52, 50.0])),
        *(plane(np.array([0, side, 1.0]), np.array([0, side * 20, 48])) for side in (-1, 1)),
    ]
    rib = [
        *box(np.array([-10, 0, 25.0]), np.array([48, 10, 36.0])),
        plane(np.array([0.65, 0, 1]), np.array([-30, 0, 41])),
    ]
    bracket = union([np.array(solid) for solid in (base, wall, rib)])
    angle = np.linspace(0, np.pi / 2, 16)
    fillet = np.c_[28 - 12 * np.sin(angle), 22 - 12 * np.cos(angle)]
    hub = revolve(
        np.array(
            [[8, 0], [33, 0], [33, 10], *fillet, [16, 36], [12.5, 42], [8, 42], [8, 0]], float
        ),
        120,
    )
    shift = np.array([88, 16, 0])
    return Part(
        np.r_[bracket.corners, hub.corners + shift],
        np.r_[bracket.segments, hub.segments + shift],
        np.r_[bracket.angles, hub.angles],
    )


def example_scan(
    count: int = 120_000, noise: float = 0.15, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Points, and whether each lies within 1.5 spacings of an edge."""
    scan = scan_whole(example_part(), np.random.default_rng(seed), count, noise)
    return scan.points.astype(np.float32), (scan.distance[:, 0] < 1.5).astype(np.uint8)


def rounded_scan(
    count: int = 400_000, radius: float = 0.8, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The part with its edges rounded by `radius` millimetres, and whether each point is on an
    edge.
    """
    part = example_part()
    rng = np.random.default_rng(seed)
    scan = scan_whole(part, rng, count)
    spacing = scan.spacing[0]
    rounding = Rounding.fillets(
        scan.points / spacing, part.corners / spacing, part.segments / spacing, radius / spacing
    )
    points = scan.points + spacing * (rounding.moves + rng.normal(size=scan.points.shape) * 0.1)
    half_widths = rounding.half_widths[nearest_on_segments(scan.points, part.segments)[1]]
    edge = scan.distance[:, 0] < np.maximum(half_widths, 1.5)
    return points.astype(np.float32), edge.astype(np.uint8)


def example_street(rays: int = 600_000) -> tuple[np.ndarray, np.ndarray]:
    """Points in metres, from a profile scanner on a car, and their codes. 0 is for a point that
    may be of several classes.
    """
    world = random_street(np.random.default_rng(_STREET))
    rng = np.random.default_rng(0)
    profiles = int((rays / 1.5) ** 0.5)
    poses = np.linspace((20, 0, 2.2), (LENGTH - 20, 0, 2.2), profiles)
    turn = np.tile(np.linspace(0, 2 * np.pi, rays // profiles), (profiles, 1))
    slant = 0.6 * (-1) ** np.arange(profiles)[:, None]
    ways = np.stack([np.cos(turn) * np.sin(slant), np.cos(turn) * np.cos(slant), np.sin(turn)], 2)
    found = terrestrial.scan(world.blocks(), Rays(poses, ways + 1e-9, 30, 0.008, 0), rng)
    places = {label: class_for(label, STREET) for label in world.labels}
    codes = {label: STREET[place].code for label, place in places.items() if place is not None}
    return _labelled(world, found, codes, 0)


def example_interior(storeys: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Points in metres, from a tripod in each room, and their codes in S3DIS."""
    rng = np.random.default_rng(_BUILDING)
    world, rooms = random_building(rng, storeys, np.array([5.5, 4.2]))
    stations = np.array([(*spot, room.floor + 1.5) for room in rooms for spot in room.spots[:3]])
    found = terrestrial.scan(world.blocks(), tripod(stations, 100_000 * storeys, rng), rng)
    found = one_per_cube(found[(np.abs(found.points[:, :2] - 2.5) < 3.6).all(1)], 0.035, rng)
    return _labelled(world, found, {name: code for code, name in enumerate(S3DIS)}, len(S3DIS) - 1)


def _labelled(
    world: World, found: Scan, codes: dict[str, int], otherwise: int
) -> tuple[np.ndarray, np.ndarray]:
    by_label = np.array([codes.get(label, otherwise) for label in world.labels], np.uint8)
    return found.points.round(3), by_label[world.blocks()["label"][found.blocks]]


def example_tile(
    side: float = 160, density: float = 8, seed: int = _TOWN
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Points in metres, and their fields as LAS names them. All vegetation has the code 5."""
    rng = np.random.default_rng(seed)
    survey = fly(random_town(rng, side), density, rng)
    codes = np.array([entry.code for entry in AERIAL], np.uint8)[survey.classes]
    intensity = survey.intensity.clip(0, 65535).astype(np.uint16)
    fields = {
        "intensity": intensity,
        "return_number": survey.returns[:, 0],
        "number_of_returns": survey.returns[:, 1],
        "classification": codes,
    }
    return (survey.points + np.array([500_000, 5_400_000, 200])).round(3), fields
