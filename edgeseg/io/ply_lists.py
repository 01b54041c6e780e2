"""Finding the end of a binary PLY element whose rows differ in length."""

from __future__ import annotations

import numpy as np

from ..compiled import kernel


@kernel
def measure_rows(
    data: np.ndarray, layout: np.ndarray, count: int, big_endian: bool
) -> tuple[int, int]:
    """How many of `count` rows lie whole in `data`, and their bytes. Each row of `layout` is a
    property: the size of its list's length (0 for a single value), and the size of a value.
    """
    at = 0
    for row in range(count):
        for length_size, value_size in layout:
            if at + length_size > len(data):
                return row, at
            length = 0 if length_size else 1
            for byte in range(length_size):
                length = length * 256 + data[at + (byte if big_endian else length_size - 1 - byte)]
                if length > len(data):
                    return row, at
            at += length_size + length * value_size
        if at > len(data):
            return row, at
    return count, at
