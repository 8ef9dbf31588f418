"""Error control that suits chemistry, for runs in which the user gives no absolute tolerance.

Each species has its own: a thousandth of `rtol`, times the largest value that it has had so far if that is below 1.
So a species is followed on its own scale, whatever the units and however little of it is made.

One that falls to near its tolerance is *unresolved*. Mostly that does no harm, and following it further down would
cost thousands of steps. So the run is probed now and then: would an error of that size grow back, or move another
species? If so the run starts again at a greater `depth`, a factor on all the absolute tolerances.
"""

from __future__ import annotations

import math

import numpy as np

from crnlang.jit import inline
from crnlang.numeric.stages import SWITCH
from crnlang.numeric.tape import EPSILON, WIDTH, bound_rounding, instructions
from crnlang.numeric.types import F64
from crnlang.solver.workspace import (
    copy,
    derivative_at,
    extras_of,
    factor_for,
    load_at,
    probe_of,
    program_of,
    scales_of,
    searches_of,
    sensitivity_of,
    solve_for,
    status_of,
    watch_of,
)
from crnlang.vectors import in_lanes, in_tuples, largest_lane, part_of, where

SHARE = 1e-3  # of rtol
FLOOR = 1e-30  # for a species that is still absent, times the largest start value if that is below 1
DEPTHS = (1.0, 1e-12, 1e-40, 1e-120, 1e-290)
SMALLEST = 1e-290  # with room below it for a tolerance's own arithmetic
NEARLY_ZERO = 1e-305
RESOLVED = 1e5  # absolute tolerances; below it, a step's relative error may be ten times the default rtol

HARMLESS, MOVES_OTHERS, GROWS_BACK = range(3)

# The errors of a long run add up, as in the phase of an oscillation, so rtol falls in proportion to the steps taken.
# Likewise with the decades of a trough, down and up again.
_PLAIN_STEPS, _MOST_TIGHTENING = 200, 100
# A species that is rising from nothing soon dwarfs its early errors, so while it is a mere trace rtol is looser.
_TRACE, _TRACE_LOOSENING = 1e-6, 30
_NOISE_MARGIN = 100
_ROUNDING = 1e-13  # of a linear solve
_FELT = 1e2  # in units of rtol: an effect on a species that counts, as a share of its peak
_FORESIGHT = 10  # growth counts if it gains a tenth of an e-fold in the time for which the species has been unresolved

_in_triples = in_tuples(3)


@inline
def set_weights(run: int, y: F64, weights: F64) -> None:
    """Sets the tolerances for the step that starts from y."""
    status, scales = status_of(run), scales_of(run)
    peaks, noise, ages = in_lanes(scales.peaks), in_lanes(scales.noise), in_lanes(scales.ages)
    atols, tolerances, out = in_lanes(scales.atols), in_lanes(scales.tolerances), in_lanes(weights)
    rtol, atol, depth, floor = status.rtol, status.atol, status.depth, status.floor
    if atol:
        for i in range(len(out)):
            tolerances[i] = tolerance = rtol * abs(part_of(y, i)) + atol
            out[i] = 1 / tolerance
        return
    least = status.least if status.steps < status.relaxed_until_step else 0.0
    passed, status.weighed_at = max(status.time - status.weighed_at, SMALLEST), status.time
    tightened = rtol / min(max(status.long_steps / _PLAIN_STEPS, 1 - math.log10(depth)), _MOST_TIGHTENING)
    trace, largest, oldest = _TRACE * min(status.largest, 1.0), 0.0, 0.0
    for i in range(len(out)):
        size, age = abs(part_of(y, i)), ages[i]
        peaks[i] = peak = max(peaks[i], size)
        wanted = max(depth * max(SHARE * rtol * min(peak, 1.0), floor), SMALLEST)
        # A species that has gone straight to 0, or has never left it, is known exactly.
        is_unresolved = (size < RESOLVED * wanted) & ((size > 0) | (age > 0)) & (noise[i] <= wanted)
        ages[i] = age = where(is_unresolved, age + passed, age)
        atols[i] = own = max(max(wanted, noise[i]), least)
        is_trace = (size == peak) & (size < trace)
        tolerances[i] = tolerance = where(is_trace, _TRACE_LOOSENING * rtol, tightened) * size + own
        out[i], largest, oldest = 1 / tolerance, max(largest, peak), max(oldest, age)
    status.has_unresolved, status.largest = largest_lane(oldest) > 0, largest_lane(largest)


@inline
def set_sensitivity_weights(run: int, slopes: F64, state_weights: F64, weights: F64) -> None:
    """A sensitivity is as exact as its species, for a relative change in the value that it is to."""
    (tangents, scales, peaks, _), rtol, count = (
        sensitivity_of(run),
        status_of(run).rtol,
        len(sensitivity_of(run).scales),
    )
    # The error test takes a mean, in which the state must count as much as it would alone.
    stress = math.sqrt(1 + tangents.directions)
    for i, tolerance in enumerate(scales_of(run).tolerances):
        state_weights[i] *= stress
        for j in range(count):
            at = np.uint64(i * count + j)
            peaks[at] = peak = max(peaks[at], abs(slopes[at]))
            weights[at] = 1 / (rtol * (abs(slopes[at]) + SHARE * peak) + tolerance * scales[j])


@inline
def estimate_noise(run: int, t: float, w: F64, errors: F64, peaks: F64, noise: F64) -> None:
    """No tolerance can be met below the rounding errors of a rate law, such as those of `total - A - B` or `t - 50`.

    The cells `w` hold the state at time t, and `errors` is as many again.
    """
    status, program, terms = status_of(run), program_of(run), _in_triples(extras_of(run).law_terms)
    n = program.n
    for _, _, a, b, _ in instructions(program.tape):
        errors[a] = errors[b] = 0.0
    for _, _, law in terms:
        errors[law] = 0.0
    for i in range(n):
        errors[n + i], noise[i] = EPSILON * abs(w[n + i]), 0.0
    errors[3 * n] = EPSILON * t
    bound_rounding(program.tape, w, errors)
    for species, factor, law in terms:
        noise[species] += abs(w[factor]) * (status.gamma * errors[law] + EPSILON * status.offset * abs(w[law]))
    for i in range(n):
        most = SHARE * status.rtol * max(peaks[i], 1.0)
        noise[i] = where(noise[i] > 0, min(_NOISE_MARGIN * noise[i], most), 0.0)


@inline
def _nearly_zero(error: float) -> float:
    """Not 0 itself, where `x > 0` is false and a catalyst has no slope."""
    return max(1e-100 * error, NEARLY_ZERO)


@inline
def probe(run: int, t: float, y: F64) -> int:
    """What an error of one tolerance in each unresolved species would do. The status' detail is one that grows.

    One long implicit Euler step carries the errors on, with the other species held. Species near 0 only make each
    other, so the result is positive unless some of them grow by themselves.
    """
    status, scales, ((_, _, gammas), vectors) = status_of(run), scales_of(run), probe_of(run)
    n, ages, longest = len(y), scales.ages, 0.0
    state, errors, rates = vectors[:n], vectors[n : 2 * n], vectors[2 * n :]
    for i in range(n):
        # One that has risen since the last probe may have done so from an error.
        has_risen = abs(y[i]) >= RESOLVED * scales.atols[i]
        gammas[i] = _FORESIGHT * (ages[i] + (t - status.weighed_at) * (ages[i] > 0 and not has_risen))
        # They are uneven, or a ratio of two species would not feel them.
        errors[i] = scales.atols[i] * (1 + i % 7 / 7) if ages[i] else 0.0
        ages[i] = 0 if has_risen else ages[i]
        state[i] = _nearly_zero(errors[i]) if ages[i] else y[i]
        longest = max(longest, gammas[i])
    if not longest:
        return HARMLESS
    if t >= status.stop and status.is_stop_final and status.largest < RESOLVED * status.depth * status.floor:
        return MOVES_OTHERS  # the whole network lies below the floor
    load_at(run, t, state)
    if not factor_for(run, for_probe=True):
        return HARMLESS
    solve_for(run, errors, errors, for_probe=True)
    for i in range(n):
        if gammas[i] and errors[i] < -_ROUNDING * scales.atols[i]:
            status.detail = i
            return GROWS_BACK
        state[i] = min(abs(errors[i]), RESOLVED * scales.atols[i]) if ages[i] else y[i]

    # A difference of rates, and not a slope, since a law may saturate or switch far below the tolerance.
    derivative_at(run, t, state, rates, is_live=True)
    for i in range(n):
        state[i] = _nearly_zero(scales.atols[i]) if ages[i] else y[i]
    derivative_at(run, t, state, errors, is_live=True)
    for i in range(n):
        # An unresolved species feels its own error as a loss, which does no harm.
        errors[i] = longest * (max(rates[i] - errors[i], 0.0) if ages[i] else rates[i] - errors[i])
    if _is_felt(run, errors):
        # Most such effects fade as fast as they come, which takes a second long step to see.
        for i in range(n):
            rates[i], gammas[i] = gammas[i], longest
        load_at(run, t, state)
        if not factor_for(run, for_probe=True):
            return MOVES_OTHERS
        solve_for(run, errors, errors, for_probe=True)
        if _is_felt(run, errors):
            return MOVES_OTHERS
        copy(rates, gammas)
    return MOVES_OTHERS if len(watch_of(run).species) and _hides_threshold(run, t, y) else HARMLESS


@inline
def _is_felt(run: int, effects: F64) -> bool:
    status, peaks, found = status_of(run), scales_of(run).peaks, False
    for i in range(len(peaks)):
        found |= abs(effects[i]) > _FELT * (status.rtol * peaks[i] + RESOLVED * status.floor)
    return found


@inline
def _hides_threshold(run: int, t: float, y: F64) -> bool:
    """Whether some switch lies among the values that are unresolved, apart from 0 itself."""
    watch, atols, spare = watch_of(run), scales_of(run).atols, extras_of(run).spare
    (_, _, gammas), state = probe_of(run)
    rates, lanes, seen = state[len(y) :], len(searches_of(run)), 0.0
    for side in range(2):
        for i in range(len(y)):
            state[i] = y[i] if not gammas[i] else RESOLVED * atols[i] if side else _nearly_zero(atols[i])
        derivative_at(run, t, state, rates, is_live=True)
        # Weights with no simple ratio keep two changes from cancelling.
        total = 0.0
        for at in range(len(watch.flags) * lanes):
            row, lane = at // lanes, at % lanes
            total += (
                spare[watch.tape[row * WIDTH + 1] * lanes + lane] / (at + math.pi) if watch.flags[row] & SWITCH else 0
            )
        seen = total - seen
    return abs(seen) > 0
