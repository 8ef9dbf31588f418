"""What events do to a stochastic run. Those that keep to a timetable run inside the kernel, without Python."""

from __future__ import annotations

import math
from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np

from crnlang.jit import hot_kernel
from crnlang.numeric.agenda import SAME_TIME, Agenda, Firing
from crnlang.numeric.events import evaluate
from crnlang.numeric.formulas import Formulas
from crnlang.numeric.types import F64, I32, I64, U32
from crnlang.stochastic.ceilings import refresh, set_bounds
from crnlang.stochastic.state import State, Tables, own_zeros

_LONGEST_TIMETABLE = 1_000_000  # firings


class Effects(NamedTuple):
    """The cells that events read and write, as `EventTable` has them, and one thread's room to work them out."""

    constants: I32  # for each reaction, the cell that its k follows from
    scale: float  # from that cell to k
    tape: U32 = np.zeros((0, 0), np.uint32)
    rows: I32 = np.zeros(0, np.int32)
    starts: I64 = np.zeros(0, np.int64)
    values: I32 = np.zeros(0, np.int32)
    targets: I32 = np.zeros(0, np.int32)
    sizes: I32 = np.zeros(0, np.int32)
    diluted: I32 = np.zeros(0, np.int32)
    volumes: I32 = np.zeros(0, np.int32)

    marks: I32 = np.zeros(0, np.int32)  # and after them the last one given
    stack: I32 = np.zeros(0, np.int32)
    found: F64 = np.zeros(0)
    amounts: F64 = np.zeros(0)
    before: F64 = np.zeros(0)


def new_effects(formulas: Formulas, constants: I32, scale: float) -> Effects:
    """Those of the formulas' events, if there are any."""
    if not (table := formulas.events) or not table.on_demand:
        return Effects(constants, scale)
    cells = table.values, table.targets, table.sizes, table.diluted, table.volumes
    values, targets, sizes, diluted, volumes = (one.astype(np.int32) for one in cells)
    marks, stack = (own_zeros(len(table.on_demand.tape) + 1, np.int32) for _ in range(2))
    room = marks, stack, own_zeros(len(values)), own_zeros(len(values)), own_zeros(len(volumes))
    starts = np.array(table.starts, np.int64)
    return Effects(constants, scale, *table.on_demand, starts, values, targets, sizes, diluted, volumes, *room)


@hot_kernel
def run_event(tables: Tables, effects: Effects, w: F64, event: int, has_values: bool) -> int:
    """Sets the event's targets, in whole molecules. Returns the first whose count is impossible, or -1.

    If it `has_values`, they are in `effects.found` already.
    """
    first, end, marks = effects.starts[event], effects.starts[event + 1], effects.marks
    if not has_values:
        marks[-1] = marks[-1] % 2**30 + 1
        cells = effects.values[first:end]
        evaluate(effects.tape, effects.rows, w, cells, marks, marks[-1], effects.stack, effects.found)
    # A first pass finds the new volumes. Amounts are kept, and what is set is a value in the new volume.
    for i, cell in enumerate(effects.volumes):
        effects.before[i] = w[cell]
    for is_final in (False, True):
        for i in range(first, end):
            effects.amounts[i] = effects.found[i - first] * w[effects.sizes[i]]
        for i in range(first, end):
            is_count = is_final and effects.targets[i] < tables.n_counts
            w[effects.targets[i]] = amount = np.rint(effects.amounts[i]) if is_count else effects.amounts[i]
            if is_count and not 0 <= amount < math.inf:
                return effects.targets[i]
        refresh(tables, w)
        for i in range(0 if is_final else len(effects.diluted)):
            w[effects.diluted[i]] *= effects.before[i] / w[effects.volumes[i]]
    return -1


@hot_kernel
def go_on_after_events(tables: Tables, effects: Effects, state: State) -> int:
    """Takes up the new rate constants and counts. Returns the first reaction whose constant is impossible, or -1."""
    for r, cell in enumerate(effects.constants):
        tables.k[r] = state.w[cell] * effects.scale
        if not 0 <= tables.k[r] < math.inf:
            return r
    set_bounds(tables, state)
    return -1


class CountingAgenda(Agenda):
    """The events of one stochastic run, whose `seed` breaks ties between priorities."""

    def __init__(self, formulas: Formulas, tables: Tables, effects: Effects, w: F64, until: float, seed: int) -> None:
        super().__init__(formulas, w, until, partial(refresh, tables), seed)
        self._tables, self._effects = tables, effects

    def _run(self, firing: Firing, t: float) -> None:
        if firing.values is not None:
            self._effects.found[: len(firing.values)] = firing.values
        if (cell := run_event(self._tables, self._effects, self._w, firing.event, firing.values is not None)) >= 0:
            raise self._table.error(f"the event leaves {self._w[cell]:g} molecules at t = {t:g}", firing.event)


class _Rehearsal(Agenda):
    """Notes the events in place of running them."""

    def timetable(self, until: float) -> dict[float, list[int]] | None:
        if sum(final - number + 1 for _, _, number, _, _, final in self._timed) > _LONGEST_TIMETABLE:
            return None
        self._noted: dict[float, list[int]] = defaultdict(list)
        self.fire(0.0)
        while self.next_time <= until * (1 + SAME_TIME):
            self.fire(min(self.next_time, until))
        return dict(self._noted)

    def _run(self, firing: Firing, t: float) -> None:
        self._noted[t].append(firing.event)


def timetable(formulas: Formulas, w0: F64, until: float) -> dict[float, list[int]] | None:
    """The events of each moment, in order. It is None if they may differ between runs, or are too many to list."""
    table = formulas.events
    assert table
    if len(table.conditions) or (table.has_delay | table.has_priority | table.reads_when_triggered).any():
        return None
    return _Rehearsal(formulas, w0.copy(), until, lambda w: None).timetable(until)
