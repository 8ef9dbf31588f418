"""SBML's events as the language has them: on a time or a condition, and with just the options that matter."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from crnlang.formats.sbml_import.formulas import CALL, call, ids_in, substituted
from crnlang.formats.sbml_import.model import Event, SbmlModel
from crnlang.ir import Call, Expr, Name, Number, Time
from crnlang.ir.expr import ZERO


def statements(model: SbmlModel) -> Iterator[Event]:
    """The model's events, as the language would write them."""
    priorities = [event.priority for event in model.events]
    numbers = [one.value for one in priorities if isinstance(one, Number)]
    says_file_order = len(numbers) == len(priorities) and all(a > b for a, b in pairwise(numbers))
    for event in model.events:
        # When the values are read matters only if they can change while the event waits, for its delay or its turn.
        may_wait = event.delay is not None or len(model.events) > 1
        is_stale = may_wait and not all(map(model.is_fixed, event.assignments.values()))
        event = replace(
            event,
            priority=None if says_file_order else event.priority,
            values_at_trigger=event.values_at_trigger and is_stale,
        )
        if (time := _time(model, event)) is not None:
            event = replace(event, trigger=time, is_timed=True, at_start=True, persistent=True)
        yield from _in_new_sizes(model, event)


def _time(model: SbmlModel, event: Event) -> Expr | None:
    """The time for `at`, if that means the same whatever values the params are given.

    `time > 5` does not: a row at time 5 shows the values from before it.
    """
    match _plainly(model, event.trigger):
        case Call(">=" | "==" as relation, (Time(), time)) | Call("<=" | "==" as relation, (time, Time())):
            is_equality = relation == "=="
        case _:
            return None
    if not model.is_fixed(time) or (is_equality and event.delay is not None and not event.persistent):
        return None
    is_literal, value = not any(ids_in(time)), model.value(time)
    if is_equality or is_literal:
        return time if value > 0 or (value == 0 and event.at_start) else None
    return call("max", time, ZERO) if event.at_start and value >= 0 else None


def _plainly(model: SbmlModel, trigger: Expr) -> Expr:
    """The trigger without a function around it, or another name for the time."""
    while isinstance(trigger, Call) and trigger.operator == CALL:
        trigger = model.inlined(trigger)
    return substituted(trigger, lambda leaf: Time() if _is_time(model, leaf) else leaf)


def _is_time(model: SbmlModel, leaf: Name | Time) -> bool:
    return isinstance(leaf, Name) and isinstance(model.quantities[leaf.text].rule, Time)


def _in_new_sizes(model: SbmlModel, event: Event) -> Iterator[Event]:
    """SBML sets a concentration in the size from before the event, and the language in the size after it."""
    homes = {id: one.compartment for id in event.assignments if not (one := model.quantities[id]).as_amount}
    sizes = {id: (Name(home), new) for id, home in homes.items() if home and (new := _after(model, event, home))}
    if not sizes:
        yield event
    elif event.values_at_trigger and event.delay is not None:
        if event.priority is not None or not event.persistent:
            message = "a delayed event that sets a size and a concentration is not supported with these options"
            raise model.document.error(message, event.element, "make it persistent, with no priority")
        # The sizes may change during the delay, so the concentrations go first, in an event of their own.
        yield replace(event, assignments={id: event.assignments[id] for id in sizes})
        yield replace(event, identity=None, assignments={k: v for k, v in event.assignments.items() if k not in sizes})
    else:
        scaled = {id: call("/", call("*", event.assignments[id], old), new) for id, (old, new) in sizes.items()}
        yield replace(event, assignments=event.assignments | scaled)


def _after(model: SbmlModel, event: Event, id: str) -> Expr | None:
    """The quantity's value after the event, if the event changes it."""
    if (rule := model.quantities[id].rule) is None:
        return event.assignments.get(id)
    changed = {read: value for read in set(ids_in(rule)) if (value := _after(model, event, read))}
    if not changed:
        return None
    return substituted(rule, lambda leaf: changed.get(leaf.text, leaf) if isinstance(leaf, Name) else leaf)
