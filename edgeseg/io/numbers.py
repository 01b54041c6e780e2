"""Numbers as text that reads back the same."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec
import numpy as np

_BYTES = np.array([str(number) for number in range(256)], object)
_POWERS = 10.0 ** np.arange(23)  # those that a double holds exactly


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
    """By way of JSON, whose encoder is faster than `repr`, but knows no NaN."""
    if column.dtype.kind not in "iuf" or not len(column):
        return list(map(repr, column.tolist()))
    is_single = column.dtype.kind == "f" and column.dtype.itemsize < 8
    values, is_spelled = _shortest(column) if is_single else (column, np.isfinite(column))
    cells = msgspec.json.encode(values.tolist())[1:-1].decode().split(",")
    for row in np.flatnonzero(~is_spelled).tolist():
        cells[row] = str(column[row])
    return cells


def _shortest(singles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Doubles of few digits that read back as these, and where there is one. Merely widened, 0.1
    would gain digits.
    """
    with np.errstate(all="ignore"):
        doubles = singles.astype(np.float64)
        leading = np.floor(np.log10(np.abs(doubles) + (doubles == 0)))
        found = np.zeros(len(singles), bool)
        shortest = doubles.copy()
        for digits in range(6, 10):
            places = digits - 1 - leading
            power = _POWERS.take(places.astype(np.intp), mode="clip")
            rounded = np.rint(doubles * power) / power
            fits = ~found & (places >= 0) & (places < len(_POWERS))
            fits &= rounded.astype(singles.dtype) == singles
            np.copyto(shortest, rounded, where=fits)
            found |= fits
    return shortest, found
