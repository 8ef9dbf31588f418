"""One reaction statement, for all the rows of its scope: its terms and its rate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from crnlang.compiler import expressions
from crnlang.compiler.scope import Scope
from crnlang.diagnostics import suggest
from crnlang.ir import Column, Expr, Family, Kind, Number, Ref, Term
from crnlang.ir.columns import first_row, varies
from crnlang.ir.expr import ONE, ZERO
from crnlang.ir.family import show_number
from crnlang.syntax import tree
from crnlang.syntax.words import spell_name

_FORWARD, _BACKWARD = ("kf", "fw"), ("kr", "bw", "rv")

Side = list[tuple[Ref, Number]]


def directions(scope: Scope, node: tree.Reaction) -> Iterator[tuple[tuple[Term, ...], Expr, bool]]:
    """The terms, the rate and whether it is mass action, for the forward reaction and any reverse one."""
    left, right, catalysts = (_side(scope, terms) for terms in (node.reactants, node.products, node.catalysts))
    if not left and not right:
        raise scope.error(node, "this reaction has neither reactants nor products")
    for rate, mass_action in _rates(scope, node):
        yield _terms(left + catalysts, right + catalysts), rate, mass_action
        left, right = right, left


def with_index_as_rate(node: tree.Reaction) -> tree.Reaction | None:
    """`A -> B[5]` as nuskell reads it, which is `A -> B [5]`, if it can be read so."""
    if node.rates or node.catalysts or not node.products:
        return None
    count, last = node.products[-1].count, node.products[-1].species
    if len(last.indices) != 1 + node.reversible or not all(isinstance(one, tree.Number) for one in last.indices):
        return None
    name = tree.Name(last.start, last.start + len(last.text), last.text)
    rates = tree.Rates(name.end, last.end, [tree.Rate(None, one) for one in last.indices])
    return replace(node, products=[*node.products[:-1], tree.Term(count, name)], rates=rates)


def species(scope: Scope, node: tree.Name, or_compartment: bool = False) -> Ref:
    symbols = scope.symbols
    text = None if scope.shape else scope.source.text[node.start : node.end]
    if text in symbols.flat_refs:
        return symbols.flat_refs[text]
    family = None if node.text in scope.names else symbols.get(node.text, scope.span(node))
    if isinstance(family, Family) and family.kind is Kind.SPECIES and (or_compartment or not family.is_compartment):
        ref = expressions.reference(scope, node, family)
        if text and not family.is_compartment:
            symbols.flat_refs[text] = ref
        return ref
    if node.text in scope.names:
        raise scope.error(node, f"`{node.text}` is a loop variable, not a species", f"index a family: `X[{node.text}]`")
    if family is not None:
        keyword = symbols.keyword(node.text)
        raise scope.error(
            node, f"`{node.text}` is a {'derived quantity' if keyword == 'let' else keyword}, not a species"
        )
    others = [name for name, one in symbols.families.items() if one.kind is Kind.SPECIES]
    hint = suggest(node.text, others)
    if node.indices and not (hint and any(symbols.families[name].index_set.axes for name in others)):
        raise expressions.not_a_family(scope, node)
    declare = f"once one species is declared, all must be: add `species {spell_name(node.text)}`"
    raise scope.error(node, f"unknown species `{node.text}`", hint or declare)


def _side(scope: Scope, terms: Sequence[tree.Term]) -> Side:
    return [(species(scope, term.species), _count(scope, term.count) if term.count else ONE) for term in terms]


def _count(scope: Scope, node: tree.Expression) -> Number:
    count = expressions.known_number(scope, node, "a count")
    if (failing := scope.failing(~np.isfinite(count.value) | (count.value < 0))) is not None:
        value = show_number(first_row(failing)(count.value))
        raise scope.error_at(failing, node, f"a count must be finite and not negative, but this is {value}")
    return count


def _terms(left: Side, right: Side) -> tuple[Term, ...]:
    """Each species once, with catalysts last, so that `X + C -> Y + C` and `X -> Y by C` come out the same."""
    terms: list[Term] = []
    for ref, on_left, on_right in [(ref, n, ZERO) for ref, n in left] + [(ref, ZERO, n) for ref, n in right]:
        for place, term in enumerate(terms):
            if term.species.family == ref.family and _same(term.species.slots, ref.slots):
                terms[place] = Term(term.species, _add(term.left, on_left), _add(term.right, on_right))
                break
        else:
            terms.append(Term(ref, on_left, on_right))
    return tuple(sorted(terms, key=lambda term: _same(term.left.value, term.right.value)))


def _same(a: Column, b: Column) -> bool:
    return a is b or (np.array_equal(a, b) if varies(a) or varies(b) else bool(a == b))


def _add(a: Number, b: Number) -> Number:
    return a if b is ZERO else b if a is ZERO else Number(a.value + b.value)


def _rates(scope: Scope, node: tree.Reaction) -> list[tuple[Expr, bool]]:
    if node.rates is None:
        return [(ONE, True)] * (1 + node.reversible)
    items = node.rates.items
    keys = [item.key.text if item.key else None for item in items]
    known = ("k", "rate", *_FORWARD, *_BACKWARD)
    for item in items:
        if item.key and item.key.text not in known:
            hint = "write `[kf = ..., kr = ...]`" if node.reversible else "write `[k = ...]` or `[rate = ...]`"
            raise scope.error(item.key, f"`{item.key.text}` is not a kind of rate", hint)
    if not node.reversible:
        if keys == ["rate"]:
            return [(expressions.number(scope, items[0].value), False)]
        if keys not in ([None], ["k"]):
            hint = "write `[k = ...]`, or use `<=>` for both directions"
            raise scope.error(node.rates, "`->` takes one rate, `k` or `rate`", hint)
    elif len(keys) == 2 and keys[0] in _BACKWARD and keys[1] in _FORWARD:
        items = items[::-1]
    elif keys != [None, None] and not (len(keys) == 2 and keys[0] in _FORWARD and keys[1] in _BACKWARD):
        hint = "write `[kf = ..., kr = ...]`; a whole rate law goes on `->`, and may be negative"
        raise scope.error(node.rates, "`<=>` takes two rate constants, forward and reverse", hint)
    hint = "to give the whole rate, write `[rate = ...]`; a catalyst follows `by`"
    return [(expressions.constant_number(scope, item.value, "a rate constant", hint), True) for item in items]
