"""Stochastic runs, one or many, on all cores or on a cluster."""

from __future__ import annotations

import secrets
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from crnlang.arguments import require_positive
from crnlang.ir import Floats, Ints, Network
from crnlang.simulation.forecast import Forecast
from crnlang.simulation.parallel import parallel_map
from crnlang.stochastic.sampler import Sample, Sampler
from crnlang.stochastic.state import State

_TASKS = 64


class Ensemble:
    def __init__(
        self, network: Network, times: Floats, species: Ints, params: Ints, volume: float, seed: int | None
    ) -> None:
        require_positive("volume", volume)
        self.volume, self.seed = float(volume), secrets.randbits(32) if seed is None else int(seed)
        self._sampler = Sampler(network, times, species, params, self.volume, self.seed)
        self._shapes = (len(times), len(species)), (len(times), len(params))
        self.event_times: list[float] = []  # of the last run

    def sample(
        self, runs: int, workers: int | None, scheduler: str | None, progress: Callable[[float], None] | None
    ) -> tuple[Floats, Floats, dict[str, int]]:
        """The recorded species' and params' values (run, time, member), and the counts of events and trials."""
        sampler = self._sampler
        work = partial(_sample, sampler)
        species, params = (np.empty((runs, *shape)) for shape in self._shapes)
        stats: Counter[str] = Counter()
        done, is_over = 0, False

        def keep(sample: Sample) -> None:
            nonlocal done
            own = slice(done, done := done + len(sample.cells))
            species[own], params[own] = sampler.readout.values(sample.cells)
            self.event_times = sample.event_times
            stats.update(sample.stats)
            if progress:
                progress(sampler.until * done / runs)

        def go_on(t: float) -> bool:
            if progress and runs == 1:
                progress(t)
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
        return species, params, dict(stats)


def _sample(sampler: Sampler, runs: range, go_on: Callable[[float], bool] = lambda _: True) -> Sample:
    """`go_on` is told the time that a run has reached."""
    forecast = Forecast(sampler)

    def oversee(state: State) -> bool:
        forecast.check(state)
        return go_on(state.clock[0] * sampler.unit)

    return sampler.sample(runs, oversee)
