"""edgeseg detect-edges"""

from __future__ import annotations

from typing import Annotated

import typer

from edgeseg.errors import UsageError

from . import options as o
from .groups import MarkingOptions, with_group

EXAMPLES = o.examples(
    "detect-edges scan.ply",
    "detect-edges part.xyz --lines dxf --report",
    "detect-edges scans/ -o results/ --skip-existing",
)


@with_group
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
    borders: Annotated[
        bool, typer.Option("--borders", help="Also mark open borders, such as a roof's outline.")
    ] = False,
    *,
    shared: MarkingOptions,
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
        traces=any(kind.traces for kind in shared.products),
        device=shared.device.value,
        units=shared.units,
        columns=shared.columns,
    )
    run(job, inputs, output, shared)


def _radius(text: str) -> float | None:
    try:
        return None if text.strip().lower() == "auto" else float(text)
    except ValueError as error:
        raise UsageError(
            f"--rounding takes auto, or a radius in the file's unit such as 0.5; not {text}."
        ) from error
