"""The compiled functions that CVODE calls. They hand the work on to the `parts`, whatever kind the run has."""

from __future__ import annotations

import math
from typing import Any

from numba import types

from crnlang.jit import POINTER, REAL, c_callback, inline
from crnlang.numeric.tangents import carry, load_tangents
from crnlang.pointers import call, word_at
from crnlang.solver.sundials import DIRECT
from crnlang.solver.tolerances import set_sensitivity_weights, set_weights
from crnlang.solver.workspace import (
    cells_of,
    copy,
    derivative_at,
    factor_for,
    linear_of,
    numbers_of,
    program_of,
    sensitivities_of,
    sensitivity_of,
    solve_for,
    status_of,
)
from crnlang.vectors import LANES, in_lanes, part_of, sum_of_lanes

_INT = types.int32
_RETRY = 1  # tells CVODE to try a shorter step


@inline
def _is_finite(values: Any) -> bool:
    total = 0.0
    for i in range(len(in_lanes(values))):
        total += part_of(values, i)
    return math.isfinite(sum_of_lanes(total))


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


@c_callback(REAL, POINTER, POINTER, POINTER)
def right_hand_side(offset: float, y: int, out: int, run: int) -> int:
    return _evaluate(offset, y, out, run)


@c_callback(REAL, POINTER, POINTER, POINTER)
def right_hand_side_with_sensitivities(offset: float, y: int, out: int, run: int) -> int:
    code, program, tangents = _evaluate(offset, y, out, run), program_of(run), sensitivity_of(run).tangents
    load_tangents(tangents, program.n, sensitivities_of(run, y))
    carry(program, cells_of(run), tangents)
    rates, count = sensitivities_of(run, out), tangents.directions
    for i in range(program.n):
        copy(tangents.rates[i * tangents.chunks * LANES :], rates[i * count : (i + 1) * count])
    return code


@c_callback(POINTER, POINTER, POINTER)
def error_weights_with_sensitivities(y: int, weights: int, run: int) -> int:
    set_weights(run, numbers_of(run, y), numbers_of(run, weights))
    set_sensitivity_weights(run, sensitivities_of(run, y), numbers_of(run, weights), sensitivities_of(run, weights))
    return 0


@c_callback(POINTER, POINTER, POINTER)
def error_weights(y: int, weights: int, run: int) -> int:
    set_weights(run, numbers_of(run, y), numbers_of(run, weights))
    return 0


@inline
def _set_up(offset: float, is_current: Any, gamma: float, run: int) -> int:
    """CVODE has just asked for the derivative at the state to be factored at, so the cells hold that."""
    status, gammas = status_of(run), linear_of(run).gammas
    is_current[0], status.gamma = 1, gamma
    for i in range(len(gammas)):
        gammas[i] = gamma
    status.factorings += 1
    is_factored = factor_for(run, for_probe=False)
    if status.noise_finder:
        call(status.noise_finder, (run, status.origin + offset))
    return 0 if is_factored else _RETRY


@c_callback(POINTER)
def solver_type(linear_solver: int) -> int:
    return DIRECT


@c_callback(REAL, POINTER, POINTER, POINTER, _INT, types.CPointer(_INT), REAL, *[POINTER] * 4)
def set_up_solver(
    t: float, y: int, f: int, unused: int, reuse: int, is_current: Any, gamma: float, run: int, a: int, b: int, c: int
) -> int:
    return _set_up(t, is_current, gamma, run)


@inline
def _solve_all(run: int, b: int, x: int) -> int:
    solve_for(run, numbers_of(run, b), numbers_of(run, x), for_probe=False)
    call(status_of(run).many_solver, (run, sensitivities_of(run, b).ctypes.data, sensitivities_of(run, x).ctypes.data))
    return 0


@c_callback(POINTER, POINTER, POINTER, POINTER, REAL)
def apply_solver_with_sensitivities(linear_solver: int, unused: int, x: int, b: int, tolerance: float) -> int:
    return _solve_all(word_at(linear_solver), b, x)


@c_callback(POINTER, POINTER, POINTER, POINTER, REAL)
def apply_solver(linear_solver: int, unused: int, x: int, b: int, tolerance: float) -> int:
    run = word_at(linear_solver)
    solve_for(run, numbers_of(run, b), numbers_of(run, x), for_probe=False)
    return 0


@c_callback(REAL, POINTER, POINTER, _INT, types.CPointer(_INT), REAL, POINTER)
def set_up_preconditioner(t: float, y: int, f: int, reuse: int, is_current: Any, gamma: float, run: int) -> int:
    return _set_up(t, is_current, gamma, run)


@c_callback(REAL, POINTER, POINTER, POINTER, POINTER, REAL, REAL, _INT, POINTER)
def apply_preconditioner(
    t: float, y: int, f: int, b: int, x: int, gamma: float, delta: float, side: int, run: int
) -> int:
    solve_for(run, numbers_of(run, b), numbers_of(run, x), for_probe=False)
    return 0


@c_callback(REAL, POINTER, POINTER, POINTER, POINTER, REAL, REAL, _INT, POINTER)
def apply_preconditioner_with_sensitivities(
    t: float, y: int, f: int, b: int, x: int, gamma: float, delta: float, side: int, run: int
) -> int:
    return _solve_all(run, b, x)
