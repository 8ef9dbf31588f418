"""Flat reactions in columns. Only the first of each pattern is compiled, and the others become more rows of it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple, TypeVar

import numpy as np

from crnlang.compiler import expressions, reactions
from crnlang.compiler.report import Report
from crnlang.compiler.scope import Scope
from crnlang.compiler.symbols import AlreadyReported
from crnlang.ir import Column, Expr, Ints, Kind, Ref, Term
from crnlang.ir.expr import map_columns, outline, stack
from crnlang.syntax import tree
from crnlang.syntax.flat import encoded

T = TypeVar("T")
R = TypeVar("R")


class Stack(NamedTuple):
    """One direction of reactions of one pattern."""

    first: tree.Reaction
    direction: reactions.Direction  # of the first
    terms: tuple[Term, ...]  # these and the rest have a row for each
    rate: Expr
    offsets: Ints
    names: Column


def stacks(scope: Scope, node: tree.Reactions, report: Report) -> Iterator[Stack]:
    """All the reactions, in the order of each pattern's first row."""
    symbols, place, faults = scope.symbols, scope.span(node), []

    def each(compile_one: Callable[[T], R], items: Iterable[T]) -> list[R]:
        compiled = []
        for item in items:
            faults.append(item)
            with report.attempt(place):
                symbols.expression_size = 0
                compiled.append(compile_one(item))
                faults.pop()
        return compiled

    terms = each(lambda term: reactions.term(scope, term), node.terms)
    laws = each(lambda law: reactions.rates(scope, *law), node.laws)
    if faults:
        raise AlreadyReported
    slots = np.array([species.slots for species, _ in terms], np.int32)
    term_kinds = _codes([(count.value, reactions.volume_key(scope, species)) for species, count in terms])
    law_kinds = _codes([tuple((outline(rate), mass_action) for rate, mass_action in law) for law in laws])
    names, name_kinds = np.zeros((2, len(node.offsets)), np.intp)
    for row, (name, is_reverse) in node.names.items():
        names[row] = expressions.reference(scope, name, symbols.reactions[name.text]).slots
        name_kinds[row] = 1 + is_reverse

    found, widths = [], node.lengths.sum(axis=1)
    starts = np.cumsum(widths) - widths
    for alike in _groups([*node.lengths.T, law_kinds[node.law_of], name_kinds]):
        members = node.members[starts[alike] + np.arange(widths[alike[0]])[:, None]]
        species = slots[members]
        # For each term, the first one of its reaction that has the same species
        twins = [(species[: place + 1] == column).argmax(axis=0) for place, column in enumerate(species)]
        for part in _groups([alike * 0, *twins, *term_kinds[members]]):
            found.append((alike[part], members[:, part[0]], species[:, part]))
    for rows, members, species in sorted(found, key=lambda one: one[0][0]):
        first = node.row(int(rows[0]), members.tolist())
        columns = dict(zip(species[:, 0].tolist(), species))
        for direction in reactions.directions(scope, first):
            own = tuple(replace(one, species=Ref(Kind.SPECIES, columns[one.species.slots])) for one in direction.terms)
            rate = _rate(laws, node.law_of[rows], direction.is_backward)
            offsets = node.offsets[rows] + direction.is_backward
            yield Stack(first, direction, own, rate, offsets, names[rows] if first.name else None)


def _rate(laws: Sequence[Sequence[tuple[Expr, bool]]], law_of: Ints, is_backward: bool) -> Expr:
    used, places = np.unique(law_of, return_inverse=True)
    return map_columns(stack([laws[law][is_backward][0] for law in used.tolist()]), itemgetter(places))


def _codes(keys: Sequence[Hashable]) -> Ints:
    return encoded(keys)[1]


def _groups(columns: Sequence[Ints]) -> list[Ints]:
    """The rows that agree in all these columns, each group in ascending order."""
    varying = [column for column in columns if column.min() < column.max()]
    if not varying:
        return [np.arange(len(columns[0]))]
    table = np.array(varying)
    table = table.astype(np.min_scalar_type(table.max()))  # small integers are sorted by radix
    order = np.lexsort(table)
    return np.split(order, 1 + np.flatnonzero(np.diff(table[:, order]).any(axis=0)))
