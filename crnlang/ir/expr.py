"""Expressions over the rows of a loop. One tree stands for the expression of every row.

Nodes are shared, so none is ever changed. Most are not `frozen` only because that would triple the time to make one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from operator import itemgetter

import numpy as np

from crnlang.ir.columns import Column, ColumnMap, Ints, Shape, varies


class Kind(Enum):
    """The three tables of values in a network. A *slot* is a place in one of them."""

    PARAM = "param"
    SPECIES = "species"
    DERIVED = "derived quantity"

    __hash__ = object.__hash__  # an enum's own is Python code, and these are keys everywhere


@dataclass(frozen=True, slots=True)
class Name:
    """A loop variable, label or set, as it was written. It appears only in forms."""

    text: str


@dataclass(slots=True, eq=False)
class Number:
    """What the compiler already knows: literals, loop variables and arithmetic on them."""

    value: Column
    form: Expr | None = None  # how it was written, for equations in indexed form

    def holding(self, value: Column, form: Expr | None = None) -> Number:
        """Other values of the same sort: numbers or labels."""
        return Number(value, form)


@dataclass(slots=True, eq=False)
class Label(Number):
    """Members of a set such as `{red, green}`, held as places in `table`."""

    table: Sequence[str] = ()

    def holding(self, value: Column, form: Expr | None = None) -> Label:
        return Label(value, form, self.table)


@dataclass(slots=True, eq=False)
class Ref:
    kind: Kind
    slots: Column
    family: str = ""  # empty where the rows are separate statements, and so may name different families
    indices: tuple[Expr, ...] = ()  # forms


@dataclass(frozen=True, slots=True)
class Time:
    pass


@dataclass(slots=True, eq=False)
class Call:
    operator: str
    operands: tuple[Expr, ...]


@dataclass(slots=True, eq=False)
class Sum:
    """`count` totals. `term` has one flat row for each addend, and `owners` says which total it joins."""

    slots: Column  # the total that each row of the enclosing loop reads
    count: int
    owners: Ints  # ascending
    term: Expr
    clauses: tuple[Expr, ...] = ()  # forms


Expr = Name | Number | Ref | Time | Call | Sum

ZERO, ONE = Number(0.0), Number(1.0)
UNWRITTEN = Name("?")  # stands for the indices of a reference that the compiler has made


def form(expr: Expr) -> Expr:
    """The expression as it was written, without its columns."""
    if isinstance(expr, Number):
        return expr if expr.form is None else expr.form
    if isinstance(expr, Call):
        return Call(expr.operator, tuple(map(form, expr.operands)))
    return Ref(expr.kind, 0, expr.family, expr.indices) if isinstance(expr, Ref) and expr.family else expr


def map_columns(expr: Expr, change: ColumnMap) -> Expr:
    """The same expression over other rows."""
    if isinstance(expr, Number):
        return expr.holding(change(expr.value), expr.form) if varies(expr.value) else expr
    if isinstance(expr, Ref):
        return Ref(expr.kind, change(expr.slots), expr.family, expr.indices) if varies(expr.slots) else expr
    if isinstance(expr, Call):
        return Call(expr.operator, tuple([map_columns(operand, change) for operand in expr.operands]))
    return replace(expr, slots=change(expr.slots)) if isinstance(expr, Sum) and varies(expr.slots) else expr


def leaves(expr: Expr) -> Iterator[Expr]:
    """Every number, reference and use of time, also inside sums."""
    pending = [expr]
    while pending:
        expr = pending.pop()
        if isinstance(expr, Call):
            pending += expr.operands[::-1]
        elif isinstance(expr, Sum):
            pending.append(expr.term)
        else:
            yield expr


def operators(expr: Expr) -> Iterator[str]:
    """Every operator in the expression, also inside sums."""
    if isinstance(expr, Call):
        yield expr.operator
    for part in expr.operands if isinstance(expr, Call) else (expr.term,) if isinstance(expr, Sum) else ():
        yield from operators(part)


def is_constant(expr: Expr) -> bool:
    """Whether the value is known before a run starts."""
    if isinstance(expr, Ref):
        return expr.kind is Kind.PARAM
    if isinstance(expr, Call):
        return all(map(is_constant, expr.operands))
    return is_constant(expr.term) if isinstance(expr, Sum) else isinstance(expr, Number)


def shape_of(*exprs: Expr) -> Shape:
    """The axes that the expressions depend on."""
    shapes = []
    for expr in exprs:
        if isinstance(expr, Call):
            shapes.append(shape_of(*expr.operands))
        elif isinstance(expr, Number) and varies(expr.value):
            shapes.append(expr.value.shape)
        elif isinstance(expr, Ref | Sum) and varies(expr.slots):
            shapes.append(expr.slots.shape)
    shapes = [shape for shape in shapes if shape]
    return tuple(0 if 0 in lengths else max(lengths) for lengths in zip(*shapes))


def product(*factors: Expr) -> Expr:
    """The product, without the factors that are 1."""
    kept = tuple(factor for factor in factors if not is_number(factor, 1))
    return Call("*", kept) if len(kept) > 1 else kept[0] if kept else ONE


def power(base: Expr, exponent: float) -> Expr:
    """The power, or the base alone if the exponent is 1."""
    return base if exponent == 1 else Call("^", (base, Number(exponent)))


def is_number(expr: Expr, value: float) -> bool:
    """Whether the expression is this number in every row."""
    return isinstance(expr, Number) and not varies(expr.value) and expr.value == value


def outline(expr: Expr) -> object:
    """A key that is equal for expressions that differ only in their numbers and slots."""
    if isinstance(expr, Ref):
        return expr.kind
    if isinstance(expr, Call):
        return (expr.operator, *map(outline, expr.operands))
    return expr if isinstance(expr, Sum) else type(expr)


def stack(exprs: Sequence[Expr], same_families: bool = False) -> Expr:
    """One expression whose rows are these, which have one row each and the same outline."""
    first = exprs[0]
    if len(exprs) == 1:
        return first
    if isinstance(first, Call):
        rows = [expr.operands for expr in exprs if isinstance(expr, Call)]
        return Call(first.operator, tuple(stack(column, same_families) for column in zip(*rows)))
    if isinstance(first, Ref):
        slots = np.array([expr.slots for expr in exprs if isinstance(expr, Ref)], np.int32)
        return Ref(first.kind, slots, first.family if same_families else "")
    if isinstance(first, Number):
        values = [expr.value for expr in exprs if isinstance(expr, Number)]
        return Number(float(values[0]) if values.count(values[0]) == len(values) else np.array(values, float))
    return first


def gathered(exprs: Sequence[Expr], places: Ints) -> Expr:
    """One expression whose rows are those at these places among the given ones, which have one row each."""
    alike: dict[object, list[int]] = {}
    for place, expr in enumerate(exprs):
        families = tuple(leaf.family for leaf in leaves(expr) if isinstance(leaf, Ref))
        alike.setdefault((outline(expr), families), []).append(place)
    parts = []
    for own in alike.values():
        rows = np.minimum(np.searchsorted(own, places), len(own) - 1)
        stacked = map_columns(stack([exprs[place] for place in own], same_families=True), itemgetter(rows))
        parts.append(Call("if", (Number(np.isin(places, own).astype(float)), stacked, ZERO)))
    return Call("+", tuple(parts)) if len(parts) > 1 else parts[0]
