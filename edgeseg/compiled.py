"""How kernels are compiled, and a 16-lane float vector for their inner loops.

Kernels are serial and release the GIL. Threads work on separate chunks above them, so that numba's
and torch's thread pools never compete. LLVM's own vectoriser gives up on loops as short as a
neighbourhood, hence the explicit vector type; it lowers to whatever the processor has.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def inlined(function: Callable[..., Any]) -> Any:
    """Compile into the kernels that call it. It may not allocate, and pays no reference
    counting.
    """
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "_nrt": False}
    return numba.njit(**options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use. The code is cached beside the source, or else in the user's cache
    folder.
    """
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither place can be written
        return numba.njit(**_OPTIONS)(function)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_intrinsic: Any = intrinsic  # kernels call these without their first argument
_lanes = _Lanes()
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(64)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front: Any) -> None:
        super().__init__(manager, front, _VECTOR)


def _instruction(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *values)` into a function of one to three arguments that kernels can
    call.
    """

    def define(emit: Callable[..., Any]) -> Any:
        typed = (
            result(*arguments),
            lambda context, builder, signature, values: emit(builder, *values),
        )
        forms = (lambda _, a: typed, lambda _, a, b: typed, lambda _, a, b, c: typed)
        return intrinsic(forms[len(arguments) - 1])

    return define


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _VECTOR.as_pointer())


@_intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Sixteen floats of a C-contiguous float32 array, from the flat index `start`."""
    return _lanes(array, types.int64), lambda c, b, s, v: b.load(
        _address(c, b, s, v), align=4, typ=_VECTOR
    )


@_intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.int64, _lanes), emit


@_instruction(_lanes, types.float32)
def splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(
        first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
    )


@_instruction(_lanes, _lanes, _lanes, _lanes)
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    shape = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.fmuladd.v{LANES}f32")
    return builder.call(function, [a, b, c])


@_instruction(_lanes, _lanes, _lanes)
def larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_instruction(_lanes, _lanes, _lanes, _lanes)
def where_less(builder: Any, a: Any, b: Any, value: Any) -> Any:
    """`value` in the lanes where a < b, else zero."""
    return builder.select(builder.fcmp_ordered("<", a, b), value, ir.Constant(_VECTOR, None))


@_instruction(types.int64, _lanes, _lanes)
def less_bits(builder: Any, a: Any, b: Any) -> Any:
    """One bit for each lane where a < b."""
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(LANES)), _INT)


@_instruction(types.int64, types.int64)
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@_instruction(types.int64, types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(1))


def _define_operator(symbol: Any, name: str) -> None:
    apply = _instruction(_lanes, _lanes, _lanes)(lambda builder, a, b: getattr(builder, name)(a, b))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _lanes else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
