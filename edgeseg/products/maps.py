"""The maps that `extract` makes, and writing each for the whole survey or for its tiles."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy
import shapely

from ..io import features, rasters
from ..io.features import Feature, Layer
from ..io.georeference import Georeference
from ..mapping import surfaces
from ..mapping.contours import Contours
from ..mapping.footprints import footprints
from ..mapping.grid import Each, PointStore, Raster, Window

_INDEX_EVERY = 5  # contours


@dataclass(frozen=True)
class Mapping:
    """What a map is made from."""

    points: PointStore
    georeference: Georeference
    interval: float  # of contours, in the file's unit of height
    each: Each
    sheets: list[Window]  # one for each file to write
    samples: list[np.ndarray]  # some points of each sheet


class Made(NamedTuple):
    """A finished map."""

    write: Callable[[int, Path, str], tuple[dict[str, Any], list[str]]]  # a sheet; facts and notes
    relief: Raster | None  # to shade, in a report
    lines: Callable[[], list[shapely.Geometry]] = list  # to draw over it


def terrain(mapping: Mapping) -> Made:
    return as_raster(surfaces.terrain(mapping.points, mapping.each), mapping)


def surface(mapping: Mapping) -> Made:
    return as_raster(surfaces.surface(mapping.points, mapping.each), mapping)


def canopy(mapping: Mapping) -> Made:
    return as_raster(surfaces.canopy(mapping.points, mapping.each), mapping)


def as_raster(raster: Raster, mapping: Mapping, are_heights: bool = True) -> Made:
    """Heights are in metres, and are written in the input's unit."""
    unit = mapping.georeference.scales[2] if are_heights else 1.0
    return Made(lambda sheet, path, _: _write_raster(raster, unit, mapping, sheet, path), raster)


def _write_raster(
    raster: Raster, unit: float, mapping: Mapping, number: int, path: Path
) -> tuple[dict[str, Any], list[str]]:
    sheet = mapping.sheets[number]
    georeference = mapping.georeference
    columns, rows = sheet.shape

    def tiles() -> Iterator[tuple[int, int, np.ndarray]]:
        for row in range(0, rows, rasters.TILE):
            for column in range(0, columns, rasters.TILE):
                low = np.array([column, max(rows - row - rasters.TILE, 0)])
                high = np.array([min(column + rasters.TILE, columns), rows - row])
                heights = raster.read(Window(sheet.low + low, sheet.low + high, sheet.cell))
                yield row, column, heights.T[::-1] / np.float32(unit)

    cell = float(f"{sheet.cell / georeference.plan_unit:.12g}")
    top_left = (sheet.low[0] * cell, sheet.high[1] * cell)
    rasters.write_geotiff(path, (rows, columns), top_left, cell, georeference.wkt(), tiles())
    return {"resolution": cell, "columns": columns, "rows": rows}, []


def _write_layer(
    layer: Layer, mapping: Mapping, path: Path, suffix: str
) -> tuple[dict[str, Any], list[str]]:
    count = 0

    def counted() -> Iterator[Feature]:
        nonlocal count
        for feature in layer.features:
            count += 1
            yield feature

    notes = features.write_layer(
        path, suffix, layer._replace(features=counted()), mapping.georeference
    )
    return {layer.name: count}, notes


def contours(mapping: Mapping) -> Made:
    relief = surfaces.terrain(mapping.points, mapping.each)
    interval = mapping.interval * mapping.georeference.scales[2]
    traced = Contours(relief, interval, mapping.points.spool, mapping.each)

    def on_sheet(sheet: Window) -> Iterator[Feature]:
        for level, line in traced.within(sheet):
            height = float(f"{level * mapping.interval:.12g}")
            is_index = level % _INDEX_EVERY == 0
            layer = "INDEX_CONTOURS" if is_index else "CONTOURS"
            yield Feature(line, {"height": height, "index": is_index}, layer, height)

    def write(sheet: int, path: Path, suffix: str) -> tuple[dict[str, Any], list[str]]:
        fields: dict[str, type] = {"height": float, "index": bool}
        layer = Layer("contours", "LineString", fields, on_sheet(mapping.sheets[sheet]))
        facts, notes = _write_layer(layer, mapping, path, suffix)
        return facts | {"interval": mapping.interval}, notes

    extent = relief.grid.extent
    pixel = max(extent.shape) * extent.cell / 3000
    return Made(write, relief, lambda: [line.simplify(pixel) for _, line in traced.within(extent)])


def buildings(mapping: Mapping) -> Made:
    """A building is written whole, on the sheet that has points nearest to its middle."""
    found = footprints(mapping.points, mapping.each)
    georeference = mapping.georeference
    sheets = np.repeat(np.arange(len(mapping.samples)), [len(sample) for sample in mapping.samples])
    search = scipy.spatial.cKDTree(np.concatenate(mapping.samples)[:, :2], balanced_tree=False)
    by_sheet: list[list[Feature]] = [[] for _ in mapping.sheets]
    for number, (outline, *heights) in enumerate(found, 1):
        ground, eave, ridge = (
            round(float(height / georeference.scales[2]), 2) for height in heights
        )
        area = round(float(outline.area / georeference.scales[0] ** 2), 2)
        properties = {"id": number, "area": area, "ground": ground, "eave": eave, "ridge": ridge}
        feature = Feature(outline, properties, "BUILDINGS", float(np.nan_to_num(ground)))
        by_sheet[sheets[search.query(outline.point_on_surface().coords[0])[1]]].append(feature)

    def write(sheet: int, path: Path, suffix: str) -> tuple[dict[str, Any], list[str]]:
        fields: dict[str, type] = {"id": int} | dict.fromkeys(
            ("area", "ground", "eave", "ridge"), float
        )
        return _write_layer(
            Layer("buildings", "Polygon", fields, by_sheet[sheet]), mapping, path, suffix
        )

    return Made(write, None, lambda: [footprint.outline.boundary for footprint in found])
