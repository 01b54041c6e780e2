"""edgeseg segment"""

from __future__ import annotations

from typing import Annotated

import typer

from . import options as o
from .groups import MarkingOptions, with_group

EXAMPLES = o.examples(
    "segment tile.las",
    "segment tiles/ -o classified/ --mosaic --format laz --minimal",
    "segment tile.laz --without water,bridge --bands 0.3,2",
    "segment tile.laz --keep-classes 2,7,18 --height",
)


@with_group
def segment(
    inputs: o.Inputs,
    output: o.Output = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="A shipped model, or your own. Default: "
            "aerial, street or indoor, as the cloud looks.",
        ),
    ] = None,
    up: Annotated[
        str, typer.Option(metavar="auto|z|y|-y|...", help="The axis that points up.")
    ] = "auto",
    without: Annotated[
        str,
        typer.Option(
            metavar="NAMES",
            help="Classes that no point is given, such as water,bridge.",
            show_default=False,
        ),
    ] = "",
    bands: Annotated[
        str | None,
        typer.Option(
            metavar="HEIGHTS",
            help="Metres between low, medium and high vegetation. Default: 0.5,1.5.",
        ),
    ] = None,
    keep_classes: Annotated[
        str | None,
        typer.Option(
            metavar="CODES",
            help="The input's classes that stay, or none. Default: 7,12,18 in ASPRS files.",
        ),
    ] = None,
    height: Annotated[
        bool, typer.Option("--height", help="Also write each point's height over the ground.")
    ] = False,
    *,
    shared: MarkingOptions,
) -> None:
    """Give every point a class: on land seen from above, in a street, or in a building."""
    from edgeseg.io.model_file import reference
    from edgeseg.running.jobs.segment_job import SegmentJob

    from .marking import run

    job = SegmentJob(
        model=model and reference(model),
        keep_classes=o.parsed_codes(keep_classes, "--keep-classes"),
        height=height,
        device=shared.device.value,
        up=up.lower(),
        without=tuple(filter(None, (name.strip() for name in without.split(",")))),
        bands=o.parsed_numbers(bands, "--bands"),
        units=shared.units,
        columns=shared.columns,
    )
    run(job, inputs, output, shared)
