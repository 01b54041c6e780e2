"""Which fields an output gains, and under which names it keeps those that they replace."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ..classes import SchemeName
from ..cloud import COLOURS, Cloud
from .source import Source, mark, unique_name

# Each batch of a source, with its new fields.
Results = Iterable[tuple[Cloud, dict[str, np.ndarray]]]


@dataclass
class Additions:
    types: dict[str, np.dtype]  # the new fields; colours are uint8
    kept_as: dict[str, str]  # the input's fields that make way, and their new names
    mark: str
    largest_class: int = 0
    fixed_layout: bool = False  # the LAS point format may not change
    notes: list[str] = field(default_factory=list)  # what the writer has to tell the user

    @classmethod
    def to(
        cls,
        source: Source,
        types: dict[str, np.dtype],
        discard: Iterable[str] = (),
        scheme: SchemeName | None = None,
    ) -> Additions:
        """An earlier run's results are replaced without a copy, and so are the fields
        in `discard`.
        """
        kept_as: dict[str, str] = {}
        for name in source.types:
            if name.lower() in types and name not in source.written and name.lower() not in discard:
                wanted = (
                    "orig_class" if name.lower() == "classification" else f"orig_{name.lower()}"
                )
                kept_as[name] = unique_name(wanted, [*source.types, *kept_as.values()])
        return cls(types, kept_as, mark(source.written | set(types), scheme or source.scheme))

    @property
    def paints(self) -> bool:
        return COLOURS[0] in self.types

    def carried(self, source: Source) -> dict[str, str]:
        """The name in the output of each input field that is still there, in the input's order."""
        return {
            name: self.kept_as.get(name, name)
            for name in source.types
            if name in self.kept_as or name.lower() not in self.types
        }

    def report_lost(self, source: Source, target: str, things: Iterable[str]) -> None:
        if things := list(things):
            self.notes.append(
                f"{target} cannot hold {', '.join(things)}: "
                f"{'they stay' if things[1:] else 'it stays'} in {source.name} alone"
            )
