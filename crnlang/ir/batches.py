"""Blocks written out as flat rows in which no species repeats: the form that back ends read.

The rate convention lives here, in `Batch.flux`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from typing import TypeVar

import numpy as np

from crnlang.ir.columns import Bools, Column, Ints, all_hold, first_row, flat, varies
from crnlang.ir.expr import Expr, Kind, Ref, map_columns, power, product
from crnlang.ir.network import Block, Network

PAGE_ROWS = 20_000
_FEW_TERMS = 8

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Batch:
    """Reactions with the same counts. Column j of `species` stands `left[j]` times on the left of each."""

    block: Block
    rows: Ints  # the block's rows that these are
    species: Ints
    left: tuple[float, ...]
    right: tuple[float, ...]

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, column: Column) -> Column:
        """One of the block's columns at this batch's rows."""
        if not varies(column):
            return column
        values = flat(column, self.block.shape)
        return values if len(values) == len(self) else values[self.rows]

    @property
    def rate(self) -> Expr:
        return map_columns(self.block.rate, self.column)

    @property
    def volume(self) -> Expr | None:
        """The size of the compartment that the reactions run in."""
        return self.block.compartment and map_columns(self.block.compartment, self.column)

    @property
    def orders(self) -> list[tuple[int, float]]:
        """The columns that multiply `rate`, each with its power."""
        return [(j, count) for j, count in enumerate(self.left) if count] if self.block.mass_action else []

    @property
    def changes(self) -> list[tuple[int, float]]:
        """The columns that the reactions change, each with its net count."""
        return [(j, right - left) for j, (left, right) in enumerate(zip(self.left, self.right)) if left != right]

    @property
    def catalysts(self) -> list[int]:
        return [j for j, (left, right) in enumerate(zip(self.left, self.right)) if left == right]

    @property
    def transfer(self) -> tuple[int, int] | None:
        """The source and target columns, if each reaction turns one molecule into one other, catalysts aside."""
        counts = [(self.left[j], self.right[j], j) for j, _ in self.changes]
        match sorted(counts, reverse=True):
            case [(1, 0, source), (0, 1, target)]:
                return source, target
        return None

    def ref(self, j: int) -> Ref:
        return Ref(Kind.SPECIES, self.species[:, j])

    @property
    def flux(self) -> Expr:
        """Amount per unit of time: `2A -> B [k = 1]` has flux A², with no factorial.

        A species gains its net count times the flux, divided by its entry in `Network.volumes`.
        """
        volume = [self.volume] if self.volume else []
        return product(*volume, self.rate, *(power(self.ref(j), order) for j, order in self.orders))


def split(block: Block) -> list[Batch]:
    """The block's rows, grouped by their counts once repeated species have merged."""
    size, terms = block.size, block.terms
    species = np.empty((*block.shape, len(terms)), np.int32)
    for j, term in enumerate(terms):
        species[..., j] = term.species.slots
    species = species.reshape(size, len(terms))
    counts = [[term.left.value for term in terms], [term.right.value for term in terms]]
    # Flat reactions are merged already. Among many terms, sorting shows that none repeats sooner than all pairs do.
    may_repeat = block.passage is None and (len(terms) <= _FEW_TERMS or not np.diff(np.sort(species)).all())
    for a, b in combinations(range(len(terms)), 2) if may_repeat else ():
        first, second = terms[a].species, terms[b].species
        if first.family == second.family and np.count_nonzero(same := first.slots == second.slots):
            for side in counts:
                side[a], side[b] = side[a] + side[b] * same, side[b] * np.logical_not(same)
    columns = [*counts[0], *counts[1]]
    if not any(map(varies, columns)):
        return [_batch(block, np.arange(size), species, columns)]
    pattern: Column = 0
    for column in filter(varies, columns):
        values, codes = np.unique(column, return_inverse=True)
        pattern = np.unique(pattern * len(values) + codes, return_inverse=True)[1]
    which = flat(pattern, block.shape)
    groups = np.split(np.argsort(which, kind="stable"), np.cumsum(np.bincount(which))[:-1])
    readers = [first_row(pattern == which[rows[0]]) for rows in groups]
    return [_batch(block, rows, species[rows], list(map(read, columns))) for rows, read in zip(groups, readers)]


def _batch(block: Block, rows: Ints, species: Ints, counts: Sequence[float]) -> Batch:
    width = species.shape[1]
    used = [j for j in range(width) if counts[j] or counts[width + j]]
    left, right = (tuple(float(counts[side + j]) for j in used) for side in (0, width))
    return Batch(block, rows, species if len(used) == width else species[:, used], left, right)


def pieces(block: Block, most: int) -> Iterator[Block]:
    """The block in consecutive parts of at most `most` rows."""
    if block.size <= most:
        yield block
        return
    axis = next(axis for axis, length in enumerate(block.shape) if length > 1)
    length = block.shape[axis]
    step = max(1, most // (block.size // length))
    for start in range(0, length, step):
        part = (slice(None),) * axis + (slice(start, start + step),)
        shape = (*block.shape[:axis], min(step, length - start), *block.shape[axis + 1 :])
        yield from pieces(block.with_columns(lambda c, part=part: c[part] if c.shape[axis] > 1 else c, shape), most)  # type: ignore[misc]


def batches(blocks: Iterable[Block], most: int = 1_000_000) -> Iterator[Batch]:
    """Every reaction and rate rule of these blocks, in no particular order."""
    for block in blocks:
        for piece in pieces(block, most):
            yield from split(piece)


def in_order(blocks: Iterable[Block], render: Callable[[Batch, Ints], Sequence[T]]) -> Iterator[Sequence[T]]:
    """Pages of what `render` makes of each row, in the order of the source and in bounded memory.

    `render` is given a batch and its rows' numbers, which count from 0 through all the blocks.
    """
    done = 0
    for page in _pages(blocks):
        keys = np.concatenate([_order_keys(batch) for batch in page])
        order = np.argsort(keys, kind="stable")
        numbers = np.split(done + np.argsort(order), np.cumsum([len(batch) for batch in page])[:-1])
        items = [item for batch, own in zip(page, numbers) for item in render(batch, own)]
        yield items if len(page) == 1 else [items[i] for i in order.tolist()]
        done += len(keys)


def _order_keys(batch: Batch) -> Ints:
    return batch.rows if batch.block.passage is None else flat(batch.column(batch.block.offsets), (len(batch),))


def _pages(blocks: Iterable[Block]) -> Iterator[list[Batch]]:
    for passage, group in groupby(blocks, key=lambda block: block.passage):
        if passage is None:
            yield from (split(piece) for block in group for piece in pieces(block, PAGE_ROWS))
        else:
            yield [batch for block in group for batch in split(block)]


def changed_species(network: Network) -> Bools:
    """For each species, whether some reaction or rule may change it."""
    return may_change(network.blocks, network.n_species) & ~network.constant


def may_change(blocks: Iterable[Block], n_species: int) -> Bools:
    """For each species, whether its counts differ between the two sides of some reaction in these blocks."""
    changed = np.zeros(n_species, bool)
    for block in blocks:
        for term in block.terms:
            if not all_hold(term.left.value == term.right.value):
                changed[term.species.slots] = True
    return changed


def is_catalytic_monomolecular(network: Network) -> bool:
    """Whether every reaction is mass action and turns one molecule into one other, catalysts aside."""
    return all(map(_is_transfer_block, network.blocks))


def _is_transfer_block(block: Block) -> bool:
    if not block.mass_action:
        return False
    # Catalysts of other families cannot merge with what changes, so their axes need not be written out.
    moving = {term.species.family for term in block.terms if np.any(term.left.value != term.right.value)}
    terms = [term for term in block.terms if term.species.family in moving]
    columns = [column for term in terms for column in (term.species.slots, term.left.value, term.right.value)]
    if len(terms) == 2 and not any(map(varies, columns[1:3] + columns[4:])):
        counts = sorted((term.left.value, term.right.value) for term in terms)
        return counts == [(0, 1), (1, 0)] and not np.any(terms[0].species.slots == terms[1].species.slots)
    shape = np.broadcast_shapes(*map(np.shape, columns), (1,) * len(block.shape))
    reduced = Block(shape, tuple(terms), block.rate, True, block.span, passage=block.passage)
    return all(batch.transfer for batch in batches([reduced]))
