"""Refuses a stochastic run that could not end, soon after that shows."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from crnlang.diagnostics import CrnError
from crnlang.ir import Number, Start
from crnlang.stochastic.ceilings import refresh
from crnlang.stochastic.levels import total_propensity
from crnlang.stochastic.sampler import Sampler
from crnlang.stochastic.state import EVENTS, RUN, State

MAX_EVENTS = 10**14

_FIRST_LOOK = 20_000_000  # events; each later look comes after as many again as there have been
_MOMENTS = 200


class Forecast:
    """A run with that many events has large counts, so the ODEs tell how many more events it will need.

    They see what the present pace does not: that a burst will be over soon, or that growth will go on.
    """

    def __init__(self, sampler: Sampler) -> None:
        self._sampler, self._run = sampler, -1

    def check(self, state: State) -> None:
        run, events = state.counters[RUN], state.counters[EVENTS]
        if run != self._run:
            self._run, self._next_look, self._pace = run, _FIRST_LOOK, np.inf
        if events < self._next_look:
            return
        sampler, before = self._sampler, self._pace
        self._next_look, self._pace = 2 * events, float(state.bounds.sum())
        is_too_fast = self._pace * (sampler.until / sampler.unit - state.clock[0]) > MAX_EVENTS
        if is_too_fast or self._pace > 1.25 * before:
            needed = self._events_needed(state)
            if is_too_fast if needed is None else needed > MAX_EVENTS:
                raise sampler.too_fast(state, f"the run would need over {MAX_EVENTS:.0e} events")

    def _events_needed(self, state: State) -> float | None:
        """As far as the limit, or None if the ODEs cannot be solved."""
        from crnlang.solver import Integrator

        sampler = self._sampler
        network, formulas, w = sampler.network, sampler.reactions.formulas, state.w.copy()
        counted, now = np.flatnonzero(sampler.reactions.counted), state.clock[0] * sampler.unit
        sizes = sampler.volume * network.volumes[counted]
        # Where time itself has no part, the ODEs can start from the present counts.
        origin = 0.0 if formulas.events or len(formulas.watch.tape) else now
        if origin:
            network = replace(network, starts=(*network.starts, Start(counted, Number(w[: len(counted)] / sizes))))
        times = now + np.geomspace(min(now or sampler.until, sampler.until - now) / 100, sampler.until - now, _MOMENTS)
        needed = 0.0
        with suppress(CrnError), Integrator(network, times[-1] - origin, rtol=1e-4) as integrator:
            for t, length in zip(times.tolist(), np.diff(times, prepend=now).tolist()):
                w[: len(counted)], w[formulas.cells.time] = integrator.state(t - origin, counted) * sizes, t
                refresh(sampler.tables, w)
                needed += total_propensity(sampler.tables, w) * length / sampler.unit
                if needed > MAX_EVENTS:
                    break
            return needed
        return None
