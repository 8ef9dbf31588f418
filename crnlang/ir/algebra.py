"""The one walk over an expression. Each back end supplies only its own leaves and operators."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import repeat
from operator import add, mul, truediv
from typing import Any

import numpy as np

from crnlang.arrays import Floats
from crnlang.ir import lookups
from crnlang.ir.columns import Column, Ints, flat
from crnlang.ir.expr import ONE, ZERO, Call, Expr, Kind, Number, Ref, Sum, Time


def _factorial(x: float) -> float:
    return math.nan if not x > -1 else math.gamma(x + 1) if x < 170.6 else math.inf


TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh")

# Functions of one argument, by the name that files use.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "factorial": np.vectorize(_factorial, otypes=[float]),
    **{name: getattr(np, name) for name in ("abs", "exp", "log", "log10", "sqrt", "floor", "ceil")},
    **{name: getattr(np, name) for stem in TRIGONOMETRIC for name in (stem, f"a{stem}")},
}

# Every operator in the IR. Truth is 1 and falsehood 0; any number but 0 counts as true.
OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "*": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.logical_and,
    "or": np.logical_or,
    "/": np.divide,
    "^": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "neg": np.negative,
    "not": np.logical_not,
    "if": np.where,
    **FUNCTIONS,
}
VARIADIC = frozenset({"+", "*", "min", "max", "and", "or"})
COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})
LOGICAL = COMPARISONS | {"and", "or", "not"}


# Python's own operators give the same bits for single values, in a tenth of the time.
_ON_FLOATS: dict[str, Callable[[float, float], float]] = {"+": add, "*": mul, "/": truediv}


def apply(operator: str, operands: Sequence[Column]) -> Column:
    """The operator's value for these numbers or columns. A fault gives infinity or NaN, and no warning."""
    if (operator in _ON_FLOATS or operator == "neg") and all(map(isinstance, operands, repeat(float))):
        if operator == "neg":
            return np.float64(-operands[0])
        if operator != "/" or operands[1]:
            return np.float64(reduce(_ON_FLOATS[operator], map(float, operands)))
    function = OPERATORS[operator]
    with np.errstate(all="ignore"):
        result = reduce(function, operands) if operator in VARIADIC else function(*operands)
    return np.asarray(result, float)[()]


def with_explicit_truth(expr: Expr, wants_truth: bool = False) -> Expr:
    """The expression with conversions between truths and numbers spelt out, for targets that keep the two apart."""
    is_truth = isinstance(expr, Call) and expr.operator in LOGICAL
    if isinstance(expr, Call) and not is_truth and expr.operator != "if":
        expr = Call(expr.operator, tuple(map(with_explicit_truth, expr.operands)))
    elif isinstance(expr, Sum):
        expr = replace(expr, term=with_explicit_truth(expr.term))
    elif isinstance(expr, Call):
        operator, operands = expr.operator, list(expr.operands)
        for place, operand in enumerate(operands):
            is_condition = operator == "if" and place == 0
            if not (is_condition and isinstance(operand, Number)):
                operands[place] = with_explicit_truth(operand, is_condition or operator in ("and", "or", "not"))
        expr = Call(operator, tuple(operands))
    if is_truth == wants_truth:
        return expr
    return Call("!=", (expr, ZERO)) if wants_truth else Call("if", (expr, ONE, ZERO))


class Algebra(ABC):
    """Turns an expression into a column of anything: numbers, strings, SymPy objects, instructions."""

    def __call__(self, expr: Expr) -> Column:
        if isinstance(expr, Ref):
            return self.ref(expr.kind, expr.slots)
        if isinstance(expr, Number):
            return self.number(expr.value)
        if isinstance(expr, Call):
            operator, operands = expr.operator, expr.operands
            if operator == "if" and isinstance(operands[0], Number):
                return self.pick(operands[0].value != 0, self(operands[1]), self(operands[2]))
            if operator in lookups.LOOKUPS and isinstance(operands[1], Sum) and isinstance(operands[2], Sum):
                return self.look_up(operator, operands[0], operands[1], operands[2])
            return self.call(operator, [self(operand) for operand in operands])
        if isinstance(expr, Sum):
            return self.totals(self(expr.term), expr.owners, expr.count)[expr.slots]
        if isinstance(expr, Time):
            return self.time()
        raise TypeError(f"{expr} has no value")

    def look_up(self, operator: str, x: Expr, knots: Sum, levels: Sum) -> Column:
        return self(lookups.written_out(operator, x, knots, levels))

    def pick(self, condition: Column, then: Column, otherwise: Column) -> Column:
        """A choice that the compiler has already made for each row."""
        return np.where(condition, then, otherwise)

    @abstractmethod
    def number(self, value: Column) -> Column: ...

    @abstractmethod
    def ref(self, kind: Kind, slots: Column) -> Column: ...

    @abstractmethod
    def time(self) -> Column: ...

    @abstractmethod
    def call(self, operator: str, operands: list[Column]) -> Column: ...

    @abstractmethod
    def totals(self, terms: Column, owners: Ints, count: int) -> Column: ...


class Values(Algebra):
    """Numbers, from a table of values for each kind that the expression reads."""

    def __init__(self, tables: Mapping[Kind, Floats], time: Column = 0.0) -> None:
        self.tables, self._time = tables, time

    def number(self, value: Column) -> Column:
        return value

    def ref(self, kind: Kind, slots: Column) -> Column:
        return self.tables[kind][slots]

    def time(self) -> Column:
        return self._time

    def call(self, operator: str, operands: list[Column]) -> Column:
        return apply(operator, operands)

    def totals(self, terms: Column, owners: Ints, count: int) -> Column:
        return np.bincount(owners, flat(terms, owners.shape), count).astype(float)

    def look_up(self, operator: str, x: Expr, knots: Sum, levels: Sum) -> Column:
        """By binary search. A subclass may give every value further axes, after the rows."""
        if operator == "interpolate":
            return self(lookups.from_steps(x, knots, levels))
        count, at, values = lookups.length(knots), self(x), lookups.knot_values(knots)
        first, place = self.number(knots.slots * count), np.zeros((), int)
        for bit in reversed(range((count - 1).bit_length())):
            further = np.minimum(place + 2**bit, count - 1)
            place = np.where(at >= values[first + further], further, place)
        table = np.asarray(self(levels.term))
        others = table.shape[table.ndim - np.ndim(self.number(0.0)) :]
        table = np.broadcast_to(table, levels.owners.shape + others)
        return table[self.number(levels.slots * count) + place, *np.indices(others, sparse=True)]


class Objects(Algebra):
    """Python objects such as strings, one for each row. Subclasses handle a single row."""

    def __init__(self, tables: Mapping[Kind, Any]) -> None:
        self.tables = tables  # an array of objects for each kind

    def number(self, value: Column) -> Column:
        with np.errstate(invalid="ignore"):  # NumPy would warn of the comparisons that meet a NaN
            return np.frompyfunc(lambda one: self.literal(float(one)), 1, 1)(value)

    def ref(self, kind: Kind, slots: Column) -> Column:
        return self.tables[kind][slots]

    def pick(self, condition: Column, then: Column, otherwise: Column) -> Column:
        return np.where(condition, _boxed(then), _boxed(otherwise))

    def call(self, operator: str, operands: list[Column]) -> Column:
        columns = [_boxed(operand) for operand in operands]
        shape = tuple(max(lengths) for lengths in zip(*(column.shape for column in columns if column.ndim)))
        rows = zip(*(flat(column, shape) for column in columns))
        return objects([self.combine(operator, list(row)) for row in rows]).reshape(shape)[()]

    def totals(self, terms: Column, owners: Ints, count: int) -> Column:
        groups = np.split(flat(_boxed(terms), owners.shape), np.searchsorted(owners, np.arange(1, count)))
        return objects(
            [
                self.combine("+", list(one)) if len(one) > 1 else one[0] if len(one) else self.literal(0.0)
                for one in groups
            ]
        )

    def rows(self, expr: Expr, shape: tuple[int, ...]) -> list[Any]:
        return flat(_boxed(self(expr)), shape).tolist()

    @abstractmethod
    def literal(self, value: float) -> Any: ...

    @abstractmethod
    def combine(self, operator: str, operands: list[Any]) -> Any: ...


def objects(items: Sequence[Any]) -> Column:
    """A flat array of these objects, even if they are sequences themselves."""
    return np.fromiter(items, object, len(items))


def _boxed(column: Column) -> Column:
    return column if isinstance(column, np.ndarray) else objects([column]).reshape(())
