"""Points as rows of text: .xyz, .txt, .csv, .asc and .pts."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from ..cloud import Cloud, plain_name
from .additions import Additions, Results
from .georeference import UNITS, Georeference
from .numbers import as_lines
from .source import MOST_HEADER, Source
from .spool import Piece, Spool
from .text_layout import MISSING, Layout, find_layout, is_empty, is_remark

_LOOK_AHEAD = 1000  # lines from which the layout is worked out
_BATCH_BYTES = 8 << 20
_LONGEST_TEXT = 1000  # characters in a cell
_MOST_COMMENTS = 1000


class TextSource(Source):
    format = "xyz"

    def __init__(self, path: Path, name: str) -> None:
        super().__init__(path, name)
        try:
            while not self._read(getattr(self, "layout", None)):
                pass
        except csv.Error as error:
            raise self.error(f"cannot be split into cells: {error}.") from error
        if self.layout.promised not in (None, self.count):
            self.notes.append(
                f"its count line says {self.layout.promised:,}, but it has {self.count:,} rows; "
                "all were read"
            )
        (across, _, up), degrees = map(_unit, self.axes), plain_name(self.axes[0]).startswith("lon")
        self.georeference = Georeference("EPSG:4326" if degrees else None, across, up, degrees)

    def batches(self) -> Iterator[Cloud]:
        for pieces in self._pieces:
            columns = zip(self.types.items(), map(self._spool.get, pieces), strict=True)
            yield self.cloud(
                {
                    name: values if kind.kind == "U" else values.astype(kind)
                    for (name, kind), values in columns
                }
            )

    def _lines(self, file: TextIO) -> Iterator[str]:
        for number, line in enumerate(iter(lambda: file.readline(MOST_HEADER), ""), 1):
            if "\0" in line:
                raise self.error(
                    'is not UTF-8 text. If it is UTF-16 ("Unicode text"), save it again as UTF-8.'
                )
            if len(line) == MOST_HEADER:
                raise self.error(f"has a line of over {MOST_HEADER:,} characters: line {number:,}.")
            yield line

    def _read(self, layout: Layout | None) -> bool:
        """Parse the file into the spool. False if a column of numbers turned out to be text: read
        again.
        """
        self._spool, self.count, self.comments = Spool(), 0, []
        self._pieces: list[list[Piece]] = []
        with open(self.path, encoding="utf-8-sig", errors="surrogateescape") as file:
            lines = self._lines(file)
            first = _take(lines, _LOOK_AHEAD)
            self.layout = layout = layout or find_layout(first, self.name)
            self.check_limits(0, len(layout.names))
            self.find_axes(layout.names)
            layout.kinds = [
                "real" if name in self.axes else kind
                for name, kind in zip(layout.names, layout.kinds, strict=True)
            ]
            self.read_comments(layout.titles)
            self.types = {
                name: np.dtype({"whole": "u1", "real": "f8", "text": "U1"}[kind])
                for name, kind in zip(layout.names, layout.kinds, strict=True)
            }
            rest, number = chain(first[layout.start :], lines), layout.start + 1
            while batch := _take(rest, self.batch_size()):
                columns = self._parse_quickly(batch) or self._parse_carefully(batch, number)
                if columns is None:
                    return False
                number += len(batch)
                self._keep(columns)
        return True

    def _keep(self, columns: list[np.ndarray]) -> None:
        if not len(columns[0]):
            return
        self.count += len(columns[0])
        self._pieces.append([self._spool.put(column) for column in columns])
        for name, column in zip(self.types, columns, strict=True):
            needed = (
                np.result_type(*map(np.min_scalar_type, (column.min(), column.max())))
                if column.dtype.kind == "i"
                else column.dtype
            )
            widened = np.result_type(self.types[name], needed)
            self.types[name] = (
                np.dtype("i8")
                if "f" not in (self.types[name].kind, needed.kind) and widened.kind == "f"
                else widened
            )

    def _parse_quickly(self, lines: list[str]) -> list[np.ndarray] | None:
        layout = self.layout
        if "text" in layout.kinds or all(map(is_empty, lines)):
            return None
        if layout.decimal == ",":
            if layout.separator == "," or any("." in line for line in lines):
                return None
            lines = [line.replace(",", ".") for line in lines]
        kind = np.dtype([("", "i8" if kind == "whole" else "f8") for kind in layout.kinds])
        body = len(lines)
        while body and is_remark(lines[body - 1]):
            body -= 1
        try:
            rows = (
                np.loadtxt(lines[:body], kind, comments=None, delimiter=layout.separator, ndmin=1)
                if body
                else np.empty(0, kind)
            )
        except ValueError:
            return None
        self._remarks(lines[body:])
        return [rows[name] for name in kind.names or ()]

    def _remarks(self, lines: list[str]) -> None:
        self.read_comments(line.strip().lstrip("#/ ") for line in lines)
        del self.comments[_MOST_COMMENTS:]

    def _parse_carefully(self, lines: list[str], first_number: int) -> list[np.ndarray] | None:
        layout, width = self.layout, len(self.types)
        rows, numbers = [], []
        for number, line in enumerate(lines, first_number):
            if is_remark(line):
                self._remarks([line])
            if (
                is_remark(line)
                or is_empty(line)
                or (layout.promised is not None and line.strip().isdecimal())
            ):
                continue  # a .pts file has a count line before each scan
            cells = layout.cells(line)
            if layout.separator is None and layout.kinds[-1] == "text" and len(cells) >= width - 1:
                # A description, with blanks or left out.
                cells[width - 1 :] = [" ".join(cells[width - 1 :])]
            if len(cells) < width or any(cells[width:]):
                raise self.error(
                    f"has {len(cells)} values on line {number:,}, where other rows have {width}: "
                    f"{line.strip()[:80]!r}."
                )
            rows.append(cells)
            numbers.append(number)
        columns = []
        for index, name in enumerate(self.types):
            cells = [row[index] for row in rows]
            if layout.kinds[index] == "text":
                if len(longest := max(cells, key=len, default="")) > _LONGEST_TEXT:
                    raise self.error(
                        f"has a cell of over {_LONGEST_TEXT:,} characters on line "
                        f"{numbers[cells.index(longest)]:,}."
                    )
                columns.append(np.array(cells, str))
            elif (
                bad := next(
                    (
                        i
                        for i, c in enumerate(cells)
                        if not layout.is_number(c) and c.lower() not in MISSING
                    ),
                    None,
                )
            ) is None:
                columns.append(_numbers(cells, layout, whole=layout.kinds[index] == "whole"))
            elif name in self.axes:
                raise self.error(
                    f"has {cells[bad][:40]!r} on line {numbers[bad]:,}, where its {name} "
                    "coordinate should be."
                )
            else:
                layout.kinds[index] = "text"
                self.notes.append(
                    f"its column {name} is kept as text, because line {numbers[bad]:,} holds "
                    f"{cells[bad][:40]!r}"
                )
                return None
        return columns


def _unit(name: str) -> float | None:
    """In metres, of a column such as "Easting (ft)"."""
    unit = re.sub(r"[^a-z]", "", "".join(re.findall(r"[(\[].*", name.lower())))
    return UNITS.get(
        {"feet": "ft", "usft": "us-ft", "ftus": "us-ft", "metres": "m", "meters": "m"}.get(
            unit, unit
        )
    )


def _take(lines: Iterator[str], most: int) -> list[str]:
    taken, size = [], 0
    for line in islice(lines, most):
        taken.append(line)
        if (size := size + len(line)) > _BATCH_BYTES:
            break
    return taken


def _numbers(cells: list[str], layout: Layout, whole: bool) -> np.ndarray:
    if whole and all(cell.lstrip("+-").isdecimal() and len(cell) < 19 for cell in cells):
        return np.array(list(map(int, cells)), np.int64)
    return np.array(
        [
            np.nan if cell.lower() in MISSING else float(cell.replace(layout.decimal, "."))
            for cell in cells
        ]
    )


def write_text(
    source: Source, path: Path, additions: Additions, results: Results, suffix: str
) -> None:
    """A header line, the rows, and comments last, where they trouble the fewest readers."""
    separator, decimal = "," if suffix == ".csv" else " ", "."
    same_kind = isinstance(source, TextSource) and suffix == source.path.suffix.lower()
    if isinstance(source, TextSource) and same_kind:
        separator, decimal = (
            source.layout.separator or " ",
            "." if source.layout.separator == "," else source.layout.decimal,
        )
    carried = additions.carried(source)
    names = {
        name: carried[name]
        for name in (carried if same_kind else (*source.axes, *carried))
        if source.types[name].kind != "O"
    }
    additions.report_lost(
        source,
        "text",
        [*source.extras, *(f"the lists in {name}" for name in carried if name not in names)],
    )

    def cell(text: str, from_sheet: bool = False) -> str:
        if re.match(r"[=+\-@\t\r]", text) and not from_sheet:
            text = "'" + text  # or a spreadsheet would run it as a formula
        needs_quotes = not text or separator in text or re.search(r'["\s]|^#|^//', text)
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text

    verbatim = same_kind or suffix != ".csv"
    with open(path, "x", encoding="utf-8", errors="surrogateescape", newline="") as file:
        if suffix == ".pts":
            file.write(f"{source.count}\n")
        file.write(
            separator.join(cell(name) for name in (*names.values(), *additions.types)) + "\n"
        )
        for cloud, values in results:
            columns = [
                *(cloud.fields[name] for name in names),
                *(values[name] for name in additions.types),
            ]
            columns = [
                np.array([cell(text, verbatim) for text in c]) if c.dtype.kind == "U" else c
                for c in columns
            ]
            for start in range(0, len(cloud), 50_000):
                file.write(
                    as_lines(
                        [column[start : start + 50_000] for column in columns], separator, decimal
                    )
                )
        for comment in filter(None, (*source.comments, additions.mark)):
            file.write(
                "# "
                + re.sub(r'([,;\t]"?)(?=[=+\-@])', r"\1'", " ".join(comment.splitlines()))
                + "\n"
            )
