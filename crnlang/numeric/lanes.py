"""Arithmetic on one number or on eight at once, so that the same sweep solves for one vector or for eight.

Row i of a flat array is a number. Row i of an array with `LANES` columns is a machine vector.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from crnlang.vectors import LANES, Vector

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, arguments[0]).data
    data = data if array.ndim == 1 else builder.bitcast(data, _VECTOR.as_pointer())
    return builder.gep(data, [context.cast(builder, arguments[1], signature.args[1], types.intp)])


def _times(builder: Any, factor: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        first = builder.insert_element(_VECTOR(None), factor, ir.IntType(32)(0))
        factor = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
    return builder.fmul(factor, value, flags=["contract"])


@intrinsic
def get_row(_: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return (types.float64 if array.ndim == 1 else Vector(LANES))(array, row), generate


@intrinsic
def set_row(_: Any, array: Any, row: Any, factor: Any, value: Any) -> Any:
    """`array[row] = factor * value`"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(_times(builder, *arguments[2:]), _address(context, builder, signature, arguments), align=8)

    return types.void(array, row, types.float64, value), generate


@intrinsic
def minus_product(_: Any, total: Any, factor: Any, value: Any) -> Any:
    """`total - factor * value`"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fsub(arguments[0], _times(builder, *arguments[1:]), flags=["contract"])

    return total(total, types.float64, value), generate
