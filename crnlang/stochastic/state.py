"""The arrays that a stochastic run reads, and those that it works in."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crnlang.numeric.types import F64, I64, U32

U64 = NDArray[np.uint64]
Index = int | np.uint32
ONE = np.uint32(1)  # keeps an index unsigned

LEVELS = 256
COMMON_LEVELS = 8  # the highest in use, among which a trial chooses without a branch
SCOUTED = 32  # trials whose data are fetched ahead, in a large network
_CACHE_LINE = 128  # bytes, counting the neighbour that a processor fetches with it

# Why a kernel returned.
DONE, PAUSED, BAD_RATE, TOO_FAST, TRIGGERED, BAD_EVENT = range(6)
# Places in `State.counters`: over the finished runs, and from POINT on for the present one.
RUN, ALL_EVENTS, ALL_TRIALS, POINT, SEGMENT, BEGUN, EVENTS, TRIALS, WASTED, CULPRIT, LOWEST, HIGHEST = range(12)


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
    unit: float  # of time, in the network's own
    times: F64
    recorded: U32
    segment_ends: F64  # nothing switches within a segment
    segment_starts: F64  # in the network's own unit of time, as rates read it
    events: Lists  # that run as each segment begins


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
    """The memory for a series of runs, of which the first has this number."""
    reactions = len(tables.k)
    counters = own_zeros(HIGHEST + 1, np.int64)
    counters[RUN], counters[POINT] = first_run, -1
    w, ceilings, room, waste = (own_zeros(len(tables.w0)) for _ in range(4))
    level, place, sizes, ranked = (own_zeros(length, np.uint32) for length in (reactions, reactions, LEVELS, LEVELS))
    members, cumulative = np.empty((LEVELS, reactions), np.uint32), own_zeros(LEVELS + COMMON_LEVELS + 1)
    random, scout = own_zeros(4, np.uint64), own_zeros(4 + SCOUTED, np.uint64)
    lottery = own_zeros(reactions), level, place, members, sizes, ranked, cumulative
    return State(w, ceilings, room, waste, *lottery, random, scout, own_zeros(1), counters)


def own_zeros(length: int, dtype: type = np.float64) -> np.ndarray:
    """In cache lines of their own. NumPy packs small arrays together, and threads that share a line stall."""
    margin = _CACHE_LINE // np.dtype(dtype).itemsize
    return np.zeros(length + 2 * margin, dtype)[margin:-margin]
