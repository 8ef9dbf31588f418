"""Which networks can share a lowered program: those of one structure, unless a value is 0 or changes its sign."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from crnlang.ir import Bools, Ints, Kind, Network
from crnlang.ir.batches import changed_species

T = TypeVar("T")

_NO_GATES = np.zeros(0, bool)


def shared(network: Network, build: Callable[[Network, Bools], T], varied: Bools | None = None) -> T:
    """What `build` makes of the network and of its *absent* species, which are 0 and which nothing changes.

    It may drop the reactions that need those, and may read the params' signs, but no other value. No `varied` species
    counts as absent.
    """
    gates = network.structure.get(_gates, lambda: _gates(network))
    is_shut = network.x0[gates] == 0 if len(gates) else _NO_GATES
    if varied is not None:
        is_shut = is_shut & ~varied[gates]

    def built() -> T:
        absent = np.zeros(network.n_species, bool)
        absent[gates] = is_shut
        return build(network, absent)

    return network.structure.get((build, is_shut.tobytes(), (network.param_values < 0).tobytes()), built)


def _gates(network: Network) -> Ints:
    """The species that a mass-action reaction needs, and that nothing changes."""
    is_needed = np.zeros(network.n_species, bool)
    for block in network.blocks:
        for term in block.terms if block.mass_action else ():
            is_needed[term.species.slots] = True
    return np.flatnonzero(is_needed & ~changed_species(network) & ~network.event_targets[Kind.SPECIES])
