"""`check`, `info` and `compile`."""

from __future__ import annotations

import argparse
import json
from typing import TYPE_CHECKING

from crnlang.cli.common import Commands, Options, add_file, command, load, note, output_path
from crnlang.diagnostics import CrnError, counted

if TYPE_CHECKING:
    from crnlang.ir import Network


def register(commands: Commands) -> None:
    add_file(command(commands, "check", check), several=True)

    parser = command(commands, "info", info)
    add_file(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")

    parser = command(commands, "compile", compile_network)
    add_file(parser)
    add_output_options(parser)


def add_output_options(parser: argparse.ArgumentParser) -> None:
    formats = ".xml for SBML, .crn for flat text, .py for a stand-alone right-hand side, .tex or .txt for the ODEs"
    parser.add_argument("-o", "--output", metavar="OUT", type=output_path, required=True, help=formats)
    parser.add_argument("--fold-constants", action="store_true", help="move constant species into the rate constants")
    parser.add_argument("--plain", action="store_true", help="for .crn: the dialect of nuskell and crnsimulator")
    parser.add_argument("--indexed", action="store_true", help="for .tex and .txt: one equation a family, with sums")


def check(options: Options) -> int:
    """Report the errors in files."""
    failed = False
    for file in options.file:
        try:
            note(f"{file}: {size(load(options, file))}")
        except CrnError as error:
            note(str(error))
            failed = True
    return int(failed)


def info(options: Options) -> None:
    """Count a network's species and reactions."""
    print_info(load(options), options.json)


def compile_network(options: Options) -> None:
    """Write a network as SBML, flat text, Python or equations."""
    write_network(load(options), options)


def size(network: Network) -> str:
    return f"{counted(network.n_species, 'species')}, {counted(network.n_reactions, 'reaction')}"


def print_info(network: Network, as_json: bool) -> None:
    from crnlang.ir.batches import is_catalytic_monomolecular

    subnetworks, catalytic = network.subnetwork_sizes(), is_catalytic_monomolecular(network)
    if as_json:
        counts = {"species": network.n_species, "reactions": network.n_reactions}
        print(json.dumps({**counts, "subnetworks": subnetworks, "catalytic_monomolecular": catalytic}))
        return
    print(f"{network.name}: {size(network)}")
    for name, reactions in subnetworks.items():
        print(f"  {name:<{max(map(len, subnetworks))}}  {reactions:>{len(f'{network.n_reactions:,}')},}")
    print(f"catalytic mono-molecular: {'yes' if catalytic else 'no'}")


def write_network(network: Network, options: Options) -> None:
    from crnlang.formats import save
    from crnlang.transform import fold_constants

    if options.fold_constants:
        network = fold_constants(network)
    save(network, options.output, **{name: True for name in ("plain", "indexed") if getattr(options, name)})
    note(f"wrote {options.output}: {size(network)}")
