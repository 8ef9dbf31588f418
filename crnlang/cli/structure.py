"""`analyze` and `graph`."""

from __future__ import annotations

import json
from pathlib import Path

from crnlang.cli.common import Commands, Options, command, emit, load
from crnlang.cli.options import add, add_file, add_output
from crnlang.diagnostics import CrnError


def register(commands: Commands) -> None:
    parser = command(commands, "analyze", analyze)
    add_file(parser)
    add(parser, "--json")
    parser.add_argument("--all", action="store_true", help="do not cut long lists and lines short")
    add_output(parser)

    parser = command(commands, "graph", graph)
    add_file(parser)
    level = "what a node stands for (default: species, if the network is small)"
    parser.add_argument("--level", choices=("species", "families"), help=level)
    add_output(parser, what="the graph, as .dot or .svg", usual="DOT on standard output")


def analyze(options: Options) -> None:
    """Find conservation laws, deficiency and other structure."""
    from crnlang import analysis

    found = analysis.analyze(load(options))
    emit([json.dumps(found.to_dict()) if options.json else found.text(options.all), "\n"], options.output)


def graph(options: Options) -> None:
    """Draw a network, as DOT or SVG."""
    from crnlang.formats import dot_writer

    suffix = Path(options.output or "").suffix.lower()
    if suffix not in ("", ".dot", ".gv", ".svg"):
        raise CrnError("cannot tell the graph's format from its name", options.output, "end it in .dot or .svg")
    writer = dot_writer.svg if suffix == ".svg" else dot_writer.dot
    emit(writer(load(options), options.level), options.output)
