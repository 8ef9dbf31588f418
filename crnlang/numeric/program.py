"""A right-hand side as a program over one array of cells: a tape, then tables of sums, then tables of fluxes."""

from __future__ import annotations

from typing import NamedTuple

from crnlang.jit import hot_kernel, inline
from crnlang.numeric.cells import load_state
from crnlang.numeric.products import Products, add_products, differentiate_products
from crnlang.numeric.tape import WIDTH, differentiate_tape, run_tape
from crnlang.numeric.types import F64, U32


class Program(NamedTuple):
    """It holds no values and is never written to, so any number of runs can share it."""

    tape: U32
    sums: Products
    fluxes: Products
    n: int  # the size of the state
    first_with_state: int  # the instructions before this place read time alone
    first_sum: int
    end_of_sums: int


@inline
def load(program: Program, tape: U32, w: F64, t: float, y: F64) -> None:
    """Fills the cells for this time and state. The program's own tape leaves the switches as they are."""
    load_state(w, t, y)
    run_tape(tape, w)
    if len(program.sums.headers):
        clear(w[program.first_sum : program.end_of_sums])
        add_products(program.sums, w, w)


@inline
def clear(values: F64) -> None:
    for i in range(len(values)):
        values[i] = 0.0


@inline
def add_fluxes(program: Program, w: F64, out: F64) -> None:
    clear(out)
    add_products(program.fluxes, w, out)


@hot_kernel
def derivative(program: Program, tape: U32, w: F64, t: float, y: F64, out: F64) -> None:
    load(program, tape, w, t, y)
    add_fluxes(program, w, out)


@hot_kernel
def differentiate(program: Program, w: F64, slots: U32, entries: F64) -> None:
    """Adds every slope, at the state that is loaded, to the entry that `slots` gives it."""
    tape = program.tape[program.first_with_state :]
    differentiate_tape(tape, w, slots, entries)
    done, clipped = 2 * (len(tape) // WIDTH), (program.n, 2 * program.n)
    done += differentiate_products(program.sums, w, clipped, slots[done:], entries)
    differentiate_products(program.fluxes, w, clipped, slots[done:], entries)
