"""Writing polylines as DXF, OBJ or GeoJSON."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

from .atomic import whole_or_nothing
from .georeference import Georeference
from .source import mark

Layers = dict[str, list[np.ndarray]]  # polylines by the name of their layer, in metres
_DXF_COLOURS = {"edges": 1, "borders": 5}
_DXF_UNITS = {"m": 6, "cm": 5, "mm": 4, "ft": 2, "us-ft": 21}


def write_curves(path: Path, layers: Layers, georeference: Georeference) -> list[str]:
    """In the input's coordinates; GeoJSON in WGS 84, as its standard asks. Returns notes for the
    user.
    """
    to_world = path.suffix == ".geojson" and georeference.crs is not None
    convert = georeference.to_wgs84 if to_world else georeference.from_metres
    placed = {}
    for name, lines in layers.items():
        placed[name] = (
            np.split(convert(np.concatenate(lines)), np.cumsum([len(line) for line in lines])[:-1])
            if lines
            else []
        )
    with whole_or_nothing(path) as draft:
        if path.suffix == ".dxf":
            _write_dxf(draft, placed, georeference)
        else:
            draft.write_text(_as_obj(placed) if path.suffix == ".obj" else _as_geojson(placed))
    local = path.suffix == ".geojson" and not to_world
    return [
        "it has no CRS, so the GeoJSON holds its own coordinates rather than longitude and latitude"
    ] * local


def is_closed(line: np.ndarray) -> bool:
    return len(line) > 2 and bool((line[0] == line[-1]).all())


def _write_dxf(path: Path, layers: Layers, georeference: Georeference) -> None:
    import ezdxf.filemanagement

    units = _DXF_UNITS.get(georeference.describe(), 0) if georeference.horizontal else 0
    drawing = ezdxf.filemanagement.new(units=units)
    drawing.header.custom_vars.append("Origin", mark(layers))
    for name, lines in layers.items():
        drawing.layers.add(name.upper(), color=_DXF_COLOURS[name])
        for line in lines:
            closed = is_closed(line)
            drawing.modelspace().add_polyline3d(
                line[: -1 if closed else None].tolist(),
                close=closed,
                dxfattribs={"layer": name.upper()},
            )
    drawing.saveas(path)


def _as_obj(layers: Layers) -> str:
    """Lines that meet share a vertex."""
    numbers: dict[tuple[float, ...], int] = {}
    elements = []
    for name, lines in layers.items():
        elements.append(f"g {name}")
        elements += [
            "l "
            + " ".join(
                str(numbers.setdefault(tuple(vertex), len(numbers) + 1)) for vertex in line.tolist()
            )
            for line in lines
        ]
    return "\n".join(
        [
            f"# {mark(layers)}",
            *("v {!r} {!r} {!r}".format(*vertex) for vertex in numbers),
            *elements,
            "",
        ]
    )


def _as_geojson(layers: Layers) -> str:
    features = [
        {
            "type": "Feature",
            "properties": {"layer": name, "closed": is_closed(line)},
            "geometry": {"type": "LineString", "coordinates": line.tolist()},
        }
        for name, lines in layers.items()
        for line in lines
    ]
    return json.dumps(
        {"type": "FeatureCollection", "generator": mark(layers), "features": features}
    )
