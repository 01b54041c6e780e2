"""Linear layers as kernels, which take a few rows through several layers at a time.

Where the processor multiplies bytes, each row of a layer's inputs is rounded to 256 levels between
its own least and greatest, and each output's weights to 255. Neither needs calibrating, and no
row's result depends on the others.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...compiled import in_place_kernel, inlined
from ...compiled.lanes import LANES, Lanes, lane_maxima, larger, single
from ...compiled.matrices import (
    ROWS,
    add_tile_product,
    as_right_factors,
    lined_up,
    load_tile,
    no_products,
    store_left_tile,
    store_tile,
)
from ...compiled.memory import broadcast, load, prefetch, prefetch_row, store

_TOP_LEVEL = 255
_LEAST, _STEP, _PER_STEP = 0, LANES, 2 * LANES  # where these start in `Rows.ranges`
_UNIT, _SUM, _BIAS = 0, 1, 2  # the rows of `Dense.columns`


class Dense(NamedTuple):
    """A linear layer, with zeros up to a multiple of 16 inputs and outputs."""

    squares: np.ndarray  # (outputs / 16, inputs / 16, ...) the weights, as factors
    columns: np.ndarray  # (outputs / 16, 3, 16) each output's unit, sum of weights and bias

    @classmethod
    def of(cls, weight: np.ndarray, bias: np.ndarray, factors: np.dtype) -> Dense:
        """`weight` is (outputs, inputs)."""
        matrix = np.pad(weight.T, [(0, -size % LANES) for size in weight.T.shape])
        deep, wide = (size // LANES for size in matrix.shape)
        rows, units, sums = as_right_factors(matrix, factors)
        squares = rows.reshape(deep, -1, wide, LANES).transpose(2, 0, 1, 3)
        columns = np.stack([units, sums, np.pad(bias, (0, -len(bias) % LANES))])
        return cls(
            lined_up_copy(squares), lined_up_copy(columns.reshape(3, wide, LANES).swapaxes(0, 1))
        )

    def room_for_inputs(self) -> Rows:
        factors = lined_up((self.squares.shape[1], ROWS, self.squares.shape[2]), self.squares.dtype)
        return Rows(factors, lined_up((3 * LANES,)))

    def room_for_outputs(self) -> np.ndarray:
        return lined_up((ROWS, len(self.squares) * LANES))


class Rows(NamedTuple):
    """A few rows of a layer's inputs, ready to be multiplied."""

    factors: np.ndarray
    ranges: np.ndarray  # for each row its least value, the step between its levels, and 1 over that


def lined_up_copy(array: np.ndarray) -> np.ndarray:
    copy = lined_up(array.shape, array.dtype)
    copy[...] = array
    return copy


@inlined
def fetch_ahead(table: np.ndarray, first: int, part: int) -> None:
    """One of the tiles' worth of the rows after those from `first`. The processor does not foresee
    them, since tiles cut across the order in memory.
    """
    start = (first + ROWS) * table.shape[1] + part * ROWS * LANES
    for line in range(ROWS):
        prefetch(table, start + line * LANES)


@inlined
def _greatest(table: np.ndarray, first: int, sign: int) -> Lanes:
    """For each row from `first`, of its values times the sign."""
    greatest = load_tile(table, first, 0) * sign
    for column in range(LANES, table.shape[1], LANES):
        greatest = larger(greatest, load_tile(table, first, column) * sign)
    return lane_maxima(greatest)


@inlined
def take_rows(table: np.ndarray, first: int, rows: Rows) -> None:
    _take_from(-_greatest(table, first, -1) if _has_levels(rows) else single(0), table, first, rows)


@inlined
def take_rectified(table: np.ndarray, rows: Rows) -> None:
    _take_from(single(0), table, 0, rows)


@inlined
def _has_levels(rows: Rows) -> bool:
    """Or else float32, which is taken as it is."""
    return rows.factors.shape[2] < LANES


@inlined
def _take_from(lows: Lanes, table: np.ndarray, first: int, rows: Rows) -> None:
    steps = single(1)
    if _has_levels(rows):
        steps = (_greatest(table, first, 1) - lows + 1e-20) * (1 / _TOP_LEVEL)
    store(rows.ranges, _LEAST, lows)
    store(rows.ranges, _STEP, steps)
    store(rows.ranges, _PER_STEP, 1 / steps)
    for number in range(len(rows.factors)):
        if len(table) > ROWS:
            fetch_ahead(table, first, number)
        above = load_tile(table, first, number * LANES) - broadcast(rows.ranges, _LEAST, ROWS)
        store_left_tile(rows.factors, number, above * broadcast(rows.ranges, _PER_STEP, ROWS))


@inlined
def outputs(layer: Dense, rows: Rows, number: int) -> Lanes:
    """The tile of the layer's outputs that has this number."""
    deep = len(rows.factors)
    total = no_products(rows.factors, broadcast(rows.ranges, _STEP, ROWS))
    for step in range(deep):
        total = add_tile_product(total, rows.factors, step, layer.squares, number * deep + step)
    column = load(layer.columns, 3 * LANES * number, 3)
    of_least = broadcast(rows.ranges, _LEAST, ROWS) * column[_SUM] + column[_BIAS]
    return single(total) * broadcast(rows.ranges, _STEP, ROWS) * column[_UNIT] + of_least


@inlined
def apply(layer: Dense, rows: Rows, out: np.ndarray, first: int) -> None:
    for number in range(len(layer.squares)):
        if len(out) > ROWS:
            fetch_ahead(out, first, number)
        store_tile(out, first, number * LANES, outputs(layer, rows, number))


def linear(layer: Dense, inputs: np.ndarray, out: np.ndarray) -> np.ndarray:
    _linear(layer, inputs, layer.room_for_inputs(), out)
    return out


@in_place_kernel
def _linear(layer: Dense, inputs: np.ndarray, rows: Rows, out: np.ndarray) -> None:
    for first in range(0, len(inputs), ROWS):
        take_rows(inputs, first, rows)
        apply(layer, rows, out, first)


def perceptron(layers: tuple[Dense, Dense], inputs: np.ndarray, out: np.ndarray) -> np.ndarray:
    rooms = layers[0].room_for_inputs(), layers[1].room_for_inputs()
    _perceptron(layers, inputs, rooms, layers[0].room_for_outputs(), out)
    return out


@in_place_kernel
def _perceptron(
    layers: tuple[Dense, Dense],
    inputs: np.ndarray,
    rows: tuple[Rows, Rows],
    hidden: np.ndarray,
    out: np.ndarray,
) -> None:
    for first in range(0, len(inputs), ROWS):
        take_rows(inputs, first, rows[0])
        for number in range(len(layers[0].squares)):
            store_tile(hidden, 0, number * LANES, larger(outputs(layers[0], rows[0], number), 0))
        take_rectified(hidden, rows[1])
        apply(layers[1], rows[1], out, first)


def plus_rows(
    state: np.ndarray, table: np.ndarray, rows: np.ndarray, rectify: bool = False
) -> np.ndarray:
    _add_rows(state, table, rows, np.float32(0 if rectify else -np.inf))
    return state


@in_place_kernel
def _add_rows(state: np.ndarray, table: np.ndarray, rows: np.ndarray, floor: float) -> None:
    width = state.shape[1]
    whole = width // LANES * LANES
    for i in range(len(rows)):
        prefetch_row(table, rows[min(i + 2 * LANES, len(rows) - 1)])
        for column in range(0, whole, LANES):
            total = load(state, i * width + column) + load(table, rows[i] * width + column)
            store(state, i * width + column, larger(total, floor))
        own, other = state[np.uint32(i)], table[np.uint32(rows[i])]
        for column in range(np.uint32(whole), np.uint32(width)):
            own[column] = max(own[column] + other[column], floor)
