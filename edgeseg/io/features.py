"""Map features as GeoJSON, GeoPackage or DXF. They come in metres, and leave in the coordinates of
the input.
"""

from __future__ import annotations

import importlib.util
import json
import math
import tempfile
import warnings
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from ..errors import UsageError
from .georeference import Georeference
from .source import mark

_DXF_UNITS = {"in": 1, "ft": 2, "mm": 4, "cm": 5, "m": 6, "us-ft": 21}
_AT_ONCE = 2000  # features


class Feature(NamedTuple):
    geometry: shapely.Geometry
    properties: dict[str, Any]  # None or NaN for what is unknown
    dxf_layer: str = "0"
    elevation: float = 0.0  # in the file's unit, at which DXF draws it


class Layer(NamedTuple):
    name: str
    geometry: str  # such as "Polygon" or "LineString Z"
    fields: dict[str, type]
    features: Iterable[Feature]


def check_writable(suffix: str) -> None:
    if suffix.lower() == ".gpkg" and not importlib.util.find_spec("pyogrio"):
        raise UsageError('GeoPackage needs an extra: pip install "edgeseg[gpkg]"')


def write_layer(path: Path, suffix: str, layer: Layer, georeference: Georeference) -> list[str]:
    """Returns notes for the user."""
    return WRITERS[suffix.lower()](path, layer, georeference)


def new_dxf(georeference: Georeference) -> Any:
    import ezdxf.filemanagement

    units = _DXF_UNITS.get(georeference.describe(), 0) if georeference.horizontal else 0
    drawing = ezdxf.filemanagement.new(units=units)
    drawing.header.custom_vars.append("Origin", mark(["curves"]))
    return drawing


def set_extents(drawing: Any, points: np.ndarray) -> None:
    low = points.min(0)
    high = points.max(0)
    drawing.modelspace().reset_extents(low.tolist(), high.tolist())
    drawing.header["$EXTMIN"] = low.tolist()
    drawing.header["$EXTMAX"] = high.tolist()
    height = 1.1 * max((high - low)[:2].max(), 1e-9)
    drawing.set_modelspace_vport(height, ((low + high) / 2)[:2].tolist())


def _converted(features: list[Feature], convert: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    geometries = np.array([feature.geometry for feature in features], object)
    if shapely.has_z(geometries).any():
        return shapely.transform(geometries, convert, include_z=True)
    return shapely.transform(geometries, lambda xy: convert(np.c_[xy, np.zeros(len(xy))])[:, :2])


def _batches(features: Iterable[Feature]) -> Iterable[list[Feature]]:
    features = iter(features)
    return iter(lambda: list(islice(features, _AT_ONCE)), [])


def _write_geojson(path: Path, layer: Layer, georeference: Georeference) -> list[str]:
    """In WGS 84, as its standard asks, if the input has a CRS."""
    convert = georeference.to_wgs84 if georeference.crs else georeference.from_metres
    head = {"type": "FeatureCollection", "generator": mark([layer.name])}
    notes = []
    if not georeference.crs:
        notes.append("it has no CRS, so the GeoJSON holds its own coordinates, not degrees")
    elif layer.geometry.endswith("Z"):
        notes.append(
            "the GeoJSON has the input's heights in metres, not heights over the ellipsoid"
        )
        head["heights"] = "metres over the vertical datum of the input"
    with open(path, "w") as file:
        file.write(json.dumps(head)[:-1] + ', "features": [')
        separator = "\n"
        for batch in _batches(layer.features):
            shapes = shapely.to_geojson(shapely.orient_polygons(_converted(batch, convert)))
            for feature, shape in zip(batch, shapes, strict=True):
                known = {
                    name: None if isinstance(value, float) and math.isnan(value) else value
                    for name, value in feature.properties.items()
                }
                row = (
                    f'{{"type": "Feature", "properties": {json.dumps(known)}, "geometry": {shape}}}'
                )
                file.write(separator + row)
                separator = ",\n"
        file.write("\n]}\n")
    return notes


def _write_geopackage(path: Path, layer: Layer, georeference: Georeference) -> list[str]:
    from pyogrio.raw import write

    def add(batch: list[Feature], append: bool) -> None:
        columns = [[feature.properties[name] for feature in batch] for name in layer.fields]
        kinds = [object if kind is str else kind for kind in layer.fields.values()]
        write(
            str(named),
            shapely.to_wkb(_converted(batch, georeference.from_metres)),
            [np.array(column, kind) for column, kind in zip(columns, kinds, strict=True)],
            list(layer.fields),
            [np.array([value is None for value in column], bool) for column in columns],
            layer=layer.name,
            driver="GPKG",
            geometry_type=layer.geometry,
            crs=georeference.wkt(),
            append=append,
            layer_options=None if append else {"DESCRIPTION": mark([layer.name])},
        )

    with (
        tempfile.TemporaryDirectory(prefix=".edgeseg-", dir=path.parent) as folder,
        warnings.catch_warnings(action="ignore"),  # of a missing CRS
    ):
        named = Path(folder, "layer.gpkg")  # GDAL complains of any other ending
        batches = iter(_batches(layer.features))
        add(next(batches, []), append=False)
        for batch in batches:
            add(batch, append=True)
        named.replace(path)
    return []


def _write_dxf(path: Path, layer: Layer, georeference: Georeference) -> list[str]:
    """Level polylines."""
    drawing = new_dxf(georeference)
    corners = []
    for batch in _batches(layer.features):
        for feature, shape in zip(batch, _converted(batch, georeference.from_metres), strict=True):
            if feature.dxf_layer not in drawing.layers:
                drawing.layers.add(feature.dxf_layer, color=len(drawing.layers))
            attributes = {"layer": feature.dxf_layer, "elevation": feature.elevation}
            for line in shapely.get_rings(shape) if layer.geometry == "Polygon" else [shape]:
                places = shapely.get_coordinates(line)[: -1 if line.is_closed else None]
                polyline = drawing.modelspace().add_lwpolyline(
                    [], close=line.is_closed, dxfattribs=attributes
                )
                polyline.lwpoints.set(np.c_[places, np.zeros((len(places), 3))])
            corners += [
                (*shape.bounds[:2], feature.elevation),
                (*shape.bounds[2:], feature.elevation),
            ]
    if corners:
        set_extents(drawing, np.array(corners))
    drawing.saveas(path)
    return []


WRITERS: dict[str, Callable[[Path, Layer, Georeference], list[str]]] = {
    ".gpkg": _write_geopackage,
    ".geojson": _write_geojson,
    ".dxf": _write_dxf,
}
