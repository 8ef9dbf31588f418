"""`bw compile`, `info`, `learn`, `score`, `decode` and `sample`."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from crnlang import hmm
from crnlang.cli.common import (
    Commands,
    Options,
    assignment,
    command,
    count,
    emit,
    not_negative,
    note,
    output_path,
    picture_path,
    positive,
    progress_bar,
    table_path,
    whole,
)
from crnlang.cli.networks import add_output_options, print_info, write_network
from crnlang.cli.parallel import add_parallel
from crnlang.files import csv_lines

if TYPE_CHECKING:
    from crnlang.arrays import Floats
    from crnlang.ir import Network


def register(commands: Commands) -> None:
    summary = "learn hidden Markov models with the Baum-Welch network"
    group = commands.add_parser("bw", help=summary, description=summary.capitalize() + ".")
    commands = group.add_subparsers(title="commands", metavar="COMMAND", required=True)

    parser = command(commands, "compile", compile_network)
    _add_network_options(parser, wiring="paper")
    parser.add_argument("--primed", action="store_true", help="learn into separate species, as BW1 and BW2 do")
    add_output_options(parser)

    parser = command(commands, "info", info)
    _add_network_options(parser, wiring="paper")
    parser.add_argument("--primed", action="store_true", help="learn into separate species, as BW1 and BW2 do")
    parser.add_argument("--json", action="store_true", help="print JSON")

    parser = command(commands, "learn", learn)
    _add_network_options(parser, wiring="leaderless")
    parser.add_argument("--method", choices=("bw3", "bw2", "bw1", "classical"), default="bw3", help="default bw3")
    parser.add_argument("--until", metavar="T", type=positive, help="for bw3: run to this time")
    parser.add_argument("--iterations", metavar="N", type=whole, help="for the other methods: run this many")
    parser.add_argument("--restarts", metavar="N", type=count, default=1, help="keep the best of N starts")
    parser.add_argument("--rtol", metavar="R", type=positive, default=1e-6, help="the solver's relative tolerance")
    parser.add_argument("--atol", metavar="A", type=positive, help="an absolute tolerance for all species")
    parser.add_argument("-o", "--output", metavar="MODEL.json", type=output_path, help="write the learned model")
    parser.add_argument("--json", action="store_true", help="print the model and its status as JSON")
    parser.add_argument("--plot", metavar="OUT.png", type=picture_path, help="draw the run beside the classical one")
    add_parallel(parser)

    parser = command(commands, "score", score)
    _add_sequences(parser)
    _add_model(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, with each sequence's own log-likelihood")

    parser = command(commands, "decode", decode)
    _add_sequences(parser)
    _add_model(parser)
    parser.add_argument(
        "--segments", action="store_true", help="a row for each stretch in one state, not each position"
    )
    parser.add_argument(
        "--posteriors",
        action="store_true",
        help="each state's probability: a position always has it, a stretch its mean",
    )
    parser.add_argument("-o", "--output", metavar="OUT.csv", type=table_path, help="default: standard output")
    parser.add_argument("--plot", metavar="OUT.png", type=picture_path, help="draw the states along the sequence")

    parser = command(commands, "sample", sample)
    _add_model(parser)
    parser.add_argument("--length", metavar="L", type=count, required=True, help="symbols in each sequence")
    parser.add_argument("--count", metavar="N", type=count, default=1, help="sequences (default 1)")
    parser.add_argument("--seed", metavar="S", type=whole, default=0, help="default 0")
    parser.add_argument("-o", "--output", metavar="OUT.txt", type=output_path, help="default: standard output")
    parser.add_argument("--states", metavar="OUT.txt", type=output_path, help="also write the hidden states")

    parser = command(commands, "paper", paper)
    parser.add_argument("-o", "--output", metavar="FOLDER", default=".", help="for the two figures (default: this one)")


def _add_sequences(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sequences", metavar="SEQUENCES", help="a text or FASTA file, or a bundled one such as example-1"
    )
    formats = ("rows", "characters", "column", "headed-column", "fasta")
    parser.add_argument("--format", choices=formats, help="how to read the file, where it could be read two ways")


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="MODEL.json", required=True, help="a model file")


def _add_network_options(parser: argparse.ArgumentParser, wiring: str) -> None:
    _add_sequences(parser)
    start = parser.add_mutually_exclusive_group(required=True)
    start.add_argument("--hidden", metavar="N", type=count, help="start at a random model with N states")
    start.add_argument("--start", metavar="MODEL.json", help="start at this model")
    parser.add_argument(
        "--symbols", metavar="A,B,...", help="with --hidden: all the symbols (default: those in the data)"
    )
    parser.add_argument(
        "--pseudocount", metavar="C", type=not_negative, default=0, help="add this to each expected count (default 0)"
    )
    parser.add_argument("--seed", metavar="S", type=whole, default=0, help="for random starts (default 0)")
    parser.add_argument("--wiring", choices=("paper", "leaderless"), default=wiring, help=f"default {wiring}")
    parser.add_argument(
        "--aux", choices=("e-step", "uniform"), default="e-step", help="how alpha to xi start (default e-step)"
    )
    parser.add_argument("--learn-pi", action="store_true", help="learn the start probabilities too")
    parser.add_argument("--leader-state", metavar="STATE", help="for the paper wiring (default: the last that works)")
    parser.add_argument("--leader-symbol", metavar="SYMBOL", help="likewise")
    parser.add_argument(
        "--speed", metavar="SUBNETWORK=K", type=_speed, action="append", default=[], help="a rate constant other than 1"
    )


def _speed(text: str) -> tuple[str, float]:
    name, value = assignment(text)
    return name, positive(value)


def _read(options: Options, model_file: str | None) -> tuple[list[list[str]], hmm.HMM]:
    """The sequences, and the model from its file or else a random one."""
    from crnlang.hmm.sequence_files import sorted_symbols

    symbols = _given_symbols(options)
    model = hmm.HMM.load(model_file) if model_file is not None else None
    sequences = hmm.read_sequences(options.sequences, model.symbols if model else symbols, options.format)
    return sequences, model or hmm.HMM.random(options.hidden, symbols or sorted_symbols(sequences), options.seed)


def _given_symbols(options: Options) -> list[str] | None:
    """Written with separators or as one word of characters. Each character counts where it does in the file."""
    from crnlang.hmm.observations import SEPARATOR

    if (text := getattr(options, "symbols", None)) is None:
        return None
    if options.start:
        options.usage_error("--symbols goes with --hidden, since a model file lists its own")
    words = [word for word in SEPARATOR.split(text) if word]
    are_listed = len(words) > 1 and (options.format != "characters" or all(len(word) == 1 for word in words))
    return words if are_listed else list(text)


def _network_options(options: Options) -> dict[str, Any]:
    return {
        "wiring": options.wiring,
        "aux": options.aux,
        "learn_pi": options.learn_pi,
        "pseudocount": options.pseudocount,
        "leaders": (options.leader_state, options.leader_symbol),
        "speeds": dict(options.speed),
    }


def _describe(sequences: Sequence[Sequence[str]], model: hmm.HMM) -> str:
    from crnlang.diagnostics import counted

    sizes = f"H = {len(model.hidden)}, V = {len(model.symbols)}, L = {sum(map(len, sequences)):,}"
    return sizes if len(sequences) == 1 else f"{sizes} in {counted(len(sequences), 'sequence')}"


def _network(options: Options, **changes: Any) -> Network:
    sequences, model = _read(options, options.start)
    network = hmm.network(sequences, model, primed=options.primed, **_network_options(options) | changes)
    note(f"{options.wiring} wiring, {_describe(sequences, model)}")
    return network


def compile_network(options: Options) -> None:
    """Write the network that learns from these sequences."""
    write_network(_network(options), options)


def info(options: Options) -> None:
    """Count the species and reactions of that network."""
    print_info(_network(options, aux="uniform"), options.json)


def learn(options: Options) -> None:
    """Learn a model, by the network or classically.

    With no limit, it runs until it has converged or stalled. Ctrl-C keeps the best model so far.
    """
    if options.iterations is not None and options.method == "bw3":
        options.usage_error("bw3 runs in continuous time: limit it with --until, or choose another --method")
    if options.until is not None and options.method != "bw3":
        options.usage_error(f"{options.method} counts iterations: limit it with --iterations")
    sequences, model = _read(options, options.start)
    note(f"learning {_describe(sequences, model)}")
    names = ("method", "until", "iterations", "restarts", "seed", "rtol", "atol", "workers", "scheduler")
    with progress_bar("learning", options.until or options.iterations) as report:

        def progress(number: int, clock: float, log_likelihood: float) -> None:
            which = f"start {number + 1}, " if options.restarts > 1 else ""
            when = f"t = {clock:.3g}" if options.method == "bw3" else f"iteration {clock}"
            report(clock, f"{which}{when}, log-likelihood {log_likelihood:.4f}")

        settings = {name: getattr(options, name) for name in names} | _network_options(options)
        fit = hmm.learn(sequences, model, progress=progress, **settings)
    note(fit.summary() if fit.status == "converged" else f"{fit.summary()}\n{fit.reason}")
    if options.output:
        note(str(fit.model))
        fit.model.save(options.output)
    if options.json:
        print(json.dumps(fit.to_dict()))
    elif not options.output:
        print(fit.model.to_json(), end="")
    if options.plot:
        from crnlang.plot.learning import plot_learning

        alone = options.method == "classical" or fit.interrupted
        shared = {"learn_pi": options.learn_pi, "pseudocount": options.pseudocount}
        beside = [] if alone else [hmm.learn(sequences, fit.start, "classical", **shared)]
        plot_learning([fit, *beside], options.plot)


def score(options: Options) -> None:
    """Print the log-likelihood of sequences under a model."""
    sequences, model = _read(options, options.model)
    total = hmm.score(sequences, model)
    each = [hmm.score([sequence], model) for sequence in sequences] if options.json else []
    print(json.dumps({"log_likelihood": total, "sequences": each}) if options.json else total)


def decode(options: Options) -> None:
    """Write the likeliest hidden states, and each state's probability, as CSV."""
    sequences, model = _read(options, options.model)
    paths = hmm.decode(sequences, model)
    if options.plot:
        from crnlang.plot.learning import plot_decoding

        plot_decoding(sequences, model, options.plot)
    if options.segments:
        rows = _segments(paths, hmm.posteriors(sequences, model) if options.posteriors else [], model)
    else:
        rows = _positions(sequences, paths, model)
    emit(csv_lines(rows), options.output)


def _positions(sequences: list[list[str]], paths: list[list[Any]], model: hmm.HMM) -> Iterator[list[Any]]:
    yield ["sequence", "position", "symbol", "state", *(f"P({state})" for state in model.hidden)]
    for number, columns in enumerate(zip(sequences, paths, hmm.posteriors(sequences, model)), 1):
        for position, (symbol, state, shares) in enumerate(zip(columns[0], columns[1], columns[2].tolist()), 1):
            yield [number, position, symbol, state, *shares]


def _segments(paths: list[list[Any]], posteriors: list[Floats], model: hmm.HMM) -> Iterator[list[Any]]:
    yield ["sequence", "first", "last", "state", *(f"P({state})" for state in model.hidden if posteriors)]
    for number, path in enumerate(paths, 1):
        last = 0
        for state, stretch in groupby(path):
            first, last = last, last + len(list(stretch))
            means = posteriors[number - 1][first:last].mean(axis=0).tolist() if posteriors else []
            yield [number, first + 1, last, state, *means]


def sample(options: Options) -> None:
    """Draw random sequences from a model."""
    from crnlang.hmm.sequence_text import is_text_alphabet

    model = hmm.HMM.load(options.model)
    sequences, paths = hmm.sample(model, options.length, options.count, options.seed)
    is_text = is_text_alphabet(model.symbols) and not {" ", '"'}.isdisjoint(model.symbols)
    emit(map(_running_text if is_text else _line, sequences), options.output)
    if options.states:
        emit(map(_line, paths), options.states)


def _running_text(symbols: Sequence[object]) -> str:
    return "".join(map(str, symbols)) + "\n"


def _line(symbols: Sequence[object]) -> str:
    """Quotes keep a symbol whole where it holds a separator."""
    return " ".join(f'"{text}"' if set(text) & set(" ,;#>") else text for text in map(str, symbols)) + "\n"


def paper(options: Options) -> None:
    """Run the paper's three examples, and draw its figures 4 and 5."""
    from crnlang.hmm.paper import EXAMPLES
    from crnlang.plot.paper import figure_4, figure_5

    fourth, fifth = (output_path(f"{options.output}/figure-{number}.png") for number in (4, 5))
    results = {name: example.fits() for name, example in EXAMPLES.items()}
    for name, fits in results.items():
        for fit in fits.values():
            print(f"{name}, {fit.summary()}\n{fit.model}\n")
    figure_4(results["figure 4a"], results["figure 4b"], fourth)
    figure_5(results["casino"], fifth)
    note(f"wrote {fourth} and {fifth}")
