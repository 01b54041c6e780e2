"""--report: an HTML page about one result."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from ..io.features import Feature, Layer, write_layer
from ..io.georeference import Georeference
from ..reporting.preview import Preview, result_rows
from .drawing_files import table_rows
from .product import Batch, Product, ProductContext


class Report(Product[None]):
    """Its preview is thinned as it grows, so there are no parts to merge."""

    def __init__(self, context: ProductContext) -> None:
        super().__init__(context)
        self.preview = Preview()
        self.spots: list[tuple[np.ndarray, float]] = []  # the least sure, once it is written

    @staticmethod
    def paths(output: Path, suffix: str) -> list[Path]:
        return [output.with_suffix(".html")]

    def rows(self, batch: Batch) -> np.ndarray:
        return result_rows(
            self.context.source, batch.cloud, self.context.georeference, batch.fields
        )

    def make(self, rows: np.ndarray, core: int) -> None:
        self.preview.add(rows["point"], rows["code"], rows["confidence"], list(rows["colour"].T))

    def merge(self, parts: list[None]) -> None:
        return None

    def write(self, whole: None, paths: list[Path], drafts: list[Path]) -> None:
        from ..reporting.pages import write_result

        context = self.context
        outcome = self.context.outcome
        outcome.thumbnail, self.spots = write_result(
            drafts[0],
            self.preview,
            context.names | ({2: "border"} if "border" in outcome.counts else {}),
            context.palette,
            outcome.counts,
            {
                "input": outcome.input,
                "output": outcome.output,
                "points": f"{outcome.points:,}",
                **outcome.details,
            },
            outcome.assumptions + outcome.notes,
            [entity.path for entity in context.entities],
            context.georeference if context.from_above else None,
            table_rows(context.entities, context.georeference),
        )
        outcome.details["report"] = str(paths[0])


class ClassReport(Report):
    """With the places where the model is least sure as a GeoJSON layer too."""

    @staticmethod
    def paths(output: Path, suffix: str) -> list[Path]:
        return [*Report.paths(output, suffix), output.with_name(f"{output.stem}_to_check.geojson")]

    def write(self, whole: None, paths: list[Path], drafts: list[Path]) -> None:
        super().write(whole, paths, drafts)
        _write_places(drafts[1], self.spots, self.context.georeference)
        self.context.outcome.details["to_check"] = str(paths[1])


def _write_places(
    path: Path, spots: list[tuple[np.ndarray, float]], georeference: Georeference
) -> None:
    features = [
        Feature(shapely.Point(spot), {"id": number, "confidence": round(float(confidence), 3)})
        for number, (spot, confidence) in enumerate(spots, 1)
    ]
    layer = Layer("to_check", "Point", {"id": int, "confidence": float}, features)
    write_layer(path, ".geojson", layer, replace(georeference, up="z"))
