"""Redraws the README's picture from the demo's results, and maps.png beside it:
python picture.py OUT.png
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

import edgeseg
from edgeseg.io.rasters import read_thinned
from edgeseg.reporting.hillshade import hillshade
from edgeseg.reporting.pictures import as_png, render, render_curves
from edgeseg.reporting.viewing import coloured, read_drawing
from edgeseg.running.demo import run_demo

WIDTH = 560
HEIGHT = 380


def draw_maps(tile: Path, picture: Path) -> None:
    figure = Figure(figsize=(12, 6), layout="constrained")
    panels = figure.subplots(1, 2)
    for axes, product in zip(panels, ("dtm", "dsm"), strict=True):
        edgeseg.extract(product, tile, raster := tile.with_name(f"{product}.tif"))
        heights, cell = read_thinned(raster, 2000)
        with rasterio.open(raster) as file:
            west, south, east, north = file.bounds
        axes.imshow(hillshade(heights, cell), extent=(west, east, south, north))
        axes.set_axis_off()
    for product, colour, width in (("contours", "#7a1f00", 0.5), ("buildings", "#0050c0", 1.2)):
        edgeseg.extract(product, tile, drawing := tile.with_name(f"{product}.dxf"))
        for lines in read_drawing(drawing)[0].values():
            paths = [line[:, :2] for line in lines]
            panels[0].add_collection(LineCollection(paths, colors=colour, linewidths=width))
    figure.savefig(picture, dpi=80, metadata={"Software": None})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        run_demo(Path(folder), False, "auto", print)
        part, tile = (
            coloured(Path(folder, name), 1_000_000)
            for name in ("scan_edges.ply", "tile_classes.las")
        )
        draw_maps(Path(folder, "tile_classes.las"), Path(sys.argv[1]).with_name("maps.png"))
        curves, layers = read_drawing(Path(folder, "scan_edges.dxf"))
    images = [
        render(part[0], part[1], WIDTH, HEIGHT),
        render_curves(curves, layers, 30, 35, WIDTH, HEIGHT),
        render(tile[0], tile[1], WIDTH, HEIGHT),
    ]
    rows = max(map(len, images))
    images = [
        np.pad(
            image,
            (((rows - len(image)) // 2, (rows - len(image) + 1) // 2), (0, 0), (0, 0)),
            constant_values=255,
        )
        for image in images
    ]
    legend = {f"{name.lower()} edge": colour for name, colour in layers.items()} | tile[2]
    Path(sys.argv[1]).write_bytes(as_png(np.hstack(images), legend))
