"""The reactions of a run, by rejection from upper bounds.

Every cell has a *ceiling* a little above its value, so every reaction has a bound on its propensity. Rounded up to
one of 1, 1.5, 2, 3, 4, 6, 8, ..., the bound is the reaction's *level*. A trial picks a level, then any reaction in
it, and fires that with probability propensity / level. This is exact, and takes no more steps in a large network.

Bounds change only when a ceiling does. A cell that outgrows its ceiling gets twice the room, and one whose room has
wasted as many trials as new bounds would cost gets half. So a catalyst that thousands of reactions read ends up with
room for all its fluctuations, and changing it costs no more than changing any other species.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crnlang.jit import hot_kernel, inline
from crnlang.numeric.tape import ADD, WIDTH, execute, run_tape
from crnlang.numeric.types import F64, I64, U32

U64 = NDArray[np.uint64]
Index = int | np.uint32

# Level 0 holds the reactions that cannot fire. The others span 2**-40 to 2**87 events in a unit of time.
LEVELS = 256
_LEVEL_BITS = 51  # a level is a float's exponent and the first bit of its mantissa
_BELOW_LEVELS = 2 * (1023 - 40) - 1
_WEIGHTS = np.r_[0.0, ((np.arange(1, LEVELS) + _BELOW_LEVELS) << _LEVEL_BITS).view(np.float64)]
_PER_WEIGHT = np.r_[0.0, 1 / _WEIGHTS[1:]]
_COMMON_LEVELS = 8

_BLAME_EVERY = 16  # wasted trials
_TRIALS_PER_BOUND = 1  # what a new bound costs
_CACHED_REACTIONS = 100_000  # larger tables outgrow the processor's caches
_SCOUTED = 32  # trials
_LONGEST_STRETCH = 500.0  # in expected trials; a product of more random numbers would underflow

DONE, PAUSED, BAD_RATE, TOO_FAST, TRIGGERED = range(5)
# Places in `State.counters`: over the finished runs, and from POINT on for the present one.
RUN, ALL_EVENTS, ALL_TRIALS, POINT, SEGMENT, EVENTS, TRIALS, WASTED, CULPRIT, LOWEST, HIGHEST = range(11)

_1 = np.uint32(1)


class Lists(NamedTuple):
    """List i is `items[starts[i]:starts[i + 1]]`."""

    starts: U32
    items: U32


class Tables(NamedTuple):
    """A reaction's propensity is k times each factor's cell less its offset. The first cells hold the counts."""

    w0: F64  # the cells at the start
    n_counts: int
    k: F64
    factors: Lists
    offsets: F64
    changed: Lists
    changes: F64
    readers: Lists  # for each cell, the reactions that have it as a factor
    # Whole rate laws are computed into cells, by pieces of tape that share no result.
    tape: Lists
    laws: Lists  # for each piece the cells of its laws, and of any alarms, which no reaction reads
    stale: Lists  # for each count, the pieces that read it
    whole_tape: U32
    time_cell: int


class Plan(NamedTuple):
    key: U64  # with a run's number, it seeds the run
    times: F64
    recorded: U32
    segment_ends: F64  # nothing switches within a segment
    segment_starts: F64  # in the network's own unit of time, as rates read it


class State(NamedTuple):
    w: F64
    ceilings: F64
    room: F64
    waste: F64
    bounds: F64
    level: U32
    place: U32  # of each reaction among its level's members
    members: U32  # levels x reactions
    sizes: U32
    ranked: U32  # the levels in use, highest first
    cumulative: F64  # entry i is the weight of the first i of them
    random: U64
    scout: U64  # a copy of `random`, then reactions
    clock: F64
    counters: I64


def new_state(tables: Tables, first_run: int) -> State:
    reactions = len(tables.k)
    counters = np.zeros(HIGHEST + 1, np.int64)
    counters[RUN], counters[POINT] = first_run, -1
    w, ceilings, room, waste = np.zeros((4, len(tables.w0)))
    level, place = np.zeros((2, reactions), np.uint32)
    sizes, ranked = np.zeros((2, LEVELS), np.uint32)
    members, cumulative = np.empty((LEVELS, reactions), np.uint32), np.zeros(LEVELS + _COMMON_LEVELS + 1)
    random, scout = np.zeros(4, np.uint64), np.zeros(4 + _SCOUTED, np.uint64)
    lottery = np.zeros(reactions), level, place, members, sizes, ranked, cumulative
    return State(w, ceilings, room, waste, *lottery, random, scout, np.zeros(1), counters)


@inline
def uniform(state: U64) -> float:
    """A number in [0, 1) from the SFC64 generator, as NumPy has it. A call to NumPy's would cost half a trial."""
    a, b, c, counter = state[0], state[1], state[2], state[3]
    bits = a + b + counter
    state[0] = b ^ (b >> np.uint64(11))
    state[1] = c + (c << np.uint64(3))
    state[2] = ((c << np.uint64(24)) | (c >> np.uint64(40))) + bits
    state[3] = counter + np.uint64(1)
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@inline
def _propensity(tables: Tables, values: F64, r: Index) -> float:
    product = tables.k[r]
    i, end = tables.factors.starts[r], tables.factors.starts[r + _1]
    while i < end:
        product *= values[tables.factors.items[i]] - tables.offsets[i]
        i += _1
    return product


@inline
def _rebound(tables: Tables, state: State, r: Index) -> None:
    """Moves a reaction to the level of its present bound."""
    state.bounds[r] = bound = _propensity(tables, state.ceilings, r)
    rounded_up = ((int(np.float64(bound).view(np.int64)) - 1) >> _LEVEL_BITS) + 1 - _BELOW_LEVELS
    old, new = state.level[r], np.uint32(min(max(rounded_up, 1), LEVELS - 1) if bound > 0 else 0)
    if new == old:
        return
    if old:
        state.sizes[old] -= _1
        last = state.members[old, state.sizes[old]]
        state.members[old, state.place[r]], state.place[last] = last, state.place[r]
    if new:
        state.members[new, state.sizes[new]], state.place[r] = r, state.sizes[new]
        state.sizes[new] += _1
        state.counters[HIGHEST] = max(state.counters[HIGHEST], new)
        state.counters[LOWEST] = min(state.counters[LOWEST], new)
    state.level[r] = new


@inline
def _add_up_levels(state: State) -> float:
    """Ranks the levels that are in use, and returns their weight."""
    total, count = 0.0, np.uint32(0)
    for level in range(state.counters[HIGHEST], state.counters[LOWEST] - 1, -1):
        size = state.sizes[np.uint32(level)]
        total += size * _WEIGHTS[np.uint32(level)]
        state.ranked[count], state.cumulative[count + _1] = level, total
        count += np.uint32(size > 0)
    for i in range(_COMMON_LEVELS):
        state.cumulative[count + i + 1] = total
    if count:
        state.counters[HIGHEST], state.counters[LOWEST] = state.ranked[0], state.ranked[count - _1]
    return total


@inline
def _draw(state: State, random: U64, total: float) -> tuple[Index, float]:
    """A reaction, in proportion to its level's weight, and an even draw from below that weight."""
    cumulative = state.cumulative
    target, rank = uniform(random) * total, np.uint32(0)
    for i in range(_COMMON_LEVELS):
        rank += np.uint32(cumulative[i + 1] <= target)
    while cumulative[rank + _1] <= target:
        rank += _1
    level = state.ranked[rank]
    target -= cumulative[rank]
    place = min(np.uint32(target * _PER_WEIGHT[level]), np.uint32(state.sizes[level] - _1))
    return state.members[level, place], abs(target - place * _WEIGHTS[level])


@hot_kernel
def _scout(tables: Tables, state: State, total: float) -> None:
    """Reads what the next trials will read, so that their waits for memory overlap. It changes no result."""
    random, found, checksum = state.scout[:4], state.scout[4:], 0.0
    for i in range(4):
        random[i] = state.random[i]
    for i in range(_SCOUTED):
        uniform(random)
        found[i] = _draw(state, random, total)[0]
    for r in found:
        checksum += tables.k[r] + state.bounds[r] + tables.factors.starts[r] + tables.changed.starts[r]
    for r in found:
        factor, change = tables.factors.starts[r], tables.changed.starts[r]
        checksum += tables.changes[change] + tables.changed.items[change]
        if factor < len(tables.offsets):
            checksum += tables.offsets[factor] + tables.factors.items[factor]
    for r in found:
        checksum += _propensity(tables, state.w, r) + state.ceilings[tables.changed.items[tables.changed.starts[r]]]
    found[0] = checksum > 0  # or the compiler would drop the reading


@inline
def _set_room(tables: Tables, state: State, cell: Index, room: float) -> None:
    state.room[cell], state.waste[cell] = room, 0
    state.ceilings[cell] = state.w[cell] + room
    for i in range(tables.readers.starts[cell], tables.readers.starts[cell + _1]):
        _rebound(tables, state, tables.readers.items[i])


@inline
def _make_room(tables: Tables, state: State, cells: Lists, row: Index) -> None:
    """Raises the ceilings that these cells have outgrown."""
    for i in range(cells.starts[row], cells.starts[row + _1]):
        cell = cells.items[i]
        excess = state.w[cell] - state.ceilings[cell]
        if excess > 0:
            _set_room(tables, state, cell, 2 * state.room[cell] + excess)


@inline
def _blame(tables: Tables, state: State, r: Index) -> bool:
    """Charges wasted trials to a reaction's loosest factor. Returns whether that lowered its ceiling."""
    cell, least = np.uint32(0), math.inf
    for i in range(tables.factors.starts[r], tables.factors.starts[r + _1]):
        one, offset = tables.factors.items[i], tables.offsets[i]
        fill = (state.w[one] - offset) / (state.ceilings[one] - offset)
        if fill < least:
            cell, least = one, fill
    state.waste[cell] += _BLAME_EVERY
    if state.waste[cell] < _TRIALS_PER_BOUND * (tables.readers.starts[cell + _1] - tables.readers.starts[cell] + 16):
        return False
    room = state.room[cell] / 2
    _set_room(tables, state, cell, np.floor(room) if cell < tables.n_counts else room)
    return True


@inline
def _compute_laws(tables: Tables, w: F64, ceilings: F64, piece: Index) -> bool:
    """Returns whether a law has outgrown its ceiling, or is no propensity at all."""
    tape = tables.tape.items
    for i in range(tables.tape.starts[piece], tables.tape.starts[piece + _1], WIDTH):
        first = w[tape[i + 2]]
        value = execute(tape[i], first, w[tape[i + 3]], w[tape[i + 4]])[0]
        # A difference such as `1 - A - B` must reach 0, and not a negative rounding error.
        w[tape[i + 1]] = 0.0 if tape[i] == ADD and abs(value) < 1e-15 * abs(first) else value
    outside = False
    for i in range(tables.laws.starts[piece], tables.laws.starts[piece + _1]):
        outside |= not 0 <= w[tables.laws.items[i]] <= ceilings[tables.laws.items[i]]
    return outside


@hot_kernel
def _settle_laws(tables: Tables, state: State, piece: Index) -> int:
    """Makes room for a piece's laws. The run goes on unless one is negative or not finite, or an alarm is set."""
    for i in range(tables.laws.starts[piece], tables.laws.starts[piece + _1]):
        cell = tables.laws.items[i]
        if tables.readers.starts[cell] == tables.readers.starts[cell + _1]:
            if state.w[cell]:
                return TRIGGERED
        elif not 0 <= state.w[cell] < math.inf:
            state.counters[CULPRIT] = tables.readers.items[tables.readers.starts[cell]]
            return BAD_RATE
    _make_room(tables, state, tables.laws, piece)
    return PAUSED


@hot_kernel
def refresh(tables: Tables, w: F64) -> None:
    """Brings every cell up to date with the counts, the time and the params."""
    run_tape(tables.whole_tape, w)
    for piece in range(len(tables.laws.starts) - 1):
        _compute_laws(tables, w, w, np.uint32(piece))


@hot_kernel
def total_propensity(tables: Tables, w: F64) -> float:
    total = 0.0
    for r in range(len(tables.k)):
        total += max(_propensity(tables, w, np.uint32(r)), 0.0)
    return total


@hot_kernel
def begin_run(tables: Tables, plan: Plan, state: State) -> None:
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
    counters = state.counters
    counters[ALL_EVENTS] += counters[EVENTS]
    counters[ALL_TRIALS] += counters[TRIALS]
    counters[RUN], counters[POINT] = counters[RUN] + 1, -1


@hot_kernel
def set_bounds(tables: Tables, state: State) -> None:
    """Gives every cell a new ceiling, and so every reaction a new level."""
    for cell, value in enumerate(state.w):
        state.room[cell], state.waste[cell] = np.floor(value / 16) if cell < tables.n_counts else 0.0, 0
        state.ceilings[cell] = value + state.room[cell]
    state.level[:], state.sizes[:] = 0, 0
    state.counters[LOWEST], state.counters[HIGHEST] = LEVELS, 0
    for r in range(len(tables.k)):
        _rebound(tables, state, np.uint32(r))


@hot_kernel
def fire_until(tables: Tables, plan: Plan, state: State, out: F64, end: float, last_trial: int) -> int:
    """Runs to `end`, unless something stops it, and writes a row of `out` at each of the plan's times."""
    w, ceilings, counters, changed = state.w, state.ceilings, state.counters, tables.changed
    t, point = state.clock[0], counters[POINT]
    has_laws, status, events, trials, wasted = len(tables.laws.items) > 0, PAUSED, 0, counters[TRIALS], counters[WASTED]
    is_large = len(tables.k) > _CACHED_REACTIONS
    for piece in range(len(tables.laws.starts) - 1):
        status = _settle_laws(tables, state, np.uint32(piece)) if status == PAUSED else status
    while status == PAUSED and trials < last_trial:
        total = _add_up_levels(state)
        if state.sizes[LEVELS - 1]:
            status = TOO_FAST
            break
        # The time is t - log(product) / total. Multiplying random numbers spares a logarithm for each trial.
        product, threshold, moved = 1.0, 2.0, False
        following = _draw(state, state.random, total) if total else (np.uint32(0), 0.0)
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
            following = _draw(state, state.random, total)
            fires = target < _propensity(tables, w, r)
            times, outgrown = np.float64(fires), False
            i, last = changed.starts[r], changed.starts[r + _1]
            while i < last:
                cell = changed.items[i]
                w[cell] = count = w[cell] + times * tables.changes[i]
                outgrown |= count > ceilings[cell]
                i += _1
            trials += 1
            events += fires
            wasted += (target < state.bounds[r]) - fires

            if outgrown:
                _make_room(tables, state, changed, r)
                moved = True
            if has_laws and fires:
                for i in range(changed.starts[r], last):
                    cell = changed.items[i]
                    for j in range(tables.stale.starts[cell], tables.stale.starts[cell + _1]):
                        if status == PAUSED and _compute_laws(tables, w, ceilings, tables.stale.items[j]):
                            moved = True
                            status = _settle_laws(tables, state, tables.stale.items[j])
            if wasted == _BLAME_EVERY:
                wasted = 0
                moved |= _blame(tables, state, r)
            if is_large and trials % _SCOUTED == 0 and not moved:
                _scout(tables, state, total)
            # At fixed counts, so that the times are rounded in the same way wherever the pauses fall.
            moved |= trials % 65536 == 0
        t -= math.log(product) / total if product < 1 else 0.0
    state.clock[0], counters[POINT] = t, point
    counters[EVENTS] += events
    counters[TRIALS], counters[WASTED] = trials, wasted
    return status


@hot_kernel
def advance(tables: Tables, plan: Plan, state: State, out: F64, first_run: int, most_trials: int) -> int:
    """Goes on with the runs that fill `out` (runs x times x recorded cells), and pauses after about so many trials."""
    counters = state.counters
    while counters[RUN] < first_run + len(out):
        if most_trials <= 0:
            return PAUSED
        if counters[POINT] < 0:
            begin_run(tables, plan, state)
            most_trials -= len(tables.k) + out[0].size // 8
        if counters[SEGMENT]:
            state.w[tables.time_cell] = plan.segment_starts[counters[SEGMENT]]
            refresh(tables, state.w)
        last_trial, end = counters[TRIALS] + max(most_trials, 1), plan.segment_ends[counters[SEGMENT]]
        status = fire_until(tables, plan, state, out[counters[RUN] - first_run], end, last_trial)
        if status != DONE:
            return status
        most_trials = last_trial - counters[TRIALS]
        counters[SEGMENT] += 1
        if counters[SEGMENT] == len(plan.segment_ends):
            end_run(state)
    return DONE
