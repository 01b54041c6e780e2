"""edgeseg extract"""

from __future__ import annotations

from typing import Annotated, Any

import typer

from edgeseg.products.table import MAPS

from . import options as o

ProductName: Any = o.choices(MAPS)
MapFormat: Any = o.choices(suffix for kind in MAPS.values() for suffix in kind.suffixes)
EXAMPLES = o.examples(
    "extract dtm tiles/ -o dtm.tif",
    "extract contours tile.laz -o contours.dxf --interval 0.5",
    "extract buildings tiles/ -o outlines/ --format gpkg",
)


def extract(
    product: Annotated[
        ProductName,
        typer.Argument(
            metavar="|".join(MAPS),
            help="Terrain, surface or canopy heights as GeoTIFF; or lines.",
            case_sensitive=False,
        ),
    ],
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Clouds, or folders of them.")
    ],
    output: Annotated[
        str,
        typer.Option(
            "-o",
            "--output",
            metavar="PATH",
            help="A file for one map of all inputs, or a folder for one of each.",
        ),
    ],
    resolution: Annotated[
        float | None,
        typer.Option(metavar="R", help="Of a cell, in the file's units. Default: by the density."),
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(metavar="I", help="Between contours, likewise. Default: by the relief."),
    ] = None,
    format: Annotated[
        MapFormat | None,
        typer.Option(
            help="Of the files in a folder. Default: tif or geojson.", case_sensitive=False
        ),
    ] = None,
    units: o.Units = None,
    columns: o.Columns = None,
    overwrite: o.Overwrite = False,
    report: o.Report = False,
    json: o.Json = False,
    device: o.Device = o.DeviceName.auto,
    jobs: o.Jobs = None,
    quiet: o.Quiet = False,
) -> None:
    """Make a terrain model, contours or building outlines. Raw clouds are classified first."""
    from edgeseg.running.extraction import Extraction, extract

    from .marking import counting, tell

    request = Extraction(
        product=product.value,
        inputs=inputs,
        output=output,
        resolution=resolution,
        interval=interval,
        format=format,
        units=units,
        columns=columns,
        overwrite=overwrite,
        report=report,
        device=device.value,
        jobs=jobs,
    )
    with counting(quiet, 1) as (advance, _):
        outcomes = extract(request, advance)
    for outcome in outcomes:
        tell(outcome, json, quiet)
