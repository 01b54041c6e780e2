"""Scores as tables, and those as JSON, CSV or Markdown."""

from __future__ import annotations

import csv
import io
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..io.atomic import whole_or_nothing
from .preview import Preview

REPORTS = (".html", ".json", ".csv", ".md")
_TITLES = {
    "f1": "F1",
    "iou": "IoU",
    "mcc": "MCC",
    "chamfer": "Chamfer",
    "miou": "mIoU",
    "mean_accuracy": "mean accuracy",
}
Table = tuple[str, list[str], list[list[Any]]]  # a title, a header and rows


@dataclass
class Scores:
    task: str
    files: list[dict[str, Any]]
    pooled: dict[str, Any]
    curve: tuple[np.ndarray, np.ndarray] | None = None  # recall and precision
    # The worst file, and the names of its glimpse's codes.
    errors: tuple[str, Preview, dict[int, str]] | None = None
    unscored: int = 0  # points whose true code is ignored, or is no class's

    @property
    def headline(self) -> str:
        return "f1" if self.task == "edges" else "miou"

    def worst(self) -> list[int]:
        return sorted(
            range(len(self.files)),
            key=lambda index: (not self.files[index]["points"], self.files[index][self.headline]),
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "task": self.task,
            "pooled": self.pooled,
            "unscored": self.unscored,
            "files": self.files,
        }

    def tables(self, order: list[int] | None = None) -> list[Table]:
        keys = [key for key in self.pooled if key not in ("classes", "confusion")]
        rows = [
            *(self.files[index] for index in order or range(len(self.files))),
            {"file": "pooled", **self.pooled},
        ]
        tables: list[Table] = [
            (
                "Files",
                ["file", *(_TITLES.get(key, key) for key in keys)],
                [[row["file"], *(row[key] for key in keys)] for row in rows],
            )
        ]
        if self.task == "segment":
            classes, matrix = self.pooled["classes"], self.pooled["confusion"]
            counts = np.array(matrix["counts"])
            true = np.flatnonzero(counts.any(1))
            predicted = np.flatnonzero(counts.any(0))
            tables.append(
                (
                    "Classes",
                    ["class", "points", "IoU", "precision", "recall"],
                    [[name, *row.values()] for name, row in classes.items()],
                )
            )
            tables.append(
                (
                    "Confusion",
                    ["true \\ said", *(matrix["said"][i] for i in predicted)],
                    [[matrix["true"][i], *counts[i, predicted].tolist()] for i in true],
                )
            )
        return tables


def shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or abs(value) >= 0.001 else f"{value:.2e}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def write_scores(path: Path, scores: Scores) -> None:
    suffix = path.suffix.lower()
    text = (
        json.dumps(scores.as_json(), indent=1)
        if suffix == ".json"
        else _as_csv(scores)
        if suffix == ".csv"
        else _as_markdown(scores)
    )
    with whole_or_nothing(path) as draft:
        draft.write_text(text, "utf-8", "backslashreplace", newline="")


def _as_csv(scores: Scores) -> str:
    """A row for each file and one for them pooled; each class adds three columns."""
    rows = []
    for row in (*scores.files, {"file": "pooled", **scores.pooled}):
        rows.append(
            {key: value for key, value in row.items() if key not in ("classes", "confusion")}
        )
        rows[-1] |= {
            f"{key} {name}": figures[key]
            for name, figures in row.get("classes", {}).items()
            for key in ("iou", "precision", "recall")
        }
        # Or a spreadsheet would run it as a formula.
        rows[-1]["file"] = re.sub(r"^(?=[=+\-@\t\r])", "'", row["file"])
    writer = csv.DictWriter(text := io.StringIO(), list(rows[-1]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _as_markdown(scores: Scores) -> str:
    def line(cells: list[Any]) -> str:
        escaped = (
            re.sub(r"([\\`*_\[\]<>|&!~$])", r"\\\1", " ".join(shown(cell).split()))
            for cell in cells
        )
        return f"| {' | '.join(escaped)} |\n"

    return "\n".join(
        f"## {title}\n\n{line(header)}| --- "
        f"|{' ---: |' * (len(header) - 1)}\n{''.join(map(line, rows))}"
        for title, header, rows in scores.tables()
    )
