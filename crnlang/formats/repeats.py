"""Generated networks have thousands of reactions that differ only in their species. Just the first of each kind needs
to be parsed and compiled; the others become more rows of its block."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from crnlang.ir import Block, Kind, Network, Ref
from crnlang.ir.columns import flat


@dataclass
class Repeats:
    kinds: dict[Hashable, int] = field(default_factory=dict)  # the offset of the first of each
    rows: dict[int, list[list[int]]] = field(default_factory=dict)  # by that offset: an offset, then distinct slots
    skipped: list[tuple[int, int]] = field(default_factory=list)

    def add(self, start: int, end: int, rate: str, left: Sequence[int], right: Sequence[int]) -> None:
        """The reaction on this line of the text, with its rate as written and the slots of its two sides."""
        distinct = list(dict.fromkeys([*left, *right]))
        first = self.kinds.setdefault((rate, len(left), *map(distinct.index, [*left, *right])), start)
        self.rows.setdefault(first, []).append([start, *distinct])
        if first != start:
            is_adjacent = self.skipped and self.skipped[-1][1] == start
            self.skipped.append((self.skipped.pop()[0] if is_adjacent else start, end))

    def abridged(self, text: str) -> str:
        """The text with comments for all but the first of each kind, so that those keep their offsets."""
        pieces, done = list[str](), 0
        for start, end in self.skipped:
            pieces += text[done:start], "#" * (end - start - 1), "\n"
            done = end
        return "".join([*pieces, text[done:]])

    def restored(self, network: Network) -> Network:
        return replace(network, blocks=tuple(map(self._restored, network.blocks)))

    def _restored(self, block: Block) -> Block:
        tables = [np.array(self.rows[first]) for first in block.offsets.tolist()]
        firsts = np.repeat(np.arange(block.size), [len(table) for table in tables])
        offsets = np.concatenate([table[:, 0] for table in tables])
        order = np.argsort(offsets)
        terms = []
        for term in block.terms:
            slots = flat(term.species.slots, block.shape).tolist()
            columns = [table[:, 1 + table[0, 1:].tolist().index(slot)] for table, slot in zip(tables, slots)]
            terms.append(replace(term, species=Ref(Kind.SPECIES, np.concatenate(columns).astype(np.int32)[order])))
        longer = block.with_columns(lambda column: column[firsts[order]], (len(order),))
        return replace(longer, terms=tuple(terms), offsets=offsets[order])
