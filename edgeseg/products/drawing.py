"""--lines: the edges as a drawing, with a table of its entities."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

from ..cloud import take
from ..edges.bundle import Bundle
from ..edges.entities import Entity
from ..edges.tracing import ROW, finish, rows_to_trace, trace_pieces
from ..geometry.halo import Halo
from ..geometry.knn import closest
from ..io.atomic import Drafts
from ..io.features import check_writable
from ..io.georeference import Georeference
from .drawing_files import write_drawing, write_table
from .outcome import Outcome
from .product import Batch, Product


@dataclass
class Pieces:
    entities: list[Entity]  # in metres; not yet joined across the borders of their chunks
    georeference: Georeference


class Drawing(Product[Pieces]):
    halo = Halo(spacings=150)
    chunk_points = 2_000_000  # whatever the user asks, so that the drawing does not depend on it
    joins_tiles = True

    @staticmethod
    def check(suffix: str) -> None:
        check_writable(suffix)

    @staticmethod
    def paths(output: Path, suffix: str) -> list[Path]:
        return [output.with_suffix(suffix), output.with_name(f"{output.stem}_entities.csv")]

    @staticmethod
    def load(suffix: str) -> None:
        if suffix.lower() == ".dxf":
            import_module("ezdxf")

    def rows(self, batch: Batch) -> np.ndarray:
        rows = np.empty(len(batch.cloud), ROW)
        rows["point"] = self.context.georeference.to_metres(batch.cloud.points)
        codes = batch.cloud.codes()
        rows["code"] = -1 if codes is None else codes.clip(max=256)
        rows["border"] = batch.fields.get("border", False)
        for name in ("edge", "offset", "spacing", "scale", "rounding"):
            rows[name] = batch.results[name]
        is_kept = batch.usable & (rows["scale"] > 0)
        return rows if is_kept.all() else take(rows, is_kept)

    def more_rows(self) -> list[np.ndarray]:
        mesh = self.context.mesh()
        return (
            [rows_to_trace(mesh.samples, mesh.sample_edges)] if mesh and mesh.sample_edges else []
        )

    def make(self, rows: np.ndarray, core: int) -> Pieces:
        entities = [
            entity
            for borders in (False, True)
            for entity in trace_pieces(rows, borders, self.context.pool, self.context.class_names)
        ]
        if entities and core < len(rows):
            entities = _reaching_into_core(entities, rows, core)
        return Pieces(entities, self.context.georeference)

    def merge(self, parts: list[Pieces]) -> Pieces:
        mesh = self.context.mesh()
        entities = [entity for part in parts for entity in part.entities]
        return Pieces(entities + (mesh.creases if mesh else []), self.context.georeference)

    def write(self, whole: Pieces, paths: list[Path], drafts: list[Path]) -> None:
        outcome = self.context.outcome
        entities = self.context.entities = finish(whole.entities)
        outcome.notes += write_drawing(drafts[0], paths[0].suffix, entities, whole.georeference)
        write_table(drafts[1], entities, whole.georeference)
        outcome.details |= {
            "curves": len(entities),
            "lines": str(paths[0]),
            "entities": str(paths[1]),
        }
        if not entities and outcome.points:
            hint = (
                ""
                if "border" in outcome.counts
                else "; --borders would draw where its surface ends"
            )
            outcome.notes.append(f"it has no creases to draw{hint}")

    @staticmethod
    def merge_tiles(parts: list[Pieces], paths: list[list[Path]], outcomes: list[Outcome]) -> None:
        """An entity is drawn whole, in the file of the tile that holds most of it."""
        entities = finish(
            [
                entity.measured(tile=tile)
                for tile, part in enumerate(parts)
                for entity in part.entities
            ]
        )
        by_tile: list[list[Entity]] = [[] for _ in parts]
        for entity in entities:
            by_tile[entity.measures.tile].append(entity)
        with Drafts(may_replace={path for own in paths for path in own}) as drafts:
            for own, part, (drawing, table) in zip(by_tile, parts, paths, strict=True):
                write_drawing(drafts.new(drawing), drawing.suffix, own, part.georeference)
                write_table(drafts.new(table), own, part.georeference)
        for outcome, own in zip(outcomes, by_tile, strict=True):
            outcome.details["curves"] = len(own)


def _reaching_into_core(entities: list[Entity], rows: np.ndarray, core: int) -> list[Entity]:
    voters = np.flatnonzero(rows["edge"] | rows["border"])
    samples, owners = Bundle.of(entities).samples(3)
    in_core = voters[closest(rows["point"][voters], samples)[1]] < core
    return [entities[index] for index in np.unique(owners[in_core])]
