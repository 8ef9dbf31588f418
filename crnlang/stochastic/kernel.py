"""The reactions of a run, by rejection from upper bounds.

A trial draws a reaction by its level, and fires it with probability propensity / level. This is exact, and takes no
more steps in a large network than in a small one.
"""

from __future__ import annotations

import math

import numpy as np

from crnlang.jit import hot_kernel, inline
from crnlang.numeric.types import F64
from crnlang.stochastic.ceilings import BLAME_EVERY, blame, compute_laws, make_room, refresh, set_bounds, settle_laws
from crnlang.stochastic.events import Effects, go_on_after_events, run_event
from crnlang.stochastic.levels import add_up_levels, draw, propensity, scout, uniform
from crnlang.stochastic.state import (
    ALL_EVENTS,
    ALL_TRIALS,
    BAD_EVENT,
    BEGUN,
    DONE,
    EVENTS,
    LEVELS,
    ONE,
    PAUSED,
    POINT,
    RUN,
    SCOUTED,
    SEGMENT,
    TOO_FAST,
    TRIALS,
    WASTED,
    Plan,
    State,
    Tables,
)

_CACHED_REACTIONS = 100_000  # larger tables outgrow the processor's caches
_LONGEST_STRETCH = 500.0  # in expected trials; a product of more random numbers would underflow


@hot_kernel
def begin_run(tables: Tables, plan: Plan, state: State) -> None:
    """Seeds the next run from its number, and puts it at the start."""
    state.random[0], state.random[1], state.random[2] = (
        plan.key[0],
        plan.key[1],
        plan.key[2] + np.uint64(state.counters[RUN]),
    )
    state.random[3] = 1
    for _ in range(18):
        uniform(state.random)
    for cell, value in enumerate(tables.w0):
        state.w[cell] = value
    state.counters[POINT:], state.clock[0] = 0, 0
    set_bounds(tables, state)


@hot_kernel
def end_run(state: State) -> None:
    """Adds the run to the totals, and moves on to the next."""
    counters = state.counters
    counters[ALL_EVENTS] += counters[EVENTS]
    counters[ALL_TRIALS] += counters[TRIALS]
    counters[RUN], counters[POINT] = counters[RUN] + 1, -1


@hot_kernel
def fire_until(tables: Tables, plan: Plan, state: State, out: F64, end: float, last_trial: int) -> int:
    """Runs to `end`, unless something stops it, and writes a row of `out` at each of the plan's times."""
    w, ceilings, counters, changed = state.w, state.ceilings, state.counters, tables.changed
    t, point = state.clock[0], counters[POINT]
    has_laws, status, events, trials, wasted = len(tables.laws.items) > 0, PAUSED, 0, counters[TRIALS], counters[WASTED]
    is_large = len(tables.k) > _CACHED_REACTIONS
    for piece in range(len(tables.laws.starts) - 1):
        status = settle_laws(tables, state, np.uint32(piece)) if status == PAUSED else status
    while status == PAUSED and trials < last_trial:
        total = add_up_levels(state)
        if state.sizes[LEVELS - 1]:
            status = TOO_FAST
            break
        # The time is t - log(product) / total. Multiplying random numbers spares a logarithm for each trial.
        product, threshold, moved = 1.0, 2.0, False
        following = draw(state, state.random, total) if total else (np.uint32(0), 0.0)
        while not moved:
            product *= 1 - uniform(state.random)
            if product < threshold:
                t = min(t - math.log(product) / total, end) if total else end
                while point < len(plan.times) and plan.times[point] <= t:
                    for column, cell in enumerate(plan.recorded):
                        out[point, column] = w[cell]
                    point += 1
                product = 1.0
                if t == end:
                    status = DONE
                    break
                threshold = math.exp(-min(total * (min(plan.times[point], end) - t), _LONGEST_STRETCH))

            # The processor cannot predict chance, so a trial has few branches and is drawn while the last one runs.
            r, target = following
            following = draw(state, state.random, total)
            fires = target < propensity(tables, w, r)
            times, outgrown = np.float64(fires), False
            i, last = changed.starts[r], changed.starts[r + ONE]
            while i < last:
                cell = changed.items[i]
                w[cell] = count = w[cell] + times * tables.changes[i]
                outgrown |= count > ceilings[cell]
                i += ONE
            trials += 1
            events += fires
            wasted += (target < state.bounds[r]) - fires

            if outgrown:
                make_room(tables, state, changed, r)
                moved = True
            if has_laws and fires:
                for i in range(changed.starts[r], last):
                    cell = changed.items[i]
                    for j in range(tables.stale.starts[cell], tables.stale.starts[cell + ONE]):
                        if status == PAUSED and compute_laws(tables, w, ceilings, tables.stale.items[j]):
                            moved = True
                            status = settle_laws(tables, state, tables.stale.items[j])
            if wasted == BLAME_EVERY:
                wasted = 0
                moved |= blame(tables, state, r)
            if is_large and trials % SCOUTED == 0 and not moved:
                scout(tables, state, total)
            # At fixed counts, so that the times are rounded in the same way wherever the pauses fall.
            moved |= trials % 65536 == 0
        t -= math.log(product) / total if product < 1 else 0.0
    state.clock[0], counters[POINT] = t, point
    counters[EVENTS] += events
    counters[TRIALS], counters[WASTED] = trials, wasted
    return status


@hot_kernel
def advance(tables: Tables, plan: Plan, effects: Effects, state: State, out: F64, first_run: int, trials: int) -> int:
    """Goes on with the runs that fill `out` (runs x times x recorded cells), and pauses after about so many trials."""
    counters = state.counters
    while counters[RUN] < first_run + len(out):
        if trials <= 0:
            return PAUSED
        if counters[POINT] < 0:
            begin_run(tables, plan, state)
            trials -= len(tables.k) + out[0].size // 8
        if counters[BEGUN] == counters[SEGMENT]:
            if not _begin_segment(tables, plan, effects, state):
                return BAD_EVENT
            trials -= len(tables.k) if len(plan.events.items) else 0
        last_trial, end = counters[TRIALS] + max(trials, 1), plan.segment_ends[counters[SEGMENT]]
        status = fire_until(tables, plan, state, out[counters[RUN] - first_run], end, last_trial)
        if status != DONE:
            return status
        trials = last_trial - counters[TRIALS]
        counters[SEGMENT] += 1
        if counters[SEGMENT] == len(plan.segment_ends):
            end_run(state)
        else:
            state.clock[0] = plan.segment_starts[counters[SEGMENT]] / plan.unit
    return DONE


@inline
def _begin_segment(tables: Tables, plan: Plan, effects: Effects, state: State) -> bool:
    """Returns whether its events left the counts and rate constants possible."""
    segment = state.counters[SEGMENT]
    state.counters[BEGUN] += 1
    if segment:
        state.w[tables.time_cell] = plan.segment_starts[segment]
        refresh(tables, state.w)
    for i in range(plan.events.starts[segment], plan.events.starts[segment + 1]):
        if run_event(tables, effects, state.w, plan.events.items[i], False) >= 0:
            return False
    return not len(plan.events.items) or go_on_after_events(tables, effects, state) < 0
