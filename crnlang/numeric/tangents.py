"""Forward differentiation of a program: beside each cell its *tangents*, its slopes along some directions.

A cell's tangents are `chunks` rows of `LANES` numbers, so one instruction serves eight directions.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from crnlang.jit import hot_kernel, inline
from crnlang.numeric.lanes import LANES, get_row, minus_product, set_row
from crnlang.numeric.products import HEADER, Products
from crnlang.numeric.program import Program
from crnlang.numeric.tape import WIDTH, execute
from crnlang.numeric.types import F64, U32


class Tangents(NamedTuple):
    cells: F64  # and then those of one cell more, which stay 0
    rates: F64  # of the state's derivative
    directions: int
    chunks: int


def room_for(count: int, n_cells: int) -> int:
    """How many numbers `Tangents.cells` has."""
    return (n_cells + 1) * LANES * math.ceil(count / LANES)


def new_tangents(count: int, cells: F64, n: int) -> Tangents:
    chunks = math.ceil(count / LANES)
    return Tangents(cells, np.zeros(n * chunks * LANES), count, chunks)


def by_cell(tangents: Tangents, numbers: F64) -> F64:
    """A view of `cells` or `rates` with a row for each cell and a column for each direction."""
    return numbers.reshape(-1, tangents.chunks * LANES)[:, : tangents.directions]


@inline
def load_tangents(tangents: Tangents, n: int, state: F64) -> None:
    """From the tangents of the state, species by species with no gaps."""
    count, width, cells = tangents.directions, tangents.chunks * LANES, tangents.cells
    for i in range(n):
        own, clipped, given = cells[i * width :], cells[(n + i) * width :], state[i * count :]
        for j in range(count):
            own[j] = clipped[j] = given[j]


@hot_kernel
def carry_through_tape(tape: U32, w: F64, tangents: Tangents) -> None:
    """The cells hold the tape's results already. An infinite slope, as of √x at 0, is left out."""
    rows, chunks = tangents.cells.reshape((len(tangents.cells) // LANES, LANES)), tangents.chunks
    zero = get_row(rows, len(rows) - 1)
    for i in range(0, len(tape), WIDTH):
        a, b = np.int64(tape[i + 2]), np.int64(tape[i + 3])
        _, first, second = execute(tape[i], w[a], w[b], w[tape[i + 4]])
        first, second = first if math.isfinite(first) else 0.0, second if math.isfinite(second) else 0.0
        for chunk in range(chunks):
            total = minus_product(zero, first, get_row(rows, a * chunks + chunk))
            total = minus_product(total, second, get_row(rows, b * chunks + chunk))
            set_row(rows, np.int64(tape[i + 1]) * chunks + chunk, -1.0, total)


@hot_kernel
def carry_through_products(products: Products, w: F64, tangents: Tangents, out: F64) -> None:
    rows, chunks = tangents.cells.reshape((len(tangents.cells) // LANES, LANES)), tangents.chunks
    targets, zero, headers = out.reshape((len(out) // LANES, LANES)), get_row(rows, len(rows) - 1), products.headers
    for at in range(0, len(headers), HEADER):
        arity, width = headers[at + 1], headers[at + 2]
        weights = products.weights[headers[at + 5] :]
        for row in range(headers[at]):
            cells = products.cells[headers[at + 4] + row * (arity + width) :]
            for chunk in range(chunks):
                # The product rule, one factor at a time. The total is kept negated.
                total, value = zero, 1.0
                for j in range(arity):
                    factor = w[cells[j]]
                    tangent = get_row(rows, np.int64(cells[j]) * chunks + chunk)
                    total, value = minus_product(minus_product(zero, -factor, total), value, tangent), value * factor
                for j in range(width):
                    target = np.int64(cells[arity + j]) * chunks + chunk
                    set_row(targets, target, 1.0, minus_product(get_row(targets, target), weights[j], total))


@hot_kernel
def carry(program: Program, w: F64, tangents: Tangents) -> None:
    """Gives the tangents of the derivative, at the state that is loaded, from those of the state and the inputs."""
    carry_through_tape(program.tape, w, tangents)
    width = tangents.chunks * LANES
    tangents.cells[program.first_sum * width : program.end_of_sums * width] = 0
    carry_through_products(program.sums, w, tangents, tangents.cells)
    tangents.rates[:] = 0
    carry_through_products(program.fluxes, w, tangents, tangents.rates)
