"""What the accuracy benchmarks share."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np

from edgeseg.edges.parts import read_part
from edgeseg.io.datasets import find_data
from edgeseg.reporting.metrics import EdgeCounts
from edgeseg.synthetic.part import Part
from edgeseg.training.loop import log_path


def run(*arguments: object) -> Any:
    """What an edgeseg command prints as JSON."""
    command = [sys.executable, "-m", "edgeseg", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def learn(model: Path, *arguments: object) -> list[dict[str, float]]:
    """Run `train` or `finetune`, and return its log. A run that was stopped goes on; a finished one
    is kept.
    """
    model.parent.mkdir(parents=True, exist_ok=True)
    run(*arguments, "-o", model, *(["--resume"] if log_path(model).exists() else []))
    return [json.loads(line) for line in log_path(model).read_text().splitlines()]


def parts_in(folder: Path, most: int) -> list[Part]:
    """The meshes and CAD parts under a folder, or an even pick of them."""
    paths = find_data([folder])
    return [
        part for path in paths[:: max(1, len(paths) // most)][:most] if (part := read_part(path))
    ]


def f1(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> float:
    """Over all points, from what was said of each cloud and its truth."""
    return reduce(
        add, (EdgeCounts.of(true > 0, predicted > 0, None) for predicted, true in pairs)
    ).scores()["f1"]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], digits: int = 3) -> None:
    for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        print(
            "|",
            " | ".join(
                f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in row
            ),
            "|",
        )
    print()
