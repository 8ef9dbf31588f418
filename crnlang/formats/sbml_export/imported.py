"""The reactions of an imported network as its file had them: each with its id, and both directions in one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crnlang.ir import Block, Call, Expr, Family, Kind, Network, Number, Ref, Term
from crnlang.ir.batches import Batch, batches
from crnlang.ir.columns import flat, varies
from crnlang.ir.expr import map_columns
from crnlang.ir.origin import Identity, Origin
from crnlang.ir.usage import Usage


class _Row(NamedTuple):
    offset: int
    batch: Batch
    place: int  # in the batch

    @property
    def changes(self) -> dict[int, float]:
        return {int(self.batch.species[self.place, j]): count for j, count in self.batch.changes}

    def own(self, expr: Expr) -> Expr:
        return map_columns(expr, lambda column: column[self.place])


class ImportedReactions:
    def __init__(self, blocks: Sequence[Block], origin: Origin) -> None:
        self.origin = origin
        self.identities: dict[int, Identity] = {}  # by the offset of the row
        self.joined: set[Block] = set()
        rows: dict[str, list[_Row]] = defaultdict(list)
        for batch in batches(block for block in blocks if origin.reactions and varies(block.offsets)):
            for place, offset in enumerate(offsets_of(batch)):
                # The reverse direction of `<=>` has the offset after the statement's own.
                if identity := origin.reactions.get(offset) or origin.reactions.get(offset - 1):
                    rows[identity.id].append(_Row(offset, batch, place))
                    self.identities[offset] = identity
        after: dict[Block, list[Block]] = defaultdict(list)
        gone: list[int] = []
        for own in (sorted(one, key=lambda row: row.offset) for one in rows.values() if len(one) > 1):
            forward, back = own[:2]
            if len(own) == 2 and back.changes == {slot: -count for slot, count in forward.changes.items()}:
                after[forward.batch.block].append(_joined(forward, back))
                gone += forward.offset, back.offset
            else:  # a transform has made several reactions of it
                for row in own:
                    self.identities.pop(row.offset, None)
        self.blocks: list[Block] = []
        for block in blocks:
            rest = block.where(~np.isin(block.offsets, gone)) if gone and varies(block.offsets) else block
            self.blocks += filter(None, [rest, *after[block]])
            self.joined.update(after[block])

    def derived_and_idle(self, network: Network) -> tuple[list[Family], list[Family]]:
        """The derived quantities to write as such, and those to write as reactions that change nothing.

        A reaction's id stands for its rate, so where the reaction is written, the `let` of that name is not.
        """
        derived, kept = network.of_kind(Kind.DERIVED), self.origin.quantities
        ids, written = ({one.id for one in some.values()} for some in (self.origin.reactions, self.identities))
        rates = {one: kept[one.name].id for one in derived if one.name in kept and kept[one.name].id in ids}
        idle = [one for one, id in rates.items() if id not in written]
        return [one for one in derived if one not in rates], idle

    def local_params(self, network: Network, others: Iterable[Expr]) -> dict[str, dict[Family, Identity]]:
        """For each reaction, the params that can be local to it again. `others` are all formulas outside reactions."""
        if not (self.origin.local_ids and self.identities):
            return {}
        nameless = (
            one.where(~np.isin(one.offsets, list(self.identities))) if varies(one.offsets) else one
            for one in self.blocks
        )
        read = Usage(network, [*others, *(one.rate for one in nameless if one)]).slots[Kind.PARAM]
        sizes = {one.name for one in network.families.values() if one.is_compartment}  # a law may have gained one
        return {
            id: {
                family: replace(self.origin.quantities[name], id=local_id)
                for name, local_id in self.origin.local_ids.get(id, {}).items()
                if not read[(family := network.families[name]).offset]
                and isinstance(family.definition, Number)
                and local_id not in sizes
            }
            for id in {one.id for one in self.identities.values()}
        }


def offsets_of(batch: Batch) -> list[int]:
    return flat(batch.column(batch.block.offsets), (len(batch),)).tolist()


def _joined(forward: _Row, back: _Row) -> Block:
    batch, block = forward.batch, forward.batch.block
    terms = tuple(
        Term(Ref(Kind.SPECIES, batch.species[forward.place, j]), Number(batch.left[j]), Number(batch.right[j]))
        for j, _ in batch.changes
    )
    volumes = [one.batch.volume and (one.batch.volume.kind, one.batch.volume.slots) for one in (forward, back)]  # type: ignore[union-attr]
    shared = block.compartment if volumes[0] == volumes[1] else None
    ahead, behind = (row.own(replace(row.batch, block=_per(row.batch.block, shared)).flux) for row in (forward, back))
    rate = Call("+", (ahead, Call("neg", (behind,))))
    offsets = np.array([forward.offset])
    return replace(block, shape=(1,), terms=terms, rate=rate, mass_action=False, compartment=shared, offsets=offsets)


def _per(block: Block, volume: Ref | None) -> Block:
    return block if volume is None else replace(block, compartment=None)
