"""A run's working memory. Kernels and CVODE's callbacks all find it through one address, called `run`."""

from __future__ import annotations

from ctypes import Structure, c_double, c_int64
from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from crnlang.jit import inline
from crnlang.numeric.program import Program
from crnlang.numeric.tangents import Tangents
from crnlang.numeric.types import F64, I64, U32
from crnlang.numeric.watch import Search, Watch
from crnlang.pointers import call, numbers_at, reader
from crnlang.solver.nvectors import numbers_in

C_FUNCTIONS = "CVode", "CVodeReInit", "CVodeSetStopTime", "CVodeGetDky", "CVodeGetLastOrder", "CVodeGetNumLinConvFails"
# The addresses of kernels in `parts` and `searching`, or 0 for those that the run does not need.
PARTS = "evaluator", "factorer", "solver", "many_solver", "noise_finder", "searcher", "prober", "loader"
APART = -1  # from the searcher: the lanes do not all switch at the same time
COUNTERS = ("steps", "evaluations", "factorings", "unfinished_solves")


class Status(Structure):
    """The single numbers. CVODE counts time from the `origin`, its last restart, and such a time is an *offset*."""

    _fields_ = (
        ("n", c_int64),  # the size of the state, in all its lanes
        ("is_exact", c_int64),  # whether the factors are, and so need no GMRES
        *((name, c_double) for name in ("origin", "offset", "time")),  # how far the run has been checked
        ("offset_before", c_double),  # where the last step began
        ("stop", c_double),  # the time that no step may pass
        ("hold", c_double),  # an offset before it at which one must end, to see a pulse
        ("promised", c_double),  # the offset that CVODE has been told not to pass
        # `tolerances` explains the next three lines.
        *((name, c_double) for name in ("rtol", "atol", "floor", "depth", "least", "gamma", "largest")),
        *((name, c_int64) for name in ("has_unresolved", "probed_at_step", "relaxed_until_step")),
        *((name, c_double) for name in ("probed_at_time", "weighed_at")),
        *((name, c_int64) for name in ("restarted_at_step", "long_steps")),  # those well after a restart
        ("is_stop_final", c_int64),
        ("reads_volumes", c_int64),  # whether a row needs the tape to be run
        ("pending", c_int64),  # what must be dealt with before the next step
        ("detail", c_int64),  # of an outcome: CVODE's code, an instruction, or a place in the state
        ("row", c_int64),  # the next to record
        *((name, c_int64) for name in (*COUNTERS, "unfinished_at_restart")),
        *((name, c_int64) for name in ("memory", "y_vector", "sample_vector", *PARTS, *C_FUNCTIONS)),
    )


STATUS = np.dtype(Status)


class States(NamedTuple):
    """These, and the `Scales`, have room to be read in whole vectors."""

    y: F64  # at the status' time; it is CVODE's output vector
    before: F64  # at the start of the last step
    sample: F64  # somewhere within it
    returned: F64  # a word for a C function to write to


class Scales(NamedTuple):
    """For each species."""

    peaks: F64
    noise: F64  # the error that rounding in its rate laws makes in a step
    atols: F64
    tolerances: F64  # of the last step, absolute and relative together
    ages: F64  # for how long it has been unresolved


class Linear(NamedTuple):
    plan: int  # the address of a stored `Elimination` or `Newton`
    entries: F64  # of the former
    gammas: F64


class Probe(NamedTuple):
    linear: Linear
    vectors: F64  # three as long as the state


class Sensitivity(NamedTuple):
    """It is empty in a run without sensitivities. In one with them, they follow the state in each of `States`."""

    tangents: Tangents
    scales: F64  # for each direction, the tolerance of a sensitivity over that of its species
    peaks: F64
    room: F64  # for solving


class Extras(NamedTuple):
    whole_tape: U32
    law_terms: U32
    spare: F64  # as many cells again
    readable: F64  # the cells, and then their tangents


class Workspace(NamedTuple):
    status: Annotated[NDArray[np.void], STATUS]
    w: F64
    program: Program
    states: States
    scales: Scales
    linear: Linear
    probe: Probe
    extras: Extras
    watch: Watch
    searches: I64  # for each lane, the address of a stored `Search`
    sensitivity: Sensitivity


# A kernel reads only the parts that it needs, which keeps it quick to compile.
_readers = [reader(Workspace, name) for name in Workspace._fields]
_status, cells_of, program_of, states_of, scales_of, linear_of, probe_of, extras_of = _readers[:8]
watch_of, searches_of, sensitivity_of = _readers[8:]
search_at = reader(Search)


@inline
def status_of(run: int) -> Any:
    return _status(run)[0]


@numba.njit(inline="always")  # a function of its own could not return an array without counting references
def numbers_of(run: int, vector: int) -> F64:
    """The state in one of CVODE's vectors."""
    return numbers_at(numbers_in(vector), status_of(run).n)


@numba.njit(inline="always")
def sensitivities_of(run: int, vector: int) -> F64:
    """Those that follow the state in one of CVODE's vectors."""
    n = status_of(run).n
    return numbers_at(numbers_in(vector) + 8 * n, n * sensitivity_of(run).tangents.directions)


@inline
def derivative_at(run: int, t: float, y: F64, out: F64, is_live: bool) -> None:
    """If it `is_live`, the switches follow the state, and the spare cells are used."""
    call(status_of(run).evaluator, (run, t, y.ctypes.data, out.ctypes.data, np.int64(is_live)))


@inline
def load_at(run: int, t: float, y: F64) -> None:
    """Only fills the cells."""
    call(status_of(run).evaluator, (run, t, y.ctypes.data, 0, 0))


@inline
def factor_for(run: int, for_probe: bool) -> bool:
    """At the state that the cells hold."""
    return np.int32(call(status_of(run).factorer, (run, np.int64(for_probe)))) != 0


@inline
def solve_for(run: int, b: F64, x: F64, for_probe: bool) -> None:
    call(status_of(run).solver, (run, b.ctypes.data, x.ctypes.data, np.int64(for_probe)))


@inline
def copy(source: F64, target: F64) -> None:
    for i in range(len(target)):
        target[i] = source[i]
