"""Events: changes of values at given times, or when a condition turns true. Every column here is flat."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from crnlang.diagnostics import CrnError, Span
from crnlang.ir.algebra import with_explicit_truth
from crnlang.ir.columns import Column, Ints, flat, varies
from crnlang.ir.expr import Expr, Number, Ref, is_constant
from crnlang.ir.family import Path, member_name, show_index, show_number

# The options as files spell them. A formula goes to the field of its own name, and a switch to the field given here.
FORMULA_OPTIONS = ("delay", "priority")
SWITCH_OPTIONS = {"at_start": "fires_at_start", "persistent": "persistent", "values_at_trigger": "reads_when_triggered"}


@dataclass(frozen=True, eq=False, slots=True)
class Schedule:
    """`at first every period until last`. Nothing that these read changes during a run."""

    first: Expr
    period: Expr | None = None
    last: Expr | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Assignment:
    """`target = value`, with a row for each member that is set. The target is a species or a param."""

    owners: Ints  # the event that each row belongs to, ascending
    target: Ref
    value: Expr


@dataclass(frozen=True, eq=False)
class Events:
    """The events of one template, a row for each. The options from `delay` on mean what they do in SBML."""

    ranks: Ints  # each row's place among all the network's events, with loops written out
    trigger: Schedule | Expr  # an expression is a condition, true where it is not 0
    assignments: tuple[Assignment, ...]
    span: Span
    name: str = ""
    variables: Mapping[str, Number] = field(default_factory=dict)  # of the enclosing loops, for messages
    delay: Expr | None = None
    priority: Expr | None = None  # of events that are due together the highest runs first; ties go by rank
    fires_at_start: bool = True  # if the condition holds at time 0
    persistent: bool = True  # it still runs if the condition turns false while it waits
    reads_when_triggered: bool = False  # and not when it runs

    indices: tuple[Number, ...] = ()  # of the name
    path: Path = ()  # of the name
    offsets: Ints | None = None  # in the source, where the rows are separate statements

    @property
    def size(self) -> int:
        return len(self.ranks)

    def exprs(self) -> Iterator[Expr]:
        """Everything that the events read."""
        yield from self.timing.values()
        yield from (assignment.value for assignment in self.assignments)

    @property
    def timing(self) -> dict[str, Expr]:
        """The trigger and the options that are formulas, each after the word that a file writes before it."""
        trigger = self.trigger
        parts: dict[str, Expr | None] = (
            {"at": trigger.first, "every": trigger.period, "until": trigger.last}
            if isinstance(trigger, Schedule)
            else {"when": trigger}
        )
        parts |= {"delay": self.delay, "priority": self.priority}
        return {word: expr for word, expr in parts.items() if expr is not None}

    @property
    def switches(self) -> dict[str, bool]:
        """The options that are true or false, where they differ from their defaults."""
        values = {option: getattr(self, name) for option, name in SWITCH_OPTIONS.items()}
        return {option: value for option, value in values.items() if value != getattr(Events, SWITCH_OPTIONS[option])}

    def with_exprs(self, change: Callable[[Expr], Expr]) -> Events:
        """The events with a change made to each expression that they read."""

        def new(expr: Expr | None) -> Expr | None:
            return expr and change(expr)

        old = self.trigger
        trigger = (
            Schedule(change(old.first), new(old.period), new(old.last)) if isinstance(old, Schedule) else change(old)
        )
        assignments = tuple(replace(one, value=change(one.value)) for one in self.assignments)
        return replace(
            self, trigger=trigger, assignments=assignments, delay=new(self.delay), priority=new(self.priority)
        )

    def name_of(self, row: int) -> str:
        """Such as `dose[3]`, or empty. Several events may have the same name."""
        return member_name(self.name, [text for index in self.indices if (text := _shown(index, row))], self.path)

    def place_of(self, row: int) -> Span:
        if self.offsets is None or not row:
            return self.span
        return Span(self.span.source, int(self.offsets[row]), int(self.offsets[row]) + 1)

    def error(self, message: str, row: int, hint: str | None = None) -> CrnError:
        values = [f"{name} = {text}" for name, one in self.variables.items() if (text := _shown(one, row))]
        return CrnError(message + (f" (where {', '.join(values)})" if values else ""), self.place_of(row), hint)

    def check(self, value_of: Callable[[Expr], Column]) -> None:
        """Refuses times, periods and constant delays that no event can have. `value_of` is the network's."""

        def require(what: str, expr: Expr | None, wanted: str, holds: Callable[[Column], Column]) -> None:
            if expr is not None and is_constant(expr):
                values = flat(value_of(expr), (self.size,))
                for row in np.flatnonzero(~holds(values))[:1].tolist():
                    raise self.error(f"{what} is {show_number(values[row])}, but must be {wanted}", row)

        if isinstance(self.trigger, Schedule):
            require("the event's time", self.trigger.first, "a number", lambda x: ~np.isnan(x))
            require("the period", self.trigger.period, "positive and finite", lambda x: (x > 0) & (x < np.inf))
            require("the time after `until`", self.trigger.last, "a number", lambda x: ~np.isnan(x))
        require("the delay", self.delay, "0 or more", lambda x: x >= 0)


class Listed(NamedTuple):
    """One event, written out."""

    name: str
    trigger: dict[str, Any]  # after `when`, or after `at`, `every` and `until`
    options: dict[str, Any]  # a switch is "true" or "false"
    assignments: list[tuple[Any, Any]]


def listed(templates: Sequence[Events], rows: Callable[[Expr, int], list[Any]]) -> list[Listed]:
    """Every event in order of rank. `rows` writes out an expression that has this many rows."""
    ranked: dict[int, Listed] = {}
    for events in templates:
        trigger = {
            word: rows(with_explicit_truth(expr, word == "when"), events.size) for word, expr in events.timing.items()
        }
        options = {word: trigger.pop(word) for word in FORMULA_OPTIONS if word in trigger}
        options |= {word: [str(value).lower()] * events.size for word, value in events.switches.items()}
        own = [Listed(events.name_of(row), _row(trigger, row), _row(options, row), []) for row in range(events.size)]
        for one in events.assignments:
            pairs = zip(rows(one.target, len(one.owners)), rows(with_explicit_truth(one.value), len(one.owners)))
            for owner, pair in zip(one.owners.tolist(), pairs):
                own[owner].assignments.append(pair)
        ranked |= zip(events.ranks.tolist(), own)
    return [ranked[rank] for rank in sorted(ranked)]


def count_events(templates: Sequence[Events]) -> int:
    """A repeating event counts once."""
    return sum(events.size for events in templates)


def _row(table: Mapping[str, list[Any]], row: int) -> dict[str, Any]:
    return {word: column[row] for word, column in table.items()}


def _shown(number: Number, row: int) -> str:
    return show_index(number, number.value[row] if varies(number.value) else number.value)
