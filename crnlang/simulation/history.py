"""Expressions at every recorded moment of a run at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from crnlang.diagnostics import UnknownName
from crnlang.ir import Column, Expr, Floats, Ints, Kind, Network, Ref
from crnlang.ir.expr import leaves
from crnlang.ir.slopes import Directions, WithAxes


class Sensitivities(NamedTuple):
    """The slopes of what a run recorded: (time, member, direction)."""

    directions: Directions
    species: Floats
    params: Floats | None = None


class History(WithAxes):
    """Moments are a last axis, after the rows."""

    def __init__(
        self, network: Network, times: Floats, species: Ints, states: Floats, params: tuple[Ints, Floats] | None
    ) -> None:
        self.network, self.recorded = network, {Kind.SPECIES: species, Kind.PARAM: params[0] if params else species[:0]}
        self.moments = np.broadcast_to(times, states.shape[:-1]).ravel()
        self._species = states.reshape(len(self.moments), len(species)).T
        self._params = params and params[1].reshape(len(self.moments), -1).T
        self._derived = Definitions(network, self, self.moments.shape)
        self.changing = network.changing_params.copy()  # from moment to moment
        self.changing[self.recorded[Kind.PARAM]] = True

    def ref(self, kind: Kind, slots: Column) -> Column:
        if kind is Kind.PARAM:
            return self._with_changes(self.number(self.network.param_values[slots]), slots)
        return self._species[self.columns(kind, slots)] if kind is Kind.SPECIES else self._derived[slots]

    def columns(self, kind: Kind, slots: Column) -> Column:
        """Where these slots are among the recorded ones."""
        return columns_of(self.network, kind, self.recorded[kind], slots)

    def _with_changes(self, at_start: Column, slots: Column) -> Column:
        """Params' values, with the recorded courses of those that change."""
        if self._params is None or not np.any(changes := self.changing[slots]):
            return at_start
        values = np.array(np.broadcast_to(at_start, np.shape(slots) + self._params.shape[1:]))
        values[changes] = self._params[self.columns(Kind.PARAM, np.asarray(slots)[changes])]
        return values


def columns_of(network: Network, kind: Kind, recorded: Ints, slots: Column) -> Column:
    """Where these slots are among the recorded ones. One that is not among them is an error."""
    if len(recorded) == network.count(kind):
        return slots
    places = np.minimum(np.searchsorted(recorded, slots), len(recorded) - 1)
    if np.any(missing := recorded[places] != slots if len(recorded) else np.ones(np.shape(slots), bool)):
        slot = int(np.asarray(slots)[missing][0])
        name = network.family_at(kind, slot).name_of(slot)
        raise UnknownName(f"`{name}` was not recorded", hint="add it to the selection")
    return places


class Definitions:
    """What `evaluate` makes of derived quantities, by slot. Each family is worked out once, when first needed."""

    def __init__(self, network: Network, evaluate: Callable[[Expr], Column], shape: tuple[int, ...]) -> None:
        self._network, self._evaluate, self._shape = network, evaluate, shape
        self._known: dict[str, Floats] = {}

    def __getitem__(self, slots: Column) -> Column:
        network = self._network
        family = network.family_at(Kind.DERIVED, int(np.min(slots)) if np.size(slots) else 0)
        if np.size(slots) and np.any(later := slots >= family.slots.stop):  # the flux of separate statements
            values = np.empty(slots.shape + self._shape)
            values[later], values[~later] = self[slots[later]], self[slots[~later]]
            return values
        waiting = [family]  # and no recursion, which a long chain of definitions would exhaust
        while family.name not in self._known:
            one = waiting.pop()
            assert one.definition
            read = (
                leaf.slots for leaf in leaves(one.definition) if isinstance(leaf, Ref) and leaf.kind is Kind.DERIVED
            )
            others = {network.family_at(Kind.DERIVED, int(np.min(column))) for column in read if np.size(column)}
            if missing := [other for other in others if other.name not in self._known]:
                waiting += [one, *missing]
            elif one.name not in self._known:
                self._known[one.name] = np.broadcast_to(self._evaluate(one.definition), (one.size, *self._shape))
        return self._known[family.name][slots - family.offset]
