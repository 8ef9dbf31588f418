"""A network as DNA strand displacement, with its rates kept and its fuel finite."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from crnlang.arguments import require_positive
from crnlang.diagnostics import CrnError, check_limit
from crnlang.ir import Block, Kind, Network, Number, Start
from crnlang.ir.values import derived
from crnlang.transform.additions import as_additions
from crnlang.transform.bimolecular import default_fast, make_bimolecular, pace
from crnlang.transform.building import Builder, reactions, term
from crnlang.transform.circuit import Circuit, Reaction
from crnlang.transform.fold import fold_constants

_FUEL = 1e4
_MOST_REACTIONS = 1_000_000


class Implementation(NamedTuple):
    formal: Network
    circuit: Circuit
    network: Network  # in DNA, before any further transform


def make_dna(network: Network, fuel: float | None = None, fast: float | None = None) -> Network:
    """The strand displacements that implement a mass-action network. Its species keep their places, names and units.

    `fuel` is each gate's start value over the network's largest start value, and the error falls as 1 / `fuel`.
    Constants are folded, and `make_bimolecular` is applied with `fast`. The default fuel is 10,000, and is raised by
    as much as helpers, if there are any, are faster than the network.
    """
    circuit, result = _compiled(network, fuel, fast)
    result.structure.get(Circuit, lambda: circuit)
    return derived(result, network, partial(make_dna, fuel=fuel, fast=fast))


def implementation(network: Network) -> Implementation | None:
    """What `make_dna` did, if it made this network or one that this was derived from."""
    while network.derivation and getattr(network.derivation.transform, "func", None) is not make_dna:
        network = network.derivation.source
    if network.derivation is None:
        return None
    formal, transform = network.derivation.source, network.derivation.transform
    assert isinstance(transform, partial)
    circuit = network.structure.get(Circuit, lambda: _compiled(formal, **transform.keywords)[0])
    return Implementation(formal, circuit, network)


def gate_leaks(network: Network, share: float) -> tuple[Block, ...] | None:
    """The reactions by which gates fire without their input, or None if the network is not one of DNA."""
    found = implementation(network)
    return found and tuple(_blocks(found.circuit.leaks(share), found.circuit, found.formal))


def _compiled(formal: Network, fuel: float | None, fast: float | None) -> tuple[Circuit, Network]:
    if fuel is not None:
        require_positive("fuel", fuel)
        if fuel < 1:
            raise CrnError(f"`fuel` must be at least 1, not {fuel:g}: it is a multiple of the largest start value")
    for block in formal.blocks:
        if not block.mass_action:
            what = "a rate rule" if block.is_rule else "a whole rate law"
            raise block.error(f"DNA can only implement mass action, and this is {what}", np.ones(block.shape, bool))
    folded = fold_constants(formal)
    check_limit(folded.n_reactions, _MOST_REACTIONS, "reactions for DNA", formal.name)
    network = make_bimolecular(folded, fast)
    if fuel is None:
        fuel = _FUEL * (1 if network is folded else max(1, (fast or default_fast(folded)) / pace(folded)))
    scale = float(np.abs(formal.x0).max(initial=0)) or 1.0
    circuit = Circuit(network, fuel * scale, scale)

    builder, is_free = Builder(circuit.parts), circuit.is_signal & ~circuit.is_held
    builder.subnetwork("gates", _blocks((step for r in circuit.gate for step in circuit.steps(r)), circuit, formal))
    buffering = (step for slot in circuit.buffer for step in circuit.buffer_steps(slot))
    builder.subnetwork("buffers", _blocks(buffering, circuit, formal))
    result, slots = builder.network, np.flatnonzero(is_free)
    unread = {one.name for one in network.of_kind(Kind.PARAM)} - formal.families.keys()  # the helpers' rate
    return circuit, replace(
        result,
        families={name: one for name, one in result.families.items() if name not in unread},
        starts=(*result.starts, Start(slots, Number(circuit.gain * network.x0[slots]))),
        events=as_additions(network, is_free, circuit.gain),
        origin=formal.origin and replace(formal.origin, reactions={}, local_ids={}, idle={}),
    )


def _blocks(steps: Iterable[Reaction], circuit: Circuit, formal: Network) -> list[Block]:
    alike: dict[tuple[int, ...], list[tuple[list[int], float]]] = defaultdict(list)
    for reactants, products, k in steps:
        made = Counter(products)
        alike[len(reactants), *made.values()].append(([*reactants, *made], k))
    blocks = []
    for (order, *counts), rows in alike.items():
        species, constants = map(np.array, zip(*rows))
        terms = list(map(term, species.T, [1] * order + [0] * len(counts), [0] * order + counts))
        blocks += reactions(terms, Number(constants), formal.blocks[0].span, circuit.compartment)
    return blocks
