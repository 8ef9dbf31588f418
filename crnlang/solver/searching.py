"""The callback that searches each of CVODE's steps for switches and pulses."""

from __future__ import annotations

import math

from crnlang.jit import POINTER, c_callback
from crnlang.numeric.boxes import follow_step, has_left, move_box
from crnlang.numeric.switches import Stretch, find_switch, time_at
from crnlang.numeric.watch import NOTHING, TERMS
from crnlang.pointers import call, word_at
from crnlang.solver.workspace import scales_of, search_of, states_of, status_of


@c_callback(POINTER)
def searcher(run: int) -> int:
    """Checks the last step, if need be along CVODE's own polynomial, and moves the status back to what it finds."""
    status, states, inputs = status_of(run), states_of(run), search_of(run).inputs
    clock, n_species, order, is_quiet = inputs[-1], len(inputs) - 1, 0, True
    if n_species:
        states.returned[0] = 0
        call(status.CVodeGetLastOrder, (status.memory, states.returned.ctypes.data))
        order = word_at(states.returned.ctypes.data)
        is_quiet = follow_step(search_of(run), states.before, states.y, status.offset - status.offset_before, order)
    stretch = Stretch(status.origin, status.offset_before, status.offset, status.time)
    clock.step_low, clock.step_high, clock.rises = time_at(stretch, stretch.start), status.time, True
    if (is_quiet and not has_left(clock)) or not move_box(search_of(run)):
        return NOTHING
    factorial = 1.0
    for k in range(TERMS):
        factorial *= max(k, 1)
        if 0 < k <= order:
            call(status.CVodeGetDky, (status.memory, status.offset_before, k, status.sample_vector))
        for j in range(n_species):
            one = inputs[j]
            derivative = states.sample[one.place] if k else states.before[one.place]
            one.path[k] = derivative / factorial if k <= order and math.isfinite(derivative) else 0.0
            one.blur = scales_of(run).tolerances[one.place]
    found, status.offset, status.detail = find_switch(search_of(run), stretch)
    status.time = time_at(stretch, status.offset)
    return found
