"""Gathers a file's events: stacks flat ones of one pattern, and ranks them all as if loops were written out."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from itertools import count

import numpy as np

from crnlang.compiler import events
from crnlang.compiler.report import Report
from crnlang.compiler.scope import Scope
from crnlang.compiler.symbols import Symbols
from crnlang.diagnostics import MAX_MEMBERS, CrnError, Span, check_limit
from crnlang.ir import Assignment, Column, Events, Expr, Kind, Ref, Schedule
from crnlang.ir.columns import flat
from crnlang.ir.expr import outline, stack
from crnlang.syntax import tree


class EventTable:
    def __init__(self, symbols: Symbols, report: Report) -> None:
        self._symbols, self._report = symbols, report
        self._steps = count()
        self._size = 0
        self._templates: list[tuple[Events, list[Column]]] = []  # each with its path, as flat columns
        self._flat: dict[object, list[tuple[Events, int]]] = defaultdict(list)
        self._params: dict[str, Span] = {}  # where each is first set

    def next_step(self) -> int:
        """Numbers the events and the loops in the order of the source."""
        return next(self._steps)

    def add(self, scope: Scope, node: tree.Event) -> None:
        made, spans = events.template(scope, node)
        self._size += made.size
        if self._size > MAX_MEMBERS:
            total, self._size = self._size, 0
            check_limit(total, MAX_MEMBERS, "events", made.span)
        for assignment, span in zip(made.assignments, spans):
            if assignment.target.kind is Kind.PARAM:
                self._params.setdefault(assignment.target.family, span)
        if scope.shape or made.indices or not all(isinstance(one, tree.Assignment) for one in node.body):
            path = [flat(scope.columns[place].value, scope.shape) for place in scope.path]
            self._templates.append((made, [*path, self.next_step()]))
        else:
            self._flat[_pattern(made)].append((made, self.next_step()))

    def finish(self) -> tuple[Events, ...]:
        """All the events, in the order of their first ranks. Only now is it known which params shape the network."""
        for name, span in self._params.items():
            with self._report.attempt(span):
                if name in self._symbols.structural:
                    hint = (
                        "a range, index, count, `if` block or list of knots reads it at compile time; set another param"
                    )
                    raise CrnError(f"`{name}` shapes the network, so no event can set it", span, hint)
        stacks = [(_stacked([one for one, _ in rows]), [[step for _, step in rows]]) for rows in self._flat.values()]
        return tuple(sorted(_ranked(self._templates + stacks), key=lambda one: one.ranks.min()))


def _ranked(templates: list[tuple[Events, list[Column]]]) -> list[Events]:
    if not templates:
        return []
    ends = np.cumsum([one.size for one, _ in templates])
    paths = np.zeros((max(len(path) for _, path in templates), ends[-1]))
    for (one, path), end in zip(templates, ends):
        for depth, steps in enumerate(path):
            paths[depth, end - one.size : end] = steps
    ranks = np.argsort(np.lexsort(paths[::-1]))
    return [replace(one, ranks=ranks[end - one.size : end]) for (one, _), end in zip(templates, ends)]


def _pattern(one: Events) -> object:
    timing = tuple((word, outline(expr)) for word, expr in one.timing.items())
    assignments = tuple((each.target.kind, outline(each.value)) for each in one.assignments)
    return one.span.source, one.span.within, one.name, timing, tuple(one.switches), assignments


def _stacked(rows: list[Events]) -> Events:
    if len(rows) == 1:
        return rows[0]
    timings = [one.timing for one in rows]
    timing = {word: stack([one[word] for one in timings]) for word in timings[0]}
    owners, assignments = np.arange(len(rows)), []
    for column in zip(*(one.assignments for one in rows)):
        target = Ref(column[0].target.kind, np.concatenate([one.target.slots for one in column]))
        values: list[Expr] = [one.value for one in column]
        assignments.append(Assignment(owners, target, stack(values)))
    return replace(
        rows[0],
        ranks=owners,
        trigger=timing.get("when") or Schedule(timing["at"], timing.get("every"), timing.get("until")),
        assignments=tuple(assignments),
        delay=timing.get("delay"),
        priority=timing.get("priority"),
        offsets=np.array([one.span.start for one in rows]),
    )
