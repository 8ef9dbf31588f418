"""What expressions read, directly or through derived quantities and params."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from crnlang.diagnostics import CrnError
from crnlang.ir.algebra import Values
from crnlang.ir.columns import Bools, Column
from crnlang.ir.events import count_events
from crnlang.ir.expr import Expr, Kind, Number, Ref, Sum, Time, leaves
from crnlang.ir.family import Family
from crnlang.ir.network import Network


class Usage:
    def __init__(self, network: Network, exprs: Iterable[Expr]) -> None:
        self.slots: dict[Kind, Bools] = {kind: np.zeros(network.count(kind), bool) for kind in Kind}
        self.exprs: list[Expr] = []  # the given ones, and the definitions that they lead to
        self.time = False
        for expr in exprs:
            self._add(expr)
        for family in reversed(network.of_kind(Kind.PARAM) + network.of_kind(Kind.DERIVED)):
            if family.definition and np.count_nonzero(self.slots[family.kind][family.slots]):
                self._add(family.definition)

    def _add(self, expr: Expr) -> None:
        self.exprs.append(expr)
        for leaf in leaves(expr):
            if isinstance(leaf, Ref):
                self.slots[leaf.kind][leaf.slots] = True
            self.time |= isinstance(leaf, Time)


def event_exprs(network: Network) -> Iterator[Expr]:
    """Everything that the network's events read or set."""
    for events in network.events:
        yield from events.exprs()
        yield from (assignment.target for assignment in events.assignments)


def refuse_events(network: Network, what: str, hint: str | None = None) -> None:
    """For a back end that has no place for events. `what` is the thing that it makes."""
    if network.events:
        first, size = network.events[0], count_events(network.events)
        raise CrnError(f"{what} cannot hold events, and {network.name} has {size:,}", first.span, hint)


def refuse_changes(network: Network, what: str) -> None:
    """For what needs one set of equations in fixed volumes."""
    refuse_events(network, what, "`simulate` can run it")
    for family in network.families.values():
        if family.is_compartment and family.kind is not Kind.PARAM:
            message = f"{what} cannot hold a compartment that varies, as `{family.name}` does"
            raise CrnError(message, family.span, "`simulate` can run it")


def follows_formula(network: Network, family: Family) -> bool:
    """Whether the family's formula is needed during a run, so that its values at the start cannot stand for it."""
    if family.kind is Kind.PARAM and not isinstance(family.definition, Number):
        return bool(network.changing_params[family.slots].any())
    return family.kind is Kind.DERIVED


def follows_events(network: Network, expr: Expr) -> Column:
    """For each row of an expression of params, whether an event may change its value."""
    return _Reads({Kind.PARAM: network.changing_params.astype(float)})(expr) > 0


class _Reads(Values):
    """Counts the marked slots that each row reads."""

    def number(self, value: Column) -> Column:
        return np.zeros(np.shape(value))

    def call(self, operator: str, operands: list[Column]) -> Column:
        return sum(operands)

    def look_up(self, operator: str, x: Expr, knots: Sum, levels: Sum) -> Column:
        return self(x) + self(levels)


def exported_params(network: Network) -> list[Family]:
    """The params that belong in a flat file: those that are read, and lone ones that did not just shape the network."""
    params = network.of_kind(Kind.PARAM)
    lone = [one for one in params if one.is_compartment or not (one.index_set.axes or one.name in network.structural)]
    roots = [Ref(Kind.DERIVED, np.arange(network.count(Kind.DERIVED))), *(Ref(Kind.PARAM, one.offset) for one in lone)]
    read = Usage(network, [*roots, *(block.rate for block in network.blocks), *event_exprs(network)]).slots[Kind.PARAM]
    return [family for family in params if read[family.slots].any()]
