"""Substitution in an expression, and in all the expressions that a network evaluates during a run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from crnlang.ir.expr import Call, Expr, Sum
from crnlang.ir.network import Network

Change = Callable[[Expr], Expr]


def substituted(expr: Expr, change: Change) -> Expr:
    """The expression with each node changed, from the leaves up."""
    if isinstance(expr, Call):
        expr = Call(expr.operator, tuple(substituted(operand, change) for operand in expr.operands))
    elif isinstance(expr, Sum):
        expr = replace(expr, term=substituted(expr.term, change))
    return change(expr)


def rewritten(network: Network, change: Change) -> Network:
    """The network with each node changed in its rates, definitions, compartments and events."""

    def new(expr: Expr | None) -> Any:
        return expr and substituted(expr, change)

    return replace(
        network,
        families={
            name: replace(family, definition=new(family.definition), compartment=new(family.compartment))
            for name, family in network.families.items()
        },
        blocks=tuple(replace(one, rate=new(one.rate), compartment=new(one.compartment)) for one in network.blocks),
        events=tuple(events.with_exprs(new) for events in network.events),
    )
