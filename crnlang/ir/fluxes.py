"""The net flux of named reactions, as ordinary expressions."""

from __future__ import annotations

from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from crnlang.diagnostics import CrnError
from crnlang.ir.algebra import objects
from crnlang.ir.batches import batches
from crnlang.ir.columns import Column, Ints, flat
from crnlang.ir.derivatives import without_forms
from crnlang.ir.expr import ZERO, Call, Expr, Number, Sum, map_columns
from crnlang.ir.family import Family
from crnlang.ir.network import Network
from crnlang.ir.rewriting import substituted

FLUX = "flux"  # an operator that never leaves the compiler. Its operands are slots of names, and time.


def reaction_names(network: Network) -> Column:
    """The name in each slot, as an array."""
    return objects([name for family in network.reaction_names.values() for name in family.names()])


def family_of(network: Network, slot: int) -> Family:
    """The family of reactions' names that holds this slot."""
    return next(family for family in network.reaction_names.values() if slot < family.slots.stop)


class Fluxes:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._open: list[bytes] = []

    def of(self, slots: Column) -> Expr:
        """Amount per unit of time, with a row for each slot. It is 0 where the network leaves the reaction out."""
        if not np.size(slots):
            return ZERO
        distinct, rows = np.unique(np.asarray(slots, np.int64), return_inverse=True)
        if distinct.tobytes() in self._open:
            family = family_of(self._network, distinct[0])
            raise CrnError(f"the flux of `{family.name}` is defined in terms of itself", family.span)
        self._open.append(distinct.tobytes())
        parts = tuple(self._parts(distinct))
        self._open.pop()
        total = Call("+", parts) if len(parts) > 1 else parts[0] if parts else ZERO
        return without_forms(map_columns(total, itemgetter(rows.reshape(np.shape(slots)))))

    def filled_in(self, node: Expr) -> Expr:
        match node:
            case Call(operator, (Number(slots), _)) if operator == FLUX:
                return self.of(slots)
        return node

    def _parts(self, slots: Ints) -> Iterator[Expr]:
        each = np.arange(len(slots))
        named = (one.where(np.isin(one.names, slots)) for one in self._network.blocks if one.names is not None)
        for batch in batches(filter(None, named)):
            owners = np.searchsorted(slots, flat(batch.column(batch.block.names), (len(batch),)))
            order = np.argsort(owners, kind="stable")
            flux = substituted(map_columns(batch.flux, itemgetter(order)), self.filled_in)
            flux = flux if np.array_equal(owners[order], each) else Sum(each, len(slots), owners[order], flux)
            yield Call("neg", (flux,)) if batch.block.is_reverse else flux
