"""Finds the times at which rates jump, so that a solver with long steps cannot pass over a short pulse."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from crnlang.ir import Call, Expr, Floats, Kind, Network, Number, Ref, Sum, Time
from crnlang.ir.algebra import Values
from crnlang.ir.expr import ZERO, is_constant, map_columns, shape_of
from crnlang.ir.usage import Usage, switch_times

_STEPPED = frozenset({"<", "<=", ">", ">=", "floor", "ceil"})
_SAMPLES = 100_000
_MOST_VALUES = 10_000_000
_HALVINGS = 50


def jumps(network: Network, usage: Usage, horizon: float) -> list[float]:
    """The times, in order, at which a condition on time alone changes its answer.

    Where `time` is compared with a constant, that is exact. Anything else, such as `time % 24 < 1`, is sampled.
    """
    times = set(switch_times(network, usage))
    clock = _Clock(network)
    for expr in usage.exprs:
        for step in clock.steps(expr):
            times.update(_changes(step, horizon).tolist())
    return sorted(t for t in times if 1e-12 * horizon < t < horizon * (1 - 1e-12))


class _Clock:
    """Picks out the parts of expressions that read time and no species."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._derived: dict[str, Expr | None] = {}
        for family in network.of_kind(Kind.DERIVED):
            self._derived[family.name] = family.definition and self._alone(family.definition)

    def steps(self, expr: Expr) -> Iterator[Expr]:
        if isinstance(expr, Sum):
            yield from self.steps(expr.term)
        elif isinstance(expr, Call):
            is_sampled = expr.operator in _STEPPED and not (
                Time() in expr.operands and any(map(is_constant, expr.operands))
            )
            if is_sampled and (alone := self._alone(expr)) and not is_constant(alone):
                yield alone
            for operand in expr.operands:
                yield from self.steps(operand)

    def _alone(self, expr: Expr) -> Expr | None:
        """The expression in numbers and time, or None if it needs more."""
        if isinstance(expr, Time):
            return expr
        if isinstance(expr, Call):
            operands = tuple(filter(None, map(self._alone, expr.operands)))
            return Call(expr.operator, operands) if len(operands) == len(expr.operands) else None
        if is_constant(expr):
            return Number(self.network.value_of(expr))
        if isinstance(expr, Ref) and expr.kind is Kind.DERIVED:
            family = self.network.family_at(Kind.DERIVED, np.min(expr.slots))
            definition = self._derived.get(family.name) if np.max(expr.slots) < family.slots.stop else None
            return definition and map_columns(definition, lambda column: column[expr.slots - family.offset])
        return None


def _turns(expr: Expr) -> Iterator[Expr]:
    """Step functions that change wherever a part of the expression jumps or has a corner."""
    for part in expr.operands if isinstance(expr, Call) else ():
        if isinstance(part, Call) and not is_constant(part):
            if part.operator in _STEPPED:
                yield part
            elif part.operator == "abs":
                yield Call("<", (*part.operands, ZERO))
            else:
                yield from _turns(part)


def _changes(step: Expr, horizon: float) -> Floats:
    """Samples a step function of time, and closes in on each change by halving."""
    rows = math.prod(shape_of(step))
    over_time = map_columns(step, lambda column: column[..., None])

    def values(times: Floats) -> Floats:
        return np.nan_to_num(Values({}, times)(over_time)).reshape(-1, len(times))

    grid = np.linspace(0, horizon, max(2, min(_SAMPLES, _MOST_VALUES // max(rows, 1))) + 1)
    # However short a pulse is, it has a turn within it: `time % 24` drops, or `abs(time - 5)` reaches 0.
    grid = np.unique(np.concatenate([grid, *(_changes(turn, horizon) for turn in _turns(step))]))
    sampled = values(grid)
    changed = np.flatnonzero((sampled[:, 1:] != sampled[:, :-1]).any(axis=0))
    early, late, before = grid[changed], grid[changed + 1], sampled[:, changed]
    for _ in range(_HALVINGS if len(changed) else 0):
        middle = (early + late) / 2
        is_past = (values(middle) != before).any(axis=0)
        early, late = np.where(is_past, early, middle), np.where(is_past, middle, late)
    return late
