"""Which columns of a text file are the coordinates, where it has no header that says so."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..cloud import name_for
from ..errors import EdgesegError, UsageError

_WAY_OUT = "Say what its columns are with --columns, such as: --columns "
_EASTINGS = (160_000, 840_000)  # of UTM and of grids like it
_NORTHINGS = (1_000_000, 10_000_000)


def parse_columns(text: str) -> list[str]:
    """The names in --columns; an empty one for each dash."""
    names = [name.strip() for name in text.replace(";", ",").split(",")]
    if not all(name_for(axis, names) for axis in "xyz"):
        raise UsageError(f"--columns must name x, y and z, as in id,y,x,z,-; not {text}.")
    return ["" if name == "-" else name for name in names]


def guess_names(
    columns: Sequence[np.ndarray | None], is_whole: list[bool], has_count: bool, file: str
) -> tuple[list[str], list[str]]:
    """Names, and what the user should know of the guess. `columns` are None where they hold text.

    Coordinates come first; three whole numbers up to 255 after them are a colour.
    """
    names = [""] * len(columns)
    numeric = {index: values for index, values in enumerate(columns) if values is not None}
    for index, axis in zip(numeric, "xyz", strict=False):
        names[index] = axis
    assumptions = []
    if len(numeric) >= 3 and min(map(len, list(numeric.values())[:3])) > 2:
        assumptions = _check_axes(
            list(numeric.values()), [is_whole[index] for index in numeric], columns[0] is None, file
        )

    in_byte = [
        values is not None and whole and bool(((values >= 0) & (values < 256)).all())
        for values, whole in zip(columns, is_whole, strict=True)
    ]
    if names[:3] == ["x", "y", "z"]:
        if len(names) == 7 and all(in_byte[4:]) and (has_count or not in_byte[3]):
            names[3:] = ["intensity", "red", "green", "blue"]
        elif (
            len(names) in (6, 9)
            and all(in_byte[3:6])
            and any(numeric[index].max() > 1 for index in (3, 4, 5))
        ):
            names[3:6] = ["red", "green", "blue"]
        elif len(names) == 4 and has_count:
            names[3] = "intensity"
    return names, assumptions


def _check_axes(
    numeric: list[np.ndarray], is_whole: list[bool], has_point_names: bool, file: str
) -> list[str]:
    first, second, third = numeric[:3]
    if len(numeric) > 3 and _is_a_counter(first, is_whole):
        kind = "point number" if is_whole[0] else "time"
        raise EdgesegError(
            f"{file} seems to start each row with a {kind}. {_WAY_OUT}id,x,y,z or id,y,x,z"
        )
    if _are_degrees(first, second, third):
        raise EdgesegError(
            f"{file} seems to hold degrees, in either order. {_WAY_OUT}lat,lon,z or lon,lat,z"
        )
    if has_point_names and not (_within(first, _EASTINGS) and _within(second, _NORTHINGS)):
        raise EdgesegError(
            f"{file} is a list of named points, in which easting or northing may come first. "
            f"{_WAY_OUT}id,x,y,z or id,y,x,z"
        )
    if _within(first, _NORTHINGS) and _within(second, _EASTINGS):
        return ["its first column is taken as x; if that is the northing, give --columns y,x,z"]
    return []


def _is_a_counter(first: np.ndarray, is_whole: list[bool]) -> bool:
    """Point numbers differ, and times rise. A coordinate that is sorted repeats, or
    steps unevenly.
    """
    steps = np.diff(first)
    if is_whole[0] and not any(is_whole[1:4]):
        return True
    if is_whole[0]:
        is_distinct = len(np.unique(first)) == len(first)
        return is_distinct and (
            bool((steps == 1).mean() > 0.5)
            or (is_whole[2] and not is_whole[3] and bool((steps > 0).all()))
        )
    is_steady = np.median(np.abs(steps - np.median(steps))) < 0.05 * np.median(steps)
    return bool((steps >= 0).all() and not is_whole[3] and (is_steady or first.min() > 1e8))


def _are_degrees(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> bool:
    extent = max(np.ptp(first), np.ptp(second))
    distance = max(np.abs(first).max(), np.abs(second).max())
    return bool(0 < 100 * extent < distance <= 180 and np.ptp(third) > 300 * extent)


def _within(values: np.ndarray, limits: tuple[int, int]) -> bool:
    return bool(limits[0] < values.min() and values.max() < limits[1])
