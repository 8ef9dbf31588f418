"""The table of declared names. A declaration is resolved when it is first needed, so their order is free."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass

import numpy as np

from crnlang.diagnostics import MAX_MEMBERS, CrnError, Source, Span, check_limit, suggest
from crnlang.ir import Column, Expr, Family, Floats, IndexSet, Kind, Label, Name, Number, Ref, Start, Time
from crnlang.ir.algebra import Values
from crnlang.ir.expr import is_constant, leaves
from crnlang.syntax import tree
from crnlang.tables import Sheet


@dataclass(frozen=True)
class Function:
    node: tree.Function
    source: Source


@dataclass(frozen=True)
class Module:
    node: tree.Module
    source: Source
    private: list[str]  # the names that it declares, as `Scope.names` keeps them


@dataclass(frozen=True)
class LabelParam:
    """A param whose values are labels. It exists only while compiling."""

    name: str
    index_set: IndexSet
    codes: Floats


Symbol = Family | IndexSet | Function | LabelParam


class AlreadyReported(Exception):
    """Raised on using a name whose declaration failed, so that one mistake gives one message."""


@dataclass(slots=True)
class Entry:
    keyword: str
    span: Span
    resolve: Callable[[], Symbol]
    symbol: Symbol | None = None
    in_progress: bool = False
    failed: bool = False


class Symbols:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.families: dict[str, Family] = {}
        self.modules: dict[str, Module] = {}
        self.unnamed: dict[int, str] = {}  # what an instance without a name is called, by the id of its statement
        self.reactions: dict[str, Family] = {}  # the names of reactions
        self.reads_flux = False
        self.sheets: dict[object, Sheet] = {}  # the tables that have been read
        self.starts: list[Start] = []
        self.structural: set[str] = set()
        self.assigned: set[str] = set()  # the names that events set
        self.ruled: set[str] = set()  # the names that have rate rules
        self.homes: dict[str, tuple[str, Span]] = {}  # the compartment that each family is declared to be in
        self.derivatives: dict[str, Span] = {}  # where that of each family is first taken
        self.labels: list[str] = []
        self.label_codes: dict[str, int] = {}
        self.hides_time = False  # only a label that a set literal spells does, and not one from data
        self.counts = dict.fromkeys(Kind, 0)
        self.expression_size = 0
        self.lone: dict[str, Ref] = {}  # to the families that have no index
        self.flat_refs: dict[object, Ref] = {}  # by how they are written, since a flat file repeats each many times
        self._chain: list[Entry] = []  # those being resolved, each for the one before it
        self._values = Values({Kind.PARAM: np.zeros(64)})

    def declare(self, name: str, entry: Entry) -> None:
        if earlier := self.entries.get(name):
            source = earlier.span.source
            where = f"{source.path}:{source.position(earlier.span.start)[0]}"
            hint = f"the first declaration is at {where}"
            if source is not entry.span.source:
                hint += f'; files share their names, and `use "FILE" with {name} = ...` changes a value'
            raise CrnError(f"`{name}` is declared twice", entry.span, hint)
        self.entries[name] = entry

    def get(self, name: str, use: Span | None = None) -> Symbol | None:
        entry = self.entries.get(name)
        if entry is None or entry.symbol is not None:
            return entry.symbol if entry else None
        if entry.failed:
            raise AlreadyReported
        if entry.in_progress:
            raise CrnError(f"`{name}` is defined in terms of itself", use or entry.span)
        if self._chain:
            return self._resolve(entry)
        # A chain of definitions may be longer than Python's stack allows. The link at which the stack ran out is
        # then resolved first, from here, while those that wait for it stay in progress so that a cycle is still seen.
        waiting = [entry]
        try:
            while waiting:
                try:
                    self._resolve(waiting[-1])
                    waiting.pop()
                except RecursionError:
                    if self._chain[-1] is waiting[-1]:
                        raise
                    waiting[-1].in_progress = True
                    waiting.append(self._chain[-1])
                    self._chain.clear()
        finally:
            for one in (*waiting, *self._chain):
                one.in_progress, one.failed = False, True
            self._chain.clear()
        return entry.symbol

    def _resolve(self, entry: Entry) -> Symbol:
        """After a RecursionError, the chain is left as it was at its longest."""
        self._chain.append(entry)
        entry.in_progress = True
        try:
            entry.symbol = entry.resolve()
        except (CrnError, AlreadyReported):
            self._chain.pop().failed = True
            raise
        finally:
            entry.in_progress = False
        self._chain.pop()
        return entry.symbol

    def keyword(self, name: str) -> str | None:
        entry = self.entries.get(name)
        return entry.keyword if entry else None

    def suggest(self, name: str, others: Iterable[str] = ()) -> str | None:
        return suggest(name, [*self.entries, *others])

    def allocate(self, kind: Kind, size: int, span: Span) -> int:
        """The first of `size` new slots."""
        offset = self.counts[kind]
        if offset + size > MAX_MEMBERS:
            check_limit(offset + size, MAX_MEMBERS, "species" if kind is Kind.SPECIES else "values", span)
        self.counts[kind] += size
        return offset

    def add(self, family: Family) -> Family:
        """Enters a family that has been given its slots."""
        self.families[family.name] = family
        if not family.index_set.axes:
            self.lone[family.name] = Ref(family.kind, family.offset, family.name)
        if family.definition and family.kind is Kind.PARAM:
            slots, params = family.slots, self._values.tables[Kind.PARAM]
            if slots.stop > len(params):
                self._values = Values({Kind.PARAM: (params := np.resize(params, 2 * slots.stop))})
            params[slots] = self.peek(family.definition)
        return family

    def peek(self, expr: Expr) -> Column:
        """The present value of an expression of params."""
        return expr.value if isinstance(expr, Number) else self._values(expr)

    def freeze(self, expr: Expr) -> Column:
        """The value of an expression of params, which from now on shape the network."""
        self.structural.update(self._read_by(expr, self.structural))
        return self.peek(expr)

    def assigned_in(self, expr: Expr) -> str | None:
        """A name that an event sets, among those that the expression reads."""
        return next(filter(self.assigned.__contains__, self._read_by(expr)), None) if self.assigned else None

    def is_fixed(self, expr: Expr) -> bool:
        """Whether the value is known before a run starts, and stays the same throughout."""
        return is_constant(expr) and not self.assigned_in(expr)

    def follows_state(self, expr: Expr) -> bool:
        """Whether the expression reads time or a species, directly or not."""
        families = [self.families[name] for name in self._read_by(expr)]
        formulas = [expr, *(family.definition for family in families if family.definition)]
        return any(family.kind is Kind.SPECIES for family in families) or any(Time() in leaves(one) for one in formulas)

    def _read_by(self, expr: Expr, skipped: Container[str] = ()) -> list[str]:
        """The families that the expression reads, directly or not."""
        pending, found = [expr], dict[str, None]()
        while pending:
            for leaf in leaves(pending.pop()):
                if isinstance(leaf, Ref) and leaf.family not in found and leaf.family not in skipped:
                    found[leaf.family] = None
                    pending.append(self.families[leaf.family].definition or leaf)
        return list(found)

    def code(self, label: str) -> float:
        if label not in self.label_codes:
            self.label_codes[label] = len(self.labels)
            self.labels.append(label)
        return float(self.label_codes[label])

    def label(self, text: str) -> Label:
        return Label(self.code(text), Name(text), self.labels)

    def note_labels(self, node: object) -> None:
        """Makes the names in set literals known as labels before any set is resolved."""
        for literal in tree.walk(node):
            if isinstance(literal, tree.Operation) and literal.operator == "set":
                for member in literal.operands:
                    for name in tree.components(member):
                        if isinstance(name, tree.Name) and not name.indices:
                            self.code(name.text)
                            self.hides_time |= name.text == "time"
