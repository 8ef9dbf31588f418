"""Writes out `derivative(X)` as the sum of what changes X, once all the reactions are known."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from operator import itemgetter

import numpy as np

from crnlang.diagnostics import MAX_EXPRESSION, CrnError, Span, check_limit
from crnlang.ir import Call, Column, Expr, Ints, Kind, Network, Number, Ref, Sum
from crnlang.ir.batches import batches, may_change
from crnlang.ir.expr import ZERO, leaves, map_columns, product
from crnlang.ir.rewriting import rewritten, substituted

PLACEHOLDER = "derivative"  # an operator that never leaves the compiler


def written_out(network: Network, places: Mapping[str, Span]) -> Network:
    """`places` says where the derivative of each family is first taken."""
    rates = _Rates(network, places)
    return _in_order_of_reading(rewritten(network, rates.fill_in))


class _Rates:
    def __init__(self, network: Network, places: Mapping[str, Span]) -> None:
        self._network, self._places = network, places
        self._ruled = may_change((block for block in network.blocks if block.is_rule), network.n_species)
        self._open: list[bytes] = []
        self._terms = 0

    def fill_in(self, expr: Expr) -> Expr:
        match expr:
            case Call(operator, (Ref(slots=slots),)) if operator == PLACEHOLDER:
                species, rows = np.unique(np.asarray(slots, np.int64), return_inverse=True)
                return map_columns(self._of(species), lambda column: column[rows.reshape(np.shape(slots))])
        return expr

    def _of(self, species: Ints) -> Expr:
        """With one flat row for each of these slots, which ascend."""
        if species.tobytes() in self._open:
            raise self._error(species, "depends on itself", "a rate that changes it reads its derivative")
        if not self._open:
            self._terms = 0
        self._open.append(species.tobytes())
        parts = [*self._changes(species, is_rule=True)]
        gain = _total(list(self._changes(species, is_rule=False)))
        homes = self._homes(species)
        if not homes:
            parts.append(gain)
        elif not (housed := np.any([rows for _, rows in homes], axis=0)).all():
            parts.append(_only(~housed, gain))
        for home, rows in homes:
            if home.kind is Kind.DERIVED:
                hint = "its compartment follows a formula; declare it `as amount`, or give the compartment a rate rule"
                raise self._error(species[rows], "is not known", hint)
            growth = self.fill_in(Call(PLACEHOLDER, (home,))) if home.kind is Kind.SPECIES else ZERO
            dilution = ZERO if growth is ZERO else Call("neg", (product(Ref(Kind.SPECIES, species), growth),))
            if (net := _total([gain, dilution])) is not ZERO:
                parts.append(_only(rows, Call("/", (net, home))))
        self._open.pop()
        return _total(parts)

    def _homes(self, species: Ints) -> list[tuple[Ref, Column]]:
        """The compartments of the concentrations that have no rate rule, each with a mask of its rows."""
        homes: dict[tuple[Kind, int], Column] = {}
        for family in self._network.of_kind(Kind.SPECIES):
            if (home := family.compartment) and not family.as_amount:
                rows = (species >= family.offset) & (species < family.slots.stop) & ~self._ruled[species]
                homes[home.kind, home.slots] = homes.get((home.kind, home.slots), False) | rows
        return [(Ref(*home), rows) for home, rows in homes.items() if rows.any()]

    def _changes(self, species: Ints, is_rule: bool) -> Iterator[Expr]:
        """What rate rules add to the values, or what reactions add to the amounts."""
        free = np.zeros(self._network.n_species, bool)
        free[species] = ~self._network.constant[species]
        blocks = [block for block in self._network.blocks if block.is_rule == is_rule]
        for batch in batches(block for block in blocks if any(free[term.species.slots].any() for term in block.terms)):
            for j, change in batch.changes:
                rows = np.flatnonzero(free[batch.species[:, j]])
                if not len(rows):
                    continue
                rows = rows[np.argsort(batch.species[rows, j], kind="stable")]
                term = product(Number(change), batch.rate if is_rule else batch.flux)
                term = substituted(map_columns(term, itemgetter(rows)), self.fill_in)
                self._terms += sum(1 for _ in leaves(term))
                check_limit(self._terms, MAX_EXPRESSION, "terms in one derivative", self._place(species))
                owners = np.searchsorted(species, batch.species[rows, j])
                is_one_each = np.array_equal(owners, np.arange(len(species)))
                yield term if is_one_each else Sum(np.arange(len(species)), len(species), owners, term)

    def _place(self, species: Ints) -> Span | None:
        family = self._network.family_at(Kind.SPECIES, species[0])
        return self._places.get(family.name, family.span)

    def _error(self, species: Ints, fault: str, hint: str) -> CrnError:
        name = self._network.species_name(species[0])
        return CrnError(f"the derivative of `{name}` {fault}", self._place(species), hint)


def _total(parts: list[Expr]) -> Expr:
    kept = tuple(part for part in parts if part is not ZERO)
    return Call("+", kept) if len(kept) > 1 else kept[0] if kept else ZERO


def _only(rows: Column, expr: Expr) -> Expr:
    return expr if rows.all() or expr is ZERO else Call("if", (Number(rows.astype(float)), expr, ZERO))


def _in_order_of_reading(network: Network) -> Network:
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
        raise CrnError(f"`{family.name}` is defined in terms of itself, through a derivative", family.span) from None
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
