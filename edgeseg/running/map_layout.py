"""The resolution and the contour interval of a map, where the user gives none; and their limits."""

from __future__ import annotations

import numpy as np

from ..classes import GROUND
from ..errors import UsageError
from ..io.georeference import Georeference
from ..mapping.grid import Grid, Window
from ..products.table import MapKind
from .map_inputs import MapInput

_MOST_CELLS = 20e9
_FEW_CELLS = 30e6  # so many are never refused
_MOST_CELLS_A_POINT = 400
_FINEST = 0.08  # metres, of a spacing that is followed
_POINTS_IN_BLOCK = 400_000
_CONTOURS = 30  # over the relief, by default
_LEAST_INTERVAL = 0.25  # metres, by default
_MOST_CONTOURS = 5000
_FEWEST = 16  # points of a class, to measure by


def choose_grid(
    inputs: list[MapInput], kind: MapKind, resolution: float | None, georeference: Georeference
) -> Grid:
    spacing = _spacing(inputs, None)
    wanted = max(_spacing(inputs, kind.spaced_by), _FINEST) * kind.spacings
    cell = (resolution or _round_up(wanted / georeference.plan_unit)) * georeference.plan_unit
    low, high = MapInput.bounds_of(inputs)
    size = (high - low)[:2]
    cells = np.prod(size / cell + 1)
    span = " x ".join(f"{side / georeference.plan_unit:,.0f}" for side in size)
    points = sum(one.count for one in inputs)
    if kind.fills_extent and cells > min(
        max(_FEW_CELLS, _MOST_CELLS_A_POINT * points), _MOST_CELLS
    ):
        raise UsageError(
            f"{span} at a resolution of {cell / georeference.plan_unit:g} "
            f"makes {cells:,.0f} cells for "
            f"{points:,} points. Give a larger --resolution, a folder for tiles that lie apart, or "
            "class 7 to points that lie far off."
        )
    if resolution and cell > size.max():
        raise UsageError(
            f"--resolution {resolution:g} is larger than {inputs[0].name}, which is {span}."
        )
    block = 2 ** round(np.log2(_POINTS_IN_BLOCK**0.5 * spacing / cell))
    return Grid(
        Window.around(low, high, cell), int(np.clip(block, 16, 1024)), max(spacing, _FINEST)
    )


def choose_interval(
    inputs: list[MapInput], interval: float | None, georeference: Georeference
) -> float:
    """In the file's unit of height."""
    heights = np.concatenate(
        [one.survey.sample["point"][_having(one, GROUND), 2] for one in inputs]
    )
    relief = float(np.ptp(np.percentile(heights, [0.5, 99.5]))) / georeference.scales[2]
    if interval and relief / interval > _MOST_CONTOURS:
        raise UsageError(
            f"--interval {interval:g} makes {relief / interval:,.0f} heights in a relief of "
            f"{relief:,.0f}. Give a larger one."
        )
    return interval or _round_up(max(relief / _CONTOURS, _LEAST_INTERVAL / georeference.scales[2]))


def _having(one: MapInput, code: int | None) -> np.ndarray:
    """The rows of its sample with this code, or all if it has too few."""
    chosen = one.survey.sample["code"] == code
    return chosen if chosen.sum() > _FEWEST else np.ones_like(chosen)


def _spacing(inputs: list[MapInput], code: int | None) -> float:
    """The typical one in the larger inputs."""
    larger = sorted(inputs, key=lambda one: -one.count)[:9]
    return max(
        float(np.median([one.survey.spacing_in_plan(_having(one, code)) for one in larger])), 1e-3
    )


def _round_up(length: float) -> float:
    """To 1, 2, 2.5 or 5 times a power of ten."""
    power = 10.0 ** np.floor(np.log10(length))
    step = next(step for step in (1, 2, 2.5, 5, 10) if step * power >= 0.95 * length)
    return float(f"{step * power:.3g}")
