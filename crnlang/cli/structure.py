"""`analyze` and `graph`."""

from __future__ import annotations

import json

from crnlang.cli.common import Commands, Options, add_file, command, emit, load, output_path


def register(commands: Commands) -> None:
    parser = command(commands, "analyze", analyze)
    add_file(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--all", action="store_true", help="do not cut long lists and lines short")
    parser.add_argument("-o", "--output", metavar="OUT", type=output_path, help="default: standard output")


def analyze(options: Options) -> None:
    """Find conservation laws, deficiency and other structure."""
    from crnlang import analysis

    found = analysis.analyze(load(options))
    emit([json.dumps(found.to_dict()) if options.json else found.text(options.all), "\n"], options.output)
