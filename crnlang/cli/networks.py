"""`check` and `compile`."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crnlang.cli.common import Commands, Options, command, load, note, perturbed
from crnlang.cli.options import add, add_file, add_imperfections, add_output, need
from crnlang.cli.values import positive
from crnlang.diagnostics import CrnError, counted

if TYPE_CHECKING:
    from crnlang.ir import Network

# COPASI and libRoadRunner take a time that is about quadratic in the reactions, and a few seconds at this many.
_SLOW_TO_LOAD = 1000
_FORMAT_OPTIONS = ("plain", "indexed", "compact", "until", "points", "rtol", "atol", "select")
_BILL_OPTIONS = ("until", "lab_fuel", "lab_rate")


def register(commands: Commands) -> None:
    add_file(command(commands, "check", check), several=True)

    parser = command(commands, "compile", compile_network)
    add_file(parser)
    add_output_options(parser)
    add(parser, "--seed")


def add_output_options(parser: argparse.ArgumentParser) -> None:
    """Those of every command that writes a network. `write_network` acts on them, and on a `--seed`."""
    formats = (
        "the network: .xml for SBML, .omex for a COMBINE archive, .crn for flat text, "
        ".py for a stand-alone right-hand side, .tex or .txt for the ODEs, .pil for the domains of DNA"
    )
    add_output(parser, what=formats, usual=None, required=True)
    parser.add_argument("--fold-constants", action="store_true", help="move constant species into the rate constants")
    parser.add_argument("--bimolecular", action="store_true", help="use helper species, for at most two reactants")
    parser.add_argument(
        "--fast", metavar="RATE", type=positive, help="the helpers' rate (default: 1000 times the network's own)"
    )
    parser.add_argument("--compact", action="store_true", help="for .xml and .omex: a form that loads faster elsewhere")
    parser.add_argument("--plain", action="store_true", help="for .crn: the dialect of nuskell and crnsimulator")
    parser.add_argument("--indexed", action="store_true", help="for .tex and .txt: one equation a family, with sums")
    dna = parser.add_argument_group("DNA strand displacement; with --until, the bill includes a run")
    dna.add_argument("--dna", action="store_true", help="write the gates that implement the network, and print a bill")
    fuel = "each gate's start value over the largest start value (default: 1e4, and more with helpers)"
    dna.add_argument("--fuel", metavar="RATIO", type=positive, help=fuel)
    dna.add_argument("--lab-fuel", metavar="M", type=positive, help="each gate's concentration in M (default: 1e-5)")
    dna.add_argument("--lab-rate", metavar="K", type=positive, help="the fastest displacement in /M/s (default: 1e6)")
    add_imperfections(parser)
    course = parser.add_argument_group("the time course in a .omex file")
    add(parser, "--until", usual="100, and 1000 for a Baum-Welch network", group=course)
    add(parser, "--points", usual="201", group=course)
    add(parser, "--rtol", usual="1e-8", group=course)
    add(parser, "--atol", usual="1e-12", group=course)
    add(parser, "--select", group=course)


def check(options: Options) -> int:
    """Report the errors in files."""
    failed = False
    for file in options.file:
        try:
            note(f"{file}: {_size(load(options, file))}")
        except CrnError as error:
            note(str(error))
            failed = True
    return int(failed)


def compile_network(options: Options) -> None:
    """Write a network as SBML, a COMBINE archive, flat text, Python, equations or DNA."""
    need(options, "--spread", "--seed")
    write_network(load(options), options)


def _size(network: Network) -> str:
    from crnlang.ir.events import count_events

    return network.describe_size() + (f", {counted(count_events(network.events), 'event')}" if network.events else "")


def write_network(network: Network, options: Options) -> None:
    from crnlang.formats.writing import options_for, save

    accepted = options_for(options.output)
    options.dna |= Path(options.output).suffix.lower() == ".pil"
    _check_usage(options, accepted)
    chosen = _given(options, accepted & {*_FORMAT_OPTIONS, *_BILL_OPTIONS})
    if options.bimolecular and not options.dna:
        chosen |= dict.fromkeys({"plain"} & accepted, True)
    network = _transformed(network, options)
    save(network, options.output, **chosen)
    note(f"wrote {options.output}: {_size(network)}")
    if options.dna:
        from crnlang.simulation.bill import dna_bill

        note(str(dna_bill(network, **_given(options, _BILL_OPTIONS))))
    if "compact" in accepted and network.n_reactions > _SLOW_TO_LOAD:
        _advise(network, options)


def _given(options: Options, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name))}


def _check_usage(options: Options, accepted: set[str]) -> None:
    suffix = Path(options.output).suffix
    if suffix.lower() == ".pil":
        for name in _given(options, ("spread", "leak")):
            options.usage_error(f"--{name} does not apply to .pil files, which hold the design")
    for name in _given(options, _FORMAT_OPTIONS):
        if name not in accepted and not (options.dna and name in _BILL_OPTIONS):
            options.usage_error(f"--{name} does not apply to {suffix} files")
    need(options, "--dna", "--fuel", "--lab-fuel", "--lab-rate")
    need(options, "--bimolecular or --dna", "--fast")


def _transformed(network: Network, options: Options) -> Network:
    from crnlang.transform import fold_constants, make_dna

    if options.dna:  # The flaws are those of the gates, so they come last.
        return perturbed(make_dna(network, options.fuel, options.fast), options)
    network = perturbed(network, options)
    if options.fold_constants:
        network = fold_constants(network)
    return _bimolecular(network, options.fast) if options.bimolecular else network


def _bimolecular(network: Network, fast: float | None) -> Network:
    from crnlang.transform.bimolecular import default_fast, make_bimolecular

    fast = fast or default_fast(network)
    result = make_bimolecular(network, fast)
    helpers, reactions = result.n_species - network.n_species, result.n_reactions - network.n_reactions
    if helpers:
        note(f"bimolecular: {helpers:,} more species and {reactions:,} more reactions, with --fast {fast:g}")
    else:
        note("bimolecular: no helpers are needed")
    return result


def _advise(network: Network, options: Options) -> None:
    from crnlang.transform import fold_constants

    note(f"note: COPASI and libRoadRunner are slow to load more than {_SLOW_TO_LOAD:,} reactions")
    if not options.compact and any(block.mass_action for block in network.blocks):
        note("  --compact writes catalysts as modifiers and shares rate laws, which loads faster")
    if (folded := fold_constants(network).n_reactions) < network.n_reactions and not (
        options.bimolecular or options.dna
    ):
        note(f"  --fold-constants leaves {counted(folded, 'reaction')}")
