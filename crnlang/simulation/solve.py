"""The one function that runs a network."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from crnlang.diagnostics import CrnError, check_limit
from crnlang.ir import Floats, Network
from crnlang.simulation.run import Run, species_needed

MAX_RECORDED = 1_000_000_000


def simulate(
    network: Network,
    until: float | None = None,
    points: int = 101,
    rtol: float = 1e-6,
    atol: float | None = None,
    *,
    times: ArrayLike | None = None,
    select: Sequence[str] | None = None,
    only: Sequence[str] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Run:
    """Runs from time 0 and records `points` evenly spaced states up to `until`, or else the states at `times`.

    `atol` defaults to rtol / 1000 of the smallest start value, or of 1 if that is smaller. `select` names what to
    record. `only` names the subnetworks to run, with everything else held fixed. `progress` is told the time reached.
    """
    from crnlang.simulation.integrator import Integrator

    select = [select] if isinstance(select, str) else select
    recorded = species_needed(network, select)
    t = _output_times(until, points, times, len(recorded))
    running = network if only is None else network.only([only] if isinstance(only, str) else only)
    states = np.empty((len(t), len(recorded)))
    with Integrator(running, t[-1], rtol, atol, progress, resolution=max(100, len(t))) as integrator:
        integrator.record(t, recorded, states)
        return Run(network, t, recorded, states, select, integrator.counters())


def _output_times(until: float | None, points: int, times: ArrayLike | None, width: int) -> Floats:
    if (until is None) == (times is None):
        raise CrnError("give either `until` or `times`")
    count = points if times is None else np.size(times)
    check_limit(count * max(width, 1), MAX_RECORDED, "values to record", hint="select fewer species, or fewer points")
    if until is not None:
        if not 0 < until < math.inf:
            raise CrnError(f"`until` must be a positive time, not {until}")
        if points < 2:
            raise CrnError(f"`points` must be at least 2, not {points}")
        return np.linspace(0, until, points)
    t = np.array(times, float, ndmin=1)
    if t.ndim > 1 or not len(t) or not (t[0] >= 0 and 0 < t[-1] < math.inf and (np.diff(t) >= 0).all()):
        raise CrnError("`times` must be a rising list of times, none negative and the last positive")
    return t
