"""`Lanes` as a type that numba knows, and how functions on it are defined in LLVM's terms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer, infer_global, signature
from numba.extending import lower_builtin, models, register_model

LANES = 16
Vector = Any  # an LLVM value: one row
_ELEMENTS = {
    types.boolean: ir.IntType(1),
    types.int32: ir.IntType(32),
    types.float32: ir.FloatType(),
    types.float64: ir.DoubleType(),
}


class LanesType(types.Type):
    def __init__(self, dtype: Any, rows: int = 1) -> None:
        self.dtype = dtype
        self.rows = rows
        self.vector = ir.VectorType(_ELEMENTS[dtype], LANES)
        super().__init__(name=f"Lanes({dtype}, {rows})")


@register_model(LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, ir.ArrayType(lanes.vector, lanes.rows))


class Call:
    """One call of an instruction, while it is being compiled."""

    def __init__(self, context: Any, builder: Any, typed: Any, values: list[Any]) -> None:
        self.context = context
        self.builder = builder
        self.result = typed.return_type
        self.types = typed.args
        self.values = values

    def rows(self, argument: int, like: LanesType | None = None) -> list[Vector]:
        """Of an argument. To be `like` other lanes, it is converted, and a number is repeated."""
        kind, value = self.types[argument], self.values[argument]
        like = like or kind
        if not isinstance(kind, LanesType):
            number = self.context.cast(self.builder, value, kind, like.dtype)
            return [self.repeated(number)]
        rows = [self.builder.extract_value(value, row) for row in range(kind.rows)]
        if kind.dtype in (like.dtype, types.boolean):
            return rows
        convert = {
            (types.int32, types.float32): self.builder.sitofp,
            (types.float32, types.float64): self.builder.fpext,
            (types.float64, types.float32): self.builder.fptrunc,
        }[kind.dtype, like.dtype]
        return [convert(row, like.vector) for row in rows]

    def index(self, argument: int) -> Any:
        return self.context.cast(
            self.builder, self.values[argument], self.types[argument], types.int64
        )

    def repeated(self, number: Any) -> Vector:
        empty = ir.Constant(ir.VectorType(number.type, LANES), ir.Undefined)
        first = self.builder.insert_element(empty, number, ir.IntType(32)(0))
        return self.shuffled([0] * LANES, first)

    def shuffled(self, order: list[int], first: Vector, second: Vector = None) -> Vector:
        """The elements of one vector, or of two in a row, in that order."""
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
        return self.builder.shuffle_vector(first, first if second is None else second, mask)

    def intrinsic(self, name: str, *vectors: Vector) -> Vector:
        kind = vectors[0].type
        function = cgutils.get_or_insert_function(
            self.builder.module,
            ir.FunctionType(kind, [kind] * len(vectors)),
            f"llvm.{name}.v{LANES}{kind.element.intrinsic_name}",
        )
        return self.builder.call(function, vectors)


def instruction(
    gives: Callable[..., Any], *operators: Any
) -> Callable[[Callable[[Call], Any]], Any]:
    """Make `emit(call)` a function that kernels can call, or the meaning of some operators.

    `gives` takes the types of the arguments to that of the result, or to None if they do not fit.
    Lanes are emitted as a list of rows.
    """

    def define(emit: Callable[[Call], Any]) -> Any:
        class Typing(AbstractTemplate):
            prefer_literal = True

            def generic(self, arguments: tuple[Any, ...], _: object) -> Any:
                result = gives(*arguments)
                return None if result is None else signature(result, *arguments)

        def lower(context: Any, builder: Any, typed: Any, values: list[Any]) -> Any:
            result = emit(Call(context, builder, typed, values))
            if result is None:
                return context.get_dummy_value()
            return cgutils.pack_array(builder, result) if isinstance(result, list) else result

        for function in operators or [emit]:
            infer_global(function, types.Function(type("Typing", (Typing,), {"key": function})))
            for forms in _OPERANDS if operators else [(types.VarArg(types.Any),)]:
                lower_builtin(function, *forms)(lower)
        return emit

    return define


_OPERANDS = [
    (LanesType,),
    (LanesType, LanesType),
    (LanesType, types.Number),
    (types.Number, LanesType),
]


def _chosen(rows: list[Any], index: int | slice | tuple[int, ...]) -> list[Any]:
    if isinstance(index, tuple):
        return [rows[row] for row in index]
    return rows[index] if isinstance(index, slice) else [rows[index]]


@infer
class _Indexing(AbstractTemplate):
    key = "static_getitem"  # numba's name for indexing by a constant

    def generic(self, arguments: tuple[Any, Any], _: object) -> Any:
        lanes, index = arguments
        if not isinstance(lanes, LanesType):
            return None
        return signature(LanesType(lanes.dtype, len(_chosen([0] * lanes.rows, index))), *arguments)


@lower_builtin("static_getitem", LanesType, types.Any)
def _take_rows(context: Any, builder: Any, typed: Any, values: list[Any]) -> Any:
    rows = Call(context, builder, typed, values).rows(0)
    return cgutils.pack_array(builder, _chosen(rows, values[1]))


def elementwise(*operators: Any, gives: Any = None) -> Callable[[Callable[..., Vector]], Any]:
    """An instruction from `emit(call, *vectors)` for one row. Numbers and single rows stand for as
    many rows as the other arguments have, and all take the widest type among the lanes.
    """

    def common(*kinds: Any) -> LanesType | None:
        lanes = [kind for kind in kinds if isinstance(kind, LanesType)]
        if not lanes:
            return None
        dtype = max((kind.dtype for kind in lanes), key=list(_ELEMENTS).index)
        return LanesType(dtype, max(kind.rows for kind in lanes))

    def result(*kinds: Any) -> LanesType | None:
        shared = common(*kinds)
        return LanesType(gives, shared.rows) if shared and gives else shared

    def define(emit: Callable[..., Vector]) -> Any:
        def each_row(call: Call) -> list[Vector]:
            shared = common(*call.types)
            arguments = [call.rows(number, shared) for number in range(len(call.types))]
            arguments = [rows * (call.result.rows // len(rows)) for rows in arguments]
            return [emit(call, *vectors) for vectors in zip(*arguments, strict=True)]

        each_row.__name__ = emit.__name__
        each_row.__doc__ = emit.__doc__
        return instruction(result, *operators)(each_row)

    return define
