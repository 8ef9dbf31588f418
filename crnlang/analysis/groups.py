"""The conserved groups of a catalytic mono-molecular network: where their mass can end up, and what they wait for."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crnlang.ir import Bools, Kind, Network
from crnlang.ir.batches import batches, is_catalytic_monomolecular, may_change
from crnlang.ir.columns import flat
from crnlang.ir.usage import follows_events
from crnlang.jit import kernel
from crnlang.numeric import graph
from crnlang.numeric.types import I32


@dataclass(frozen=True)
class Group:
    """Species that turn into each other, and so share a total."""

    species: list[str]
    total: float
    dead_ends: list[list[str]]  # parts that mass cannot leave; none if every member can reach every other
    depends_on: list[int]  # the groups that hold its catalysts, by their places in the list of groups
    stage: int  # above the stage of each group that it depends on, or the same if that one depends on it in turn
    feedback: bool  # whether it depends on itself, directly or through others
    only_between_events: bool = False  # an event sets a member, which may change the total and empty a dead end


class _Moves(NamedTuple):
    """The reactions, and a pair of `catalysed` and `catalysts` for each catalyst of each."""

    sources: np.ndarray
    targets: np.ndarray
    has_rate: Bools
    catalysed: np.ndarray
    catalysts: np.ndarray


def conserved_groups(network: Network) -> list[Group] | None:
    """The groups in order of their stages, or None if the network is not made of such groups."""
    size = network.n_species
    if not is_catalytic_monomolecular(network) or (may_change(network.blocks, size) & network.constant).any():
        return None
    moves = _moves(network)
    roots = np.arange(size, dtype=np.int32)
    graph.join(roots, moves.sources, moves.targets)
    is_grouped = np.bincount(roots, minlength=size)[roots] > 1
    is_set = network.event_targets[Kind.SPECIES]
    live = _live(moves, (network.x0 > 0) | is_set)

    used = live[moves.catalysed] & is_grouped[moves.catalysts]
    needs = graph.graph_of(roots[moves.sources[moves.catalysed[used]]], roots[moves.catalysts[used]], size)
    members: dict[int, list[int]] = defaultdict(list)
    for slot in np.flatnonzero(is_grouped).tolist():
        members[int(roots[slot])].append(slot)
    needed = {root: needs.targets[needs.starts[root] : needs.starts[root + 1]].tolist() for root in members}
    cycle = graph.strong_components(needs, ~is_grouped).tolist()
    stages: dict[int, int] = defaultdict(int)
    for root in sorted(members, key=cycle.__getitem__):
        earlier = (stages[cycle[other]] for other in needed[root] if cycle[other] != cycle[root])
        stages[cycle[root]] = max(stages[cycle[root]], 1 + max(earlier, default=0))
    place = {root: i for i, root in enumerate(sorted(members, key=lambda root: stages[cycle[root]]))}

    names, amounts = network.names(Kind.SPECIES), network.x0 * network.volumes
    sinks = _sinks(moves.sources[live], moves.targets[live], size)
    return [
        Group(
            names[members[root]].tolist(),
            float(amounts[members[root]].sum()),
            [names[part].tolist() for part in _dead_ends(members[root], sinks)],
            sorted(place[other] for other in needed[root]),
            stages[cycle[root]],
            any(cycle[other] == cycle[root] for other in needed[root]),
            bool(is_set[members[root]].any()),
        )
        for root in place
    ]


def _moves(network: Network) -> _Moves:
    none = np.zeros(0, np.int32)
    parts, done = [_Moves(none, none, np.zeros(0, bool), none, none)], 0
    for batch in batches(network.blocks):
        assert batch.transfer
        source, target = (batch.species[:, j] for j in batch.transfer)
        catalysed = np.arange(done, done := done + len(batch), dtype=np.int32).repeat(len(batch.catalysts))
        has_rate = flat((network.value_of(batch.rate) > 0) | follows_events(network, batch.rate), (len(batch),))
        parts.append(_Moves(source, target, has_rate, catalysed, batch.species[:, batch.catalysts].ravel()))
    return _Moves(*map(np.concatenate, zip(*parts)))


def _live(moves: _Moves, present: Bools) -> Bools:
    """The reactions whose rate constant may be above 0, and whose catalysts are there or can be made."""
    reactions = np.flatnonzero(moves.has_rate).astype(np.int32)
    inputs = np.concatenate([moves.catalysts, moves.sources[reactions]])
    nodes = max(len(present), len(moves.sources))
    readers = graph.graph_of(inputs, np.concatenate([moves.catalysed, reactions]), nodes)
    missing = 1 + np.bincount(moves.catalysed, minlength=len(moves.sources))
    _spread(present, readers, missing, moves.targets)
    live = moves.has_rate.copy()
    live[moves.catalysed[~present[moves.catalysts]]] = False
    return live


@kernel
def _spread(present: Bools, readers: graph.Graph, missing: np.ndarray, targets: I32) -> None:
    """Marks the target of each reaction whose inputs are all present, until no more can be marked."""
    waiting, count = np.empty(len(present) + 1, np.int32), 0
    for species in range(len(present)):
        waiting[count] = species
        count += present[species]
    while count:
        count -= 1
        species = waiting[count]
        for e in range(readers.starts[species], readers.starts[species + 1]):
            reaction = readers.targets[e]
            missing[reaction] -= 1
            if missing[reaction] == 0 and not present[targets[reaction]]:
                present[targets[reaction]] = True
                waiting[count] = targets[reaction]
                count += 1


def _sinks(sources: I32, targets: I32, size: int) -> list[int]:
    """For each species, the number of its strong component if nothing leaves that, or else -1."""
    strong = graph.strong_components(graph.graph_of(sources, targets, size), np.zeros(size, bool))
    leaky = strong[sources][strong[sources] != strong[targets]]
    return np.where(np.isin(strong, leaky), -1, strong).tolist()


def _dead_ends(members: list[int], sinks: list[int]) -> list[list[int]]:
    parts = defaultdict(list)
    for slot in members:
        parts[sinks[slot]].append(slot)
    return [part for sink, part in parts.items() if sink >= 0 and len(part) < len(members)]
