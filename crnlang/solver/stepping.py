"""The compiled loop that takes steps, checks each one, and records rows. It returns to Python only to report."""

from __future__ import annotations

import math

import numpy as np

from crnlang.jit import brief_kernel, hot_kernel, inline
from crnlang.numeric.agenda import SAME_TIME
from crnlang.numeric.cells import load_state
from crnlang.numeric.switches import HIDDEN_PULSE, SWITCHED, begin_search
from crnlang.numeric.types import F64, I32
from crnlang.pointers import call, word_at
from crnlang.solver.sundials import ONE_STEP, REACHED_STOP
from crnlang.solver.tolerances import GROWS_BACK, HARMLESS
from crnlang.solver.workspace import (
    APART,
    cells_of,
    copy,
    extras_of,
    load_at,
    program_of,
    scales_of,
    search_at,
    searches_of,
    states_of,
    status_of,
)
from crnlang.vectors import in_lanes, is_within, largest_lane, where

# Why the loop returned.
UNDER_WAY, DONE, SWITCH, STOP, NEGATIVE, COARSE, UNSTABLE, UNFINISHED, FAILED, OUT_OF_STEP = range(10)

_STARTING_STEPS = 50
_STEPS_BETWEEN_PROBES = 20
_SHARE_BETWEEN_PROBES = 0.25  # of the time to be reached
# In tolerances, times √n because the error test takes a mean over the species.
_NEGATIVE_LIMIT = 10


@brief_kernel
def restart(run: int, rows: F64, t: float, stop: float, is_final: bool) -> int:
    """Starts from the state and the switches that the cells hold. `rows` has each lane's cells on their own."""
    status = status_of(run)
    copy(cells_of(run), states_of(run).y[: status.n])
    for lane, address in enumerate(searches_of(run)):
        begin_search(search_at(address), rows[lane])
    status.stop, status.is_stop_final = stop, is_final
    return _start_at(run, t, math.inf)


@inline
def _start_at(run: int, t: float, hold: float) -> int:
    status = status_of(run)
    status.origin = status.time = t
    status.offset, status.offset_before, status.promised = 0.0, 0.0, math.nan
    status.hold, status.pending, status.unfinished_at_restart = hold, UNDER_WAY, status.unfinished_solves
    status.probed_at_step, status.restarted_at_step = -_STEPS_BETWEEN_PROBES, status.steps
    status.detail = np.int32(call(status.CVodeReInit, (status.memory, 0.0, status.y_vector))) if status.memory else 0
    return FAILED if status.detail < 0 else UNDER_WAY


@hot_kernel
def advance(run: int, times: F64, cells: I32, out: F64, most_steps: int) -> int:
    """Goes on until the cells at each of these times are in a row of `out`, or something needs to be dealt with."""
    status = status_of(run)
    for _ in range(most_steps):
        outcome = _record(run, times, cells, out)
        is_done = status.row == len(times)
        if outcome == UNDER_WAY and status.has_unresolved:
            outcome = _probe(run, times[-1], is_done and status.time >= status.stop)
        if outcome == UNDER_WAY:
            outcome = DONE if is_done else status.pending if status.pending else _step(run, times[-1])
        if outcome != UNDER_WAY:
            return outcome
    return UNDER_WAY


@inline
def _step(run: int, target: float) -> int:
    status, states = status_of(run), states_of(run)
    copy(in_lanes(states.y), in_lanes(states.before))
    status.offset_before, time_before = status.offset, status.time
    last = status.stop - status.origin
    end = min(status.hold, last)
    if status.memory:
        # The target only sets the scale of the first step.
        aim = min(max(target - status.origin, SAME_TIME * target), end)
        returned = states.returned.ctypes.data
        code = np.int32(call(status.CVodeSetStopTime, (status.memory, end)) if end != status.promised else 0)
        if code >= 0:
            code = np.int32(call(status.CVode, (status.memory, aim, status.y_vector, returned, ONE_STEP)))
        if code < 0:
            status.detail = code
            return FAILED
        status.promised, end = (math.nan, end) if code == REACHED_STOP else (end, states.returned[0])
        status.steps += 1
        status.long_steps += status.steps - status.restarted_at_step > _STARTING_STEPS
        if not status.is_exact:
            states.returned[0], before = 0, status.unfinished_solves
            call(status.CVodeGetNumLinConvFails, (status.memory, returned))
            status.unfinished_solves = status.unfinished_at_restart + word_at(returned)
            if status.unfinished_solves > before:
                status.offset = end
                return UNFINISHED
    status.offset, status.time = end, status.stop if end >= last else min(status.origin + end, status.stop)
    status.hold = math.inf if end >= status.hold else status.hold
    status.pending = STOP if status.time >= status.stop and not status.is_stop_final else UNDER_WAY

    found = np.int32(call(status.searcher, (run,))) if status.searcher else 0
    if found == APART:
        return OUT_OF_STEP
    if found == HIDDEN_PULSE:
        # CVODE cannot take a step back, so it starts again where this one began.
        copy(states.before, states.y)
        return _start_at(run, time_before, status.offset - status.offset_before)
    if found == SWITCHED:
        status.pending = SWITCH
        if status.memory and status.offset < end:
            call(status.CVodeGetDky, (status.memory, status.offset, 0, status.y_vector))
    if _is_negative(run, states.y):
        copy(states.y, states.sample)
        return NEGATIVE
    return UNDER_WAY


@inline
def _is_negative(run: int, y: F64) -> bool:
    """Whether a species is further below its lowest value than the tolerances explain."""
    n, tolerances = status_of(run).n, in_lanes(scales_of(run).tolerances)
    lowest, limit, worst = in_lanes(cells_of(run)[2 * n :]), _NEGATIVE_LIMIT * math.sqrt(program_of(run).n), 0.0
    for i in range(len(tolerances)):
        worst = max(worst, where(is_within(n, i), lowest[i] - in_lanes(y)[i] - limit * tolerances[i], 0.0))
    return largest_lane(worst) > 0


@inline
def _record(run: int, times: F64, cells: I32, out: F64) -> int:
    status, states, w = status_of(run), states_of(run), cells_of(run)
    # A row at the time of a switch or an event waits until that has been dealt with.
    limit = status.time * (1 - SAME_TIME) if status.pending == STOP else status.time
    while status.row < len(times):
        t, y = times[status.row], states.y
        if t > limit or (t == limit and status.pending):
            break
        if status.memory and status.offset and t < status.time:
            offset = min(max(t - status.origin, status.offset_before), status.offset)
            call(status.CVodeGetDky, (status.memory, offset, 0, status.sample_vector))
            y = states.sample
            if _is_negative(run, y):
                status.time = t
                return NEGATIVE
        if status.reads_volumes:
            load_at(run, t, y)
        else:
            load_state(w, t, y[: status.n])
        if status.loader:
            call(status.loader, (run, y.ctypes.data))
        row, readable = out[status.row], extras_of(run).readable
        for column in range(len(cells)):
            row[column] = readable[np.uint32(cells[column])]
        status.row += 1
    return UNDER_WAY


@inline
def _probe(run: int, target: float, is_last: bool) -> int:
    status = status_of(run)
    steps = status.steps - status.probed_at_step
    is_due = is_last or status.time - status.probed_at_time > _SHARE_BETWEEN_PROBES * target
    if not status.prober or steps < (1 if is_due else _STEPS_BETWEEN_PROBES):
        return UNDER_WAY
    status.probed_at_step, status.probed_at_time = status.steps, status.time
    verdict = np.int32(call(status.prober, (run,)))
    return UNDER_WAY if verdict == HARMLESS else UNSTABLE if verdict == GROWS_BACK else COARSE
