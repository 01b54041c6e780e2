"""edgeseg label"""

from __future__ import annotations

from typing import Annotated

import typer

from edgeseg.errors import UsageError

from . import options as o
from .groups import MarkingOptions, with_group

EXAMPLES = o.examples("label scan.ply", "label scan.ply -k 40 --threshold 0.05")


@with_group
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
    *,
    shared: MarkingOptions,
) -> None:
    """Mark edges by the eigenvalue method: no model, and faster but rougher than detect-edges."""
    if shared.device == o.DeviceName.cuda:
        raise UsageError(
            "label uses no network and runs on the CPU, never on CUDA. Leave out --device."
        )
    from edgeseg.running.jobs.label_job import LabelJob

    from .marking import run

    job = LabelJob(k, threshold, width, units=shared.units, columns=shared.columns)
    run(job, inputs, output, shared)
