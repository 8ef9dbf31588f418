"""Exact equilibria of catalytic mono-molecular networks that have no feedback, with no integration.

With its catalysts at rest, a group of species that turn into each other is a Markov chain, and its limit is a small
linear problem. So the groups are settled one by one, each after those that catalyse it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from crnlang.diagnostics import CrnError, check_limit
from crnlang.ir import Floats, Network
from crnlang.ir.batches import batches
from crnlang.ir.columns import flat
from crnlang.jit import kernel
from crnlang.numeric import graph
from crnlang.numeric.types import F64, I32, I64, joined
from crnlang.transform import fold_constants

MAX_GROUP = 4096


class _Groups(NamedTuple):
    """In the order in which to settle them. Each range of `bounds` belongs to one group."""

    members: I32
    member_bounds: I64
    reaction_bounds: I64
    k: F64
    sources: I32  # places within the group
    targets: I32
    catalysts: I32  # a row for each reaction, padded with -1
    largest: int


class Equilibrium:
    """`settle(x)` moves a state, in place, to where the network would take it in infinite time."""

    def __init__(self, network: Network) -> None:
        size = network.n_species
        k, sources, targets, catalysts = _reactions(fold_constants(network))
        group = np.arange(size, dtype=np.int32)
        graph.join(group, sources, targets)
        reader = np.repeat(group[sources], catalysts.shape[1])
        read = np.where(catalysts < 0, -1, group[catalysts]).ravel()
        rank = graph.strong_components(graph.graph_of(reader, read, size), np.zeros(size, bool))
        if rank.max(initial=-1) + 1 < size or (reader == read).any():
            raise CrnError("the network has feedback, so its equilibrium must be found by running it", network.name)

        rank = rank[group]
        members = np.flatnonzero(np.bincount(group, minlength=size)[group] > 1)
        members = members[np.argsort(rank[members], kind="stable")]
        ranks, firsts, sizes = np.unique(rank[members], return_index=True, return_counts=True)
        check_limit(sizes.max(initial=0), MAX_GROUP, "species in one group", network.name)
        place = np.zeros(size, np.int32)
        place[members] = np.arange(len(members)) - np.repeat(firsts, sizes)
        order = np.argsort(rank[sources], kind="stable")
        sources, targets = sources[order], targets[order]
        self._groups = _Groups(
            members.astype(np.int32),
            np.append(firsts, len(members)),
            np.append(np.searchsorted(rank[sources], ranks), len(order)),
            k[order],
            place[sources],
            place[targets],
            catalysts[order],
            int(sizes.max(initial=0)),
        )

    def settle(self, x: Floats) -> None:
        _settle(self._groups, x)


def _reactions(network: Network) -> tuple[F64, I32, I32, I32]:
    k, sources, targets, catalysts = [], [], [], []
    for batch in batches(network.blocks):
        orders = [batch.left[j] for j in batch.catalysts]
        if not (batch.transfer and batch.block.mass_action and not batch.volume and all(map(float.is_integer, orders))):
            raise CrnError("the network is not catalytic mono-molecular", batch.block.span)
        k.append(flat(network.value_of(batch.rate), (len(batch),)))
        sources.append(batch.species[:, batch.transfer[0]])
        targets.append(batch.species[:, batch.transfer[1]])
        catalysts.append(np.repeat(batch.species[:, batch.catalysts], np.array(orders, int), axis=1))
    width = max((table.shape[1] for table in catalysts), default=1)
    padded = [np.pad(table, ((0, 0), (0, width - table.shape[1])), constant_values=-1) for table in catalysts]
    ends = joined(sources, np.int32), joined(targets, np.int32)
    return joined(k, np.float64), *ends, joined(padded, np.int32).reshape(len(ends[0]), width)


@kernel
def _settle(groups: _Groups, x: F64) -> None:
    storage, mass = np.empty(groups.largest**2), np.empty(groups.largest)
    work, roots = np.empty((2, groups.largest)), np.empty(groups.largest, np.int64)
    for g in range(len(groups.member_bounds) - 1):
        members = groups.members[groups.member_bounds[g] : groups.member_bounds[g + 1]]
        size = len(members)
        rates = storage[: size * size].reshape((size, size))
        rates[:] = 0
        for r in range(groups.reaction_bounds[g], groups.reaction_bounds[g + 1]):
            rate = groups.k[r]
            for c in range(groups.catalysts.shape[1]):
                rate *= x[groups.catalysts[r, c]] if groups.catalysts[r, c] >= 0 else 1.0
            rates[groups.sources[r], groups.targets[r]] += rate
        for i in range(size):
            mass[i] = x[members[i]]
        _markov_limit(rates, mass, work[0], work[1], roots)
        for i in range(size):
            x[members[i]] = mass[i]


@kernel
def _markov_limit(rates: F64, mass: F64, outflow: F64, share: F64, roots: I64) -> None:
    """Replaces `mass` by its limit, by the state reduction of Grassmann, Taksar and Heyman.

    That never subtracts, so tiny shares keep all their digits. A state with no way out, once those before it are
    removed, is the root of a dead end, and collects the mass that the dead end will share out.
    """
    size = len(rates)
    for i in range(size):
        total = 0.0
        for j in range(size):
            # What is left are the later states, and the roots.
            share[j] = rates[i, j] if j > i or (j < i and outflow[j] == 0) else 0.0
            total += share[j]
        outflow[i] = total
        if total > 0:
            for j in range(size):
                share[j] /= total
                mass[j] += mass[i] * share[j]
            for source in range(i + 1, size):
                into = rates[source, i]
                if into:
                    for j in range(size):
                        rates[source, j] += into * share[j]
    for i in range(size - 1, -1, -1):
        inflow, roots[i] = 0.0, i
        for j in range(i + 1, size):
            if share[j] * rates[j, i] > 0:
                inflow, roots[i] = inflow + share[j] * rates[j, i], roots[j]
        share[i] = inflow / outflow[i] if inflow < outflow[i] else 1.0
        # No share may pass 1, or a chain of large ratios would overflow.
        if inflow > outflow[i] > 0:
            for j in range(i + 1, size):
                if roots[j] == roots[i]:
                    share[j] *= outflow[i] / inflow
    outflow[:size] = 0
    for i in range(size):
        outflow[roots[i]] += share[i]
    for i in range(size):
        mass[i] = mass[roots[i]] * share[i] / outflow[roots[i]] if share[i] else 0.0
