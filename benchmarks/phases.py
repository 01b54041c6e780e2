"""Where the time goes on one thread, files aside: python phases.py [cpu|cuda]"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from edgeseg.architectures import load_model
from edgeseg.columns import Attribute
from edgeseg.geometry.density_cap import capped
from edgeseg.geometry.knn import nearest
from edgeseg.geometry.pyramid import Pyramid
from edgeseg.geometry.spacing import NEIGHBOURS
from edgeseg.geometry.surface import Surface
from edgeseg.geometry.tree import build_tree
from edgeseg.machine import reuse_freed_memory
from edgeseg.synthetic.examples import example_scan, example_tile

T = TypeVar("T")


def timed(name: str, count: int, work: Callable[[], T]) -> T:
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    print(f"| {name} | {min(seconds) / count * 1e6:.2f} |")
    return result


def main(device: str = "auto") -> None:
    reuse_freed_memory()
    edges = load_model("edges", device)
    aerial = load_model("aerial", device)
    scan = example_scan(250_000, 0.1)[0].astype(float)
    tile = example_tile(160, 18)[0] / aerial.settings.voxel
    attributes = np.zeros((len(tile), Attribute.COUNT), np.float32)

    def make_pyramid() -> Pyramid:
        return Pyramid.of(*capped(tile, attributes, aerial.settings.cap)[1:])

    print(f"| with the network on {edges.device} | µs a point |\n| --- | ---: |")
    timed(
        "edges: sorting and neighbour search",
        len(scan),
        lambda: nearest(build_tree(scan), NEIGHBOURS),
    )
    surface = timed(
        "edges: that, with frames and features",
        len(scan),
        lambda: Surface.of(scan),
    )
    pyramid = timed("classes: voxels, ground estimates and features", len(tile), make_pyramid)
    timed("edges: network", len(scan), lambda: edges.net.predict(surface, True, False))
    timed("classes: network", len(tile), lambda: aerial.net.predict(pyramid))


if __name__ == "__main__":
    main(*sys.argv[1:])
