"""Exact conservation laws, found without ever forming the stoichiometric matrix.

A law gives each species a weight, so that both sides of every reaction weigh the same. Species that turn into each
other weigh the same, and are merged first. Every other reaction then defines one weight in terms of the rest, and
each weight that is left free gives one law.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from crnlang.diagnostics import check_limit
from crnlang.ir import Floats, Ints, Kind, Network
from crnlang.ir.batches import Batch, batches
from crnlang.ir.family import show_number
from crnlang.numeric import graph

MAX_DIGITS = 300
BETWEEN_EVENTS = " (only between events)"

Vector = dict[int, int | Fraction]  # without its zeros


@dataclass(frozen=True, eq=False, repr=False)
class Law:
    """A sum of amounts that no reaction changes. Its coefficients are whole numbers with no common factor."""

    slots: list[int]  # the species' places in the state, ascending
    coefficients: dict[str, int]  # by species, in the same order
    total: float  # at the start values
    only_between_events: bool = False  # an event sets one of the species, which may change the total

    def __str__(self) -> str:
        terms = (
            f"{'-' if weight < 0 else '+'} {name if abs(weight) == 1 else f'{abs(weight)} {name}'}"
            for name, weight in sorted(self.coefficients.items(), key=lambda term: term[1] < 0)
        )
        equation = f"{' '.join(terms).removeprefix('+ ')} = {show_number(float(f'{self.total:.12g}'))}"
        return equation + BETWEEN_EVENTS * self.only_between_events

    def __repr__(self) -> str:
        return f"<Law {self}>"


def conservation_laws(network: Network) -> list[Law]:
    """A basis of the linear conservation laws. A species that is constant, or that nothing changes, has its own."""
    groups, vectors = _merged_reactions(network)
    weights = _Weights()
    # Reactions such as A + B -> C come first, since they keep all weights positive.
    for vector in [vector for vector in vectors if not weights.balance(vector, only_positive=True)]:
        weights.balance(vector, only_positive=False)
    members = defaultdict(list)
    for slot, group in enumerate(groups.tolist()):
        members[group].append(slot)
    basis: dict[int, Vector] = defaultdict(dict)
    for group in members:
        for free, weight in weights.of(group).items():
            basis[free][group] = weight
    names, amounts = network.names(Kind.SPECIES).tolist(), (network.x0 * network.volumes).tolist()
    laws, is_set = [], set(np.flatnonzero(network.event_targets[Kind.SPECIES]).tolist())
    for vector in _made_positive(list(basis.values())):
        terms = sorted((slot, weight) for group, weight in _whole(vector).items() for slot in members[group])
        total = sum(weight * amounts[slot] for slot, weight in terms)
        slots = [slot for slot, _ in terms]
        coefficients = {names[slot]: weight for slot, weight in terms}
        laws.append(Law(slots, coefficients, total, not is_set.isdisjoint(slots)))
    return sorted(laws, key=lambda law: law.slots)


def law_entries(laws: Sequence[Law]) -> tuple[Ints, Ints, Floats]:
    """The laws as a sparse matrix: the law, the species and the coefficient of each entry."""
    rows = np.repeat(np.arange(len(laws)), [len(law.slots) for law in laws])
    slots = np.array([slot for law in laws for slot in law.slots], int)
    return rows, slots, np.array([weight for law in laws for weight in law.coefficients.values()], float)


def exact(count: float) -> int | Fraction:
    """The fraction that a count such as 0.1 or 1/3 stands for."""
    if count.is_integer():
        return int(count)
    simple = Fraction(count).limit_denominator(1_000_000)
    return simple if math.isclose(simple, count, rel_tol=1e-14) else Fraction(repr(count))


def _merged_reactions(network: Network) -> tuple[Ints, Iterator[Vector]]:
    """For each species the lowest one that must weigh the same, and the other reactions' vectors over those."""
    groups = np.arange(network.n_species, dtype=np.int32)
    others = []
    for batch in batches(network.blocks):
        if not batch.changes:
            continue
        species, changes = batch.species[:, [j for j, _ in batch.changes]], _changes(batch)
        held = network.constant[species]
        if len(changes) == 2 and sum(changes) == 0:
            plain = ~held.any(axis=1)
            graph.join(groups, *species[plain].T.astype(np.int32, order="C"))
            species, held = species[~plain], held[~plain]
        others.append((np.where(held, -1, species), changes))

    def vectors() -> Iterator[Vector]:
        for species, changes in others:
            merged = np.where(species < 0, -1, groups[species])
            for row in merged[graph.number_rows(merged)[1]].tolist():
                vector: Vector = {}
                for group, change in zip(row, changes):
                    vector[group] = vector.get(group, 0) + change
                yield {group: change for group, change in vector.items() if change and group >= 0}

    return groups, vectors()


def _changes(batch: Batch) -> list[int | Fraction]:
    return [exact(batch.right[j]) - exact(batch.left[j]) for j, _ in batch.changes]


class _Weights:
    """Sparse Gaussian elimination. A definition is brought up to date only when it is read."""

    def __init__(self) -> None:
        self._defined: dict[int, Vector] = {}

    def of(self, species: int) -> Vector:
        """A species' weight in terms of the free ones."""
        defined = self._defined
        if species not in defined:
            return {species: 1}
        pending = [species]
        while pending:
            inner = [other for other in defined[pending[-1]] if other in defined]
            if stale := [other for other in inner if not defined.keys().isdisjoint(defined[other])]:
                pending += stale
            elif inner:
                top = pending.pop()
                defined[top] = self._expand(defined[top])
            else:
                pending.pop()
        return defined[species]

    def balance(self, reaction: Vector, only_positive: bool) -> bool:
        """Makes both sides weigh the same. Returns False if that is put off because it needs a negative weight."""
        excess = self._expand(reaction)
        if not excess:
            return True
        sides = [[one for one in excess if excess[one] > 0], [one for one in excess if excess[one] < 0]]
        alone = [side[0] for side in sides if len(side) == 1]
        if only_positive and not alone:
            return False
        pivot = max(alone or excess)
        divisor = -excess.pop(pivot)
        self._defined[pivot] = {
            one: count // divisor if count % divisor == 0 else Fraction(count, divisor) for one, count in excess.items()
        }
        return True

    def _expand(self, vector: Vector) -> Vector:
        total: Vector = {}
        for species, count in vector.items():
            for free, weight in self.of(species).items():
                total[free] = total.get(free, 0) + count * weight
        return {free: weight for free, weight in total.items() if weight}


def _made_positive(basis: list[Vector]) -> list[Vector]:
    """Adds positive laws to the others wherever that removes every negative coefficient."""
    positive = [law for law in basis if min(law.values()) > 0]
    shortest = {species: law for law in sorted(positive, key=len, reverse=True) for species in law}
    for law in basis:
        negative = [species for species, weight in law.items() if weight < 0]
        if all(species in shortest for species in negative):
            for species in negative:
                if (factor := Fraction(-law[species], shortest[species][species])) > 0:
                    for other, weight in shortest[species].items():
                        law[other] = law.get(other, 0) + factor * weight
    return [{species: weight for species, weight in law.items() if weight} for law in basis]


def _whole(vector: Vector) -> dict[int, int]:
    scale = math.lcm(*(weight.denominator for weight in vector.values()))
    scaled = {species: int(weight * scale) for species, weight in vector.items()}
    check_limit(math.log10(max(map(abs, scaled.values()))), MAX_DIGITS, "digits in a conservation law's coefficient")
    divisor = math.gcd(*scaled.values())
    return {species: weight // divisor for species, weight in scaled.items()}
