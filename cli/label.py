"""edgeseg label"""

from __future__ import annotations

from typing import Annotated

import typer

from edgeseg.errors import UsageError

from . import options as o

EXAMPLES = o.examples("label scan.ply", "label scan.ply -k 40 --threshold 0.05")


def label(
    inputs: o.Inputs,
    output: o.Output = None,
    k: Annotated[
        int | None,
        typer.Option("-k", metavar="N", help="Neighbours. Default: from the cloud's noise."),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="T",
            help="Surface variation from which a point is an edge. Default: from the noise.",
        ),
    ] = None,
    width: o.Width = 1.5,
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
    """Mark edges by the eigenvalue method: no model, and faster but rougher than detect-edges."""
    if device == o.DeviceName.cuda:
        raise UsageError(
            "label uses no network and runs on the CPU, never on CUDA. Leave out --device."
        )
    from edgeseg.running.jobs.label_job import LabelJob

    from .marking import run

    job = LabelJob(k, threshold, width, units=units, columns=columns)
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
    )
