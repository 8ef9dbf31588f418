"""The compiled functions that CVODE and the stepping loop call through a pointer.

Each is compiled only when a run first needs it.
"""

from __future__ import annotations

import math
from typing import Any

from numba import types

from crnlang.jit import c_callback, inline
from crnlang.numeric.lanes import LANES
from crnlang.numeric.newton import factor, solve, solve_many
from crnlang.numeric.program import add_fluxes, load
from crnlang.numeric.tangents import carry, carry_through_tape, load_tangents
from crnlang.pointers import call, numbers_at, word_at
from crnlang.solver.sundials import DIRECT
from crnlang.solver.tolerances import NEARLY_ZERO, estimate_noise, probe, set_sensitivity_weights, set_weights
from crnlang.solver.workspace import (
    cells_of,
    copy,
    derivative_at,
    extras_of,
    factor_at,
    linear_of,
    numbers_of,
    probe_of,
    program_of,
    sensitivities_of,
    sensitivity_of,
    solve_for,
    states_of,
    status_of,
    watch_of,
)

_POINTER, _REAL, _INT = types.int64, types.float64, types.int32
_RETRY = 1  # tells CVODE to try a shorter step


def _callback(*arguments: Any) -> Any:
    return c_callback(_INT(*arguments))


@inline
def _is_finite(values: Any) -> bool:
    total = 0.0
    for value in values:
        total += value
    return math.isfinite(total)


@_callback(_POINTER, _REAL, _POINTER, _POINTER, _POINTER)
def evaluator(run: int, t: float, y: int, out: int, is_live: int) -> int:
    """Fills the cells and, unless `out` is null, gives the derivative."""
    program, w = program_of(run), cells_of(run)
    tape = program.tape
    if is_live and len(tape) + len(watch_of(run).tape):
        copy(w, extras_of(run).spare)
        tape, w = extras_of(run).whole_tape, extras_of(run).spare
        for i in range(2 * program.n, 3 * program.n if t else 0):
            w[i] += NEARLY_ZERO  # `x * log(x)` has a limit at 0, but no value
    load(program, tape, w, t, numbers_at(y, program.n))
    if out:
        add_fluxes(program, w, numbers_at(out, program.n))
    return 0


@_callback(_POINTER, _REAL, _POINTER, _POINTER)
def factorer(run: int, t: float, y: int, for_probe: int) -> int:
    program, w, (matrix, gammas) = program_of(run), cells_of(run), probe_of(run).linear if for_probe else linear_of(run)
    call(status_of(run).evaluator, (run, t, y, 0, 0))
    return factor(matrix, program, w, gammas)


@_callback(_POINTER, _POINTER, _POINTER, _POINTER)
def solver(run: int, b: int, x: int, for_probe: int) -> int:
    n = program_of(run).n
    solve((probe_of(run).linear if for_probe else linear_of(run)).matrix, numbers_at(b, n), numbers_at(x, n))
    return 0


@inline
def _evaluate(offset: float, y: int, out: int, run: int) -> int:
    status, state, rates = status_of(run), numbers_of(run, y), numbers_of(run, out)
    status.evaluations += 1
    # A branch may be undefined past its own switch, as in `sqrt(1 - x) if x < 1 else 0`.
    for is_live in (False, True):
        derivative_at(run, status.origin + offset, state, rates, is_live)
        if not len(program_of(run).tape) or _is_finite(rates):
            return 0
    return _RETRY


@_callback(_REAL, _POINTER, _POINTER, _POINTER)
def right_hand_side(offset: float, y: int, out: int, run: int) -> int:
    return _evaluate(offset, y, out, run)


@_callback(_REAL, _POINTER, _POINTER, _POINTER)
def right_hand_side_with_sensitivities(offset: float, y: int, out: int, run: int) -> int:
    code, program, tangents = _evaluate(offset, y, out, run), program_of(run), sensitivity_of(run).tangents
    load_tangents(tangents, program.n, sensitivities_of(run, y))
    carry(program, cells_of(run), tangents)
    rates, count = sensitivities_of(run, out), tangents.directions
    for i in range(program.n):
        copy(tangents.rates[i * tangents.chunks * LANES :], rates[i * count : (i + 1) * count])
    return code


@_callback(_POINTER, _POINTER)
def loader(run: int, y: int) -> int:
    """Puts the sensitivities of a row where they can be recorded."""
    program, tangents = program_of(run), sensitivity_of(run).tangents
    load_tangents(tangents, program.n, numbers_at(y + 8 * program.n, program.n * tangents.directions))
    if status_of(run).reads_volumes:
        carry_through_tape(program.tape, cells_of(run), tangents)
    return 0


@_callback(_POINTER, _POINTER, _POINTER)
def error_weights_with_sensitivities(y: int, weights: int, run: int) -> int:
    set_weights(run, numbers_of(run, y), numbers_of(run, weights))
    set_sensitivity_weights(run, sensitivities_of(run, y), numbers_of(run, weights), sensitivities_of(run, weights))
    return 0


@_callback(_POINTER, _POINTER, _POINTER)
def error_weights(y: int, weights: int, run: int) -> int:
    set_weights(run, numbers_of(run, y), numbers_of(run, weights))
    return 0


@inline
def _set_up(offset: float, y: int, is_current: Any, gamma: float, run: int) -> int:
    status = status_of(run)
    is_current[0], linear_of(run).gammas[:], status.gamma = 1, gamma, gamma
    status.factorings += 1
    is_factored = factor_at(run, status.origin + offset, numbers_of(run, y), for_probe=False)
    if len(extras_of(run).law_terms) and not status.atol:
        estimate_noise(run, status.origin + offset)
    return 0 if is_factored else _RETRY


@_callback(_POINTER)
def solver_type(linear_solver: int) -> int:
    return DIRECT


@_callback(_REAL, _POINTER, _POINTER, _POINTER, _INT, types.CPointer(_INT), _REAL, *[_POINTER] * 4)
def set_up_solver(
    t: float, y: int, f: int, unused: int, reuse: int, is_current: Any, gamma: float, run: int, a: int, b: int, c: int
) -> int:
    return _set_up(t, y, is_current, gamma, run)


@inline
def _solve_all(run: int, b: int, x: int) -> int:
    matrix, sensitivity = linear_of(run).matrix, sensitivity_of(run)
    solve_for(run, numbers_of(run, b), numbers_of(run, x), for_probe=False)
    solve_many(
        matrix, sensitivity.tangents.directions, sensitivities_of(run, b), sensitivities_of(run, x), sensitivity.room
    )
    return 0


@_callback(_POINTER, _POINTER, _POINTER, _POINTER, _REAL)
def apply_solver_with_sensitivities(linear_solver: int, unused: int, x: int, b: int, tolerance: float) -> int:
    return _solve_all(word_at(linear_solver), b, x)


@_callback(_POINTER, _POINTER, _POINTER, _POINTER, _REAL)
def apply_solver(linear_solver: int, unused: int, x: int, b: int, tolerance: float) -> int:
    run = word_at(linear_solver)
    solve_for(run, numbers_of(run, b), numbers_of(run, x), for_probe=False)
    return 0


@_callback(_REAL, _POINTER, _POINTER, _INT, types.CPointer(_INT), _REAL, _POINTER)
def set_up_preconditioner(t: float, y: int, f: int, reuse: int, is_current: Any, gamma: float, run: int) -> int:
    return _set_up(t, y, is_current, gamma, run)


@_callback(_REAL, _POINTER, _POINTER, _POINTER, _POINTER, _REAL, _REAL, _INT, _POINTER)
def apply_preconditioner(
    t: float, y: int, f: int, b: int, x: int, gamma: float, delta: float, side: int, run: int
) -> int:
    solve_for(run, numbers_of(run, b), numbers_of(run, x), for_probe=False)
    return 0


@_callback(_REAL, _POINTER, _POINTER, _POINTER, _POINTER, _REAL, _REAL, _INT, _POINTER)
def apply_preconditioner_with_sensitivities(
    t: float, y: int, f: int, b: int, x: int, gamma: float, delta: float, side: int, run: int
) -> int:
    return _solve_all(run, b, x)


@_callback(_POINTER)
def prober(run: int) -> int:
    return probe(run, status_of(run).time, states_of(run).y[: program_of(run).n])
