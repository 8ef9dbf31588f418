"""The `.crn` text of an imported model, which is printed from its syntax tree only when something asks for it."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from crnlang.diagnostics import Source
from crnlang.formats import infix
from crnlang.ir.family import member_name, parts_of
from crnlang.syntax import tree
from crnlang.syntax.words import quote, spell_name

_COMMENT_COLUMN = 60
_BRACKETS = {"array": "[]", "set": "{}", "tuple": "()"}


class Line(NamedTuple):
    """With no statement, it is a comment alone or a blank line."""

    statement: tree.Statement | None = None
    comment: str = ""


class Listing(Source):
    """The nodes of a statement all have one offset, which is the importer's number for it and no place in the text."""

    lines: Callable[[], Sequence[Line]]

    def __init__(self, path: str, lines: Callable[[], Sequence[Line]]) -> None:
        vars(self).update(path=path, lines=lines)

    @property
    def text(self) -> str:
        return self._printed[0]

    def extent(self, start: int, end: int) -> tuple[int, int]:
        """The statement's first line."""
        _, numbers, offsets = self._printed
        start = offsets[max(bisect_right(numbers, start) - 1, 0)]
        return start, self.line_end(start)

    @cached_property
    def _printed(self) -> tuple[str, list[int], list[int]]:
        """The text, the statements' numbers in ascending order, and where each starts."""
        texts, offsets, length = [], {}, 0
        for number, text in (one for line in self.lines() for one in _printed(*line)):
            if number is not None:
                offsets[number] = length
            texts.append(f"{text}\n")
            length += len(text) + 1
        numbers = sorted(offsets)
        return "".join(texts), numbers, [offsets[number] for number in numbers]


def literal(at: int, value: float) -> tree.Expression:
    """The tree that the parser makes of a number's text, in which only a positive number is a single token."""
    if math.isnan(value):
        return tree.Operation(at, at, "/", [tree.Number(at, at, 0.0), tree.Number(at, at, 0.0)])
    number = tree.Number(at, at, float(abs(value)))
    return tree.Operation(at, at, "neg", [number]) if value < 0 else number


def _printed(node: tree.Statement | None, comment: str) -> Iterable[tuple[int | None, str]]:
    """Each statement's offset and text."""
    if isinstance(node, tree.Reactions):
        return zip(node.offsets.tolist(), _rows(node))
    first, newline, rest = (_statement(node) if node else "").partition("\n")
    return [(node.start if node else None, _commented(first, comment) + newline + rest)]


def _commented(text: str, comment: str) -> str:
    if not (comment := " ".join(comment.split())):
        return text
    return f"{text:<{_COMMENT_COLUMN - 2}}  # {comment}" if text else f"# {comment}"


def _statement(node: tree.Statement) -> str:
    """Only the kinds of statements that importers make."""
    match node:
        case tree.Reaction():
            label = f"{'reverse ' * node.is_reverse}{_text(node.name)}:" if node.name else ""
            sides = (node.reactants, node.products, node.catalysts)
            left, right, by = ([_term(one) for one in side if isinstance(one, tree.Term)] for side in sides)
            return _reaction(label, left, right, by, *_law(node.reversible, node.rates))
        case tree.Declaration(keyword=keyword, name=name, compartment=home, value=value):
            sets = [clause.members for clause in node.clauses if isinstance(clause, tree.Binder)]
            place = f" in {_text(home)}{' as amount' * node.as_amount}" if home else ""
            return f"{keyword} {_indexed(name, sets)}{place}" + (f" = {_text(value)}" if value else "")
        case tree.StartValue(species=species, value=value):
            return f"{_text(species)} @{'constant' if node.constant else 'initial'} {_text(value)}"
        case tree.RateRule(species=species, value=value):
            return f"d/dt {_text(species)} = {_text(value)}"
        case tree.Function(name=name, parameters=parameters, body=body):
            return f"function {_text(name)}({_listed(parameters)}) = {_text(body)}"
        case tree.Units(settings=settings):
            return f"units {_settings(settings)}"
        case tree.Assignment(target=target, value=value):
            return _settings([(target, value)])
        case tree.Event():
            return " ".join(filter(None, _event(node)))
    raise TypeError(f"{node} cannot be printed")


def _rows(node: tree.Reactions) -> Iterator[str]:
    """No importer gives these names."""
    terms, laws = list(map(_term, node.terms)), [_law(*law) for law in node.laws]
    members = map(terms.__getitem__, node.members.tolist())
    for (left, right, by), law in zip(node.lengths.tolist(), node.law_of.tolist()):
        yield _reaction("", islice(members, left), islice(members, right), islice(members, by), *laws[law])


def _reaction(label: str, left: Iterable[str], right: Iterable[str], by: Iterable[str], arrow: str, rates: str) -> str:
    reactants, products, catalysts = map(" + ".join, (left, right, by))
    return " ".join(filter(None, (label, reactants, arrow, products, catalysts and f"by {catalysts}", rates)))


def _law(reversible: bool, rates: tree.Rates | None) -> tuple[str, str]:
    return "<=>" if reversible else "->", f"[{_settings((one.key, one.value) for one in rates.items)}]" if rates else ""


def _term(node: tree.Term) -> str:
    if node.count is None:
        return _text(node.species)
    count = _text(node.count)
    return f"{count if count.replace('.', '').isdecimal() else f'({count})'} {_text(node.species)}"


def _event(node: tree.Event) -> Iterator[str]:
    if node.name:
        yield f"{_text(node.name)}:"
    trigger, body = node.trigger, list(map(_statement, node.body))
    yield f"at {_text(trigger.first)}" if isinstance(trigger, tree.Schedule) else f"when {_text(trigger.value)}"
    if node.options:
        yield f"[{_settings(node.options)}]"
    yield "\n  ".join(["{", *body]) + "\n}" if len(body) > 1 else " ".join(["{", *body, "}"])


def _settings(settings: Iterable[tuple[tree.Name | None, tree.Expression]]) -> str:
    return ", ".join(f"{_text(name)} = {_text(value)}" if name else _text(value) for name, value in settings)


def _indexed(name: tree.Name, indices: Sequence[tree.Expression]) -> str:
    parts = parts_of(name.text, list(map(_text, indices)), name.path)
    return ".".join(member_name(spell_name(stem), own, comma=", ") for stem, own in parts)


def _listed(nodes: Iterable[tree.Expression]) -> str:
    return ", ".join(map(_text, nodes))


def _text(node: tree.Expression) -> str:
    return _phrase(node).text


def _phrase(node: tree.Expression) -> infix.Phrase:
    match node:
        case tree.Name():
            return infix.Phrase(_indexed(node, node.indices))
        case tree.Number():
            return infix.literal(node.value)
        case tree.String():
            return infix.Phrase(quote(node.text))
        case tree.Apply():
            return infix.Phrase(f"{_text(node.function)}({_listed(node.arguments)})")
        case tree.Operation(operator=".."):
            return infix.Phrase("..".join(map(_text, node.operands)), infix.COMPARISON)
        case tree.Operation(operator="array" | "set" | "tuple" as operator):
            return infix.Phrase(_listed(node.operands).join(_BRACKETS[operator]))
        case tree.Operation():
            return infix.combine(node.operator, list(map(_phrase, node.operands)))
    raise TypeError(f"{node} cannot be printed")
