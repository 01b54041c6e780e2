"""edgeseg detect-edges"""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated

import typer

from edgeseg.errors import UsageError

from . import options as o

LinesName = StrEnum("LinesName", "dxf obj geojson gpkg")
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
    rounding: Annotated[
        str,
        typer.Option(
            metavar="auto|LENGTH",
            help="The largest radius that is still an edge. 0 takes sharp creases alone.",
        ),
    ] = "auto",
    only: Annotated[
        str | None,
        typer.Option(metavar="CODES", help="Look at these classes alone, such as 6 for buildings."),
    ] = None,
    lines: Annotated[
        LinesName | None, typer.Option(help="Also draw the edges as lines, arcs and circles.")
    ] = None,
    borders: Annotated[
        bool, typer.Option("--borders", help="Also mark open borders, such as a roof's outline.")
    ] = False,
    units: o.Units = None,
    columns: o.Columns = None,
    las_version: o.LasVersion = None,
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
    """Find the edges of a scan or a mesh, sharp or rounded, in any pose, unit and density."""
    from edgeseg.io.model_file import reference
    from edgeseg.running.jobs.edge_job import EdgeJob

    from .marking import run

    job = EdgeJob(
        model=reference(model),
        width=width,
        rounding=_radius(rounding),
        borders=borders,
        only=o.parsed_codes(only, "--only"),
        offsets=lines is not None,
        device=device.value,
        units=units,
        columns=columns,
    )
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
        las_version=las_version,
        lines=lines,
    )


def _radius(text: str) -> float | None:
    try:
        return None if text.strip().lower() == "auto" else float(text)
    except ValueError as error:
        raise UsageError(
            f"--rounding takes auto, or a radius in the file's unit such as 0.5; not {text}."
        ) from error
