"""Events in DNA. At a given time one can add strands to a test tube, or switch an input, and nothing else."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NoReturn

import numpy as np

from crnlang.ir import Assignment, Bools, Call, Events, Expr, Kind, Network, Number, Ref
from crnlang.ir.columns import flat
from crnlang.ir.expr import product
from crnlang.ir.usage import Usage

_HINT = "DNA can take timed additions, such as `at 5 { X = X + 1 }`, and constants that timed events set"


def as_additions(network: Network, is_free: Bools, gain: float) -> tuple[Events, ...]:
    """The events, with `gain` times as much added of each species that `is_free`, since gates hold the rest back."""

    def converted(events: Events) -> Events:
        def refuse(reason: str, row: int = 0) -> NoReturn:
            name = f"the event `{events.name_of(row)}`" if events.name else "this event"
            raise events.error(f"{name} cannot be done in DNA: {reason}", row, _HINT)

        def require_known(*exprs: Expr) -> None:
            for slot in np.flatnonzero(Usage(network, exprs).slots[Kind.SPECIES] & is_free)[:1].tolist():
                refuse(f"it depends on `{network.species_name(slot)}`, and not on time alone")

        def addition(one: Assignment) -> Assignment:
            slots = flat(one.target.slots, one.owners.shape)
            if one.target.kind is Kind.PARAM or not (free := is_free[slots]).any():
                require_known(one.value)
                return one
            addends = list(_addends(one.value))
            amounts = [addend for addend in addends if not _is_target(addend, one.target)]
            if len(amounts) != len(addends) - 1:
                refuse(f"it sets `{network.species_name(slots[free][0])}`, and does not add to it", one.owners[free][0])
            if not amounts:
                return one
            amount = Call("+", tuple(amounts)) if len(amounts) > 1 else amounts[0]
            require_known(amount)
            for row in np.flatnonzero(free & (network.value_at_start(amount) < 0))[:1].tolist():
                refuse(f"it takes some `{network.species_name(slots[row])}` away", one.owners[row])
            factor = Number(gain if free.all() else np.where(free, gain, 1.0))
            return replace(one, value=Call("+", (one.target, product(factor, amount))))

        require_known(*events.timing.values())
        return replace(events, assignments=tuple(map(addition, events.assignments)))

    return tuple(map(converted, network.events))


def _addends(expr: Expr) -> Iterator[Expr]:
    if isinstance(expr, Call) and expr.operator == "+":
        for operand in expr.operands:
            yield from _addends(operand)
    else:
        yield expr


def _is_target(expr: Expr, target: Ref) -> bool:
    return isinstance(expr, Ref) and expr.kind is target.kind and bool(np.all(expr.slots == target.slots))
