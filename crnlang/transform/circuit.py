"""The strand displacements that implement a network, by the scheme of Soloveichik, Seelig and Winfree (2010).

    X -> products        X + gate -> output;   output + translator -> products
    -> products          the same, with a fuel strand, `source`, as X
    X + Y -> products    X + gate <=> bound + back;   Y + bound -> output;   output + translator -> products

Gates hold back some of each reactant X. Buffers, `X + buffer <=> buffered + buffer_back`, make that the same share of
every species, so that one factor, the gain, corrects all the rate constants and start values.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from crnlang.diagnostics import CrnError
from crnlang.ir import Bools, Floats, Ints, Kind, Network, Ref
from crnlang.ir.batches import Batch, in_order
from crnlang.ir.columns import flat
from crnlang.ir.expr import ONE
from crnlang.ir.usage import follows_events
from crnlang.transform.bimolecular import refusal
from crnlang.transform.building import Builder

_MOST_PRODUCTS = 200

Slots = tuple[int, ...]
Key = TypeVar("Key")


class Reaction(NamedTuple):
    """A species stands in a side as often as its count."""

    reactants: Slots
    products: Slots
    k: float


class Circuit:
    """The design for a network of at most two reactants a reaction. Each part is a dict whose values are its slots.

    `level` is the start value of every fuel, and `scale` that of a typical signal.
    """

    def __init__(self, network: Network, level: float, scale: float) -> None:
        self.level, self.scale = level, scale
        self.names = network.species
        self.reactions = _reactions(network)
        self.is_signal: Bools = np.zeros(network.n_species, bool)
        self.is_signal[[slot for one in self.reactions for slot in one.reactants + one.products]] = True
        self.is_held = self.is_signal & network.constant  # by the surroundings
        self.compartment = _test_tube(network, self.is_signal)

        self.load: Floats = np.zeros(network.n_species)  # the constants of the gates that bind each species, summed
        for one in self.reactions:
            if len(one.reactants) == 2:
                self.load[one.reactants[0]] += one.k
        self.full_load = float(self.load[~self.is_held].max(initial=0))
        # The constant of a full toehold. Every other step is slower, and an output is a small share of its input.
        paces = [k * scale ** (len(reactants) - 2) for reactants, _, k in self.reactions]
        self.fastest = 2 * max([self.full_load, *paces]) or 1.0
        self.gain = self.fastest / (self.fastest - self.full_load)

        self._builder = Builder(replace(network, blocks=(), subnetworks=(), reaction_names={}))
        words = [re.sub(r"\W+", "_", name).strip("_") for name in self.names]
        labels = [f"r{number}_{_label(one, words)}" for number, one in enumerate(self.reactions, 1)]
        of_order = [{r: labels[r] for r, one in enumerate(self.reactions) if len(one[0]) == n} for n in range(3)]
        # Gates with the same two reactants release the same strand.
        pairs = {left: "_".join(words[slot] for slot in left) for left, _, _ in self.reactions if len(left) == 2}
        is_short = self.is_signal & ~self.is_held & (self.load < self.full_load * (1 - 1e-12))
        short = {slot: words[slot] for slot in np.flatnonzero(is_short).tolist()}
        making = {r: labels[r] for r, one in enumerate(self.reactions) if one.products}

        self.gate = self._part("gate", dict(enumerate(labels)), level)
        self.translator = self._part("translator", making, level)
        self.source = self._part("source", of_order[0], level)
        self.back = self._part("back", pairs, level)
        self.buffer = self._part("buffer", short, level)
        self.buffer_back = self._part("buffer_back", short, level)
        self.fuels: Ints = np.arange(network.n_species, self._builder.network.n_species)
        self.bound = self._part("bound", of_order[2], 0)
        self.output = self._part("output", dict(enumerate(labels)), 0)  # waste, if the reaction has no products
        self.buffered = self._part("buffered", short, 0)
        self.parts = self._builder.network  # every species, and no reaction

    def steps(self, r: int) -> Iterator[Reaction]:
        """The displacements of one reaction, each with the invading strand first."""
        (reactants, products, k), gate, output = self.reactions[r], self.gate[r], self.output[r]
        k *= self.gain
        if len(reactants) == 2:
            bound, back = self.bound[r], self.back[reactants]
            yield Reaction((reactants[0], gate), (bound, back), k)
            yield Reaction((back, bound), (reactants[0], gate), self.fastest)
            yield Reaction((reactants[1], bound), (output,), self.fastest)
        elif reactants:
            yield Reaction((reactants[0], gate), (output,), k / self.level)
        else:
            yield Reaction((self.source[r], gate), (output,), k / self.level / self.level)
        if products:
            yield Reaction((output, self.translator[r]), products, self.fastest)

    def buffer_steps(self, slot: int) -> Iterator[Reaction]:
        buffer, buffered, back = self.buffer[slot], self.buffered[slot], self.buffer_back[slot]
        yield Reaction((slot, buffer), (buffered, back), self.gain * float(self.full_load - self.load[slot]))
        yield Reaction((back, buffered), (slot, buffer), self.fastest)

    def all_steps(self) -> Iterator[Reaction]:
        return chain(*map(self.steps, self.gate), *map(self.buffer_steps, self.buffer))

    def leaks(self, share: float) -> Iterator[Reaction]:
        """Each gate and translator firing as if its inputs were there at this share of `scale`, and using up none."""
        for r, (reactants, products, _) in enumerate(self.reactions):
            released = (self.output[r], self.back[reactants]) if len(reactants) == 2 else (self.output[r],)
            yield Reaction((self.gate[r],), released, share * self.scale * next(self.steps(r)).k)
            if products:
                yield Reaction((self.translator[r],), products, share * self.scale * self.fastest)

    def describe(self, r: int) -> str:
        """The reaction, as in `X + Y -> 2B`."""
        return " -> ".join(_side(side, self.names, " + ") for side in self.reactions[r][:2]).strip()

    def _part(self, name: str, labels: Mapping[Key, str], start: float) -> dict[Key, int]:
        slots = self._builder.species(name, np.full(len(labels), start), _distinct(labels.values()), self.compartment)
        return dict(zip(labels, slots.tolist()))


def _reactions(network: Network) -> list[Reaction]:
    """In the order of the file, without those that do nothing. A constant comes back as often as it is needed."""

    def rows(batch: Batch, numbers: Ints) -> list[Reaction]:
        for is_refused, reason in (
            (any(count % 1 for count in batch.left + batch.right), "its counts are not whole"),
            (sum(batch.right) > _MOST_PRODUCTS, f"it has more than {_MOST_PRODUCTS} products"),
        ):
            if is_refused:
                raise refusal(batch, f"this reaction cannot be made of DNA, because {reason}")
        if network.events and np.any(changes := follows_events(network, batch.rate)):
            message = "an event changes this reaction's rate constant, but in DNA a toehold fixes it"
            failing = replace(batch, rows=batch.rows[flat(changes, (len(batch),))])
            raise refusal(failing, message, "let the event add a catalyst instead")
        left, right = (np.repeat(batch.species, np.array(n, int), axis=1).tolist() for n in (batch.left, batch.right))
        volume = network.volumes[batch.species[:, 0]] if batch.left else 1
        constants = flat(network.value_of(batch.rate) * network.value_at_start(batch.volume or ONE), (len(batch),))
        return [
            Reaction(tuple(a), (*(x for x in b if not constant[x]), *(x for x in a if constant[x])), k)
            for a, b, k in zip(left, right, (constants / volume).tolist())
        ]

    constant = network.constant.tolist()
    found = chain.from_iterable(in_order(network.blocks, rows))
    return [one for one in found if one.k and sorted(one.reactants) != sorted(one.products)]


def _test_tube(network: Network, is_signal: Bools) -> Ref | None:
    """The compartment for the gates: one in which the signals' values mean the same amounts."""
    families = [one for one in network.of_kind(Kind.SPECIES) if is_signal[one.slots].any()]
    for family in families:
        first = families[0]
        for is_refused, reason in (
            (family.signed, "it is a variable, which may be negative"),
            (network.varies_in_size(family.compartment), "its compartment varies in size"),
            (
                network.volumes[family.offset] != network.volumes[first.offset],
                f"it is measured in another volume than `{first.name}`, and the strands share one test tube",
            ),
        ):
            if is_refused:
                raise CrnError(f"`{family.name}` cannot be a strand of DNA: {reason}", family.span or network.name)
    return families[0].compartment if families and not families[0].as_amount else None


def _side(slots: Slots, names: Sequence[str], joint: str) -> str:
    return joint.join(f"{count if count > 1 else ''}{names[slot]}" for slot, count in Counter(slots).items())


def _label(reaction: Reaction, words: Sequence[str]) -> str:
    return "_to_".join(_side(side, words, "_") or "none" for side in reaction[:2])


def _distinct(labels: Iterable[str]) -> list[str]:
    taken: dict[str, None] = {}
    for label in labels:
        while label in taken or not label:
            label += "_"
        taken[label] = None
    return list(taken)
