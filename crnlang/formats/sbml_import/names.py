"""What each id is called in the language: itself, unless it only spells a name such as `theta[H1,H2]`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from crnlang.compiler.functions import BUILT_IN
from crnlang.formats.identifiers import SBML_RESERVED, plain_identifier
from crnlang.formats.listing import literal
from crnlang.formats.sbml_import.model import Quantity, SbmlModel
from crnlang.ir import Number
from crnlang.ir.family import Path, show_number
from crnlang.syntax import tree
from crnlang.syntax.words import NAME, is_plain

_MEMBER = re.compile(r"([^\[\]`\n]+)\[([^`\n]+)\]")
_PRIVATE = re.compile(rf"{NAME}(\[[^][`\n]+\])?(\.{NAME}(\[[^][`\n]+\])?)+")  # as in `stage[2].X`
_PART = re.compile(rf"({NAME})(?:\[([^]]+)\])?")
_NUMBERED = re.compile(r"[^\[]+\[(0|[1-9][0-9]{0,14})(,(0|[1-9][0-9]{0,14}))*\]")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?")


class Reference(NamedTuple):
    """The fields of a `tree.Name`. Nothing can be wrong with its indices, so their nodes need no place."""

    text: str
    indices: tuple[tree.Expression, ...] = ()
    path: Path = ()


class Group(NamedTuple):
    """Quantities that are declared together: a family, or one alone."""

    name: Reference  # without indices
    members: list[Quantity]
    sets: Sequence[tree.Expression] = ()  # that its indices run over
    shape: tuple[int, ...] = ()  # of the array that gives their values


class Names:
    def __init__(self, model: SbmlModel) -> None:
        self.model = model
        self.references: dict[str, Reference] = {}  # by id
        self.aliases: dict[str, str] = {}  # the names in the network of the ids that it does not keep
        self.taken = {*model.quantities, *model.functions}
        for id in model.functions:
            self.references[id] = Reference(self.new(id) if id in BUILT_IN or id == "time" else id)
        repeats = Counter(one.name for one in model.quantities.values())
        families: dict[Reference, list[tuple[Quantity, list[str]]]] = {}
        for one in model.quantities.values():
            name = self._name(one) if repeats[one.name] == 1 else one.id
            if "." in one.id or (name == "time" and model.reads_time):
                name = self.new(name.replace(".", "_"))
            if name != one.id:
                self.taken.add(name)
                self.aliases[one.id] = name
            self.references[one.id] = Reference(name)
            if "[" in name:
                stem, indices = _split(name)
                families.setdefault(stem, []).append((one, indices))
        stems = Counter(stem.text for stem in families)
        families = {
            stem: own for stem, own in families.items() if stems[stem.text] == 1 and self._is_family(stem.text, own)
        }
        self.taken.update(stem.text for stem in families)
        self.families = {members[0][0].id: self._family(stem, members) for stem, members in families.items()}
        self._members = {one.id for members in families.values() for one, _ in members}

    def of_reactions(self) -> dict[str, tuple[str, Reference]]:
        """By id, each reaction's name, whole and in parts. It is the id, unless we made that from the name."""
        fluxes = [one.flux for one in self.model.reactions if one.flux.identity.id]
        names: dict[str, tuple[str, Reference]] = {one.id: (one.id, Reference(one.id)) for one in fluxes}
        if self.model.document.author != "crnlang":
            return names
        repeats = Counter(text for one in fluxes for text in {one.id, one.name})
        for one in fluxes:
            if repeats[one.name] == 1 and self._is_made_from_name(one) and not re.search("[`\n]", one.name):
                stem, _, indices = one.name[:-1].partition("[")
                if _NUMBERED.fullmatch(one.name) and is_plain(stem):
                    names[one.id] = (
                        one.name,
                        Reference(stem, tuple(literal(0, float(text)) for text in indices.split(","))),
                    )
                else:
                    names[one.id] = one.name, Reference(one.name)
        return names

    def new(self, name: str) -> str:
        """A name like this one that nothing else has."""
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def groups(self, quantities: Sequence[Quantity]) -> list[Group]:
        firsts = (one for one in quantities if one.id in self.families or one.id not in self._members)
        return [self.families.get(one.id) or Group(self.references[one.id], [one]) for one in firsts]

    def _name(self, one: Quantity) -> str:
        """Its `name` attribute, if that is a name of the language and the id is what we would make of it."""
        if not one.name or one.name in self.taken:
            return one.id
        is_private = self.model.document.author == "crnlang" and _PRIVATE.fullmatch(one.name)
        is_name = is_private or is_plain(one.name) or _MEMBER.fullmatch(one.name)
        return one.name if is_name and self._is_made_from_name(one) else one.id

    def _is_made_from_name(self, one: Quantity) -> bool:
        stem = plain_identifier(one.name)
        clashed = stem in self.model.quantities or stem in SBML_RESERVED
        return bool(one.name) and (one.id == stem or bool(clashed and re.fullmatch(rf"{stem}_\d+", one.id)))

    def _is_family(self, stem: str, members: list[tuple[Quantity, list[str]]]) -> bool:
        """Otherwise each member is declared alone, under its whole name."""
        if stem in self.taken or (stem == "time" and self.model.reads_time):
            return False
        kinds = {(one.role, one.compartment, one.as_amount, len(indices)) for one, indices in members}
        # A declaration gives each part of a dotted name its own sets, so it cannot list tuples across them.
        rows = [indices for _, indices in members]
        if "." in stem and prod(len(set(column)) for column in zip(*rows)) != len(rows):
            return False
        constants = {one.id in self.model.params for one, _ in members}
        return len(kinds) == len(constants) == 1 and all(
            all(indices)
            and one.role in ("species", "parameter")
            and not one.rule
            and (one.id not in self.model.params or isinstance(one.start, Number))
            for one, indices in members
        )

    def _family(self, stem: Reference, members: list[tuple[Quantity, list[str]]]) -> Group:
        by_row = {tuple(indices): one for one, indices in members}
        rows = list(by_row)
        axes = [self._indices(column) for column in zip(*rows)]
        for row, one in by_row.items():
            self.references[one.id] = stem._replace(indices=tuple(axis[text] for axis, text in zip(axes, row)))
        shape = tuple(map(len, axes))
        if prod(shape) == len(rows):
            return Group(stem, [by_row[row] for row in product(*axes)], list(map(_set, axes)), shape)
        tuples: list[tree.Expression] = [
            tree.Operation(0, 0, "tuple", list(self.references[one.id].indices)) for one in by_row.values()
        ]
        return Group(stem, list(by_row.values()), [tree.Operation(0, 0, "set", tuples)], (len(rows),))

    def _indices(self, column: Sequence[str]) -> dict[str, tree.Expression]:
        """The values that one index takes, by their texts: numbers if all are, and otherwise labels."""
        texts = dict.fromkeys(column)
        if all(_NUMBER.fullmatch(text) and show_number(float(text) + 0.0) == text for text in texts):
            return {text: literal(0, float(text)) for text in texts}
        return {
            text: (tree.Name if is_plain(text) and text not in self.taken else tree.String)(0, 0, text)
            for text in texts
        }


def _split(name: str) -> tuple[Reference, list[str]]:
    """The family that a member's name belongs to, and the texts of its indices."""
    if not _PRIVATE.fullmatch(name):
        stem, _, indices = name[:-1].partition("[")
        return Reference(stem), indices.split(",")
    parts = [(stem, indices.split(",") if indices else []) for stem, indices in _PART.findall(name)]
    path = tuple((stem, len(indices)) for stem, indices in parts[:-1])
    return Reference(".".join(stem for stem, _ in parts), (), path), [one for _, indices in parts for one in indices]


def _set(axis: dict[str, tree.Expression]) -> tree.Expression:
    texts, members = list(axis), list(axis.values())
    if texts[0].removeprefix("-").isdecimal() and not isinstance(members[0], tree.String):
        first = int(texts[0])
        if texts == list(map(str, range(first, first + len(texts)))):
            return tree.Operation(0, 0, "..", [members[0], members[-1]])
    return tree.Operation(0, 0, "set", members)
