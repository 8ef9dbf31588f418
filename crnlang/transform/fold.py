"""Constant folding: species that never change move into the rate constants."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from crnlang.ir import Block, Bools, Network, Number
from crnlang.ir.expr import product


def fold_constants(network: Network, fixed: Bools | None = None) -> Network:
    """The network with no constant species in its reactions, and without the reactions that they switch off.

    `fixed` marks the species to fold, by default the ones declared constant. They keep their places in the state.
    """
    fixed = network.constant if fixed is None else fixed
    if not fixed.any():
        return network
    blocks = (_fold(block, network, fixed) for block in network.blocks)
    return replace(network, blocks=tuple(filter(None, blocks)))


def _fold(block: Block, network: Network, fixed: Bools) -> Block | None:
    factor, terms = np.float64(1), []
    for term in block.terms:
        held = fixed[term.species.slots]
        if held.any():
            if block.mass_action:
                factor = factor * np.where(held, network.x0[term.species.slots], 1.0) ** term.left.value
            term = replace(term, left=Number(term.left.value * ~held), right=Number(term.right.value * ~held))
        if not held.all():
            terms.append(term)
    folded = replace(block, terms=tuple(terms))
    if not np.all((factor == 1) | (factor == 0)):
        folded = replace(folded, rate=product(block.rate, Number(factor)))
    return folded.where(factor != 0) if terms else None
