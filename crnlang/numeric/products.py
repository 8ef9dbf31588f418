"""Tables of products, the form of all mass action: `target += weight * factor * factor * ...`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crnlang.ir import Ints
from crnlang.jit import hot_kernel, inline
from crnlang.numeric.types import F64, I64, U32
from crnlang.vectors import largest_lane, where

HEADER = 7
_SHORT = 100  # rows

Span = tuple[int, int]  # the first cell, and the end


class Table(NamedTuple):
    """One product for each row of `factors`, added to each of the row's `targets` times that column's weight."""

    factors: Ints
    targets: Ints
    weights: Sequence[float] = (1.0,)
    has_constant: bool = False  # the first factor is a rate constant, which the Jacobian has no column for
    restoring: bool = False  # the product is negative if any factor is, even if two are


class Products(NamedTuple):
    """Tables packed for the kernels. A header holds three sizes, `has_constant`, two offsets and `restoring`."""

    headers: I64
    cells: U32  # row after row: the factors, then the targets
    weights: F64


def _merged(tables: Sequence[Table]) -> list[Table]:
    """Starting a table costs as much as several rows do, so short ones of one kind are joined."""
    kinds: dict[object, list[Table]] = defaultdict(list)
    for place, table in enumerate(tables):
        kind = table.factors.shape[1], tuple(table.weights), table.has_constant, table.restoring
        kinds[kind if len(table.factors) < _SHORT else place].append(table)
    return [
        first._replace(
            factors=np.concatenate([one.factors for one in alike]),
            targets=np.concatenate([one.targets for one in alike]),
        )
        if len(alike) > 1
        else first
        for alike in kinds.values()
        for first in alike[:1]
    ]


def pack(tables: Sequence[Table], in_any_order: bool = False) -> Products:
    tables = _merged(tables) if in_any_order else tables
    cells = np.empty(sum(len(one.factors) * (one.factors.shape[1] + len(one.weights)) for one in tables), np.uint32)
    headers: list[int] = []
    weights: list[float] = []
    offset = 0
    for table in tables:
        (count, arity), width = table.factors.shape, len(table.weights)
        headers += count, arity, width, table.has_constant, offset, len(weights), table.restoring
        weights += table.weights
        view = cells[offset : (offset := offset + count * (arity + width))].reshape(count, arity + width)
        view[:, :arity], view[:, arity:] = table.factors, table.targets
    return Products(np.array(headers, np.int64), cells, np.array(weights, float))


def unpack(products: Products) -> list[tuple[U32, U32]]:
    """Each table's factors, without any rate constant, and its targets."""
    parts = []
    for count, arity, width, constants, offset, _, _ in products.headers.reshape(-1, HEADER).tolist():
        view = products.cells[offset : offset + count * (arity + width)].reshape(count, arity + width)
        parts.append((view[:, constants:arity], view[:, arity:]))
    return parts


@inline
def _add_rows(products: Products, at: int, arity: int, width: int, restoring: bool, w: F64, out: F64) -> None:
    headers = products.headers
    cells, weights = products.cells[headers[at + 4] :], products.weights[headers[at + 5] :]
    for row in range(headers[at]):
        first = np.uint64(row * (arity + width))
        value, lowest = 1.0, 1.0
        for j in range(arity):
            factor = w[cells[first + np.uint64(j)]]
            value *= factor
            lowest = min(lowest, factor)
        if restoring:
            value = where(lowest < 0, -abs(value), value)
        for j in range(width):
            out[cells[first + np.uint64(arity + j)]] += weights[j] * value


@hot_kernel
def add_products(products: Products, w: F64, out: F64) -> None:
    for at in range(0, len(products.headers), HEADER):
        arity, width, restoring = products.headers[at + 1], products.headers[at + 2], products.headers[at + 6] != 0
        # The common sizes are spelt out so that the compiler unrolls their loops.
        size = (arity, width, restoring)
        if size == (1, 1, False):
            _add_rows(products, at, 1, 1, False, w, out)
        elif size == (2, 1, False):
            _add_rows(products, at, 2, 1, False, w, out)
        elif size == (3, 1, False):
            _add_rows(products, at, 3, 1, False, w, out)
        elif size == (4, 1, False):
            _add_rows(products, at, 4, 1, False, w, out)
        elif size == (5, 1, False):
            _add_rows(products, at, 5, 1, False, w, out)
        elif size == (2, 2, False):
            _add_rows(products, at, 2, 2, False, w, out)
        elif size == (2, 3, False):
            _add_rows(products, at, 2, 3, False, w, out)
        elif size == (3, 3, True):
            _add_rows(products, at, 3, 3, True, w, out)
        else:
            _add_rows(products, at, arity, width, restoring, w, out)


@inline
def _differentiate_rows(
    products: Products, at: int, sizes: tuple[int, int, int], w: F64, clipped: Span, slots: U32, entries: F64
) -> None:
    headers, (arity, width, constants) = products.headers, sizes
    cells, weights = products.cells[headers[at + 4] :], products.weights[headers[at + 5] :]
    restoring, slot = headers[at + 6] != 0, np.uint64(0)
    for row in range(headers[at]):
        first = np.uint64(row * (arity + width))
        for varied in range(constants, arity):
            slope, cell = 1.0, cells[first + np.uint64(varied)]
            for j in range(arity):
                slope *= 1.0 if j == varied else w[cells[first + np.uint64(j)]]
            if largest_lane(-w[cell]) >= 0:
                slope = where(w[cell] < 0, abs(slope) if restoring else slope, slope)
                slope = where(w[cell] == 0, 0.0 if clipped[0] <= cell < clipped[1] else slope, slope)
            for j in range(width):
                entries[slots[slot]] += weights[j] * slope
                slot += np.uint64(1)


@hot_kernel
def differentiate_products(products: Products, w: F64, clipped: Span, slots: U32, entries: F64) -> int:
    """Adds the slope for each row, factor and target, in that order, to its entry. Returns how many there were.

    The `clipped` cells hold species that are cut off at 0, and are flat there.
    """
    done = 0
    for at in range(0, len(products.headers), HEADER):
        sizes = (products.headers[at + 1], products.headers[at + 2], products.headers[at + 3])
        if sizes == (2, 1, 0):
            _differentiate_rows(products, at, (2, 1, 0), w, clipped, slots[done:], entries)
        elif sizes == (2, 2, 0):
            _differentiate_rows(products, at, (2, 2, 0), w, clipped, slots[done:], entries)
        else:
            _differentiate_rows(products, at, sizes, w, clipped, slots[done:], entries)
        done += products.headers[at] * (sizes[0] - sizes[2]) * sizes[1]
    return done
