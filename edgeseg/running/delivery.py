"""The table of products, and making them from a file's results."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ..io.atomic import Drafts
from ..products.drawing import Drawing
from ..products.outcome import Outcome
from ..products.product import Batch, Product, ProductContext
from ..products.report import Report
from .tiling.engine import Workspace, map_chunks
from .tiling.survey import Survey

# By the option that asks for it. A product sees what those above it have added to the context.
PRODUCTS: dict[str, type[Product[Any]]] = {"lines": Drawing, "report": Report}
Requested = dict[str, str]  # the products that are asked for, with the value of each one's option


def paths_beside(output: Path, requested: Requested) -> list[Path]:
    return [
        path for name, option in requested.items() for path in PRODUCTS[name].paths(output, option)
    ]


class Delivery:
    """The products of one file."""

    def __init__(self, requested: Requested, context: ProductContext, work: Workspace) -> None:
        self.requested = requested
        self.work = work
        self.products = {
            name: kind(context, requested[name])
            for name, kind in PRODUCTS.items()
            if name in requested
        }
        self.parts: dict[str, list[object]] = {name: [] for name in self.products}
        self.surveys: dict[str, Survey] = {}

    def add(self, batch: Batch) -> None:
        for name, product in self.products.items():
            self._add_rows(name, product.rows(batch))

    def _add_rows(self, name: str, rows: np.ndarray) -> None:
        if self.products[name].halo is None:
            self.parts[name].append(self.products[name].make(rows, len(rows)))
        else:
            self.surveys.setdefault(name, Survey(rows[:0])).add(rows, self.work.spool)

    def write(self, output: Path, drafts: Drafts) -> dict[str, object]:
        """Returns each product's merged parts."""
        wholes = {}
        for name, product in self.products.items():
            for rows in product.more_rows():
                self._add_rows(name, rows)
            if product.halo and name in self.surveys:
                survey = self.surveys[name].complete()
                self.parts[name] = map_chunks(
                    product.make, survey, product.halo, product.chunk_points, self.work
                )
            wholes[name] = product.merge(self.parts[name])
            paths = product.paths(output, self.requested[name])
            product.write(wholes[name], paths, [drafts.new(path) for path in paths])
        return wholes


def joins_tiles(requested: Requested) -> bool:
    return any(PRODUCTS[name].joins_tiles for name in requested)


def merge_tiles(requested: Requested, outcomes: list[Outcome]) -> None:
    """Once all tiles of a mosaic are done."""
    done = [outcome for outcome in outcomes if outcome.status == "done"]
    for name, option in requested.items() if len(done) > 1 else ():
        paths = [PRODUCTS[name].paths(Path(outcome.output or ""), option) for outcome in done]
        PRODUCTS[name].merge_tiles([outcome.parts[name] for outcome in done], paths, done)
