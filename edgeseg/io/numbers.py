"""Numbers as text that reads back the same."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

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
    # As a double, 0.1 would gain digits.
    single = column.dtype.kind == "f" and column.dtype.itemsize < 8
    cells = column.astype(str).tolist() if single else list(map(repr, column.tolist()))
    return cells if decimal == "." else [cell.replace(".", decimal) for cell in cells]
