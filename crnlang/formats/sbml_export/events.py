"""The `<event>` elements, in the form that both COPASI and libRoadRunner run as we do.

SBML leaves the order of simultaneous events open, so each gets a priority that says the order of the file. It has no
repetition either, so `every` counts its turns in a parameter.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from crnlang.formats.sbml_export.identities import Identities, attributes
from crnlang.formats.sbml_export.markup import inline_list, truth
from crnlang.formats.sbml_export.mathml import OPEN, MathML
from crnlang.ir import Assignment, Call, Column, Events, Expr, Kind, Network, Number, Ref, Schedule, Time
from crnlang.ir.batches import PAGE_ROWS
from crnlang.ir.columns import flat
from crnlang.ir.expr import ONE, ZERO, is_number, map_columns
from crnlang.ir.origin import Identity
from crnlang.ir.usage import Usage

# The share of a period by which a turn may pass `until` through rounding, and still take place.
_ROUNDING = 1e-9

Target = tuple[Kind, int]


class EventList:
    def __init__(self, network: Network, identities: Identities, math: MathML) -> None:
        self.network, self.identities, self.math = network, identities, math
        self.count = sum(events.size for events in network.events)
        self.templates: list[tuple[Events, list[str]]] = []  # all on conditions, and each row's id and name
        lowest = self._lowest_priority()
        for events in network.events:
            if events.priority is None and self.count > 1:
                below = -1.0 - events.ranks
                priority = (
                    Number(lowest.value + below) if isinstance(lowest, Number) else Call("+", (lowest, Number(below)))
                )
                events = replace(events, priority=priority)
            self._add(events)

    def elements(self) -> Iterator[str]:
        ranked = (self._ranked(events, names) for events, names in self.templates)
        return (element for _, element in heapq.merge(*ranked, key=lambda pair: pair[0]))

    def _lowest_priority(self) -> Expr:
        """Events that have no priority get theirs below this."""
        given = [(one.priority, one.size) for one in self.network.events if one.priority is not None]
        numbers = [priority.value for priority, _ in given if isinstance(priority, Number)]
        if len(numbers) == len(given) or len(given) == len(self.network.events):
            return Number(float(min(map(np.min, numbers), default=self.count + 1)))
        rows = [_rows(priority, row) for priority, size in given for row in range(size)]
        lowest = Call("min", tuple(rows)) if len(rows) > 1 else rows[0]
        value = float(self.network.value_at_start(lowest))
        return Ref(Kind.PARAM, self.identities.add(["lowest_priority"], [value], lowest, changes=True)[0])

    def _add(self, events: Events) -> None:
        ids, names = zip(*map(self._identity, [events] * events.size, range(events.size), events.ranks.tolist()))
        schedule = events.trigger
        if isinstance(schedule, Schedule):
            first = flat(self.network.value_of(schedule.first), (events.size,))
            if schedule.period is None:
                trigger = Call(">=", (Time(), schedule.first))
                if (first < 0).any():
                    trigger = Call("and", (trigger, Call(">=", (schedule.first, ZERO))))
                events = replace(events, trigger=trigger)
            else:
                missed = np.maximum(0, np.ceil(-first / self.network.value_of(schedule.period) - _ROUNDING)) + 0.0
                turn = Ref(Kind.PARAM, self.identities.add([f"{id}_turns" for id in ids], missed.tolist(), None, True))
                counting = Assignment(np.arange(events.size), turn, Call("+", (turn, ONE)))
                events = replace(events, trigger=_turn_is_due(schedule, schedule.period, turn))
                if events.delay is None:
                    events = replace(events, assignments=(*events.assignments, counting))
                else:  # the next turn does not wait for this one's delay
                    clock = replace(events, assignments=(counting,), delay=None)
                    self.templates.append((clock, [f'id="{self.identities.new(f"{id}_clock")}"' for id in ids]))
        self.templates.append((events, list(names)))

    def _identity(self, events: Events, row: int, rank: int) -> tuple[str, str]:
        """The id, and the attributes that hold it and the name."""
        identity = self.identities.origin.events.get(rank) or Identity("", events.name and events.name_of(row))
        id = identity.id or self.identities.new(identity.name if events.name else f"event_{rank + 1}")
        return id, attributes(Identity(id, identity.name))

    def _ranked(self, events: Events, names: list[str]) -> Iterator[tuple[int, str]]:
        reads = f'useValuesFromTriggerTime="{truth(events.reads_when_triggered)}"'
        trigger = f'<trigger initialValue="{truth(not events.fires_at_start)}" persistent="{truth(events.persistent)}">'
        resized = self._resized(events)
        for start in range(0, events.size, PAGE_ROWS):
            page = slice(start, min(start + PAGE_ROWS, events.size))
            count = page.stop - start
            parts = [self.math.elements(_rows(events.trigger, page), count, is_condition=True)]
            template = f"<event {{}} {reads}>{trigger}{{}}</trigger>"
            for tag, formula in (("delay", events.delay), ("priority", events.priority)):
                if formula is not None:
                    parts.append(self.math.elements(_rows(formula, page), count))
                    template += f"<{tag}>{{}}</{tag}>"
            settings = self._settings(events, page)
            for row, own in enumerate(settings, start) if resized else ():
                self._to_old_sizes(events, row, own, resized)
            elements = map((template + "{}</event>\n").format, names[page], *parts, map(self._assignments, settings))
            yield from zip(events.ranks[page].tolist(), elements)

    def _settings(self, events: Events, page: slice) -> list[dict[Target, str]]:
        """For each event, the MathML of each value that it sets."""
        settings: list[dict[Target, str]] = [{} for _ in range(page.start, page.stop)]
        for one in events.assignments:
            rows = slice(*np.searchsorted(one.owners, [page.start, page.stop]))
            owners, slots = (one.owners[rows] - page.start).tolist(), one.target.slots[rows].tolist()
            for owner, slot, value in zip(owners, slots, self.math.bare(_rows(one.value, rows), len(slots))):
                settings[owner][one.target.kind, slot] = value
        return settings

    def _assignments(self, settings: dict[Target, str]) -> str:
        ids = self.identities.ids
        elements = [
            f'<eventAssignment variable="{ids[kind][slot]}">{OPEN}{value}</math></eventAssignment>'
            for (kind, slot), value in settings.items()
        ]
        return inline_list("EventAssignments", elements)

    def _resized(self, events: Events) -> dict[int, Ref]:
        """The compartment of each concentration that these events set, if they may also change its size."""
        network, found = self.network, dict[int, Ref]()
        targets = [one.target for one in events.assignments]
        homes = (one for one in network.of_kind(Kind.SPECIES) if not one.as_amount) if len(targets) > 1 else ()
        for family in (one for one in homes if network.varies_in_size(one.compartment)):
            assert family.compartment is not None
            read = Usage(network, [family.compartment]).slots
            if any(np.isin(one.slots, np.flatnonzero(read[one.kind])).any() for one in targets):
                found |= dict.fromkeys(family.slot_array().tolist(), family.compartment)
        return found

    def _to_old_sizes(self, events: Events, row: int, settings: dict[Target, str], homes: dict[int, Ref]) -> None:
        """SBML sets a concentration in the size from before the event, and the language in the size after it."""
        before, after = _Substituted(self.network, self.math, {}), _Substituted(self.network, self.math, {**settings})
        for kind, slot in settings:
            if kind is Kind.SPECIES and slot in homes and (new := after(homes[slot])) != before(homes[slot]):
                if events.reads_when_triggered and events.delay is not None:
                    message = (
                        "SBML cannot say a delayed event with `values_at_trigger` that sets a size and a concentration"
                    )
                    raise events.error(message, row, "set the size in one event, and the concentration in the next")
                amount = self.math.combine("*", [settings[kind, slot], new])
                settings[kind, slot] = self.math.combine("/", [amount, self.math(homes[slot])])


class _Substituted(MathML):
    """With definitions written out, and new values in the place of what an event sets."""

    def __init__(self, network: Network, math: MathML, values: dict[Target, str]) -> None:
        super().__init__(math.tables, math.unit)
        self.network, self.values = network, values

    def ref(self, kind: Kind, slots: Column) -> Column:
        def one(slot: int) -> str:
            family = self.network.family_at(kind, slot)
            if (kind, slot) not in self.values and family.definition and not isinstance(family.definition, Number):
                self.values[kind, slot] = self.bare(_rows(family.definition, slot - family.offset), 1)[0]
            return self.values.get((kind, slot)) or MathML.ref(self, kind, slot)

        return np.frompyfunc(one, 1, 1)(slots)


def _rows(expr: Any, rows: slice | int) -> Expr:
    return map_columns(expr, lambda column: column[rows])


def _turn_is_due(schedule: Schedule, period: Expr, turn: Ref) -> Expr:
    first, last = schedule.first, schedule.last
    time = Call("*", (turn, period))
    time = time if is_number(first, 0) else Call("+", (first, time))
    if last is None:
        return Call(">=", (Time(), time))
    span = last if is_number(first, 0) else Call("+", (last, Call("neg", (first,))))
    turns = Call("+", (Call("/", (span, period)), Number(_ROUNDING)))
    return Call("and", (Call(">=", (Time(), Call("min", (time, last)))), Call("<=", (turn, turns))))
