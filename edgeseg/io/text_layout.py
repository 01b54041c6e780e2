"""Working out how a text file of points is laid out, from its first lines."""

from __future__ import annotations

import csv
import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ..cloud import name_for
from ..errors import EdgesegError, NoPointsError
from .source import unique_name
from .text_columns import guess_names, parse_columns

# Separator and decimal sign, in order of preference. None is any run of blanks.
_DIALECTS = (
    (";", "."),
    (";", ","),
    ("\t", "."),
    ("\t", ","),
    (",", "."),
    (None, "."),
    (None, ","),
    ("|", "."),
    (",", ","),
)
_NUMBER = re.compile(
    r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII
)
_WHOLE = re.compile(r"[-+]?\d+", re.ASCII)
_GROUPED = re.compile(r"[-+]?\d{1,3}([,.'\s])\d{3}(\1\d{3})*(?!\1)[.,]\d+")
# Rows that only look like remarks: those that start with a spreadsheet's error, or with a point's
# name.
_NO_REMARK = re.compile(
    r"\s*#((n/a|nv|[a-z/0]+[!?]|#{3,})[,;\s]+[-+#\d]|[\w-]+([,;\s]+[-+]?\d+([.,]\d+)?){3})",
    re.IGNORECASE,
)
MISSING = ("", "-", "--", "na", "n/a", "#n/a", "null")


@dataclass
class Layout:
    separator: str | None = None
    decimal: str = "."
    names: list[str] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)  # of each column: "whole", "real" or "text"
    start: int = 0  # how many lines come before the data
    titles: list[str] = field(default_factory=list)
    promised: int | None = None  # by count lines
    assumptions: list[str] = field(default_factory=list)  # for the user

    def cells(self, line: str) -> list[str]:
        if '"' in line:
            line = line.strip() if self.separator is None else line
            cells = next(
                csv.reader([line], delimiter=self.separator or " ", skipinitialspace=True), []
            )
        else:
            cells = line.split(self.separator)
        return [cell.strip() for cell in cells]

    def row(self, line: str) -> list[str]:
        """The cells of a row of data. Between blanks, a last column of text may hold some, or be
        left out.
        """
        cells = self.cells(line)
        last = len(self.names) - 1
        if self.separator is None and self.kinds[-1] == "text" and len(cells) >= last:
            cells[last:] = [" ".join(cells[last:])]
        return cells

    def is_number(self, cell: str) -> bool:
        return bool(_NUMBER.fullmatch(cell.replace(self.decimal, "."))) and not (
            self.decimal == "," and "." in cell
        )

    def is_data(self, line: str) -> bool:
        return not is_remark(line) and sum(map(self.is_number, self.cells(line))) >= 3


def is_empty(line: str) -> bool:
    """Or a rule under a header."""
    return not line.strip(' \t,;|"\r\n\x1a-=')


def is_remark(line: str) -> bool:
    return line.lstrip().startswith(("#", "//")) and not _NO_REMARK.match(line)


def find_layout(lines: list[str], name: str, given: str | None = None) -> Layout:
    """`given` is what --columns says."""
    if re.match(r"\s*n(cols|rows)\s+\d+\s*$", "".join(lines[:1]), re.IGNORECASE):
        raise EdgesegError(
            f"{name} is an ESRI grid of heights, not a list of points. Convert it with: "
            "gdal_translate -of XYZ"
        )
    _refuse_grouped_digits(lines[-20:], name)
    layout = max(
        (Layout(*dialect) for dialect in _DIALECTS), key=lambda layout: _fit(layout, lines)
    )
    data = [index for index, line in enumerate(lines) if layout.is_data(line)]
    start = data[0] if data else len(lines)
    if not data:
        layout, start = _without_data(lines, name)
    widths = Counter(_width(layout.cells(lines[index])) for index in data)
    width = widths.most_common(1)[0][0] if data else 3
    layout.start = start
    header = _read_preamble(layout, lines, width)
    if not (header or given):
        _refuse_unknown_header(layout, lines, width, name)
    rows = [layout.cells(lines[index]) for index in data if index >= layout.start]
    width = max(width, len(header), *(_width(row) for row in rows if len(row) == len(rows[0])), 0)
    columns = [
        [row[c] for row in rows if c < len(row) and row[c].lower() not in MISSING]
        for c in range(width)
    ]
    layout.kinds = [_kind(layout, column) for column in columns]
    names = parse_columns(given) if given else header or _guess_names(layout, columns, name)
    if len(names) > width and data:
        raise EdgesegError(f"{name} has {width} columns, and --columns names {len(names)}.")
    for index in range(width):
        layout.names.append(
            unique_name(
                names[index] if index < len(names) and names[index] else f"column_{index + 1}",
                layout.names,
            )
        )
    return layout


def _without_data(lines: list[str], name: str) -> tuple[Layout, int]:
    """An empty table, or one with only bad rows under its header. Prose is neither."""
    filled = [
        index for index, line in enumerate(lines) if not is_empty(line) and not is_remark(line)
    ]
    for index, line in enumerate(lines[:50]):
        below = next((lines[later] for later in filled if later > index), "0")
        for layout in (Layout(*dialect) for dialect in _DIALECTS):
            if _names_axes(_header(layout, line)) and re.match(r'[\s"]*[-+]?\d', below):
                return max(
                    (Layout(*d) for d in _DIALECTS), key=lambda other: len(other.cells(line))
                ), index + 1
    if any(lines[index].strip() != "0" for index in filled):
        raise NoPointsError(
            f"{name} has no rows of three or more numbers, so no x, y and z coordinates."
        )
    return Layout(), len(lines)


def _refuse_grouped_digits(lines: list[str], name: str) -> None:
    for separator in ";\t,":
        rows = [cells for line in lines if len(cells := Layout(separator).cells(line)) >= 3]
        grouped = [cell for cells in rows for cell in cells[:4] if _GROUPED.fullmatch(cell)]
        if grouped and len(grouped) >= len(rows) / 2:
            raise EdgesegError(
                f"{name} has thousands separators, as in {grouped[0]!r}. Export it without them."
            )


def _fit(layout: Layout, lines: list[str]) -> tuple[int, int]:
    """Lines that read as data, less the cells in them that hold several numbers run together."""
    rows = [layout.cells(line) for line in lines[:100] + lines[100:][-100:] if layout.is_data(line)]
    muddled = sum(
        not layout.is_number(cell) and bool(re.fullmatch(r"[-+\d.,; \t]*\d", cell))
        for row in rows
        for cell in row
    )
    return len(rows), -muddled


def _width(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def _header(layout: Layout, line: str) -> list[str]:
    line = re.sub(r"^\s*(//|#|%)\s*", "", line)
    if layout.separator is None:
        line = re.sub(r"\s+([(\[])", r"\1", line) if '"' not in line else line
    cells = layout.cells(line)
    cells = re.split(r"[\s,;]+", line.strip()) if len(cells) == 1 else cells
    return cells[: _width(cells)]


def _names_axes(cells: list[str]) -> bool:
    return all(name_for(axis, cells) for axis in "xyz")


def _read_preamble(layout: Layout, lines: list[str], width: int) -> list[str]:
    """Sort the lines above the data into a header, a count and titles. Returns the
    header's names.
    """
    headers = [
        index
        for index, line in enumerate(lines[:50])
        if _names_axes(_header(layout, line)) and not layout.is_data(line)
    ]
    if headers and headers[0] > layout.start and len(_header(layout, lines[headers[0]])) >= width:
        layout.start = headers[0] + 1  # a title with numbers in it stood above
    header: list[str] = []
    for index, line in reversed(list(enumerate(lines[: layout.start]))):
        cells = _header(layout, line)
        if is_empty(line):
            continue
        if not header and _names_axes(cells) and (len(cells) <= width or not is_remark(line)):
            header = cells
        elif (
            len(cells) == 1 and cells[0].isdecimal() and len(cells[0]) < 20 and not is_remark(line)
        ):
            layout.promised = int(cells[0])
        elif (
            not header
            and not is_remark(line)
            and (
                2 * sum(map(layout.is_number, cells)) > len(cells)
                or _width(cells) == width == 1 + sum(map(layout.is_number, cells))
            )
        ):
            # A row with a fault or a gap: the reader will deal with it.
            layout.start = index
            layout.titles = []
        else:
            layout.titles.insert(0, line.strip(" \t\r\n,;").lstrip("#/ "))
    return header


def _refuse_unknown_header(layout: Layout, lines: list[str], width: int, name: str) -> None:
    """A line with a word for each column is a title only if there is nothing to choose, and it
    names no axis.
    """
    above = [
        line
        for line in lines[: layout.start]
        if not is_empty(line) and not line.strip().isdecimal()
    ]
    cells = _header(layout, above[-1]) if above else []
    names_an_axis = any(name_for(axis, cells) for axis in "xyz")
    has_choice = width > 3 and bool(layout.separator) and not is_remark(above[-1] if above else "")
    if len(cells) == width and (names_an_axis or has_choice):
        raise EdgesegError(
            f"{name} does not say which of its columns are x, y and z: {', '.join(cells[:20])}. "
            "Name them so, or give --columns, such as: --columns id,y,x,z"
        )


def _kind(layout: Layout, cells: list[str]) -> str:
    if 2 * sum(map(layout.is_number, cells)) < len(cells) or any(
        re.fullmatch(r"0\d+|\d{19,}", cell) for cell in cells
    ):
        return "text"  # leading zeros and very long numbers are identifiers
    return "whole" if cells and all(_WHOLE.fullmatch(cell) for cell in cells) else "real"


def _guess_names(layout: Layout, columns: list[list[str]], name: str) -> list[str]:
    if layout.separator == "," and len(columns) == 6 and _are_split_decimals(columns):
        raise EdgesegError(
            f"{name} seems to use commas both between and within numbers. "
            "Export it with another separator, or add a header line."
        )

    def numbers(cells: list[str]) -> np.ndarray | None:
        values = np.array(
            [float(cell.replace(layout.decimal, ".")) for cell in cells if layout.is_number(cell)]
        )
        return values[np.isfinite(values)] if 2 * len(values) >= len(cells) else None

    is_whole = [bool(cells) and all(map(_WHOLE.fullmatch, cells)) for cells in columns]
    names, layout.assumptions = guess_names(
        list(map(numbers, columns)), is_whole, layout.promised is not None, name
    )
    return names


def _are_split_decimals(columns: list[list[str]]) -> bool:
    """Whole numbers, every second one without a sign, of which the last three are no colour."""
    whole = all(_WHOLE.fullmatch(cell) for cells in columns for cell in cells)
    unsigned = whole and all(cell.isdigit() for cells in columns[1::2] for cell in cells)
    return unsigned and not all(
        0 <= int(cell) < 256 and (cell == "0" or cell[0] != "0")
        for cells in columns[3:]
        for cell in cells
    )
