"""The compiled functions that CVODE calls. They find their tables through its one pointer of user data."""

from __future__ import annotations

from typing import Any, get_args, get_type_hints

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from crnlang.jit import c_callback, hot_kernel, inline
from crnlang.numeric.newton import Newton, factor, solve
from crnlang.numeric.program import Program, derivative
from crnlang.numeric.types import I64
from crnlang.simulation.sundials import DIRECT

USER_DATA_WORDS = 512

_POINTER, _REAL, _INT = types.voidptr, types.float64, types.int32


def _numba_type(annotation: Any) -> Any:
    if hasattr(annotation, "_fields"):
        return types.NamedTuple([_numba_type(one) for one in get_type_hints(annotation).values()], annotation)
    if arguments := get_args(annotation):
        # NDArray[T] holds T itself from NumPy 2.5 on, and a shape and dtype[T] before.
        (scalar,) = get_args(arguments[-1]) or arguments
        return numba.from_dtype(np.dtype(scalar))[::1]
    return numba.typeof(annotation())


_TABLES = types.Tuple([_numba_type(Program), _numba_type(Newton)])


@intrinsic
def _store(_: Any, memory: Any, tables: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(memory)(context, builder, arguments[0]).data
        assert context.get_abi_sizeof(arguments[1].type) <= 8 * USER_DATA_WORDS
        builder.store(arguments[1], builder.bitcast(data, arguments[1].type.as_pointer()))

    return types.void(memory, _TABLES), generate


@intrinsic
def _tables(_: Any, pointer: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.bitcast(arguments[0], context.get_value_type(_TABLES).as_pointer()))

    return _TABLES(pointer), generate


@intrinsic
def _field(_: Any, struct: Any, place: Any) -> Any:
    """The pointer that is a C struct's field at this place."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.gep(builder.bitcast(arguments[0], arguments[0].type.as_pointer()), [arguments[1]]))

    return _POINTER(struct, types.intp), generate


@hot_kernel
def store_tables(memory: I64, program: Program, matrix: Newton) -> None:
    """Writes the tables' addresses into `memory`, which is then the user data. The caller keeps all of them alive."""
    _store(memory, (program, matrix))


@intrinsic
def _view(_: Any, pointer: Any, length: Any) -> Any:
    """As `numba.carray`, which needs reference counting."""
    array_type = types.float64[::1]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, step = context.make_array(array_type)(context, builder), context.get_constant(types.intp, 8)
        data = builder.bitcast(arguments[0], array.data.type)
        context.populate_array(array, data=data, shape=[arguments[1]], strides=[step], itemsize=step, meminfo=None)
        return array._getvalue()

    return array_type(pointer, length), generate


@inline
def _numbers(vector: Any) -> Any:
    """A serial N_Vector starts with its content, whose second word points at the numbers."""
    return _field(_field(vector, 0), 1)


def _callback(*arguments: Any) -> Any:
    return c_callback(_INT(*arguments))


@inline
def _set_up(t: float, y: Any, is_current: Any, gamma: float, user: Any) -> int:
    program, matrix = _tables(user)
    is_current[0] = 1
    return 0 if factor(matrix, program, t, _view(_numbers(y), len(matrix.place)), gamma) else 1


@_callback(_REAL, _POINTER, _POINTER, _POINTER)
def right_hand_side(t: float, y: Any, out: Any, user: Any) -> int:
    program, matrix = _tables(user)
    derivative(program, t, _view(_numbers(y), len(matrix.place)), _view(_numbers(out), len(matrix.place)))
    return 0


@_callback(_POINTER)
def solver_type(solver: Any) -> int:
    return DIRECT


@_callback(_REAL, _POINTER, _POINTER, _POINTER, _INT, types.CPointer(_INT), _REAL, *[_POINTER] * 4)
def set_up_solver(
    t: float, y: Any, f: Any, unused: Any, reuse: int, is_current: Any, gamma: float, user: Any, a: Any, b: Any, c: Any
) -> int:
    return _set_up(t, y, is_current, gamma, user)


@_callback(_POINTER, _POINTER, _POINTER, _POINTER, _REAL)
def apply_solver(solver: Any, unused: Any, x: Any, b: Any, tolerance: float) -> int:
    _, matrix = _tables(_field(solver, 0))
    solve(matrix, _view(_numbers(b), len(matrix.place)), _view(_numbers(x), len(matrix.place)))
    return 0


@_callback(_REAL, _POINTER, _POINTER, _INT, types.CPointer(_INT), _REAL, _POINTER)
def set_up_preconditioner(t: float, y: Any, f: Any, reuse: int, is_current: Any, gamma: float, user: Any) -> int:
    return _set_up(t, y, is_current, gamma, user)


@_callback(_REAL, _POINTER, _POINTER, _POINTER, _POINTER, _REAL, _REAL, _INT, _POINTER)
def apply_preconditioner(
    t: float, y: Any, f: Any, b: Any, x: Any, gamma: float, delta: float, side: int, user: Any
) -> int:
    _, matrix = _tables(user)
    solve(matrix, _view(_numbers(b), len(matrix.place)), _view(_numbers(x), len(matrix.place)))
    return 0
