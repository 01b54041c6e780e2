"""Numbers as text that reads back the same."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import orjson

_BYTES = np.array([str(number) for number in range(256)], object)


def is_text(kind: np.dtype) -> bool:
    return kind.kind in "UT"


def as_lines(columns: Sequence[np.ndarray | list[str]], separator: str, decimal: str = ".") -> str:
    """One line for each row. Text columns are written as they are."""
    rows = zip(*(_cells(column, decimal) for column in columns), strict=True)
    return "\n".join([*map(separator.join, rows), ""])


def _cells(column: np.ndarray | list[str], decimal: str) -> list[str]:
    if isinstance(column, list):
        return column
    if is_text(column.dtype):
        return column.tolist()
    if column.dtype == np.uint8:
        return _BYTES[column].tolist()
    cells = _spelled(column)
    return cells if decimal == "." else [cell.replace(".", decimal) for cell in cells]


def _spelled(column: np.ndarray) -> list[str]:
    """By way of JSON, whose encoder is faster than `repr`, but knows no NaN. It gives a float32 no
    more digits than that needs.
    """
    if column.dtype.kind not in "iuf" or not len(column):
        return list(map(repr, column.tolist()))
    native = np.ascontiguousarray(column, column.dtype.newbyteorder("="))
    cells = orjson.dumps(native, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode().split(",")
    for row in np.flatnonzero(~np.isfinite(column)).tolist():
        cells[row] = str(column[row])
    return cells
