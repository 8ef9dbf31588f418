"""Whole rate laws and derived quantities, as a list of instructions that one kernel runs and differentiates."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import reduce

import numpy as np

from crnlang.ir import Column, Expr, Ints, Kind, Network
from crnlang.ir.algebra import OPERATORS, VARIADIC, Algebra
from crnlang.ir.columns import flat
from crnlang.ir.expr import is_constant
from crnlang.ir.usage import Usage
from crnlang.jit import hot_kernel, inline
from crnlang.numeric.cells import Cells
from crnlang.numeric.types import F64, U32, joined

# An instruction is an operator's number, the cell to write, and the cells of the operands.
WIDTH = 5
_CODE = {operator: code for code, operator in enumerate(OPERATORS)}
ADD, MUL, DIV, POW, NEG, IF, MIN, MAX = (_CODE[name] for name in ("+", "*", "/", "^", "neg", "if", "min", "max"))
LT, LE, GT, GE, EQ, NE, AND, OR, NOT = (_CODE[name] for name in ("<", "<=", ">", ">=", "==", "!=", "and", "or", "not"))
ABS, EXP, LOG, LOG10, SQRT, FLOOR, CEIL = (
    _CODE[name] for name in ("abs", "exp", "log", "log10", "sqrt", "floor", "ceil")
)
SIN, COS, TAN, ASIN, ACOS, ATAN = (_CODE[name] for name in ("sin", "cos", "tan", "asin", "acos", "atan"))
SINH, COSH, TANH, ASINH, ACOSH, ATANH = (_CODE[name] for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"))


class Recorder(Algebra):
    """Writes instructions for expressions, and gives the cells that will hold their values."""

    def __init__(self, network: Network, cells: Cells, exprs: Iterable[Expr]) -> None:
        """Records the derived quantities that `exprs` will need."""
        self.network, self.cells = network, cells
        self._instructions: list[Ints] = []
        self._derived = np.zeros(network.count(Kind.DERIVED), np.int32)
        needed = Usage(network, exprs).slots[Kind.DERIVED]
        for family in network.of_kind(Kind.DERIVED):
            if family.definition and needed[family.slots].any():
                self._derived[family.slots] = self(family.definition)

    def __call__(self, expr: Expr) -> Column:
        return self.number(self.network.value_of(expr)) if is_constant(expr) else super().__call__(expr)

    def tape(self) -> U32:
        return joined(self._instructions, np.uint32)

    def number(self, value: Column) -> Column:
        return self.cells.constants(value)

    def ref(self, kind: Kind, slots: Column) -> Column:
        return (self.cells.of_species if kind is Kind.SPECIES else self._derived)[slots]

    def time(self) -> Column:
        return self.cells.time

    def call(self, operator: str, operands: list[Column]) -> Column:
        if operator in VARIADIC:
            return reduce(lambda a, b: self._emit(_CODE[operator], a, b), operands)
        # The condition goes last, since only the first two operands are differentiated.
        return self._emit(_CODE[operator], *(operands[1:] + operands[:1] if operator == "if" else operands))

    def totals(self, terms: Column, owners: Ints, count: int) -> Column:
        zero = self.number(0.0)
        running = self.cells.computed(len(owners))
        continues = np.diff(owners, prepend=-1) == 0
        self._write(ADD, running, np.where(continues, running - 1, zero), flat(terms, owners.shape))
        totals = np.full(count, zero)
        last = np.diff(owners, append=count) != 0
        totals[owners[last]] = running[last]
        return totals

    def _emit(self, code: int, *operands: Column) -> Column:
        shape = np.broadcast(*operands).shape
        results = self.cells.computed(math.prod(shape)).reshape(shape)
        self._write(code, results, *operands)
        return results

    def _write(self, code: int, results: Ints, *operands: Column) -> None:
        rows = np.full((*results.shape, WIDTH), self.cells.time, np.uint32)
        rows[..., 0] = code
        for place, column in enumerate((results, *operands), 1):
            rows[..., place] = column
        self._instructions.append(rows)


@inline
def execute(code: int, a: float, b: float, c: float) -> tuple[float, float, float]:
    """An operator's value, and its slopes in the first two operands."""
    if code == MUL:
        return a * b, b, a
    if code == ADD:
        return a + b, 1.0, 1.0
    if code == DIV:
        return a / b, 1 / b, -a / (b * b)
    if code == NEG:
        return -a, -1.0, 0.0
    if code == POW:
        return a**b, b * a ** (b - 1), a**b * math.log(a)
    if code == EXP:
        return math.exp(a), math.exp(a), 0.0
    return _execute_rare(code, a, b, c)


@hot_kernel
def _execute_rare(code: int, a: float, b: float, c: float) -> tuple[float, float, float]:
    if code in (IF, MIN, MAX):
        first = c != 0 if code == IF else (a <= b) == (code == MIN) or a != a
        return (a, 1.0, 0.0) if first else (b, 0.0, 1.0)
    if code in (LT, LE, GT, GE, EQ, NE):
        less, equal, greater = (
            code in (LT, LE),
            code in (LE, GE, EQ),
            code in (GT, GE),
        )
        return (
            1.0 * ((less and a < b) or (equal and a == b) or (greater and a > b) or (code == NE and a != b)),
            0.0,
            0.0,
        )
    if code in (AND, OR, NOT):
        return 1.0 * (a == 0 if code == NOT else (a != 0 and b != 0) if code == AND else (a != 0 or b != 0)), 0.0, 0.0
    if code in (FLOOR, CEIL):
        return np.floor(a) if code == FLOOR else np.ceil(a), 0.0, 0.0
    if code == ABS:
        return abs(a), np.sign(a), 0.0
    if code == LOG:
        return math.log(a), 1 / a, 0.0
    if code == LOG10:
        return math.log10(a), 1 / (a * math.log(10.0)), 0.0
    if code == SQRT:
        return math.sqrt(a), 0.5 / math.sqrt(a), 0.0
    if code == SIN:
        return math.sin(a), math.cos(a), 0.0
    if code == COS:
        return math.cos(a), -math.sin(a), 0.0
    if code == TAN:
        return math.tan(a), 1 / math.cos(a) ** 2, 0.0
    if code == ASIN:
        return math.asin(a), 1 / math.sqrt(1 - a * a), 0.0
    if code == ACOS:
        return math.acos(a), -1 / math.sqrt(1 - a * a), 0.0
    if code == ATAN:
        return math.atan(a), 1 / (1 + a * a), 0.0
    if code == SINH:
        return math.sinh(a), math.cosh(a), 0.0
    if code == COSH:
        return math.cosh(a), math.sinh(a), 0.0
    if code == TANH:
        return math.tanh(a), 1 - math.tanh(a) ** 2, 0.0
    if code == ASINH:
        return math.asinh(a), 1 / math.sqrt(a * a + 1), 0.0
    if code == ACOSH:
        return math.acosh(a), 1 / math.sqrt(a * a - 1), 0.0
    if code == ATANH:
        return math.atanh(a), 1 / (1 - a * a), 0.0
    # The factorial. Its slope is the digamma function, which numba lacks, so it is a central difference.
    return math.gamma(a + 1) if a > -1 else math.nan, (math.gamma(a + 1.00001) - math.gamma(a + 0.99999)) / 2e-5, 0.0


@hot_kernel
def run_tape(tape: U32, w: F64) -> None:
    for i in range(0, len(tape), WIDTH):
        w[tape[i + 1]] = execute(tape[i], w[tape[i + 2]], w[tape[i + 3]], w[tape[i + 4]])[0]


@hot_kernel
def differentiate_tape(tape: U32, w: F64, slots: U32, entries: F64) -> None:
    """Adds two slopes for each instruction to their entries. An infinite slope, as of √x at 0, is left out."""
    for row in range(len(tape) // WIDTH):
        i = row * WIDTH
        _, first, second = execute(tape[i], w[tape[i + 2]], w[tape[i + 3]], w[tape[i + 4]])
        entries[slots[2 * row]] += first if math.isfinite(first) else 0.0
        entries[slots[2 * row + 1]] += second if math.isfinite(second) else 0.0
