"""Reading points from rows of text: .xyz, .txt, .csv, .asc and .pts."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from ..cloud import Cloud, plain_name, unit_in_name
from .georeference import UNITS, Georeference
from .source import MOST_HEADER, Source
from .spool import Piece, Spool
from .text_layout import MISSING, find_layout, is_empty, is_remark

_LOOK_AHEAD = 1000  # lines from which the layout is worked out
_BATCH_BYTES = 2 << 20
_MOST_COMMENTS = 1000
_TYPES: dict[str, np.dtype] = {
    "whole": np.dtype("u1"),
    "real": np.dtype("f8"),
    "text": np.dtypes.StringDType(),
}


class _Batch(NamedTuple):
    lines: Piece  # its rows as they were typed
    numbers: dict[str, Piece]
    is_plain: bool  # each row is nothing but its numbers


class TextFields(Mapping[str, np.ndarray]):
    """A batch's columns. Numbers are parsed already; text is split from the rows when it is asked
    for.
    """

    def __init__(self, source: TextSource, batch: _Batch) -> None:
        self.layout = source.layout
        self._types = source.types
        self._spool = source.spool
        self._batch = batch

    def __getitem__(self, name: str) -> np.ndarray:
        kind = self._types[name]
        if kind.kind != "T":
            return self._spool.get(self._batch.numbers[name]).astype(kind, copy=False)
        return np.array([cell.encode(errors="replace").decode() for cell in self.cells(name)], kind)

    def __iter__(self) -> Iterator[str]:
        return iter(self._types)

    def __len__(self) -> int:
        return len(self._types)

    def cells(self, name: str) -> list[str]:
        """As they were typed."""
        index = self.layout.names.index(name)
        return [row[index] for row in self._rows]

    def plain_rows(self) -> list[str] | None:
        """As they were typed, if they hold nothing but numbers."""
        return list(map(str.strip, self._lines())) if self._batch.is_plain else None

    def _lines(self) -> list[str]:
        return (
            self._spool.get(self._batch.lines)
            .tobytes()
            .decode(errors="surrogateescape")
            .split("\n")
        )

    @cached_property
    def _rows(self) -> list[list[str]]:
        return [self.layout.row(line) for line in self._lines()]


class TextSource(Source):
    format = "xyz"

    def __init__(self, path: Path, name: str, columns: str | None = None) -> None:
        super().__init__(path, name)
        self.spool = Spool()
        self.count = 0
        self._batches: list[_Batch] = []
        try:
            with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
                self._read(self._blocks(file), columns)
        except csv.Error as error:
            raise self.error(f"cannot be split into cells: {error}.") from error
        if self.layout.promised not in (None, self.count):
            self.notes.append(
                f"its count line says {self.layout.promised:,}, but it has {self.count:,} rows; "
                "all were read"
            )
        across, _, up = (UNITS.get(unit_in_name(axis) or "") for axis in self.axes)
        degrees = plain_name(self.axes[0]).startswith(("lon", "lng"))
        self.georeference = Georeference("EPSG:4326" if degrees else None, across, up, degrees)

    def batches(self) -> Iterator[Cloud]:
        return (self.cloud(TextFields(self, batch)) for batch in self._batches)

    def _blocks(self, file: TextIO) -> Iterator[list[str]]:
        """Of whole lines."""
        number = 1
        while text := file.read(_BATCH_BYTES) + file.readline(MOST_HEADER):
            if "\0" in text:
                raise self.error(
                    'is not UTF-8 text. If it is UTF-16 ("Unicode text"), save it again as UTF-8.'
                )
            lines = text.removesuffix("\n").split("\n")
            if max(map(len, lines)) >= MOST_HEADER:
                number += lines.index(max(lines, key=len))
                raise self.error(f"has a line of over {MOST_HEADER:,} characters: line {number:,}.")
            number += len(lines)
            yield lines

    def _read(self, blocks: Iterator[list[str]], columns: str | None) -> None:
        first = next(blocks, [])
        self.layout = layout = find_layout(first[:_LOOK_AHEAD], self.name, columns)
        self.check_limits(0, len(layout.names))
        self.find_axes(layout.names)
        self.read_comments(layout.titles)
        self.assumptions += layout.assumptions
        for axis in self.axes:
            layout.kinds[layout.names.index(axis)] = "real"
        self.types = {
            name: _TYPES[kind] for name, kind in zip(layout.names, layout.kinds, strict=True)
        }
        number = layout.start + 1
        size = self.batch_size()
        for block in chain([first[layout.start :]], blocks):
            for batch in (block[start : start + size] for start in range(0, len(block), size)):
                plain = self._parse_quickly(batch)
                self._keep(*(plain or self._parse_carefully(batch, number)), is_plain=bool(plain))
                number += len(batch)

    def _keep(self, lines: list[str], numbers: dict[str, np.ndarray], is_plain: bool) -> None:
        if not lines:
            return
        self.count += len(lines)
        typed = "\n".join(lines).encode(errors="surrogateescape")
        pieces = {name: self.spool.put(values) for name, values in numbers.items()}
        self._batches.append(
            _Batch(self.spool.put(np.frombuffer(typed, np.uint8)), pieces, is_plain)
        )
        for name, values in numbers.items():
            self.types[name] = _widened(self.types[name], values)

    def _parse_quickly(self, lines: list[str]) -> tuple[list[str], dict[str, np.ndarray]] | None:
        """None unless every line is a row of plain numbers, but for remarks at the end."""
        layout = self.layout
        body = len(lines)
        while body and is_remark(lines[body - 1]):
            body -= 1
        rows = lines[:body]
        if "text" in layout.kinds or all(map(is_empty, rows)):
            return None
        if layout.decimal == ",":
            if layout.separator == "," or any("." in line for line in rows):
                return None
            rows = [line.replace(",", ".") for line in rows]
        kind = np.dtype([("", "i8" if kind == "whole" else "f8") for kind in layout.kinds])
        try:
            table = np.loadtxt(rows, kind, comments=None, delimiter=layout.separator, ndmin=1)
        except ValueError:
            return None
        self._remarks(lines[body:])
        rows = (
            lines[:body] if len(table) == body else [line for line in lines[:body] if line.strip()]
        )
        return rows, {
            name: table[field] for name, field in zip(self.types, kind.names or (), strict=True)
        }

    def _remarks(self, lines: list[str]) -> None:
        self.read_comments(line.strip().lstrip("#/ ") for line in lines)
        del self.comments[_MOST_COMMENTS:]

    def _parse_carefully(
        self, lines: list[str], first_number: int
    ) -> tuple[list[str], dict[str, np.ndarray]]:
        layout = self.layout
        width = len(self.types)
        rows: dict[int, list[str]] = {}
        for number, line in enumerate(lines, first_number):
            if is_remark(line):
                self._remarks([line])
            elif layout.promised is not None and line.strip().isdecimal():
                # A .pts file has a count line before each scan.
                layout.promised += int(line.strip()[:19])
            elif not is_empty(line):
                rows[number] = cells = layout.row(line)
                if len(cells) < width or any(cells[width:]):
                    raise self.error(
                        f"has {len(cells)} values on line {number:,}, where other rows have "
                        f"{width}: {line.strip()[:80]!r}."
                    )
        numbers = {}
        for index, name in enumerate(layout.names):
            if layout.kinds[index] != "text" and (values := self._numbers(rows, index)) is not None:
                numbers[name] = values
        return [lines[number - first_number] for number in rows], numbers

    def _numbers(self, rows: dict[int, list[str]], index: int) -> np.ndarray | None:
        """None if the column turns out to be text."""
        layout = self.layout
        name = layout.names[index]
        cells = [row[index] for row in rows.values()]
        if layout.kinds[index] == "whole" and all(
            cell.lstrip("+-").isdecimal() and len(cell) < 19 and cell[1:2] not in ("+", "-")
            for cell in cells
        ):
            return np.array(list(map(int, cells)), np.int64)
        for number, cell in zip(rows, cells, strict=True):
            if not layout.is_number(cell) and cell.lower() not in MISSING:
                if name in self.axes:
                    raise self.error(
                        f"has {cell[:40]!r} on line {number:,}, where its {name} coordinate "
                        "should be."
                    )
                self.notes.append(
                    f"its column {name} is kept as text, because line {number:,} holds "
                    f"{cell[:40]!r}"
                )
                break
        else:
            values = np.array(
                [
                    np.nan if cell.lower() in MISSING else float(cell.replace(layout.decimal, "."))
                    for cell in cells
                ]
            )
            # Or ids would be rounded.
            if layout.kinds[index] != "whole" or not (np.abs(values) > 2**53).any():
                return values
        layout.kinds[index] = "text"
        self.types[name] = _TYPES["text"]
        return None


def _widened(kind: np.dtype, values: np.ndarray) -> np.dtype:
    """The smallest type that holds `kind` and the values."""
    if values.dtype.kind == "f" or kind.kind == "f":
        return np.dtype("f8")
    whole = np.result_type(kind, np.min_scalar_type(values.min()), np.min_scalar_type(values.max()))
    return np.dtype("i8") if whole.kind == "f" else whole
