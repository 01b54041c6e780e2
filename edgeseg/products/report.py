"""--report: an HTML page about one result."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..reporting.preview import Preview, result_rows
from .drawing_files import table_rows
from .product import Batch, Product, Subject


class Report(Product[None]):
    """Its preview is thinned as it grows, so there are no parts to merge."""

    def __init__(self, subject: Subject, option: str) -> None:
        super().__init__(subject, option)
        self.preview = Preview()

    @staticmethod
    def paths(output: Path, option: str) -> list[Path]:
        return [output.with_suffix(".html")]

    def rows(self, batch: Batch) -> np.ndarray:
        return result_rows(
            self.subject.source, batch.cloud, self.subject.georeference, batch.fields
        )

    def make(self, rows: np.ndarray, core: int) -> None:
        self.preview.add(rows["point"], rows["code"], rows["confidence"], list(rows["colour"].T))

    def merge(self, parts: list[None]) -> None:
        return None

    def write(self, whole: None, paths: list[Path], drafts: list[Path]) -> None:
        from ..reporting.pages import write_result

        subject, outcome = self.subject, self.subject.outcome
        outcome.thumbnail = write_result(
            drafts[0],
            self.preview,
            subject.names | ({2: "border"} if "border" in outcome.counts else {}),
            subject.palette,
            outcome.counts,
            {
                "input": outcome.input,
                "output": outcome.output,
                "points": f"{outcome.points:,}",
                **outcome.details,
            },
            outcome.assumptions + outcome.notes,
            [entity.path for entity in subject.entities],
            subject.georeference if subject.from_above else None,
            table_rows(subject.entities, subject.georeference),
        )
        outcome.details["report"] = str(paths[0])
