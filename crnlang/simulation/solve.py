"""The one function that runs a network."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from crnlang.arguments import require_count, require_positive
from crnlang.diagnostics import CrnError, check_limit
from crnlang.ir import Floats, Network
from crnlang.ir.slopes import Directions
from crnlang.simulation.history import Sensitivities
from crnlang.simulation.run import Run, params_needed, species_needed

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
    sensitivities: Sequence[str] | Directions | None = None,
    stochastic: bool = False,
    volume: float | None = None,
    runs: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[float], None] | None = None,
) -> Run:
    """Runs from time 0 and records `points` evenly spaced states up to `until`, or else the states at `times`.

    The result is a `Run`, in which `run["A"]` is a species' course. Each step keeps its error in a value within `rtol`
    times that value, plus `atol`. Unless `atol` is given, each species is followed on its own scale, however small.
    `select` names what to record.
    `only` names the subnetworks to run, with everything else held fixed. `progress` is told the time reached.
    `sensitivities` names params and species, to whose values and start values `run.sensitivity` then gives slopes.

    A `stochastic` run follows single molecules, `volume` (by default 1) to each unit of amount, and reports values in
    the same units as a deterministic one. With `runs`, every result has the runs as its first axis. They are spread
    over `workers` cores (by default all) or over the Dask cluster at `scheduler`, and depend only on `seed`.
    """
    if not stochastic and (volume, runs, seed) != (None, None, None):
        raise CrnError("`volume`, `runs` and `seed` belong to stochastic runs", hint="add stochastic=True")
    if stochastic:
        require_count("runs", 1 if runs is None else runs)
        require_count("seed", 0 if seed is None else seed, 0)
    select = [select] if isinstance(select, str) else select
    recorded, params = species_needed(network, select), params_needed(network, select)
    directions = sensitivities if isinstance(sensitivities, Directions) else None
    if sensitivities and stochastic:
        raise CrnError("a stochastic run has no sensitivities")
    if sensitivities and not isinstance(sensitivities, Directions):
        directions = Directions.of(network, sensitivities)
    copies = 1 + len(directions.names) if directions else int(runs or 1)
    t = output_times(until, points, times, (len(recorded) + len(params)) * copies)
    running = network if only is None else network.only([only] if isinstance(only, str) else only)
    if stochastic:
        from crnlang.simulation.ensemble import Ensemble

        ensemble = Ensemble(running, t, recorded, params, 1.0 if volume is None else volume, seed)
        states, values, stats = ensemble.sample(int(runs or 1), workers, scheduler, progress)
        states, values = (states, values) if runs else (states[0], values[0])
        volume, seed, fired = ensemble.volume, ensemble.seed, ensemble.event_times if (runs or 1) == 1 else ()
        return Run(network, t, recorded, states, select, stats, volume, seed, (params, values), None, fired)

    import crnlang.solver

    with crnlang.solver.Integrator(running, float(t[-1]), rtol, atol, progress, directions) as integrator:
        states, values, *slopes = integrator.record(t, recorded, params)
        found = Sensitivities(directions, *slopes) if directions else None
        stats, fired = integrator.counters(), integrator.event_times()
        return Run(network, t, recorded, states, select, stats, None, None, (params, values), found, fired)


def output_times(until: float | None, points: int, times: ArrayLike | None, width: int) -> Floats:
    if (until is None) == (times is None):
        raise CrnError("give either `until` or `times`")
    if until is not None:
        require_positive("until", until)
        require_count("points", points, 2)
    count = points if times is None else np.size(times)
    check_limit(count * max(width, 1), MAX_RECORDED, "values to record", hint="ask for fewer species, points or runs")
    if until is not None:
        t = np.arange(points, dtype=float)
        t *= until / (points - 1)  # as `linspace`, in a tenth of the time
        t[-1] = until
        return t
    t = np.array(times, float, ndmin=1)
    if t.ndim > 1 or not len(t) or not (t[0] >= 0 and 0 < t[-1] < math.inf and (np.diff(t) >= 0).all()):
        raise CrnError("`times` must be a rising list of times, none negative and the last positive")
    return t
