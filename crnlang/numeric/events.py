"""A network's events as arrays of cells. An event's number is its row, counted through all the templates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from crnlang.diagnostics import CrnError
from crnlang.ir import Bools, Column, Events, Expr, Ints, Kind, Number, Schedule
from crnlang.ir.columns import flat
from crnlang.jit import brief_kernel
from crnlang.numeric.recorder import Recorder
from crnlang.numeric.tape import execute
from crnlang.numeric.types import F64, I32, U32, joined

_NEVER, _AT_ONCE, _LAST = Number(np.inf), Number(0.0), Number(-np.inf)


class OnDemand(NamedTuple):
    """The instructions that only events need. Each runs only when one does, so a firing costs no more among many."""

    tape: U32
    rows: I32  # for each cell the instruction that writes it, or -1


@dataclass(frozen=True)
class EventTable:
    templates: Sequence[Events]
    ranks: Ints
    scheduled: Ints  # the events that have a schedule
    schedules: I32  # and for each the cells of its first time, its period and its last time
    conditional: Ints  # the others
    conditions: I32
    held: I32  # the cells that say whether each condition held when it was last looked at
    alarms: I32  # and, in a stochastic run, whether that has changed
    fires_at_start: Bools
    # For every event:
    persistent: Bools
    reads_when_triggered: Bools
    has_delay: Bools
    delays: I32
    has_priority: Bools
    priorities: I32
    starts: list[int]  # of its rows in the next three
    values: I32
    targets: I32
    sizes: I32
    # Concentrations whose cells do not hold amounts although their volume varies, and the cells of those volumes.
    diluted: I32
    volumes: I32
    on_demand: OnDemand | None = None

    @property
    def needed(self) -> list[Ints]:
        """The cells that must be up to date whenever an event is looked for."""
        return [self.conditions, self.alarms, self.volumes]

    def with_tape(self, tape: U32, n_cells: int) -> EventTable:
        rows = np.full(n_cells, -1, np.int32)
        rows[tape[:, 1]] = np.arange(len(tape))
        return replace(self, on_demand=OnDemand(tape, rows))

    def rows_of(self, event: int) -> slice:
        return slice(self.starts[event], self.starts[event + 1])

    def locate(self, event: int) -> tuple[Events, int]:
        for template in self.templates:
            if event < template.size:
                break
            event -= template.size
        return template, event

    def error(self, message: str, event: int, hint: str | None = None) -> CrnError:
        template, row = self.locate(event)
        return template.error(message, row, hint)


def record_events(recorder: Recorder) -> EventTable:
    network, templates = recorder.network, recorder.network.events
    recorder.prepare(expr for one in templates for expr in one.exprs())
    sizes = [one.size for one in templates]

    def each(read: Callable[[Events], object]) -> Bools:
        return np.repeat([bool(read(one)) for one in templates], sizes)

    def recorded(exprs: Sequence[tuple[Expr, int]], wants_truth: bool = False) -> I32:
        return joined([flat(recorder.record(expr, wants_truth), (size,)) for expr, size in exprs], np.int32)

    is_scheduled = each(lambda one: isinstance(one.trigger, Schedule))
    schedules = [(one.trigger, one.size) for one in templates if isinstance(one.trigger, Schedule)]
    conditions = recorded([(one.trigger, one.size) for one in templates if not isinstance(one.trigger, Schedule)], True)
    held = recorder.cells.take(len(conditions))
    timing = [
        recorded([(one.first, size) for one, size in schedules]),
        recorded([(one.period or _NEVER, size) for one, size in schedules]),
        recorded([(one.last or _NEVER, size) for one, size in schedules]),
    ]

    firsts = np.cumsum([0, *sizes]).tolist()
    assignments = [(first, one) for first, template in zip(firsts, templates) for one in template.assignments]
    owners = joined([first + one.owners for first, one in assignments], np.int64)
    order = np.argsort(owners, kind="stable")
    targets: list[tuple[Column, Column]] = [
        (recorder.of_species[slots], flat(recorder.sizes(slots), slots.shape))
        if kind is Kind.SPECIES
        else (recorder.inputs[slots], np.full(len(slots), recorder.one))
        for kind, slots in ((one.target.kind, one.target.slots) for _, one in assignments)
    ]
    varies = np.zeros(network.n_species, bool)
    for family in network.of_kind(Kind.SPECIES):
        varies[family.slots] = network.varies_in_size(family.compartment)
    volumes = recorder.volumes()
    is_diluted = varies & (volumes != recorder.one)
    return EventTable(
        templates,
        joined([one.ranks for one in templates], np.int64),
        np.flatnonzero(is_scheduled),
        np.stack(timing, axis=1),
        np.flatnonzero(~is_scheduled),
        conditions,
        held,
        recorder.call("!=", [conditions, held]) if recorder.is_counting else held[:0],
        each(lambda one: one.fires_at_start)[~is_scheduled],
        each(lambda one: one.persistent),
        each(lambda one: one.reads_when_triggered),
        each(lambda one: one.delay),
        recorded([(one.delay or _AT_ONCE, one.size) for one in templates]),
        each(lambda one: one.priority),
        recorded([(one.priority or _LAST, one.size) for one in templates]),
        np.searchsorted(owners[order], np.arange(firsts[-1] + 1)).tolist(),
        recorded([(one.value, len(one.owners)) for _, one in assignments])[order],
        joined([cells for cells, _ in targets], np.int32)[order],
        joined([cells for _, cells in targets], np.int32)[order],
        recorder.of_species[is_diluted],
        volumes[is_diluted],
    )


@brief_kernel
def evaluate(tape: U32, rows: I32, w: F64, cells: I32, marks: I32, mark: int, stack: I32, out: F64) -> None:
    """Works out these cells of an `OnDemand`, depth first. An instruction that has this `mark` has run already."""
    for place, cell in enumerate(cells):
        stack[0], depth = rows[cell], 0 if rows[cell] >= 0 else -1
        while depth >= 0:
            row = stack[depth]
            for operand in range(2, 5):
                before = rows[tape[row, operand]]
                if before >= 0 and marks[before] != mark:
                    depth += 1
                    stack[depth] = before
                    break
            else:
                w[tape[row, 1]] = execute(tape[row, 0], w[tape[row, 2]], w[tape[row, 3]], w[tape[row, 4]])[0]
                marks[row], depth = mark, depth - 1
        out[place] = w[cell]
