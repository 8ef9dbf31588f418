"""Expressions: names are resolved, and whatever is already known is computed, for all rows at once."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crnlang.compiler import arrays, functions, hints, lists, sets
from crnlang.compiler.scope import Argument, Resolved, Scope
from crnlang.compiler.symbols import Function, LabelParam
from crnlang.diagnostics import MAX_EXPRESSION, MAX_TABLE, CrnError, check_limit
from crnlang.ir import Call, Column, Expr, Family, IndexSet, Kind, Label, Name, Number, Ref, Sum, Time
from crnlang.ir.algebra import apply
from crnlang.ir.columns import all_hold, first_row, varies
from crnlang.ir.expr import ZERO, form, is_constant, map_columns, shape_of
from crnlang.ir.family import Path, member_name, show_index, show_number
from crnlang.ir.fluxes import FLUX
from crnlang.syntax import tree
from crnlang.syntax.words import spell_name

CONSTANTS = {"pi": math.pi, "inf": math.inf, "nan": math.nan, "true": 1.0, "false": 0.0}
_NOT_ARITHMETIC = frozenset({"if", "in", "..", "set", "tuple", "array"})
_SPELLINGS = {
    "t": "time is written `time`",
    "e": "Euler's number is `exp(1)`, and e^x is `exp(x)`",
    "True": "write `true`",
    "False": "write `false`",
}


def expression(scope: Scope, node: tree.Expression, label: bool = False) -> Expr:
    """A number or a label. `label` says that a label is expected, which decides names that could be either."""
    symbols = scope.symbols
    symbols.expression_size += 1
    if symbols.expression_size > MAX_EXPRESSION:
        grow(scope, node, 0)
    if isinstance(node, tree.Name):
        return _name(scope, node, label)
    if isinstance(node, tree.Number):
        return symbols.label(show_number(node.value)) if label else Number(node.value)
    match node:
        case tree.Operation() if node.operator not in _NOT_ARITHMETIC:
            return _operation(scope, node)
        case tree.Apply():
            return functions.call(scope, node, label)
        case tree.String(text=text):
            return symbols.label(text)
        case tree.Comprehension(function=tree.Name(text="sum" | "prod")):
            return lists.reduction(scope, node)
        case tree.Comprehension(function=tree.Name() as function):
            raise scope.error(function, f"only `sum` and `prod` take a `for`, and this is `{function.text}`")
        case tree.Operation(operator="if"):
            return _choice(scope, node, label)
        case tree.Operation(operator="in"):
            return sets.membership(scope, node)
    found = {"tuple": "a tuple", "array": "an array"}.get(getattr(node, "operator", ""), "a set")
    hint = "a range is a set as it stands, without braces" if getattr(node, "operator", "") == ".." else None
    raise scope.error(node, f"expected a single value, found {found}", hint)


def grow(scope: Scope, node: tree.Node, terms: int = 1) -> None:
    """Counts terms towards the limit on an expression's size."""
    scope.symbols.expression_size += terms
    if scope.symbols.expression_size > MAX_EXPRESSION:
        check_limit(scope.symbols.expression_size, MAX_EXPRESSION, "terms in one expression", scope.span(node))


def number(scope: Scope, node: tree.Expression) -> Expr:
    """An expression that may not be a label."""
    expr = expression(scope, node)
    return not_label(scope, node, expr) if isinstance(expr, Label) else expr


def not_label(scope: Scope, node: tree.Expression, expr: Expr) -> Expr:
    """The expression, after refusing it if it is a label."""
    if isinstance(expr, Label):
        raise scope.error(node, "expected a number, found a label", "labels can be compared and used as indices")
    return expr


def constant(scope: Scope, node: tree.Expression, what: str, hint: str | None = None, label: bool = False) -> Expr:
    """An expression that reads nothing but params. `what` names it for the error."""
    expr = expression(scope, node, label)
    return expr if is_constant(expr) else _without_derived(scope, node, expr, what, hint)


def _without_derived(scope: Scope, node: tree.Expression, whole: Expr, what: str, hint: str | None) -> Expr:
    """The expression with its derived quantities written out, which must leave only params."""

    def inlined(expr: Expr) -> Expr:
        grow(scope, node)
        match expr:
            case Call(operator) if operator == FLUX:
                raise scope.error(node, f"{what} cannot depend on a flux", hint)
            case Call(operator, operands):
                return Call(operator, tuple(map(inlined, operands)))
            case Sum(term=term):
                return replace(expr, term=inlined(term))
            case Ref(Kind.DERIVED, slots, name):
                family = scope.symbols.families[name]
                assert family.definition is not None
                definition = inlined(family.definition)
                if not family.index_set.axes:
                    return definition
                return map_columns(definition, lambda column: column[slots - family.offset])
            case Ref(Kind.SPECIES) | Time():
                raise scope.error(node, f"{what} cannot depend on {_described(scope, expr)}", hint)
        return expr

    return inlined(whole)


def _described(scope: Scope, changing: Ref | Time) -> str:
    if isinstance(changing, Time):
        return "time"
    is_compartment = scope.symbols.families[changing.family].is_compartment
    return f"`{changing.family}`, whose size varies" if is_compartment else f"the species `{changing.family}`"


def constant_number(scope: Scope, node: tree.Expression, what: str, hint: str | None = None) -> Expr:
    """As `constant`, where a label would be an error."""
    return not_label(scope, node, constant(scope, node, what, hint))


def known(scope: Scope, node: tree.Expression, what: str, hint: str | None = None, label: bool = False) -> Number:
    """A value that is needed now, to shape the network."""
    expr = constant(scope, node, what, hint, label)
    return expr if isinstance(expr, Number) else Number(scope.symbols.freeze(expr), form(expr))


def known_number(scope: Scope, node: tree.Expression, what: str, hint: str | None = None) -> Number:
    """As `known`, where a label would be an error."""
    value = known(scope, node, what, hint)
    not_label(scope, node, value)
    return value


def combine(scope: Scope, node: tree.Node, operator: str, *operands: Expr) -> Expr:
    """The operator's use, which is worked out now if all its operands are known."""
    if scope.shape:
        check_table(scope, node, *operands)
    values = []
    for operand in operands:
        if not isinstance(operand, Number):
            return Call(operator, operands)
        values.append(operand.value)
    return Number(apply(operator, values), Call(operator, tuple(map(form, operands))))


def check_table(scope: Scope, node: tree.Node, *exprs: Expr) -> None:
    """Refuses to compute a value for more combinations of loop variables than memory can be trusted to hold."""
    if scope.size > MAX_TABLE:
        hint = "a range that depends on an earlier index, such as `j in i..i+1`, costs less than a guard"
        check_limit(math.prod(shape_of(*exprs)), MAX_TABLE, "combinations of indices", scope.span(node), hint)


def _name(scope: Scope, node: tree.Name, label: bool) -> Expr:
    is_plain = not (label or node.indices or node.path or node.text in scope.names)
    if is_plain and (lone := scope.symbols.lone.get(node.text)):
        return lone
    written, (node, local) = node, scope.resolve(node)
    symbols, text = scope.symbols, node.text
    if isinstance(local, Argument) and node.indices and (array := arrays.written(scope.of(local), local.node)):
        return array.at(scope, node, locate(scope, node, array.members)[0])
    if local is not None:
        if node.indices or node.path:
            is_value = isinstance(local, Argument) and local.is_value
            hint = "a function takes values, not families" if is_value else hints.given_as(scope, written, "a family")
            raise scope.error(node, f"`{text}` is a single value and takes no index", hint)
        return expression(scope.of(local), local.node, label) if isinstance(local, Argument) else scope.columns[local]

    is_label = text in symbols.label_codes and not node.indices
    keyword = symbols.keyword(text)
    is_built_in = text in CONSTANTS or (text == "time" and not symbols.hides_time)
    if is_label and (keyword is None or label) and keyword != "param" and (label or not is_built_in):
        return symbols.label(text)
    symbol = symbols.get(text, scope.span(node))
    if isinstance(symbol, Family):
        return symbols.label(text) if label and is_label else reference(scope, node, symbol)
    if isinstance(symbol, LabelParam):
        symbols.structural.add(text)
        positions, forms = locate(scope, node, symbol.index_set)
        return Label(symbol.codes[positions], Ref(Kind.PARAM, 0, text, forms), symbols.labels)
    if symbol is not None:
        raise scope.error(node, f"`{text}` is a {'function' if isinstance(symbol, Function) else 'set'}, not a value")
    if text == "time" and not node.indices:
        return Time()
    if text in CONSTANTS and not node.indices:
        return Number(CONSTANTS[text], Name(text))
    hint = hints.unknown(scope, node) or _SPELLINGS.get(text) or symbols.suggest(text, [*scope.names, *symbols.labels])
    hint = hint or (None if label or node.indices else f"declare it: `param {spell_name(text)} = ...`")
    raise scope.error(node, f"unknown name `{text}`", hint)


def reference(scope: Scope, node: tree.Name, family: Family) -> Ref:
    """The members of a family that a name picks, row by row."""
    if not node.indices and not family.index_set.axes:
        return Ref(family.kind, family.offset, family.name)
    positions, forms = locate(scope, node, family.index_set, family.path)
    slots = (positions + family.offset).astype(np.int32) if varies(positions) else int(positions) + family.offset
    return Ref(family.kind, slots, family.name, forms)


def locate(scope: Scope, node: tree.Name, members: IndexSet, path: Path = ()) -> tuple[Column, tuple[Expr, ...]]:
    """The positions in an index set that a name's indices pick, and the indices' forms."""
    axes, written = members.axes, list(node.indices)
    if len(written) == len(members.shape) < len(axes):
        for place in (place for place, axis in enumerate(axes) if axis.is_blank):
            written.insert(place, tree.String(node.start, node.end, ""))
    if len(written) != len(axes):
        # A module does not write the indices of its own instance.
        implied = sum(isinstance(index, Resolved) and isinstance(index.meaning, int) for index in node.indices)
        count, found = len(members.shape) - implied, len(node.indices) - implied
        if len(axes) == implied:
            raise not_a_family(scope, node)
        message = f"`{node.text}` takes {count} {'index' if count == 1 else 'indices'}, not {found}"
        whole = "" if found else f"; an index touches its name, and a loop such as `i in {axes[-1]}` covers them all"
        raise scope.error(node, message, f"the family is {members.describe(node.text, path)}{whole}")
    indices = [sets.index_for(scope, index, axis) for index, axis in zip(written, axes)]
    check_table(scope, node, *indices)
    positions, any_missing = members.search([index.value for index in indices])
    if any_missing and (failing := scope.failing(positions < 0 if members.size else np.True_)) is not None:
        read = first_row(failing)
        texts = (show_index(index, read(index.value)) for index in indices)
        name = member_name(node.text, list(filter(None, texts)), path)
        extent = "the family is " if members.cells is None else "the family holds only part of "
        raise scope.error_at(failing, node, f"`{name}` is out of range", extent + members.describe(node.text, path))
    forms = tuple([form(index) for index, axis in zip(indices, axes) if not axis.is_blank])
    return np.maximum(positions, 0) if any_missing else positions, forms


def not_a_family(scope: Scope, node: tree.Name) -> CrnError:
    """The error for an index on a name that takes none."""
    if isinstance(node, Resolved) or node.path:
        hint = (
            f"declare it with its indices, as in `species {node.text.rpartition('.')[2]}[1..N]`, or leave the index out"
        )
        return scope.error(node, f"`{node.text}` is given an index, but is not a declared family", hint)
    inside = scope.source.text[node.indices[0].start : node.indices[-1].end]
    return scope.error(
        node,
        f"a `[` that touches `{node.text}` indexes it, but `{node.text}` is not a declared family",
        f"for a rate write `{node.text} [{inside}]` with a space; for an index declare `species {node.text}[1..N]`",
    )


def _operation(scope: Scope, node: tree.Operation) -> Expr:
    operator = node.operator
    if operator in ("==", "!="):
        return _equality(scope, node)
    if operator in ("and", "or"):
        return _logic(scope, node)
    size = scope.symbols.expression_size
    operands = [number(scope, written) for written in node.operands]
    if operator in ("//", "%"):
        whole = combine(scope, node, "floor", combine(scope, node, "/", *operands))
        if operator == "//":
            return whole
        grow(scope, node, scope.symbols.expression_size - size)  # both operands stand twice
        taken = combine(scope, node, "neg", combine(scope, node, "*", operands[1], whole))
        return combine(scope, node, "+", operands[0], taken)
    return combine(scope, node, operator, *operands)


def _logic(scope: Scope, node: tree.Operation) -> Expr:
    """`and` or `or`. Later operands count only where earlier ones leave the answer open.

    So `n < N and x[n+1] > 0` does not look up x[N+1].
    """
    goes_on = node.operator == "and"
    operands: list[Expr] = []
    inner = scope
    for place, written in enumerate(node.operands, 1):
        operands.append(last := number(inner, written))
        if place == len(node.operands) or not scope.symbols.is_fixed(last):
            continue
        undecided = (scope.symbols.peek(last) != 0) == goes_on
        if all_hold(undecided) or not (isinstance(last, Number) or _may_index(scope, node.operands[place:])):
            continue
        scope.symbols.freeze(last)
        inner = inner.but(active=inner.active & undecided)
        if not np.any(inner.active):
            operands.append(Number(float(not goes_on)))
            break
    return combine(scope, node, node.operator, *operands)


def _may_index(scope: Scope, nodes: Sequence[tree.Expression]) -> bool:
    """Whether an index may be among the nodes, or in a function or an argument that a loop reaches."""
    return bool(scope.instance and scope.shape) or any(
        one.indices if isinstance(one, tree.Name) else isinstance(one, tree.Apply) and scope.shape
        for one in tree.walk(nodes)
    )


def _equality(scope: Scope, node: tree.Operation) -> Expr:
    first, second = node.operands
    left = expression(scope, first)
    right = expression(scope, second, label=isinstance(left, Label))
    if isinstance(right, Label) and not isinstance(left, Label):
        left = expression(scope, first, label=True)
    if isinstance(left, Label) != isinstance(right, Label):
        raise scope.error(node, "a label cannot be compared with a number")
    return combine(scope, node, node.operator, left, right)


def _choice(scope: Scope, node: tree.Operation, label: bool) -> Expr:
    written, then, otherwise = node.operands
    condition = number(scope, written)
    if not is_constant(condition) or not (label or scope.symbols.is_fixed(condition)):
        return combine(scope, node, "if", condition, number(scope, then), number(scope, otherwise))
    if not isinstance(condition, Number) and not shape_of(condition) and not label:
        # A choice by a lone param stays open, so that exports keep it, unless one branch cannot be compiled.
        try:
            return combine(scope, node, "if", condition, number(scope, then), number(scope, otherwise))
        except CrnError:
            if any(entry.failed for entry in scope.symbols.entries.values()):
                raise
    decided = Number(np.asarray(scope.symbols.freeze(condition) != 0, float)[()], form(condition))
    masks = [scope.active & (decided.value == truth) for truth in (1, 0)]
    if not varies(decided.value):
        return expression(scope, then if decided.value else otherwise, label)
    branches = [expression(scope.but(active=mask), branch, label) for branch, mask in zip((then, otherwise), masks)]
    labels = [isinstance(branch, Label) for branch in branches]
    if labels[0] != labels[1]:
        raise scope.error(node, "one branch is a label and the other a number")
    # A branch that no row takes may point at slots that do not exist.
    branches = [one if isinstance(one, Number) or np.any(mask) else ZERO for one, mask in zip(branches, masks)]
    result = combine(scope, node, "if", decided, *branches)
    if labels[0] and isinstance(result, Number):
        return Label(result.value, result.form, scope.symbols.labels)
    return result
