"""Redraws the README's picture from the demo's results: python picture.py OUT.png"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from edgeseg.reporting.pictures import as_png, render, render_curves
from edgeseg.reporting.viewing import coloured, read_drawing
from edgeseg.running.demo import run_demo

WIDTH, HEIGHT = 560, 380

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        run_demo(Path(folder), False, "auto", print)
        part, tile = (
            coloured(Path(folder, name), 1_000_000)
            for name in ("scan_edges.ply", "tile_classes.las")
        )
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
