"""Events: changes of values at given times, or when a condition turns true. Every column here is flat."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from crnlang.diagnostics import Span
from crnlang.ir.columns import Ints
from crnlang.ir.expr import Expr, Number, Ref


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
    """The events of one template, a row for each. The last five options mean what they do in SBML."""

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

    @property
    def size(self) -> int:
        return len(self.ranks)

    def exprs(self) -> Iterator[Expr]:
        """Everything that the events read."""
        trigger = self.trigger
        timing = (trigger.first, trigger.period, trigger.last) if isinstance(trigger, Schedule) else (trigger,)
        yield from (expr for expr in (*timing, self.delay, self.priority) if expr is not None)
        yield from (assignment.value for assignment in self.assignments)
