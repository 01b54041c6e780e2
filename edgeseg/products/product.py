"""What every product provides. `table.py` lists them, and `running/delivery.py` runs them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from ..cloud import Cloud
from ..edges.entities import Entity
from ..edges.found import MeshEdges
from ..geometry.halo import Halo
from ..io.georeference import Georeference
from ..io.source import Source
from .outcome import Outcome

Part = TypeVar("Part")


class Batch(NamedTuple):
    cloud: Cloud  # as the file has it
    fields: dict[str, np.ndarray]  # those that the output gains
    results: np.ndarray  # all that the stage found; lengths that are no `fields` are in metres
    usable: np.ndarray  # which points took part


@dataclass
class ProductContext:
    """What products know of the file that they are made from."""

    source: Source
    georeference: Georeference
    outcome: Outcome
    names: dict[int, str]  # of the values of the result's main field
    palette: np.ndarray
    from_above: bool  # whether the result has a plan
    pool: Executor  # for what a product that has a halo can spread over threads
    class_names: dict[int, str] = field(default_factory=dict)  # of the input's own classes
    mesh: Callable[[], MeshEdges | None] = lambda: None  # known once the results are
    entities: list[Entity] = field(default_factory=list)  # in metres, once a drawing is made


class Product(ABC, Generic[Part]):
    """Takes rows from each batch of results, makes a part from each chunk of those, and merges the
    parts.

    Without a halo, each batch is a chunk. A tile of a mosaic is one more part, so parts must
    pickle.
    """

    halo: ClassVar[Halo | None] = None
    chunk_points: ClassVar[int] = 0
    joins_tiles: ClassVar[bool] = False

    def __init__(self, context: ProductContext) -> None:
        self.context = context

    @staticmethod
    def check(suffix: str) -> None:
        """Refuse what cannot be written here, before any work."""
        return

    @staticmethod
    @abstractmethod
    def paths(output: Path, suffix: str) -> list[Path]:
        """The files that it writes beside `output`."""

    @staticmethod
    def load(suffix: str) -> None:
        """Import what takes long to, while other threads are busy with the chunks."""
        return

    @abstractmethod
    def rows(self, batch: Batch) -> np.ndarray:
        """What it needs of a batch: a structured array with a `point` in metres."""

    def more_rows(self) -> list[np.ndarray]:
        """Rows that belong to no point of the file."""
        return []

    @abstractmethod
    def make(self, rows: np.ndarray, core: int) -> Part:
        """From a chunk: its first `core` rows, and their halo."""

    @abstractmethod
    def merge(self, parts: list[Part]) -> Part: ...

    @abstractmethod
    def write(self, whole: Part, paths: list[Path], drafts: list[Path]) -> None:
        """Write the files that will be called `paths`, and tell the outcome. Each should hold
        `io.source.mark()`, by which later runs know it for a result: they then take it for no
        input, and a resumed batch may replace it.
        """

    @staticmethod
    def merge_tiles(parts: list[Any], paths: list[list[Path]], outcomes: list[Outcome]) -> None:
        """If it `joins_tiles`: write the files of a mosaic's tiles anew, and tell the outcomes."""
        return
