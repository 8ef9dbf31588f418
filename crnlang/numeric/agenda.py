"""Which events are due, and what they do to the cells. ODE runs and stochastic runs share it."""

from __future__ import annotations

import heapq
import math
from collections import deque
from collections.abc import Callable
from itertools import count
from random import Random
from typing import Any, NamedTuple

import numpy as np

from crnlang.diagnostics import CrnError, check_limit
from crnlang.numeric.events import evaluate
from crnlang.numeric.formulas import Formulas
from crnlang.numeric.tape import EPSILON
from crnlang.numeric.types import F64, I32

MAX_FIRINGS = 1_000_000_000
# Times that differ by less than this share are one moment, so that 3 × 0.1 is 0.3.
SAME_TIME = 8 * EPSILON

_LONGEST_CASCADE = 10_000  # firings at one moment, beyond ten for each event
_MOST_REMEMBERED = 10_000
_HUGE = 1e300


class Firing(NamedTuple):
    rank: int
    serial: int
    event: int
    values: F64 | None  # if they were read when it was triggered
    cancellations: int  # how many the event had had then
    details: Any


class Agenda:
    """The events of one run. Call `fire` at the start, at `next_time`, and wherever a condition may have changed."""

    def __init__(
        self, formulas: Formulas, w: F64, horizon: float, refresh: Callable[[F64], None], seed: int | None = None
    ) -> None:
        """`refresh` brings the cells `w` up to date, as they must be at the start. A stochastic run has a `seed`."""
        assert formulas.events and formulas.events.on_demand
        self._formulas, self._table, self._w = formulas, formulas.events, w
        self._refresh, self._seed = refresh, seed
        size = len(formulas.events.on_demand.tape) + 1
        self._marks, self._stack = np.zeros(size, np.int32), np.zeros(size, np.int32)
        self._serials, self._mark = count(), 0
        self.fired_at: deque[float] = deque(maxlen=_MOST_REMEMBERED)  # the latest times at which an event ran
        self._coin: Random | None = None
        self._cancellations: dict[int, int] = {}
        self._delayed: list[tuple[float, Firing]] = []  # heaps, as are the next two
        self._due: list[Firing] = []
        self._timed = self._schedule(horizon)
        self._has_sizes = bool(len(formulas.sized) or len(self._table.diluted))
        w.put(self._table.held, ~self._table.fires_at_start)

    @property
    def next_time(self) -> float:
        return min(self._timed[0][0] if self._timed else math.inf, self._delayed[0][0] if self._delayed else math.inf)

    def fire(self, t: float) -> None:
        """Runs all that is due at this time, one by one, and whatever that triggers."""
        latest: deque[int] = deque(maxlen=100)
        for _ in range(_LONGEST_CASCADE + 10 * len(self._table.ranks)):
            self._test_conditions(t)
            self._collect(t * (1 + SAME_TIME))
            if (firing := self._take_next()) is None:
                return
            self._run(firing, t)
            if not latest:
                self.fired_at.append(t)
            latest.append(firing.event)
        raise self._endless(sorted(set(latest)), t)

    def _schedule(self, horizon: float) -> list[tuple[float, int, int, float, float, float]]:
        """Entries (time, event, number of that firing, first time, period, number of the last firing), in order."""
        table, entries, counts = self._table, [], {}
        if not len(table.scheduled):
            return []
        timings = self._evaluate(table.schedules.ravel()).reshape(-1, 3).tolist()
        for event, (first, period, last) in zip(table.scheduled.tolist(), timings):
            number = final = 0
            if not math.isfinite(first) or (first < 0 and period == math.inf):
                continue
            if period < math.inf:
                # A billionth of a period makes up for rounding, so that `every 0.1 until 0.3` includes 0.3.
                number = math.ceil(min(max(-first / period - 1e-9, 0), _HUGE))
                final = math.floor(min(max((min(last, horizon) - first) / period + 1e-9, -1), _HUGE))
            if number <= final:
                entries.append((first + number * period if number else first, event, number, first, period, final))
                counts[event] = final - number + 1
        if (total := sum(counts.values())) > MAX_FIRINGS:
            template, row = table.locate(max(counts, key=counts.__getitem__))
            check_limit(total, MAX_FIRINGS, "timed events in one run", template.place_of(row))
        return sorted(entries)

    def _test_conditions(self, t: float) -> None:
        table, w = self._table, self._w
        if not len(table.conditions):
            return
        holds = w.take(table.conditions)
        for place in (holds != w.take(table.held)).nonzero()[0].tolist():
            event = int(table.conditional[place])
            if holds[place]:
                self._trigger(event, t)
            elif not table.persistent[event]:
                self._cancellations[event] = self._cancellations.get(event, 0) + 1
        w.put(table.held, holds)

    def _collect(self, t: float) -> None:
        timed, delayed = self._timed, self._delayed
        while timed and timed[0][0] <= t:
            time, event, number, first, period, final = heapq.heappop(timed)
            if number < final:
                heapq.heappush(timed, (first + (number + 1) * period, event, number + 1, first, period, final))
            self._trigger(event, time, number)
        while delayed and delayed[0][0] <= t:
            heapq.heappush(self._due, heapq.heappop(delayed)[1])

    def _trigger(self, event: int, t: float, repeats: float | None = None) -> None:
        """`repeats` counts the periods that have passed, if the event has a schedule."""
        table = self._table
        values = self._values(event) if table.reads_when_triggered[event] else None
        cancellations, details = self._cancellations.get(event, 0), self._details(event, repeats)
        firing = Firing(int(table.ranks[event]), next(self._serials), event, values, cancellations, details)
        if not table.has_delay[event]:
            return heapq.heappush(self._due, firing)
        delay = float(self._evaluate(table.delays[event : event + 1])[0])
        if not delay >= 0:
            raise table.error(f"the delay is {delay:g} at t = {t:g}, but must be 0 or more", event)
        heapq.heappush(self._delayed, (t + delay, firing))

    def _details(self, event: int, repeats: float | None) -> Any:
        """Whatever else a subclass needs to know of the moment of triggering."""

    def _take_next(self) -> Firing | None:
        if self._cancellations:
            self._due = sorted(one for one in self._due if one.cancellations == self._cancellations.get(one.event, 0))
        due = self._due
        if len(due) < 2 or not self._table.has_priority.any():
            return heapq.heappop(due) if due else None
        due.sort()
        priorities = np.fmax(self._evaluate(self._table.priorities[[one.event for one in due]]), -np.inf)
        best = np.flatnonzero(priorities == priorities.max()).tolist()
        tied = [place for place in best if self._table.has_priority[due[place].event]]
        if len(tied) < 2:
            return due.pop((tied or best)[0])
        self._coin = self._coin or Random(self._seed or 0)  # SBML asks for chance here, also in an ODE run
        return due.pop(self._coin.choice(tied))

    def _values(self, event: int) -> F64:
        return self._evaluate(self._table.values[self._table.rows_of(event)])

    def _evaluate(self, cells: I32) -> F64:
        assert self._table.on_demand
        out, self._mark = np.empty(len(cells)), self._mark % 2**30 + 1
        evaluate(*self._table.on_demand, self._w, cells, self._marks, self._mark, self._stack, out)
        return out

    def _run(self, firing: Firing, t: float) -> None:
        table, w, event = self._table, self._w, firing.event
        rows, values = table.rows_of(event), self._values(event) if firing.values is None else firing.values
        targets = table.targets[rows]
        if self._has_sizes:
            # A first pass finds the new volumes. Amounts are kept, and what is set is a value in the new volume.
            volumes = w[table.volumes]
            w[targets] = values * w[table.sizes[rows]]
            self._refresh(w)
            w[table.diluted] *= volumes / w[table.volumes]
            values = values * w[table.sizes[rows]]
        w.put(targets, values)
        self._refresh(w)

    def _endless(self, events: list[int], t: float) -> CrnError:
        names, places = [], []
        for template, row in map(self._table.locate, events[:5]):
            places.append(place := template.place_of(row))
            line = place.source.position(place.start)[0]
            names.append(f"`{template.name_of(row)}`" if template.name else f"the one on line {line}")
        hint = "each makes the condition of another turn true again"
        return CrnError(f"events fire one another without end at t = {t:g}: {', '.join(names)}", places[0], hint)
