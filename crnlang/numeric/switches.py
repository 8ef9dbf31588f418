"""Searches a stretch of a run for the first switch, or for a pulse that its two ends do not show.

This is the one mechanism for all that switches, in time or in state, in ODE runs and in stochastic ones. Interval
arithmetic clears a whole stretch at once. What it cannot clear is halved, so nothing depends on where samples fall.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from crnlang.jit import hot_kernel, inline
from crnlang.numeric.intervals import polynomial_range, polynomial_value, set_source
from crnlang.numeric.stages import PULSE, STATE, SWITCH
from crnlang.numeric.tape import EPSILON
from crnlang.numeric.types import F64
from crnlang.numeric.watch import UNSEEN_SHARE, Search, activate, clear, enclose, may_have_switched

NOTHING, HIDDEN_PULSE, SWITCHED = range(3)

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


@hot_kernel
def begin_search(search: Search, w: F64) -> None:
    """Takes over what does not move, and so the switches' present values. Nothing counts as cleared any more."""
    for k in range(len(search.rows)):
        row = search.rows[k]
        row.is_suspect = row.flags & (SWITCH | PULSE) != 0
        for cell in (row.result, row.a, row.b, row.c):
            set_source(search.cells[cell], w[cell], w[cell], False)
    for k in range(len(search.inputs)):
        one = search.inputs[k]
        one.lowest = w[2 * one.cell - one.place]
        one.box_low, one.box_high, one.reach = math.inf, -math.inf, _FIRST_REACH


def next_switch(search: Search, w: F64, t: float, until: float) -> tuple[float, int]:
    """For a state that stands still: the time of the next switch, or infinity, and its row in the watch."""
    width = until - t
    while t < until:
        end = min(t + width, until)
        begin_search(search, w)
        found, at, row = find_switch(search, Stretch(0.0, t, end, end))
        if found == SWITCHED:
            return at, row
        t, width = (t, at - t) if found == HIDDEN_PULSE else (end, 2 * width)
    return math.inf, 0


@hot_kernel
def find_switch(search: Search, stretch: Stretch) -> tuple[int, float, int]:
    """What the suspects do first along the inputs' paths, at which offset, and in which row of the watch."""
    at, end, width, halvings = stretch.start, stretch.end, stretch.end - stretch.start, 0
    count = activate(search)
    _look(search, count, stretch, at, end, 0.0)
    count = clear(search, count, True)
    if not count:
        return NOTHING, end, 0
    _allow_between_ends(search, count, stretch)
    count = clear(search, count, True)
    most = _MOST_HALVINGS if len(search.inputs) > 1 else _MOST_HALVINGS_IN_TIME
    shortest, margin = EPSILON**2 * width, _margin(search, width)
    outcome = NOTHING, end, 0
    while count and at < end:
        to = min(at + width, end)
        if _look(search, count, stretch, at, to, 0.0)[0] != NOTHING:
            found, row = _look(search, count, stretch, to, to, 0.0)
            if found == HIDDEN_PULSE:
                return found, to, row
            if found == SWITCHED:
                # Points find a switch far more cheaply than bounds, which then only have to rule out an earlier one.
                end, overshoot = at, margin if search.rows[row].flags & STATE else 0.0
                while end < (end + to) / 2 < to and to - end > max(shortest, overshoot):
                    middle = (end + to) / 2
                    there, which = _look(search, count, stretch, middle, middle, 0.0)
                    end, to, row = (end, middle, which) if there == SWITCHED else (middle, to, row)
                    overshoot = margin if search.rows[row].flags & STATE else 0.0
                later = min(to + overshoot, stretch.end)
                outcome = found, later if _look(search, count, stretch, later, later, 0.0)[0] == found else to, row
                continue
            if at < (at + to) / 2 < to and to - at > shortest and halvings < most:
                width, halvings = (to - at) / 2, halvings + 1
                continue
        at, width = to, width * (2 if halvings < most else 1.1)
    return outcome


@inline
def _margin(search: Search, step: float) -> float:
    fastest = 0.0
    for j in range(len(search.inputs) - 1):
        path = search.inputs[j].path
        change = polynomial_value(path, step) - path[0]
        fastest = max(fastest, abs(change / path[0]) if change else 0.0)
    return step * min(max(_OVERSHOOT, _LEAST_CHANGE / fastest), 1.0)


@inline
def _allow_between_ends(search: Search, count: int, stretch: Stretch) -> None:
    """Sets how far each possible pulse may go unseen. The rows keep their bounds over the whole stretch."""
    for is_last in (False, True):
        offset = stretch.end if is_last else stretch.start
        _look(search, count, stretch, offset, offset, 1.0)
        for k in range(count):
            row = search.rows[search.active[k]]
            least, most = row.least, row.most
            if is_last:
                is_defined = not math.isnan(row.least_allowed + least)
                least, most = min(row.least_allowed, least), max(row.most_allowed, most)
                slack = UNSEEN_SHARE * max(abs(least), abs(most)) if is_defined else math.inf
                # These are functions' values, which have no unit. One that is far below 1 may touch 0, as sin² does.
                least, most = min(least - slack, 0.0 if least < UNSEEN_SHARE else math.inf), most + slack
            row.least_allowed, row.most_allowed = least, most
    _look(search, count, stretch, stretch.start, stretch.end, 0.0)


@hot_kernel
def _look(search: Search, count: int, stretch: Stretch, early: float, late: float, blurring: float) -> tuple[int, int]:
    """What may happen between these offsets or, if they are equal, what does; and in which row."""
    cells, inputs = search.cells, search.inputs
    set_source(cells[inputs[-1].cell], time_at(stretch, early), time_at(stretch, late), False)
    for j in range(len(inputs) - 1):
        one = inputs[j]
        if cells[one.cell].is_marked:
            low, high = polynomial_range(one.path, (early - stretch.start, late - stretch.start))
            blur = blurring * one.blur
            set_source(cells[one.cell], max(low - blur, one.lowest), max(high + blur, one.lowest), False)
    enclose(search, count)
    found = NOTHING, 0
    for k in range(count - 1, -1, -1):
        row = search.rows[search.active[k]]
        if row.is_suspect and row.flags & SWITCH:
            if may_have_switched(search, row):
                return SWITCHED, int(search.active[k])
        elif row.is_suspect and (row.least < row.least_allowed or row.most > row.most_allowed):
            found = HIDDEN_PULSE, int(search.active[k])
    return found
