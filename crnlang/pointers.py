"""What kernels need in order to talk to C: calls through an address, and tables behind a pointer.

These use numba's code generation, which is why its tested versions are bounded in `pyproject.toml`.
"""

from __future__ import annotations

from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

MOST_WORDS = 1024  # of a stored tuple


def numba_type(annotation: Any) -> Any:
    """The type of a named tuple of arrays and numbers. An array of records is annotated with its dtype."""
    if hasattr(annotation, "_fields"):
        hints = get_type_hints(annotation, include_extras=True)
        return types.NamedTuple([numba_type(one) for one in hints.values()], annotation)
    if get_origin(annotation) is Annotated:
        return numba.from_dtype(get_args(annotation)[1])[::1]
    if arguments := get_args(annotation):
        # NDArray[T] holds T itself from NumPy 2.5 on, and a shape and dtype[T] before.
        (scalar,) = get_args(arguments[-1]) or arguments
        return numba.from_dtype(np.dtype(scalar))[::1]
    return numba.typeof(annotation())


@intrinsic
def store(_: Any, memory: Any, tables: Any) -> Any:
    """Writes a tuple of arrays into `memory`. The caller keeps the arrays alive."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(memory)(context, builder, arguments[0]).data
        assert context.get_abi_sizeof(arguments[1].type) <= 8 * MOST_WORDS
        builder.store(arguments[1], builder.bitcast(data, arguments[1].type.as_pointer()))

    return types.void(memory, tables), generate


def field_reader(annotation: Any, name: str) -> Any:
    """An intrinsic that reads this field of a named tuple, given the address at which `store` put the tuple."""
    whole, place = numba_type(annotation), annotation._fields.index(name)

    def read(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = builder.inttoptr(arguments[0], context.get_value_type(whole).as_pointer())
            return builder.load(builder.gep(pointer, [ir.IntType(32)(0), ir.IntType(32)(place)]))

        return whole[place](types.int64), generate

    return intrinsic(read)


@intrinsic
def call(_: Any, address: Any, arguments: Any) -> Any:
    """Calls a C function with a tuple of doubles and whole words, and gives the word that it returns."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = [builder.extract_value(values[1], place) for place in range(len(arguments))]
        function = ir.FunctionType(ir.IntType(64), [part.type for part in parts])
        return builder.call(builder.inttoptr(values[0], function.as_pointer()), parts)

    return types.int64(types.int64, arguments), generate


@intrinsic
def word_at(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], ir.IntType(64).as_pointer()))

    return types.int64(types.int64), generate


@intrinsic
def numbers_at(_: Any, address: Any, length: Any) -> Any:
    """As `numba.carray`, which needs reference counting."""
    array_type = types.float64[::1]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, step = context.make_array(array_type)(context, builder), context.get_constant(types.intp, 8)
        data = builder.inttoptr(arguments[0], array.data.type)
        context.populate_array(array, data=data, shape=[arguments[1]], strides=[step], itemsize=step, meminfo=None)
        return array._getvalue()

    return array_type(types.int64, types.int64), generate
