"""`segment` beside PDAL's smrf on classified airborne tiles, with a folder for each site. Prints
Markdown.
"""

from __future__ import annotations

import argparse
import shutil
import subprocess
import tempfile
from collections import defaultdict
from functools import reduce
from operator import add
from pathlib import Path

import laspy
import numpy as np
from common import print_table, run

from edgeseg.classes import AERIAL
from edgeseg.reporting.metrics import ClassCounts
from edgeseg.semantic.classes_file import Meanings, read_scheme

NAMES = [entry.name for entry in AERIAL]
SHOWN = NAMES[:6]
ENOUGH = 300  # points of a class at a site, for it to count there


def classify(tile: Path, meanings: Meanings, method: str, model: str) -> ClassCounts:
    """The tile's own classes are wiped first."""
    las = laspy.read(tile)
    allowed = meanings.allowed(np.asarray(las.classification), list(AERIAL))
    las.points = las.points[allowed >= 0]
    allowed = allowed[allowed >= 0]
    las.classification[:] = 0
    if method == "coordinates only":
        las.intensity[:] = 0
        las.return_number[:] = 0
        las.number_of_returns[:] = 0
    for records in (las.vlrs, las.evlrs or []):
        records[:] = [record for record in records if record.user_id != "copc"]
    with tempfile.TemporaryDirectory() as folder:
        las.write(wiped := Path(folder, "wiped.las"))
        result = wiped.with_stem("result")
        if method == "PDAL":
            subprocess.run(
                ["pdal", "translate", wiped, result, "smrf", "--writers.las.forward=all"],
                check=True,
            )
        else:
            units = [f"--units={meanings.units}"] if meanings.units else []
            run("segment", wiped, "-o", result, f"--model={model}", "--quiet", *units)
        # PDAL leaves some at 0.
        codes = np.maximum(np.asarray(laspy.read(result).classification), 1)
    return ClassCounts.of(
        NAMES, allowed, np.log2(Meanings().allowed(codes, list(AERIAL))).astype(int)
    )


def ious(counts: ClassCounts) -> dict[str, float]:
    return {
        name: 100 * row["iou"]
        for name, row in counts.scores()["classes"].items()
        if row["points"] >= ENOUGH
    }


def false_positives(counts: ClassCounts, name: str) -> int:
    index = NAMES.index(name)
    return int(
        counts.confusion[:, index].sum() - counts.confusion[index, index] + counts.vague[1, index]
    )


def ground_error(counts: ClassCounts) -> float:
    return (
        100
        * (false_positives(counts, "ground") + counts.confusion[0, 1:].sum())
        / counts.scores()["points"]
    )


def invented(sites: list[ClassCounts], name: str) -> float | str:
    """In percent of the points of the sites that lack the class."""
    lacking = [site for site in sites if name not in ious(site)]
    points = sum(site.scores()["points"] for site in lacking)
    return 100 * sum(false_positives(site, name) for site in lacking) / points if points else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tiles", type=Path)
    parser.add_argument(
        "--classes",
        type=Path,
        default=Path(__file__).with_suffix(".toml"),
        help="what the codes mean",
    )
    parser.add_argument("--model", default="aerial")
    args = parser.parse_args()
    scheme = read_scheme(args.classes)
    tiles = sorted(args.tiles.glob("*/*.la[sz]"))

    rows = []
    by_method = {}
    for method in ("edgeseg", "coordinates only", *(["PDAL"] if shutil.which("pdal") else [])):
        parts = defaultdict(list)
        for tile in tiles:
            parts[tile.parent.name].append(
                classify(tile, scheme.meanings(tile), method, args.model)
            )
        by_method[method] = {site: reduce(add, counts) for site, counts in parts.items()}
        scores = [ious(counts) for counts in by_method[method].values()]
        means = [
            np.mean(some) if (some := [row[name] for row in scores if name in row]) else ""
            for name in SHOWN
        ]
        means[1:] = [""] * 5 if method == "PDAL" else means[1:]  # it finds ground alone
        rows.append(
            [
                method,
                *means,
                np.mean([ground_error(tile) for site in parts.values() for tile in site]),
            ]
        )
    print_table(["IoU", *SHOWN, "ground error"], rows, digits=2)
    sites = by_method["edgeseg"]
    print_table(
        ["", *SHOWN[2:]],
        [["invented", *(invented([*sites.values()], name) for name in SHOWN[2:])]],
        digits=2,
    )
    print_table(
        ["site", *SHOWN],
        [[site, *(ious(counts).get(name, "") for name in SHOWN)] for site, counts in sites.items()],
        1,
    )


if __name__ == "__main__":
    main()
