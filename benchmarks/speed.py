"""Time and memory of edgeseg beside pgeof, Open3D and PDAL, as whole processes. Run it on a quiet
machine.

Prints a Markdown table. A peer that is not installed is left out.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

EDGESEG = [sys.executable, "-m", "edgeseg"]
COMMANDS = {
    ".ply": ["label", "detect-edges", "detect-edges --lines dxf", "detect-edges --borders"],
    ".xyz": ["label"],
    ".las": ["segment"],
    ".laz": ["segment"],
}


@dataclass
class Run:
    name: str
    points: int
    seconds: float
    gibibytes: float


def generate(path: Path, count: int, shuffled: bool) -> None:
    """Copies of one generated scan or town of about a million points, side by side."""
    import numpy as np

    from edgeseg import write
    from edgeseg.synthetic.examples import example_scan, example_tile

    is_tile = path.suffix == ".laz"
    points, fields = example_tile(200, 18) if is_tile else (example_scan(1_000_000, 0.1)[0], {})
    order = np.lexsort((points[:, 0], (points[:, 1] * 4).round()))  # in scan lines
    points, low, size = points[order], points.min(0), np.ptp(points, axis=0)
    copies = -(-count // len(points))
    parts = []
    for cell in (divmod(index, int(np.ceil(copies**0.5))) for index in range(copies)):
        part = points.copy()
        for axis, step in enumerate(cell):  # mirrored, so that the land is continuous
            along = part[:, axis] - low[axis]
            part[:, axis] = (
                low[axis]
                + (size[axis] - along if step % 2 else along)
                + step * size[axis] * (1 if is_tile else 1.2)
            )
        parts.append(part if path.suffix == ".ply" else part.round(4 - is_tile))
    rows = np.random.default_rng(0).permutation(count) if shuffled else np.arange(count)
    write(
        path,
        np.concatenate(parts)[rows],
        overwrite=True,
        **{name: np.tile(values[order], copies)[rows] for name, values in fields.items()},
    )


def count_points(path: Path) -> int:
    from edgeseg.io.formats import open_source

    return open_source(path).count


def commands(source: Path, result: Path, peers: bool, device: str) -> dict[str, list[str]]:
    files = [str(source), str(result)]
    raster = str(result.with_suffix(".tif"))
    ours = COMMANDS[source.suffix.lower()]
    found = {
        f"edgeseg {name}": [*EDGESEG, *name.split(), files[0], "-o", files[1], "--overwrite"]
        + ([] if name == "label" else ["--device", device])
        for name in ours
    }
    if peers and ours == ["segment"] and shutil.which("pdal"):
        found["PDAL smrf"] = [
            "pdal",
            "translate",
            *files,
            "smrf",
            "--writers.las.forward=all",
            "--writers.las.extra_dims=all",
        ]
    for peer in ("pgeof", "Open3D") if peers and source.suffix == ".ply" else ():
        if importlib.util.find_spec(peer.lower()):
            found[peer] = [
                sys.executable,
                str(Path(__file__).with_name("peers.py")),
                peer.lower(),
                *files,
            ]
    if source.suffix in (".las", ".laz"):
        found["edgeseg extract dtm"] = [
            *EDGESEG,
            "extract",
            "dtm",
            files[0],
            "-o",
            raster,
            "--resolution=0.5",
        ]
        if peers and shutil.which("pdal"):
            found["PDAL delaunay, faceraster"] = _pdal_terrain(source, raster)
    return found


def _pdal_terrain(source: Path, raster: str) -> list[str]:
    stages = [
        str(source),
        {"type": "filters.range", "limits": "Classification[2:2]"},
        {"type": "filters.delaunay"},
        {"type": "filters.faceraster", "resolution": 0.5},
        {"type": "writers.raster", "filename": raster, "data_type": "float32"},
    ]
    pipeline = Path(raster).with_suffix(".json")
    pipeline.write_text(json.dumps(stages))
    return ["pdal", "pipeline", str(pipeline)]


def measure(command: list[str], result: Path) -> tuple[float, float]:
    """Seconds and peak GiB. Each command is a single process."""
    for output in (result, result.with_suffix(".tif")):
        output.unlink(missing_ok=True)
    with tempfile.TemporaryFile() as messages:
        start = time.perf_counter()
        _, status, usage = os.wait4(
            subprocess.Popen(command, stdout=messages, stderr=messages).pid, 0
        )
        if status:
            messages.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{messages.read().decode(errors='replace')}")
    return time.perf_counter() - start, usage.ru_maxrss / 2 ** (
        30 if sys.platform == "darwin" else 20
    )


def plot(runs: list[Run], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9.5, 3.8), layout="constrained")
    for axes, key, title in zip(
        figure.subplots(1, 2),
        ("seconds", "gibibytes"),
        ("time (s)", "peak memory (GiB)"),
        strict=True,
    ):
        for name in dict.fromkeys(run.name for run in runs):
            own = [run for run in runs if run.name == name]
            axes.loglog(
                [run.points for run in own],
                [getattr(run, key) for run in own],
                "o-" if "edgeseg" in name else "s:",
                label=name,
            )
        axes.set(xlabel="points", title=title)
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=90, metadata={"Software": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        help="your own PLY, XYZ, LAS or LAZ files, in place of generated ones",
    )
    parser.add_argument(
        "--points", nargs="+", type=float, default=[1e6, 4e6], help="sizes of the generated files"
    )
    parser.add_argument(
        "--peers-up-to",
        type=float,
        default=2e7,
        help="points; the peers hold the whole cloud in memory",
    )
    parser.add_argument(
        "--shuffled", action="store_true", help="generate the points in random order"
    )
    parser.add_argument("--only", default="", help="a pattern for the names of the commands")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--runs", type=int, default=2, help="the fastest counts")
    parser.add_argument("--plot", type=Path, help="a PNG of time and memory against size")
    options = parser.parse_args()
    runs = []
    print("| command | file | points | seconds | points/s | GiB |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as work:
        generated = [
            (Path(work, f"in{suffix}"), int(size))
            for suffix in (".ply", ".xyz", ".laz")
            for size in options.points
        ]
        for source, size in [(path, 0) for path in options.files] or generated:
            # A child's peak memory starts at its parent's.
            with ProcessPoolExecutor(1, get_context("spawn")) as apart:
                if size:
                    apart.submit(generate, source, size, options.shuffled).result()
                size = apart.submit(count_points, source).result()
            result = Path(work, f"out{source.suffix}")
            for name, command in commands(
                source, result, size <= options.peers_up_to, options.device
            ).items():
                if not re.search(options.only, name):
                    continue
                runs.append(
                    run := Run(
                        f"{name} {source.suffix}",
                        size,
                        *min(measure(command, result) for _ in range(options.runs)),
                    )
                )
                print(
                    f"| {name} | {source.suffix} | {size:,} | {run.seconds:.1f} | "
                    f"{size / run.seconds / 1e3:,.0f}k | {run.gibibytes:.2f} |",
                    flush=True,
                )
    if options.plot:
        plot(runs, options.plot)


if __name__ == "__main__":
    main()
