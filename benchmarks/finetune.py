"""What five minutes of `finetune` make of `aerial`: on half of a tile, and on street classes.
Prints Markdown.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import laspy
import numpy as np
from common import learn, print_table, run

from edgeseg.io.model_file import locate

STREETS = f"--classes={locate('street').with_name('gcn-street.toml')}"


def ious(model: str | Path, data: Path, *options: str) -> dict[str, float]:
    pooled = run("eval", data, f"--model={model}", *options)["pooled"]
    by_class = {name: 100 * row["iou"] for name, row in pooled["classes"].items() if row["points"]}
    return by_class | {"mIoU": 100 * pooled["miou"], "accuracy": 100 * pooled["accuracy"]}


def tuned_on_streets(streets: Path, work: Path) -> Path:
    learn(
        model := work / "streets.safetensors",
        "finetune",
        streets / "train",
        "--model=aerial",
        STREETS,
        "--minutes=5",
    )
    return model


def site(args: argparse.Namespace) -> dict[str, dict[str, float]]:
    """Learn from a tile's western half, and score its eastern."""
    tile = laspy.read(args.data)
    west, east, model = (args.work / name for name in ("west.laz", "east.laz", "site.safetensors"))
    is_west = np.asarray(tile.x) < np.median(tile.x)
    tile[is_west].write(west)
    tile[~is_west].write(east)
    learn(model, "finetune", west, "--model=aerial", "--minutes=5")
    return {"before": ious("aerial", east), "after": ious(model, east)}


def streets(args: argparse.Namespace) -> dict[str, dict[str, float]]:
    return {"after": ious(tuned_on_streets(args.data, args.work), args.data / "test", STREETS)}


def main() -> None:
    tables = {table.__name__: table for table in (site, streets)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument(
        "data", type=Path, help="a classified tile, or train/ and test/ with Semantic3D's codes"
    )
    parser.add_argument("--work", type=Path, default=Path("runs"), help="for the models")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    rows = tables[args.table](args)
    print_table(
        ["IoU", *rows["after"]], [[name, *row.values()] for name, row in rows.items()], digits=1
    )


if __name__ == "__main__":
    main()
