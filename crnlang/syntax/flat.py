"""Parses a long generated file much faster than lark would token by token, to the same effect.

A line that is whole statements by itself is parsed by its shape. A long run of reactions is cut into columns, and only
its distinct terms and rates are parsed. lark then reads what is left, such as the heads of blocks.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import count, groupby
from typing import NamedTuple, TypeVar

import numpy as np

from crnlang.diagnostics import Source
from crnlang.syntax import parser, tree
from crnlang.syntax.shapes import Shapes
from crnlang.syntax.words import is_plain

LONG_FILE = 300  # lines
LONG_RUN = 100  # reactions

# Lines whose first `>` ends an arrow, and that neither open nor close a block
_REACTIONS = re.compile(r"(?m)^(?:[^\n>#;{}]*+(?<=[-=])>[^\n#;{}]*+(?:#.*+)?\n)++")
_FACTORS = r"[\w.]++(?: ?\* ?[\w.]++)*+"
_LONG_SUM = re.compile(rf"let \w+ = {_FACTORS}(?: \+ {_FACTORS}){{8,}}+")
_GOES_ON = re.compile(r",\s*(#|$)")
_NOTHING = ("", "0", "∅")
ARROW, BY, END = "\1", "\2", "\n"  # stand between the sides of reactions, as if they were terms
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
    places: dict[H, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, items), np.intp, len(items))
    return list(places), codes, np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1)).tolist()


class Sides:
    """The terms of many reactions, from texts among which ARROW, perhaps BY, and END follow each reaction's sides."""

    def __init__(self, texts: list[str]) -> None:
        written, codes, firsts = encoded(texts)
        distinct, merged, own = encoded([text if text == END else text.strip() for text in written])
        self._members = merged[codes]
        self._is_mark = np.array([text in (ARROW, BY, END) for text in distinct])
        marks = np.flatnonzero(self._is_mark[self._members])
        sides = np.array([{ARROW: 1, BY: 2}.get(text, 0) for text in distinct])[self._members[marks]]
        self._lasts = marks[sides == 0]
        # For each side as it is written: where it starts, and its place in a table of three for each row
        self._starts = np.append(0, marks[:-1] + 1)
        self._cells = np.append(0, (3 * np.cumsum(sides == 0) + sides)[:-1])
        self._written = marks - self._starts
        rows = np.searchsorted(self._lasts, np.array(firsts)[own]).tolist()
        self.firsts = [(row, text) for row, text in zip(rows, distinct) if text not in (ARROW, BY, END)]

    def reactions(
        self,
        offsets: np.ndarray,
        terms: Sequence[tree.Term | None],
        laws: list[tree.Law],
        law_of: np.ndarray,
        names: dict[int, tuple[tree.Name, bool]],
    ) -> tree.Reactions:
        """`terms` has one for each of `firsts`, or None where that stands for nothing, as `0` does."""
        is_term = np.zeros(len(self._is_mark), bool)
        is_term[~self._is_mark] = [term is not None for term in terms]
        is_kept = is_term[self._members]
        lengths = np.zeros((len(self._lasts), 3), np.intp)
        lengths.flat[self._cells] = np.add.reduceat(is_kept, self._starts, dtype=np.intp)
        members, start = (np.cumsum(is_term) - 1)[self._members[is_kept]], int(offsets[0])
        return tree.Reactions(
            start, start + 1, offsets, list(filter(None, terms)), members, lengths, laws, law_of, names
        )

    def are_well_formed(self, node: tree.Reactions) -> bool:
        """Whether each row has its sides in order, and nothing stands for `0` except alone, before any `by`."""
        kept, side = node.lengths.flat[self._cells], self._cells % 3
        is_in_order = (np.diff(self._cells) > 0).all() and np.count_nonzero(side == 1) == len(node.offsets)
        return bool(is_in_order and ((kept == self._written) | ((self._written == 1) & (side < 2))).all())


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
    goes_on, addends = False, dict[str, tree.Expression]()
    for line in text.removesuffix("\n").split("\n") if text else ():
        if goes_on:
            statements = None
        elif _LONG_SUM.fullmatch(line):
            statements = _long_sum(shapes, line, start, addends)
        else:
            statements = shapes.parse(line, start)
        goes_on = statements is None and bool(_GOES_ON.search(line))
        yield _Piece(start, start := start + len(line) + 1, statements)


def _long_sum(shapes: Shapes, line: str, start: int, known: dict[str, tree.Expression]) -> list[tree.Statement] | None:
    """A total over many species has a shape of its own, but shares its addends with others."""
    first, *addends = line.split(" + ")
    match shapes.parse(first, start):
        case [
            tree.Declaration(value=tree.Name() | tree.Number() | tree.Operation(operator="*") as value) as declaration
        ]:
            operands: list[tree.Expression] = [value]
        case _:
            return None
    start += len(first)
    for addend in addends:
        if addend not in known:
            match shapes.parse(f"x= {addend}", start):
                case [tree.Assignment(value=tree.Name() | tree.Number() | tree.Operation(operator="*") as parsed)]:
                    known[addend] = parsed
                case _:
                    return None
        operands.append(known[addend])
        start += len(addend) + len(" + ")
    declaration.value, declaration.end = tree.Operation(value.start, start, "+", operands), start
    return [declaration]


def _reactions(shapes: Shapes, text: str, start: int) -> tree.Reactions:
    """Each line holds an arrow. A piece of a line is parsed as a part of the simplest reaction that can hold it."""
    lines = text.split("\n")
    ends = start + np.cumsum(_lengths(lines) + 1) - 1
    offsets = ends - _lengths(list(map(str.lstrip, lines)))

    def place(row: int, piece: str) -> int:
        return int(ends[row]) - len(lines[row]) + lines[row].find(piece)

    def reaction(row: int, before: str, piece: str, after: str = "") -> tree.Reaction:
        match shapes.parse(before + piece + after, place(row, piece) - len(before)):
            case [tree.Reaction() as node]:
                return node
        raise _NotPlain

    def term(row: int, piece: str) -> tree.Term | None:
        if piece in _NOTHING:
            return None
        if is_plain(piece):
            return tree.Term(None, tree.Name(at := place(row, piece), at + len(piece), piece))
        match reaction(row, "x + ", piece, " ->").reactants:
            case [_, tree.Term(None | tree.Number()) as found] if piece[0] != "(":
                return found
        raise _NotPlain

    heads, written = list[str](), list[str]()
    for line in [line.partition("#")[0] for line in lines] if "#" in text else lines:
        head, bracket, rest = line.partition(" [")
        if not bracket and head.rstrip().endswith("]"):
            raise _NotPlain  # `A -> B[5]` may mean a rate
        heads.append(head)
        written.append(("<=>" if "<=>" in head else "->") + bracket + rest)
    names = {}
    for row, head in enumerate(heads) if ":" in text else ():
        if ":" in head:
            label, _, heads[row] = head.partition(":")
            if (named := reaction(row, "", label, ": ->")).name:
                names[row] = named.name, named.is_reverse
    marked = f"+{END}+".join(heads).replace("<=>", "->").replace("->", f"+{ARROW}+").replace(" by ", f"+{BY}+")
    sides = Sides([*marked.split("+"), END])
    distinct, law_of, rows = encoded(written)
    laws = []
    for law, row in zip(distinct, rows):
        arrow, bracket, rest = law.partition(" [")
        parsed = reaction(row, arrow, bracket + rest)
        laws.append(tree.Law(parsed.reversible, parsed.rates))
    node = sides.reactions(offsets, [term(*first) for first in sides.firsts], laws, law_of, names)
    if ARROW in text or BY in text or not sides.are_well_formed(node):
        raise _NotPlain
    return node


def _lengths(texts: list[str]) -> np.ndarray:
    return np.fromiter(map(len, texts), np.intp, len(texts))
