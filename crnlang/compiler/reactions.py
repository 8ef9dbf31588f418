"""One reaction statement, for all the rows of its scope: its terms and its rate."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from crnlang.compiler import arrays, expressions, hints, lists
from crnlang.compiler.scope import Scope
from crnlang.diagnostics import suggest
from crnlang.ir import Column, Expr, Family, Kind, Number, Ref, Sum, Term
from crnlang.ir.columns import all_hold, first_row, varies
from crnlang.ir.expr import ONE, ZERO, map_columns
from crnlang.ir.family import show_number
from crnlang.syntax import tree
from crnlang.syntax.words import spell_name

_FORWARD, _BACKWARD = ("kf", "fw"), ("kr", "bw", "rv")
_KEYS = ("k", "rate", *_FORWARD, *_BACKWARD)

Side = list[tuple[Ref, Number]]


class Direction(NamedTuple):
    scope: Scope  # some or all of the statement's rows
    terms: tuple[Term, ...]
    rate: Expr
    mass_action: bool
    is_backward: bool = False


class _List(NamedTuple):
    species: Sum
    counts: Expr
    place: int  # of the column that says which list each row reads


def directions(scope: Scope, node: tree.Reaction) -> Iterator[Direction]:
    """The forward reactions and any reverse ones. Rows whose lists differ in length come separately."""
    sides, listed = (node.reactants, node.products, node.catalysts), {}
    for one in [one for side in sides for one in side if isinstance(one, tree.Listed) and _given(scope, one) is None]:
        listed[id(one)] = found = _list(scope, one)
        scope = scope.holding(Number(found.species.slots)).but(clauses=())
    for part in _by_length(scope, node, list(listed.values())) if listed else (scope,):
        left, right, catalysts = [_side(part, side, listed) for side in sides]
        if not left and not right:
            hint = "its lists are empty; leave it out with `if`" if listed else None
            raise part.error_at(np.True_, node, "this reaction has neither reactants nor products", hint)
        for backward, (rate, mass_action) in enumerate(rates(part, node.reversible, node.rates)):
            yield Direction(part, _terms(left + catalysts, right + catalysts), rate, mass_action, bool(backward))
            left, right = right, left


def _given(scope: Scope, node: tree.Listed) -> list[tuple[Scope, tree.Name]] | None:
    """The species in `sum(x)`, if x is an argument that names them one by one: `[a, b]`, or just `a`."""
    home, given = scope.unwrapped(node.term.species)
    if node.clauses or node.term.count or given is node.term.species:
        return None
    if isinstance(given, tree.Operation) and given.operator == "array":
        for item in (item for item in given.operands if not isinstance(item, tree.Name)):
            raise home.error(item, "expected a species")
        return [(home, item) for item in given.operands if isinstance(item, tree.Name)]
    return None if arrays.shape(scope, node.term.species) else [(scope, node.term.species)]


def _list(scope: Scope, node: tree.Listed) -> _List:
    term = node.term
    if node.clauses:
        inner, found = lists.looped(scope, node, node.clauses)
        counts = lists.holding(found, inner, _count(inner, term.count)).term if term.count else ONE
        return _List(lists.holding(found, inner, species(inner, term.species)), counts, len(scope.columns))
    if term.count:
        raise scope.error(term.count, "a count needs a loop", "write `sum(2 X[i] for i in 1..N)`")
    _family(scope, term.species)
    return _List(lists.whole(scope, term.species, "sum"), ONE, len(scope.columns))


def _by_length(scope: Scope, node: tree.Reaction, listed: list[_List]) -> Iterator[Scope]:
    pattern: Column = 0
    for one in listed:
        sizes = lists.lengths(one.species)[one.species.slots]
        expressions.grow(scope, node, longest := int(np.max(sizes)))
        pattern = np.unique(pattern * (longest + 1) + sizes, return_inverse=True)[1]
    return (scope.where(pattern == code, node) for code in range(np.max(pattern) + 1))


def with_index_as_rate(node: tree.Reaction) -> tree.Reaction | None:
    """`A -> B[5]` as nuskell reads it, which is `A -> B [5]`, if it can be read so."""
    if node.rates or node.catalysts or not node.products:
        return None
    if isinstance(node.products[-1], tree.Listed):
        return None
    count, last = node.products[-1].count, node.products[-1].species
    if (
        last.path
        or len(last.indices) != 1 + node.reversible
        or not all(isinstance(one, tree.Number) for one in last.indices)
    ):
        return None
    name = tree.Name(last.start, last.start + len(last.text), last.text)
    spaced = tree.Rates(name.end, last.end, [tree.Rate(None, one) for one in last.indices])
    return replace(node, products=[*node.products[:-1], tree.Term(count, name)], rates=spaced)


def species(scope: Scope, node: tree.Name, or_compartment: bool = False) -> Ref:
    """The species that a name stands for, row by row."""
    key = None if scope.shape or scope.names else _flat_key(node)
    if key and (known := scope.symbols.flat_refs.get(key)):
        return known
    node, family = _family(scope, node, or_compartment)
    ref = expressions.reference(scope, node, family)
    if key and not family.is_compartment:
        scope.symbols.flat_refs[key] = ref
    return ref


def _flat_key(node: tree.Name) -> object:
    """A key for a name whose indices are single tokens, and otherwise None."""
    if not (node.indices or node.path):
        return node.text
    key: list[object] = [node.text, node.path]
    for index in node.indices:
        if isinstance(index, tree.Number):
            key.append(index.value)
        elif isinstance(index, tree.String) or (isinstance(index, tree.Name) and not index.indices):
            key += type(index), index.text
        else:
            return None
    return tuple(key)


def _family(scope: Scope, written: tree.Name, or_compartment: bool = False) -> tuple[tree.Name, Family]:
    symbols, (node, meaning) = scope.symbols, scope.resolve(written)
    family = symbols.get(node.text, scope.span(node)) if meaning is None else None
    if isinstance(family, Family) and family.kind is Kind.SPECIES and (or_compartment or not family.is_compartment):
        return node, family
    given = hints.given_as(scope, written, "a species")
    if isinstance(meaning, int):
        hint: str | None = given or f"index a family: `X[{node.text}]`"
        raise scope.error(node, f"`{node.text}` is a loop variable, not a species", hint)
    if given and arrays.is_array(*scope.unwrapped(tree.Name(node.start, node.end, written.text))):
        given += f"; a list is used whole, as `sum({written.text})`, and only a family takes an index"
    elif given:
        given += "; for a fixed value, declare `constant name = ...` and pass that"
    if meaning is not None:
        raise scope.error(node, f"`{node.text}` is a value, not a species", given)
    if family is not None:
        keyword = "derived quantity" if symbols.keyword(node.text) == "let" else symbols.keyword(node.text)
        raise scope.error(node, f"`{node.text}` is a {keyword}, not a species", given)
    others = [name for name, one in symbols.families.items() if one.kind is Kind.SPECIES]
    if scope.instance and node is written:
        declare = f"declare `species {spell_name(node.text)}` in the module to keep it private, or make it an argument"
        hint = suggest(node.text, [*scope.names, *(name for name in others if "." not in name)])
        raise scope.error(node, f"unknown species `{node.text}`", f"{hint} Otherwise, {declare}" if hint else declare)
    hint = hints.unknown(scope, node) or suggest(node.text, others)
    if node.indices and not (hint and any(symbols.families[name].index_set.axes for name in others)):
        raise expressions.not_a_family(scope, node)
    declare = f"once one species is declared, all must be: add `species {spell_name(node.text)}`"
    raise scope.error(node, f"unknown species `{node.text}`", hint or declare)


def term(scope: Scope, node: tree.Term) -> tuple[Ref, Number]:
    """The species and its count."""
    return species(scope, node.species), _count(scope, node.count) if node.count else ONE


def volume(scope: Scope, species: Ref) -> Ref | None:
    """The compartment that a rate is per volume of, if this is the first species that the reaction changes."""
    home = scope.symbols.families[species.family]
    return None if home.as_amount else home.compartment


def volume_key(scope: Scope, species: Ref) -> object:
    """A key that is equal for species with the same `volume`."""
    return (home.kind, home.slots) if (home := volume(scope, species)) else None


def _side(scope: Scope, terms: tree.Side, listed: dict[int, _List]) -> Side:
    side: list[tuple[Any, Any]] = []
    for node in terms:
        if isinstance(node, tree.Term):
            side.append(term(scope, node))
            continue
        if id(node) not in listed:
            side += [(species(*one), ONE) for one in _given(scope, node) or ()]
            continue
        found, counts, place = listed[id(node)]
        which, items = scope.columns[place].value, list(map(lists.unwritten, (found.term, counts)))
        firsts = lists.starts(found)[which]
        for step in range(np.max(lists.lengths(found)[which])):
            ref, count = (map_columns(item, itemgetter(firsts + step)) for item in items)
            side.append((ref, count))
    return side


def _count(scope: Scope, node: tree.Expression) -> Number:
    count = expressions.known_number(scope, node, "a count")
    is_good = (count.value >= 0) & (count.value < math.inf)
    if not all_hold(is_good) and (failing := scope.failing(np.logical_not(is_good))) is not None:
        value = show_number(first_row(failing)(count.value))
        raise scope.error_at(failing, node, f"a count must be finite and not negative, but this is {value}")
    return count


def _terms(left: Side, right: Side) -> tuple[Term, ...]:
    """Each species once, with catalysts last, so that `X + C -> Y + C` and `X -> Y by C` come out the same."""
    terms: dict[object, Term] = {}
    for ref, on_left, on_right in [(ref, n, ZERO) for ref, n in left] + [(ref, ZERO, n) for ref, n in right]:
        key = (ref.family, ref.slots.shape, ref.slots.tobytes()) if varies(ref.slots) else ref.slots
        if term := terms.get(key):
            ref, on_left, on_right = term.species, _add(term.left, on_left), _add(term.right, on_right)
        terms[key] = Term(ref, on_left, on_right)
    return tuple(sorted(terms.values(), key=lambda term: _same(term.left.value, term.right.value)))


def _same(a: Column, b: Column) -> bool:
    return a is b or (np.array_equal(a, b) if varies(a) or varies(b) else bool(a == b))


def _add(a: Number, b: Number) -> Number:
    return a if b is ZERO else b if a is ZERO else Number(a.value + b.value)


def rates(scope: Scope, reversible: bool, written: tree.Rates | None) -> list[tuple[Expr, bool]]:
    """For each direction, its rate, and whether that is a rate constant."""
    if written is None:
        return [(ONE, True)] * (1 + reversible)
    items = written.items
    keys = [item.key.text if item.key else None for item in items]
    for item in items:
        if item.key and item.key.text not in _KEYS:
            hint = "write `[kf = ..., kr = ...]`" if reversible else "write `[k = ...]` or `[rate = ...]`"
            raise scope.error(item.key, f"`{item.key.text}` is not a kind of rate", hint)
    if not reversible:
        if keys == ["rate"]:
            return [(expressions.number(scope, items[0].value), False)]
        if keys not in ([None], ["k"]):
            hint = "write `[k = ...]`, or use `<=>` for both directions"
            raise scope.error(written, "`->` takes one rate, `k` or `rate`", hint)
    elif len(keys) == 2 and keys[0] in _BACKWARD and keys[1] in _FORWARD:
        items = items[::-1]
    elif keys != [None, None] and not (len(keys) == 2 and keys[0] in _FORWARD and keys[1] in _BACKWARD):
        hint = "write `[kf = ..., kr = ...]`; a whole rate law goes on `->`, and may be negative"
        raise scope.error(written, "`<=>` takes two rate constants, forward and reverse", hint)
    hint = "to give the whole rate, write `[rate = ...]`; a catalyst follows `by`"
    return [(expressions.constant_number(scope, item.value, "a rate constant", hint), True) for item in items]
