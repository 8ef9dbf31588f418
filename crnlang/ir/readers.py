"""What reads each param, so that a new value has only that worked out and checked again."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from crnlang.arrays import Floats
from crnlang.ir.algebra import FUNCTIONS, OPERATORS, VARIADIC, Values
from crnlang.ir.columns import Column, varies
from crnlang.ir.events import Events
from crnlang.ir.expr import ZERO, Call, Expr, Kind, Number, Ref, leaves

if TYPE_CHECKING:
    from crnlang.ir.network import Block, Network

Formula = Callable[[Floats], Column]  # a value, from those of the params

# Python's operators call the same NumPy code, with less ado for single values.
_FUNCTIONS: dict[str, Any] = {"+": operator.add, "*": operator.mul, "/": operator.truediv, "neg": operator.neg}
_FUNCTIONS |= {"^": OPERATORS["^"], **FUNCTIONS}


@dataclass
class Affected:
    params: list[str] = field(default_factory=list)  # in order of dependence
    blocks: list[Block] = field(default_factory=list)
    events: list[Events] = field(default_factory=list)
    starts: bool = False


class Readers:
    """For each param, the params, start values, rate constants and events that read it."""

    def __init__(self, network: Network) -> None:
        params = network.of_kind(Kind.PARAM)
        self._rank = {family.name: rank for rank, family in enumerate(params)}
        self._direct: dict[str, Affected] = defaultdict(Affected)
        self._known: dict[tuple[str, ...], Affected] = {}
        self._formulas: dict[Expr, Formula | None] = {}  # for the network's own expressions, once they are needed
        owners = np.repeat(np.arange(len(params)), [family.size for family in params])

        def read_by(expr: Expr | None) -> list[Affected]:
            self._formulas[expr or ZERO] = None
            slots = [leaf.slots for leaf in leaves(expr or ZERO) if isinstance(leaf, Ref) and leaf.kind is Kind.PARAM]
            ranks = {rank for column in slots for rank in owners[column].ravel().tolist()}
            return [self._direct[params[rank].name] for rank in ranks]

        for family in params:
            for readers in read_by(family.definition):
                readers.params.append(family.name)
        for start in network.starts:
            for readers in read_by(start.value):
                readers.starts = True
        for block in network.blocks:
            for readers in read_by(block.rate if block.mass_action else None):
                readers.blocks.append(block)
        for events in network.events:
            for readers in (one for expr in events.exprs() for one in read_by(expr)):
                readers.events.append(events)

    def of(self, names: Iterable[str]) -> Affected:
        """These params, and all that follows from them."""
        if (key := tuple(names)) not in self._known:
            found, waiting, reached = set(key), list(key), []
            while waiting:
                if direct := self._direct.get(waiting.pop()):
                    waiting += set(direct.params) - found
                    found.update(direct.params)
                    reached.append(direct)
            self._known[key] = Affected(
                sorted(found, key=self._rank.__getitem__),
                list(dict.fromkeys(block for one in reached for block in one.blocks)),
                list(dict.fromkeys(events for one in reached for events in one.events)),
                any(one.starts for one in reached),
            )
        return self._known[key]

    def value(self, params: Floats, expr: Expr) -> Column:
        """As `Network.value_of`, but quicker when it comes again. The caller silences NumPy's warnings."""
        if isinstance(expr, Number):
            return expr.value
        formula = self._formulas.get(expr) or _formula(expr)
        if expr in self._formulas:
            self._formulas[expr] = formula
        return formula(params)


def _formula(expr: Expr) -> Formula:
    """Arithmetic becomes nested functions, which take a tenth of the time that a walk over the tree does."""
    if isinstance(expr, Ref):
        return operator.itemgetter(expr.slots)
    if isinstance(expr, Number):
        value = expr.value if varies(expr.value) else np.float64(expr.value)
        return lambda params: value
    if not isinstance(expr, Call) or expr.operator not in _FUNCTIONS:
        return lambda params: Values({Kind.PARAM: params})(expr)
    function, (first, *others) = _FUNCTIONS[expr.operator], map(_formula, expr.operands)
    if not others and expr.operator not in VARIADIC:
        return lambda params: function(first(params))
    if len(others) == 1:
        return lambda params: function(first(params), others[0](params))
    return lambda params: reduce(function, [other(params) for other in others], first(params))
