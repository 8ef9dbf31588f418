"""What each id is called in the language: itself, unless it only spells a name such as `theta[H1,H2]`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

from crnlang.compiler.functions import BUILT_IN
from crnlang.formats.identifiers import SBML_RESERVED, plain_identifier
from crnlang.formats.sbml_import.model import Model, Quantity
from crnlang.ir import Number
from crnlang.ir.family import show_number
from crnlang.syntax.words import is_plain, quote, spell_name

_MEMBER = re.compile(r"([^\[\]`\n]+)\[([^`\n]+)\]")
_NUMBERED = re.compile(r"[^\[]+\[(0|[1-9][0-9]{0,14})(,(0|[1-9][0-9]{0,14}))*\]")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?")


@dataclass(frozen=True)
class Group:
    """Quantities that are declared together: a family, or one alone."""

    declared: str
    members: list[Quantity]
    shape: tuple[int, ...] = ()  # of the array that gives their values


class Names:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.spelt: dict[str, str] = {}  # by id
        self.aliases: dict[str, str] = {}  # the names in the network of the ids that it does not keep
        self.taken = {*model.quantities, *model.functions}
        for id in model.functions:
            self.spelt[id] = spell_name(self.new(id) if id in BUILT_IN or id == "time" else id)
        repeats = Counter(one.name for one in model.quantities.values())
        families: dict[str, list[tuple[Quantity, list[str]]]] = {}
        for one in model.quantities.values():
            name = self._name(one) if repeats[one.name] == 1 else one.id
            if "." in one.id or (name == "time" and model.reads_time):
                name = self.new(name.replace(".", "_"))
            if name != one.id:
                self.taken.add(name)
                self.aliases[one.id] = name
            self.spelt[one.id] = spell_name(name)
            if member := _MEMBER.fullmatch(name):
                families.setdefault(member[1], []).append((one, member[2].split(",")))
        families = {stem: members for stem, members in families.items() if self._is_family(stem, members)}
        self.taken |= families.keys()
        self.families = {members[0][0].id: self._family(stem, members) for stem, members in families.items()}
        self._members = {one.id for members in families.values() for one, _ in members}

    def of_reactions(self) -> dict[str, tuple[str, str]]:
        """By id, each reaction's name and its spelling. It is the id, unless we made that from the name."""
        fluxes = [one.flux for one in self.model.reactions if one.flux.identity.id]
        repeats = Counter(text for one in fluxes for text in {one.id, one.name})
        names = {}
        for one in fluxes:
            is_ours = (
                self.model.document.author == "crnlang" and repeats[one.name] == 1 and self._is_made_from_name(one)
            )
            name = one.name if is_ours and not re.search("[`\n]", one.name) else one.id
            names[one.id] = (
                name,
                name if _NUMBERED.fullmatch(name) and is_plain(name.partition("[")[0]) else spell_name(name),
            )
        return names

    def new(self, name: str) -> str:
        """A name like this one that nothing else has."""
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def groups(self, quantities: Sequence[Quantity]) -> list[Group]:
        firsts = (one for one in quantities if one.id in self.families or one.id not in self._members)
        return [self.families.get(one.id) or Group(self.spelt[one.id], [one]) for one in firsts]

    def _name(self, one: Quantity) -> str:
        """Its `name` attribute, if that is a name of the language and the id is what we would make of it."""
        if one.name in self.taken or not (is_plain(one.name) or _MEMBER.fullmatch(one.name)):
            return one.id
        return one.name if self._is_made_from_name(one) else one.id

    def _is_made_from_name(self, one: Quantity) -> bool:
        stem = plain_identifier(one.name)
        clashed = stem in self.model.quantities or stem in SBML_RESERVED
        return bool(one.name) and (one.id == stem or bool(clashed and re.fullmatch(rf"{stem}_\d+", one.id)))

    def _is_family(self, stem: str, members: list[tuple[Quantity, list[str]]]) -> bool:
        """Otherwise each member is declared alone, under its whole name."""
        if stem in self.taken or (stem == "time" and self.model.reads_time):
            return False
        kinds = {(one.role, one.compartment, one.as_amount, len(indices)) for one, indices in members}
        constants = {one.id in self.model.params for one, _ in members}
        return len(kinds) == len(constants) == 1 and all(
            all(indices)
            and one.role in ("species", "parameter")
            and not one.rule
            and (one.id not in self.model.params or isinstance(one.start, Number))
            for one, indices in members
        )

    def _family(self, stem: str, members: list[tuple[Quantity, list[str]]]) -> Group:
        columns = [self._indices(column) for column in zip(*(indices for _, indices in members))]
        rows = list(zip(*columns))
        for (one, _), row in zip(members, rows):
            self.spelt[one.id] = f"{spell_name(stem)}[{', '.join(row)}]"
        axes = [list(dict.fromkeys(column)) for column in columns]
        shape = tuple(map(len, axes))
        by_row = dict(zip(rows, (one for one, _ in members)))
        if prod(shape) == len(rows):
            rows, sets = list(product(*axes)), ", ".join(map(_set, axes))
        else:
            shape, sets = (len(rows),), "{" + ", ".join(f"({', '.join(row)})" for row in rows) + "}"
        return Group(f"{spell_name(stem)}[{sets}]", [by_row[row] for row in rows], shape)

    def _indices(self, texts: Sequence[str]) -> Sequence[str]:
        if all(_NUMBER.fullmatch(text) and show_number(float(text) + 0.0) == text for text in texts):
            return texts
        return [text if is_plain(text) and text not in self.taken else quote(text) for text in texts]


def _set(members: list[str]) -> str:
    if members[0].removeprefix("-").isdecimal():
        first = int(members[0])
        if members == list(map(str, range(first, first + len(members)))):
            return f"{members[0]}..{members[-1]}"
    return f"{{{', '.join(members)}}}"
