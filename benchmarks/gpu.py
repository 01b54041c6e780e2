"""A short training of each default network on CUDA, and then their speeds, files aside."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

import numpy as np
from common import print_table, run

import edgeseg
from edgeseg.synthetic.examples import example_part, example_scan, example_tile

COPIES = 8  # of a cloud of about a million points


def train(folder: Path, device: str) -> None:
    points, fields = example_tile()
    edgeseg.write(folder / "tile.las", points, overwrite=False, **fields)
    part = example_part()
    triangles = np.arange(3 * len(part.corners)).reshape(-1, 3)
    np.savez(folder / "part.npz", vertices=part.corners.reshape(-1, 3), triangles=triangles)
    rows = []
    for task, data in (("edges", "part.npz"), ("segment", "tile.las")):
        options = ["--task", task, "--minutes", 0.5, "--device", device]
        result = run("train", folder / data, *options, "-o", folder / f"{task}.safetensors")
        rows.append([task, result["steps"], result["before"]["score"], result["after"]["score"]])
    print_table(["trained for 30 s", "steps", "score before", "after"], rows)


def time_both(device: str) -> None:
    rows = []
    for function, points in (
        (edgeseg.detect_edges, example_scan(1_000_000, 0.1)[0]),
        (edgeseg.segment, example_tile(200, 18)[0]),
    ):
        step = np.ptp(points, axis=0) * [1.05, 0, 0]
        points = np.concatenate([points + copy * step for copy in range(COPIES)])
        function(points[: len(points) // 4], device=device)  # loads the model and the kernels
        start = time.perf_counter()
        function(points, device=device)
        rows.append(
            [function.__name__, len(points), len(points) / (time.perf_counter() - start) / 1e6]
        )
    print_table(["", "points", "million points/s"], rows, digits=2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        train(Path(work), "cuda")
    time_both("cuda")
