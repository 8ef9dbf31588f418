"""Derivatives in time, between events, as ordinary expressions: the chain rule, down to what changes each species."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from operator import itemgetter

import numpy as np

from crnlang.diagnostics import MAX_EXPRESSION, CrnError, Span, check_limit
from crnlang.ir.algebra import LOGICAL
from crnlang.ir.batches import batches, may_change
from crnlang.ir.columns import Bools, Ints
from crnlang.ir.expr import ONE, ZERO, Call, Expr, Kind, Number, Ref, Sum, Time, map_columns, power, product
from crnlang.ir.family import Family
from crnlang.ir.lookups import from_steps
from crnlang.ir.network import Network
from crnlang.ir.rewriting import substituted

DERIVATIVE = "derivative"  # an operator that never leaves the compiler


def _call(operator: str, *operands: Expr) -> Expr:
    return Call(operator, operands)


def _square_plus(x: Expr, number: float) -> Expr:
    return _call("+", power(x, 2), Number(number))


_SLOPES: dict[str, Callable[[Expr], Expr]] = {
    "neg": lambda x: Number(-1.0),
    "abs": lambda x: _call("if", _call("<", x, ZERO), Number(-1.0), ONE),
    "exp": lambda x: _call("exp", x),
    "log": lambda x: power(x, -1),
    "log10": lambda x: _call("/", Number(1 / math.log(10)), x),
    "sqrt": lambda x: _call("/", Number(0.5), _call("sqrt", x)),
    "sin": lambda x: _call("cos", x),
    "cos": lambda x: _call("neg", _call("sin", x)),
    "tan": lambda x: power(_call("cos", x), -2),
    "sinh": lambda x: _call("cosh", x),
    "cosh": lambda x: _call("sinh", x),
    "tanh": lambda x: power(_call("cosh", x), -2),
    "asin": lambda x: power(_call("neg", _square_plus(x, -1)), -0.5),
    "acos": lambda x: _call("neg", _SLOPES["asin"](x)),
    "atan": lambda x: power(_square_plus(x, 1), -1),
    "asinh": lambda x: power(_square_plus(x, 1), -0.5),
    "acosh": lambda x: power(_square_plus(x, -1), -0.5),
    "atanh": lambda x: _call("/", Number(-1.0), _square_plus(x, -1)),
}


class Derivatives:
    """Where a derivative is 0 in every row, it is `ZERO` itself. `places` says, by family, where errors point."""

    def __init__(self, network: Network, places: Mapping[str, Span] | None = None) -> None:
        self._network, self._places = network, places or {}
        self._open: list[tuple[Kind, bytes]] = []
        self._place = next(iter(self._places.values()), None)
        self._terms = 0

    def of(self, expr: Expr) -> Expr:
        """With the same rows as the expression, and no forms, since it was never written."""
        self._terms = 0
        return without_forms(self._of(expr))

    def dilutions(self) -> Iterator[tuple[Family, Ints, Expr]]:
        """The concentrations whose compartment grows or shrinks steadily, each with the size's relative growth."""
        for family in self._network.of_kind(Kind.SPECIES):
            home, slots = family.compartment, family.slot_array()
            if home and not family.as_amount and (growth := self.of(home)) is not ZERO:
                yield family, slots[~self._ruled[slots]], _call("/", growth, home)

    @cached_property
    def _ruled(self) -> Bools:
        return may_change((block for block in self._network.blocks if block.is_rule), self._network.n_species)

    def _of(self, expr: Expr) -> Expr:
        self._terms += 1
        check_limit(self._terms, MAX_EXPRESSION, "terms in one derivative", self._place)
        match expr:
            case Time():
                return ONE
            case Ref(kind, slots) if kind is not Kind.PARAM:
                distinct, rows = np.unique(np.asarray(slots, np.int64), return_inverse=True)
                return map_columns(self._of_slots(kind, distinct), itemgetter(rows.reshape(np.shape(slots))))
            case Sum(term=term) if (rate := self._of(term)) is not ZERO:
                return replace(expr, term=rate)
            case Call("interpolate", (x, Sum() as knots, Sum() as levels)):
                return self._of(from_steps(x, knots, levels))
            case Call("stepwise", (x, knots, levels)):
                return ZERO if (rates := self._of(levels)) is ZERO else _call("stepwise", x, knots, rates)
            case Call(operator, operands) if operator not in (*LOGICAL, "floor", "ceil"):
                return self._of_call(operator, operands)
        return ZERO

    def _of_call(self, operator: str, operands: tuple[Expr, ...]) -> Expr:
        first, *rest = operands
        if operator == "if":
            return _choice(first, *map(self._of, rest))
        rates = list(map(self._of, operands))
        if all(rate is ZERO for rate in rates):
            return ZERO
        match operator:
            case "+":
                return _total(*rates)
            case "*":
                return _total(*(_times(rate, *operands[:j], *operands[j + 1 :]) for j, rate in enumerate(rates)))
            case "/":
                return _call("/", _total(rates[0], _times(rates[1], _call("neg", _call("/", *operands)))), rest[0])
            case "^":
                lower = _call("^", first, _call("+", rest[0], Number(-1.0)))
                by_exponent = _times(rates[1], _call("^", *operands), _call("log", first))
                return _total(_times(rates[0], rest[0], lower), by_exponent)
            case "min" | "max":
                result = rates[-1]
                for operand, rate in zip(operands[-2::-1], rates[-2::-1]):
                    result = _choice(_call("==", operand, Call(operator, operands)), rate, result)
                return result
        if operator not in _SLOPES:
            raise CrnError(f"the derivative of `{operator}` is not known", self._place)
        return _times(rates[0], _SLOPES[operator](first))

    def _of_slots(self, kind: Kind, slots: Ints) -> Expr:
        """With one flat row for each of these slots, which ascend."""
        if not len(slots):
            return ZERO
        family = self._network.family_at(kind, slots[0])
        if not self._open:
            self._place = self._places.get(family.name, family.span)
        if (key := (kind, slots.tobytes())) in self._open:
            message = f"the derivative of `{family.name_of(slots[0])}` depends on itself"
            raise CrnError(message, self._place, "a rate that changes it, or its compartment's size, reads it")
        self._open.append(key)
        parts = []
        for family in self._network.of_kind(kind):
            if (rows := (slots >= family.offset) & (slots < family.slots.stop)).any():
                parts.append(_choice(Number(rows.astype(float)), self._of_family(family, slots, rows), ZERO))
        self._open.pop()
        return _total(*parts)

    def _of_family(self, family: Family, slots: Ints, rows: Bools) -> Expr:
        """Right in these rows, which are the family's."""
        if family.definition is not None:
            members = np.clip(slots - family.offset, 0, family.size - 1)
            return self._of(self._filled_in(map_columns(family.definition, itemgetter(members))))
        rule, gain = (_total(*self._changes(slots, rows, is_rule)) for is_rule in (True, False))
        home, ruled = family.compartment, self._ruled[slots]
        if home and not family.as_amount and not ruled[rows].all():
            gain = _total(gain, _times(self._of(home), _call("neg", Ref(Kind.SPECIES, slots))))
            gain = ZERO if gain is ZERO else _choice(Number((~ruled).astype(float)), _call("/", gain, home), ZERO)
        return _total(rule, gain)

    def _changes(self, slots: Ints, wanted: Bools, is_rule: bool) -> Iterator[Expr]:
        """What rate rules add to the values, or what reactions add to the amounts."""
        free = np.zeros(self._network.n_species, bool)
        free[slots] = wanted & ~self._network.constant[slots]
        blocks = [block for block in self._network.blocks if block.is_rule == is_rule]
        for batch in batches(block for block in blocks if any(free[term.species.slots].any() for term in block.terms)):
            for j, change in batch.changes:
                if len(rows := np.flatnonzero(free[batch.species[:, j]])):
                    rows = rows[np.argsort(batch.species[rows, j], kind="stable")]
                    term = product(Number(change), batch.rate if is_rule else batch.flux)
                    term = self._filled_in(map_columns(term, itemgetter(rows)))
                    owners, each = np.searchsorted(slots, batch.species[rows, j]), np.arange(len(slots))
                    yield term if np.array_equal(owners, each) else Sum(each, len(slots), owners, term)

    def _filled_in(self, expr: Expr) -> Expr:
        return substituted(expr, lambda node: self._of(of) if (of := differentiated(node)) else node)


def differentiated(expr: Expr) -> Expr | None:
    """What the expression is the derivative of, if that is how it was written."""
    return expr.operands[0] if isinstance(expr, Call) and expr.operator == DERIVATIVE else None


def _total(*parts: Expr) -> Expr:
    kept = tuple(part for part in parts if part is not ZERO)
    return Call("+", kept) if len(kept) > 1 else kept[0] if kept else ZERO


def _times(rate: Expr, *factors: Expr) -> Expr:
    return ZERO if rate is ZERO else product(*factors, rate)


def _choice(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    is_settled = then is otherwise or (isinstance(condition, Number) and np.all(condition.value))
    return then if is_settled else _call("if", condition, then, otherwise)


def without_forms(expr: Expr) -> Expr:
    """The expression without the record of how it was written."""
    return substituted(expr, _without_form)


def _without_form(expr: Expr) -> Expr:
    match expr:
        case Number(value) if expr is not ZERO:
            return Number(value)
        case Ref(kind, slots):
            return Ref(kind, slots)
        case Sum():
            return replace(expr, clauses=())
    return expr
