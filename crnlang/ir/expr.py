"""Expressions over the rows of a loop. One tree stands for the expression of every row."""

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


@dataclass(frozen=True, slots=True)
class Name:
    """A loop variable, label or set, as it was written. It appears only in forms."""

    text: str


@dataclass(frozen=True, slots=True, eq=False)
class Number:
    """What the compiler already knows: literals, loop variables and arithmetic on them."""

    value: Column
    form: Expr | None = None  # how it was written, for equations in indexed form


@dataclass(frozen=True, slots=True, eq=False)
class Label(Number):
    """Members of a set such as `{red, green}`, held as places in `table`."""

    table: Sequence[str] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Ref:
    kind: Kind
    slots: Column
    family: str = ""  # empty where the rows are separate statements, and so may name different families
    indices: tuple[Expr, ...] = ()  # forms


@dataclass(frozen=True, slots=True)
class Time:
    pass


@dataclass(frozen=True, slots=True, eq=False)
class Call:
    operator: str
    operands: tuple[Expr, ...]


@dataclass(frozen=True, slots=True, eq=False)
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
    match expr:
        case Number(form=written) if written is not None:
            return written
        case Ref(kind, _, family, indices) if family:
            return Ref(kind, 0, family, indices)
        case Call(operator, operands):
            return Call(operator, tuple(map(form, operands)))
    return expr


def map_columns(expr: Expr, change: ColumnMap) -> Expr:
    """The same expression over other rows."""
    match expr:
        case Number(value) if varies(value):
            return replace(expr, value=change(value))
        case Ref(slots=slots) | Sum(slots=slots) if varies(slots):
            return replace(expr, slots=change(slots))
        case Call(operator, operands):
            return Call(operator, tuple(map_columns(operand, change) for operand in operands))
    return expr


def leaves(expr: Expr) -> Iterator[Expr]:
    """Every number, reference and use of time, also inside sums."""
    if isinstance(expr, Call):
        for operand in expr.operands:
            yield from leaves(operand)
    elif isinstance(expr, Sum):
        yield from leaves(expr.term)
    else:
        yield expr


def operators(expr: Expr) -> Iterator[str]:
    if isinstance(expr, Call):
        yield expr.operator
    for part in expr.operands if isinstance(expr, Call) else (expr.term,) if isinstance(expr, Sum) else ():
        yield from operators(part)


def is_constant(expr: Expr) -> bool:
    """Whether the value is known before a run starts."""
    return all(isinstance(leaf, Number) or (isinstance(leaf, Ref) and leaf.kind is Kind.PARAM) for leaf in leaves(expr))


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
    kept = tuple(factor for factor in factors if not is_number(factor, 1))
    return Call("*", kept) if len(kept) > 1 else kept[0] if kept else ONE


def power(base: Expr, exponent: float) -> Expr:
    return base if exponent == 1 else Call("^", (base, Number(exponent)))


def is_number(expr: Expr, value: float) -> bool:
    return isinstance(expr, Number) and not varies(expr.value) and expr.value == value


def outline(expr: Expr) -> object:
    """A key that is equal for expressions that differ only in their numbers and slots."""
    match expr:
        case Call(operator, operands):
            return (operator, *map(outline, operands))
        case Ref(kind):
            return kind
        case Sum():
            return expr
    return type(expr)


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
        values = np.array([expr.value for expr in exprs if isinstance(expr, Number)], float)
        return Number(float(values[0]) if (values == values[0]).all() else values)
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
