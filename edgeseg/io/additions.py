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
    scheme: SchemeName | None = None  # of the classes that are added
    las_14: bool = False  # LAS is to be written in a point format of 6 or higher
    dropped: set[str] = field(default_factory=set)  # results of an earlier run that no longer hold
    notes: list[str] = field(default_factory=list)  # what the writer has to tell the user

    @classmethod
    def to(
        cls,
        source: Source,
        types: dict[str, np.dtype],
        discard: Iterable[str] = (),
        scheme: SchemeName | None = None,
        superseded: Iterable[str] = (),
    ) -> Additions:
        """An earlier run's results are replaced without a copy, and so are the fields in `discard`.
        Only its classes are kept, which the user may have corrected. Its `superseded` fields are
        left out.
        """
        additions = cls(
            types,
            {},
            "",
            scheme=scheme,
            dropped=source.written.intersection(superseded) - set(types),
        )
        written = source.written | set(types)
        for name in source.types:
            if name.lower() not in types or name.lower() in discard:
                continue
            if name not in source.written:
                additions._keep(
                    source,
                    name,
                    "orig_class" if name.lower() == "classification" else f"orig_{name.lower()}",
                )
            elif name == "classification":
                additions.dropped |= source.written & {"prev_class"}
                additions._keep(source, name, "prev_class")
        written = (written - additions.dropped) | ({"prev_class"} & set(additions.kept_as.values()))
        additions.mark = mark(written, scheme or source.scheme)
        if kept := [new for name, new in additions.kept_as.items() if name.lower() in COLOURS]:
            additions.notes.append(
                f"its colours now show the result, and its own are in {', '.join(kept)}; "
                "--keep-colors leaves them"
            )
        return additions

    def _keep(self, source: Source, name: str, wanted: str) -> None:
        self.kept_as[name] = unique_name(
            wanted, (set(source.types) - self.dropped) | set(self.kept_as.values())
        )

    @property
    def paints(self) -> bool:
        return COLOURS[0] in self.types

    def carried(self, source: Source) -> dict[str, str]:
        """The name in the output of each input field that is still there, in the input's order."""
        return {
            name: self.kept_as.get(name, name)
            for name in source.types
            if name in self.kept_as or not (name.lower() in self.types or name in self.dropped)
        }

    def report_lost(self, source: Source, target: str, things: Iterable[str]) -> None:
        if things := list(things):
            self.notes.append(
                f"{target} cannot hold {', '.join(things)}: "
                f"{'they stay' if things[1:] else 'it stays'} in {source.name} alone"
            )
