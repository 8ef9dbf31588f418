"""How a transform adds species, params and reactions to a network."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from crnlang.diagnostics import Span
from crnlang.ir import Block, Column, Expr, Family, IndexSet, Ints, Kind, Label, Network, Number, Ref, Start, Term
from crnlang.ir.batches import split
from crnlang.ir.family import Axis


def term(slots: Ints, left: float, right: float) -> Term:
    """One species for each row, with its counts on the two sides."""
    return Term(Ref(Kind.SPECIES, slots.astype(np.int32)), Number(float(left)), Number(float(right)))


def with_terms(block: Block, rows: int, terms: Iterable[Term], rate: Expr) -> Block:
    """A block whose columns are flat, with other terms and another rate. It is no longer a template."""
    return replace(block, shape=(rows,), terms=tuple(terms), rate=rate, clauses=())


def reactions(terms: Sequence[Term], rate: Expr, span: Span, compartment: Ref | None = None) -> list[Block]:
    """Mass-action reactions, one for each row of the terms. Terms that name the same species are merged."""
    block = Block((len(terms[0].species.slots),), tuple(terms), rate, True, span, compartment=compartment)
    return [
        with_terms(
            block.with_columns(batch.column, (len(batch),)),
            len(batch),
            map(term, batch.species.T, batch.left, batch.right),
            batch.rate,
        )
        for batch in split(block)
    ]


class Builder:
    """Extends a network. What is there keeps its slots, and a new name that is taken gets `_` after it."""

    def __init__(self, network: Network) -> None:
        self.network = network

    def species(
        self, name: str, starts: Column, labels: Sequence[str] | None = None, compartment: Ref | None = None
    ) -> Ints:
        """Adds a family with a member for each start value, numbered from 1 unless labelled. Returns their slots."""
        network, count = self.network, len(starts)
        slots = network.n_species + np.arange(count)
        if count:
            members = Label(np.arange(float(count)), None, labels) if labels else Number(np.arange(1.0, count + 1))
            index_set = IndexSet((Axis(members),))
            self._add(Family(self._unused(name), Kind.SPECIES, network.n_species, index_set, compartment=compartment))
            self.network = replace(
                self.network,
                starts=(*network.starts, Start(slots, Number(np.array(starts, float)))),
                constant=np.concatenate([network.constant, np.zeros(count, bool)]),
            )
        return slots

    def param(self, name: str, value: float) -> Ref:
        family = Family(self._unused(name), Kind.PARAM, self.network.count(Kind.PARAM), definition=Number(float(value)))
        self._add(family)
        return Ref(Kind.PARAM, family.offset, family.name)

    def subnetwork(self, name: str, blocks: Iterable[Block]) -> None:
        network, name = self.network, self._unused(name)
        if added := [replace(block, subnetworks=((name, ()),)) for block in blocks]:
            self.network = replace(network, blocks=(*network.blocks, *added), subnetworks=(*network.subnetworks, name))

    def _add(self, family: Family) -> None:
        self.network = replace(self.network, families={**self.network.families, family.name: family})

    def _unused(self, name: str) -> str:
        while name in self.network.families or name in self.network.subnetworks or name in self.network.aliases:
            name += "_"
        return name
