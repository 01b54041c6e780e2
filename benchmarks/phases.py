"""Where the time goes on one thread, files aside: python phases.py [cpu|cuda]"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import TypeVar

import torch

from edgeseg.architectures import load_model
from edgeseg.columns import Attribute
from edgeseg.geometry.pyramid import Pyramid
from edgeseg.geometry.surface import NEIGHBOURS, Surface
from edgeseg.geometry.tensors import sorted_neighbours
from edgeseg.machine import reuse_freed_memory
from edgeseg.nets.layers import mixed_precision
from edgeseg.synthetic.examples import example_scan, example_tile

T = TypeVar("T")


def timed(name: str, points: torch.Tensor, work: Callable[[], T]) -> T:
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        result = work()
        if points.is_cuda:
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    print(f"| {name} | {min(seconds) / len(points) * 1e6:.2f} |")
    return result


def main(device: str = "auto") -> None:
    reuse_freed_memory()
    edges = load_model("edges", device)
    aerial = load_model("aerial", device)
    scan = (
        torch.from_numpy(example_scan(250_000 if edges.device.type == "cpu" else 2_000_000, 0.1)[0])
        .double()
        .to(edges.device)
    )
    tile = torch.from_numpy(example_tile(160, 18)[0] / aerial.settings.voxel).to(edges.device)
    print(f"| on {edges.device.type} | µs a point |\n| --- | ---: |")
    with torch.no_grad():
        timed(
            "edges: sorting and neighbour search", scan, lambda: sorted_neighbours(scan, NEIGHBOURS)
        )
        surface = timed("edges: that, with frames and features", scan, lambda: Surface.of(scan))
        pyramid = timed(
            "classes: voxels, ground estimates and features",
            tile,
            lambda: Pyramid.of(tile, tile.new_zeros(len(tile), Attribute.COUNT).float()),
        )
        with mixed_precision(edges.device):
            timed("edges: network", scan, lambda: edges.net(surface))
            timed("classes: network", tile, lambda: aerial.net(pyramid))


if __name__ == "__main__":
    main(*sys.argv[1:])
