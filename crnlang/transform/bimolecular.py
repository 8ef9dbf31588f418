"""Rewrites a mass-action network so that no reaction has more than two reactants.

A helper H is made by two catalysts, `-> H by A + B`, and decays, `H ->`, both at the rate `fast`. So H follows A·B,
with a lag of 1 / fast, and is exactly that product at rest. It then stands in for the pair, also in other helpers.

A reaction that uses up several molecules has to hold them. They bind one by one into complexes that nearly always fall
apart again, and the last to arrive releases the products.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from crnlang.arguments import require_positive
from crnlang.diagnostics import CrnError
from crnlang.ir import Block, Call, Expr, Floats, Kind, Network, Number
from crnlang.ir.algebra import Values
from crnlang.ir.batches import Batch, batches, split
from crnlang.ir.expr import product
from crnlang.ir.values import derived
from crnlang.transform.building import Builder, reactions, term, with_terms

_SEPARATION = 1000  # how much faster than the network its helpers are by default
_MOST_REACTANTS = 101

Factors = tuple[int, ...]  # species' slots, ascending


def make_bimolecular(network: Network, fast: float | None = None) -> Network:
    """The network with helpers and complexes in the place of three or more reactants. Its species keep their places.

    The error of a trajectory falls as 1 / `fast`, whose default is `default_fast`. Equilibria are kept exactly if no
    such reaction uses up several molecules. The helpers, and that default, follow a later change of values.
    """
    if fast is not None:
        require_positive("fast", fast)
    parts = [split(block) for block in network.blocks]
    crowded = [batch for part in parts for batch in part if sum(batch.left) > 2]
    for batch in crowded:
        _check(batch)
    if not crowded:
        return network
    rewriting = _Rewriting(network, fast or default_fast(network), [batch for batch in crowded if batch.changes])
    blocks: list[Block] = []
    for block, part in zip(network.blocks, parts):
        is_kept = all(sum(batch.left) <= 2 for batch in part)
        blocks += [block] if is_kept else [rewriting.block(batch) for batch in part if batch.changes]
    return derived(rewriting.finished(blocks), network, partial(make_bimolecular, fast=fast))


def default_fast(network: Network) -> float:
    return _SEPARATION * pace(network)


def pace(network: Network) -> float:
    """The fastest rate per molecule, were every species near the largest start value, rounded up to a power of ten."""
    decades = math.log10(_scale(network))
    evaluations = [Values({Kind.PARAM: table}) for table in (network.param_values, _raised(network, Kind.PARAM))]
    rates = [
        math.log10(k) + decades * (sum(batch.left) - 1)
        for batch in batches(block for block in network.blocks if block.mass_action)
        for evaluate in evaluations
        if 0 < (k := np.max(evaluate(batch.rate))) < math.inf
    ]
    return float(f"1e{math.ceil(max(rates, default=0) - 1e-9)}")


def _scale(network: Network) -> float:
    values = np.abs([network.x0, _raised(network, Kind.SPECIES)])
    return 10.0 ** round(math.log10(np.max(values, initial=0, where=np.isfinite(values)) or 1))


def _raised(network: Network, kind: Kind) -> Floats:
    """The start values or the params, each raised to the most that an event would set it to at the start."""
    table = np.array(network.x0 if kind is Kind.SPECIES else network.param_values)
    for assignment in (one for events in network.events for one in events.assignments if one.target.kind is kind):
        slots, values = np.broadcast_arrays(assignment.target.slots, network.value_at_start(assignment.value))
        np.fmax.at(table, slots, values)
    for family in network.of_kind(kind) if network.events else ():
        if family.definition and not network.event_targets[kind][family.slots].any():
            table[family.slots] = Values({kind: table})(family.definition)
    return table


def _check(batch: Batch) -> None:
    for is_refused, reason in (
        (not batch.block.mass_action, "it is not mass action"),
        (any(count % 1 for count in (*batch.left, *_shared(batch))), "its counts are not whole"),
        (sum(batch.left) > _MOST_REACTANTS, f"the limit is {_MOST_REACTANTS}"),
    ):
        if is_refused:
            raise refusal(batch, f"this reaction has more than two reactants, and {reason}")


def refusal(batch: Batch, message: str, hint: str | None = None) -> CrnError:
    """An error at the batch's first reaction."""
    failing = (np.arange(batch.block.size) == batch.rows[0]).reshape(batch.block.shape)
    return batch.block.error(message, failing, hint)


def _shared(batch: Batch) -> Floats:
    """For each column, how many molecules the reactions need and give back."""
    return np.minimum(batch.left, batch.right)


def _catalysts(batch: Batch) -> list[Factors]:
    """For each reaction, each catalyst as often as its count."""
    return list(map(tuple, np.sort(np.repeat(batch.species, _shared(batch).astype(int), axis=1), axis=1).tolist()))


class _Rewriting:
    """Adds the helpers and complexes that these reactions need."""

    def __init__(self, network: Network, fast: float, crowded: list[Batch]) -> None:
        self.builder = Builder(network)
        self.fast = self.builder.param("fast", fast)
        # Each helper is its product over a power of this scale, so that nanomolar species get nanomolar helpers.
        self.scale = _scale(network)
        self.separation = _over(self.fast, pace(network))
        self.catalysts = {batch: _catalysts(batch) for batch in crowded if sum(batch.left) - _shared(batch).sum() <= 1}
        self.helpers = _Helpers(network.n_species, (row for rows in self.catalysts.values() for row in rows))
        values = network.x0.tolist()
        for a, b in self.helpers.pairs:
            values.append(values[a] * values[b] / self.scale)
        self.helper_slots = self.builder.species("helper", values[network.n_species :])
        # A reaction of n molecules has complexes of 2 to n - 1 of them.
        sizes = {batch: len(batch) * int(sum(batch.left) - 2) for batch in crowded if batch not in self.catalysts}
        slots = self.builder.species("complex", np.zeros(sum(sizes.values())))
        own = np.split(slots, np.cumsum(list(sizes.values()), dtype=int)[:-1])
        self.complexes = {batch: part.reshape(len(batch), -1).T for batch, part in zip(sizes, own)}

    def block(self, batch: Batch) -> Block:
        """What takes the place of these reactions: the step that makes their products."""
        block = batch.block.with_columns(batch.column, (len(batch),))
        left, right, rate = np.array(batch.left), np.array(batch.right), block.rate
        added = []
        if batch in self.catalysts:
            shared = _shared(batch)
            left, right = left - shared, right - shared
            added = [term(np.array([self.helpers.of[row] for row in self.catalysts[batch]]), 1, 1)]
            rate = product(rate, Number(self.scale ** (shared.sum() - 1)))
        elif batch in self.complexes:
            left = np.arange(len(left)) == np.flatnonzero(left)[-1]
            added = [term(self.complexes[batch][-1], 1, 0)]
            block, rate = replace(block, compartment=None), _over(self.fast, self.scale)
        terms = [term(slots, a, b) for slots, a, b in zip(batch.species.T, left, right) if a or b]
        return with_terms(block, len(batch), terms + added, rate)

    def finished(self, blocks: list[Block]) -> Network:
        span = self.builder.network.blocks[0].span
        self.builder.network = replace(self.builder.network, blocks=tuple(blocks))
        if self.helpers.pairs:
            (a, b), slots = np.array(self.helpers.pairs).T, self.helper_slots
            growth = reactions([term(slots, 0, 1), term(a, 1, 1), term(b, 1, 1)], _over(self.fast, self.scale), span)
            self.builder.subnetwork("helpers", growth + reactions([term(slots, 1, 0)], self.fast, span))
        self.builder.subnetwork("binding", (block for batch in self.complexes for block in self._binding(batch)))
        return self.builder.network

    def _binding(self, batch: Batch) -> list[Block]:
        """The first pair binds `separation` times as often as the reaction runs, and as much more often comes apart.

        So a complex holds what its reaction turns over in a time of 1 / fast. It is an amount, in no compartment.
        """
        first, *others, _ = np.repeat(batch.species, np.array(batch.left, int), axis=1).T
        block = batch.block.with_columns(batch.column, (len(batch),))
        parting = product(self.fast, self.separation)
        rate = product(block.rate, Number(self.scale ** len(others)), self.separation)
        compartment, blocks = block.compartment, []
        for arriving, bound in zip(others, self.complexes[batch]):
            joining = [term(first, 1, 0), term(arriving, 1, 0), term(bound, 0, 1)]
            blocks += reactions(joining, rate, block.span, compartment)
            blocks += reactions([term(bound, 1, 0), term(first, 0, 1), term(arriving, 0, 1)], parting, block.span)
            first, rate, compartment = bound, _over(parting, self.scale), None
        return blocks


def _over(expr: Expr, divisor: float) -> Expr:
    return expr if divisor == 1 else Call("/", (expr, Number(divisor)))


class _Helpers:
    """Joins factors in pairs until each product is one helper. A pair that more products hold is joined first."""

    def __init__(self, first_slot: int, products: Iterable[Factors]) -> None:
        self.first_slot = first_slot
        self.pairs: list[Factors] = []  # what makes each helper
        self.of: dict[Factors, int] = {}  # the helper for a product of the network's own species
        self._contents: list[Factors] = [(slot,) for slot in range(first_slot)]
        pending = set(products)
        while pending:
            counts = Counter(pair for factors in pending for pair in set(combinations(factors, 2)))
            needed = {self._content(factors) for factors in pending}
            # A pair costs nothing if its helper exists, or must be made in any case.
            merit = {
                pair: ((content := self._content(pair)) in self.of or content in needed, count)
                for pair, count in counts.items()
            }
            joined = [self._joined(one, max(combinations(one, 2), key=merit.__getitem__)) for one in sorted(pending)]
            pending = {factors for factors in joined if len(factors) > 1 and self._content(factors) not in self.of}

    def _content(self, factors: Factors) -> Factors:
        return tuple(sorted([slot for factor in factors for slot in self._contents[factor]]))

    def _joined(self, factors: Factors, pair: Factors) -> Factors:
        content = self._content(pair)
        if content not in self.of:
            self.of[content] = len(self._contents)
            self._contents.append(content)
            self.pairs.append(pair)
        rest = list(factors)
        for factor in pair:
            rest.remove(factor)
        return tuple(sorted([*rest, self.of[content]]))
