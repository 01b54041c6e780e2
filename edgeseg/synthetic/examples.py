"""Fixed examples with known truth, for the demo, the tests and the benchmarks. No model trains on
them.
"""

from __future__ import annotations

import numpy as np

from ..classes import AERIAL
from .part import Part
from .rounding import Rounding
from .sampling import nearest_on_segments
from .scans import scan_whole
from .scenes.town import random_town
from .sensors.airborne import fly
from .shapes import revolve
from .solids import box, plane, union

_TOWN = 100_052  # a seed whose town has a river, a bridge and a power line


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
    part, rng = example_part(), np.random.default_rng(seed)
    scan = scan_whole(part, rng, count)
    spacing = scan.spacing[0]
    rounding = Rounding.fillets(
        scan.points / spacing, part.corners / spacing, part.segments / spacing, radius / spacing
    )
    points = scan.points + spacing * (rounding.moves + rng.normal(size=scan.points.shape) * 0.1)
    half_widths = rounding.half_widths[nearest_on_segments(scan.points, part.segments)[1]]
    edge = scan.distance[:, 0] < np.maximum(half_widths, 1.5)
    return points.astype(np.float32), edge.astype(np.uint8)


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
