"""Looking at a file: in a window, or as a picture."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import numpy as np
from matplotlib import colormaps

from ..classes import AERIAL, ASPRS_NAMES, PALETTE, S3DIS, STREET, palette
from ..cloud import COLOURS, name_for
from ..edges.found import EDGE_COLOURS
from ..errors import EdgesegError
from ..io.atomic import whole_or_nothing
from ..io.formats import open_source
from ..io.open3d_loader import import_open3d
from ..semantic.schemes import scheme_in
from .hillshade import LONGEST_SIDE, hillshade
from .pictures import as_png, render, render_curves, to_bytes
from .preview import Preview

_RASTERS = (".tif", ".tiff")
_LAYER_COLOURS = {"CONCAVE": (0, 140, 100), "BORDERS": EDGE_COLOURS[2]}


def draw(path: Path, picture: Path, turn: float = 30, tilt: float = 35) -> None:
    legend: dict[str, np.ndarray] = {}
    if path.suffix.lower() in _RASTERS:
        image = shaded(path)
    elif path.suffix.lower() == ".dxf":
        curves, legend = read_drawing(path)
        image = render_curves(curves, legend, turn, tilt)
    else:
        points, colours, legend = coloured(path, 1_500_000)
        image = render(points, colours, turn=turn, tilt=tilt)
    with whole_or_nothing(picture) as draft:
        draft.write_bytes(as_png(image, legend))


def shaded(path: Path) -> np.ndarray:
    """A GeoTIFF's hillshade, as an image."""
    from ..io.rasters import read_thinned

    heights, cell = read_thinned(path, LONGEST_SIDE)
    zoom = LONGEST_SIDE // max(heights.shape)
    return (255 * hillshade(heights, cell)).astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1)


def read_drawing(path: Path) -> tuple[dict[str, list[np.ndarray]], dict[str, np.ndarray]]:
    """A DXF's curves as polylines, and a colour, for each layer."""
    import ezdxf.filemanagement
    from ezdxf.lldxf.const import DXFError
    from ezdxf.path import make_path

    curves: dict[str, list[np.ndarray]] = {}
    try:
        for entity in (
            ezdxf.filemanagement.readfile(path)
            .modelspace()
            .query("LINE ARC CIRCLE ELLIPSE SPLINE POLYLINE LWPOLYLINE")
        ):
            points = np.array([vertex.xyz for vertex in make_path(entity).approximate(12)])
            if len(points) > 1:
                curves.setdefault(entity.dxf.layer, []).append(points)
    except (OSError, DXFError, ValueError, TypeError, StopIteration) as error:
        raise EdgesegError(f"{path} cannot be read as DXF ({error}).") from error
    if not curves:
        raise EdgesegError(f"{path} has no curves to show.")
    return curves, {
        layer: np.array(_LAYER_COLOURS.get(layer.rpartition("_")[2], EDGE_COLOURS[1]))
        for layer in curves
    }


def show(path: Path) -> None:
    if path.suffix.lower() in _RASTERS:
        image = shaded(path)
        rows, columns = np.indices(image.shape[:2]).reshape(2, -1)
        points = np.c_[columns, -rows, np.zeros(len(rows))]
        colours = image.reshape(-1, 3)
    elif path.suffix.lower() == ".dxf":
        curves, legend = read_drawing(path)
        segments = [
            np.concatenate([np.stack([line[:-1], line[1:]], 1) for line in lines])
            for lines in curves.values()
        ]
        points = np.concatenate(segments).reshape(-1, 3)
        colours = np.repeat(list(legend.values()), [len(some) for some in segments], axis=0)
    else:
        points, colours, _ = coloured(path, 4_000_000)
    no_window = EdgesegError(
        f"no window can be opened here. Draw a picture instead: edgeseg view {path} -o picture.png"
    )
    if sys.platform == "linux" and not (
        os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    ):
        raise no_window
    open3d = import_open3d()
    centred = open3d.utility.Vector3dVector(points - points.mean(0))  # the viewer works in float32
    if path.suffix.lower() == ".dxf":
        cloud = open3d.geometry.LineSet(
            centred, open3d.utility.Vector2iVector(np.arange(len(points)).reshape(-1, 2))
        )
    else:
        cloud = open3d.geometry.PointCloud(centred)
    cloud.colors = open3d.utility.Vector3dVector(colours / 255)
    window = open3d.visualization.Visualizer()
    if not window.create_window(f"edgeseg: {path.name}"):
        raise no_window
    window.add_geometry(cloud)
    window.get_render_option().point_size = 2
    window.run()
    window.destroy_window()


def coloured(path: Path, most: int) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Thinned points, their colours and a legend. Colours are those of a result if the file holds
    one, or else its own, or those of its classes, or of height.
    """
    source = open_source(path)
    preview = Preview(most)
    own = [
        name
        for colour in COLOURS
        if (name := name_for(colour, source.types)) and source.types[name].kind in "iuf"
    ]
    edges = "edge" in source.types and "classification" not in source.written
    place = source.georeference
    for index, cloud in enumerate(source.batches()):
        place = place if index else place.about(np.nan_to_num(cloud.points[0]))
        codes = (
            (cloud.fields["edge"] > 0) + 2 * (cloud.fields.get("border", 0) > 0)
            if edges
            else cloud.codes()
        )
        codes = np.zeros(len(cloud), np.uint8) if codes is None else codes.clip(0, 255)
        preview.add(
            place.to_metres(cloud.points),
            codes,
            np.ones(len(cloud)),
            [cloud.fields[name] for name in own],
        )
    rows = preview.rows
    if not len(rows):
        raise source.error("has no points to show.")
    present, first = np.unique(rows["code"], return_index=True)
    if edges:
        colours = EDGE_COLOURS[rows["code"].clip(max=2)]
        names = {0: "not edge", 1: "edge", 2: "border"}
    elif "classification" not in source.written and rows["colour"].any():
        return rows["point"], to_bytes(rows["colour"]), {}
    elif "classification" in source.written or len(present) > 1:
        room = scheme_in(source) == "s3dis"
        table = (
            np.array([list(bytes.fromhex(PALETTE[code % len(PALETTE)][1:])) for code in range(256)])
            if room
            else palette([*AERIAL, *STREET])
        )
        colours = to_bytes(rows["colour"]) if "red" in source.written else table[rows["code"]]
        names = {
            code: f"{code} {name}"
            for code, name in (dict(enumerate(S3DIS)) if room else ASPRS_NAMES).items()
        }
        # Another model's classes.
        names = names if room or (table[present] == colours[first]).all() else {}
    else:
        low, high = np.percentile(rows["point"][:, 2], [1, 99])
        return (
            rows["point"],
            colormaps["viridis"]((rows["point"][:, 2] - low) / (high - low or 1), bytes=True)[
                :, :3
            ],
            {},
        )
    return (
        rows["point"],
        colours,
        {
            names.get(code, f"class {code}"): colours[row]
            for code, row in zip(present.tolist()[:24], first, strict=False)
        },
    )
