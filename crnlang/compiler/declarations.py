"""What each kind of declaration resolves to, with any override put in the place of its value."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crnlang.compiler import arrays, data, expressions, loops, sets, table_files
from crnlang.compiler.scope import Scope
from crnlang.compiler.symbols import LabelParam, Symbol, Symbols
from crnlang.diagnostics import CrnError, Source, Span
from crnlang.ir import Expr, Family, IndexSet, Kind, Label, Number, Ref, Start
from crnlang.ir.columns import flat
from crnlang.ir.expr import ONE, gathered, is_constant, map_columns
from crnlang.ir.family import SCALAR
from crnlang.ir.labels import by_member, is_labelled, without_idle_labels
from crnlang.ir.values import overridden
from crnlang.syntax import tree

SPECIES_KEYWORDS = ("species", "constant", "variable")
_KINDS = {"param": Kind.PARAM, "let": Kind.DERIVED, **dict.fromkeys(SPECIES_KEYWORDS, Kind.SPECIES)}


@dataclass(slots=True)
class Written:
    """A value in the language's own syntax: a declaration's, or an override from `--set` or `use ... with`."""

    node: tree.Expression
    source: Source


def resolve(scope: Scope, node: tree.Declaration, override: Any) -> Symbol:
    """`override` is None, a `Written` value, or Python data."""
    scope.symbols.expression_size = 0
    value = override if override is not None else node.value and Written(node.value, scope.source)
    check(scope, node, node.name.text, has_value=value is not None)
    if node.keyword == "set":
        return _set(scope, node, value)
    default = float(node.keyword == "compartment")
    if override is None and not node.clauses:  # most declarations are of one value
        if not node.value:
            return family(scope, node, SCALAR, Number(default), None)
        if not arrays.is_array(scope, node.value):
            return family(scope, node, SCALAR, formula(scope, node, node.name.text, node.value), scope.span(node.value))
    members, expr = _members_and_values(scope, node, default if value is None else value)
    return family(scope, node, members, expr, None if value is None else _place(value, scope.span(node.name)))


def check(scope: Scope, node: tree.Declaration, name: str, has_value: bool) -> None:
    """Also notes the compartment that the family of this name is in."""
    match node.value:
        case tree.Operation(operator="in", operands=[_, tree.Name(text=home)]):
            if scope.symbols.keyword(home) == "compartment":
                hint = f"write `{node.keyword} {node.name.text} in {home} = ...`"
                raise scope.error(node.value, "the compartment stands before the value", hint)
    if node.compartment:
        if node.keyword not in (*SPECIES_KEYWORDS, "let"):
            raise scope.error(node.compartment, f"a {node.keyword} cannot be in a compartment")
        scope.symbols.homes[name] = scope.resolve(node.compartment)[0].text, scope.span(node.compartment)
    if node.clauses and node.keyword in ("set", "compartment"):
        raise scope.error(node.clauses[0], f"a {node.keyword} takes no index")
    if not has_value and node.keyword not in (*SPECIES_KEYWORDS, "compartment"):
        hint = f"write `{node.keyword} {node.name.text} = ...`"
        raise scope.error(node.name, f"`{node.name.text}` needs a value", hint)


def _set(scope: Scope, node: tree.Declaration, value: Any) -> IndexSet:
    scope.symbols.structural.add(node.name.text)
    if isinstance(value, Written):
        return sets.index_set(Scope(scope.symbols, value.source), value.node)[0]
    return data.set_of(scope.symbols, node.name.text, value, scope.span(node.name))


def family(scope: Scope, node: tree.Declaration, members: IndexSet, value: Expr, place: Span | None) -> Symbol:
    """Enters the family. `place` is that of its value, if it is given one."""
    symbols, name, span = scope.symbols, node.name.text, scope.span(node.name)
    if isinstance(value, Label):
        if node.keyword == "param" and not isinstance(node.value, tree.Number):
            return LabelParam(name, members, flat(value.value, (members.size,)))
        raise scope.error(node, f"the value of `{name}` must be a number, not a label")
    kind = _kind(symbols, node, value)
    is_state, is_compartment = kind is Kind.SPECIES, node.keyword == "compartment"
    offset = symbols.allocate(kind, members.size, span)
    if is_state and (place or is_compartment) and members.size:
        slots = np.arange(offset, offset + members.size) if members.axes else offset
        symbols.starts.append(Start(slots, value, place or span))
    as_amount = node.as_amount and not is_compartment
    signed = node.keyword == "variable" or (is_state and is_compartment)
    definition = None if is_state else value
    return symbols.add(
        Family(name, kind, offset, members, definition, span, is_compartment, None, as_amount, signed, node.name.path)
    )


def _kind(symbols: Symbols, node: tree.Declaration, value: Expr) -> Kind:
    """A compartment is a param where it can be. Otherwise it is a state, or follows its formula."""
    if node.keyword != "compartment":
        return _KINDS[node.keyword]
    name = node.name.text
    if name in symbols.ruled or (name in symbols.assigned and is_constant(value) and not isinstance(value, Number)):
        return Kind.SPECIES
    return Kind.PARAM if is_constant(value) else Kind.DERIVED


def _members_and_values(scope: Scope, node: tree.Declaration, value: Any) -> tuple[IndexSet, Expr]:
    """The declaration's index set, and an expression with one flat row for each member."""
    name, place = node.name.text, _place(value, scope.span(node.name))
    if is_labelled(value := without_idle_labels(value)):
        return _by_label(scope, node, value)
    inner, members = loops.members(scope, node.clauses, node.name)
    is_implied = not node.clauses and node.keyword == "param" and (not node.value or arrays.is_array(scope, node.value))
    if is_implied and is_single(scope, value) and node.value and (own := arrays.written(scope, node.value, name)):
        members, is_implied = own.members, False  # one value for an array goes to each of its entries
    formulas: list[Expr] = []
    if isinstance(value, Written):
        inner = inner.but(source=value.source)
        if table := table_files.call(scope, value.node):
            return table_files.array(scope.but(source=value.source), table, name, None if is_implied else members)
        if is_single(scope, value):
            expr = formula(inner, node, name, value.node) if members.size else ONE
            return members, map_columns(expr, lambda column: flat(column, inner.shape))
        outer = Scope(scope.symbols, value.source)
        value, formulas = data.following_array(outer, value.node) or (data.written_array(outer, value.node), [])
    if is_implied:
        members = data.implied_members(name, value, place)
        if node.value and (table := table_files.call(scope, node.value)):
            # Other code may index it by the labels of the file.
            labelled = table_files.array(scope, table, name, None)[0]
            members = labelled if labelled.shape == members.shape else members
    has_tuples = len(members.axes) > sum(isinstance(clause, tree.Binder) for clause in node.clauses) > 0
    if has_tuples and any(isinstance(axis.members, Label) for axis in members.axes) and data.is_nested(value):
        hint = "list one value for each tuple, or declare `[g in V, h in V if (g, h) in Pairs]` to give a table"
        raise CrnError(
            f"the indices of `{name}` are tuples of labels, which give rows and columns no order", place, hint
        )
    values = data.values_of(scope.symbols, name, members, value, place)
    return members, gathered(formulas, values.value.astype(int)) if formulas else values


def _by_label(scope: Scope, node: tree.Declaration, labelled: Any) -> tuple[IndexSet, Expr]:
    """The members that the labels leave out keep the values of the declaration."""
    name, place = node.name.text, scope.span(node.name)
    own = Written(node.value, scope.source) if node.value else 0.0
    members = loops.members(scope, node.clauses, node.name)[1]
    if not node.clauses and node.value:
        members = _members_and_values(scope, node, own)[0]
    found = by_member(name, members, labelled, place)
    positions = np.array(list(found), int)
    given = data.column(scope.symbols, name, list(found.values()), place)
    if len(found) == members.size:
        return members, replace(given, value=given.value[np.argsort(positions)])
    if node.value is None and node.keyword == "param":
        raise data.left_out(name, members, found, place)
    own_values = _members_and_values(scope, node, own)[1]
    if isinstance(own_values, Label) != isinstance(given, Label):
        raise CrnError(f"the values of `{name}` would be partly labels and partly numbers", place)
    joined = overridden(own_values, members, positions, given.value)
    return members, replace(given, value=joined.value) if isinstance(joined, Number) else joined


def is_single(scope: Scope, value: Any) -> bool:
    """Whether it is one value or formula for all members."""
    return not arrays.is_array(scope, value.node) if isinstance(value, Written) else np.isscalar(value)


def formula(scope: Scope, declaration: tree.Declaration, name: str, node: tree.Expression) -> Expr:
    """The value of a declaration, which may read only what its keyword allows."""
    if declaration.keyword == "let":
        return expressions.expression(scope, node)
    if declaration.keyword in SPECIES_KEYWORDS:
        return expressions.constant(scope, node, "a start value")
    if declaration.keyword == "param":
        return expressions.constant(scope, node, "a param", "a quantity that changes is declared with `let`")
    size = expressions.expression(scope, node)
    if name not in scope.symbols.ruled and scope.symbols.follows_state(size):
        return size
    return expressions.constant(scope, node, "the first size of a compartment that has a rate rule")


def settle(symbols: Symbols, name: str) -> None:
    """Puts a family in its compartment. This comes last, since the compartment's size may read the family."""
    home, span = symbols.homes[name]
    symbols.get(name)  # its declaration may have failed
    compartment = symbols.get(home, span)
    if not (isinstance(compartment, Family) and compartment.is_compartment):
        raise CrnError(f"`{home}` is not a compartment", span, f"declare it: `compartment {home} = 1`")
    symbols.families[name].compartment = Ref(compartment.kind, compartment.offset)


def _place(value: Any, otherwise: Span) -> Span:
    return Span(value.source, value.node.start, value.node.end) if isinstance(value, Written) else otherwise
