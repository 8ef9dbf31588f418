"""Spares most steps of an ODE run the search, by clearing a *box* ahead: a range of time and of each watched species.

Within the box no switch changes, no kink is crossed, and every possible pulse is either nearly constant or monotone in
each input. A step then only has to stay inside. When an input leaves, its side is moved out by `reach` times its change
in that step. The reach grows while that succeeds, and shrinks for the inputs of an instruction that cannot be cleared.
"""

from __future__ import annotations

import math
from typing import Any

from crnlang.jit import inline, subroutine
from crnlang.numeric.intervals import Interval, set_input
from crnlang.numeric.stages import PULSE, SWITCH
from crnlang.numeric.types import F64
from crnlang.numeric.watch import TERMS, Search, activate, clear, enclose

_GROWTH, _SHRINKING = 2, 4


@inline
def follow_step(search: Search, before: F64, after: F64, length: float, order: int) -> bool:
    """Bounds each watched species over a step, and returns whether all stayed in the box and none turned.

    A BDF step of this order follows the polynomial through so many of the states before it. Its terms in Newton's form
    are kept up from step to step, scaled to the size of the state (Shampine and Gordon's modified differences).
    """
    spans, is_quiet = search.spans, True
    for j in range(len(search.inputs) - 1):
        one = search.inputs[j]
        first, last = before[one.entry], after[one.entry]
        change = difference = last - first
        bend, scale = 0.0, 1.0
        for k in range(1, order):
            older, one.differences[k] = one.differences[k], difference
            scale *= (length + spans[k - 1]) / spans[k]
            difference -= scale * older
            bend += abs(difference) * length / (length + spans[k])
        one.differences[order] = difference
        turns = not bend <= abs(change)
        sag = 0.0 if not turns else bend / 4 if bend < math.inf else math.inf
        one.step_low, one.step_high = max(min(first, last) - sag, one.lowest), max(max(first, last) + sag, one.lowest)
        one.rises, one.falls = turns or change > 0, turns or change < 0
        is_quiet &= not (turns or has_left(one))
    for k in range(TERMS - 1, 0, -1):
        spans[k] = length + spans[k - 1]
    return is_quiet


@inline
def has_left(one: Any) -> bool:
    """Whether an input's last step was not wholly in the box."""
    return one.step_low < one.box_low or one.step_high > one.box_high


@subroutine
def move_box(search: Search) -> bool:
    """Moves the box over the last step. Returns whether suspects remain, for which the step must be searched."""
    cells, inputs = search.cells, search.inputs
    for j in range(len(search.rows)):
        search.rows[j].is_suspect = False
    for j in range(len(inputs)):
        one = inputs[j]
        cells[one.cell].is_marked = has_left(one)
        if has_left(one):
            one.reach = max(_GROWTH * one.reach, 1.0)
            low, high = _reached(one)
            one.box_low, one.box_high = min(low, one.box_low), max(high, one.box_high)
    inputs[-1].box_low = inputs[-1].step_low  # time does not come back
    count = activate(search) if _suspect_readers(search, SWITCH | PULSE) else 0
    can_shrink = True
    while count and can_shrink:
        for j in range(len(inputs)):
            set_input(cells[inputs[j].cell], inputs[j].box_low, inputs[j].box_high, j, False)
        enclose(search, count)
        count, can_shrink = clear(search, count), False
        for j in range(len(inputs)):
            one = inputs[j]
            if cells[one.cell].is_marked and (one.box_low < one.step_low or one.box_high > one.step_high):
                one.reach, can_shrink = one.reach / _SHRINKING if one.reach > 1 else 0.0, True
                low, high = _reached(one)
                one.box_low, one.box_high = max(low, one.box_low), min(high, one.box_high)
    for j in range(len(inputs)):
        one = inputs[j]
        if count and cells[one.cell].is_marked:
            one.box_low, one.box_high, one.reach = math.inf, -math.inf, 0.0
        # Even a monotone function of a species peaks when the species does.
        cells[one.cell].is_marked = one.rises and one.falls
    return _suspect_readers(search, int(PULSE))


@inline
def _reached(one: Any) -> Interval:
    """The range of an input's last step, carried on in the way that it went. It closes in on 0 by ratios."""
    low, high, ahead = one.step_low, one.step_high, one.reach * (one.step_high - one.step_low)
    if one.falls and ahead > 0:
        low = low - ahead if one.lowest else low * (low / (low + ahead))
    return low, high + ahead if one.rises and ahead > 0 else high


@subroutine
def _suspect_readers(search: Search, kinds: int) -> bool:
    """Suspects the rows of these kinds that move with the marked inputs. Returns whether there is any suspect."""
    cells, found = search.cells, False
    for j in range(len(search.rows)):
        row = search.rows[j]
        reads = cells[row.a].is_marked | cells[row.b].is_marked
        cells[row.result].is_marked = reads and not row.flags & SWITCH
        row.is_suspect |= reads and row.flags & kinds != 0
        found |= row.is_suspect
    return found
