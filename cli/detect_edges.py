"""edgeseg detect-edges"""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated

import typer

from . import options as o

LinesName = StrEnum("LinesName", "dxf obj geojson")
EXAMPLES = o.examples(
    "detect-edges scan.ply",
    "detect-edges part.xyz --lines dxf --report",
    "detect-edges scans/ -o results/ --skip-existing",
)


def detect_edges(
    inputs: o.Inputs,
    output: o.Output = None,
    model: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="A shipped model, or one that you trained.")
    ] = "edges",
    width: o.Width = 1.5,
    lines: Annotated[
        LinesName | None, typer.Option(help="Also trace the edges as 3-D polylines.")
    ] = None,
    borders: Annotated[
        bool, typer.Option("--borders", help="Also mark open borders, such as a roof's outline.")
    ] = False,
    format: o.Format = None,
    overwrite: o.Overwrite = False,
    skip_existing: o.SkipExisting = False,
    keep_colors: o.KeepColours = False,
    minimal: o.Minimal = False,
    report: o.Report = False,
    json: o.Json = False,
    mosaic: o.Mosaic = False,
    chunk_points: o.ChunkPoints = None,
    device: o.Device = o.DeviceName.auto,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    quiet: o.Quiet = False,
) -> None:
    """Find the sharp edges of a scan, in any pose, unit and density."""
    from edgeseg.io.model_file import reference
    from edgeseg.running.jobs.edge_jobs import EdgeJob

    from .marking import run

    job = EdgeJob(reference(model), width, borders, lines is not None, device.value)
    run(
        job,
        inputs,
        output=output,
        format=format,
        overwrite=overwrite,
        skip_existing=skip_existing,
        keep_colors=keep_colors,
        minimal=minimal,
        report=report,
        json=json,
        mosaic=mosaic,
        chunk_points=chunk_points,
        jobs=jobs,
        scheduler=scheduler,
        quiet=quiet,
        lines=lines,
    )
