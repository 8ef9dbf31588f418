"""Exchanges, `A + B <=> C + D`, whose two directions are subtracted before the result goes to the species.

An exchange between plentiful partners, such as a strand of DNA and its gates, has a traffic many decades above its net
rate. If each direction were added to the species on its own, the rounding errors would break the totals that the
exchange conserves, and swamp the slow dynamics. An error in the net rate only shifts the equilibrium by as little.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from crnlang.ir import Block, Column, Ints, Kind
from crnlang.ir.batches import Batch, split
from crnlang.ir.columns import varies
from crnlang.numeric.recorder import Recorder
from crnlang.transform.building import term, with_terms


def find_exchanges(blocks: Sequence[Block]) -> tuple[list[tuple[Batch, Batch]], Sequence[Block]]:
    """Pairs of batches whose reactions undo each other row by row, and the blocks of all other reactions."""
    parts = {block: split(block) for block in blocks if _is_exchange(block)}
    parts = {block: part for block, part in parts.items() if all(len(batch.changes) == 4 for batch in part)}
    if not (found := [batch for part in parts.values() for batch in part]):
        return [], blocks
    owners = np.repeat(np.arange(len(found)), list(map(len, found)))
    rows = np.concatenate([np.arange(len(batch)) for batch in found])
    forward, back = _opposites(found)
    pairs = []
    for i, j in sorted(set(zip(owners[forward].tolist(), owners[back].tolist()))):
        chosen = (owners[forward] == i) & (owners[back] == j)
        pairs.append((_rows(found[i], rows[forward[chosen]]), _rows(found[j], rows[back[chosen]])))
    owners[forward] = owners[back] = -1
    alone = [_rows(batch, own).block for i, batch in enumerate(found) if len(own := rows[owners == i])]
    return pairs, [block for block in blocks if block not in parts] + alone if pairs else blocks


def net_rate(recorder: Recorder, forward: Batch, back: Batch) -> Column:
    """Its cells. The reactants keep their signs, so that the exchange restores one that a solver takes below zero."""

    def rate(batch: Batch) -> Column:
        reactants = [recorder.of_species[batch.species[:, j]] for j, _ in batch.orders]
        return recorder.call("*", [recorder.rate_constant(batch), *reactants])

    return recorder.call("+", [rate(forward), recorder.call("neg", [rate(back)])])


def _is_exchange(block: Block) -> bool:
    counts = [(one.left.value, one.right.value) for one in block.terms]
    if len(counts) != 4 or any(varies(count) for pair in counts for count in pair):
        return False
    return block.mass_action and sorted(counts) == [(0, 1), (0, 1), (1, 0), (1, 0)]


def _opposites(found: Sequence[Batch]) -> tuple[Ints, Ints]:
    """Pairs of reactions that undo each other in one compartment, numbered through all the batches."""
    sides = np.sort(np.concatenate([one.species[:, np.argsort(one.right)] for one in found]).reshape(-1, 2, 2))
    is_back = sides[:, 0, 0] > sides[:, 1, 0]
    keys = np.where(is_back[:, None, None], sides[:, ::-1], sides).reshape(-1, 4)
    keys = np.column_stack([keys, np.concatenate(list(map(_volumes, found)))])
    order = np.lexsort((is_back, *keys.T))
    first, second = order[:-1], order[1:]
    is_pair = (keys[first] == keys[second]).all(axis=1) & (is_back[first] != is_back[second])
    return first[is_pair], second[is_pair]


def _volumes(batch: Batch) -> Ints:
    """For each reaction, a number that only its compartment has."""
    home = batch.block.compartment
    code = batch.column(home.slots) * len(Kind) + list(Kind).index(home.kind) if home else -1
    return np.broadcast_to(code, len(batch))


def _rows(batch: Batch, rows: Ints) -> Batch:
    """Some of the batch's reactions, in a block of their own."""
    block = batch.block.with_columns(lambda column: batch.column(column)[rows], (len(rows),))
    block = with_terms(block, len(rows), map(term, batch.species[rows].T, batch.left, batch.right), block.rate)
    return Batch(block, np.arange(len(rows)), batch.species[rows], batch.left, batch.right)
