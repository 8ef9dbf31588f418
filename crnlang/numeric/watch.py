"""The part of a tape that can switch or hide a pulse, and how to clear it over given ranges of time and the state.

An instruction is a *suspect* until it has been cleared. Only the suspects and what they read are *active*, so a search
gets cheaper as it closes in.
"""

from __future__ import annotations

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crnlang.jit import subroutine
from crnlang.numeric.intervals import BOUNDS, bound_instruction, set_source, value_of
from crnlang.numeric.stages import KINK, SWITCH
from crnlang.numeric.tape import ABS, WIDTH
from crnlang.numeric.types import F64, I32, U32

NOTHING, HIDDEN_PULSE, SWITCHED = range(3)
TERMS = 6  # of the polynomial that a species follows
UNSEEN_SHARE = 0.1  # of a value: how far it may pass those at the ends of a step

_OPERATION = "code", "result", "a", "b", "c"
_ROW = np.dtype(
    [
        *((name, np.uint32) for name in _OPERATION),
        ("flags", np.int32),
        *((name, float) for name in ("least", "most")),  # of what is tested: its value, or the distance past a kink
        *((name, float) for name in ("least_allowed", "most_allowed")),
        *((name, bool) for name in ("is_suspect", "is_in_doubt")),  # the latter by its last bounds
    ],
    align=True,
)
_INPUT = np.dtype(
    [
        *((name, np.uint32) for name in ("cell", "place")),  # the latter in the state
        ("entry", np.uint32),  # in the solver's vectors, which may hold several lanes
        ("lowest", float),
        ("blur", float),  # how uncertain its value is
        ("path", float, TERMS),  # its polynomial in the time since the stretch began
        # `boxes` explains the rest.
        *((name, float) for name in ("step_low", "step_high", "box_low", "box_high", "reach")),
        *((name, bool) for name in ("rises", "falls")),
        ("differences", float, TERMS),
    ],
    align=True,
)


class Watch(NamedTuple):
    """The instructions that switches and possible pulses depend on."""

    tape: U32
    flags: I32  # of each instruction; those of a switch also say what its operands move with
    species: U32  # the places in the state that they read
    n: int  # the size of the state


class Search(NamedTuple):
    """A watch in a search's working memory."""

    cells: Annotated[NDArray[np.void], BOUNDS]
    rows: Annotated[NDArray[np.void], _ROW]
    inputs: Annotated[NDArray[np.void], _INPUT]  # the watched species, and then time
    active: U32  # rows, the last first; kernels pass on how many there are
    spans: F64  # the times from the end of the last step back to the ends of those before it


def new_search(watch: Watch, n_cells: int, lane: int = 0, lanes: int = 1) -> Search:
    """For a run with so many cells. `begin_search` must come next."""
    rows, inputs = np.zeros(len(watch.flags), _ROW), np.zeros(len(watch.species) + 1, _INPUT)
    if len(rows):
        for name, column in zip((*_OPERATION, "flags"), (*watch.tape.reshape(-1, WIDTH).T, watch.flags)):
            rows[name] = column
        inputs["place"][:-1], inputs["cell"][:-1] = watch.species, watch.n + watch.species
        inputs["place"][-1], inputs["cell"][-1] = 3 * watch.n, 3 * watch.n
        inputs["entry"] = inputs["place"] * lanes + lane
    cells = np.zeros(n_cells if len(rows) else 0, BOUNDS)
    if len(rows):
        cells["moves"][rows["result"][watch.flags & SWITCH == 0]] = cells["moves"][inputs["cell"]] = True
    return Search(cells, rows, inputs, np.zeros(len(rows), np.uint32), np.zeros(TERMS))


@subroutine
def activate(search: Search) -> int:
    """Lists the rows that the suspects need, and marks the cells. Returns how many rows there are."""
    count = len(search.rows)
    for k in range(count):
        search.active[k] = count - 1 - k
        search.rows[k].least_allowed = math.inf
    return narrow(search, count)


@subroutine
def narrow(search: Search, count: int) -> int:
    """As `activate`, among the rows that are active now."""
    cells, rows, active, kept = search.cells, search.rows, search.active, 0
    for k in range(len(search.inputs)):
        cells[search.inputs[k].cell].is_marked = False
    for k in range(count):
        cells[rows[active[k]].result].is_marked = False
    for k in range(count):
        row = rows[active[k]]
        if row.is_suspect or cells[row.result].is_marked:
            for operand in (row.a, row.b, row.c):
                cells[operand].is_marked = cells[operand].moves
            active[kept], kept = active[k], kept + 1
    return kept


@subroutine
def enclose(search: Search, count: int) -> tuple[int, int]:
    """Bounds the active rows, from the bounds in the inputs' cells. Returns what a suspect may do, and its row."""
    cells, found, culprit = search.cells, NOTHING, 0
    for k in range(count - 1, -1, -1):
        row = search.rows[search.active[k]]
        a, b, c, result = cells[row.a], cells[row.b], cells[row.c].low, cells[row.result]
        if a.low < a.high or b.low < b.high:
            least, most = bound_instruction(row.code, row.flags, a, b, c, result)
        else:
            least = most = value_of(row.code, a.low, b.low, c)
            if not row.flags & SWITCH:
                set_source(result, least, most)
        if row.flags & KINK:
            least, most = (a.low, a.high) if row.code == ABS else (a.low - b.high, a.high - b.low)
        if row.flags & SWITCH:
            held = result.low
            row.is_in_doubt = ~(((least == held) & (most == held)) | ((held != held) & (least != least)))
        else:
            row.is_in_doubt = (least < row.least_allowed) | (most > row.most_allowed)
        row.least, row.most = least, most
        if row.is_suspect & row.is_in_doubt & (found != SWITCHED):
            found, culprit = SWITCHED if row.flags & SWITCH else HIDDEN_PULSE, int(search.active[k])
    return found, culprit


@subroutine
def clear(search: Search, count: int) -> int:
    """Clears the suspects that `enclose` has shown to be harmless. Returns how many rows stay active."""
    for k in range(count):
        row = search.rows[search.active[k]]
        may_hide = row.least < 0 < row.most if row.flags & KINK else search.cells[row.result].swing >= UNSEEN_SHARE
        row.is_suspect &= row.is_in_doubt & ((row.flags & SWITCH != 0) | may_hide)
    return narrow(search, count)
