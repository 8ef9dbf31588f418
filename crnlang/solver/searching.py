"""The callback that searches each of CVODE's steps for switches and pulses."""

from __future__ import annotations

import math

from numba import types

from crnlang.jit import c_callback
from crnlang.numeric.switches import TERMS, Stretch, find_switch, time_at
from crnlang.pointers import call, word_at
from crnlang.solver.workspace import scales_of, search_of, states_of, status_of, watch_of


@c_callback(types.int32(types.int64))
def searcher(run: int) -> int:
    """Searches the last step along CVODE's own polynomial, and moves the status back to whatever it finds."""
    status, states, watch, search = status_of(run), states_of(run), watch_of(run), search_of(run)
    if len(watch.species):
        states.returned[0], factorial = 0, 1.0
        call(status.CVodeGetLastOrder, (status.memory, states.returned.ctypes.data))
        order = word_at(states.returned.ctypes.data)
        for j, i in enumerate(watch.species):
            search.path[j * TERMS], search.blur[j] = states.before[i], scales_of(run).tolerances[i]
        for k in range(1, TERMS):
            factorial *= k
            if k <= order:
                call(status.CVodeGetDky, (status.memory, status.offset_before, k, status.sample_vector))
            for j, i in enumerate(watch.species):
                is_known = k <= order and math.isfinite(states.sample[i])
                search.path[j * TERMS + k] = states.sample[i] / factorial if is_known else 0.0
    stretch = Stretch(status.origin, status.offset_before, status.offset, status.time)
    found, status.offset, status.detail = find_switch(watch, search, stretch)
    status.time = time_at(stretch, status.offset)
    return found
