"""What an editor asks about a place in a file: its meaning, its definition, and what could be written there."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from crnlang.compiler.expressions import CONSTANTS
from crnlang.compiler.functions import BUILT_IN
from crnlang.diagnostics import Source, Span, counted
from crnlang.ir import Family, Kind, Network
from crnlang.ir.events import FORMULA_OPTIONS, SWITCH_OPTIONS, count_events
from crnlang.ir.family import show_number
from crnlang.lsp.analysis import Analysis, Definition, module_names, used_file
from crnlang.syntax import tree
from crnlang.syntax.tree import body_of, statements_in
from crnlang.syntax.words import EVENT_WORDS, KEYWORDS, NAME, SOFT_KEYWORDS, spell_name

_LEXEME = re.compile(rf'#.*|"(?:[^"\\]|\\.)*"?|@ *[a-z]*|(?P<name>{NAME}|`[^`]+`)')
_AT_OPTION = re.compile(r"(^|[:;{])\s*(at|when)\s+[\w.`(][^{};]*\s\[([^][(]*,)?\s*\w*$")
_STEM = re.compile(rf"(?:(?:{NAME}|`[^`]+`)(?:\[[^][]*\])?\.)+$")  # what stands before a private name
_EXCERPT = 200
_NOUNS = {Kind.SPECIES: "species", Kind.PARAM: "value", Kind.DERIVED: "derived value"}


def definition(analysis: Analysis, offset: int) -> Span | None:
    if found := _definition(analysis, offset):
        path = analysis.stored_in.get(found.span.source)
        return Span(Source(str(path), ""), 0, 0) if path else found.span
    for node in _enclosing(analysis, offset):
        if isinstance(node, tree.Use) and offset <= node.end and (path := used_file(analysis.source, node)):
            return Span(Source(str(path), ""), 0, 0)
    return None


def hover(analysis: Analysis, offset: int) -> str | None:
    """Markdown: the name's declaration, size and value, and the reactions and events that the statement stands for."""
    parts, network = [], analysis.network
    enclosing = _enclosing(analysis, offset)
    node = enclosing[-1] if enclosing else None
    names_subnetwork = isinstance(node, tree.Subnetwork) and offset <= node.start + len(node.name.text)
    if (found := _definition(analysis, offset)) and not names_subnetwork:
        lines = [_line_at(found.span)]
        stem, name = _name_at(analysis.source, offset)
        is_local = found.kind in ("index", "argument", "module") or any(
            isinstance(one, tree.Module) for one in enclosing
        )
        family = network.families.get(".".join([*stem, name])) if network and not is_local else None
        lines += [f"# {_describe(network, family)}"] if network and family else []
        parts.append(_code_block("\n".join(lines)))
    if network and node and offset <= analysis.source.line_end(node.end):
        for kind, count, noun in ((tree.Reaction, _reactions, "reaction"), (tree.Event, _events, "event")):
            if inside := [one for one in statements_in([node]) if isinstance(one, kind | tree.Instance)]:
                total = count(network, analysis.source, node.start, inside[-1].end)
                parts += [counted(total, noun)] if total or any(isinstance(one, kind) for one in inside) else []
    return "\n\n".join(parts) or None


def completions(analysis: Analysis, line: str, offset: int) -> dict[str, str]:
    """The kind of each word that could follow the start of a `line`. The analysis may be of an earlier version."""
    last = [*_LEXEME.finditer(line)][-1:]
    lexeme = last[0][0] if last and last[0].end() == len(line) else ""
    if lexeme.startswith("@"):
        return dict.fromkeys(("initial", "constant"), "keyword")
    if lexeme.startswith(("#", '"')):
        return {}
    if _AT_OPTION.search(line):
        return dict.fromkeys([*FORMULA_OPTIONS, *SWITCH_OPTIONS], "keyword")
    names = analysis.definitions | _locals(analysis, offset)
    if stem := _stem(line.removesuffix(lexeme)):
        return {spell_name(name): found.kind for name, found in _inside(analysis, names, stem).items()}
    return {
        **dict.fromkeys(sorted(KEYWORDS | SOFT_KEYWORDS | EVENT_WORDS), "keyword"),
        **dict.fromkeys(BUILT_IN, "function"),
        **dict.fromkeys([*CONSTANTS, "time"], "built-in"),
        **dict.fromkeys(map(spell_name, analysis.modules), "module"),
        **{spell_name(name): found.kind for name, found in names.items()},
    }


def _name_at(source: Source, offset: int) -> tuple[list[str], str]:
    """The instances before the name, and the name, which is empty if there is none."""
    line = source.text.rfind("\n", 0, offset) + 1
    for match in _LEXEME.finditer(source.text, line, source.line_end(offset)):
        if match.end() >= offset:
            if match.start() <= offset and (name := match["name"]) and name not in KEYWORDS:
                return _stem(source.text[line : match.start()]), name.strip("`")
            break
    return [], ""


def _stem(before: str) -> list[str]:
    match = _STEM.search(before[-_EXCERPT:])
    return [name.strip("`") for name in re.findall(rf"({NAME}|`[^`]+`)(?:\[[^][]*\])?\.", match[0])] if match else []


def _inside(analysis: Analysis, names: dict[str, Definition], stem: list[str]) -> dict[str, Definition]:
    """The names that may follow these instances and their dots."""
    for instance in stem:
        module = analysis.modules.get(names[instance].module or "") if instance in names else None
        names = module_names(*module) if module else {}
    return names


def _definition(analysis: Analysis, offset: int) -> Definition | None:
    (stem, name), enclosing = _name_at(analysis.source, offset), _enclosing(analysis, offset)

    def is_at(key: tree.Name | None) -> bool:
        return key is not None and key.start <= offset <= key.start + len(key.text)

    if not name or any(is_at(key) for node in enclosing for key in _keys(node)):
        return None
    if isinstance(node := enclosing[-1] if enclosing else None, tree.Instance | tree.Module):
        written = node.module if isinstance(node, tree.Instance) else node.name
        source, module = analysis.modules.get(written.text, (analysis.source, None))
        if module and is_at(written):
            return Definition("module", Span(source, module.name.start, module.name.end))
        if isinstance(node, tree.Instance) and any(is_at(argument.key) for argument in node.arguments):
            own = [one for one, _ in module.parameters if one.text == name] if module else []
            return Definition("argument", Span(source, own[0].start, own[0].end)) if own else None
    return _inside(analysis, analysis.definitions | _locals(analysis, offset), stem).get(name)


def _keys(node: tree.Statement) -> Iterator[tree.Name]:
    """The names in a statement that stand for no declaration: those of its rates, its options, and itself."""
    if isinstance(node, tree.Reaction) and node.rates:
        yield from (item.key for item in node.rates.items if item.key)
    elif isinstance(node, tree.Event):
        yield from filter(None, (node.name, *(key for key, _ in node.options)))


def _enclosing(analysis: Analysis, offset: int) -> list[tree.Statement]:
    """The last statement that starts at or before the offset, after the blocks that hold it."""
    path, statements = [], analysis.statements
    while place := bisect_right(statements, offset, key=lambda node: node.start):
        path.append(statements[place - 1])
        statements = body_of(path[-1])
    return path


def _locals(analysis: Analysis, offset: int) -> dict[str, Definition]:
    found: dict[str, Definition] = {}
    with suppress(RecursionError):  # the compiler reports what is nested too deeply
        for node in _enclosing(analysis, offset):
            if isinstance(node, tree.Module):
                found |= module_names(analysis.source, node)
            for kind, name in _bound_names(node, offset):
                found[name.text] = Definition(kind, Span(analysis.source, name.start, name.end))
    return found


def _bound_names(node: tree.Statement, offset: int) -> Iterator[tuple[str, tree.Name]]:
    if isinstance(node, tree.Function):
        yield from (("argument", name) for name in node.parameters)
    if isinstance(node, tree.Module):
        yield from (("argument", name) for name, _ in node.parameters)
    clauses = list(node.clauses) if isinstance(node, tree.Loop | tree.Declaration) else []
    head = [node.trigger, node.options] if isinstance(node, tree.Event) else clauses if body_of(node) else node
    for part in tree.walk(head):
        if isinstance(part, tree.Comprehension | tree.Listed) and part.start <= offset < part.end:
            clauses = clauses + part.clauses
    yield from (("index", name) for clause in clauses if isinstance(clause, tree.Binder) for name in clause.names)


def _describe(network: Network, family: Family) -> str:
    members = family.index_set
    if members.shape:
        shape = " × ".join(f"{length:,}" for length in members.shape)
        extent = "" if len(members.shape) == 1 and members.cells is None else f" in a {shape} array"
        return f"{members.describe(family.name, family.path)}: {counted(family.size, _NOUNS[family.kind])}{extent}"
    if family.kind is Kind.SPECIES:
        verb = "is held" if network.constant[family.offset] else "starts"
        return f"{family.name} {verb} at {show_number(network.x0[family.offset])}"
    if family.kind is Kind.PARAM:
        verb = "starts at" if network.changing_params[family.offset] else "is"
        return f"{family.name} {verb} {show_number(network.param_values[family.offset])}"
    return f"{family.name} is a derived quantity"


def _reactions(network: Network, source: Source, start: int, end: int) -> int:
    """The reactions that stem from this stretch of the file."""
    total = 0
    for block in network.blocks:
        if _is_made_in(block.span, source, start, end):
            total += block.size * (not block.is_rule)
        elif block.span.source is source and not block.is_rule:
            places = block.span.start if block.passage is None else block.offsets
            within = int(np.count_nonzero((start <= places) & (places < end)))
            total += within * (block.size if block.passage is None else 1)
    return total


def _events(network: Network, source: Source, start: int, end: int) -> int:
    made = [events for events in network.events if _is_made_in(events.span, source, start, end)]
    own = [events for events in network.events if events.span.source is source and events not in made]
    places = [np.full(one.size, one.span.start) if one.offsets is None else one.offsets for one in own]
    return count_events(made) + sum(int(np.count_nonzero((start <= some) & (some < end))) for some in places)


def _is_made_in(span: Span, source: Source, start: int, end: int) -> bool:
    """Whether the place is in an instance that this stretch of the file makes."""
    return any(one.span.source is source and start <= one.span.start < end for one in span.instances())


def _line_at(span: Span) -> str:
    text = span.source.text
    first = max(text.rfind("\n", 0, span.start) + 1, span.start - _EXCERPT // 2)
    line = text[first : span.source.line_end(span.start)].strip()
    return line if len(line) <= _EXCERPT else f"{line[:_EXCERPT]} ..."


def _code_block(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}crn\n{text}\n{fence}"
