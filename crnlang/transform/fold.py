"""Constant folding: species that never change move into the rate constants."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crnlang.ir import Block, Bools, Call, Expr, Kind, Network, Number
from crnlang.ir.expr import ONE, is_number, product
from crnlang.ir.values import derived


def fold_constants(network: Network) -> Network:
    """The network with no constant species in its reactions, and without the reactions that they switch off.

    They keep their places in the state, and a later change of their values is followed. A constant that an event
    sets, or whose compartment varies, is not folded.
    """
    fixed = network.constant & ~network.event_targets[Kind.SPECIES]
    for family in network.of_kind(Kind.SPECIES):
        if not family.as_amount and network.varies_in_size(family.compartment):
            fixed[family.slots] = False
    if not fixed.any():
        return network
    return derived(replace(network, blocks=tuple(folded_blocks(network, fixed, fixed))), network, fold_constants)


def folded_blocks(network: Network, fixed: Bools, known: Bools) -> Iterator[Block]:
    """The blocks without the `fixed` species. Rate constants read those, or hold the values of the `known` ones."""
    if not fixed.any():
        return iter(network.blocks)
    return filter(None, (_fold(block, network, fixed, known) for block in network.blocks))


def _fold(block: Block, network: Network, fixed: Bools, known: Bools) -> Block | None:
    number, read, terms = np.float64(1), [], []
    for term in block.terms:
        slots, order = term.species.slots, term.left
        held = fixed[slots]
        if held.any():
            if block.mass_action and not is_number(order, 0):
                number = number * np.where(known[slots], network.x0[slots], 1.0) ** order.value
                if (is_read := held & ~known[slots]).any():
                    factor: Expr = term.species if is_number(order, 1) else Call("^", (term.species, order))
                    is_in_every_row = (is_read | (number == 0)).all()  # that is kept
                    read.append(factor if is_in_every_row else Call("if", (Number(is_read * 1.0), factor, ONE)))
            term = replace(term, left=Number(order.value * ~held), right=Number(term.right.value * ~held))
        if not held.all():
            terms.append(term)
    if not np.all((number == 1) | (number == 0)):
        read.append(Number(number))
    folded = replace(block, terms=tuple(terms), rate=product(block.rate, *read) if read else block.rate)
    return folded.where(number != 0) if terms else None
