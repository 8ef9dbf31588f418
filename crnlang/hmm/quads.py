"""Arithmetic on four numbers in one machine vector.

Quads have `+`, `*` and `/`. Arrays must be flat and contiguous, and quad i is their entries 4i to 4i + 3.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from crnlang.vectors import Vector, address

_QUAD = Vector(4)
_VECTOR = ir.VectorType(ir.DoubleType(), 4)
_LANES = [ir.IntType(32)(lane) for lane in range(4)]


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(address(context, builder, signature, arguments, 4), align=8)

    return _QUAD(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """The array holds floats, or unsigned integers to which the values are converted."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = address(context, builder, signature, arguments, 4)
        floats = array.dtype == types.float64
        builder.store(arguments[2] if floats else builder.fptoui(arguments[2], place.type.pointee), place, align=1)

    return types.void(array, index, value), generate


@intrinsic
def quad(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _VECTOR(None)
        for lane, argument in zip(_LANES, arguments):
            vector = builder.insert_element(vector, argument, lane)
        return vector

    return _QUAD(*[types.float64] * 4), generate


@intrinsic
def parts(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        numbers = [builder.extract_element(arguments[0], lane) for lane in _LANES]
        return context.make_tuple(builder, signature.return_type, numbers)

    return types.UniTuple(types.float64, 4)(value), generate


@intrinsic
def where_greater(_: Any, left: Any, right: Any, yes: Any, no: Any) -> Any:
    """`yes if left > right else no`, lane by lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments[:2]), *arguments[2:])

    return _QUAD(left, right, yes, no), generate


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=["contract"])

        return _QUAD(left, right), generate

    @overload(operation)
    def choose(left, right):  # type: ignore[no-untyped-def]  # numba wants the same signature as the lambda's
        return (lambda left, right: apply(left, right)) if left == right == _QUAD else None


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
