"""Whole stochastic runs of one network. Each draws from its own stream, so it does not matter where or when it runs."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from crnlang.diagnostics import CrnError
from crnlang.ir import Floats, Ints, Network
from crnlang.numeric.agenda import SAME_TIME
from crnlang.numeric.formulas import Readout
from crnlang.numeric.pace import Pace
from crnlang.numeric.sharing import shared
from crnlang.numeric.stages import SWITCH
from crnlang.numeric.switches import next_switch
from crnlang.numeric.watch import new_search
from crnlang.stochastic import ceilings, kernel
from crnlang.stochastic.counts import start_counts
from crnlang.stochastic.events import CountingAgenda, Effects, go_on_after_events, new_effects, timetable
from crnlang.stochastic.state import (
    ALL_EVENTS,
    ALL_TRIALS,
    BAD_EVENT,
    BAD_RATE,
    CULPRIT,
    DONE,
    PAUSED,
    RUN,
    TOO_FAST,
    TRIALS,
    TRIGGERED,
    Lists,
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
        self.tables = reactions.tables._replace(w0=w0, k=w0[reactions.constants] * (volume * self.unit))
        self.readout = Readout(formulas, species, params)
        self._has_switches = bool((formulas.watch.flags & SWITCH).any())
        # Where events do not follow a timetable, or may move a switch, each run finds its own segments.
        self._timetable = timetable(formulas, w0, self.until) if formulas.events and not self._has_switches else None
        moments = {0.0: [], **(self._timetable or {})}
        starts = list(moments) if formulas.events else self._switch_times()
        ends = [self._just_before(b, a) for a, b in pairwise(starts)] if formulas.events else starts[1:]
        events = [moments.get(start, []) for start in starts]
        self._plan = Plan(
            np.random.SeedSequence(seed).generate_state(3, np.uint64).view(np.uint64),
            self.unit,
            times / self.unit,
            self.readout.cells.astype(np.uint32),
            np.array([*ends, self.until]) / self.unit,
            np.array(starts),
            Lists(np.cumsum([0, *map(len, events)], dtype=np.uint32), np.fromiter(chain(*events), np.uint32)),
        )

    def sample(self, runs: range, go_on: Overseer) -> Sample:
        """Makes these runs, or as many as are finished when `go_on` says no."""
        out = np.empty((len(runs), len(self._plan.times), len(self._plan.recorded)))
        state = new_state(self.tables, runs.start)
        formulas, counters, fired_at = self.reactions.formulas, state.counters, list(self._timetable or ())
        tables = self.tables._replace(k=self.tables.k.copy()) if formulas.events else self.tables
        effects = new_effects(formulas, self.reactions.constants, self.volume * self.unit)
        needs_agenda = bool(formulas.events) and self._timetable is None
        if not needs_agenda:
            advance = partial(kernel.advance, tables, self._plan, effects, state, out, runs.start)
            trials = _FIRST_TRIALS
            while (status := self._checked(advance(trials), state)) == PAUSED and go_on(state):
                trials = _TRIALS_PER_CALL
            needs_agenda = status == BAD_EVENT  # which makes that run again, and names the fault
        for rows in out[counters[RUN] - runs.start :] if needs_agenda else ():
            if not (agenda := self._run_with_events(tables, effects, state, rows, go_on)):
                break
            fired_at = list(agenda.fired_at)
        stats = {"events": int(counters[ALL_EVENTS]), "trials": int(counters[ALL_TRIALS])}
        return Sample(out[: counters[RUN] - runs.start], stats, fired_at)

    def too_fast(self, state: State, reason: str) -> CrnError:
        """The error for a run that cannot end, placed at its fastest reaction."""
        hint = "the counts may grow without bound; if not, use a smaller volume or a deterministic run"
        message = f"at t = {state.clock[0] * self.unit:g} the reaction is so fast that {reason}"
        return self.reactions.error(message, int(np.argmax(state.bounds)), hint)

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

    def _run_with_events(
        self, tables: Tables, effects: Effects, state: State, out: Floats, go_on: Overseer
    ) -> CountingAgenda | None:
        """One run, from each switch or event to the next. Returns its agenda, if it was finished."""
        formulas, w, counters, until = self.reactions.formulas, state.w, state.counters, self.until
        search = new_search(formulas.watch, len(w))
        kernel.begin_run(tables, self._plan, state)
        agenda = CountingAgenda(formulas, tables, effects, w, until, self._seed << 32 | int(counters[RUN]))
        t, pace = 0.0, Pace(self.network, formulas, w)
        while True:
            agenda.fire(t)
            if (reaction := go_on_after_events(tables, effects, state)) >= 0:
                message = f"an event leaves the rate constant negative or not a finite number at t = {t:g}"
                raise self.reactions.error(message, reaction, None)
            stop, switch = agenda.next_time, None
            if self._has_switches:
                found = next_switch(search, w, t, min(stop, until))
                stop, switch = found if found[0] < stop else (stop, None)
            is_last = stop > until * (1 + SAME_TIME)
            end = (until if is_last else self._just_before(min(stop, until), t, switch is None)) / self.unit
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
            ceilings.refresh(tables, w)

    @staticmethod
    def _just_before(stop: float, start: float, is_event: bool = True) -> float:
        """Where a segment ends, so that a row at the time of an event waits for it."""
        return max(math.nextafter(stop * (1 - SAME_TIME if is_event else 1), 0), start)

    def _checked(self, status: int, state: State) -> int:
        if status == BAD_RATE:
            hint = "a stochastic run needs each direction of a reversible rate law as a reaction of its own"
            message = f"the rate is negative or not a finite number at t = {state.clock[0] * self.unit:g}"
            raise self.reactions.error(message, state.counters[CULPRIT], hint)
        if status == TOO_FAST:
            raise self.too_fast(state, "the run could never end")
        return status
