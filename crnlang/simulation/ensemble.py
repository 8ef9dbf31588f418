"""Stochastic runs, one or many. Each draws from its own stream, so it does not matter where or when it is run."""

from __future__ import annotations

import math
import secrets
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from crnlang.arguments import require_positive
from crnlang.ir import Floats, Ints, Network
from crnlang.simulation.parallel import parallel_map
from crnlang.stochastic import kernel
from crnlang.stochastic.counts import start_counts
from crnlang.stochastic.kernel import Plan, State, Tables
from crnlang.stochastic.tables import counted_species, lower

# Control returns to Python about twenty times a second, for progress and for Ctrl-C.
_TRIALS_PER_CALL = 3_000_000
_TASKS = 64
# A run that has had this many events, and at its pace needs more than the limit, is given up.
_PATIENCE, MAX_EVENTS = 500_000_000, 10**14


class _Sample(NamedTuple):
    cells: Floats  # of the runs that were finished
    status: int
    t: float
    culprit: int
    stats: dict[str, int]


class Ensemble:
    def __init__(self, network: Network, times: Floats, recorded: Ints, volume: float, seed: int | None) -> None:
        require_positive("volume", volume)
        self.volume, self.seed = float(volume), secrets.randbits(32) if seed is None else int(seed)
        self._until = until = float(times[-1])
        # The kernel's range of rates suits a run of length about 1. A power of two rounds nothing.
        self._unit = 2.0 ** (math.frexp(until)[1] - 1)
        self._lowered = lowered = lower(network, self.volume, self._unit)
        counted = counted_species(network)
        lowered.tables.w0[lowered.cell_of_species[counted]] = start_counts(network, counted, self.volume)
        self._sizes = np.where(counted, self.volume * network.volumes, 1.0)[recorded]
        edges = np.array([0, *(t for t in lowered.switches if 0 < t < until), until])
        self._plan = Plan(
            np.random.SeedSequence(self.seed).generate_state(3, np.uint64).view(np.uint64),
            times / self._unit,
            lowered.cell_of_species[recorded].astype(np.uint32),
            edges[1:] / self._unit,
            (edges[:-1] + edges[1:]) / 2,
        )

    def sample(
        self, runs: int, workers: int | None, scheduler: str | None, progress: Callable[[float], None] | None
    ) -> tuple[Floats, dict[str, int]]:
        """The recorded species' values (runs x times x species), and the counts of events and trials."""
        work = partial(_sample, self._lowered.tables, self._plan)
        states = np.empty((runs, len(self._plan.times), len(self._sizes)))
        stats: Counter[str] = Counter()
        done, is_over = 0, False

        def keep(sample: _Sample) -> None:
            nonlocal done
            self._check(sample)
            np.divide(sample.cells, self._sizes, out=states[done : done + len(sample.cells)])
            done += len(sample.cells)
            stats.update(sample.stats)
            if progress:
                progress(self._until * done / runs)

        def go_on(t: float) -> bool:
            if progress and runs == 1:
                progress(t * self._unit)
            return not is_over

        if scheduler is None:
            work = partial(work, go_on=go_on)
            if runs > 1:
                # A small job is over before threads would have started.
                keep(work(range(runs), go_on=lambda _: False))
        edges = np.unique(np.linspace(done, runs, _TASKS + 1).astype(int)).tolist()
        try:
            for sample in parallel_map(work, [range(*ends) for ends in pairwise(edges)], workers, scheduler):
                keep(sample)
        finally:
            is_over = True
        return states, dict(stats)

    def _check(self, sample: _Sample) -> None:
        when = f"at t = {sample.t * self._unit:g}"
        if sample.status == kernel.BAD_RATE:
            hint = "a stochastic run needs each direction of a reversible rate law as a reaction of its own"
            raise self._lowered.error(f"the rate is negative or not a finite number {when}", sample.culprit, hint)
        if sample.status == kernel.TOO_FAST:
            hint = "the counts may grow without bound; if not, use a smaller volume or a deterministic run"
            message = f"{when} the reaction is so fast that the run would need over {MAX_EVENTS:.0e} events"
            raise self._lowered.error(message, sample.culprit, hint)


def _sample(tables: Tables, plan: Plan, runs: range, go_on: Callable[[float], bool] = lambda _: True) -> _Sample:
    """Makes these runs, or as many as are finished when one fails or `go_on`, which is told the time, says no."""
    out = np.empty((len(runs), len(plan.times), len(plan.recorded)))
    state = kernel.new_state(tables, runs.start)
    counters, before = state.counters, 0.0
    while (status := kernel.advance(tables, plan, state, out, runs.start, _TRIALS_PER_CALL)) == kernel.PAUSED:
        if not go_on(state.clock[0]):
            break
        if _is_hopeless(tables, plan, state, before):
            status = kernel.TOO_FAST
            break
        before = state.clock[0]
    culprit = counters[kernel.CULPRIT] if status == kernel.BAD_RATE else np.argmax(state.bounds) if len(tables.k) else 0
    stats = {"events": int(counters[kernel.ALL_EVENTS]), "trials": int(counters[kernel.ALL_TRIALS])}
    return _Sample(out[: counters[kernel.RUN] - runs.start], status, state.clock[0], int(culprit), stats)


def _is_hopeless(tables: Tables, plan: Plan, state: State, before: float) -> bool:
    """A burst that uses up the molecules present at the start is not yet a sign of anything."""
    if state.counters[kernel.EVENTS] < max(_PATIENCE, min(10 * tables.w0[: tables.n_counts].sum(), 100 * _PATIENCE)):
        return False
    t = state.clock[0]
    return (plan.times[-1] - t) * _TRIALS_PER_CALL > MAX_EVENTS * (t - before)
