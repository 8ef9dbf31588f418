"""Tables of products, the form of all mass action: `target += weight * k * factor * factor * ...`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crnlang.ir import Column, Ints
from crnlang.ir.columns import flat
from crnlang.jit import hot_kernel, inline
from crnlang.numeric.types import F64, I64, U32, joined

_HEADER = 6


class Table(NamedTuple):
    """One product for each row of `factors`, added to each of the row's `targets` times that column's weight."""

    k: Column
    factors: Ints
    targets: Ints
    weights: Sequence[float] = (1.0,)


class Products(NamedTuple):
    """Tables packed for the kernels. A header holds a table's three sizes and its three offsets."""

    headers: I64
    k: F64
    cells: U32  # row after row: the factors, then the targets
    weights: F64


def pack(tables: Sequence[Table]) -> Products:
    sizes = np.array([(*table.factors.shape, len(table.weights)) for table in tables], np.int64).reshape(-1, 3)
    rows, factors, targets = sizes.T
    lengths = np.stack([rows, rows * (factors + targets), targets], axis=1)
    offsets = np.cumsum(lengths, axis=0) - lengths
    cells = np.empty(lengths[:, 1].sum(), np.uint32)
    for table, (count, arity, width), offset in zip(tables, sizes.tolist(), offsets[:, 1].tolist()):
        view = cells[offset : offset + count * (arity + width)].reshape(count, arity + width)
        view[:, :arity], view[:, arity:] = table.factors, table.targets
    k = joined([flat(table.k, table.factors.shape[:1]) for table in tables], np.float64)
    return Products(np.hstack([sizes, offsets]).ravel(), k, cells, joined([t.weights for t in tables], np.float64))


def unpack(products: Products) -> list[tuple[U32, U32]]:
    """Each table's factors and targets."""
    parts = []
    for count, arity, width, _, offset, _ in products.headers.reshape(-1, _HEADER).tolist():
        view = products.cells[offset : offset + count * (arity + width)].reshape(count, arity + width)
        parts.append((view[:, :arity], view[:, arity:]))
    return parts


@inline
def _add_rows(count: int, arity: int, width: int, k: F64, cells: U32, weights: F64, w: F64, out: F64) -> None:
    for row in range(count):
        first = np.uint64(row * (arity + width))
        value = k[row]
        for j in range(arity):
            value *= w[cells[first + np.uint64(j)]]
        for j in range(width):
            out[cells[first + np.uint64(arity + j)]] += weights[j] * value


@hot_kernel
def add_products(products: Products, w: F64, out: F64) -> None:
    headers = products.headers
    for at in range(0, len(headers), _HEADER):
        count, arity, width = headers[at], headers[at + 1], headers[at + 2]
        k, cells, weights = (
            products.k[headers[at + 3] :],
            products.cells[headers[at + 4] :],
            products.weights[headers[at + 5] :],
        )
        # The common sizes are spelt out so that the compiler unrolls their loops.
        if width == 1 and arity == 1:
            _add_rows(count, 1, 1, k, cells, weights, w, out)
        elif width == 1 and arity == 2:
            _add_rows(count, 2, 1, k, cells, weights, w, out)
        elif width == 1 and arity == 3:
            _add_rows(count, 3, 1, k, cells, weights, w, out)
        elif width == 1 and arity == 4:
            _add_rows(count, 4, 1, k, cells, weights, w, out)
        elif width == 2 and arity == 1:
            _add_rows(count, 1, 2, k, cells, weights, w, out)
        elif width == 2 and arity == 2:
            _add_rows(count, 2, 2, k, cells, weights, w, out)
        elif width == 3 and arity == 1:
            _add_rows(count, 1, 3, k, cells, weights, w, out)
        elif width == 3 and arity == 2:
            _add_rows(count, 2, 3, k, cells, weights, w, out)
        else:
            _add_rows(count, arity, width, k, cells, weights, w, out)


@hot_kernel
def differentiate_products(products: Products, w: F64, slots: U32, entries: F64) -> int:
    """Adds the slope for each row, factor and target, in that order, to its entry. Returns how many there were."""
    headers, done = products.headers, 0
    for at in range(0, len(headers), _HEADER):
        count, arity, width = headers[at], headers[at + 1], headers[at + 2]
        k, cells, weights = (
            products.k[headers[at + 3] :],
            products.cells[headers[at + 4] :],
            products.weights[headers[at + 5] :],
        )
        for row in range(count):
            first = np.uint64(row * (arity + width))
            for varied in range(arity):
                slope = k[row]
                for j in range(arity):
                    slope *= 1.0 if j == varied else w[cells[first + np.uint64(j)]]
                for j in range(width):
                    entries[slots[np.uint64(done)]] += weights[j] * slope
                    done += 1
    return done
