"""The table and ablations of the spatial GCN's paper, on your own rooms and streets. Prints
Markdown.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from common import learn, print_table, run
from finetune import STREETS, ious
from matplotlib.figure import Figure

from edgeseg.io.model_file import locate
from edgeseg.reporting.metrics import ClassCounts

VARIANTS = {
    "full": "variant=full",
    "GCN only": "variant=gcn-only",
    "PointNet only": "variant=pointnet-only",
    "K = 2": "order=2",
    "K = 3": "order=3",
    "no waves": "waves=0",
}
ROOMS = f"--classes={locate('indoor').with_suffix('.toml')}"


def scores(model: str | Path, data: Path, classes: str) -> list[float]:
    row = ious(model, data / "test", classes)
    return [row["mIoU"], row["accuracy"]]


def trained(
    model: Path, data: Path, classes: str, setting: str, steps: int
) -> list[dict[str, float]]:
    options = (
        "--task=segment",
        "--arch=gcn",
        "--set=order=5",
        f"--set={setting}",
        f"--steps={steps}",
    )
    return learn(model, "train", data / "train", classes, *options)


def accuracy(args: argparse.Namespace) -> None:
    rooms = scores("gcn", args.rooms, ROOMS)
    streets = scores("gcn-street", args.streets, STREETS)
    header = ["rooms, mIoU", "accuracy", "streets, mIoU", "accuracy"]
    print_table(header, [[*rooms, *streets]], digits=1)


def ablations(args: argparse.Namespace) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    rows = []
    losses, validations = figure.subplots(1, 2)
    for name, setting in VARIANTS.items():
        model = args.work / f"gcn-{setting.replace('=', '-')}.safetensors"
        log = trained(model, args.rooms, ROOMS, setting, args.steps or 6400)[1:]
        for axes, key in ((losses, "loss"), (validations, "score")):
            axes.plot([row["step"] for row in log], [row[key] for row in log], label=name)
        rows.append([name, *scores(model, args.rooms, ROOMS)])
    print_table(["", "mIoU", "accuracy"], rows, digits=1)
    losses.set(xlabel="step", ylabel="training loss")
    validations.set(xlabel="step", ylabel="validation mIoU")
    losses.legend()
    figure.savefig(args.work / "gcn.png", dpi=90, metadata={"Software": None})


def folds(args: argparse.Namespace) -> None:
    """S3DIS as downloaded. Weights are chosen on rooms of the other areas, never on the area that
    is scored.
    """
    areas = sorted(args.rooms.glob("Area_*"))
    rows = []
    total = 0
    for area in areas:
        model = args.work / f"gcn-{area.name}.safetensors"
        others = [other for other in areas if other != area]
        learn(
            model,
            "train",
            *others,
            ROOMS,
            "--task=segment",
            "--arch=gcn",
            f"--steps={args.steps or 20_000}",
        )
        pooled = run("eval", area, f"--model={model}", ROOMS)["pooled"]
        rows.append([area.name, 100 * pooled["miou"], 100 * pooled["accuracy"]])
        total += np.array(pooled["confusion"]["counts"])
    counts = np.asarray(total)
    pooled = ClassCounts(pooled["confusion"]["true"], counts, np.zeros_like(counts[:2])).scores()
    print_table(
        ["", "mIoU", "accuracy"],
        [*rows, ["all", 100 * pooled["miou"], 100 * pooled["accuracy"]]],
        digits=1,
    )


def main() -> None:
    tables = {table.__name__: table for table in (accuracy, ablations, folds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument(
        "--rooms", type=Path, default=Path("rooms"), help="train/ and test/, with S3DIS's codes"
    )
    parser.add_argument(
        "--streets", type=Path, default=Path("streets"), help="the same, with Semantic3D's"
    )
    parser.add_argument(
        "--work", type=Path, default=Path("runs"), help="for the models and the curves"
    )
    parser.add_argument("--steps", type=int, help="of every run, in place of its own")
    args = parser.parse_args()
    tables[args.table](args)


if __name__ == "__main__":
    main()
