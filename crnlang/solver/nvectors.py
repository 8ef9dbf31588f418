"""CVODE's vectors: SUNDIALS' serial ones, with the operations of every step done in whole machine vectors.

A step makes some fifty of these calls, so on a small network they would otherwise take a third of its time. Each
vector's numbers follow its header, with room to spare at the end. What lies there is never looked at.
"""

from __future__ import annotations

import math
from contextlib import ExitStack
from ctypes import CFUNCTYPE, c_void_p, cast
from functools import cache
from typing import Any

import numba
import numpy as np

from crnlang.jit import POINTER, REAL, c_callback, inline
from crnlang.numeric.types import F64
from crnlang.pointers import numbers_at, word_at
from crnlang.solver.sundials import Library, words
from crnlang.vectors import LANES, in_lanes, is_within, largest_lane, padded, sum_of_lanes, where

_HEADER = LANES  # words: the fields of a serial vector first, and the length last
_OPERATIONS = 48  # the part of a vector's table of operations that has all those that are replaced


class NVectors:
    """Makes the vectors of one solver, and CVODE's copies of them, and holds their memory."""

    def __init__(self, lib: Library, context: c_void_p, length: int, lanes: int, cleanup: ExitStack) -> None:
        self._lib, self._context, self._length, self._cleanup = lib, context, length, cleanup
        self._blocks: list[F64] = []
        self._template = lib.N_VMake_Serial(length, marker := id(self), context)
        cleanup.callback(lib.N_VDestroy, self._template)
        lib.N_VEnableFusedOps_Serial(self._template, 1)
        content, table = words(self._template, 2)
        # The pointer to the numbers is the last field, and comes sooner in a build with 32-bit indices.
        self._fields = [one or 0 for one in words(content, 1 if words(content, 2)[1] == marker else 2)]

        self._clone = CFUNCTYPE(c_void_p, c_void_p)(self._cloned)
        own = {
            "N_VClone": cast(self._clone, c_void_p).value,
            "N_VDestroy": lib.address("N_VFreeEmpty"),
            "N_VWrmsNorm": _norm() if lanes == 1 else _norm_of_worst_lane(),
            **_replacements(),
        }
        self._table = words(table, _OPERATIONS)
        serial = list(self._table)
        self._own = {serial.index(lib.address(f"{name}_Serial")): address for name, address in own.items()}

    def new(self) -> tuple[int, F64]:
        """A vector that lasts as long as the solver, and its numbers."""
        vector, numbers = self._made()
        self._cleanup.callback(self._lib.N_VDestroy, vector)
        return vector, numbers

    def _cloned(self, original: int) -> int | None:
        try:
            return self._made()[0]
        except MemoryError:
            return None

    def _made(self) -> tuple[int, F64]:
        self._blocks.append(block := np.zeros(LANES + _HEADER + padded(self._length)))
        address = block.ctypes.data
        skipped = -address // 8 % LANES  # so that no machine vector straddles two cache lines
        address += 8 * skipped
        header = words(address, _HEADER)
        header[: len(self._fields) + 1], header[-1] = (*self._fields, address + 8 * _HEADER), self._length
        vector = self._lib.N_VNewEmpty(self._context)
        self._lib.N_VCopyOps(self._template, vector)
        words(vector, 1)[0], table = address, words(words(vector, 2)[1], _OPERATIONS)
        for place, function in self._own.items():
            table[place] = function
        return vector, block[skipped + _HEADER :][: self._length]


@cache
def _replacements() -> dict[str, int]:
    return {
        "N_VLinearSum": _linear_sum(),
        "N_VScale": _scale(),
        "N_VLinearCombination": _linear_combination(),
        "N_VScaleAddMulti": _add_multiples(),
    }


@inline
def numbers_in(vector: int) -> int:
    """Their address."""
    return word_at(vector) + 8 * _HEADER


@numba.njit(inline="always")  # a function of its own could not return an array without counting references
def _parts(vector: int) -> Any:
    return in_lanes(numbers_at(numbers_in(vector), word_at(numbers_in(vector) - 8)))


@inline
def _set_sum(a: float, x: int, b: float, y: int, z: int) -> None:
    xs, ys, zs = _parts(x), _parts(y), _parts(z)
    for i in range(len(zs)):
        zs[i] = a * xs[i] + b * ys[i]


@inline
def _set_multiple(a: float, x: int, z: int) -> None:
    xs, zs = _parts(x), _parts(z)
    for i in range(len(zs)):
        zs[i] = a * xs[i]


@c_callback(REAL, POINTER, REAL, POINTER, POINTER)
def _linear_sum(a: float, x: int, b: float, y: int, z: int) -> int:
    _set_sum(a, x, b, y, z)
    return 0


@c_callback(REAL, POINTER, POINTER)
def _scale(a: float, x: int, z: int) -> int:
    _set_multiple(a, x, z)
    return 0


@c_callback(numba.int32, POINTER, POINTER, POINTER)
def _linear_combination(count: int, factors: int, xs: int, z: int) -> int:
    _set_multiple(numbers_at(factors, count)[0], word_at(xs), z)
    for j in range(1, count):
        _set_sum(numbers_at(factors, count)[j], word_at(xs + 8 * j), 1.0, z, z)
    return 0


@c_callback(numba.int32, POINTER, POINTER, POINTER, POINTER)
def _add_multiples(count: int, factors: int, x: int, ys: int, zs: int) -> int:
    for j in range(count):
        _set_sum(numbers_at(factors, count)[j], x, 1.0, word_at(ys + 8 * j), word_at(zs + 8 * j))
    return 0


@inline
def _mean_squares(x: int, weights: int) -> Any:
    """Each lane's share of the mean of the weighted squares."""
    xs, ws, length, total = _parts(x), _parts(weights), word_at(numbers_in(x) - 8), 0.0
    for i in range(len(xs)):
        weighted = where(is_within(length, i), xs[i] * ws[i], 0.0)
        total += weighted * weighted
    return total * (1 / length)


@c_callback(POINTER, POINTER, result=REAL)
def _norm(x: int, weights: int) -> float:
    return math.sqrt(sum_of_lanes(_mean_squares(x, weights)))


@c_callback(POINTER, POINTER, result=REAL)
def _norm_of_worst_lane(x: int, weights: int) -> float:
    """Each lane holds a run of its own, and must pass the error test as it would alone."""
    squares = _mean_squares(x, weights)
    return math.sqrt(LANES * largest_lane(squares)) + 0 * sum_of_lanes(squares)  # a NaN in any lane counts
