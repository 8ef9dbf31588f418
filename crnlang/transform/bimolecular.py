"""Rewrites a catalytic network so that no reaction has more than two reactants.

A helper H is made by two catalysts, `-> H by A + B`, and decays, `H ->`, both at the rate `fast`. So H follows A·B,
with a lag of 1 / fast, and is exactly that product at rest. It then stands in for the pair, also in other helpers.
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
from crnlang.ir import Block, Call, Expr, Family, IndexSet, Ints, Kind, Network, Number, Ref, Start, Term
from crnlang.ir.batches import Batch, batches, split
from crnlang.ir.expr import product
from crnlang.ir.family import Axis
from crnlang.ir.values import derived

_SEPARATION = 1000  # how much faster than the network its helpers are by default
_MOST_CATALYSTS = 100

Factors = tuple[int, ...]  # species' slots, ascending


def make_bimolecular(network: Network, fast: float | None = None) -> Network:
    """The network with helper species in the place of several catalysts. Its own species keep their places.

    Equilibria are kept exactly. The error of a trajectory falls as 1 / `fast`, whose default is `default_fast`.
    The helpers, and that default, follow a later change of values.
    """
    again = partial(make_bimolecular, fast=fast)
    fast = default_fast(network) if fast is None else fast
    require_positive("fast", fast)
    parts = [split(block) for block in network.blocks]
    catalysts = {batch: _catalysts(batch) for part in parts for batch in part if sum(batch.left) > 2}
    if not any(catalysts.values()):
        return network
    helpers = _Helpers(network.n_species, (row for rows in catalysts.values() for row in rows))
    # Each helper is its product over a power of this scale, so that nanomolar species get nanomolar helpers.
    scale = _scale(network)

    def rewritten(batch: Batch, passage: int) -> Block:
        block = batch.block.with_columns(batch.column, (len(batch),))
        shared = np.minimum(batch.left, batch.right) * (batch in catalysts)
        counts = zip((batch.left - shared).tolist(), (batch.right - shared).tolist())
        terms = [Term(batch.ref(j), Number(a), Number(b)) for j, (a, b) in enumerate(counts) if a or b]
        if batch in catalysts:
            terms.append(_term(np.array([helpers.of[row] for row in catalysts[batch]]), 1, 1))
            block = replace(block, rate=product(block.rate, Number(scale ** (shared.sum() - 1))))
        if block.passage is None:
            block = replace(block, passage=passage, offsets=block.span.start, clauses=())
        return replace(block, terms=tuple(terms))

    blocks: list[Block] = []
    for place, (block, part) in enumerate(zip(network.blocks, parts)):
        is_kept = catalysts.keys().isdisjoint(part)
        blocks += [block] if is_kept else [rewritten(batch, -2 - place) for batch in part if batch.changes]
    without_helpers, pairs = replace(network, blocks=tuple(blocks)), np.array(helpers.pairs)
    return derived(_with_helpers(without_helpers, pairs, fast, scale, network.blocks[0]), network, again)


def default_fast(network: Network) -> float:
    """A power of ten far above the fastest rate per molecule, were every species near the largest start value."""
    decades = math.log10(_scale(network))
    rates = [
        math.log10(k) + decades * (sum(batch.left) - 1)
        for batch in batches(block for block in network.blocks if block.mass_action)
        if (k := np.max(network.value_of(batch.rate))) > 0
    ]
    return _SEPARATION * float(f"1e{math.ceil(max(rates, default=0) - 1e-9)}")


def _scale(network: Network) -> float:
    largest = np.max(np.abs(network.x0), initial=0, where=np.isfinite(network.x0))
    return 10.0 ** round(math.log10(largest or 1))


def _catalysts(batch: Batch) -> list[Factors]:
    """For each reaction, what it needs and gives back, each species as often as its count."""
    shared = np.minimum(batch.left, batch.right)
    used_up = sum(batch.left) - shared.sum()
    for is_refused, reason in (
        (not batch.block.mass_action, "it is not mass action"),
        (used_up > 1, "it uses up more than one of them; helpers can only stand in for catalysts"),
        (any(count % 1 for count in (*shared, used_up)), "its counts are not whole"),
        (shared.sum() > _MOST_CATALYSTS, f"it has more than {_MOST_CATALYSTS} catalysts"),
    ):
        if is_refused:
            failing = np.isin(np.arange(batch.block.size), batch.rows).reshape(batch.block.shape)
            raise batch.block.error(f"this reaction has more than two reactants, and {reason}", failing)
    rows = np.sort(np.repeat(batch.species, shared.astype(int), axis=1), axis=1)
    return list(map(tuple, rows.tolist())) if batch.changes else []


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


def _term(slots: Ints, left: float, right: float) -> Term:
    return Term(Ref(Kind.SPECIES, slots.astype(np.int32)), Number(float(left)), Number(float(right)))


def _with_helpers(network: Network, pairs: Ints, fast: float, scale: float, origin: Block) -> Network:
    name, rate_name, subnetwork = (_unused(name, network) for name in ("helper", "fast", "helpers"))
    slots = network.n_species + np.arange(len(pairs))
    members = IndexSet((Axis(Number(np.arange(1.0, len(pairs) + 1))),))
    helper = Family(name, Kind.SPECIES, network.n_species, members)
    param = Family(rate_name, Kind.PARAM, network.count(Kind.PARAM), definition=Number(float(fast)))
    values = network.x0.tolist()
    for a, b in pairs.tolist():
        values.append(values[a] * values[b] / scale)

    def block(terms: tuple[Term, ...], rate: Expr) -> Block:
        rows = len(terms[0].species.slots)
        nesting = ((subnetwork, ()),)
        return Block((rows,), terms, rate, True, origin.span, nesting, passage=-1, offsets=origin.span.start)

    decay = Ref(Kind.PARAM, param.offset, rate_name)
    growth = decay if scale == 1 else Call("/", (decay, Number(scale)))
    (a, b), twice = pairs.T, pairs[:, 0] == pairs[:, 1]
    blocks = (
        block((_term(slots, 0, 1), _term(a, 1, 1), _term(b, 1, 1)), growth).where(~twice),
        block((_term(slots, 0, 1), _term(a, 2, 2)), growth).where(twice),
        block((_term(slots, 1, 0),), decay),
    )
    return replace(
        network,
        families={**network.families, name: helper, rate_name: param},
        blocks=(*network.blocks, *filter(None, blocks)),
        starts=(*network.starts, Start(slots, Number(np.array(values[network.n_species :])))),
        constant=np.concatenate([network.constant, np.zeros(len(pairs), bool)]),
        subnetworks=(*network.subnetworks, subnetwork),
    )


def _unused(name: str, network: Network) -> str:
    while name in network.families or name in network.subnetworks or name in network.aliases:
        name += "_"
    return name
