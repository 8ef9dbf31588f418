"""Reactions that have names. Each is one SBML reaction with that id, so that its rate is the name's flux."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from crnlang.formats.sbml_export.identities import Identities
from crnlang.ir import Block, Bools, Call, Family, Ints, Kind, Network, Number, Term
from crnlang.ir.batches import Batch, split
from crnlang.ir.columns import flat
from crnlang.ir.expr import Expr
from crnlang.ir.fluxes import reaction_names
from crnlang.ir.origin import Identity
from crnlang.ir.usage import Usage


class NamedReactions:
    def __init__(self, network: Network, identities: Identities) -> None:
        self.network, self.origin, self._new_id = network, identities.origin, identities.new
        self.names: list[str] = reaction_names(network).tolist()
        self.is_imported: Bools = np.array([name in self.origin.reactions for name in self.names], bool)
        self.identities: dict[int, Identity] = {}  # by the slot of the name
        self.mass_action: set[Block] = set()  # joined from two directions that were

    def slots(self, block: Block) -> Ints | None:
        return flat(block.names, block.shape) if self.names and block.names is not None else None

    def is_from_a_file(self, block: Block) -> bool:
        return (slots := self.slots(block)) is not None and bool(self.is_imported[slots].all())

    def joined(self, blocks: Sequence[Block]) -> list[Block]:
        """The blocks with the two directions of a name as one reaction. A name that then has one reaction is its id."""
        count = np.zeros((2, len(self.names)), int)
        for block in blocks:
            if (slots := self.slots(block)) is not None:
                np.add.at(count[int(block.is_reverse)], slots, 1)
        is_single = (count[0] == 1) & (count[1] == 0)
        is_joined = np.zeros(len(self.names), bool)
        after: dict[Block, list[Block]] = defaultdict(list)
        for block, forward, back in self._pairs(blocks, (count == 1).all(axis=0)):
            after[block].append(both := _both(forward, back))
            is_joined[both.names] = True
            if forward.block.mass_action and back.block.mass_action:
                self.mass_action.add(both)
        for slot in np.flatnonzero(is_single | is_joined).tolist():
            name = self.names[slot]
            self.identities[slot] = self.origin.reactions.get(name) or Identity(self._new_id(name), name)
        rest = (one if self.slots(one) is None else one.where(~is_joined[one.names]) for one in blocks)
        return [one for block, own in zip(blocks, rest) for one in (own, *after[block]) if one]

    def _pairs(self, blocks: Sequence[Block], is_pair: Bools) -> Iterable[tuple[Block, Batch, Batch]]:
        """Batches that undo one another row by row, each pair with the block of the first."""
        found: list[tuple[Block, Batch]] = []
        batch_of, row_of = np.zeros((2, 2, len(self.names)), int)
        for block in blocks if is_pair.any() else ():
            part = None if self.slots(block) is None else block.where(is_pair[block.names])
            for batch in split(part) if part else ():
                slots = flat(batch.column(batch.block.names), (len(batch),))
                batch_of[int(block.is_reverse), slots] = len(found)
                row_of[int(block.is_reverse), slots] = np.arange(len(batch))
                found.append((block, batch))
        groups: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for slot, key in zip(np.flatnonzero(is_pair).tolist(), batch_of[:, is_pair].T.tolist()):
            groups[tuple(key)].append(slot)
        for key, members in groups.items():
            order = np.argsort(row_of[0, members])
            forward, back = (_rows(found[one][1], rows[members][order]) for one, rows in zip(key, row_of))
            if _changes(forward, 1) == _changes(back, -1):
                yield found[key[0]][0], forward, back

    def derived_and_idle(self) -> tuple[list[Family], list[Family]]:
        """The derived quantities to write as such, and those to write as reactions that change nothing.

        An imported reaction's id stands for its rate, so the `let` of that name is the reaction itself.
        """
        derived, kept = self.network.of_kind(Kind.DERIVED), self.origin.quantities
        ids, written = ({one.id for one in some.values()} for some in (self.origin.reactions, self.identities))
        rates = {one: kept[one.name].id for one in derived if one.name in kept and kept[one.name].id in ids}
        return [one for one in derived if one not in rates], [one for one, id in rates.items() if id not in written]

    def local_params(self, others: Iterable[Expr]) -> dict[str, dict[Family, Identity]]:
        """For each reaction, the params that can be local to it again. `others` are all formulas outside blocks."""
        network, is_kept = self.network, np.zeros(len(self.names), bool)
        is_kept[list(self.identities)] = True
        is_kept &= self.is_imported
        if not (self.origin.local_ids and is_kept.any()):
            return {}
        foreign = (one if self.slots(one) is None else one.where(~is_kept[one.names]) for one in network.blocks)
        read = Usage(network, [*others, *(one.rate for one in foreign if one)]).slots[Kind.PARAM]
        sizes = {one.name for one in network.families.values() if one.is_compartment}  # a law may have gained one
        return {
            id: {
                family: replace(self.origin.quantities[name], id=local_id)
                for name, local_id in self.origin.local_ids.get(id, {}).items()
                if not read[(family := network.families[name]).offset]
                and isinstance(family.definition, Number)
                and local_id not in sizes
            }
            for id in (self.identities[slot].id for slot in np.flatnonzero(is_kept).tolist())
        }


def _rows(batch: Batch, rows: Ints) -> Batch:
    """Some of its rows, as the whole of a block of their own."""
    block = batch.block.with_columns(lambda column: batch.column(column)[rows], (len(rows),))
    return replace(batch, block=block, rows=np.arange(len(rows)), species=batch.species[rows])


def _changes(batch: Batch, sign: int) -> set[tuple[bytes, float]]:
    return {(batch.species[:, j].tobytes(), sign * count) for j, count in batch.changes}


def _both(forward: Batch, back: Batch) -> Block:
    terms = tuple(Term(forward.ref(j), Number(forward.left[j]), Number(forward.right[j])) for j, _ in forward.changes)
    here, there = forward.volume, back.volume
    is_shared = here and there and here.kind is there.kind and np.all(here.slots == there.slots)  # type: ignore[union-attr]
    fluxes = [replace(one, block=replace(one.block, compartment=None)) if is_shared else one for one in (forward, back)]
    rate = Call("+", (fluxes[0].flux, Call("neg", (fluxes[1].flux,))))
    volume = forward.block.compartment if is_shared else None
    return replace(forward.block, terms=terms, rate=rate, mass_action=False, compartment=volume, clauses=())
