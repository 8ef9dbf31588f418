"""Operations on broadcast columns."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Column = Any  # a number, or an array with one axis for each axis of its loop
Shape = tuple[int, ...]
ColumnMap = Callable[[Column], Column]


def varies(column: Column) -> bool:
    """Whether it is an array, and not one number for all rows."""
    return isinstance(column, np.ndarray) and column.ndim > 0


def all_hold(mask: Column) -> bool:
    """As `np.all`, which takes five times as long for a small mask."""
    return np.count_nonzero(mask) == mask.size if varies(mask) else bool(mask)


def flat(column: Column, shape: Shape) -> NDArray[Any]:
    """The column written out, with one entry for each row."""
    if varies(column) and column.shape == shape:
        return column.reshape(-1)
    rows = np.empty(shape, np.asarray(column).dtype)
    rows[...] = column
    return rows.reshape(-1)


def first_row(mask: Column) -> ColumnMap:
    """Reads any column at the first row where the mask holds."""
    row = np.unravel_index(np.argmax(mask), np.shape(mask))

    def read(column: Column) -> Column:
        if not varies(column):
            return column
        return column[tuple(min(i, n - 1) for i, n in zip(row or (0,) * column.ndim, column.shape))]

    return read


class Selection:
    """Keeps each row of a loop as many times as `counts` says; a mask keeps or drops it.

    Only the axes that `counts` depends on are touched. They merge into the first of them, so a guard on
    two small sets costs nothing on the long axis beside them.
    """

    def __init__(self, counts: NDArray[Any], shape: Shape) -> None:
        self.axes = [axis for axis, length in enumerate(counts.shape) if length != 1]
        rows = np.flatnonzero(counts) if counts.dtype == bool else np.repeat(np.arange(counts.size), counts.ravel())
        self.shape = tuple(
            len(rows) if axis == self.axes[0] else 1 if axis in self.axes else length
            for axis, length in enumerate(shape)
        )
        coordinates = np.unravel_index(rows, [max(1, counts.shape[axis]) for axis in self.axes])
        self._coordinates = dict(zip(self.axes, coordinates))

    def __call__(self, column: Column) -> Column:
        used = [axis for axis in self.axes if varies(column) and column.shape[axis] != 1]
        if not used:
            return column
        others = [axis for axis in range(column.ndim) if axis not in used]
        rows = column.transpose(used + others)[tuple(self._coordinates[axis] for axis in used)]
        kept = [1 if axis in self.axes else length for axis, length in enumerate(column.shape)]
        first = self.axes[0]
        rows = rows.reshape([len(rows), *kept[:first], *kept[first + 1 :]])
        return rows.transpose(*range(1, first + 1), 0, *range(first + 1, rows.ndim))
