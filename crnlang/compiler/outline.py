"""The first pass: finds every declaration, through `use` and `if`, and enters it in the symbol table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from crnlang.compiler import declarations, events, loops, modules, reactions, sources
from crnlang.compiler.declarations import SPECIES_KEYWORDS, Written
from crnlang.compiler.instances import Instances, Passage, gives_names
from crnlang.compiler.report import Report
from crnlang.compiler.scope import Scope
from crnlang.compiler.symbols import Entry, Function, Symbol, Symbols
from crnlang.diagnostics import MAX_ERRORS, MAX_NESTING, Source, Span, check_limit, suggest
from crnlang.ir import Family, Kind
from crnlang.ir.units import UNITS
from crnlang.syntax import tree


class Outline:
    def __init__(self, overrides: Mapping[str, Any], report: Report, reader: sources.Reader) -> None:
        self.symbols = Symbols()
        self.overrides = dict(overrides)
        self.given = frozenset(overrides)  # by the caller, and not by `use ... with`
        self.implicit: set[str] = set()  # species that no declaration names
        self.report = report
        self.used: dict[int, sources.Used] = {}  # by the id of the `use` statement
        self.subnetworks: dict[str, None] = {}
        self.units: dict[str, str] = {}
        self.has_events = False
        self.instances = Instances(self)
        self._naming: list[Passage] = []  # the statements that hold instances or named reactions
        self._reader = reader
        self._aliases: dict[str, str] = {}
        self._conditionals: list[tuple[Scope, tree.Conditional]] = []
        self._settings: list[tuple[Scope, tree.Use, tree.Name]] = []
        self._mentions: dict[str, Span] = {}
        self._ranks: dict[str, int] = {}  # of the names that may be species, in the order of the files
        self._reacting: set[str] = set()
        self._declaring: set[Source] = set()
        self._users: dict[Source, Source] = {}
        self._paths: set[Path] = set()

    def read(self, source: Source, statements: Sequence[tree.Statement]) -> None:
        self._visit(Scope(self.symbols, source), statements)
        for value in self.overrides.values():
            self._note_labels(value)
        # A condition may read any declaration outside it, so conditions come last.
        while self._conditionals:
            scope, node = self._conditionals.pop(0)
            with self.report.attempt(scope.span(node)):
                holds = loops.decided(scope, node.condition).value
                self._visit(scope, node.body if holds else node.otherwise)
        if self._naming:
            self._find_instances()
        self._declare_mentioned_species()
        for names in (self.symbols.assigned, self.symbols.ruled):
            while more := {self._aliases[name] for name in names & self._aliases.keys()} - names:
                names |= more
        for scope, use, name in self._settings:
            with self.report.attempt(scope.span(use)):
                self._check_setting(scope, use, name)

    def close(self) -> None:
        """Breaks the cycles that lead to the syntax tree, which is then freed without a garbage collection."""
        vars(self.symbols).clear()
        vars(self).clear()

    def _find_instances(self) -> None:
        """Any error here leaves names undeclared, which would only give more errors."""
        self.report.stop_on_errors()
        scope, (first, *_) = self._naming[0]
        with self.report.attempt(scope.span(first)):
            self.instances.find(self._naming)
        self.report.stop_on_errors()

    def note_uses(self, scope: Scope, node: tree.Statement) -> None:
        """Notes the species that a statement mentions, and the names that it changes."""
        match node:
            case tree.Reaction():
                for name in node.species:
                    home, given = scope.unwrapped(name) if scope.instance else (scope, name)
                    if isinstance(given, tree.Operation):  # a list of species
                        self._reacting.update(
                            self._mention(home, one) for one in given.operands if isinstance(one, tree.Name)
                        )
                    else:
                        self._reacting.add(self._mention(scope, name))
                if spaced := reactions.with_index_as_rate(node):
                    self._mention(scope, spaced.species[-1])
            case tree.Reactions(terms=terms):
                self._reacting.update([self._mention(scope, term.species) for term in terms])
            case tree.StartValue(species=species):
                self._mention(scope, species)
            case tree.RateRule(species=species):
                self._reacting.add(ruled := self._mention(scope, species))
                self.symbols.ruled.add(ruled)
            case tree.Event(body=body):
                self.has_events = True
                self.symbols.assigned.update(scope.resolve(target)[0].text for target in events.targets(body))

    def _note_labels(self, value: Any) -> None:
        if isinstance(value, Written):
            self.symbols.note_labels(value.node)
        elif isinstance(value, list | tuple):
            for label in filter(lambda member: isinstance(member, str), value):
                self.symbols.code(label)

    def _visit(self, scope: Scope, statements: Sequence[tree.Statement], in_loop: bool = False) -> None:
        for node in statements:
            if isinstance(node, tree.Declaration) and not in_loop:
                with self.report.attempt(scope.span(node)):
                    self._declare(scope, node)
                continue
            self.note_uses(scope, node)
            if isinstance(node, tree.Reaction):
                if node.name and not in_loop:
                    self._naming.append((scope, [node]))
                continue
            if not in_loop and isinstance(node, tree.Loop | tree.Instance | tree.Reactions) and gives_names(node):
                self._naming.append((scope, [node]))
            with self.report.attempt(scope.span(node)):
                if in_loop and isinstance(node, tree.Declaring):
                    raise modules.declaration_in_loop(scope, node)
                self._statement(scope, node, in_loop)

    def _statement(self, scope: Scope, node: tree.Statement, in_loop: bool) -> None:
        match node:
            case tree.Instance(arguments=arguments):
                for name in (one for one in tree.walk(arguments) if isinstance(one, tree.Name)):
                    self._ranks.setdefault(name.text, len(self._ranks))
            case tree.Module():
                modules.define(scope, node)
            case tree.Assignment():
                raise events.stray_assignment(scope, node)
            case tree.Function(name=name):
                function = Function(node, scope.source)
                self.symbols.declare(name.text, Entry("function", scope.span(name), lambda: function))
                scope.refuse_repeats(node.parameters)
            case tree.Alias(name=name, target=target):
                self._aliases[name.text] = target.text
                self.symbols.declare(name.text, Entry("alias", scope.span(name), partial(self._alias, scope, target)))
            case tree.Use():
                self._use(scope, node)
            case tree.Units():
                self._units(scope, node)
            case tree.Loop(body=body):
                self._visit(scope, body, True)
            case tree.Subnetwork(name=name, body=body):
                self.subnetworks[name.text] = None
                self._visit(scope, body, in_loop)
            case tree.Conditional(body=body, otherwise=otherwise) if in_loop:
                self._visit(scope, [*body, *otherwise], True)
            case tree.Conditional():
                self._conditionals.append((scope, node))

    def _declare(self, scope: Scope, node: tree.Declaration) -> None:
        if node.keyword in SPECIES_KEYWORDS:
            self._declaring.add(scope.source)
        if node.keyword == "set" or node.clauses:
            binders = [clause for clause in node.clauses if isinstance(clause, tree.Binder)]
            self.symbols.note_labels([binders, node.value if node.keyword == "set" else None])
        resolve = partial(self._resolve, scope, node)
        self.symbols.declare(node.name.text, Entry(node.keyword, scope.span(node.name), resolve))

    def _resolve(self, scope: Scope, node: tree.Declaration) -> Symbol:
        return declarations.resolve(scope, node, None if node.keyword == "let" else self.overrides.get(node.name.text))

    def _alias(self, scope: Scope, target: tree.Name) -> Symbol:
        symbol = self.symbols.get(target.text, scope.span(target))
        if symbol is None:
            raise scope.error(target, f"unknown name `{target.text}`", self.symbols.suggest(target.text))
        return symbol

    def _use(self, scope: Scope, node: tree.Use) -> None:
        path = sources.used_path(node.path.text, scope.span(node))
        self._paths = self._paths or {Path(scope.source.path).resolve()}
        if path.resolve() in self._paths:
            if node.settings:
                raise scope.error(node, f"`{node.path.text}` is already in use, so it cannot be given values here")
            return
        self._paths.add(path.resolve())
        check_limit(len(self._paths), 10 * MAX_NESTING, "files", scope.span(node))
        source, statements, translated = self.used[id(node)] = sources.read_used(path, scope.span(node), self._reader)
        self._users[source] = scope.source
        renamed = {**translated.aliases, **translated.start_params} if translated else {}
        if translated:
            self.report.warnings += translated.warnings
            self.overrides = {renamed.get(name, name): value for name, value in self.overrides.items()}
            self.given = frozenset(renamed.get(name, name) for name in self.given)
        for written, value in node.settings:
            name = replace(written, text=renamed.get(written.text, written.text))
            if name.text not in self.overrides:
                self.overrides[name.text] = Written(value, scope.source)
                self._settings.append((scope, node, name))
            self.symbols.note_labels(value)
        self._visit(Scope(self.symbols, source), statements)
        scope.refuse_repeats([name for name, _ in node.settings])

    def _check_setting(self, scope: Scope, use: tree.Use, name: tree.Name) -> None:
        """`use ... with` may set only what the used file, or a file that it uses, declares."""
        entry, used = self.symbols.entries.get(name.text), self.used[id(use)].source
        outermost = entry and [entry.span, *(one.span for one in entry.span.instances())][-1]
        home = outermost.source if outermost else None
        while home is not used and home in self._users:
            home = self._users[home]
        if home is not used and name.text not in self.implicit:
            del self.overrides[name.text]
            hint = None if entry else self.symbols.suggest(name.text)
            raise scope.error(name, f"`{use.path.text}` has no `{name.text}` to set", hint)

    def _units(self, scope: Scope, node: tree.Units) -> None:
        for quantity, unit in node.settings:
            if quantity.text not in UNITS:
                raise scope.error(quantity, f"expected one of {', '.join(UNITS)}, found `{quantity.text}`")
            known = UNITS[quantity.text]
            if not isinstance(unit, tree.Name) or unit.text not in known:
                raise scope.error(unit, f"unknown unit of {quantity.text}", f"choose from {', '.join(known)}")
            if (earlier := self.units.setdefault(quantity.text, unit.text)) != unit.text:
                raise scope.error(
                    unit, f"the unit of {quantity.text} is already `{earlier}`", "values are not converted"
                )

    def _mention(self, scope: Scope, name: tree.Name) -> str:
        """A module mentions only the species that it is given. Returns the name in the symbol table."""
        if scope.instance:
            home, given = scope.unwrapped(name)
            if home.instance or not isinstance(given, tree.Name) or given.text in home.names:
                return scope.resolve(name)[0].text
            scope, name = home, given
        if name.text not in self._mentions and not (name.indices or name.path):
            self._mentions[name.text] = scope.span(name)
            self._ranks.setdefault(name.text, len(self._ranks))
        return name.text

    def _declare_mentioned_species(self) -> None:
        """A file needs no declarations until it, or a file that it uses, declares a species."""
        strict = set(self._declaring)
        for source in self._declaring:
            while source in self._users:
                strict.add(source := self._users[source])
        for name, span in sorted(self._mentions.items(), key=lambda item: self._ranks[item[0]]):
            if span.source not in strict and name not in self.symbols.entries:
                self.symbols.declare(name, Entry("species", span, partial(self._implicit, name, span)))
                self.implicit.add(name)
                if name not in self._reacting and name not in self.symbols.assigned:
                    hint = suggest(name, self._reacting) if len(self.report.warnings) < MAX_ERRORS else None
                    self.report.warn(f"`{name}` is in no reaction", span, hint)

    def _implicit(self, name: str, span: Span) -> Family:
        offset = self.symbols.allocate(Kind.SPECIES, 1, span)
        return self.symbols.add(Family(name, Kind.SPECIES, offset, span=span))
