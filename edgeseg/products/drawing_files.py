"""Writing entities as DXF, OBJ, GeoJSON or GeoPackage, and as a table. They come in metres, and
leave in the input's coordinates.
"""

from __future__ import annotations

import csv
import math
import re
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import shapely

from ..edges.entities import Arc, Entity, Line, Polyline, Round
from ..io.features import Feature, Layer, new_dxf, set_extents, write_layer
from ..io.georeference import Georeference
from ..io.source import mark
from .table import DRAWING_FORMATS

_DXF_COLOURS = {"CONVEX": 1, "CONCAVE": 3, "BORDERS": 5}
_COLUMNS = [
    "id", "kind", "layer", "length", "diameter", "angle", "convex", "rounding", "residual",
    *(f"{name}_{axis}" for name in ("centre", "axis", "start", "end") for axis in "xyz"),
]  # fmt: skip
_FIELDS: dict[str, type] = {
    "id": int, "kind": str, "layer": str, "length": float, "diameter": float, "angle": float,
    "convex": bool, "rounding": float, "residual": float, "class": str, "closed": bool,
}  # fmt: skip
TABLE_HEADER = ",".join(_COLUMNS).encode()


def layer_of(entity: Entity) -> str:
    measures = entity.measures
    side = "BORDERS" if measures.border else "CONVEX" if measures.convex else "CONCAVE"
    prefix = re.sub(r"\W+", "_", measures.class_name or "", flags=re.ASCII).upper()
    return f"{prefix}_{side}" if prefix else side


def write_drawing(
    path: Path, suffix: str, entities: list[Entity], georeference: Georeference
) -> list[str]:
    """Returns notes for the user."""
    return resolve_name(DRAWING_FORMATS[suffix.lower()])(path, entities, georeference)


def table_rows(entities: list[Entity], georeference: Georeference) -> list[dict[str, Any]]:
    """Lengths are in the horizontal unit, and None stands for what an entity lacks."""
    unit = georeference.scales[0]
    rows = []
    for number, entity in enumerate(entities, 1):
        measures = entity.measures
        middle = (
            entity.centre
            if isinstance(entity, Round)
            else entity.at(np.array([entity.length / 2]))[0]
        )
        centre, start, end = georeference.from_metres(np.array([middle, *entity.ends])).tolist()
        axis = (
            entity.axis
            if isinstance(entity, Round)
            else entity.direction
            if isinstance(entity, Line)
            else np.full(3, np.nan)
        )
        values = [
            number,
            entity.kind,
            layer_of(entity),
            entity.length / unit,
            2 * entity.radius / unit if isinstance(entity, Round) else None,
            measures.angle,
            None if measures.border else measures.convex,
            measures.rounding / unit,
            measures.residual / unit,
            *centre,
            *axis.tolist(),
            *start,
            *end,
        ]
        rows.append({name: _cell(value) for name, value in zip(_COLUMNS, values, strict=True)})
    return rows


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return None if math.isnan(value) else float(f"{value:.12g}")
    return value


def write_table(path: Path, entities: list[Entity], georeference: Georeference) -> None:
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, _COLUMNS)
        writer.writeheader()
        writer.writerows(table_rows(entities, georeference))


def write_dxf(path: Path, entities: list[Entity], georeference: Georeference) -> list[str]:
    drawing = new_dxf(georeference)
    space = drawing.modelspace()
    for layer in dict.fromkeys(map(layer_of, entities)):
        drawing.layers.add(layer, color=_DXF_COLOURS[layer.rpartition("_")[2]])
    keeps_shapes = not georeference.degrees and np.ptp(georeference.scales) == 0
    for entity in entities:
        if keeps_shapes:
            entity = entity.scaled(1 / georeference.scales[0])
        elif isinstance(entity, Line):
            entity = entity.between(*georeference.from_metres(entity.ends))
        else:  # in these coordinates, a circle is none
            entity = Polyline(entity.measures, georeference.from_metres(entity.path))
        _add_to_dxf(space, entity)
    if entities:
        points = np.concatenate([entity.path for entity in entities])
        set_extents(drawing, georeference.from_metres(points))
    drawing.saveas(path)
    return []


def _add_to_dxf(space: Any, entity: Entity) -> None:
    from ezdxf.math import OCS

    attributes: dict[str, Any] = {"layer": layer_of(entity)}
    if isinstance(entity, Line):
        space.add_line(entity.start.tolist(), entity.end.tolist(), attributes)
    elif isinstance(entity, Round):
        plane = OCS(entity.axis.tolist())  # DXF gives these in the coordinates of their own plane
        attributes["extrusion"] = entity.axis.tolist()
        centre = plane.from_wcs(entity.centre.tolist())
        if isinstance(entity, Arc):
            start, end = (
                plane.from_wcs((point - entity.centre).tolist()).angle_deg for point in entity.ends
            )
            space.add_arc(centre, entity.radius, start % 360, end % 360, dxfattribs=attributes)
        else:
            space.add_circle(centre, entity.radius, attributes)
    else:
        points = entity.path[: -1 if entity.closed else None].tolist()
        space.add_polyline3d(points, close=entity.closed, dxfattribs=attributes)


def _group_of(entity: Entity) -> str:
    return "borders" if entity.measures.border else "edges"


def write_obj(path: Path, entities: list[Entity], georeference: Georeference) -> list[str]:
    """Lines that meet share a vertex."""
    numbers: dict[tuple[float, ...], int] = {}
    groups: dict[str, list[str]] = {"edges": []}
    for entity in entities:
        vertices = map(tuple, georeference.from_metres(entity.path).tolist())
        line = " ".join(str(numbers.setdefault(vertex, len(numbers) + 1)) for vertex in vertices)
        groups.setdefault(_group_of(entity), []).append(f"l {line}")
    rows = [f"# {mark(groups)}", *("v {!r} {!r} {!r}".format(*vertex) for vertex in numbers)]
    for name, lines in groups.items():
        rows += [f"g {name}", *lines]
    path.write_text("\n".join([*rows, ""]))
    return []


def _write_features(
    suffix: str, path: Path, entities: list[Entity], georeference: Georeference
) -> list[str]:
    def feature(entity: Entity, row: dict[str, Any]) -> Feature:
        layer = layer_of(entity) if suffix == ".gpkg" else _group_of(entity)
        own = row | {"layer": layer, "class": entity.measures.class_name, "closed": entity.closed}
        return Feature(shapely.LineString(entity.path), {name: own[name] for name in _FIELDS})

    features = map(feature, entities, table_rows(entities, georeference))
    return write_layer(
        path, suffix, Layer("curves", "LineString Z", _FIELDS, features), georeference
    )


write_geojson = partial(_write_features, ".geojson")
write_geopackage = partial(_write_features, ".gpkg")
