"""One version of an open file, compiled as far as it goes. Templates are counted, and never written out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from crnlang.compiler import sources
from crnlang.compiler.driver import compile_tree
from crnlang.diagnostics import CrnError, Diagnostic, Source, Span
from crnlang.formats.reading import read_used
from crnlang.ir import Network
from crnlang.syntax import tree
from crnlang.syntax.parser import parse


class Definition(NamedTuple):
    kind: str  # the keyword that declares it, or `label`, `index`, `argument`, `instance` or `reaction`
    span: Span
    module: str | None = None  # of an instance


@dataclass
class Analysis:
    source: Source
    statements: Sequence[tree.Statement] = ()
    network: Network | None = None  # only without errors
    diagnostics: list[Diagnostic] = field(default_factory=list)
    definitions: dict[str, Definition] = field(default_factory=dict)
    modules: dict[str, tuple[Source, tree.Module]] = field(default_factory=dict)
    used: dict[str, tree.Use] = field(default_factory=dict)  # by path, the statement here that leads to each file
    stored_in: dict[Source, Path] = field(default_factory=dict)  # of used texts that are translated or unpacked


def analyze(source: Source, earlier: Analysis | None = None) -> Analysis:
    """A line that is being typed rarely parses, so a file with syntax errors keeps its `earlier` definitions."""
    analysis = Analysis(source)
    try:
        analysis.statements = parse(source)
    except CrnError as error:
        analysis.diagnostics = error.diagnostics
        if earlier:
            analysis.definitions, analysis.modules = earlier.definitions, earlier.modules
        return analysis
    _find_definitions(analysis)
    try:
        analysis.network = compile_tree(source, analysis.statements, {}, read_used)
        analysis.diagnostics = list(analysis.network.warnings)
    except CrnError as error:
        analysis.diagnostics = error.diagnostics
    return analysis


def _find_definitions(analysis: Analysis) -> None:
    """A name is defined by its declaration, or else where it first stands as a species or a label."""
    declared: dict[str, Definition] = {}
    mentioned: dict[str, Definition] = {}
    files: list[tuple[Source, Sequence[tree.Statement], tree.Use | None]] = [
        (analysis.source, analysis.statements, None)
    ]
    for source, statements, entry in files:
        for node in tree.statements_in(statements, into_modules=False):
            if isinstance(node, tree.Module):
                analysis.modules.setdefault(node.name.text, (source, node))
            for kind, name, is_declared in _names_in(node):
                table = declared if is_declared else mentioned
                if name.text not in table:
                    table[name.text] = Definition(kind, Span(source, name.start, name.end), _module_of(node))
            if isinstance(node, tree.Use) and (path := used_file(source, node)) and _key(path) not in analysis.used:
                analysis.used[_key(path)] = entry or node
                with suppress(CrnError):  # the compiler reports it
                    used = sources.read_used(path, Span(source, node.start, node.end), read_used)
                    files.append((used.source, used.statements, entry or node))
                    analysis.used[_key(used.source.path)] = entry or node
                    if used.source.path != str(path) or path.suffix != ".crn":
                        analysis.stored_in[used.source] = path
    analysis.definitions = mentioned | declared


def module_names(source: Source, module: tree.Module) -> dict[str, Definition]:
    """Its private names."""
    found: dict[str, Definition] = {}
    for node in tree.statements_in(module.body):
        for kind, name, _ in filter(lambda one: one[2] or one[0] == "reaction", _names_in(node)):
            found.setdefault(name.text, Definition(kind, Span(source, name.start, name.end), _module_of(node)))
    return found


def _module_of(node: tree.Statement) -> str | None:
    return node.module.text if isinstance(node, tree.Instance) else None


def used_file(source: Source, node: tree.Use) -> Path | None:
    try:
        return sources.used_path(node.path.text, Span(source, node.start, node.end))
    except CrnError:
        return None


def _key(path: Path | str) -> str:
    return str(Path(path).resolve())


def place_here(analysis: Analysis, diagnostic: Diagnostic) -> Span:
    """Where to show a message: one about another file is shown at the instance or `use` that leads there."""
    place = diagnostic.place
    if isinstance(place, Span) and place.source is analysis.source:
        return place
    for instance in place.instances() if isinstance(place, Span) else ():
        if instance.span.source is analysis.source:
            return instance.span
    use = analysis.used.get(_key(place.source.path if isinstance(place, Span) else place or ""))
    return Span(analysis.source, use.start, use.end) if use else Span(analysis.source, 0, 0)


def _names_in(node: tree.Statement) -> Iterator[tuple[str, tree.Name, bool]]:
    match node:
        case tree.Reaction():
            yield from (("species", name, False) for name in node.species)
            if node.name:
                yield "reaction", node.name, False
        case tree.Reactions():
            yield from (("species", term.species, False) for term in node.terms)
            yield from (("reaction", name, False) for name, _ in node.names.values())
        case tree.Instance():
            if node.name:
                yield "instance", node.name, True
            yield from (("species", one.value, False) for one in node.arguments if isinstance(one.value, tree.Name))
        case tree.StartValue() | tree.RateRule():
            yield "species", node.species, False
        case tree.Function():
            yield "function", node.name, True
        case tree.Alias():
            yield "alias", node.name, True
        case tree.Declaration():
            yield node.keyword, node.name, True
            sets = [clause.members for clause in node.clauses if isinstance(clause, tree.Binder)]
            for literal in (*sets, node.value):
                if isinstance(literal, tree.Operation) and literal.operator == "set":
                    parts = (part for member in literal.operands for part in tree.components(member))
                    yield from (("label", part, False) for part in parts if isinstance(part, tree.Name))
