"""Imperfect chemistry: rate constants that are a little off, and reactions that run without their catalysts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from crnlang.arguments import require_count, require_positive
from crnlang.ir import Block, Network, Number, Term
from crnlang.ir.batches import split
from crnlang.ir.expr import product
from crnlang.ir.values import derived
from crnlang.transform.dna import gate_leaks


def perturb(network: Network, spread: float = 0, leak: float = 0, seed: int = 0) -> Network:
    """The network as a laboratory might build it. The same `seed` gives the same flaws, also after a change of values.

    `spread` multiplies each reaction's rate constant by its own log-normal factor of that sigma. With `leak`, each
    catalysed reaction also runs without its catalysts, at that share of its constant. Reactions that a constant
    species switches off leak too, so fold constants afterwards.
    """
    for name, value in (("spread", spread), ("leak", leak)):
        if value != 0:
            require_positive(name, value)
    require_count("seed", seed, 0)
    if not (spread or leak):
        return network
    for block in network.blocks:
        if not (block.mass_action or block.is_rule):
            message = "this reaction has a whole rate law, and so no rate constant to spread or to leak at"
            raise block.error(message, np.ones(block.shape, bool), "spread and leak need mass action")
    generator = np.random.default_rng(seed)
    blocks = [_spread(block, spread, generator) if spread and not block.is_rule else block for block in network.blocks]
    if leak and (gates := gate_leaks(network, leak)) is not None:
        blocks += gates
    elif leak:
        blocks += [leaking for block in blocks if not block.is_rule for leaking in _leaks(block, leak)]
    result = replace(network, blocks=tuple(blocks))
    result.check()
    return derived(result, network, partial(perturb, spread=spread, leak=leak, seed=seed))


def _spread(block: Block, sigma: float, generator: np.random.Generator) -> Block:
    factors = generator.lognormal(0, sigma, block.shape or None)
    return replace(block, rate=product(block.rate, Number(factors)))


def _leaks(block: Block, share: float) -> Iterator[Block]:
    """A catalyst is whatever a reaction needs and gives back, so `A + X -> 2X` leaks as `A -> X`."""
    for batch in split(block):
        if batch.changes and any(map(min, batch.left, batch.right)):
            rows = block.with_columns(batch.column, (len(batch),))
            terms = tuple(Term(batch.ref(j), Number(max(0.0, -n)), Number(max(0.0, n))) for j, n in batch.changes)
            rate = product(rows.rate, Number(float(share)))
            yield Block(rows.shape, terms, rate, True, block.span, rows.subnetworks, compartment=rows.compartment)
