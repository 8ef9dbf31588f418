"""Slopes along directions in a network's values: of its params, its start values and what is derived from them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError, check_limit
from crnlang.ir.algebra import Values, apply
from crnlang.ir.columns import Column, Ints
from crnlang.ir.derivatives import Derivatives
from crnlang.ir.expr import ZERO, Expr, Kind, Number, Ref, Time
from crnlang.ir.family import IndexSet
from crnlang.ir.network import Network

MAX_SLOPES = 200_000_000


@dataclass(frozen=True, eq=False)
class Directions:
    """A column for each direction: how fast every param and every start value changes along it."""

    names: Sequence[str]
    params: Floats
    starts: Floats

    @classmethod
    def of(cls, network: Network, names: Sequence[str] | str) -> Directions:
        """One for each member of these params and species, as if `with_values` changed it."""
        if network.derivation:
            hint = "ask for those of the network that it was made from"
            raise CrnError("a transform has worked values into this network, so it has no sensitivities", hint=hint)
        members = dict.fromkeys(
            one for name in ([names] if isinstance(names, str) else names) for one in _members(network, name)
        )
        count = len(members)
        check_limit(count * (network.n_species + network.count(Kind.PARAM)), MAX_SLOPES, "sensitivities")
        seeds = {kind: np.zeros((network.count(kind), count)) for kind in (Kind.PARAM, Kind.SPECIES)}
        for column, (_, kind, slot) in enumerate(members):
            seeds[kind][slot, column] = 1
        params, starts = seeds[Kind.PARAM].copy(), np.zeros_like(seeds[Kind.SPECIES])
        along = _AtStart(network, params)
        for family in network.of_kind(Kind.PARAM):
            if family.definition and not isinstance(family.definition, Number):
                params[family.slots] += along.of(family.definition)[..., 0, :] * (1 - seeds[Kind.PARAM][family.slots])
        for start in network.starts:
            starts[start.slots] = 0 if isinstance(start.value, Number) else along.of(start.value)[..., 0, :]
        return cls([name for name, _, _ in members], params, starts + seeds[Kind.SPECIES])

    def values(self, network: Network) -> Floats:
        """The value or start value that each direction is named for."""
        found = [_members(network, name)[0] for name in self.names]
        return np.array([(network.x0 if kind is Kind.SPECIES else network.param_values)[at] for _, kind, at in found])

    def columns(self, network: Network, name: str) -> tuple[Ints, IndexSet | None]:
        """The columns of a member or a family, and that family's index set if the name is one."""
        if name in self.names:
            return np.array([self.names.index(name)]), None
        family, slot = network.locate(name)
        wanted = family.names() if slot is None else [family.name_of(slot)]
        places = {one: place for place, one in enumerate(self.names)}
        if missing := [one for one in wanted if one not in places]:
            raise CrnError(f"the sensitivity to `{missing[0]}` was not asked for", hint="add it to `sensitivities`")
        return np.array([places[one] for one in wanted], int), family.index_set if slot is None else None


def _members(network: Network, name: str) -> list[tuple[str, Kind, int]]:
    if network.declaration_set_by(name) in network.structural:
        raise CrnError(f"`{name}` shapes the network, so nothing has a sensitivity to it")
    shown, slot = network.locate(name)
    if shown.kind is Kind.DERIVED:
        raise CrnError(f"`{name}` is a derived quantity", hint="sensitivities are to params and start values")
    family, at = network.locate(network.start_params.get(name, name))
    names = shown.names() if slot is None else [shown.name_of(slot)]
    return [(one, family.kind, place) for one, place in zip(names, family.slot_array(at).tolist())]


class WithAxes(Values):
    """Values that have further axes after the rows, of which the first is for moments in time."""

    axes: tuple[None, ...] = (None,)
    moments: Column = 0.0

    def number(self, value: Column) -> Column:
        return np.asarray(value)[(..., *self.axes)]

    def time(self) -> Column:
        return self.moments

    def pick(self, condition: Column, then: Column, otherwise: Column) -> Column:
        return np.where(self.number(condition), then, otherwise)

    def totals(self, terms: Column, owners: Ints, count: int) -> Column:
        totals = np.zeros((count, *np.shape(terms)[-len(self.axes) :]))
        np.add.at(totals, owners, terms)
        return totals


class Along(WithAxes):
    """The slopes of expressions, from the values and the slopes of slots. The last axis is for directions."""

    axes = (None, None)

    def __init__(self, network: Network) -> None:
        self._network = network

    def of(self, expr: Expr) -> Column:
        return self(_Rules(self._network).slope(expr))

    @abstractmethod
    def value(self, kind: Kind, slots: Column) -> Column: ...

    @abstractmethod
    def slope(self, kind: Kind, slots: Column) -> Column: ...

    def ref(self, kind: Kind, slots: Column) -> Column:
        slots = np.asarray(slots)
        return self.slope(kind, ~slots) if slots.size and slots.flat[0] < 0 else self.value(kind, slots)

    def call(self, operator: str, operands: list[Column]) -> Column:
        result = apply(operator, operands)
        if operator == "*" and np.isnan(result).any():  # what does not change adds nothing, even where √x is steep
            return np.where(reduce(np.logical_or, [operand == 0 for operand in operands]), 0.0, result)
        return result


class _AtStart(Along):
    def __init__(self, network: Network, params: Floats) -> None:
        super().__init__(network)
        self._params = params

    def value(self, kind: Kind, slots: Column) -> Column:
        return self.number(self._network.param_values[slots])

    def slope(self, kind: Kind, slots: Column) -> Column:
        return self._params[slots][..., None, :]


class _Rules(Derivatives):
    """The chain rule, down to the slopes of slots. Slot `~i` stands for the slope of slot i."""

    def slope(self, expr: Expr) -> Expr:
        self._terms = 0
        return self._of(expr)

    def _of(self, expr: Expr) -> Expr:
        if isinstance(expr, Ref):
            return Ref(expr.kind, ~np.asarray(expr.slots))
        return ZERO if isinstance(expr, Time) else super()._of(expr)
