"""What kernels need in order to talk to C: calls through an address, and tables behind a pointer.

These use numba's code generation, which is why its tested versions are bounded in `pyproject.toml`.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from itertools import chain, count
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from crnlang.vectors import array_at

_WORD = ir.IntType(64)


@cache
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


def stored(tables: tuple[Any, ...]) -> NDArray[np.int64]:
    """A nested tuple as words for `reader`: an array's address and length, or a number. The caller keeps them alive."""

    def words(part: Any) -> Iterable[int]:
        if isinstance(part, np.ndarray):
            return part.ctypes.data if len(part) else 0, len(part)
        if isinstance(part, tuple):
            return chain.from_iterable(map(words, part))
        return [int(np.float64(part).view(np.int64)) if isinstance(part, float) else part]

    return np.fromiter(words(tables), np.int64)


def reader(annotation: Any, name: str | None = None) -> Any:
    """An intrinsic that reads a named tuple, or this field of it, given the address of its `stored` words."""
    whole = numba_type(annotation)
    place = annotation._fields.index(name) if name else 0
    kind, first = whole[place] if name else whole, sum(map(_count_words, whole.types[:place]))

    def read(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            memory = builder.inttoptr(arguments[0], _WORD.as_pointer())
            words = (builder.load(builder.gep(memory, [_WORD(at)])) for at in count(first))

            def value(own: Any) -> Any:
                if isinstance(own, types.Array):
                    return array_at(context, builder, own, next(words), next(words))
                if isinstance(own, types.BaseTuple):
                    return context.make_tuple(builder, own, [value(part) for part in own])
                if isinstance(own, types.Float):
                    return builder.bitcast(next(words), ir.DoubleType())
                return context.cast(builder, next(words), types.int64, own)

            return value(kind)

        return kind(types.int64), generate

    return intrinsic(read)


def _count_words(kind: Any) -> int:
    return sum(map(_count_words, kind)) if isinstance(kind, types.BaseTuple) else 1 + isinstance(kind, types.Array)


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
    kind = types.float64[::1]
    return kind(types.int64, types.int64), lambda context, builder, _, values: array_at(context, builder, kind, *values)
