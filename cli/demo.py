"""edgeseg demo"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from . import options as o

EXAMPLES = o.examples("demo", "demo -o somewhere/")


def demo(
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FOLDER", help="Where its files go.")
    ] = Path("demo"),
    overwrite: o.Overwrite = False,
    device: o.Device = o.DeviceName.auto,
    quiet: o.Quiet = False,
) -> None:
    """Generate a scanned part, a town and a street, process and score them, and draw them."""
    from edgeseg.reporting.scores import shown
    from edgeseg.running.demo import run_demo

    from .console import print_table, say

    scores = run_demo(output, overwrite, device.value, (lambda _: None) if quiet else say)
    edges = scores.pop("part")
    print_table(
        "Edges of the part",
        ["precision", "recall", "F1"],
        [[shown(edges.pooled[key]) for key in ("precision", "recall", "f1")]],
    )
    for place, classes in scores.items():
        title, header, rows = classes.tables()[1]
        print_table(
            f"{title} of the {place}: mIoU {classes.pooled['miou']:.3f}",
            header,
            ([shown(cell) for cell in row] for row in rows),
        )
    if not quiet:
        say(f"Look at the pictures in {output}, or open the .html reports beside them.")
