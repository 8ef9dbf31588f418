"""Solves Newton's systems (I - γJ)x = b with the structure that `ordering` found.

The program's intermediate cells stay in the system as unknowns of their own, which keeps it as sparse as the program
is short. Nothing is pivoted: the matrix nears I as the step shrinks, and species that are exactly 0 stay so.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from crnlang.jit import hot_kernel, inline
from crnlang.numeric import multigrid
from crnlang.numeric.program import Program, clear, differentiate
from crnlang.numeric.sparse import SPARES, eliminate, less_row, new_marks
from crnlang.numeric.types import F64, I64, U32
from crnlang.pointers import call
from crnlang.vectors import LANES, in_lanes, lane


class Newton(NamedTuple):
    """A sparse matrix by rows. The first `border` rows and columns are the border; the rest is block triangular."""

    starts: U32
    inner: U32  # each row's first entry past the border
    diagonal: U32
    columns: U32
    blocks: U32  # the first and the end row of each block of several rows, then the size twice
    place: U32  # each species' row
    slots: U32  # each slope's entry
    border: int
    exact: bool  # false if blocks are factored without fill, which makes this a preconditioner
    diffuses: bool = False  # if so `multigrid` does the work, and there are neither blocks nor a border
    local: int = 0  # how many unknowns, the first ones, it then eliminates exactly

    entries: F64 = np.zeros(0)  # and spare ones, for whatever is to be dropped
    inverse: F64 = np.zeros(0)  # of the diagonal
    schur: F64 = np.zeros(0)  # the factored system of the border
    z: F64 = np.zeros(0)  # a right-hand side and its solution
    wide: F64 = np.zeros(0)  # a machine vector for each row, and one of zeros
    marks: U32 = np.zeros(0, np.uint32)  # for each column, its entry in the row that is being factored
    levels: I64 = np.zeros(0, np.int64)  # multigrid's memory, and the addresses of its two functions
    set_up: int = 0
    cycle: int = 0


def with_own_memory(matrix: Newton) -> Newton:
    """The same pattern, with room for factors of its own. The pattern alone has none."""
    size, count = len(matrix.diagonal), len(matrix.columns)
    if matrix.diffuses:
        entries, levels = multigrid.new_levels(matrix)
        set_up, cycle = multigrid.set_up(), multigrid.cycle()
        return matrix._replace(entries=entries, inverse=np.zeros(size), levels=levels, set_up=set_up, cycle=cycle)
    return matrix._replace(
        entries=np.zeros(count + SPARES),
        inverse=np.zeros(size),
        schur=np.zeros(matrix.border**2),
        z=np.zeros(2 * size),
        wide=np.zeros((size + 1) * LANES if matrix.border else 0),
        marks=new_marks(size, count),
    )


@hot_kernel
def factor(matrix: Newton, program: Program, w: F64, gammas: F64) -> bool:
    """Computes the LU factors at the state that the cells hold, with a γ for each species. Returns whether it could."""
    entries, starts, inverse = matrix.entries, matrix.starts, matrix.inverse
    clear(entries)
    differentiate(program, w, matrix.slots, entries)
    for i in range(len(inverse)):
        inverse[i] = -1
    for i in range(len(gammas)):
        inverse[matrix.place[i]] = -gammas[i]
    for i in range(len(inverse)):
        for e in range(starts[i], starts[i + 1]):
            entries[e] *= inverse[i]
        entries[matrix.diagonal[i]] += 1
        inverse[i] = 1 / entries[matrix.diagonal[i]]
    if matrix.diffuses:
        return np.int32(call(matrix.set_up, (matrix.levels.ctypes.data, gammas.ctypes.data))) != 0
    for b in range(0, len(matrix.blocks) - 2, 2):
        eliminate(matrix, matrix.inner, matrix.blocks[b], matrix.blocks[b + 1], matrix.blocks[b + 1])
    _factor_border(matrix)
    total = 0.0
    for i in range(matrix.border, len(inverse)):
        total += inverse[i]
    for i in range(matrix.border):
        total += matrix.schur[i * matrix.border + i]
    return math.isfinite(total)


@inline
def _factor_border(matrix: Newton) -> None:
    """Builds the Schur complement, some columns at a time, and factors it."""
    size, schur = matrix.border, matrix.schur
    wide, zero = in_lanes(matrix.wide), in_lanes(matrix.wide[-LANES:])
    for first in range(0, size, LANES):
        count = min(LANES, size - first)
        clear(matrix.wide[: size * LANES])
        for j in range(count):
            matrix.wide[(first + j) * LANES + j] = 1
        _sweep(matrix, matrix.starts, zero, 0, wide)
        for i in range(size):
            total = less_row(matrix, zero[0], matrix.starts[i], matrix.starts[i + 1], wide)
            for j in range(count):
                schur[i * size + first + j] = -lane(total, j)
    for k in range(size):
        pivot = schur[k * size : (k + 1) * size]
        pivot[k] = 1 / pivot[k]
        for i in range(k + 1, size):
            row = schur[i * size : (i + 1) * size]
            row[k] = share = row[k] * pivot[k]
            if share:
                rest, above = row[k + 1 :], pivot[k + 1 :]
                for j in range(len(rest)):
                    rest[j] -= share * above[j]


@hot_kernel
def _sweep(matrix: Newton, firsts: U32, b: F64, stride: int, z: F64) -> None:
    """Solves for the rows past the border, reading each from its entry in `firsts` on, and b with this stride."""
    i = np.uint64(matrix.border)
    for block in range(0, len(matrix.blocks), 2):
        first, end = np.uint64(matrix.blocks[block]), np.uint64(matrix.blocks[block + 1])
        while i < end:
            z[i] = matrix.inverse[i] * less_row(matrix, b[i * np.uint64(stride)], firsts[i], matrix.diagonal[i], z)
            i += np.uint64(1)
        after = end - np.uint64(1)
        while after > first:
            k = after - np.uint64(1)
            z[k] = less_row(matrix, z[k], matrix.diagonal[k] + np.uint32(1), matrix.starts[after], z)
            after = k


@inline
def _solve(matrix: Newton, b: F64, z: F64) -> None:
    """Only the species' rows of b are ever written, so the others stay 0."""
    size, schur = matrix.border, matrix.schur
    is_sparse = size < len(matrix.place)
    if size and is_sparse:
        _sweep(matrix, matrix.inner, b, 1, z)
    for i in range(size):
        total, row = b[i], schur[i * size :]
        if is_sparse:
            total = less_row(matrix, total, matrix.inner[i], matrix.starts[i + 1], z)
        for j in range(i):
            total -= row[j] * z[j]
        z[i] = total
    for i in range(size - 1, -1, -1):
        total, row = z[i], schur[i * size :]
        for j in range(size - 1, i, -1):  # the newest value last, so that rows overlap in the processor
            total -= row[np.uint64(j)] * z[np.uint64(j)]
        z[i] = row[i] * total
    if is_sparse:
        _sweep(matrix, matrix.starts, b, 1, z)


@hot_kernel
def solve(matrix: Newton, rhs: F64, x: F64) -> None:
    """Solves with the last factors. `x` may be the same array as `rhs`."""
    if matrix.diffuses:
        call(matrix.cycle, (matrix.levels.ctypes.data, rhs.ctypes.data, x.ctypes.data, 1))
        return
    b, z = matrix.z[: len(matrix.inverse)], matrix.z[len(matrix.inverse) :]
    for i in range(len(rhs)):
        b[matrix.place[i]] = rhs[i]
    _solve(matrix, b, z)
    for i in range(len(x)):
        x[i] = z[matrix.place[i]]


@hot_kernel
def solve_many(matrix: Newton, count: int, rhs: F64, x: F64, room: F64) -> None:
    """For right-hand sides that are the columns of a matrix. `room` holds two wide vectors, and starts as zeros."""
    if matrix.diffuses:
        call(matrix.cycle, (matrix.levels.ctypes.data, rhs.ctypes.data, x.ctypes.data, count))
        return
    middle = len(matrix.inverse) * LANES
    b, z = room[:middle], room[middle:]
    for first in range(0, count, LANES):
        lanes = min(LANES, count - first)
        for i, row in enumerate(matrix.place):
            for j in range(lanes):
                b[row * LANES + j] = rhs[i * count + first + j]
        _solve(matrix, in_lanes(b), in_lanes(z))
        for i, row in enumerate(matrix.place):
            for j in range(lanes):
                x[i * count + first + j] = z[row * LANES + j]
