"""One equation for each species."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import sympy

from crnlang.diagnostics import check_limit
from crnlang.ir import Block, Column, Kind, Network
from crnlang.ir.algebra import objects, with_explicit_truth
from crnlang.ir.batches import batches
from crnlang.ir.derivatives import Derivatives
from crnlang.ir.usage import exported_params, follows_formula, refuse_events
from crnlang.symbolic.algebra import Symbolic, literal, time_symbol

MAX_SYMBOLIC_REACTIONS = 2_000_000
MAX_SYMBOLIC_TERMS = 10_000_000


def odes(network: Network, symbolic: bool = False, between_events: bool = False) -> dict[Any, Any]:
    """Each species' derivative, by its symbol, in state order.

    Params are replaced by their values and derived quantities by their formulas, unless `symbolic` keeps them as names.
    A network with events is refused, unless the equations that hold `between_events` are asked for. The params that
    events set then stay names.
    """
    require_no_events(network, between_events)
    if not symbolic and network.count(Kind.DERIVED):
        _check_written_out(network)
    algebra = algebra_of(network, symbolic, network.blocks)
    terms: list[list[Any]] = [[] for _ in range(network.n_species)]
    for slot, term in contributions(network, network.blocks, algebra):
        terms[slot].append(term)
    for _, slots, growth in Derivatives(network).dilutions():
        rate = algebra(with_explicit_truth(growth))
        for slot in slots.tolist():
            terms[slot].append(-rate * algebra.tables[Kind.SPECIES][slot])
    return {symbol: sympy.Add(*own) for symbol, own in zip(algebra.tables[Kind.SPECIES], terms)}


def _check_written_out(network: Network) -> None:
    """A chain in which each formula reads the last one twice doubles at every link. This counts before writing."""
    algebra = algebra_of(network, symbolic=True, blocks=())
    sizes: dict[Any, int] = {}
    for family in network.of_kind(Kind.DERIVED):
        assert family.definition is not None
        formulas = algebra.rows(with_explicit_truth(family.definition), (family.size,))
        for name, formula in zip(algebra.tables[Kind.DERIVED][family.slots], formulas):
            sizes[name] = sum(sizes.get(part, 1) for part in sympy.preorder_traversal(formula))
            what, hint = f"terms in `{family.name}` when it is written out", "`symbolic=True` keeps it as a name"
            check_limit(sizes[name], MAX_SYMBOLIC_TERMS, what, family.span, hint)


def require_no_events(network: Network, between_events: bool) -> None:
    if not between_events:
        refuse_events(network, "differential equations", "`between_events=True` gives those that hold between them")


def algebra_of(network: Network, symbolic: bool, blocks: Iterable[Block]) -> Symbolic:
    """The algebra with which to write out these blocks."""
    size, hint = sum(block.size for block in blocks), "the indexed form has one equation for each family"
    check_limit(size, MAX_SYMBOLIC_REACTIONS, "reactions to write as equations", network.name, hint)
    tables: dict[Kind, Column] = {kind: np.empty(network.count(kind), object) for kind in Kind}
    algebra = Symbolic(tables, time_symbol(network))
    for family in (*exported_params(network), *network.of_kind(Kind.SPECIES), *network.of_kind(Kind.DERIVED)):
        if symbolic or family.definition is None:
            members = list(map(sympy.Symbol, family.names()))
        elif family.kind is Kind.PARAM and not follows_formula(network, family):
            values, is_set = network.param_values[family.slots].tolist(), network.changing_params[family.slots]
            members = [
                sympy.Symbol(family.name_of(slot)) if named else literal(value)
                for slot, (value, named) in enumerate(zip(values, is_set), family.offset)
            ]
        else:
            members = algebra.rows(with_explicit_truth(family.definition), (family.size,))
        tables[family.kind][family.slots] = objects(members)
    return algebra


def contributions(network: Network, blocks: Iterable[Block], algebra: Symbolic) -> Iterator[tuple[int, Any]]:
    """What each reaction adds to the derivative of each species that it changes."""
    volumes = np.full(network.n_species, None)
    for family in network.of_kind(Kind.SPECIES):
        if family.compartment is not None and not family.as_amount:
            volumes[family.slots] = algebra(family.compartment)
    for batch in batches(blocks):
        fluxes = algebra.rows(with_explicit_truth(batch.flux), (len(batch),))
        for j, change in batch.changes:
            count = literal(change)
            for slot, flux in zip(batch.species[:, j].tolist(), fluxes):
                if not network.constant[slot]:
                    term = flux if change == 1 else -flux if change == -1 else count * flux
                    yield slot, term if volumes[slot] is None else term / volumes[slot]
