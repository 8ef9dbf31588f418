"""Where an expression stands: its file, the rows of the loops around it, and the names that they bind."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from crnlang.diagnostics import MAX_INDICES, CrnError, Source, Span, Within, check_limit
from crnlang.ir import Column, Expr, Name, Number
from crnlang.ir.columns import ColumnMap, Selection, Shape, all_hold, varies
from crnlang.ir.expr import ZERO, map_columns
from crnlang.ir.family import Axis, Path
from crnlang.ir.network import describe_row, in_instance
from crnlang.syntax import tree

if TYPE_CHECKING:
    from crnlang.compiler.symbols import Symbols


_span = partial(tuple.__new__, Span)  # from all its fields, without a call of Python code


@dataclass(eq=False)
class Argument:
    """What a function's or a module's parameter stands for. It is compiled where used, with the caller's names."""

    node: tree.Expression
    source: Source
    names: Names
    instance: Instance | None
    is_value: bool = False  # and never a family or a set, as for a function

    @cached_property
    def places(self) -> set[int]:
        return _places_read(self.node, self.names)


@dataclass(frozen=True, eq=False)
class Instance:
    """The instances of a module that one statement makes, a row for each."""

    name: str  # with those of the instances around it, as in `stage.inner`
    path: Path  # of its private names
    places: tuple[int, ...]  # of its indices among the scope's columns, after those of the instances around it
    span: Span
    module: str
    parent: Instance | None

    @cached_property
    def within(self) -> Within:
        return Within(self.name, self.path[:-1], self.span)


# A name stands for a loop variable's place among the columns, for an argument, or for a private name of an instance.
# Instances and reactions have names of their own, which are kept here as `name.` and `flux(name)`.
Names = Mapping[str, int | Argument | Instance]


@dataclass(slots=True)
class Resolved(tree.Name):
    """A name that no scope can hide. With no `meaning`, it is one of the symbol table."""

    meaning: int | Argument | None = None


def flux_key(name: str) -> str:
    """The key in `Scope.names` for a reaction's name."""
    return f"flux({name})"


def _key(node: tree.Name, names: Names, is_reaction: bool) -> str:
    head = node.path[0][0] if node.path else node.text
    own = f"{head}." if node.path else flux_key(head) if is_reaction else head
    return own if own in names else head


def _places_read(node: object, names: Names) -> set[int]:
    places = set[int]()
    for one in (one for one in tree.walk(node) if isinstance(one, tree.Name)):
        for meaning in (names.get(_key(one, names, is_reaction)) for is_reaction in (False, True)):
            places.update([meaning] if isinstance(meaning, int) else meaning.places if meaning else ())
    return places


@dataclass(eq=False)
class Scope:
    """It is never changed: `but` and the other methods make a new one."""

    symbols: Symbols
    source: Source
    shape: Shape = ()
    columns: tuple[Number, ...] = ()  # loop variables, and anything else that must follow the rows
    names: Names = field(default_factory=dict)
    clauses: tuple[Expr, ...] = ()
    active: Column = True  # the rows in which the value will be used; elsewhere an index may be out of range
    path: tuple[int, ...] = ()  # the columns that sort the rows as if the loops were written out, where that matters
    instance: Instance | None = None
    loops: Mapping[str, int] = field(default_factory=dict)  # all loop variables; one that hides another has a prime
    axes: Mapping[int, Axis | None] = field(default_factory=dict)  # by place, the set that a loop variable runs over

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def variables(self) -> dict[str, Number]:
        return {name: self.columns[place] for name, place in self.loops.items() if self.columns[place] is not ZERO}

    def but(self, **changes: Any) -> Scope:
        """As `dataclasses.replace`, in a tenth of the time."""
        changed = object.__new__(Scope)
        changed.__dict__.update(self.__dict__, **changes)
        return changed

    def span(self, node: tree.Node) -> Span:
        return _span((self.source, node.start, node.end, self.instance.within if self.instance else None))

    def argument(self, node: tree.Expression, is_value: bool = False) -> Argument:
        return Argument(node, self.source, self.names, self.instance, is_value)

    def of(self, argument: Argument) -> Scope:
        """These rows, with the names that the argument was written among."""
        return self.but(source=argument.source, names=argument.names, instance=argument.instance)

    def unwrapped(self, node: tree.Expression) -> tuple[Scope, tree.Expression]:
        """If the node is a module's argument, what was written for it, and where."""
        if isinstance(node, tree.Name) and not (node.indices or node.path):
            meaning = node.meaning if isinstance(node, Resolved) else self.names.get(node.text)
            if isinstance(meaning, Argument) and not meaning.is_value:
                return self.of(meaning).unwrapped(meaning.node)
        return self, node

    def resolve(self, node: tree.Name, is_reaction: bool = False) -> tuple[tree.Name, int | Argument | None]:
        """The name as the symbol table has it, with all its indices; or else what it stands for here."""
        if isinstance(node, Resolved):
            return node, node.meaning
        meaning = self.names.get(_key(node, self.names, is_reaction)) if self.names else None
        if isinstance(meaning, Instance):
            return self.private(node), None
        if not (isinstance(meaning, Argument) and isinstance(meaning.node, tree.Name)) or meaning.is_value:
            return node, meaning
        caller = self.of(meaning)
        given, further = caller.resolve(meaning.node, is_reaction)
        if further is not None:
            return node, further
        if node.path and not meaning.node.path and f"{meaning.node.text}." in caller.names:
            given = caller.private(meaning.node)
        carried = [Resolved(node.start, node.end, "", meaning=caller.argument(index)) for index in given.indices]
        text, path = (given.text + node.text[len(node.path[0][0]) :], ()) if node.path else (given.text, given.path)
        return Resolved(node.start, node.end, text, (*carried, *node.indices), path), None

    def private(self, node: tree.Name) -> tree.Name:
        """A name that is declared here, as the whole network knows it."""
        if not (instance := self.instance):
            return node
        carried = [Resolved(node.start, node.end, "", meaning=place) for place in instance.places]
        text = f"{instance.name}.{node.text}"
        return Resolved(node.start, node.end, text, (*carried, *node.indices), instance.path + node.path)

    def places_read(self, node: object) -> set[int]:
        """The columns that the node may depend on, also through arguments and private names."""
        return _places_read(node, self.names)

    def text(self, node: tree.Node) -> str:
        return self.source.text[slice(*self.source.extent(node.start, node.end))]

    def error(self, node: tree.Node, message: str, hint: str | None = None) -> CrnError:
        return CrnError(message, self.span(node), hint)

    def refuse_repeats(self, names: Sequence[tree.Name]) -> None:
        seen = set()
        for name in names:
            if name.text in seen:
                raise self.error(name, f"`{name.text}` is in this list twice")
            seen.add(name.text)

    def failing(self, mask: Column) -> Column | None:
        """The rows of the mask that matter, or None if there are none."""
        if self.active is not True:
            mask = mask & self.active
        return mask if (np.count_nonzero(mask) if varies(mask) else mask) and self.size else None

    def error_at(self, failing: Column, node: tree.Node, message: str, hint: str | None = None) -> CrnError:
        span, indices = (
            self.span(node),
            [self.columns[place] for place in self.instance.places] if self.instance else [],
        )
        if indices and ZERO not in indices:
            span = in_instance(span, indices, failing)
        return CrnError(message + describe_row(self.variables, failing), span, hint)

    def first_row(self) -> Scope:
        """For what is the same in every row."""
        one = self.with_columns(lambda column: column.flat[0] if column.size else 0.0, ())
        return one.but(clauses=(), active=True, path=())

    def with_columns(self, change: ColumnMap, shape: Shape) -> Scope:
        columns: Any = tuple([map_columns(column, change) for column in self.columns])
        return self.but(shape=shape, columns=columns)

    def with_axis(self, length: int, node: tree.Node) -> Scope:
        """The scope with one more independent factor."""
        check_limit(len(self.shape) + 1, MAX_INDICES, "nested indices", self.span(node))
        return self.with_columns(lambda column: column[..., None], (*self.shape, length))

    def holding(self, column: Number, axis: Axis | None = None) -> Scope:
        """The scope with one more column, which is then the last."""
        return self.but(columns=(*self.columns, column), axes={**self.axes, len(self.columns): axis})

    def binding(self, name: str, column: Number, axis: Axis | None) -> Scope:
        """Likewise for a loop variable."""
        shown, place = name, len(self.columns)
        while shown in self.loops and self.columns[self.loops[shown]] is not ZERO:
            shown += "'"
        scope = self.holding(column.holding(column.value, Name(shown)), axis)
        return scope.but(names={**self.names, name: place}, loops={**self.loops, shown: place})

    def at_step(self, step: Column) -> Scope:
        """The scope with one more column in its path."""
        return self.but(columns=(*self.columns, Number(step)), path=(*self.path, len(self.columns)))

    def where(self, mask: Column, node: tree.Node) -> Scope:
        """The rows in which the mask holds."""
        if all_hold(mask):
            return self
        mask = np.asarray(mask)
        if mask.size == 1:
            return self.with_axis(0, node)
        selection = Selection(mask, self.shape)
        return self.with_columns(selection, selection.shape)
