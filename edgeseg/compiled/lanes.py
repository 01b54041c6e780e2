"""Small arrays that kernels keep in vector registers: a few rows of sixteen lanes.

LLVM's own vectoriser gives up on loops as short as a neighbourhood. With `Lanes`, a kernel works
on 16 neighbours or 16 points at once, and reads much like NumPy code: a vector in space is three
rows, operators work element by element, and `lanes[0]` and `lanes[:3]` take rows. It lowers to
whatever instructions the processor has. `memory.py` loads and stores them.
"""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types

from . import inlined
from .instructions import LANES, Call, LanesType, Vector, elementwise, instruction

Lanes = Any
_FUSED = ["contract"]  # a product and a sum may become one instruction
_INTEGERS = LanesType(types.int32)
_FLOATS = LanesType(types.float32)


def _holds_integers(vector: Vector) -> bool:
    return isinstance(vector.type.element, ir.IntType)


def _define_arithmetic(name: str, *operators: Any) -> None:
    @elementwise(*operators)
    def apply(call: Call, a: Vector, b: Vector) -> Vector:
        if _holds_integers(a):
            return getattr(call.builder, name)(a, b)
        return getattr(call.builder, f"f{name}")(a, b, flags=_FUSED)


def _compare(call: Call, sign: str, a: Vector, b: Vector) -> Vector:
    builder = call.builder
    return (builder.icmp_signed if _holds_integers(a) else builder.fcmp_ordered)(sign, a, b)


def _define_comparison(sign: str, function: Any) -> None:
    elementwise(function, gives=types.boolean)(lambda call, a, b: _compare(call, sign, a, b))


_define_arithmetic("add", operator.add, operator.iadd)
_define_arithmetic("sub", operator.sub, operator.isub)
_define_arithmetic("mul", operator.mul, operator.imul)
_define_arithmetic("div", operator.truediv)
_define_arithmetic("and_", operator.and_)
_define_arithmetic("or_", operator.or_, operator.ior)
_define_arithmetic("shl", operator.lshift)
_define_arithmetic("ashr", operator.rshift)
_define_comparison("<", operator.lt)
_define_comparison("<=", operator.le)
_define_comparison("==", operator.eq)
_define_comparison(">=", operator.ge)
_define_comparison(">", operator.gt)
elementwise(operator.neg)(lambda call, a: call.builder.fneg(a))
elementwise(abs)(lambda call, a: call.intrinsic("fabs", a))


@elementwise()
def sqrt(call: Call, a: Vector) -> Vector:
    return call.intrinsic("sqrt", a)


@elementwise()
def copysign(call: Call, size: Vector, sign: Vector) -> Vector:
    return call.intrinsic("copysign", size, sign)


@elementwise()
def where(call: Call, condition: Vector, a: Vector, b: Vector) -> Vector:
    return call.builder.select(condition, a, b)


def _pick(call: Call, sign: str, a: Vector, b: Vector) -> Vector:
    return call.builder.select(_compare(call, sign, a, b), a, b)


@elementwise()
def larger(call: Call, a: Vector, b: Vector) -> Vector:
    return _pick(call, ">", a, b)


@elementwise()
def smaller(call: Call, a: Vector, b: Vector) -> Vector:
    return _pick(call, "<", a, b)


@elementwise(gives=types.int32)
def float_bits(call: Call, a: Vector) -> Vector:
    return call.builder.bitcast(a, _INTEGERS.vector)


@elementwise(gives=types.float32)
def from_bits(call: Call, a: Vector) -> Vector:
    return call.builder.bitcast(a, _FLOATS.vector)


def _row_count(kind: Any) -> int:
    return kind.rows if isinstance(kind, LanesType) else 1


@instruction(lambda value: LanesType(types.float32, _row_count(value)))
def single(call: Call) -> list[Vector]:
    """Lanes, or a number in every lane, as float32."""
    return call.rows(0, call.result)


@instruction(lambda value: LanesType(types.float64, _row_count(value)))
def double(call: Call) -> list[Vector]:
    """Likewise as float64."""
    return call.rows(0, call.result)


@instruction(lambda: _INTEGERS)
def lane_numbers(call: Call) -> list[Vector]:
    return [ir.Constant(_INTEGERS.vector, list(range(LANES)))]


@instruction(lambda *parts: LanesType(parts[0].dtype, sum(map(_row_count, parts))))
def stack(call: Call) -> list[Vector]:
    """The rows of all the arguments, in the type of the first."""
    return [row for part in range(len(call.types)) for row in call.rows(part, call.result)]


@instruction(lambda lanes: LanesType(lanes.dtype))
def row_sum(call: Call) -> list[Vector]:
    """The rows added up."""
    return [reduce(lambda a, b: call.builder.fadd(a, b, flags=_FUSED), call.rows(0))]


def _across_each_row(call: Call, combine: Any) -> list[Vector]:
    rows = call.rows(0)
    zero = ir.Constant(call.result.vector, None)
    for _ in range(LANES.bit_length() - 1):
        pairs = zip(rows[::2], [*rows[1::2], zero], strict=False)
        rows = [
            combine(*(call.shuffled(list(range(odd, 2 * LANES, 2)), a, b) for odd in (0, 1)))
            for a, b in pairs
        ]
    return rows


@instruction(lambda lanes: LanesType(lanes.dtype))
def lane_sums(call: Call) -> list[Vector]:
    """One row, which holds the sum of each given row in the lane of that row's number."""
    return _across_each_row(call, call.builder.fadd)


@instruction(lambda lanes: LanesType(lanes.dtype))
def lane_maxima(call: Call) -> list[Vector]:
    """Likewise with the maximum of each."""
    return _across_each_row(call, lambda a, b: _pick(call, ">", a, b))


def _across_lanes(call: Call, combine: Any) -> Any:
    (row,) = call.rows(0)
    while (half := row.type.count // 2) > 0:
        halves = (call.shuffled(list(range(at, at + half)), row) for at in (0, half))
        row = combine(*halves)
    return call.builder.extract_element(row, ir.IntType(32)(0))


@instruction(lambda row: row.dtype)
def lane_sum(call: Call) -> Any:
    """Of one row, as a number."""
    return _across_lanes(call, call.builder.fadd)


@instruction(lambda row: row.dtype)
def lane_min(call: Call) -> Any:
    """Of one row, as a number."""
    return _across_lanes(call, lambda a, b: _pick(call, "<", a, b))


@instruction(lambda row: row.dtype)
def lane_bits(call: Call) -> Any:
    """Those that are set anywhere in one row of whole numbers."""
    return _across_lanes(call, call.builder.or_)


@instruction(lambda condition: types.int64)
def true_lanes(call: Call) -> Any:
    """A whole number with a bit for each lane in which a condition holds."""
    bits = [call.builder.bitcast(row, ir.IntType(LANES)) for row in call.rows(0)]
    wide = ir.IntType(64)
    shifted = (
        call.builder.shl(call.builder.zext(part, wide), wide(LANES * row))
        for row, part in enumerate(bits)
    )
    return reduce(call.builder.or_, shifted)


@instruction(lambda bits: types.int64)
def lowest_bit(call: Call) -> Any:
    return call.builder.cttz(call.index(0), ir.IntType(1)(1))


@instruction(lambda lanes, run: lanes if isinstance(run, types.Literal) else None)
def sort_rows(call: Call) -> list[Vector]:
    """`sort_rows(lanes, run)` sorts each lane down its rows, of which each `run` are in order
    already. It is Batcher's odd-even merge sort, which has no branches, for 2^n rows.
    """
    rows = call.rows(0)
    run = call.types[1].literal_value
    while run < len(rows):
        gap = run
        while gap:
            for start in range(gap % run, len(rows) - gap, 2 * gap):
                for low in range(start, start + gap):
                    if low // (2 * run) == (low + gap) // (2 * run):
                        a, b = rows[low], rows[low + gap]
                        rows[low] = _pick(call, "<", a, b)
                        rows[low + gap] = _pick(call, ">", a, b)
            gap //= 2
        run *= 2
    return rows


@inlined
def clip(value: Lanes, limit: float) -> Lanes:
    return smaller(larger(value, -limit), limit)


@inlined
def dot(a: Lanes, b: Lanes) -> Lanes:
    return row_sum(a * b)


@inlined
def cross(a: Lanes, b: Lanes) -> Lanes:
    return stack(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


@inlined
def in_frame(frame: Lanes, vector: Lanes) -> Lanes:
    """A frame is nine rows: three axes."""
    return stack(dot(frame[:3], vector), dot(frame[3:6], vector), dot(frame[6:], vector))


@inlined
def from_frame(frame: Lanes, vector: Lanes) -> Lanes:
    return frame[:3] * vector[0] + frame[3:6] * vector[1] + frame[6:] * vector[2]


@inlined
def log(value: Lanes) -> Lanes:
    """Of positive float32. The exponent is split off, and a series gives the rest."""
    root_of_half = 0x3F3504F3
    exponent = (float_bits(value) - root_of_half) >> 23
    mantissa = from_bits(float_bits(value) - (exponent << 23))
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    series = 2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7)))
    return ratio * series + single(exponent) * 0.6931471805599453


@inlined
def exp(value: Lanes) -> Lanes:
    """Of float32 from -3 to 20: a series for a 256th of it, squared eight times."""
    small = clip(value, 20) * (1 / 256)
    grown = small * (1 + small * (1 / 2 + small * (1 / 6 + small * (1 / 24))))  # less 1
    for _ in range(8):
        grown *= grown + 2
    return grown + 1


@inlined
def sigmoid(value: Lanes) -> Lanes:
    rising = exp(abs(value))
    return where(value < 0, 1, rising) / (1 + rising)
