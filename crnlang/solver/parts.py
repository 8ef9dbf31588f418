"""The heavy parts of a step, each behind a pointer in the run's status.

So a run compiles only the kinds that it needs, and nothing that calls them is compiled again with a copy of them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numba

from crnlang.jit import POINTER, REAL, c_callback, inline
from crnlang.numeric import elimination, newton
from crnlang.numeric.elimination import Elimination
from crnlang.numeric.newton import Newton
from crnlang.numeric.program import add_fluxes, load
from crnlang.numeric.tangents import carry_through_tape, load_tangents
from crnlang.numeric.types import F64
from crnlang.pointers import numbers_at, reader
from crnlang.solver.tolerances import NEARLY_ZERO, estimate_noise, probe
from crnlang.solver.workspace import (
    Linear,
    cells_of,
    copy,
    extras_of,
    linear_of,
    probe_of,
    program_of,
    scales_of,
    sensitivity_of,
    states_of,
    status_of,
    watch_of,
)
from crnlang.vectors import LANES, in_lanes

_elimination_at, _newton_at = reader(Elimination), reader(Newton)


@numba.njit(inline="always")  # a function of its own could not return arrays without counting references
def _state_at(run: int, address: int) -> F64:
    return numbers_at(address, status_of(run).n if address else 0)


@numba.njit(inline="always")
def _linear(run: int, for_probe: int) -> Linear:
    return probe_of(run).linear if for_probe else linear_of(run)


@inline
def _evaluate(run: int, t: float, y: F64, out: F64, is_live: int, w: F64, spare: F64) -> None:
    """Fills the cells and, unless `out` is empty, gives the derivative."""
    program = program_of(run)
    tape = program.tape
    if is_live and len(tape) + len(watch_of(run).tape):
        copy(w, spare)
        tape, w = extras_of(run).whole_tape, spare
        for i in range(2 * program.n, 3 * program.n if t else 0):
            w[i] += NEARLY_ZERO  # `x * log(x)` has a limit at 0, but no value
    load(program, tape, w, t, y)
    if len(out):
        add_fluxes(program, w, out)


@c_callback(POINTER, REAL, POINTER, POINTER, POINTER)
def _evaluator(run: int, t: float, y: int, out: int, is_live: int) -> int:
    _evaluate(run, t, _state_at(run, y), _state_at(run, out), is_live, cells_of(run), extras_of(run).spare)
    return 0


@c_callback(POINTER, REAL, POINTER, POINTER, POINTER)
def _evaluator_in_lanes(run: int, t: float, y: int, out: int, is_live: int) -> int:
    w, spare = in_lanes(cells_of(run)), in_lanes(extras_of(run).spare)
    _evaluate(run, t, in_lanes(_state_at(run, y)), in_lanes(_state_at(run, out)), is_live, w, spare)
    return 0


@c_callback(POINTER, POINTER)
def _small_factorer(run: int, for_probe: int) -> int:
    plan, entries, gammas = _linear(run, for_probe)
    return elimination.factor(_elimination_at(plan), program_of(run), cells_of(run), gammas, entries)


@c_callback(POINTER, POINTER)
def _factorer_in_lanes(run: int, for_probe: int) -> int:
    (plan, entries, gammas), w = _linear(run, for_probe), in_lanes(cells_of(run))
    return elimination.factor(_elimination_at(plan), program_of(run), w, in_lanes(gammas), in_lanes(entries))


@c_callback(POINTER, POINTER)
def _large_factorer(run: int, for_probe: int) -> int:
    plan, _, gammas = _linear(run, for_probe)
    return newton.factor(_newton_at(plan), program_of(run), cells_of(run), gammas)


@c_callback(POINTER, POINTER, POINTER, POINTER)
def _small_solver(run: int, b: int, x: int, for_probe: int) -> int:
    plan, entries, _ = _linear(run, for_probe)
    elimination.solve(_elimination_at(plan), entries, _state_at(run, b), _state_at(run, x))
    return 0


@c_callback(POINTER, POINTER, POINTER, POINTER)
def _solver_in_lanes(run: int, b: int, x: int, for_probe: int) -> int:
    plan, entries, _ = _linear(run, for_probe)
    right, result = in_lanes(_state_at(run, b)), in_lanes(_state_at(run, x))
    elimination.solve(_elimination_at(plan), in_lanes(entries), right, result)
    return 0


@c_callback(POINTER, POINTER, POINTER, POINTER)
def _large_solver(run: int, b: int, x: int, for_probe: int) -> int:
    newton.solve(_newton_at(_linear(run, for_probe).plan), _state_at(run, b), _state_at(run, x))
    return 0


class Core(NamedTuple):
    """The parts that every run has."""

    evaluator: Callable[[], int]
    factorer: Callable[[], int]
    solver: Callable[[], int]


SMALL = Core(_evaluator, _small_factorer, _small_solver)
LARGE = Core(_evaluator, _large_factorer, _large_solver)
IN_LANES = Core(_evaluator_in_lanes, _factorer_in_lanes, _solver_in_lanes)


@c_callback(POINTER, REAL)
def noise_finder(run: int, t: float) -> int:
    estimate_noise(run, t, cells_of(run), extras_of(run).spare, scales_of(run).peaks, scales_of(run).noise)
    return 0


@c_callback(POINTER, REAL)
def noise_finder_in_lanes(run: int, t: float) -> int:
    w, spare, scales = in_lanes(cells_of(run)), in_lanes(extras_of(run).spare), scales_of(run)
    estimate_noise(run, t, w, spare, in_lanes(scales.peaks), in_lanes(scales.noise))
    return 0


@c_callback(POINTER)
def prober(run: int) -> int:
    return probe(run, status_of(run).time, states_of(run).y[: status_of(run).n])


@c_callback(POINTER, POINTER, POINTER)
def small_many_solver(run: int, b: int, x: int) -> int:
    """For the sensitivities, which have a row for each species."""
    (plan, entries, _), room, n = linear_of(run), sensitivity_of(run).room, status_of(run).n
    count = sensitivity_of(run).tangents.directions
    given, found = numbers_at(b, n * count), numbers_at(x, n * count)
    for first in range(0, count, LANES):
        lanes = min(LANES, count - first)
        for i in range(n):
            copy(given[i * count + first :], room[i * LANES : i * LANES + lanes])
        elimination.solve(_elimination_at(plan), entries, in_lanes(room), in_lanes(room))
        for i in range(n):
            copy(room[i * LANES :], found[i * count + first : i * count + first + lanes])
    return 0


@c_callback(POINTER, POINTER, POINTER)
def large_many_solver(run: int, b: int, x: int) -> int:
    room, count = sensitivity_of(run).room, sensitivity_of(run).tangents.directions
    size = status_of(run).n * count
    newton.solve_many(_newton_at(linear_of(run).plan), count, numbers_at(b, size), numbers_at(x, size), room)
    return 0


@c_callback(POINTER, POINTER)
def loader(run: int, y: int) -> int:
    """Puts the sensitivities of a row where they can be recorded."""
    program, tangents = program_of(run), sensitivity_of(run).tangents
    load_tangents(tangents, program.n, numbers_at(y + 8 * program.n, program.n * tangents.directions))
    if status_of(run).reads_volumes:
        carry_through_tape(program.tape, cells_of(run), tangents)
    return 0
