"""Redraws the README's picture from the demo's results: python picture.py OUT.png"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from edgeseg.reporting.pictures import as_png, render
from edgeseg.reporting.viewing import coloured
from edgeseg.running.demo import run_demo

WIDTH, HEIGHT = 700, 440

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        run_demo(Path(folder), False, "auto", print)
        results = [
            coloured(Path(folder, name), 1_000_000)
            for name in ("scan_edges.ply", "tile_classes.las")
        ]
    images = [render(points, colours, WIDTH, HEIGHT) for points, colours, _ in results]
    rows = max(map(len, images))
    images = [
        np.pad(
            image,
            (((rows - len(image)) // 2, (rows - len(image) + 1) // 2), (0, 0), (0, 0)),
            constant_values=255,
        )
        for image in images
    ]
    Path(sys.argv[1]).write_bytes(
        as_png(np.hstack(images), {"edge": results[0][2]["edge"]} | results[1][2])
    )
