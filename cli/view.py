"""edgeseg view"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from edgeseg.errors import UsageError

from . import options as o

EXAMPLES = o.examples("view scan_edges.ply", "view tile_classes.laz -o picture.png --tilt 90")


def view(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="A result, any cloud, a DXF drawing or a GeoTIFF.",
            show_default=False,
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "-o", "--output", metavar="PNG", help="Draw a picture instead; needs no display."
        ),
    ] = None,
    turn: Annotated[
        float, typer.Option(metavar="DEGREES", help="Of the picture's viewpoint, about z.")
    ] = 30,
    tilt: Annotated[
        float,
        typer.Option(
            min=-90, max=90, metavar="DEGREES", help="Of the viewpoint; 90 looks straight down."
        ),
    ] = 35,
    overwrite: o.Overwrite = False,
) -> None:
    """Open a cloud or a drawing in Open3D's viewer, or draw a picture of it."""
    if output and output.suffix.lower() != ".png":
        raise UsageError(f"a picture's name ends in .png, and {output} does not.")
    from edgeseg.reporting.viewing import draw, show
    from edgeseg.running.plan import check_target

    if output:
        check_target(output, [file], overwrite)
        draw(file, output, turn, tilt)
    else:
        show(file)
