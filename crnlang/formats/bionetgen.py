"""BioNetGen's `.net` files, as statements of the language.

Species are S1, S2, ... as the file numbers them, and groups and functions are derived quantities. BioNetGen has already
put symmetry factors and volumes into rates such as `0.5*k`, so each rate is a rate constant as it stands.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from crnlang.diagnostics import CrnError, Source, Span
from crnlang.formats.listing import Line
from crnlang.formats.translation import Translation
from crnlang.ir.origin import Identity, Origin
from crnlang.syntax import flat, parser, tree
from crnlang.syntax.shapes import Shapes
from crnlang.syntax.words import spell_name

_LINE = 1 << 32  # a node's offset is its line's number times this, plus its place in the formula that it is parsed from
_NUMBERED = r"\d+\s+"
_NAME, _SPECIES = r"([A-Za-z_]\w*)", r"(\d+(?:,\d+)*)"
# The sections that are read, in the order of the text: what a line holds, and its pattern.
_SECTIONS = {
    "parameters": ("a name and a value", rf"(?:{_NUMBERED})?{_NAME}(?:\s*=\s*|\s+)(.+)"),
    "species": ("a number, a species and its amount", r"(\d+)\s+(\S+)\s+(.+)"),
    "groups": ("a number, a name and species such as `1,2*3`", rf"{_NUMBERED}{_NAME}(?:\s+([\d.*,\s]+))?"),
    "functions": ("a name such as `f()` and a formula", rf"(?:{_NUMBERED})?{_NAME}(?:\(\))?(?:\s*=\s*|\s+)(.+)"),
    "reactions": ("a number, reactants, products and a rate", rf"{_NUMBERED}{_SPECIES}\s+{_SPECIES}\s+(.+)"),
}
_PATTERNS = {name: re.compile(pattern, re.ASCII) for name, (_, pattern) in _SECTIONS.items()}
# What the network was generated from, which adds nothing to it.
_SKIPPED = ("molecule types", "observables", "compartments", "reaction rules", "energy patterns", "reactions_text")
_BOUNDARY = re.compile(r"\n[^\S\n]*(begin|end)(?![^\s#])([^#\n]*).*")
_SETTING = re.compile(r"(substanceUnits|setOption|version)\(")
_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_TOKEN = re.compile(rf"({_NUMBER.pattern})|([A-Za-z_]\w*)(\(\))?|(&&|\|\||[<>=!~]=|\S)", re.ASCII)
_OPERATORS = {
    **{one: one for one in ("+", "-", "*", "/", "^", "(", ")")},
    **{one: f" {one} " for one in ("<", "<=", ">", ">=", "==", "!=")},
    **{",": ", ", "&&": " and ", "||": " or ", "~=": " != "},
}
_RATE_LAWS = ("Sat", "Hill", "MM")
_CONSTANTS = {"_pi": "3.141592653589793", "_e": "2.718281828459045"}
# Built-in functions and rate laws that the language lacks. A prime keeps their names apart from the file's.
_HELPERS = {
    "if": "(condition, a, b) = a if condition else b",
    "log2": "(x) = log(x, 2)",
    "rint": "(x) = floor(x + 0.5)",
    "sign": "(x) = (x > 0) - (x < 0)",
    "Hill": "(V, K, n, S) = V * S^n / (K^n + S^n)",
    "Sat": "(k, K, S) = k * S / (K + S)",
    "free": "(K, S, E) = (S - K - E + sqrt((S - K - E)^2 + 4 * K * S)) / 2",
}


class _Lines(NamedTuple):
    """Those of a section that hold more than a comment, with their numbers, which count from 1."""

    numbers: list[int]
    texts: list[str]


def translate(source: Source) -> Translation:
    """The statements that a `.net` file stands for."""
    writer = _Writer(source)
    if not writer.species:
        raise CrnError("there are no species", source.path, "for a `.bngl` file, run BioNetGen's `generate_network`")
    lines = list(writer.lines())
    shown = {writer.species[number]: pattern.replace("$", "") for _, number, pattern, _ in writer.entries["species"]}
    origin = Origin(None, {name: Identity(name, pattern) for name, pattern in shown.items()})
    aliases = {pattern: name for name, pattern in shown.items() if pattern not in writer.declared}
    lines, again = writer.functions() + lines, partial(translate, source)
    return Translation(source.path, lines, lambda at: _place(source, at // _LINE), origin, aliases, again=again)


def _place(source: Source, number: int) -> Span | str:
    """What stands on this line, without its comment."""
    if not number:
        return source.path
    *_, rest = source.text.split("\n", number - 1)
    line = rest.partition("\n")[0].partition("#")[0]
    start = len(source.text) - len(rest)
    return Span(source, start + len(line) - len(line.lstrip()), start + len(line.rstrip()))


def _sections(source: Source) -> dict[str, _Lines]:
    sections = {name: _Lines([], []) for name in _SECTIONS}
    current, opened, number = None, 0, 0
    pieces = _BOUNDARY.split(f"\n{source.text}")
    for body, word, title in zip(pieces[::3], [*pieces[1::3], None], [*pieces[2::3], ""]):
        texts = body.split("\n")  # the first is the end of the line before
        numbers = [own for own, text in enumerate(texts, number) if text.lstrip()[:1] not in "#"]
        if current and current in sections:
            is_dense = len(numbers) == len(texts) - 1
            sections[current].numbers.extend(numbers)
            sections[current].texts.extend(texts[1:] if is_dense else [texts[own - number] for own in numbers])
        for own in numbers if current is None else ():
            if not _SETTING.match(texts[own - number].lstrip()):
                raise CrnError("expected `begin` and the name of a section", _place(source, own))
        number += len(texts)
        if current is not None and word != "end":
            hint = None if word else "is the file cut short?"
            raise CrnError(f"this section has no `end {current}`", _place(source, opened), hint)
        current, opened = " ".join(title.split()) if word == "begin" else None, number
        if current is not None and current not in _SECTIONS and current not in _SKIPPED:
            hint = "for a `.bngl` file, run BioNetGen's `generate_network`, and name the `.net` file"
            raise CrnError(f"a `.net` file has no section `{current}`", _place(source, number), hint)
    return sections


class _Writer:
    def __init__(self, source: Source) -> None:
        self.source, self.sections = source, _sections(source)
        self.entries = {name: self._entries(name) for name in _SECTIONS if name != "reactions"}
        self.params = {entry[1] for entry in self.entries["parameters"]}
        self.changing = {entry[1] for entry in (*self.entries["groups"], *self.entries["functions"])}
        self.declared = self.params | self.changing
        prefix, numbers = "S", [entry[1] for entry in self.entries["species"]]
        while any(prefix + number in self.declared for number in numbers):
            prefix += "_"
        self.species: dict[str, str] = {number: prefix + number for number in numbers}
        self.helpers: set[str] = set()
        self._shapes = Shapes()
        self._addends: dict[str, tree.Expression] = {}
        self._at = 0  # the offset of the line that is being read

    def lines(self) -> Iterator[Line]:
        writers = self._parameter, self._species, self._group, self._function
        try:
            for write, entries in zip(writers, self.entries.values()):
                for number, *fields in entries:
                    self._at = number * _LINE
                    yield write(*fields)  # type: ignore[operator]
            if self.sections["reactions"].texts:
                yield Line(self._reactions(*self.sections["reactions"]))
        except ValueError as error:
            raise CrnError(str(error), _place(self.source, self._at // _LINE)) from None

    def functions(self) -> list[Line]:
        """The helpers that the lines call."""
        text = "\n".join(f"function {name}'{_HELPERS[name]}" for name in sorted(self.helpers))
        return list(map(Line, parser.parse(Source("", text)))) if text else []

    def _matches(self, section: str) -> list[re.Match[str] | None]:
        return [_PATTERNS[section].fullmatch(text.partition("#")[0].strip()) for text in self.sections[section].texts]

    def _entries(self, section: str) -> list[tuple[Any, ...]]:
        """For each line, its number and its fields."""
        if not all(matches := self._matches(section)):
            raise self._fault(section)
        return [(number, *one.groups("")) for number, one in zip(self.sections[section].numbers, matches) if one]

    def _fault(self, section: str) -> CrnError:
        number = self.sections[section].numbers[self._matches(section).index(None)]
        return CrnError(f"expected {_SECTIONS[section][0]}", _place(self.source, number))

    def _declaration(self, keyword: str, name: str, value: tree.Expression, comment: str = "") -> Line:
        at = self._at
        return Line(tree.Declaration(at, at, keyword, tree.Name(at, at, name), [], None, False, value), comment)

    def _parameter(self, name: str, value: str) -> Line:
        return self._declaration("param", name, self._value(value))

    def _species(self, number: str, pattern: str, amount: str) -> Line:
        keyword = "constant" if "$" in pattern else "species"
        return self._declaration(keyword, self.species[number], self._value(amount), pattern)

    def _group(self, name: str, members: str) -> Line:
        at, addends = self._at, list(map(self._addend, filter(None, map(str.strip, members.split(",")))))
        total = tree.Operation(at, at, "+", addends) if len(addends) > 1 else (*addends, tree.Number(at, at, 0.0))[0]
        return self._declaration("let", name, total)

    def _addend(self, member: str) -> tree.Expression:
        """Groups share their nodes, since each may hold most species."""
        if (addend := self._addends.get(member)) is None:
            factor, times, number = member.rpartition("*")
            addend = tree.Name(self._at, self._at, self._named(number))
            addend = tree.Operation(self._at, self._at, "*", [self._value(factor), addend]) if times else addend
            self._addends[member] = addend
        return addend

    def _function(self, name: str, formula: str) -> Line:
        return self._declaration("let", name, self._value(formula))

    def _value(self, formula: str) -> tree.Expression:
        if _NUMBER.fullmatch(formula):
            return tree.Number(self._at, self._at, float(formula))
        return self._parsed(self._formula(formula)[0])

    def _parsed(self, text: str) -> tree.Expression:
        match self._shapes.parse(f"x = {text}", self._at):
            case [tree.Assignment(value=value)]:
                return value
        try:
            return parser.parse_value(Source("", text))
        except CrnError as error:
            raise ValueError(error.diagnostics[0].message) from None

    def _reactions(self, numbers: list[int], texts: list[str]) -> tree.Reactions:
        """In columns, since there may be a million."""
        written, tails = list[str](), list[str]()
        try:
            for text in texts:
                number, left, right, tail = text.split(None, 3)
                written += left, flat.ARROW, right, flat.END
                if not number.isdigit():
                    raise ValueError
                tails.append(tail)
        except ValueError:
            raise self._fault("reactions") from None
        if flat.ARROW in self.source.text or flat.BY in self.source.text:
            self._entries("reactions")  # which refuses them, unless they are in comments
        sides = flat.Sides(",".join(written).split(","))
        distinct, tail_of, _ = flat.encoded(tails)
        rates = [tail.partition("#")[0].strip() for tail in distinct]
        if not (all(text.isdigit() for _, text in sides.firsts) and all(rates)):
            raise self._fault("reactions")
        terms: list[tree.Term | None] = []
        for row, number in sides.firsts:
            at = self._at = numbers[row] * _LINE
            terms.append(None if number == "0" else tree.Term(None, tree.Name(at, at, self._named(number))))
        # Only a rate that is not a rate constant reads the reactants, and so differs from one reaction to the next.
        places = {rate: place for place, rate in enumerate(rates)}
        keys = np.array([places[rate] for rate in rates])[tail_of]
        for row in np.flatnonzero(np.array(list(map(self._may_vary, rates)))[tail_of]).tolist():
            keys[row] = len(rates) + row
        _, rows, law_of = np.unique(keys, return_index=True, return_inverse=True)
        laws = []
        for row in rows.tolist():
            at = self._at = numbers[row] * _LINE
            reactants = [self._named(one) for one in written[4 * row].split(",") if one != "0"]
            key, formula = self._law(rates[tail_of[row]], reactants)
            laws.append(tree.Law(False, tree.Rates(at, at, [tree.Rate(tree.Name(at, at, key), self._parsed(formula))])))
        return sides.reactions(np.array(numbers) * _LINE, terms, laws, law_of, {})

    def _may_vary(self, rate: str) -> bool:
        return any(name in self.changing or name in (*_RATE_LAWS, "time") for _, name, _, _ in _TOKEN.findall(rate))

    def _law(self, rate: str, reactants: list[str]) -> tuple[str, str]:
        """The kind of rate, and its formula in the language."""
        head, *arguments = rate.split()
        factor, times, kind = head.rpartition("*")
        if kind not in _RATE_LAWS or kind in self.declared:
            formula, changes = self._formula(rate)
            return ("rate", " * ".join([f"({formula})", *reactants])) if changes else ("k", formula)
        values = [self._formula(one)[0] for one in arguments]
        match kind, values, reactants:
            case ("Sat", [_, _], [substrate, *others]) | ("Hill", [_, _, _], [substrate, *others]):
                factors = [self._call(kind, *values, substrate), *others]
            case "MM", [_, constant], [substrate, enzyme]:
                factors = [self._call("Sat", *values, self._call("free", constant, substrate, enzyme)), enzyme]
            case _:
                raise ValueError(f"`{kind}` with these arguments and reactants is not supported")
        return "rate", f"{self._formula(factor)[0]}{times}{' * '.join(factors)}"

    def _call(self, helper: str, *arguments: str) -> str:
        self.helpers.add(helper)
        return f"{helper}'({', '.join(arguments)})"

    def _named(self, number: str) -> str:
        if number not in self.species:
            raise ValueError(f"there is no species {number}")
        return self.species[number]

    def _formula(self, formula: str) -> tuple[str, bool]:
        """The formula in the language, and whether its value changes during a run."""
        parts, changes = list[str](), False
        for number, name, _, operator in _TOKEN.findall(formula):
            if operator and operator not in _OPERATORS:
                raise ValueError(f"`{operator}` is not supported in a formula")
            if name in self.declared:
                name, changes = spell_name(name), changes or name in self.changing
            elif name in _HELPERS:
                self.helpers.add(name)
                name += "'"
            changes |= name == "time" and name not in self.params
            word = number or _CONSTANTS.get(name, name)
            parts.append(
                _OPERATORS[operator] if operator else f" {word}" if parts and parts[-1][-1].isalnum() else word
            )
        return "".join(parts), changes
