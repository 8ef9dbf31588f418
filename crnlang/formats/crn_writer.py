"""Flat `.crn` text: one line for each reaction, and no loops."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from crnlang.diagnostics import CrnError, warn
from crnlang.formats.identifiers import Identifiers
from crnlang.formats.infix import Infix, literal
from crnlang.formats.starts import start_formulas
from crnlang.ir import Column, Expr, Family, Ints, Kind, Label, Network, Number
from crnlang.ir.algebra import objects
from crnlang.ir.batches import Batch, in_order
from crnlang.ir.columns import flat
from crnlang.ir.expr import product
from crnlang.ir.family import Axis, show_number
from crnlang.ir.usage import exported_params
from crnlang.syntax.words import KEYWORDS, is_plain, quote, spell_name

_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


def crn(network: Network, plain: bool = False) -> Iterator[str]:
    """With `plain`, or where that loses nothing, the dialect of nuskell and crnsimulator: simple names and numbers."""
    if network.text is not None and not plain:
        return iter([network.text])
    obstacle = _not_plain(network)
    if plain and obstacle:
        raise CrnError(f"the plain dialect has no way to say {obstacle}", network.name)
    families = network.families.values()
    simple = all(one.kind is Kind.SPECIES and not one.index_set.axes and _is_plain_name(one.name) for one in families)
    if plain or (simple and not (obstacle or network.subnetworks or network.units)):
        return _plain(network)
    return _Writer(network).document()


def _is_plain_name(name: str) -> bool:
    return bool(_PLAIN_NAME.fullmatch(name)) and name not in KEYWORDS


def _not_plain(network: Network) -> str | None:
    if not all(block.mass_action for block in network.blocks):
        return "a whole rate law or a rate rule"
    if (network.volumes != 1).any() or any(family.signed for family in network.of_kind(Kind.SPECIES)):
        return "a compartment or a variable"
    counts = (count.value for block in network.blocks for term in block.terms for count in (term.left, term.right))
    return "a count that is not whole" if any(np.any(count % 1) for count in counts) else None


def _plain(network: Network) -> Iterator[str]:
    if derived := ", ".join(f"`{family.name}`" for family in network.of_kind(Kind.DERIVED)):
        message = f"the plain dialect has no derived quantities, so it leaves out {derived}"
        warn(message, network.name, stacklevel=2)
    if network.units:
        yield f"# {_units(network)}\n"
    names = Identifiers(network, KEYWORDS).tables[Kind.SPECIES]
    # Every species gets a line, which keeps their order.
    for name, value, constant in zip(names, network.x0.tolist(), network.constant.tolist()):
        yield f"{name} @{'constant' if constant else 'initial'} {show_number(abs(value))}\n"
    yield "\n"

    def lines(batch: Batch, numbers: Ints) -> list[str]:
        if not batch.left:
            return [f"{line}\n" for line in _idle(batch, names)]
        template = f"{_side(batch.left)} -> {_side(batch.right)}".strip() + f" [k = {{{len(batch.left)}}}]\n"
        k = network.value_of(batch.rate) * (network.value_of(batch.volume) if batch.volume else 1)
        constants = map(show_number, flat(k, (len(batch),)).tolist())
        return list(map(template.format, *names[batch.species.T].tolist(), constants))

    yield from map("".join, in_order(network.blocks, lines))


def _idle(batch: Batch, names: Column) -> list[str]:
    """Reactions whose counts are all 0 do nothing, but a reaction must name a species."""
    slots = flat(batch.column(batch.block.terms[0].species.slots), (len(batch),))
    return [f"{name} -> {name} [k = 0]" for name in names[slots]]


def _units(network: Network) -> str:
    return f"units {', '.join(f'{quantity} = {unit}' for quantity, unit in network.units.items())}"


def _side(counts: Sequence[float]) -> str:
    """A template whose fields are the batch's columns."""
    return " + ".join(f"{_count(count)}{{{j}}}" for j, count in enumerate(counts) if count)


def _count(count: float) -> str:
    """What stands before a species. A bare count has no exponent, so `1e+20` needs brackets."""
    text = show_number(count)
    return "" if count == 1 else f"({text}) " if "e" in text else f"{text} "


class _Writer:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.names = {
            kind: objects([name for one in network.of_kind(kind) for name in self._names(one)]) for kind in Kind
        }
        self.infix = Infix(self.names)
        self.params = exported_params(network)
        self.starts = objects([literal(value).text for value in network.x0.tolist()])
        for slots, formula in start_formulas(network, self.params):
            self.starts[slots] = self.infix.texts(formula, len(slots))

    def document(self) -> Iterator[str]:
        network = self.network
        if network.units:
            yield f"{_units(network)}\n"
        yield from map(self._param, self.params)
        for family in network.of_kind(Kind.SPECIES):
            yield from self._species(family)
        for family in network.of_kind(Kind.DERIVED):
            assert family.definition is not None
            for name, text in zip(
                self.names[Kind.DERIVED][family.slots], self.infix.texts(family.definition, family.size)
            ):
                yield f"let {name}{self._home(family)} = {text}\n"
        for nesting, blocks in groupby(network.blocks, key=lambda block: [name for name, _ in block.subnetworks]):
            yield "\n" + "".join(
                f"{'  ' * depth}subnetwork {spell_name(name)} {{\n" for depth, name in enumerate(nesting)
            )
            for page in in_order(blocks, self._lines):
                yield "".join(f"{'  ' * len(nesting)}{line}\n" for line in page)
            yield "".join(f"{'  ' * depth}}}\n" for depth in reversed(range(len(nesting))))

    def _names(self, family: Family) -> list[str]:
        # The members of a derived family each have a formula of their own, so each is declared alone.
        if family.kind is Kind.DERIVED or not family.index_set.shape:
            return [spell_name(name.replace("`", "'").replace("\n", " ")) for name in family.names()]
        return [f"{spell_name(family.name)}[{', '.join(indices)}]" for indices in self._indices(family)]

    def _indices(self, family: Family) -> Iterator[tuple[str, ...]]:
        axes = zip(family.index_set.axes, family.index_set.positions())
        return zip(*(objects(self._members(axis))[positions] for axis, positions in axes if not axis.is_blank))

    def _members(self, axis: Axis) -> list[str]:
        if not isinstance(axis.members, Label):
            return axis.texts
        return [text if is_plain(text) and text not in self.network.families else quote(text) for text in axis.texts]

    def _declared(self, family: Family) -> str:
        members = family.index_set
        if not members.shape:
            return spell_name(family.name)
        if members.cells is None:
            axes = members.shown_axes
            sets = [str(axis) if axis.is_range else f"{{{', '.join(self._members(axis))}}}" for axis in axes]
        else:
            sets = ["{" + ", ".join(f"({', '.join(indices)})" for indices in self._indices(family)) + "}"]
        return f"{spell_name(family.name)}[{', '.join(sets)}]"

    def _home(self, family: Family) -> str:
        home = "" if family.compartment is None else f" in {self.names[Kind.PARAM][family.compartment.slots]}"
        return home + " as amount" * family.as_amount

    def _param(self, family: Family) -> str:
        assert family.definition is not None
        members = family.index_set
        if members.shape:
            values = objects([literal(value).text for value in self.network.param_values[family.slots].tolist()])
            text = str(values.reshape(members.shape if members.cells is None else -1).tolist()).replace("'", "")
        else:
            text = self.infix.texts(family.definition, 1)[0]
        return f"{'compartment' if family.is_compartment else 'param'} {self._declared(family)} = {text}\n"

    def _species(self, family: Family) -> Iterator[str]:
        if not family.size:
            return
        values, constant = self.starts[family.slots], self.network.constant[family.slots]
        keyword = "variable" if family.signed else "constant" if constant.all() else "species"
        is_uniform = (values == values[0]).all() and constant.any() == (keyword == "constant")
        start = f" = {values[0]}" if is_uniform and values[0] != "0" else ""
        yield f"{keyword} {self._declared(family)}{self._home(family)}{start}\n"
        for name, value, held in zip(self.names[Kind.SPECIES][family.slots], values.tolist(), constant.tolist()):
            if not is_uniform and (value != "0" or (held and keyword != "constant")):
                yield f"{name} @{'constant' if held else 'initial'} {value}\n"

    def _lines(self, batch: Batch, numbers: Ints) -> list[str]:
        if not batch.left:
            return _idle(batch, self.names[Kind.SPECIES])
        rate = f"{{{len(batch.left)}}}"
        if batch.block.is_rule:
            template = f"d/dt {{0}} = {rate}"
        else:
            shared = [count if batch.changes and j in batch.catalysts else 0 for j, count in enumerate(batch.left)]
            left, right = (_side(np.subtract(side, shared).tolist()) for side in (batch.left, batch.right))
            parts = [left, "->", right, f"by {_side(shared)}" if any(shared) else ""]
            template = " ".join(filter(None, parts)) + f" [{'k' if batch.block.mass_action else 'rate'} = {rate}]"
        rates = self.infix.texts(self._rate_as_written(batch), len(batch))
        return list(map(template.format, *self.names[Kind.SPECIES][batch.species.T].tolist(), rates))

    def _rate_as_written(self, batch: Batch) -> Expr:
        """A rate is per volume of the first species written, which folding may have changed."""
        first = min((j for j, _ in batch.changes), key=lambda j: not batch.left[j], default=0)
        volume = self.network.value_of(batch.volume) if batch.volume else 1
        ratio = volume / self.network.volumes[batch.species[:, first]]
        return batch.rate if (ratio == 1).all() else product(Number(ratio), batch.rate)
