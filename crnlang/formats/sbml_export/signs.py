"""Whether an expression may be negative at some time. SBML calls a reaction reversible if its rate may be."""

from __future__ import annotations

from functools import reduce

import numpy as np

from crnlang.ir import Bools, Call, Column, Expr, Ints, Kind, Network, Number
from crnlang.ir.algebra import LOGICAL, Algebra
from crnlang.ir.columns import flat

_NEVER_NEGATIVE = LOGICAL | {"abs", "exp", "sqrt", "cosh", "acos", "acosh", "factorial"}
_NEGATIVE_ONLY_IF_AN_OPERAND_IS = {
    "+",
    "*",
    "/",
    "min",
    "floor",
    "ceil",
    "sinh",
    "tanh",
    "asin",
    "atan",
    "asinh",
    "atanh",
}


class MayBeNegative(Algebra):
    """True in each row that cannot be shown to stay at 0 or above. Reactions are taken to keep species there."""

    def __init__(self, network: Network) -> None:
        self.tables: dict[Kind, Bools] = {kind: np.zeros(network.count(kind), bool) for kind in Kind}
        self.tables[Kind.PARAM] |= network.param_values < 0
        for family in network.of_kind(Kind.SPECIES):
            self.tables[Kind.SPECIES][family.slots] = family.signed and not family.is_compartment
        sources = [
            *((one.kind, one.slot_array(), one.definition) for one in network.of_kind(Kind.DERIVED)),
            *((Kind.SPECIES, one.terms[0].species.slots, one.rate) for one in network.blocks if one.is_rule),
            *(
                (Kind.PARAM, one.slot_array(), one.definition)
                for one in network.of_kind(Kind.PARAM)
                if network.changing_params[one.slots].any()
            ),
            *(
                (Kind.PARAM, one.target.slots, one.value)
                for events in network.events
                for one in events.assignments
                if one.target.kind is Kind.PARAM
            ),
        ]
        sizes = [one for one in network.families.values() if one.is_compartment]
        marked = -1
        while marked < (marked := sum(int(table.sum()) for table in self.tables.values())):
            for kind, slots, formula in sources:
                assert formula is not None
                slots, is_negative = np.broadcast_arrays(slots, self(formula))
                self.tables[kind][slots[is_negative]] = True
                for size in sizes:
                    self.tables[size.kind][size.offset] = False

    def add_params(self, slots: Ints, formula: Expr) -> None:
        """Params that come after all the others."""
        table = np.pad(self.tables[Kind.PARAM], (0, slots[-1] + 1 - len(self.tables[Kind.PARAM])))
        table[slots] = self(formula)
        self.tables[Kind.PARAM] = table

    def __call__(self, expr: Expr) -> Column:
        match expr:
            case Call("^", (base, Number(exponent))):
                return self(base) & (exponent % 2 != 0)
        return super().__call__(expr)

    def number(self, value: Column) -> Column:
        return np.less(value, 0)

    def ref(self, kind: Kind, slots: Column) -> Column:
        return self.tables[kind][slots]

    def time(self) -> Column:
        return np.False_

    def call(self, operator: str, operands: list[Column]) -> Column:
        if operator in _NEGATIVE_ONLY_IF_AN_OPERAND_IS or operator == "if":
            return reduce(np.logical_or, operands[operator == "if" :])
        if operator in ("max", "^"):
            return reduce(np.logical_and, operands) if operator == "max" else operands[0]
        return np.bool_(operator not in _NEVER_NEGATIVE)

    def totals(self, terms: Column, owners: Ints, count: int) -> Column:
        return np.bincount(owners, flat(terms, owners.shape), count) > 0
