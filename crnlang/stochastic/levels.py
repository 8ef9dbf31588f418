"""Draws a reaction in proportion to a bound on its propensity, in a time that does not grow with the network.

Rounded up to one of 1, 1.5, 2, 3, 4, 6, 8, ..., the bound is the reaction's *level*. A draw picks a level, and then any
reaction in it. Level 0 holds those that cannot fire. The others span 2**-40 to 2**87 events in a unit of time.
"""

from __future__ import annotations

import numpy as np

from crnlang.jit import hot_kernel, inline
from crnlang.numeric.types import F64
from crnlang.stochastic.state import (
    COMMON_LEVELS,
    HIGHEST,
    LEVELS,
    LOWEST,
    ONE,
    SCOUTED,
    U64,
    Index,
    State,
    Tables,
)

_LEVEL_BITS = 51  # a level is a float's exponent and the first bit of its mantissa
_BELOW_LEVELS = 2 * (1023 - 40) - 1
_WEIGHTS = np.r_[0.0, ((np.arange(1, LEVELS) + _BELOW_LEVELS) << _LEVEL_BITS).view(np.float64)]
_PER_WEIGHT = np.r_[0.0, 1 / _WEIGHTS[1:]]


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
def propensity(tables: Tables, values: F64, r: Index) -> float:
    """That of reaction r, if the cells had these values."""
    product = tables.k[r]
    i, end = tables.factors.starts[r], tables.factors.starts[r + ONE]
    while i < end:
        product *= values[tables.factors.items[i]] - tables.offsets[i]
        i += ONE
    return product


@hot_kernel
def total_propensity(tables: Tables, w: F64) -> float:
    """The expected events in a unit of time, also for counts that are not whole."""
    total = 0.0
    for r in range(len(tables.k)):
        total += max(propensity(tables, w, np.uint32(r)), 0.0)
    return total


@inline
def rebound(tables: Tables, state: State, r: Index) -> None:
    """Moves a reaction to the level of its present bound."""
    state.bounds[r] = bound = propensity(tables, state.ceilings, r)
    rounded_up = ((int(np.float64(bound).view(np.int64)) - 1) >> _LEVEL_BITS) + 1 - _BELOW_LEVELS
    old, new = state.level[r], np.uint32(min(max(rounded_up, 1), LEVELS - 1) if bound > 0 else 0)
    if new == old:
        return
    if old:
        state.sizes[old] -= ONE
        last = state.members[old, state.sizes[old]]
        state.members[old, state.place[r]], state.place[last] = last, state.place[r]
    if new:
        state.members[new, state.sizes[new]], state.place[r] = r, state.sizes[new]
        state.sizes[new] += ONE
        state.counters[HIGHEST] = max(state.counters[HIGHEST], new)
        state.counters[LOWEST] = min(state.counters[LOWEST], new)
    state.level[r] = new


@inline
def add_up_levels(state: State) -> float:
    """Ranks the levels that are in use, and returns their weight."""
    total, count = 0.0, np.uint32(0)
    for level in range(state.counters[HIGHEST], state.counters[LOWEST] - 1, -1):
        size = state.sizes[np.uint32(level)]
        total += size * _WEIGHTS[np.uint32(level)]
        state.ranked[count], state.cumulative[count + ONE] = level, total
        count += np.uint32(size > 0)
    for i in range(COMMON_LEVELS):
        state.cumulative[count + i + 1] = total
    if count:
        state.counters[HIGHEST], state.counters[LOWEST] = state.ranked[0], state.ranked[count - ONE]
    return total


@inline
def draw(state: State, random: U64, total: float) -> tuple[Index, float]:
    """A reaction, in proportion to its level's weight, and an even draw from below that weight."""
    cumulative = state.cumulative
    target, rank = uniform(random) * total, np.uint32(0)
    for i in range(COMMON_LEVELS):
        rank += np.uint32(cumulative[i + 1] <= target)
    while cumulative[rank + ONE] <= target:
        rank += ONE
    level = state.ranked[rank]
    target -= cumulative[rank]
    place = min(np.uint32(target * _PER_WEIGHT[level]), np.uint32(state.sizes[level] - ONE))
    return state.members[level, place], abs(target - place * _WEIGHTS[level])


@hot_kernel
def scout(tables: Tables, state: State, total: float) -> None:
    """Reads what the next trials will read, so that their waits for memory overlap. It changes no result."""
    random, found, checksum = state.scout[:4], state.scout[4:], 0.0
    for i in range(4):
        random[i] = state.random[i]
    for i in range(SCOUTED):
        uniform(random)
        found[i] = draw(state, random, total)[0]
    for r in found:
        checksum += tables.k[r] + state.bounds[r] + tables.factors.starts[r] + tables.changed.starts[r]
    for r in found:
        factor, change = tables.factors.starts[r], tables.changed.starts[r]
        checksum += tables.changes[change] + tables.changed.items[change]
        if factor < len(tables.offsets):
            checksum += tables.offsets[factor] + tables.factors.items[factor]
    for r in found:
        checksum += propensity(tables, state.w, r) + state.ceilings[tables.changed.items[tables.changed.starts[r]]]
    found[0] = checksum > 0  # or the compiler would drop the reading
