"""Parses a long generated file much faster than lark would token by token, to the same effect.

A line that is whole statements by itself is parsed by its shape. A long run of reactions is cut into columns, and only
its distinct terms and rates are parsed. lark then reads what is left, such as the heads of blocks.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate, groupby, repeat
from typing import NamedTuple, TypeVar

import numpy as np

from crnlang.diagnostics import Source
from crnlang.syntax import parser, tree
from crnlang.syntax.shapes import Shapes

LONG_FILE = 300  # lines
LONG_RUN = 100  # reactions or addends

_REACTIONS = re.compile(r"""(?m)^(?:[^\n>#`";{}]*+(?<=[-=])>[^\n#`";{}]*+(?:#.*+)?\n)++""")
_FACTORS = r"[\w.]++(?: ?\* ?[\w.]++)*+"
_LONG_SUM = re.compile(rf"let \w+ = {_FACTORS}(?: \+ {_FACTORS}){{{LONG_RUN},}}+")
_GOES_ON = re.compile(r",\s*(#|$)")
_NOTHING = ("", "0", "∅")
_STAND_IN = "->"  # the shortest statement

H = TypeVar("H", bound=Hashable)


class _Piece(NamedTuple):
    """One or more whole lines. They have no statements if they are left to lark."""

    start: int
    end: int
    statements: list[tree.Statement] | None


class _NotPlain(Exception):
    """The text is at fault, or is not what it looked like. Plain parsing will tell."""


def parse(source: Source) -> list[tree.Statement]:
    """As `parser.parse`, for the compiler alone, since the tree may hold `Reactions`."""
    if source.text.count("\n") >= LONG_FILE:
        try:
            with parser.collector_paused():
                return _parse(source.text)
        except (_NotPlain, RecursionError):
            pass
    return parser.parse(source)


def encoded(items: Sequence[H]) -> tuple[list[H], np.ndarray, list[int]]:
    """The distinct items, each item's place among those, and the place at which each of those first occurs."""
    places = {item: place for place, item in enumerate(dict.fromkeys(items))}
    codes = np.fromiter(map(places.__getitem__, items), np.intp, len(items))
    return list(places), codes, np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1)).tolist()


def split_sides(sides: Sequence[Sequence[str]], plus: str) -> tuple[list[str], np.ndarray]:
    """From a column of texts for each side: all the terms, reaction by reaction, and how many each side has."""
    texts: list[str] = [""] * (len(sides) * len(sides[0]))
    for place, side in enumerate(sides):
        texts[place :: len(sides)] = side
    lengths = np.fromiter(map(str.count, texts, repeat(plus)), np.intp, len(texts)) + 1
    return plus.join(texts).split(plus), lengths.reshape(-1, len(sides))


def _parse(text: str) -> list[tree.Statement]:
    rest, runs = [], {}
    for is_parsed, group in groupby(_pieces(text), key=lambda piece: piece.statements is not None):
        pieces = list(group)
        start, end = pieces[0].start, pieces[-1].end
        if is_parsed and (statements := [node for piece in pieces for node in piece.statements or ()]):
            runs[start] = statements
            rest.append(_STAND_IN.ljust(end - start - 1, "#") + "\n")
        else:
            rest.append(text[start:end])
    if (outer := parser.parse_alone("".join(rest))) is None:
        raise _NotPlain
    _fill(outer, runs, is_flat=True)
    if runs:
        raise _NotPlain
    return outer


def _fill(body: list[tree.Statement], runs: dict[int, list[tree.Statement]], is_flat: bool) -> None:
    """Puts each run of statements in the place of its stand-in, and takes it out of `runs`."""
    filled = []
    for node in body:
        if isinstance(node, tree.Reaction) and node.start in runs:
            filled += (run := runs.pop(node.start))
            if not is_flat and any(isinstance(one, tree.Reactions) for one in run):
                raise _NotPlain
            continue
        filled.append(node)
        for inner in (node.body, node.otherwise) if isinstance(node, tree.Conditional) else (tree.body_of(node),):
            _fill(inner, runs, is_flat and isinstance(node, tree.Subnetwork))
    body[:] = filled


def _pieces(text: str) -> Iterator[_Piece]:
    shapes, done = Shapes(), 0
    for run in _REACTIONS.finditer(text):
        if run[0].count("\n") >= LONG_RUN:
            try:
                reactions = _reactions(shapes, run[0][:-1], run.start())
            except _NotPlain:
                continue
            yield from _lines(shapes, text[done : run.start()], done)
            yield _Piece(*run.span(), [reactions])
            done = run.end()
    yield from _lines(shapes, text[done:], done)


def _lines(shapes: Shapes, text: str, start: int) -> Iterator[_Piece]:
    goes_on = False
    for line in text.removesuffix("\n").split("\n") if text else ():
        if goes_on:
            statements = None
        elif len(line) > LONG_RUN and _LONG_SUM.fullmatch(line):
            statements = _long_sum(shapes, line, start)
        else:
            statements = shapes.parse(line, start)
        goes_on = statements is None and bool(_GOES_ON.search(line))
        yield _Piece(start, start := start + len(line) + 1, statements)


def _long_sum(shapes: Shapes, line: str, start: int) -> list[tree.Statement] | None:
    """A total over thousands of species has a shape of its own, but its addends have few."""
    first, *addends = line.split(" + ")
    match shapes.parse(first, start):
        case [tree.Declaration(value=tree.Node() as value) as declaration]:
            operands = [value]
        case _:
            return None
    start += len(first)
    for addend in addends:
        if not (statements := shapes.parse(f"x= {addend}", start)) or not isinstance(statements[0], tree.Assignment):
            return None
        operands.append(statements[0].value)
        start += len(addend) + len(" + ")
    if any(isinstance(one, tree.Operation) and one.operator != "*" for one in operands):
        return None
    declaration.value, declaration.end = tree.Operation(value.start, start, "+", operands), start
    return [declaration]


def _reactions(shapes: Shapes, text: str, start: int) -> tree.Reactions:
    """Each line holds an arrow. A piece of a line is parsed as a part of the simplest reaction that can hold it."""
    lines = text.replace("<=>", "-> ").split("\n")
    starts = list(accumulate(map((1).__add__, map(len, lines)), initial=start))

    def reaction(row: int, before: str, piece: str, after: str = "") -> tree.Reaction:
        match shapes.parse(before + piece + after, starts[row] + lines[row].find(piece) - len(before)):
            case [tree.Reaction() as node]:
                return node
        raise _NotPlain

    def term(row: int, piece: str) -> tree.Term:
        match reaction(row, "x + ", piece, " ->").reactants:
            case [_, tree.Term(None | tree.Number()) as found] if piece[0] != "(":
                return found
        raise _NotPlain

    lefts, arrows, rights = _partitioned(_partitioned(lines, "#")[0] if "#" in text else lines, "->")
    rights, brackets, rates = _partitioned(rights, " [")
    if not all(arrows) or any(not bracket and "]" in right for right, bracket in zip(rights, brackets)):
        raise _NotPlain  # `A -> B[5]` may mean a rate
    names = {}
    if ":" in text:
        labels, colons, lefts = zip(*map(str.rpartition, lefts, repeat(":")))
        named = {row: reaction(row, "", labels[row], ": ->") for row, colon in enumerate(colons) if colon}
        names = {row: (node.name, node.is_reverse) for row, node in named.items() if node.name}
    sides, has_catalysts = [lefts, rights], np.zeros(len(lines), bool)
    if " by " in text:
        rights, words, catalysts = _partitioned(rights, " by ")
        sides, has_catalysts = [lefts, rights, catalysts], np.array(list(map(bool, words)))
    written, lengths = split_sides(sides, "+")
    texts, members, firsts = encoded(list(map(str.strip, written)))
    rows = np.searchsorted(np.cumsum(lengths.sum(axis=1)), firsts, "right").tolist()
    terms = [None if piece in _NOTHING else term(row, piece) for piece, row in zip(texts, rows)]

    reversible = ["<=>" in line.partition("#")[0] for line in text.split("\n")] if "<=>" in text else repeat(False)
    laws, law_of, rows = encoded(list(zip(reversible, brackets, map(str.rstrip, rates))))
    parsed = [
        tree.Law(is_reversible, reaction(row, "->", bracket + rate).rates if bracket else None)
        for (is_reversible, bracket, rate), row in zip(laws, rows)
    ]
    offsets = np.array(starts[1:]) - np.fromiter(map(len, map(str.lstrip, lines)), np.intp, len(lines)) - 1
    node = in_columns(offsets, terms, members, lengths, parsed, law_of, names)
    kept = node.lengths[:, : len(sides)]
    if np.any((kept < lengths) & (lengths > 1)) or np.any(has_catalysts & (node.lengths[:, 2] == 0)):
        raise _NotPlain
    return node


def _partitioned(texts: Sequence[str], separator: str) -> tuple[Sequence[str], ...]:
    return tuple(zip(*map(str.partition, texts, repeat(separator))))


def in_columns(
    offsets: np.ndarray,
    terms: Sequence[tree.Term | None],
    members: np.ndarray,
    lengths: np.ndarray,
    laws: list[tree.Law],
    law_of: np.ndarray,
    names: dict[int, tuple[tree.Name, bool]],
) -> tree.Reactions:
    """The node, without the terms that are None, which stand for nothing as `0` does. `lengths` may lack catalysts."""
    is_term = np.array([term is not None for term in terms])
    is_kept, kept = is_term[members], np.zeros((len(lengths), 3), np.intp)
    firsts = np.cumsum(lengths) - lengths.ravel()
    kept[:, : lengths.shape[1]] = np.add.reduceat(is_kept, firsts, dtype=np.intp).reshape(lengths.shape)
    members = (np.cumsum(is_term) - 1)[members[is_kept]]
    start = int(offsets[0])
    return tree.Reactions(start, start + 1, offsets, list(filter(None, terms)), members, kept, laws, law_of, names)
