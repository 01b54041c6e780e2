"""Moving `Lanes` from and to C-contiguous arrays. No bounds are checked.

A count of rows or columns is a constant, or other lanes that have that many rows.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from . import inlined, kernel
from .instructions import LANES, Call, LanesType, Vector, instruction

ALL = slice(0, LANES)  # as the ranks of `gather`: as many as there are lanes
LINE = 64  # bytes that the cache holds together
_LONG = ir.IntType(64)


class ArrayArgument:
    """An argument that is an array."""

    def __init__(self, call: Call, argument: int) -> None:
        kind = call.types[argument]
        array = call.context.make_array(kind)(call.context, call.builder, call.values[argument])
        self.builder = call.builder
        self.data = array.data
        self.shape = cgutils.unpack_tuple(call.builder, array.shape)
        self.element = call.context.get_data_type(kind.dtype)

    def start_of(self, row: Any) -> Any:
        return self.builder.mul(row, self.shape[1]) if len(self.shape) > 1 else row

    def number(self, at: Any) -> Any:
        return self.builder.load(self.builder.gep(self.data, [at]))

    def read(self, at: Any, count: int) -> Vector:
        kind = ir.VectorType(self.element, count)
        return self.builder.load(self.pointer(at, kind), align=1, typ=kind)

    def write(self, at: Any, vector: Vector) -> None:
        self.builder.store(vector, self.pointer(at, vector.type), align=1)

    def pointer(self, at: Any, kind: ir.Type) -> Any:
        return self.builder.bitcast(self.builder.gep(self.data, [at]), kind.as_pointer())


def _lanes_from(array: Any, count: Any = None) -> LanesType | None:
    if array.layout != "C" or not isinstance(count, LanesType | types.Literal | None):
        return None
    rows = count.rows if isinstance(count, LanesType) else getattr(count, "literal_value", 1)
    return LanesType(array.dtype, rows)


def _nothing(array: Any, *_: Any) -> Any:
    return types.void if array.layout == "C" else None


def _stored_rows(call: Call, argument: int) -> list[Vector]:
    return call.rows(argument, _lanes_from(call.types[0]))


@instruction(lambda array, start, rows=None: _lanes_from(array, rows))
def load(call: Call) -> list[Vector]:
    """`load(array, start, rows=1)`: sixteen values for each row, from a flat index on."""
    array = ArrayArgument(call, 0)
    return [
        array.read(call.builder.add(call.index(1), _LONG(LANES * row)), LANES)
        for row in range(call.result.rows)
    ]


@instruction(_nothing)
def store(call: Call) -> None:
    """`store(array, start, lanes)`: the reverse of `load`."""
    array = ArrayArgument(call, 0)
    for number, row in enumerate(_stored_rows(call, 2)):
        array.write(call.builder.add(call.index(1), _LONG(LANES * number)), row)


@instruction(_nothing)
def prefetch(call: Call) -> None:
    """`prefetch(array, at)` has the cache fetch that flat index meanwhile. It may lie anywhere."""
    word = ir.IntType(32)
    pointer = ArrayArgument(call, 0).pointer(call.index(1), ir.IntType(8))
    shape = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
    function = cgutils.get_or_insert_function(call.builder.module, shape, "llvm.prefetch.p0")
    for_reading, in_every_cache, as_data = word(0), word(3), word(1)
    call.builder.call(function, [pointer, for_reading, in_every_cache, as_data])


@inlined
def prefetch_row(table: np.ndarray, row: int) -> None:
    """Likewise all of a row, of a table of two dimensions or more."""
    width = table.strides[0] // table.itemsize
    for column in range(0, width, LINE // table.itemsize):
        prefetch(table, row * width + column)


@instruction(lambda array, first, rows: _lanes_from(array, rows))
def load_rows(call: Call) -> list[Vector]:
    """`load_rows(array, first, rows)` is `array[:rows, first : first + 16]`."""
    array = ArrayArgument(call, 0)
    starts = (array.start_of(_LONG(row)) for row in range(call.result.rows))
    return [array.read(call.builder.add(start, call.index(1)), LANES) for start in starts]


@instruction(_nothing)
def store_rows(call: Call) -> None:
    """`store_rows(array, first, lanes)`: the reverse of `load_rows`."""
    array = ArrayArgument(call, 0)
    for number, row in enumerate(_stored_rows(call, 2)):
        array.write(call.builder.add(array.start_of(_LONG(number)), call.index(1)), row)


@instruction(_nothing)
def store_first(call: Call) -> None:
    """`store_first(array, start, lanes, count)`: as `store`, but only so many lanes of each row."""
    array = ArrayArgument(call, 0)
    count = call.types[3].literal_value
    for number, row in enumerate(_stored_rows(call, 2)):
        at = call.builder.add(call.index(1), _LONG(count * number))
        array.write(at, call.shuffled(list(range(count)), row))


@instruction(lambda array, start, rows: _lanes_from(array, rows))
def broadcast(call: Call) -> list[Vector]:
    """`broadcast(array, start, rows)`: each value from a flat index on fills a row."""
    array = ArrayArgument(call, 0)
    return [
        call.repeated(array.number(call.builder.add(call.index(1), _LONG(row))))
        for row in range(call.result.rows)
    ]


def _transposed(call: Call, vectors: list[Vector]) -> list[Vector]:
    """Of a matrix that fills 2^n rows of lanes and has sixteen rows itself."""
    for _ in range(len(vectors).bit_length() - 1):
        pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
        vectors = [
            call.shuffled(list(range(odd, 2 * LANES, 2)), a, b) for odd in (0, 1) for a, b in pairs
        ]
    return vectors


def _as_columns(call: Call, rows: list[Vector]) -> list[Vector]:
    """Sixteen short vectors as a row of lanes for each of their elements."""
    count = rows[0].type.count
    width = 1 << (count - 1).bit_length()
    rows = [call.shuffled([min(at, count) for at in range(width)], row) for row in rows]
    while rows[0].type.count < LANES:
        both = list(range(2 * rows[0].type.count))
        rows = [call.shuffled(both, a, b) for a, b in zip(rows[::2], rows[1::2], strict=True)]
    return _transposed(call, rows)[:count]


def _block_starts(call: Call, table: ArrayArgument) -> list[Any]:
    builder = call.builder
    last = builder.sub(table.shape[0], _LONG(1))
    rows = (builder.add(call.index(1), _LONG(lane)) for lane in range(LANES))
    return [
        table.start_of(builder.select(builder.icmp_signed("<", row, last), row, last))
        for row in rows
    ]


@instruction(lambda table, first, columns: _lanes_from(table, columns))
def load_block(call: Call) -> list[Vector]:
    """`load_block(table, first, columns)`: a row for each of a table's first columns, and a lane
    for each of its rows from `first` on. Lanes past its end repeat its last row.
    """
    table = ArrayArgument(call, 0)
    starts = _block_starts(call, table)
    columns = []
    for first in range(0, call.result.rows, LANES):
        count = min(LANES, call.result.rows - first)
        rows = [table.read(call.builder.add(start, _LONG(first)), count) for start in starts]
        columns += _as_columns(call, rows)
    return columns


@instruction(_nothing)
def store_block(call: Call) -> None:
    """`store_block(table, first, lanes)`: the reverse of `load_block`."""
    table = ArrayArgument(call, 0)
    columns = _stored_rows(call, 2)
    starts = _block_starts(call, table)
    for first in range(0, len(columns), LANES):
        some = columns[first : first + LANES]
        padding = [ir.Constant(some[0].type, ir.Undefined)] * (LANES - len(some))
        for start, row in zip(starts, _transposed(call, some + padding), strict=True):
            at = call.builder.add(start, _LONG(first))
            table.write(at, call.shuffled(list(range(len(some))), row))


def _constant_ranks(kind: Any) -> list[int]:
    if not hasattr(kind, "literal_value"):
        return [rank.literal_value for rank in kind]
    ranks = kind.literal_value
    return list(range(ranks.stop)[ranks])


def _neighbours(call: Call) -> list[Any]:
    """The arguments 1 to 3 as `knn[i, ranks]`, or if that is flat, as `knn[i:][ranks]`."""
    knn = ArrayArgument(call, 1)
    start = knn.start_of(call.index(2))
    ranks = _constant_ranks(call.types[3])
    return [
        call.builder.zext(knn.number(call.builder.add(start, _LONG(rank))), _LONG) for rank in ranks
    ]


def _with_zeros(rows: list[Vector]) -> list[Vector]:
    return rows + [ir.Constant(rows[0].type, None)] * (LANES - len(rows))


def _gives(table: Any, knn: Any, result: LanesType | None) -> LanesType | None:
    return result if table.layout == knn.layout == "C" else None


def _gathered(call: Call, width: int) -> list[Vector]:
    table = ArrayArgument(call, 0)
    return [table.read(call.builder.mul(row, _LONG(width)), width) for row in _neighbours(call)]


@instruction(lambda table, knn, i, ranks, width: _gives(table, knn, _lanes_from(table, width)))
def gather(call: Call) -> list[Vector]:
    """`gather(table, knn, i, ranks, width)` is `table[knn[i, ranks]].T` for a table of that width,
    with zeros in the lanes that are left. `ranks` is a constant slice or tuple.
    """
    return _as_columns(call, _with_zeros(_gathered(call, call.result.rows)))


@instruction(lambda points, knn, i, ranks, origin: _gives(points, knn, LanesType(types.float32, 3)))
def offsets(call: Call) -> list[Vector]:
    """`offsets(points, knn, i, ranks, origin)`: as `gather` for `aligned` points, but measured from
    the row `origin`. That leaves them small enough for float32.
    """
    builder = call.builder
    origin = ArrayArgument(call, 0).read(builder.mul(call.index(4), _LONG(4)), 4)
    floats = ir.VectorType(ir.FloatType(), 4)
    rows = [builder.fptrunc(builder.fsub(point, origin), floats) for point in _gathered(call, 4)]
    return _as_columns(call, _with_zeros(rows))[:3]


@kernel
def aligned(points: np.ndarray, scale: float) -> np.ndarray:
    """(n, 3) points over a scale, with a fourth column of zeros: each is then a single load."""
    out = np.empty((len(points), 4))
    for i in range(len(points)):
        for axis in range(3):
            out[i, axis] = points[i, axis] / scale
        out[i, 3] = 0
    return out
