"""Forward differentiation of a program: beside each cell its *tangents*, its slopes along some directions.

A cell's tangents are `chunks` rows of `LANES` numbers, so one instruction serves eight directions.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from crnlang.jit import hot_kernel, inline
from crnlang.numeric.products import HEADER, Products
from crnlang.numeric.program import Program, clear
from crnlang.numeric.tape import execute, finite, instructions
from crnlang.numeric.types import F64, U32
from crnlang.vectors import LANES, in_lanes, padded


class Tangents(NamedTuple):
    cells: F64
    rates: F64  # of the state's derivative
    directions: int
    chunks: int


def room_for(count: int, n_cells: int) -> int:
    """How many numbers `Tangents.cells` has."""
    return n_cells * padded(count)


def new_tangents(count: int, cells: F64, n: int) -> Tangents:
    chunks = padded(count) // LANES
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
    """The cells hold the tape's results already."""
    rows, chunks = in_lanes(tangents.cells), np.uint64(tangents.chunks)
    for code, result, a, b, c in instructions(tape):
        _, first, second = execute(code, w[a], w[b], w[c])
        for chunk in range(chunks):
            of_a, of_b = rows[a * chunks + chunk], rows[b * chunks + chunk]
            rows[result * chunks + chunk] = finite(first) * of_a + finite(second) * of_b


@hot_kernel
def carry_through_products(products: Products, w: F64, tangents: Tangents, out: F64) -> None:
    rows, targets, chunks = in_lanes(tangents.cells), in_lanes(out), np.uint64(tangents.chunks)
    headers = products.headers
    for at in range(0, len(headers), HEADER):
        arity, width = headers[at + 1], headers[at + 2]
        weights = products.weights[headers[at + 5] :]
        for row in range(headers[at]):
            cells = products.cells[headers[at + 4] + row * (arity + width) :]
            for chunk in range(chunks):
                # The product rule, one factor at a time.
                total, value = 0.0, 1.0
                for j in range(arity):
                    factor = w[cells[j]]
                    total, value = factor * total + value * rows[cells[j] * chunks + chunk], value * factor
                for j in range(width):
                    targets[cells[arity + j] * chunks + chunk] += weights[j] * total


@hot_kernel
def carry(program: Program, w: F64, tangents: Tangents) -> None:
    """Gives the tangents of the derivative, at the state that is loaded, from those of the state and the inputs."""
    carry_through_tape(program.tape, w, tangents)
    width = tangents.chunks * LANES
    clear(tangents.cells[program.first_sum * width : program.end_of_sums * width])
    carry_through_products(program.sums, w, tangents, tangents.cells)
    clear(tangents.rates)
    carry_through_products(program.fluxes, w, tangents, tangents.rates)
