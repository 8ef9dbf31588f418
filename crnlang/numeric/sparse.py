"""LU factors of a sparse matrix that is stored by rows, with sorted columns and with room for any fill that is wanted.

A `matrix` here is a named tuple with the arrays `starts`, `diagonal`, `columns`, `entries`, `inverse` and `marks`, and
with `exact`. `Newton` describes them.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from crnlang.jit import inline
from crnlang.numeric.types import F64, I32, U32

WORK_PER_ENTRY = 20  # the multiplications that a factoring may take
# Entries past the last take whatever is dropped. With a single one, each addition would wait for the one before.
SPARES = 64


def new_marks(size: int, count: int) -> U32:
    """For a matrix with so many rows and entries."""
    return (count + np.arange(size) % SPARES).astype(np.uint32)


@inline
def unmark(matrix: Any, column: int) -> None:
    matrix.marks[column] = len(matrix.columns) + (column & (SPARES - 1))


@inline
def eliminate(matrix: Any, firsts: U32, first: int, end: int, end_of_pivots: int) -> None:
    """Crout's LU in place, on the rows and columns from `first` to `end`. Each row is read from its entry in `firsts`.

    Rows from `end_of_pivots` on are left as the Schur complement. An update with no entry of its own is dropped.
    """
    entries, starts, columns, marks = matrix.entries, matrix.starts, matrix.columns, matrix.marks
    diagonal, one = matrix.diagonal, np.uint32(1)
    for i in range(first, end):
        work = weight = 0.0
        for e in range(firsts[i], starts[i + 1]):
            marks[columns[e]] = e
        # Even without fill, a dense block takes n³ updates. So a row that would pass its allowance skips its smallest
        # multipliers: by Markov's inequality, the updates of those above `least` fit into it.
        is_long = not matrix.exact and diagonal[i] > firsts[i] + WORK_PER_ENTRY
        for e in range(firsts[i], diagonal[i] if is_long else firsts[i]):
            if first <= columns[e] < end_of_pivots:
                length = starts[columns[e] + one] - diagonal[columns[e]]
                work, weight = work + length, weight + length * abs(entries[e])
        allowance = WORK_PER_ENTRY * (starts[i + 1] - firsts[i])
        least = weight / allowance if work > allowance else 0.0
        for e in range(firsts[i], diagonal[i]):
            k, lower = columns[e], entries[e]
            if first <= k < end_of_pivots and not abs(lower) <= least:
                for u in range(diagonal[k] + one, starts[k + one]):
                    entries[marks[columns[u]]] -= lower * entries[u]
        if i < end_of_pivots:
            matrix.inverse[i] = 1 / entries[diagonal[i]]
            for e in range(diagonal[i] + one, starts[i + 1]):
                entries[e] *= matrix.inverse[i]
        for e in range(firsts[i], starts[i + 1]):
            unmark(matrix, columns[e])


@inline
def less_row(matrix: Any, total: Any, first: int, end: int, z: F64) -> Any:
    """`total`, less the product of these entries with z, which may hold numbers or machine vectors."""
    e = np.uint64(first)
    while e < end:
        total -= matrix.entries[e] * z[matrix.columns[e]]
        e += np.uint64(1)
    return total


@inline
def sort(items: I32 | U32, first: int, end: int) -> None:
    """Shell's sort, which is quick on the short rows that are usual, and quick to compile."""
    gap = 1
    while 9 * gap < end - first:
        gap = 3 * gap + 1
    while gap:
        for i in range(first + gap, end):
            item, j = items[i], i
            while j >= first + gap and items[j - gap] > item:
                items[j] = items[j - gap]
                j -= gap
            items[j] = item
        gap //= 3
