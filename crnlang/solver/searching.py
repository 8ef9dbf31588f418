"""The callback that searches each of CVODE's steps for switches and pulses."""

from __future__ import annotations

import math

from crnlang.jit import POINTER, c_callback, inline
from crnlang.numeric.boxes import follow_step, has_left, move_box
from crnlang.numeric.switches import Stretch, find_switch, time_at
from crnlang.numeric.watch import NOTHING, SWITCHED, TERMS, Search
from crnlang.pointers import call, word_at
from crnlang.solver.workspace import APART, scales_of, search_at, searches_of, states_of, status_of


@c_callback(POINTER)
def searcher(run: int) -> int:
    """Checks the last step in every lane, and moves the status back to the first thing that is found."""
    status, searches = status_of(run), searches_of(run)
    stretch = Stretch(status.origin, status.offset_before, status.offset, status.time)
    first, switched = NOTHING, 0
    for address in searches:
        found, offset, row = _search(run, search_at(address), stretch)
        switched += found == SWITCHED
        if found == SWITCHED == first and time_at(stretch, offset) != status.time:
            return APART
        if found != NOTHING and (first == NOTHING or offset < status.offset):
            first, status.offset, status.time, status.detail = found, offset, time_at(stretch, offset), row
    return APART if first == SWITCHED and switched < len(searches) else first


@inline
def _search(run: int, search: Search, stretch: Stretch) -> tuple[int, float, int]:
    """If need be, along CVODE's own polynomial."""
    status, states, inputs = status_of(run), states_of(run), search.inputs
    clock, n_species, order, is_quiet = inputs[-1], len(inputs) - 1, 0, True
    if n_species:
        states.returned[0] = 0
        call(status.CVodeGetLastOrder, (status.memory, states.returned.ctypes.data))
        order = word_at(states.returned.ctypes.data)
        is_quiet = follow_step(search, states.before, states.y, stretch.end - stretch.start, order)
    clock.step_low, clock.step_high, clock.rises = time_at(stretch, stretch.start), stretch.time_at_end, True
    if (is_quiet and not has_left(clock)) or not move_box(search):
        return NOTHING, stretch.end, 0
    factorial = 1.0
    for k in range(TERMS):
        factorial *= max(k, 1)
        if 0 < k <= order:
            call(status.CVodeGetDky, (status.memory, status.offset_before, k, status.sample_vector))
        for j in range(n_species):
            one = inputs[j]
            derivative = states.sample[one.entry] if k else states.before[one.entry]
            one.path[k] = derivative / factorial if k <= order and math.isfinite(derivative) else 0.0
            one.blur = scales_of(run).tolerances[one.entry]
    return find_switch(search, stretch)
