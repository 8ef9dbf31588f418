"""Flat `.crn` text: one line for each reaction, and no loops."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import numpy as np

from crnlang.diagnostics import CrnError, warn
from crnlang.formats.identifiers import Identifiers
from crnlang.formats.infix import Infix, literal
from crnlang.formats.starts import start_formulas
from crnlang.ir import Call, Column, Expr, Family, Ints, Kind, Label, Network, Number, Ref
from crnlang.ir.algebra import objects
from crnlang.ir.batches import Batch, batches, in_order
from crnlang.ir.columns import flat
from crnlang.ir.events import Listed, listed
from crnlang.ir.expr import ONE, is_constant, product
from crnlang.ir.family import Axis, member_name, parts_of, show_number
from crnlang.ir.usage import exported_params, follows_formula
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
    if plain or (simple and not (obstacle or network.subnetworks or network.units or network.reaction_names)):
        return _plain(network, keeps_all=not plain)
    return _Writer(network).document()


def _is_plain_name(name: str) -> bool:
    return bool(_PLAIN_NAME.fullmatch(name)) and name not in KEYWORDS


def _not_plain(network: Network) -> str | None:
    if network.events:
        return "an event"
    if any(family.is_compartment and family.kind is not Kind.PARAM for family in network.families.values()):
        return "a compartment whose size varies"
    if not all(block.mass_action for block in network.blocks):
        return "a whole rate law or a rate rule"
    if (network.volumes != 1).any() or any(family.signed for family in network.of_kind(Kind.SPECIES)):
        return "a compartment or a variable"
    counts = (count.value for block in network.blocks for term in block.terms for count in (term.left, term.right))
    return "a count that is not whole" if any(np.any(count % 1) for count in counts) else None


def _plain(network: Network, keeps_all: bool) -> Iterator[str]:
    if derived := ", ".join(f"`{family.name}`" for family in network.of_kind(Kind.DERIVED)):
        message = f"the plain dialect has no derived quantities, so it leaves out {derived}"
        warn(message, network.name, stacklevel=2)
    if network.units:
        yield f"# {_units(network)}\n"
    names = Identifiers(network, KEYWORDS).tables[Kind.SPECIES]
    # Every species gets a line, which keeps their order, but a constant that nothing uses would become a strand.
    kept = ~network.constant | keeps_all
    for batch in () if kept.all() else batches(network.blocks):
        kept[batch.species if batch.left else batch.column(batch.block.terms[0].species.slots)] = True
    for name, value, constant in zip(names[kept], network.x0[kept].tolist(), network.constant[kept].tolist()):
        yield f"{name} @{'constant' if constant else 'initial'} {_digits(value)}\n"
    yield "\n"

    def lines(batch: Batch, numbers: Ints) -> list[str]:
        if not batch.left:
            return [f"{line}\n" for line in _idle(batch, names)]
        template = (
            " -> ".join(_side(side, _digits) for side in (batch.left, batch.right)).strip()
            + f" [k = {{{len(batch.left)}}}]\n"
        )
        k = network.value_of(batch.rate) * (network.value_of(batch.volume) if batch.volume else 1)
        constants = map(_digits, flat(k, (len(batch),)).tolist())
        return list(map(template.format, *names[batch.species.T].tolist(), constants))

    yield from map("".join, in_order(network.blocks, lines))


def _digits(value: float) -> str:
    """A number that is not negative, with no exponent: nuskell reads neither `1e+21` nor `1.5e-7`."""
    text = show_number(abs(value))
    return np.format_float_positional(abs(value), trim="-") if "e" in text else text


def _idle(batch: Batch, names: Column) -> list[str]:
    """Reactions whose counts are all 0 do nothing, but a reaction must name a species."""
    slots = flat(batch.column(batch.block.terms[0].species.slots), (len(batch),))
    return [f"{name} -> {name} [k = 0]" for name in names[slots]]


def _units(network: Network) -> str:
    return f"units {', '.join(f'{quantity} = {unit}' for quantity, unit in network.units.items())}"


def _side(counts: Sequence[float], spell: Callable[[float], str] = show_number) -> str:
    """A template whose fields are the batch's columns."""
    return " + ".join(f"{_count(spell(count))}{{{j}}}" for j, count in enumerate(counts) if count)


def _count(text: str) -> str:
    """What stands before a species. A bare count has no exponent, so `1e+20` needs brackets."""
    return "" if text == "1" else f"({text}) " if "e" in text else f"{text} "


def _lone_name(name: str) -> str:
    return spell_name(name.replace("`", "'").replace("\n", " "))


def _spelt(family: Family, indices: Sequence[str]) -> str:
    parts = parts_of(family.name, indices, family.path)
    return ".".join(member_name(_lone_name(stem), list(filter(None, own)), comma=", ") for stem, own in parts)


def _has_one_head(family: Family) -> bool:
    """Whether one declaration can give the members. A set of tuples cannot reach across a dot."""
    members = family.index_set
    return members.cells is None or all(count in (0, len(members.shape)) for _, count in family.path)


def _event(event: Listed) -> str:
    words = [f"{_lone_name(event.name)}:"] if event.name else []
    words += [f"{word} {text}" for word, text in event.trigger.items()]
    if event.options:
        words.append(f"[{', '.join(f'{option} = {text}' for option, text in event.options.items())}]")
    body = "; ".join(f"{target} = {value}" for target, value in event.assignments)
    return " ".join([*words, f"{{ {body} }}\n" if body else "{}\n"])


class _Writer:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.names = {
            kind: objects([name for one in network.of_kind(kind) for name in self._names(one)]) for kind in Kind
        }
        self.infix = Infix(self.names)
        self.reactions = objects([name for one in network.reaction_names.values() for name in self._indexed(one)])
        self.params = exported_params(network)
        self.homes = np.zeros((network.n_species, 2), int)
        for family in network.of_kind(Kind.SPECIES):
            self.homes[family.slots] = _home_code(None if family.as_amount else family.compartment)
        self.starts = objects([literal(value).text for value in network.x0.tolist()])
        for slots, formula in start_formulas(network, self.params):
            self.starts[slots] = self.infix.texts(formula, len(slots))

    def document(self) -> Iterator[str]:
        network = self.network
        if network.units:
            yield f"{_units(network)}\n"
        for family in self.params:
            is_whole = _has_one_head(family) and not follows_formula(self.network, family)
            yield from [self._param(family)] if is_whole else self._formulas(family)
        for family in network.of_kind(Kind.SPECIES):
            yield from self._species(family)
        for family in network.of_kind(Kind.DERIVED):
            yield from self._formulas(family)
        for nesting, blocks in groupby(network.blocks, key=lambda block: [name for name, _ in block.subnetworks]):
            yield "\n" + "".join(
                f"{'  ' * depth}subnetwork {spell_name(name)} {{\n" for depth, name in enumerate(nesting)
            )
            for page in in_order(blocks, self._lines):
                yield "".join(f"{'  ' * len(nesting)}{line}\n" for line in page)
            yield "".join(f"{'  ' * depth}}}\n" for depth in reversed(range(len(nesting))))
        if network.events:
            yield "\n"
            yield from map(_event, listed(network.events, self.infix.texts))

    def _formulas(self, family: Family) -> Iterator[str]:
        assert family.definition is not None
        keyword = "compartment" if family.is_compartment else "let" if family.kind is Kind.DERIVED else "param"
        for name, text in zip(self.names[family.kind][family.slots], self.infix.texts(family.definition, family.size)):
            yield f"{keyword} {name}{self._home(family)} = {text}\n"

    def _names(self, family: Family) -> list[str]:
        # Members that each need a formula of their own are each declared alone.
        if follows_formula(self.network, family) or not _has_one_head(family):
            return list(map(_lone_name, family.names()))
        return self._indexed(family)

    def _indexed(self, family: Family) -> list[str]:
        return [_spelt(family, indices) for indices in (self._indices(family) if family.index_set.shape else [()])]

    def _indices(self, family: Family) -> Iterator[tuple[str, ...]]:
        axes = zip(family.index_set.axes, family.index_set.positions())
        return zip(*(objects(self._members(axis))[positions] for axis, positions in axes if not axis.is_blank))

    def _members(self, axis: Axis) -> list[str]:
        if not isinstance(axis.members, Label):
            return axis.texts
        return [text if is_plain(text) and text not in self.network.families else quote(text) for text in axis.texts]

    def _declared(self, family: Family) -> str:
        members = family.index_set
        if members.cells is None or not members.shape:
            axes = members.shown_axes
            return _spelt(
                family, [str(one) if one.is_range else f"{{{', '.join(self._members(one))}}}" for one in axes]
            )
        rows, count = list(self._indices(family)), len(members.shape)
        tuples = "{" + ", ".join(f"({', '.join(indices)})" for indices in rows) + "}"
        if any(size for _, size in family.path):  # the names say how many indices stand before the dot
            tuples = f"({', '.join(f'i{place}' for place in range(count))}) in {tuples}"
        return _spelt(family, [tuples] + [""] * (count - 1))

    def _home(self, family: Family) -> str:
        home = "" if family.compartment is None else f" in {self.infix.texts(family.compartment, 1)[0]}"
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
        if family.is_compartment:
            yield f"compartment {self._declared(family)} = {values[0]}\n"
            return
        if not _has_one_head(family):
            for name, value, held in zip(self.names[Kind.SPECIES][family.slots], values.tolist(), constant.tolist()):
                yield f"{'variable' if family.signed else 'species'} {name}{self._home(family)}\n"
                yield f"{name} @{'constant' if held else 'initial'} {value}\n"
            return
        is_uniform = (values == values[0]).all() and constant.any() == (keyword == "constant")
        start = f" = {values[0]}" if is_uniform and values[0] != "0" else ""
        yield f"{keyword} {self._declared(family)}{self._home(family)}{start}\n"
        for name, value, held in zip(self.names[Kind.SPECIES][family.slots], values.tolist(), constant.tolist()):
            if not is_uniform and (value != "0" or (held and keyword != "constant")):
                yield f"{name} @{'constant' if held else 'initial'} {value}\n"

    def _lines(self, batch: Batch, numbers: Ints) -> list[str]:
        lines, block = self._statements(batch), batch.block
        if block.names is None or not len(self.reactions):
            return lines
        names = self.reactions[flat(batch.column(block.names), (len(batch),))]
        return [f"{'reverse ' * block.is_reverse}{name}: {line}" for name, line in zip(names, lines)]

    def _statements(self, batch: Batch) -> list[str]:
        if not batch.left:
            return _idle(batch, self.names[Kind.SPECIES])
        rate, mass_action = self._rate_as_written(batch)
        field = f"{{{len(batch.left)}}}"
        if batch.block.is_rule:
            template = f"d/dt {{0}} = {field}"
        else:
            shared = [count if batch.changes and j in batch.catalysts else 0 for j, count in enumerate(batch.left)]
            left, right = (_side(np.subtract(side, shared).tolist()) for side in (batch.left, batch.right))
            parts = [left, "->", right, f"by {_side(shared)}" if any(shared) else ""]
            template = " ".join(filter(None, parts)) + f" [{'k' if mass_action else 'rate'} = {field}]"
        rates = self.infix.texts(rate, len(batch))
        return list(map(template.format, *self.names[Kind.SPECIES][batch.species.T].tolist(), rates))

    def _rate_as_written(self, batch: Batch) -> tuple[Expr, bool]:
        """A rate is per volume of the first species written, which folding may have changed."""
        first = min((j for j, _ in batch.changes), key=lambda j: not batch.left[j], default=0)
        homes, written = self.homes[batch.species[:, first]].T, _home_code(batch.volume)
        if (homes[0] == written[0]).all() and (homes[1] == written[1]).all():
            return batch.rate, batch.block.mass_action
        size: Expr = ONE
        for code, kind in enumerate(Kind):
            if (rows := homes[0] == code).any():
                size = Call("if", (Number(rows.astype(float)), Ref(kind, homes[1] * rows), size))
        if not (is_constant(size) and is_constant(batch.volume or ONE)):
            return Call("/", (batch.flux, size)), False
        return Call("/", (product(batch.rate, batch.volume or ONE), size)), batch.block.mass_action


def _home_code(compartment: Expr | None) -> tuple[int, Column]:
    """The compartment's kind, by number, and its slot."""
    return (list(Kind).index(compartment.kind), compartment.slots) if isinstance(compartment, Ref) else (-1, 0)
