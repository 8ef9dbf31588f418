"""Names that get their members from the rows of statements: instances, their private names, and reactions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from crnlang.compiler.scope import Scope
from crnlang.diagnostics import MAX_MEMBERS, check_limit
from crnlang.ir import Call, Expr, IndexSet, Ints, Label, Number
from crnlang.ir.columns import flat
from crnlang.ir.expr import ZERO, map_columns
from crnlang.ir.family import SCALAR, Axis, Path, member_name, show_index
from crnlang.syntax import tree


class Site(NamedTuple):
    """One statement, whose rows are members."""

    scope: Scope
    name: tree.Name  # as the whole network knows it
    places: Sequence[int]  # of its indices among the scope's columns
    is_reverse: bool = False  # of a reaction, which may then share its name with the forward one


class Members(NamedTuple):
    index_set: IndexSet
    path: Path
    rows: Ints  # for each member, its place among the rows of all the sites


def gather(sites: Sequence[Site], verb: str, hint: str | None = None) -> Members:
    """`verb` says what a member that repeats is twice, and `hint` what to do about it."""
    first = sites[0]
    if len(sites) == 1 and not first.places and first.scope.size == 1:
        return Members(SCALAR, first.name.path, np.zeros(1, int))
    for site in sites:
        if _kinds(site) != _kinds(first):
            message = f"`{site.name.text}` has other kinds of indices here than at {first.scope.span(first.name).where}"
            raise site.scope.error(site.name, message, "give this one another name")
    sizes = [site.scope.size for site in sites]
    check_limit(sum(sizes), MAX_MEMBERS, "members in a family", first.scope.span(first.name))
    table = [
        np.concatenate([flat(site.scope.columns[site.places[j]].value, site.scope.shape) for site in sites])
        for j in range(len(first.places))
    ]
    whole = IndexSet(tuple(_axis(first, place, values) for place, values in zip(first.places, table)))
    check_limit(whole.size, 2**62, "combinations of indices", first.scope.span(first.name))
    cells = flat(whole.find(table), (sum(sizes),))
    if (cells < 0).any():
        raise first.scope.error(first.name, "an index cannot be NaN")
    keys = 2 * cells + np.repeat([site.is_reverse for site in sites], sizes)
    rows = np.argsort(keys, kind="stable")
    if len(again := rows[1:][np.diff(keys[rows]) == 0]):
        site = sites[np.searchsorted(np.cumsum(sizes), again.min(), "right")]
        texts = [show_index(axis.members, values[again.min()]) for axis, values in zip(whole.axes, table)]
        raise site.scope.error(
            site.name, f"`{member_name(site.name.text, texts, site.name.path)}` is {verb} twice", hint
        )
    rows = rows[np.diff(cells[rows], prepend=-1) != 0]
    members = whole if len(rows) == whole.size else IndexSet(whole.axes, cells[rows])
    axes = iter(whole.axes)
    path = tuple((stem, sum(not next(axes).is_blank for _ in range(count))) for stem, count in first.name.path)
    return Members(members, path, rows)


def _kinds(site: Site) -> object:
    return site.name.path, [isinstance(site.scope.columns[place], Label) for place in site.places]


def _axis(site: Site, place: int, values: Any) -> Axis:
    """The set that the index runs over if there is one, and otherwise the values that it takes."""
    axis = site.scope.axes.get(place)
    if axis is not None and axis.find(values).min(initial=0) >= 0:
        return axis
    return Axis(replace(site.scope.columns[place], value=np.unique(values), form=None))


def joined(sites: Sequence[Site], exprs: Sequence[Expr], members: Members) -> Expr:
    """One expression with a flat row for each member, from one for the rows of each site."""
    shapes = [site.scope.shape for site in sites]
    numbers = [expr for expr in exprs if isinstance(expr, Number)]
    if len(sites) > 1 and len(numbers) == len(sites):
        values = np.concatenate([flat(number.value, shape) for number, shape in zip(numbers, shapes)])
        return replace(numbers[0], value=values[members.rows], form=None)
    parts, start = [], 0
    for site, expr, shape in zip(sites, exprs, shapes):
        own = np.clip(members.rows - start, 0, site.scope.size - 1)
        expr = map_columns(expr, lambda column, shape=shape: flat(column, shape))  # type: ignore[misc]
        expr = map_columns(expr, itemgetter(own if members.index_set.axes else 0))
        parts.append(expr if len(sites) == 1 else Call("if", (Number(1.0 * (own == members.rows - start)), expr, ZERO)))
        start += site.scope.size
    return Call("+", tuple(parts)) if len(parts) > 1 else parts[0]
