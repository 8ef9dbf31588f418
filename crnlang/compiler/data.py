"""Arrays and sets that are given as data: in Python, or written out in a file."""

from __future__ import annotations

import sys
from collections.abc import Container, Iterable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from crnlang.compiler import expressions, sets
from crnlang.compiler.scope import Scope
from crnlang.compiler.symbols import Symbols
from crnlang.diagnostics import MAX_MEMBERS, CrnError, Span, check_limit
from crnlang.ir import Expr, IndexSet, Label, Number
from crnlang.ir.family import Axis, member_name, show_index, show_number
from crnlang.syntax import tree


def written_array(scope: Scope, node: tree.Expression) -> Any:
    """An array literal as nested lists of numbers and labels."""
    if isinstance(node, tree.Number):
        return node.value
    if isinstance(node, tree.Operation) and node.operator == "array":
        return [written_array(scope, item) for item in node.operands]
    scope.symbols.expression_size = 0
    item = expressions.known(scope, node, "an array")
    return show_index(item, item.value) if isinstance(item, Label) else float(item.value)


def following_array(scope: Scope, node: tree.Expression) -> tuple[Any, list[Expr]] | None:
    """If an array literal reads a param that an event sets: nested lists of places, and the formulas at those."""
    formulas: list[Expr] = []

    def places(item: tree.Expression) -> Any:
        if isinstance(item, tree.Operation) and item.operator == "array":
            return list(map(places, item.operands))
        scope.symbols.expression_size = 0
        formulas.append(expressions.constant(scope, item, "an array"))
        return len(formulas) - 1

    if not scope.symbols.assigned or not any(isinstance(one, tree.Name) for one in tree.walk(node)):
        return None
    nested = places(node)
    has_labels = any(isinstance(formula, Label) for formula in formulas)
    return (nested, formulas) if any(map(scope.symbols.assigned_in, formulas)) and not has_labels else None


def set_of(symbols: Symbols, name: str, data: Any, place: Span) -> IndexSet:
    """The set whose members are given as Python data: numbers, labels or tuples of them."""
    if isinstance(data, str) or not isinstance(data, Iterable):
        raise CrnError(f"`{name}` is a set, but the value given for it is {data!r}", place, "give a list or a range")
    if isinstance(data, range):
        check_limit((data.stop - data.start) / data.step, MAX_MEMBERS, "members in a range", place)
    members = sorted(data, key=lambda one: (type(one).__name__, one)) if isinstance(data, set | frozenset) else data
    rows = [tuple(member) if _is_list(member) else (member,) for member in members]
    if len(set(map(len, rows))) > 1 or () in rows:
        raise CrnError(f"the members given for `{name}` do not all have the same number of parts", place)
    table = [column(symbols, name, list(part), place) for part in zip(*rows)] or [Number(np.zeros(0))]
    return sets.from_columns(table, place, repeats=False)


def implied_members(name: str, data: Any, place: Span) -> IndexSet:
    """The index set of `param w = [1, 2, 3]`, which counts from 1 along each axis."""
    shape = _shape(data)
    if shape is None:
        raise CrnError(
            f"the rows of `{name}` differ in length", place, "declare its indices: `[r in 1..R, l in 1..L[r]]`"
        )
    return IndexSet(tuple(Axis(Number(np.arange(1.0, length + 1))) for length in shape))


def values_of(symbols: Symbols, name: str, members: IndexSet, data: Any, place: Span) -> Number:
    """One value for each member, from one value for all, an array of their shape, or a list of just the members."""
    shape = _shape(data)
    if shape == ():
        return single(symbols, name, data, place)
    if shape in (members.shape, members.box) or (not members.size and shape and 0 in shape):
        values = np.ravel(data if isinstance(data, np.ndarray) else np.array(data, object))
        return column(symbols, name, values if members.cells is None else values[members.cells], place)
    if members.cells is None:
        raise CrnError(f"`{name}` has {_size(members.shape)}, but its value has {_size(shape)}", place)
    if shape == (members.size,):
        return column(symbols, name, _leaves(data), place)
    rows = [_leaves(row) for row in data]
    lengths = [len(row) for row in rows]
    if sum(lengths) != members.size:
        raise CrnError(f"`{name}` has {_size((members.size,))}, but its value has {_size((sum(lengths),))}", place)
    first = next(place for place, axis in enumerate(members.axes) if not axis.is_blank)
    wanted = np.bincount(members.positions()[first], minlength=members.box[first]).tolist()
    if wanted != lengths:
        raise CrnError(f"the rows of `{name}` have lengths {wanted}, but its value's have {lengths}", place)
    return column(symbols, name, np.concatenate(rows), place)


def single(symbols: Symbols, name: str, data: Any, place: Span) -> Number:
    """One number or label."""
    value = column(symbols, name, [data], place)
    return symbols.label(data) if isinstance(value, Label) else Number(float(value.value[0]))


def left_out(name: str, members: IndexSet, found: Container[int], place: Span | str) -> CrnError:
    """The error for the first member whose position is not in `found`."""
    missing = next(texts for position, texts in enumerate(members.texts()) if position not in found)
    return CrnError(f"no value is given for `{member_name(name, missing)}`", place)


def is_nested(data: Any) -> bool:
    """Whether the data is a list of lists."""
    return _is_list(data) and len(data) > 0 and _is_list(data[0])


def _is_list(data: Any) -> bool:
    return isinstance(data, list | tuple | range) or (isinstance(data, np.ndarray) and data.ndim > 0)


def _shape(data: Any) -> tuple[int, ...] | None:
    """None where the rows differ in length."""
    try:
        return np.shape(data)
    except ValueError:
        return None


def _leaves(data: Any) -> Any:
    if isinstance(data, np.ndarray) and data.dtype != object:
        return data.ravel()
    if not _is_list(data):
        return np.array([data], object)
    return np.concatenate([_leaves(item) for item in data]) if any(map(_is_list, data)) else np.array(data, object)


def _size(shape: tuple[int, ...] | None) -> str:
    if shape is None:
        return "rows of unequal length"
    return "a single value" if not shape else " × ".join(map(str, shape)) + (" entry" if shape == (1,) else " entries")


def column(symbols: Symbols, name: str, values: Any, place: Span) -> Number:
    """A flat column of numbers, or of labels if any value is text."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return Number(values.astype(float))
    items = values.tolist() if isinstance(values, np.ndarray) else [np.asarray(value).tolist() for value in values]
    kinds = set(map(type, items))
    if not all(issubclass(kind, str | Real | Decimal | np.bool_) for kind in kinds):
        raise CrnError(f"the value given for `{name}` must be made of numbers or labels", place)
    if int in kinds and any(isinstance(item, int) and abs(item) > sys.float_info.max for item in items):
        raise CrnError(f"the value given for `{name}` is too large", place)
    if not any(issubclass(kind, str) for kind in kinds):
        return Number(np.array(items, float))
    codes = {item: symbols.code(item if isinstance(item, str) else show_number(item)) for item in dict.fromkeys(items)}
    return Label(np.array([codes[item] for item in items]), None, symbols.labels)
