"""`info`: what a network holds."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from textwrap import fill
from typing import TYPE_CHECKING

from crnlang.cli.common import Commands, Options, command, emit, load
from crnlang.cli.options import add, add_file, add_output
from crnlang.diagnostics import counted

if TYPE_CHECKING:
    from crnlang.ir import Family, Network

_MOST_LISTED = 20
_WIDTH = 100


def register(commands: Commands) -> None:
    parser = command(commands, "info", info)
    add_file(parser)
    parser.add_argument("--all", action="store_true", help="do not cut long lists short")
    add(parser, "--json")
    add_output(parser)


def info(options: Options) -> None:
    """Count a network's species, reactions and events, and list its names and values."""
    from crnlang.ir.batches import is_catalytic_monomolecular
    from crnlang.ir.events import count_events

    network = load(options)
    counts = network.n_species, network.n_reactions, count_events(network.events), network.subnetwork_sizes()
    lines = list(count_lines(network.name, *counts, is_catalytic_monomolecular(network), options.json))
    emit(
        lines if options.json else [*lines, *_contents(network, None if options.all else _MOST_LISTED)], options.output
    )


def count_lines(
    name: str, species: int, reactions: int, events: int, subnetworks: Mapping[str, int], catalytic: bool, as_json: bool
) -> Iterator[str]:
    counts = {"species": species, "reactions": reactions} | ({"events": events} if events else {})
    if as_json:
        yield json.dumps({**counts, "subnetworks": subnetworks, "catalytic_monomolecular": catalytic}) + "\n"
        return
    yield f"{name}: {', '.join(map(counted, counts.values(), ('species', 'reaction', 'event')))}\n"
    for subnetwork, size in subnetworks.items():
        yield f"  {subnetwork:<{max(map(len, subnetworks))}}  {size:>{len(f'{reactions:,}')},}\n"
    yield f"catalytic mono-molecular: {'yes' if catalytic else 'no'}\n"


def _contents(network: Network, most: int | None) -> Iterator[str]:
    from crnlang.ir import Kind

    def entry(family: Family) -> str:
        """A lone value is written as `--set` takes it."""
        if family.index_set.shape or family.kind is Kind.DERIVED or not family.size:
            return family.index_set.describe(family.name, family.path).replace(", ", ",")
        return (
            f"{family.name}={(network.x0 if family.kind is Kind.SPECIES else network.param_values)[family.offset]:.6g}"
        )

    def line(heading: str, entries: Iterable[str], total: int) -> str:
        shown = list(islice(entries, most))
        more = f" and {total - len(shown):,} more (--all lists them)" * (total > len(shown))
        text = f"{heading}: {', '.join(shown)}{more}"
        return (
            fill(text, _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False) + "\n"
            if total
            else ""
        )

    yield line("units", (f"{what} in {unit}" for what, unit in network.units.items()), len(network.units))
    for heading, kind in (("species", Kind.SPECIES), ("params", Kind.PARAM), ("derived", Kind.DERIVED)):
        yield line(heading, map(entry, network.of_kind(kind)), len(network.of_kind(kind)))
    targets = [
        one
        for kind in network.event_targets
        for one in network.of_kind(kind)
        if network.event_targets[kind][one.slots].any()
    ]
    yield line("set by events", (family.name for family in targets), len(targets))
