"""Factors out what catalysed conversions `X -> Y by ...` have in common.

All the reactions from one species to another act as one *channel*, whose rate per molecule is a sum of products of
catalysts. Channels with the same sum share it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crnlang.ir import Bools, Ints
from crnlang.numeric.cells import Cells
from crnlang.numeric.graph import number_lists, number_rows
from crnlang.numeric.products import Table
from crnlang.numeric.types import I32, joined

_SMALLEST_CLIQUE = 2


class Transfers(NamedTuple):
    """Reactions of one pattern, as cells."""

    factors: Ints  # any rate constant, then the catalysts
    has_constant: bool
    sources: Ints
    targets: Ints


class Channels(NamedTuple):
    sources: I32
    targets: I32
    rates: Ints  # cells


def merge_into_channels(groups: Sequence[Transfers], cells: Cells) -> tuple[Channels, list[Table]]:
    """The channels, and the tables that add up their rates."""
    numbered = [number_rows(group.factors) for group in groups]
    offsets = np.cumsum([0, *(len(firsts) for _, firsts in numbered)])
    products = joined([numbers + offset for (numbers, _), offset in zip(numbered, offsets.tolist())], np.int32)
    ends = np.stack([joined([group[side] for group in groups], np.int32) for side in (2, 3)], axis=1)
    channel, channel_firsts = number_rows(ends)

    addends = products[np.argsort(channel, kind="stable")]
    lengths = np.bincount(channel)
    total, total_firsts = number_lists(addends, np.concatenate([[0], np.cumsum(lengths)]))
    rates = cells.take(len(total_firsts))

    is_first = np.zeros(len(lengths), bool)
    is_first[total_firsts] = True
    addends, owners = addends[np.repeat(is_first, lengths)], np.repeat(rates, lengths[total_firsts])
    tables = []
    for group, (_, firsts), start in zip(groups, numbered, offsets.tolist()):
        own = (addends >= start) & (addends < start + len(firsts))
        rows = firsts[addends[own] - start]
        tables.append(Table(group.factors[rows], owners[own, None], has_constant=group.has_constant))
    return Channels(ends[channel_firsts, 0], ends[channel_firsts, 1], rates[total]), tables


class Flows(NamedTuple):
    invariants: list[Table]  # sums that are added up only when the solver starts
    end_of_sums: int  # the cells of the invariants follow
    sums: list[Table]
    fluxes: list[Table]


def flows(channels: Channels, group: I32, touched: Bools, cells: Cells, conserved: bool) -> Flows:
    """The tables that move molecules along the channels.

    A *clique* is a group in which every member turns into every other, at a rate s that depends only on the
    target. There dx = s·Σx - x·Σs, which costs a term for each member instead of each pair. `touched` marks the species
    that other reactions change. If the state only ever comes from integrating, Σx is `conserved` and is summed once.
    """
    sources, targets, rates = channels
    inflow = np.zeros(cells.n, np.int32)
    inflow[targets] = rates
    members = np.bincount(group, minlength=cells.n)
    is_clique = (members >= _SMALLEST_CLIQUE) & (
        np.bincount(group[targets], minlength=cells.n) == members * (members - 1)
    )
    is_clique[group[targets[inflow[targets] != rates]]] = False
    is_clique[group[touched]] = False

    plain = ~is_clique[group[targets]]
    pairs = Table(_side_by_side(rates[plain], sources[plain]), _side_by_side(sources[plain], targets[plain]), (-1, 1))
    member = np.flatnonzero(is_clique[group]).astype(np.int32)
    clique = (np.cumsum(is_clique) - 1)[group[member]]
    count = int(is_clique.sum())
    outflow, total = cells.take(count)[clique], cells.take(count)[clique]
    totals = Table(member[:, None], total[:, None])
    outflows = Table(inflow[member, None], outflow[:, None])
    gains = Table(_side_by_side(inflow[member], total), member[:, None])
    losses = Table(_side_by_side(outflow, member), member[:, None], (-1,))
    if conserved:
        return Flows([totals], cells.size - count, [outflows], [pairs, gains, losses])
    return Flows([], cells.size, [totals, outflows], [pairs, gains, losses])


def _side_by_side(*columns: Ints) -> Ints:
    return np.stack(columns, axis=1)
