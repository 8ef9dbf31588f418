"""What needs the whole network: writing out derivatives and fluxes, and refusing sizes that define themselves."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import numpy as np

from crnlang.diagnostics import CrnError, Span
from crnlang.ir import Column, Expr, Kind, Network, Ref
from crnlang.ir.batches import may_change
from crnlang.ir.derivatives import Derivatives, differentiated
from crnlang.ir.expr import ZERO, leaves
from crnlang.ir.fluxes import Fluxes
from crnlang.ir.rewriting import rewritten
from crnlang.ir.usage import Usage


def with_derivatives(network: Network, places: Mapping[str, Span]) -> Network:
    """`places` says where each family is first differentiated."""
    derivatives = Derivatives(network, places)
    network = rewritten(network, lambda node: derivatives.of(of) if (of := differentiated(node)) else node)
    return _in_order_of_reading(network, "a derivative")


def with_fluxes(network: Network) -> Network:
    """The network with each `flux(name)` replaced by the rates of the reactions of that name."""
    return _in_order_of_reading(rewritten(network, Fluxes(network).filled_in), "a flux")


def _in_order_of_reading(network: Network, cause: str) -> Network:
    """A derived quantity now reads what the rates read, which may have been declared after it."""
    derived = network.of_kind(Kind.DERIVED)
    owners = np.repeat(np.arange(len(derived)), [family.size for family in derived])
    reads = {
        place: sorted({int(owner) for slots in _derived_in(family.definition) for owner in np.unique(owners[slots])})
        for place, family in enumerate(derived)
    }
    if all(read < place for place in reads for read in reads[place]):
        return network
    try:
        order = list(TopologicalSorter(reads).static_order())
    except CycleError as cycle:
        family = derived[cycle.args[1][0]]
        raise CrnError(f"`{family.name}` is defined in terms of itself, through {cause}", family.span) from None
    families = {name: family for name, family in network.families.items() if family.kind is not Kind.DERIVED}
    new_slots, offset = np.zeros(len(owners), np.int32), 0
    for family in (derived[place] for place in order):
        families[family.name] = replace(family, offset=offset)
        new_slots[family.slots] = families[family.name].slot_array()
        offset += family.size

    def moved(expr: Expr) -> Expr:
        if isinstance(expr, Ref) and expr.kind is Kind.DERIVED:
            return replace(expr, slots=new_slots[expr.slots])
        return expr

    return rewritten(replace(network, families=families), moved)


def _derived_in(expr: Expr | None) -> Iterator[Column]:
    return (leaf.slots for leaf in leaves(expr or ZERO) if isinstance(leaf, Ref) and leaf.kind is Kind.DERIVED)


def check_sizes(network: Network) -> None:
    """A concentration is an amount over a size, so that size cannot be a formula of it."""
    sizes = {family.offset: family for family in network.of_kind(Kind.DERIVED) if family.is_compartment}
    if not sizes:
        return
    homes = np.full(network.n_species, -1)
    for family in network.of_kind(Kind.SPECIES):
        if family.compartment and family.compartment.kind is Kind.DERIVED and not family.as_amount:
            homes[family.slots] = family.compartment.slots
    homes[may_change((block for block in network.blocks if block.is_rule), network.n_species)] = -1
    reads = {slot: homes[Usage(network, [Ref(Kind.DERIVED, slot)]).slots[Kind.SPECIES]].tolist() for slot in sizes}
    try:
        TopologicalSorter(reads).prepare()
    except CycleError as cycle:
        size = sizes[cycle.args[1][0]]
        message = f"the size of `{size.name}` reads a concentration that depends on that size"
        raise CrnError(message, size.span, f"declare the species `in {size.name} as amount`") from None
