"""Pictures of maps: shaded relief, with lines over it."""

from __future__ import annotations

import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from .charts import as_png

LONGEST_SIDE = 1400  # cells
_SUN = np.array([-0.5, 0.5, 0.5**0.5])  # from the north-west, at 45 degrees


def hillshade(heights: np.ndarray, cell: float) -> np.ndarray:
    """Colours from 0 to 1 for a raster whose first row is north; white where it has no data."""
    if np.isnan(heights).all():
        return np.ones((*heights.shape, 3))
    south, east = (slope[1:-1, 1:-1] for slope in np.gradient(np.pad(heights, 1, "edge"), cell))
    east = np.nan_to_num(east)
    south = np.nan_to_num(south)
    # Flat land is drawn steeper, or it would show nothing.
    steepening = np.clip(0.3 / (np.percentile(np.hypot(east, south), 90) + 1e-9), 1, 5)
    normals = np.stack([-east * steepening, south * steepening, np.ones_like(east)], 2)
    light = (normals @ _SUN / np.linalg.norm(normals, axis=2)).clip(0)
    low, high = np.nanpercentile(heights, [1, 99])
    tint = colormaps["YlOrBr"](0.55 * ((heights - low) / (high - low or 1)).clip(0, 1))[..., :3]
    return np.where(np.isnan(heights)[..., None], 1, tint * (0.2 + 0.9 * light[..., None])).clip(
        0, 1
    )


def map_picture(
    heights: np.ndarray | None, bounds: np.ndarray, lines: list[shapely.Geometry]
) -> bytes:
    """`bounds` are west, south, east and north, in the unit of the heights."""
    west, south, east, north = bounds
    shape = np.array([east - west, north - south])
    figure = Figure(figsize=tuple((12 * shape / shape.max()).clip(1)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(west, east), ylim=(south, north), aspect="equal")
    axes.set_axis_off()
    if heights is not None:
        shaded = hillshade(heights, (east - west) / heights.shape[1])
        axes.imshow(shaded, extent=(west, east, south, north))
    paths = [shapely.get_coordinates(part) for part in shapely.get_parts(lines)]
    axes.add_collection(LineCollection(paths, colors="#7a1f00", linewidths=0.6), autolim=False)
    return as_png(figure)
