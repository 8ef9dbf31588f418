"""Runs the compiler's passes in order."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from crnlang.compiler import data, finishing, sources, table_files
from crnlang.compiler.declarations import Written, is_single, settle
from crnlang.compiler.expand import Expander
from crnlang.compiler.outline import Outline
from crnlang.compiler.report import Report
from crnlang.compiler.scope import Scope
from crnlang.compiler.symbols import Symbols
from crnlang.diagnostics import CrnError, Source
from crnlang.files import read_source
from crnlang.ir import Family, Kind, Network
from crnlang.ir.family import split_name
from crnlang.ir.usage import follows_formula
from crnlang.syntax import flat, tree
from crnlang.syntax.parser import collector_paused, parse_value

Overrides = Mapping[str, Any]


def compile_file(path: Path, overrides: Overrides | None = None) -> Network:
    """The network of a `.crn` file. The tree of a bundled one is kept for the next call."""
    return compile_tree(*sources.read(path), overrides or {})


def compile_source(source: Source, overrides: Overrides | None = None, reader: sources.Reader = read_source) -> Network:
    """The network of `.crn` text. `reader` opens the files that it uses."""
    return compile_tree(source, flat.parse(source), overrides or {}, reader)


def written_value(text: str, origin: str) -> Written:
    """An override in the language's own syntax, such as `1..N` or `[1, 2]`, or a table as `@weights.csv`."""
    source = Source(origin, text)
    if text.startswith(table_files.ANY_FILE):
        path = tree.String(1, len(text), os.path.expanduser(text[1:]))
        return Written(tree.Apply(0, len(text), tree.Name(0, 1, text[0]), [path]), source)
    return Written(parse_value(source), source)


def compile_tree(
    source: Source, statements: Sequence[tree.Statement], overrides: Overrides, reader: sources.Reader = read_source
) -> Network:
    """The network of statements that are parsed already. A `CrnError` holds all the errors that were found."""
    report = Report()
    plan = Outline(overrides, report, reader)
    with collector_paused():
        plan.read(source, statements)
        symbols = plan.symbols
        _check_overrides(plan, source)
        for name, entry in symbols.entries.items():
            with report.attempt(entry.span):
                symbols.get(name)
                _refuse_clash(symbols, name)
        for name, (_, span) in symbols.homes.items():
            with report.attempt(span):
                settle(symbols, name)
        expander = Expander(plan)
        expander.expand(Scope(symbols, source), statements)
        expander.finish()
        expander.check_rules()
        events = expander.events.finish()
    report.stop_on_errors()
    # Before the network is made, since any param that these read then shapes it.
    late = _late_overrides(plan, source)
    network = Network(
        Path(source.path).stem,
        symbols.families,
        tuple(expander.blocks),
        tuple(symbols.starts),
        expander.constant,
        tuple(plan.subnetworks),
        frozenset(symbols.structural),
        plan.units,
        tuple(report.warnings),
        events=events,
        reaction_names=symbols.reactions,
    )
    network = _with_translations(network, [used.translated for used in plan.used.values() if used.translated])
    _refuse_following(plan, network)
    if symbols.reads_flux:
        network = finishing.with_fluxes(network)
    finishing.check_sizes(network)
    if symbols.derivatives:
        with report.attempt(next(iter(symbols.derivatives.values()))):
            network = finishing.with_derivatives(network, symbols.derivatives)
        report.stop_on_errors()
    network = network.with_values(late) if late else network
    network.check()
    plan.close()
    return network


def _with_translations(network: Network, models: list[sources.Translated]) -> Network:
    """The network with the other names of the models that it uses, and the ids and units of the first."""
    if not models:
        return network
    return replace(
        network,
        aliases={other: name for one in models for other, name in one.aliases.items() if other not in network.families},
        start_params={name: param for one in models for name, param in one.start_params.items()},
        # Events are known by their ranks, which mean something else here.
        origin=replace(models[0].origin, events={}),
    )


def _refuse_following(plan: Outline, network: Network) -> None:
    """SBML's initial assignment becomes a param's formula, which an event in the using file would make it follow."""
    imported = {one.source for one in plan.used.values() if one.translated and one.translated.origin.model}
    exempt = {*plan.overrides, *network.start_params.values()}
    for family in network.of_kind(Kind.PARAM) if imported else ():
        name, span = family.name, family.span
        if span and span.source in imported and name not in exempt and follows_formula(network, family):
            message = f"`{name}` only starts from this formula, but it reads a param that an event sets"
            hint = f"in the `use`, write `with {name} = NUMBER` to hold it, or `with {name} = FORMULA` to follow"
            raise CrnError(message, span, hint)


def _refuse_clash(symbols: Symbols, name: str) -> None:
    """A name in backticks may hold brackets, but results could not tell it from a member of a family."""
    if name.endswith("]"):
        stem, _, indices = name[:-1].partition("[")
        if indices and isinstance(family := symbols.get(stem), Family) and family.slot_of(indices) is not None:
            raise CrnError(f"`{name}` is also the name of a member of `{stem}`", symbols.entries[name].span)


def _check_overrides(plan: Outline, source: Source) -> None:
    for name, value in plan.overrides.items():
        stem = name if name in plan.symbols.entries else split_name(name)[0]
        keyword = plan.symbols.keyword(stem)
        if keyword is None and not plan.report.errors:
            raise CrnError(
                f"there is no param, set or species `{stem}` to set", source.path, plan.symbols.suggest(stem)
            )
        if keyword in ("let", "function", "alias"):
            hint = "set the name that it stands for" if keyword == "alias" else None
            raise CrnError(f"`{stem}` is declared with `{keyword}`, and cannot be set", source.path, hint)
        if value is None:
            raise CrnError(f"the value given for `{name}` is None", source.path)


def _late_overrides(plan: Outline, source: Source) -> dict[str, Any]:
    """Overrides of what has no declaration of its own: single members, and the species of a flat file."""
    late = {}
    for name, value in plan.overrides.items():
        is_private = name in plan.instances.declared and not is_single(Scope(plan.symbols, source), value)
        if is_private or name in plan.implicit or name not in plan.symbols.entries:
            late[name] = _as_data(plan.symbols, name, value) if isinstance(value, Written) else value
    return late


def _as_data(symbols: Symbols, name: str, value: Written) -> Any:
    scope, family = Scope(symbols, value.source), symbols.families.get(name)
    if family and (table := table_files.call(scope, value.node)):
        return family.index_set.arrange(table_files.array(scope, table, name, family.index_set)[1].value)
    return data.written_array(scope, value.node)
