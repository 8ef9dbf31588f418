"""Searches a stretch of a run for the first switch, or for a pulse that its two ends do not show.

This is the one mechanism for all that switches, in time or in state, in ODE runs and in stochastic ones. Interval
arithmetic clears a whole stretch at once. What it cannot clear is halved, so nothing depends on where samples fall.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from crnlang.jit import hot_kernel, inline, subroutine
from crnlang.numeric.intervals import polynomial_range, polynomial_value, set_input, set_source
from crnlang.numeric.stages import KINK, PULSE, STATE, SWITCH
from crnlang.numeric.tape import EPSILON
from crnlang.numeric.types import F64
from crnlang.numeric.watch import HIDDEN_PULSE, NOTHING, SWITCHED, UNSEEN_SHARE, Search, activate, clear, enclose

# Bounds that never tighten, as those of `x - y` for twins, would have the halving go on for ever.
# Past the limit, points are tested instead. Species that move alike are common, so their limit is low.
_MOST_HALVINGS, _MOST_HALVINGS_IN_TIME = 400, 20_000
# Rounding makes a condition on the state flicker as it changes, so the switch is put a little later: by this share
# of the step, and at least until some species has changed by this share of itself.
_OVERSHOOT, _LEAST_CHANGE = 1e-11, 256 * EPSILON
_FIRST_REACH = 2.0**12  # of a box; the first step after a restart is very short


class Stretch(NamedTuple):
    """Time is counted from `origin`, so that a short stretch of a long run keeps its digits."""

    origin: float
    start: float
    end: float
    time_at_end: float  # without the rounding of that sum


@inline
def time_at(stretch: Stretch, offset: float) -> float:
    """The run's own time at an offset from the origin."""
    return stretch.time_at_end if offset >= stretch.end else min(stretch.origin + offset, stretch.time_at_end)


@inline
def begin_search(search: Search, w: F64) -> None:
    """Takes over what does not move, and so the switches' present values. Nothing counts as cleared any more."""
    for k in range(len(search.rows)):
        row = search.rows[k]
        row.is_suspect = row.flags & (SWITCH | PULSE) != 0
        for cell in (row.result, row.a, row.b, row.c):
            set_source(search.cells[cell], w[cell], w[cell])
    for k in range(len(search.inputs)):
        one = search.inputs[k]
        one.lowest = w[2 * one.cell - one.place]  # a further n cells on
        one.box_low, one.box_high, one.reach = math.inf, -math.inf, _FIRST_REACH


def next_switch(search: Search, w: F64, t: float, until: float) -> tuple[float, int]:
    """For a state that stands still: the time of the next switch, or infinity, and its row in the watch."""
    width = until - t
    while t < until:
        end = min(t + width, until)
        found, at, row = _search_times(search, w, float(t), float(end))
        if found == SWITCHED:
            return at, row
        t, width = (t, at - t) if found == HIDDEN_PULSE else (end, 2 * width)
    return math.inf, 0


@hot_kernel
def _search_times(search: Search, w: F64, start: float, end: float) -> tuple[int, float, int]:
    begin_search(search, w)
    return find_switch(search, Stretch(0.0, start, end, end))


@subroutine
def find_switch(search: Search, stretch: Stretch) -> tuple[int, float, int]:
    """What the suspects do first along the inputs' paths, at which offset, and in which row of the watch."""
    at, end, width, halvings = stretch.start, stretch.end, stretch.end - stretch.start, 0
    count = activate(search)
    _look(search, count, stretch, at, end)
    count = clear(search, count)
    if count:
        _allow_between_ends(search, count, stretch)
        _look(search, count, stretch, at, end)
        count = clear(search, count)
    most = _MOST_HALVINGS if len(search.inputs) > 1 else _MOST_HALVINGS_IN_TIME
    # In so short a time no species, or no input at all, changes by more than rounding.
    still, shortest = min(_LEAST_CHANGE / _fastest_change(search, width), 1.0) * width, EPSILON**2 * width
    margin, narrowest = max(_OVERSHOOT * width, still), min(still, _LEAST_CHANGE * time_at(stretch, at))
    outcome = NOTHING, end, 0
    while count and at < end:
        to = min(at + width, end)
        doubt = _look(search, count, stretch, at, to)[0]
        if doubt != NOTHING:
            found, row = _look(search, count, stretch, to, to)
            if found == HIDDEN_PULSE:
                return found, to, row
            if found == SWITCHED:
                # Points find a switch far more cheaply than bounds, which then only have to rule out an earlier one.
                end, overshoot = at, margin if search.rows[row].flags & STATE else 0.0
                while _can_halve(end, to, max(shortest, overshoot)):
                    middle = (end + to) / 2
                    there, which = _look(search, count, stretch, middle, middle)
                    end, to, row = (end, middle, which) if there == SWITCHED else (middle, to, row)
                    overshoot = margin if search.rows[row].flags & STATE else 0.0
                later = min(to + overshoot, stretch.end)
                outcome = found, later if _look(search, count, stretch, later, later)[0] == found else to, row
                continue
            if halvings < most and _can_halve(at, to, shortest if doubt == SWITCHED else max(shortest, narrowest)):
                width, halvings = (to - at) / 2, halvings + 1
                continue
        at, width = to, width * (2 if halvings < most else 1.1)
    return outcome


@inline
def _can_halve(early: float, late: float, shortest: float) -> bool:
    return early < (early + late) / 2 < late and late - early > shortest


@inline
def _fastest_change(search: Search, step: float) -> float:
    """The largest share by which a watched species changes in the step."""
    fastest = 0.0
    for j in range(len(search.inputs) - 1):
        path = search.inputs[j].path
        change = polynomial_value(path, step) - path[0]
        fastest = max(fastest, abs(change / path[0]) if change else 0.0)
    return fastest


@inline
def _allow_between_ends(search: Search, count: int, stretch: Stretch) -> None:
    """Sets how far each possible pulse may go unseen."""
    for is_last in range(2):
        offset = stretch.end if is_last else stretch.start
        _bound_inputs(search, stretch, offset, offset, 1.0)
        enclose(search, count)
        for k in range(count):
            row = search.rows[search.active[k]]
            least, most = row.least, row.most
            if is_last and math.isnan(row.least_allowed + least):
                least, most = -math.inf, math.inf
            elif is_last and row.flags & KINK:
                # An end that is barely past a kink shows nothing of that side.
                least = min(row.least_allowed, least, 0.0) / UNSEEN_SHARE
                most = max(row.most_allowed, most, 0.0) / UNSEEN_SHARE
            elif is_last:
                least, most = min(row.least_allowed, least), max(row.most_allowed, most)
                slack = UNSEEN_SHARE * max(abs(least), abs(most))
                # These are functions' values, which have no unit. One that is far below 1 may touch 0, as sin² does.
                least, most = min(least - slack, 0.0 if least < UNSEEN_SHARE else math.inf), most + slack
            row.least_allowed, row.most_allowed = least, most


@inline
def _look(search: Search, count: int, stretch: Stretch, early: float, late: float) -> tuple[int, int]:
    """What may happen between these offsets or, if they are equal, what does; and in which row."""
    _bound_inputs(search, stretch, early, late, 0.0)
    return enclose(search, count)


@subroutine
def _bound_inputs(search: Search, stretch: Stretch, early: float, late: float, blurring: float) -> None:
    cells, inputs = search.cells, search.inputs
    set_input(cells[inputs[-1].cell], time_at(stretch, early), time_at(stretch, late), len(inputs) - 1, False)
    for j in range(len(inputs) - 1):
        one = inputs[j]
        if cells[one.cell].is_marked:
            low, high = polynomial_range(one.path, (early - stretch.start, late - stretch.start))
            low, high = max(low - blurring * one.blur, one.lowest), max(high + blurring * one.blur, one.lowest)
            set_input(cells[one.cell], low, high, j, one.rises & one.falls)
