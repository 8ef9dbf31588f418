"""`analyze` and `graph`."""

from __future__ import annotations

import json
from pathlib import Path

from crnlang.cli.common import Commands, Options, add_file, command, emit, load, output_path
from crnlang.diagnostics import CrnError


def register(commands: Commands) -> None:
    parser = command(commands, "analyze", analyze)
    add_file(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--all", action="store_true", help="do not cut long lists and lines short")
    parser.add_argument("-o", "--output", metavar="OUT", type=output_path, help="default: standard output")

    parser = command(commands, "graph", graph)
    add_file(parser)
    parser.add_argument("--level", choices=("species", "families"), help="default: species, if the network is small")
    parser.add_argument("-o", "--output", metavar="OUT", type=output_path, help=".dot or .svg (default: print DOT)")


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
