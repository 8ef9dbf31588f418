"""Searches a stretch of a run for the first switch, or for a pulse that its two ends do not show.

This is the one mechanism for all that switches, in time or in state, in ODE runs and in stochastic ones. Interval
arithmetic clears a whole stretch at once. What it cannot clear is halved, so nothing depends on where samples fall.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from crnlang.jit import hot_kernel, inline
from crnlang.numeric.intervals import Interval, operator_range, polynomial_range, polynomial_value
from crnlang.numeric.stages import PULSE, STATE, SWITCH
from crnlang.numeric.tape import ABS, EPSILON, MAX, MIN, WIDTH
from crnlang.numeric.types import F64, I32, U32

NOTHING, HIDDEN_PULSE, SWITCHED = range(3)
TERMS = 6  # of the polynomial that a species follows

_UNSEEN_SHARE = 0.1  # of a value: how far it may pass those at the ends
# Bounds that never tighten, as those of `x - x`, would have the halving go on for ever.
# Past the limit, points are tested instead. Species that move alike are common, so their limit is low.
_MOST_HALVINGS, _MOST_HALVINGS_IN_TIME = 400, 20_000
# Rounding makes a condition on the state flicker as it changes, so the switch is put a little later: by this share
# of the step, and at least until some species has changed by this share of itself.
_OVERSHOOT, _LEAST_CHANGE = 1e-11, 256 * EPSILON


class Watch(NamedTuple):
    """The instructions that switches and possible pulses depend on."""

    tape: U32
    flags: I32  # of each instruction; those of a switch also say what its operands move with
    species: U32  # the places in the state that they read
    n: int  # the size of the state


class Search(NamedTuple):
    """A search's working memory."""

    low: F64  # for each cell
    high: F64
    seen: F64  # for each instruction, the bounds on what is tested
    allowed: F64
    path: F64  # for each watched species, its polynomial in the time since the stretch began
    blur: F64  # and how uncertain its value is


class Stretch(NamedTuple):
    """Time is counted from `origin`, so that a short stretch of a long run keeps its digits."""

    origin: float
    start: float
    end: float
    time_at_end: float  # without the rounding of that sum


def new_search(watch: Watch, n_cells: int) -> Search:
    low, high = np.zeros((2, n_cells if len(watch.tape) else 0))
    seen, allowed = np.zeros((2, 2 * len(watch.flags)))
    return Search(low, high, seen, allowed, np.zeros(TERMS * len(watch.species)), np.zeros(len(watch.species)))


@inline
def time_at(stretch: Stretch, offset: float) -> float:
    return stretch.time_at_end if offset >= stretch.end else min(stretch.origin + offset, stretch.time_at_end)


@hot_kernel
def begin_search(search: Search, w: F64) -> None:
    """Takes over what does not move, and so the switches' present values."""
    for cell in range(len(search.low)):
        search.low[cell] = search.high[cell] = w[cell]


def next_switch(watch: Watch, search: Search, w: F64, t: float, until: float) -> tuple[float, int]:
    """For a state that stands still: the time of the next switch, or infinity, and its instruction."""
    begin_search(search, w)
    width = until - t
    while t < until:
        end = min(t + width, until)
        found, at, instruction = find_switch(watch, search, Stretch(0.0, t, end, end))
        if found == SWITCHED:
            return at, instruction
        t, width = (t, at - t) if found == HIDDEN_PULSE else (end, 2 * width)
    return math.inf, 0


@hot_kernel
def find_switch(watch: Watch, search: Search, stretch: Stretch) -> tuple[int, float, int]:
    """What was found, at which offset, and in which instruction of the watch."""
    at, end, width, halvings = stretch.start, stretch.end, stretch.end - stretch.start, 0
    _enclose(watch, search, stretch, (at, end), 0.0)
    if _is_calm(watch, search):
        return NOTHING, end, 0
    _allow_between_ends(watch, search, stretch)
    most = _MOST_HALVINGS if len(watch.species) else _MOST_HALVINGS_IN_TIME
    while at < end:
        to = min(at + width, end)
        if _test(watch, search, stretch, (at, to))[0] != NOTHING:
            found, row = _test(watch, search, stretch, (to, to))
            middle = (at + to) / 2
            can_halve = at < middle < to and to - at > EPSILON**2 * (stretch.end - stretch.start)
            if found == SWITCHED and watch.flags[row] & STATE:
                margin = _margin(search, stretch)
                if to - at < margin or not can_halve:
                    later = min(to + margin, stretch.end)
                    return found, later if _test(watch, search, stretch, (later, later))[0] == found else to, row
            if found == HIDDEN_PULSE or (found == SWITCHED and not can_halve):
                return found, to, row
            if found == SWITCHED or (can_halve and halvings < most):
                end, width, halvings = to if found else end, middle - at, halvings + 1
                continue
        at, width = to, width * (2 if halvings < most else 1.1)
    return NOTHING, stretch.end, 0


@inline
def _margin(search: Search, stretch: Stretch) -> float:
    step, fastest = stretch.end - stretch.start, 0.0
    for at in range(0, len(search.path), TERMS):
        change = polynomial_value(search.path[at : at + TERMS], step) - search.path[at]
        fastest = max(fastest, abs(change / search.path[at]) if change else 0.0)
    return step * min(max(_OVERSHOOT, _LEAST_CHANGE / fastest), 1.0)


@hot_kernel
def _enclose(watch: Watch, search: Search, stretch: Stretch, offsets: Interval, blurring: float) -> None:
    """Bounds every watched cell between these offsets."""
    low, high, tape, n = search.low, search.high, watch.tape, watch.n
    low[3 * n], high[3 * n] = time_at(stretch, offsets[0]), time_at(stretch, offsets[1])
    since = offsets[0] - stretch.start, offsets[1] - stretch.start
    for j, i in enumerate(watch.species):
        least, most = polynomial_range(search.path[j * TERMS : (j + 1) * TERMS], since)
        blur, lowest = blurring * search.blur[j], low[2 * n + i]
        low[n + i], high[n + i] = max(least - blur, lowest), max(most + blur, lowest)
    for row in range(len(watch.flags)):
        at = row * WIDTH
        code, result, first, second = tape[at], tape[at + 1], tape[at + 2], tape[at + 3]
        a, b = (low[first], high[first]), (low[second], high[second])
        bounds = operator_range(code, a, b, low[tape[at + 4]])
        if not watch.flags[row] & SWITCH:
            low[result], high[result] = bounds
        if code in (ABS, MIN, MAX):  # of a kink, what counts is the side that it is on
            b = (0.0, 0.0) if code == ABS else b
            bounds = (-1.0 if a[0] < b[1] else 1.0, 1.0 if a[1] >= b[0] else -1.0)
        search.seen[2 * row], search.seen[2 * row + 1] = bounds


@inline
def _has_switched(watch: Watch, search: Search, row: int) -> bool:
    held, least, most = search.low[watch.tape[row * WIDTH + 1]], search.seen[2 * row], search.seen[2 * row + 1]
    return watch.flags[row] & SWITCH != 0 and not (least == held == most or (math.isnan(held) and math.isnan(least)))


@inline
def _is_calm(watch: Watch, search: Search) -> bool:
    """Whether the bounds are so tight that the ends need not be looked at. In most steps they are."""
    for row in range(len(watch.flags)):
        least, most = search.seen[2 * row], search.seen[2 * row + 1]
        if watch.flags[row] & PULSE and most - least > _UNSEEN_SHARE * min(abs(least), abs(most)):
            return False
        if _has_switched(watch, search, row):
            return False
    return True


@inline
def _allow_between_ends(watch: Watch, search: Search, stretch: Stretch) -> None:
    seen, allowed = search.seen, search.allowed
    _enclose(watch, search, stretch, (stretch.start, stretch.start), 1.0)
    for i in range(len(seen)):
        allowed[i] = seen[i]
    _enclose(watch, search, stretch, (stretch.end, stretch.end), 1.0)
    for i in range(0, len(seen), 2):
        least, most = min(allowed[i], seen[i]), max(allowed[i + 1], seen[i + 1])
        slack = _UNSEEN_SHARE * max(abs(least), abs(most)) if not math.isnan(allowed[i] + seen[i]) else math.inf
        # These are functions' values, which have no unit. One that is far below 1 may touch 0, as sin² does.
        allowed[i] = min(least - slack, 0.0 if least < _UNSEEN_SHARE else math.inf)
        allowed[i + 1] = most + slack


@hot_kernel
def _test(watch: Watch, search: Search, stretch: Stretch, offsets: Interval) -> tuple[int, int]:
    """What may happen between these offsets or, if they are equal, what does; and in which instruction."""
    _enclose(watch, search, stretch, offsets, 0.0)
    seen, allowed, found = search.seen, search.allowed, (NOTHING, 0)
    for row in range(len(watch.flags)):
        if _has_switched(watch, search, row):
            return SWITCHED, row
        if watch.flags[row] & PULSE and (seen[2 * row] < allowed[2 * row] or seen[2 * row + 1] > allowed[2 * row + 1]):
            found = HIDDEN_PULSE, row
    return found
