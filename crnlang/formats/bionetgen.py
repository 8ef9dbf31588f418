"""BioNetGen's `.net` files, as `.crn` text.

Species are S1, S2, ... as the file numbers them, and groups and functions are derived quantities. BioNetGen has already
put symmetry factors and volumes into rates such as `0.5*k`, so each rate is a rate constant as it stands.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from crnlang.diagnostics import CrnError, Source, Span
from crnlang.formats.repeats import Repeats
from crnlang.formats.translation import Translation, commented
from crnlang.ir.origin import Identity, Origin
from crnlang.syntax.parser import collector_paused
from crnlang.syntax.words import spell_name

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
_SETTING = re.compile(r"(substanceUnits|setOption|version)\(")
_TOKEN = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|([A-Za-z_]\w*)(\(\))?|(&&|\|\||[<>=!~]=|\S)", re.ASCII)
_OPERATORS = {
    **{one: one for one in ("+", "-", "*", "/", "^", "(", ")")},
    **{one: f" {one} " for one in ("<", "<=", ">", ">=", "==", "!=")},
    **{",": ", ", "&&": " and ", "||": " or ", "~=": " != "},
}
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


class _Entry(NamedTuple):
    fields: tuple[str, ...]
    place: Span


def translate(source: Source) -> Translation:
    with collector_paused():
        return _translation(source, _Writer(_sections(source)))


def _translation(source: Source, writer: _Writer) -> Translation:
    if not writer.species:
        raise CrnError("there are no species", source.path, "for a `.bngl` file, run BioNetGen's `generate_network`")
    lines = list(writer.lines())
    places = [source.path] * len(writer.helpers) + [place for _, place in lines]
    helpers = [f"function {name}'{_HELPERS[name]}" for name in sorted(writer.helpers)]
    text = "".join(f"{line}\n" for line in (*helpers, *(text for text, _ in lines)))
    shown = {writer.species[number]: pattern.replace("$", "") for (number, pattern, _), _ in writer.sections["species"]}
    origin = Origin(None, {name: Identity(name, pattern) for name, pattern in shown.items()})
    aliases = {pattern: name for name, pattern in shown.items() if pattern not in writer.declared}
    return Translation(
        source.path, text, places.__getitem__, origin, aliases, repeats=_repeats(writer, lines, len(text))
    )


def _repeats(writer: _Writer, lines: list[tuple[str, Span]], length: int) -> Repeats:
    """The reactions are the last lines of a text of this length."""
    reactions, repeats = writer.sections["reactions"], Repeats()
    texts = [text for text, _ in lines[len(lines) - len(reactions) :]]
    slots = {number: slot for slot, number in enumerate(writer.species)}
    start = length - sum(map(len, texts)) - len(texts)
    for ((left, right, _), _), text in zip(reactions, texts):
        end, rate = start + len(text) + 1, text[text.index("[") :]
        repeats.add(
            start, end, rate, *([slots[one] for one in side.split(",") if one != "0"] for side in (left, right))
        )
        start = end
    return repeats


def _sections(source: Source) -> dict[str, list[_Entry]]:
    sections: dict[str, list[_Entry]] = {name: [] for name in _SECTIONS}
    current, opened = None, None
    for match in re.finditer(r"(?m)^[^\S\n]*([^#\s][^#\n]*)", source.text):
        line, place = match[1].rstrip(), Span(source, *match.span(1))
        word, *rest = line.split()
        if word == "begin" and current is None:
            current, opened = " ".join(rest), place
            if current not in _SECTIONS and current not in _SKIPPED:
                hint = "for a `.bngl` file, run BioNetGen's `generate_network`, and name the `.net` file"
                raise CrnError(f"a `.net` file has no section `{current}`", place, hint)
        elif word == "end":
            current = None
        elif current in _SECTIONS:
            if not (entry := _PATTERNS[current].fullmatch(line)):
                raise CrnError(f"expected {_SECTIONS[current][0]}", place)
            sections[current].append(_Entry(entry.groups(""), place))
        elif current is None and not _SETTING.match(line):
            raise CrnError("expected `begin` and the name of a section", place)
    if current is not None:
        raise CrnError(f"this section has no `end {current}`", opened, "is the file cut short?")
    return sections


class _Writer:
    def __init__(self, sections: dict[str, list[_Entry]]) -> None:
        self.sections = sections
        self.params = {entry.fields[0] for entry in sections["parameters"]}
        self.changing = {entry.fields[0] for entry in (*sections["groups"], *sections["functions"])}
        self.declared = self.params | self.changing
        prefix, numbers = "S", [entry.fields[0] for entry in sections["species"]]
        while any(prefix + number in self.declared for number in numbers):
            prefix += "_"
        self.species = {number: prefix + number for number in numbers}
        self.helpers: set[str] = set()
        self._formula = cache(self._translated)  # a few rates serve thousands of reactions

    def lines(self) -> Iterator[tuple[str, Span]]:
        writers = self._parameter, self._species, self._group, self._function, self._reaction
        for write, entries in zip(writers, self.sections.values()):
            for fields, place in entries:
                try:
                    yield write(*fields), place  # type: ignore[operator]
                except ValueError as error:
                    raise CrnError(str(error), place) from None

    def _parameter(self, name: str, value: str) -> str:
        return f"param {spell_name(name)} = {self._formula(value)[0]}"

    def _species(self, number: str, pattern: str, amount: str) -> str:
        keyword = "constant" if "$" in pattern else "species"
        return commented(f"{keyword} {self.species[number]} = {self._formula(amount)[0]}", pattern)

    def _group(self, name: str, members: str) -> str:
        terms = (term.strip().rpartition("*") for term in members.split(",") if term.strip())
        total = " + ".join(f"{factor}{times}{self._named(number)}" for factor, times, number in terms)
        return f"let {spell_name(name)} = {total or 0}"

    def _function(self, name: str, formula: str) -> str:
        return f"let {spell_name(name)} = {self._formula(formula)[0]}"

    def _reaction(self, left: str, right: str, rate: str) -> str:
        reactants, products = ([self._named(one) for one in side.split(",") if one != "0"] for side in (left, right))
        return f"{' + '.join(reactants)} -> {' + '.join(products) or 0} [{self._law(rate, reactants)}]".lstrip()

    def _law(self, rate: str, reactants: list[str]) -> str:
        head, *arguments = rate.split()
        factor, times, kind = head.rpartition("*")
        if kind not in ("Sat", "Hill", "MM") or kind in self.declared:
            formula, changes = self._formula(rate)
            return f"rate = {' * '.join([f'({formula})', *reactants])}" if changes else f"k = {formula}"
        values = [self._formula(one)[0] for one in arguments]
        match kind, values, reactants:
            case ("Sat", [_, _], [substrate, *others]) | ("Hill", [_, _, _], [substrate, *others]):
                factors = [self._call(kind, *values, substrate), *others]
            case "MM", [_, constant], [substrate, enzyme]:
                factors = [self._call("Sat", *values, self._call("free", constant, substrate, enzyme)), enzyme]
            case _:
                raise ValueError(f"`{kind}` with these arguments and reactants is not supported")
        return f"rate = {self._formula(factor)[0]}{times}{' * '.join(factors)}"

    def _call(self, helper: str, *arguments: str) -> str:
        self.helpers.add(helper)
        return f"{helper}'({', '.join(arguments)})"

    def _named(self, number: str) -> str:
        if number not in self.species:
            raise ValueError(f"there is no species {number}")
        return self.species[number]

    def _translated(self, formula: str) -> tuple[str, bool]:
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
