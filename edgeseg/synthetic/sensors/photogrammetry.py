"""Photogrammetry: one smooth skin over all that is seen from above, with its usual faults."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..part import log_uniform, undulation
from ..scenes.landscape import CELL, GROUND, VEGETATION, WATER, Landscape, Rng

TURF = 0.4  # metres. A camera cannot see under lower plants, so they are its ground.
_WALL = 0.25  # metres over its own cell, from which a point belongs to the taller thing beside it


def surface_of(land: Landscape) -> tuple[np.ndarray, np.ndarray]:
    """Rasters of the highest surface, and of its class. Wires are too thin to be matched."""
    axis = (np.arange(len(land.terrain)) + 0.5) * CELL
    slabs = np.array(land.planes, np.float32)[land.solid]
    solid = slabs[..., 0] * axis[:, None] + slabs[..., 1] * axis + slabs[..., 2]
    leaves = np.where(land.foliage[:, 2] > 0, land.foliage[:, 1], -np.inf).max(0)
    layers = np.array([land.terrain, land.water, leaves, np.where(land.solid > 0, solid, -np.inf)])
    highest = layers.argmax(0)
    classes = np.choose(highest, [GROUND, WATER, VEGETATION, slabs[..., 4].astype(int)])
    classes[(classes == VEGETATION) & (leaves < land.terrain + TURF)] = GROUND
    return layers.max(0), classes


def reconstruct(
    top: np.ndarray, is_leafy: np.ndarray, cell: float, density: float, rng: Rng
) -> tuple[np.ndarray, np.ndarray]:
    """Points on the skin over a raster of heights, and for each the flat index of the cell whose
    class it has. Lengths are in metres, from the raster's corner.
    """
    blur = log_uniform(rng, 0.04, 0.4) / cell
    crowns = ndimage.gaussian_filter(ndimage.grey_closing(top, 3), rng.uniform(0.1, 0.5) / cell)
    skin = ndimage.gaussian_filter(np.where(is_leafy, crowns, top), blur)

    spots, steepness = _spots(skin, cell, density, rng)
    heights = ndimage.map_coordinates(skin, spots.T, order=1, mode="nearest")
    own = np.ravel_multi_index(tuple(spots.round().astype(int).T), top.shape, mode="clip")
    tallest = _tallest_around(top, 1 + int(2 * blur)).ravel()[own]
    on_wall = (heights > top.ravel()[own] + _WALL) & (steepness > 0.5)
    source = np.where(on_wall, tallest, own)
    points = np.c_[(spots + 0.5) * cell, heights]

    leafy = is_leafy.ravel()[source]
    _roughen(points, leafy, rng)
    under_crown = leafy & (steepness > 2) & (top.ravel()[tallest] - heights > rng.uniform(1, 5))
    patches = undulation(rng, log_uniform(rng, 0.3, 2), 3)(points)
    unmatched = patches + leafy * rng.uniform(0, 1.5) + (steepness > 2) > rng.uniform(1.2, 4)
    kept = ~unmatched & ~(under_crown & (rng.random(len(points)) < rng.uniform(0, 1.5)))
    return points[kept], source[kept]


def _spots(
    skin: np.ndarray, cell: float, density: float, rng: Rng
) -> tuple[np.ndarray, np.ndarray]:
    """Places in cells, and the slope there. Slanted pictures put more of them on walls."""
    along_x = np.diff(skin, axis=0)[:, :-1]
    along_y = np.diff(skin, axis=1)[:-1]
    slopes = np.hypot(along_x, along_y).ravel() / cell
    areas = cell**2 * np.hypot(1, slopes * rng.uniform(0.03, 1))
    quads = np.repeat(np.arange(len(areas)), (areas * density + rng.random(len(areas))).astype(int))
    corners = np.stack(np.unravel_index(quads, along_x.shape), 1)
    return corners + rng.random(corners.shape), slopes[quads]


def _tallest_around(top: np.ndarray, reach: int) -> np.ndarray:
    """The flat index of the highest cell within `reach` cells of each."""
    keys = np.round((top - top.min()) * 50.0).astype(float) * top.size
    keys += np.arange(top.size).reshape(top.shape)
    return (ndimage.maximum_filter(keys, 2 * reach + 1) % top.size).astype(int)


def _roughen(points: np.ndarray, leafy: np.ndarray, rng: Rng) -> None:
    """Errors of matching come in lumps, and are largest on leaves, which move."""
    lumps = np.stack([undulation(rng, log_uniform(rng, 1.5, 6), 3)(points) for _ in range(3)], 1)
    size = np.where(leafy, log_uniform(rng, 0.04, 0.3), log_uniform(rng, 0.004, 0.08))
    scatter = np.where(leafy, log_uniform(rng, 0.01, 0.15), log_uniform(rng, 0.003, 0.05))
    points += lumps * size[:, None] + rng.normal(size=points.shape) * scatter[:, None]
