"""Whole stochastic runs of one network. Each draws from its own stream, so it does not matter where or when it runs."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from crnlang.diagnostics import CrnError
from crnlang.ir import Floats, Ints, Network
from crnlang.numeric.agenda import SAME_TIME, Agenda
from crnlang.numeric.formulas import Readout
from crnlang.numeric.pace import Pace
from crnlang.numeric.sharing import shared
from crnlang.numeric.stages import SWITCH
from crnlang.numeric.switches import next_switch
from crnlang.numeric.watch import new_search
from crnlang.stochastic import ceilings, kernel
from crnlang.stochastic.counts import start_counts
from crnlang.stochastic.state import (
    ALL_EVENTS,
    ALL_TRIALS,
    BAD_RATE,
    CULPRIT,
    DONE,
    PAUSED,
    RUN,
    TOO_FAST,
    TRIALS,
    TRIGGERED,
    Plan,
    State,
    Tables,
    new_state,
)
from crnlang.stochastic.tables import lower

# Control returns to Python about twenty times a second, for progress and for Ctrl-C.
_TRIALS_PER_CALL = 3_000_000
_FIRST_TRIALS = 300_000  # so that an ensemble soon knows whether it is worth more cores

# Told the state of a run that has paused. It may raise an error, and returns whether to go on.
Overseer = Callable[[State], bool]


class Sample(NamedTuple):
    cells: Floats  # (run, time, recorded cell), of the runs that were finished
    stats: dict[str, int]
    event_times: list[float]  # of the last run


class Sampler:
    """Records these species and params at these times, with `volume` molecules to a unit of amount."""

    def __init__(self, network: Network, times: Floats, species: Ints, params: Ints, volume: float, seed: int) -> None:
        self.network, self.volume, self.until, self._seed = network, volume, float(times[-1]), seed
        # The kernel's range of rates suits a run of length about 1. A power of two rounds nothing.
        self.unit = 2.0 ** (math.frexp(self.until)[1] - 1)
        self.reactions = reactions = shared(network, lower)
        formulas = reactions.formulas
        w0 = formulas.cells.blank()
        formulas.bind(network, w0)
        w0[formulas.molecules_per_amount] = volume
        w0[: formulas.cells.n] = start_counts(network, reactions.counted, volume)
        ceilings.refresh(reactions.tables, w0)
        self.tables = reactions.tables._replace(w0=w0, k=self._constants(w0))
        self.readout = Readout(formulas, species, params)
        self._has_switches = bool((formulas.watch.flags & SWITCH).any())
        starts = [0.0] if formulas.events else self._switch_times()
        self._plan = Plan(
            np.random.SeedSequence(seed).generate_state(3, np.uint64).view(np.uint64),
            times / self.unit,
            self.readout.cells.astype(np.uint32),
            np.array([*starts[1:], self.until]) / self.unit,
            np.array(starts),
        )

    def sample(self, runs: range, go_on: Overseer) -> Sample:
        """Makes these runs, or as many as are finished when `go_on` says no."""
        out = np.empty((len(runs), len(self._plan.times), len(self._plan.recorded)))
        state = new_state(self.tables, runs.start)
        counters, agenda = state.counters, None
        if self.reactions.formulas.events:
            tables = self.tables._replace(k=self.tables.k.copy())
            for rows in out:
                if not (agenda := self._run_with_events(tables, state, rows, go_on)):
                    break
        else:
            advance = partial(kernel.advance, self.tables, self._plan, state, out, runs.start)
            trials = _FIRST_TRIALS
            while self._checked(advance(trials), state) == PAUSED and go_on(state):
                trials = _TRIALS_PER_CALL
        stats = {"events": int(counters[ALL_EVENTS]), "trials": int(counters[ALL_TRIALS])}
        return Sample(out[: counters[RUN] - runs.start], stats, list(agenda.fired_at) if agenda else [])

    def too_fast(self, state: State, reason: str) -> CrnError:
        """The error for a run that cannot end, placed at its fastest reaction."""
        hint = "the counts may grow without bound; if not, use a smaller volume or a deterministic run"
        message = f"at t = {state.clock[0] * self.unit:g} the reaction is so fast that {reason}"
        return self.reactions.error(message, int(np.argmax(state.bounds)), hint)

    def _constants(self, w: Floats) -> Floats:
        return w[self.reactions.constants] * (self.volume * self.unit)

    def _switch_times(self) -> list[float]:
        """From 0 on. Without events they are the same in every run."""
        times = [0.0]
        if self._has_switches:
            formulas, w = self.reactions.formulas, self.tables.w0.copy()
            search, pace = new_search(formulas.watch, len(w)), Pace(self.network, formulas, w)
            while (switch := next_switch(search, w, times[-1], self.until))[0] < self.until:
                times.append(switch[0])
                pace.count(switch[0], self.until, switch[1])
                w[formulas.cells.time] = switch[0]
                ceilings.refresh(self.tables, w)
        return times

    def _run_with_events(self, tables: Tables, state: State, out: Floats, go_on: Overseer) -> Agenda | None:
        """One run, from each switch or event to the next. Returns its agenda, if it was finished."""
        formulas, w, counters, until = self.reactions.formulas, state.w, state.counters, self.until
        refresh, search = partial(ceilings.refresh, tables), new_search(formulas.watch, len(w))
        kernel.begin_run(tables, self._plan, state)
        agenda = Agenda(formulas, w, until, refresh, self._seed << 32 | int(counters[RUN]))
        t, pace = 0.0, Pace(self.network, formulas, w)
        while True:
            agenda.fire(t)
            tables.k[:] = self._constants(w)
            for reaction in np.flatnonzero(~((tables.k >= 0) & (tables.k < math.inf)))[:1].tolist():
                message = f"an event leaves the rate constant negative or not a finite number at t = {t:g}"
                raise self.reactions.error(message, reaction, None)
            ceilings.set_bounds(tables, state)
            stop, switch = agenda.next_time, None
            if self._has_switches:
                found = next_switch(search, w, t, min(stop, until))
                stop, switch = found if found[0] < stop else (stop, None)
            is_last = stop > until * (1 + SAME_TIME)
            # A row at the time of an event waits for it.
            early = 1 - SAME_TIME if switch is None else 1
            end = (until if is_last else max(math.nextafter(min(stop, until) * early, 0), t)) / self.unit
            status = PAUSED
            while status == PAUSED:
                last_trial = counters[TRIALS] + _TRIALS_PER_CALL
                status = self._checked(kernel.fire_until(tables, self._plan, state, out, end, last_trial), state)
                if (status == PAUSED or pace.switches % 1000 == 0) and not go_on(state):
                    return None
            if status == DONE and is_last:
                kernel.end_run(state)
                return agenda
            t = state.clock[0] * self.unit if status == TRIGGERED else min(stop, until)
            pace.count(t, until, switch if status == DONE else None)
            state.clock[0], w[formulas.cells.time] = t / self.unit, t
            refresh(w)

    def _checked(self, status: int, state: State) -> int:
        if status == BAD_RATE:
            hint = "a stochastic run needs each direction of a reversible rate law as a reaction of its own"
            message = f"the rate is negative or not a finite number at t = {state.clock[0] * self.unit:g}"
            raise self.reactions.error(message, state.counters[CULPRIT], hint)
        if status == TOO_FAST:
            raise self.too_fast(state, "the run could never end")
        return status
