"""Products of small matrices in `Lanes`, a *tile* at a time: `ROWS` rows by sixteen columns.

The factors are float32, or else *words*: int32 that each hold four bytes, which are unsigned on the
left and signed on the right. Some processors multiply those four times as fast.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from . import kernels_may_use
from .instructions import LANES, Call, LanesType, Vector, instruction
from .memory import LINE, ArrayArgument

ROWS = LANES if kernels_may_use("avx512f") else 4  # so that a tile stays in registers
BYTES = 4  # in a word
_LONG = ir.IntType(64)
_TILE = LanesType(types.float32, ROWS)
_WORDS = LanesType(types.int32)
_ROUNDER = 1.5 * 2**23  # added to a small float32, it leaves that rounded in the lowest bits


def quickest_factors() -> np.dtype:
    return np.dtype(np.int32 if kernels_may_use("avx512vnni") else np.float32)


def lined_up(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    """An empty array of four-byte numbers that starts with a line of the cache."""
    size = math.prod(shape)
    room = np.empty(size + LANES, dtype)
    start = -room.__array_interface__["data"][0] % LINE // BYTES
    return room[start : start + size].reshape(shape)


def as_right_factors(
    matrix: np.ndarray, dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A (k, n) matrix as (k, n) float32 or (k / 4, n) words, each column in a unit of its own. With
    them come those units, and the columns' sums as they are after rounding.
    """
    if dtype == np.float32:
        return matrix, np.ones(matrix.shape[1], np.float32), matrix.sum(0)
    units = np.abs(matrix).max(0).clip(1e-20) / 127
    rounded = np.rint(matrix / units)
    in_fours = rounded.astype(np.int8).reshape(-1, BYTES, matrix.shape[1]).transpose(0, 2, 1)
    return np.ascontiguousarray(in_fours).view(np.int32)[..., 0], units, rounded.sum(0) * units


def _multiply_add(call: Call, total: Vector, left: Vector, right: Vector) -> Vector:
    builder = call.builder
    if total.type != _WORDS.vector:
        return builder.fadd(
            total, builder.fmul(left, right, flags=["contract"]), flags=["contract"]
        )
    shape = ir.FunctionType(total.type, [total.type] * 3)
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.x86.avx512.vpdpbusd.512")
    return builder.call(function, [total, left, right])


@instruction(lambda total, left, right: total)
def multiply_add(call: Call) -> list[Vector]:
    """`total + left * right`, for a number `left`. Of words, all four products are added."""
    (left,) = call.rows(1, call.result)
    rows = zip(call.rows(0), call.rows(2), strict=True)
    return [_multiply_add(call, total, left, right) for total, right in rows]


@instruction(lambda factors, lanes: LanesType(factors.dtype, lanes.rows))
def no_products(call: Call) -> list[Vector]:
    """`no_products(factors, lanes)`: as many rows of zeros, to add such factors' products to."""
    return [ir.Constant(call.result.vector, None)] * call.result.rows


def _rounded(call: Call, row: Vector) -> Vector:
    """Numbers from 0 to 255, in the lowest byte of each lane."""
    rounder = ir.Constant(row.type, [_ROUNDER] * LANES)
    return call.builder.bitcast(call.builder.fadd(row, rounder), _WORDS.vector)


@instruction(
    lambda lanes, factors: (
        lanes if factors.dtype == types.float32 else LanesType(types.int32, lanes.rows // BYTES)
    )
)
def as_left_factors(call: Call) -> list[Vector]:
    """`as_left_factors(lanes, factors)`: numbers from 0 to 255, in the type of those factors. As
    words, every four rows become one.
    """
    if call.result.dtype == types.float32:
        return call.rows(0)
    builder = call.builder
    words = [ir.Constant(_WORDS.vector, None)] * call.result.rows
    for number, row in enumerate(call.rows(0)):
        word, place = divmod(number, BYTES)
        byte = builder.and_(_rounded(call, row), ir.Constant(_WORDS.vector, [255] * LANES))
        shifted = builder.shl(byte, ir.Constant(_WORDS.vector, [8 * place] * LANES))
        words[word] = builder.or_(words[word], shifted)
    return words


def _factors_in_row(factors: Any) -> int:
    return LANES if factors.dtype == types.float32 else LANES // BYTES


@instruction(lambda factors, number, tile: types.void)
def store_left_tile(call: Call) -> None:
    """`store_left_tile(factors, number, tile)`, of numbers from 0 to 255."""
    factors = ArrayArgument(call, 0)
    width = _factors_in_row(call.types[0])
    start = call.builder.mul(call.index(1), _LONG(ROWS * width))
    for number, row in enumerate(call.rows(2)):
        if width < LANES:
            row = call.builder.trunc(_rounded(call, row), ir.VectorType(ir.IntType(8), LANES))
        factors.write(call.builder.add(start, _LONG(number * width)), row)


@instruction(lambda total, left, number, right, right_number: total)
def add_tile_product(call: Call) -> list[Vector]:
    """`add_tile_product(total, left, number, right, right_number)`: `total` and the product of a
    tile that `store_left_tile` stored with a square of 16 x 16 on the right.
    """
    builder = call.builder
    left, right = ArrayArgument(call, 1), ArrayArgument(call, 3)
    width = _factors_in_row(call.types[1])
    left_start = builder.mul(call.index(2), _LONG(ROWS * width))
    right_start = builder.mul(call.index(4), _LONG(LANES * width))
    totals = call.rows(0)
    for step in range(width):
        weights = right.read(builder.add(right_start, _LONG(step * LANES)), LANES)
        for row, total in enumerate(totals):
            factor = left.number(builder.add(left_start, _LONG(row * width + step)))
            totals[row] = _multiply_add(call, total, call.repeated(factor), weights)
    return totals


def _each_row(call: Call, access: Callable[[int, Any, Vector], None]) -> None:
    """`access(row, pointer, mask)` for a tile at the first three arguments. The mask holds the
    lanes that lie within the table, and is None if all do.
    """
    builder = call.builder
    table = ArrayArgument(call, 0)
    rows_left, columns_left = (
        builder.sub(table.shape[axis], call.index(axis + 1)) for axis in (0, 1)
    )
    is_whole = builder.and_(
        builder.icmp_signed(">=", rows_left, _LONG(ROWS)),
        builder.icmp_signed(">=", columns_left, _LONG(LANES)),
    )
    start = builder.add(table.start_of(call.index(1)), call.index(2))

    def pointer(row: int) -> Any:
        return table.pointer(builder.add(start, table.start_of(_LONG(row))), _TILE.vector)

    with builder.if_else(is_whole) as (whole, partial):
        with whole:
            for row in range(ROWS):
                access(row, pointer(row), None)
        with partial:
            lanes = ir.Constant(_WORDS.vector, list(range(LANES)))
            for row in range(ROWS):
                is_inside = builder.icmp_signed("<", _LONG(row), rows_left)
                count = builder.trunc(
                    builder.select(is_inside, columns_left, _LONG(0)), ir.IntType(32)
                )
                access(row, pointer(row), builder.icmp_signed("<", lanes, call.repeated(count)))


def _masked(call: Call, name: str, result: ir.Type, *arguments: Any) -> Any:
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(
        call.builder.module, shape, f"llvm.masked.{name}.v16f32.p0"
    )
    return call.builder.call(function, arguments)


def _is_table(table: Any) -> bool:
    return table.layout == "C" and table.ndim == 2 and table.dtype == types.float32


@instruction(lambda table, row, column: _TILE if _is_table(table) else None)
def load_tile(call: Call) -> list[Vector]:
    """`load_tile(table, row, column)`, with zeros for what lies beyond the table."""
    builder = call.builder
    slots = [cgutils.alloca_once(builder, _TILE.vector) for _ in range(ROWS)]

    def read(row: int, pointer: Any, mask: Vector) -> None:
        if mask is None:
            vector = builder.load(pointer, align=1, typ=_TILE.vector)
        else:
            zeros = ir.Constant(_TILE.vector, None)
            vector = _masked(call, "load", _TILE.vector, pointer, ir.IntType(32)(1), mask, zeros)
        builder.store(vector, slots[row])

    _each_row(call, read)
    return [builder.load(slot) for slot in slots]


@instruction(lambda table, row, column, tile: types.void if _is_table(table) else None)
def store_tile(call: Call) -> None:
    """`store_tile(table, row, column, tile)`: the reverse of `load_tile`."""
    rows = call.rows(3)

    def write(row: int, pointer: Any, mask: Vector) -> None:
        if mask is None:
            call.builder.store(rows[row], pointer, align=1)
        else:
            _masked(call, "store", ir.VoidType(), rows[row], pointer, ir.IntType(32)(1), mask)

    _each_row(call, write)
