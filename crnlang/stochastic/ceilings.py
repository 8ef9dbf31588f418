"""Keeps a *ceiling* a little above every cell's value, which gives every reaction a bound on its propensity.

Bounds change only when a ceiling does. A cell that outgrows its ceiling gets twice the room, and one whose room has
wasted as many trials as new bounds would cost gets half. So a catalyst that thousands of reactions read ends up with
room for all its fluctuations, and changing it costs no more than changing any other species.
"""

from __future__ import annotations

import math

import numpy as np

from crnlang.jit import hot_kernel, inline
from crnlang.numeric.tape import ADD, WIDTH, execute, run_tape
from crnlang.numeric.types import F64
from crnlang.stochastic.levels import rebound
from crnlang.stochastic.state import (
    BAD_RATE,
    CULPRIT,
    HIGHEST,
    LEVELS,
    LOWEST,
    ONE,
    PAUSED,
    TRIGGERED,
    Index,
    Lists,
    State,
    Tables,
)

BLAME_EVERY = 16  # wasted trials
_TRIALS_PER_BOUND = 1  # what a new bound costs


@hot_kernel
def set_bounds(tables: Tables, state: State) -> None:
    """Gives every cell a new ceiling, and so every reaction a new level."""
    for cell, value in enumerate(state.w):
        state.room[cell], state.waste[cell] = np.floor(value / 16) if cell < tables.n_counts else 0.0, 0
        state.ceilings[cell] = value + state.room[cell]
    state.level[:], state.sizes[:] = 0, 0
    state.counters[LOWEST], state.counters[HIGHEST] = LEVELS, 0
    for r in range(len(tables.k)):
        rebound(tables, state, np.uint32(r))


@inline
def _set_room(tables: Tables, state: State, cell: Index, room: float) -> None:
    state.room[cell], state.waste[cell] = room, 0
    state.ceilings[cell] = state.w[cell] + room
    for i in range(tables.readers.starts[cell], tables.readers.starts[cell + ONE]):
        rebound(tables, state, tables.readers.items[i])


@inline
def make_room(tables: Tables, state: State, cells: Lists, row: Index) -> None:
    """Raises the ceilings that these cells have outgrown."""
    for i in range(cells.starts[row], cells.starts[row + ONE]):
        cell = cells.items[i]
        excess = state.w[cell] - state.ceilings[cell]
        if excess > 0:
            _set_room(tables, state, cell, 2 * state.room[cell] + excess)


@inline
def blame(tables: Tables, state: State, r: Index) -> bool:
    """Charges wasted trials to a reaction's loosest factor. Returns whether that lowered its ceiling."""
    cell, least = np.uint32(0), math.inf
    for i in range(tables.factors.starts[r], tables.factors.starts[r + ONE]):
        one, offset = tables.factors.items[i], tables.offsets[i]
        fill = (state.w[one] - offset) / (state.ceilings[one] - offset)
        if fill < least:
            cell, least = one, fill
    state.waste[cell] += BLAME_EVERY
    if state.waste[cell] < _TRIALS_PER_BOUND * (tables.readers.starts[cell + ONE] - tables.readers.starts[cell] + 16):
        return False
    room = state.room[cell] / 2
    _set_room(tables, state, cell, np.floor(room) if cell < tables.n_counts else room)
    return True


@inline
def compute_laws(tables: Tables, w: F64, ceilings: F64, piece: Index) -> bool:
    """Returns whether a law has outgrown its ceiling, or is no propensity at all."""
    tape = tables.tape.items
    for i in range(tables.tape.starts[piece], tables.tape.starts[piece + ONE], WIDTH):
        first = w[tape[i + 2]]
        value = execute(tape[i], first, w[tape[i + 3]], w[tape[i + 4]])[0]
        # A difference such as `1 - A - B` must reach 0, and not a negative rounding error.
        w[tape[i + 1]] = 0.0 if tape[i] == ADD and abs(value) < 1e-15 * abs(first) else value
    outside = False
    for i in range(tables.laws.starts[piece], tables.laws.starts[piece + ONE]):
        outside |= not 0 <= w[tables.laws.items[i]] <= ceilings[tables.laws.items[i]]
    return outside


@hot_kernel
def settle_laws(tables: Tables, state: State, piece: Index) -> int:
    """Makes room for a piece's laws. The run goes on unless one is negative or not finite, or an alarm is set."""
    for i in range(tables.laws.starts[piece], tables.laws.starts[piece + ONE]):
        cell = tables.laws.items[i]
        if tables.readers.starts[cell] == tables.readers.starts[cell + ONE]:
            if state.w[cell]:
                return TRIGGERED
        elif not 0 <= state.w[cell] < math.inf:
            state.counters[CULPRIT] = tables.readers.items[tables.readers.starts[cell]]
            return BAD_RATE
    make_room(tables, state, tables.laws, piece)
    return PAUSED


@hot_kernel
def refresh(tables: Tables, w: F64) -> None:
    """Brings every cell up to date with the counts, the time and the params."""
    run_tape(tables.whole_tape, w)
    for piece in range(len(tables.laws.starts) - 1):
        compute_laws(tables, w, w, np.uint32(piece))
