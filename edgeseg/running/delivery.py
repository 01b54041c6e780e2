"""Making products from a file's results."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..io.atomic import Drafts
from ..products.outcome import Outcome
from ..products.product import Batch, ProductContext
from ..products.table import ProductKind, Requested
from .tiling.partition import Partition
from .tiling.survey import SMALL_SAMPLE, Survey
from .tiling.workspace import Workspace


def paths_beside(output: Path, requested: Requested) -> list[Path]:
    return [
        path for kind, suffix in requested.items() for path in kind.product.paths(output, suffix)
    ]


class Delivery:
    """The products of one file."""

    def __init__(self, requested: Requested, context: ProductContext, work: Workspace) -> None:
        self.requested = requested
        self.work = work
        self.products = {kind: kind.product(context) for kind in requested}
        self.parts: dict[ProductKind, list[object]] = {kind: [] for kind in requested}
        self.surveys: dict[ProductKind, Survey] = {}
        for kind, suffix in requested.items():
            kind.product.load(suffix)

    def add(self, batch: Batch) -> None:
        for kind, product in self.products.items():
            self._add_rows(kind, product.rows(batch))

    def _add_rows(self, kind: ProductKind, rows: np.ndarray) -> None:
        if self.products[kind].halo is None:
            self.parts[kind].append(self.products[kind].make(rows, len(rows)))
        else:
            survey = self.surveys.setdefault(kind, Survey(rows[:0], size=SMALL_SAMPLE))
            survey.add(rows, self.work.spool)

    def write(self, output: Path, drafts: Drafts) -> dict[str, object]:
        """Returns each product's merged parts, by its option."""
        wholes = {}
        for kind, product in self.products.items():
            for rows in product.more_rows():
                self._add_rows(kind, rows)
            if product.halo and kind in self.surveys:
                survey = self.surveys[kind].complete()
                partition = Partition(survey, product.halo, product.chunk_points, self.work)
                self.parts[kind] = partition.map_in_turn(product.make)
            whole = wholes[kind.option] = product.merge(self.parts[kind])
            paths = product.paths(output, self.requested[kind])
            product.write(whole, paths, [drafts.new(path) for path in paths])
        return wholes


def joins_tiles(requested: Requested) -> bool:
    return any(kind.product.joins_tiles for kind in requested)


def merge_tiles(requested: Requested, outcomes: list[Outcome]) -> None:
    """Once all tiles of a mosaic are done."""
    done = [outcome for outcome in outcomes if outcome.status == "done"]
    for kind, suffix in requested.items() if len(done) > 1 else ():
        paths = [kind.product.paths(Path(outcome.output or ""), suffix) for outcome in done]
        kind.product.merge_tiles([outcome.parts[kind.option] for outcome in done], paths, done)
