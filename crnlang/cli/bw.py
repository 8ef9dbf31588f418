"""`bw compile`, `info`, `learn`, `score`, `decode` and `sample`."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from crnlang import hmm
from crnlang.cli.common import Commands, Options, command, command_group, emit, note, progress_bar, write_plot
from crnlang.cli.info import count_lines
from crnlang.cli.networks import add_output_options, write_network
from crnlang.cli.options import add, add_imperfections, add_output, add_parallel, add_plot, add_repeated, need
from crnlang.cli.values import assignment, count, not_negative, output_path, positive
from crnlang.files import csv_lines

if TYPE_CHECKING:
    from crnlang.arrays import Floats
    from crnlang.hmm.design import Design
    from crnlang.hmm.observations import Observations

_NETWORK_METHODS = ("bw3", "bw2", "bw1", "stream")
_ARCHIVED_ROUNDS = 20


def register(commands: Commands) -> None:
    commands = command_group(commands, "bw", "learn hidden Markov models with the Baum-Welch network")
    primed = "learn into separate species, as BW1 and BW2 do"

    parser = command(commands, "compile", compile_network)
    _add_network_options(parser, _NETWORK_METHODS, wiring="paper")
    parser.add_argument("--primed", action="store_true", help=primed)
    add_output_options(parser)

    parser = command(commands, "info", info)
    _add_network_options(parser, _NETWORK_METHODS, wiring="paper")
    parser.add_argument("--primed", action="store_true", help=primed)
    add(parser, "--json")
    add_output(parser)

    parser = command(commands, "learn", learn)
    _add_network_options(parser, (*_NETWORK_METHODS, "classical"), wiring="leaderless")
    add(parser, "--until", "for bw3 and stream")
    add(parser, "--iterations", "for bw1, bw2 and classical")
    add_imperfections(parser)
    add(parser, "--stochastic")
    add(parser, "--volume", "each group of species holds one unit", usual="1000")
    add(parser, "--starts", "the best is kept", aliases=["--restarts"], dest="restarts", default=1)
    add(parser, "--rtol", usual="1e-6, and for stream up to 1e-2")
    add(parser, "--atol")
    add_output(parser, "MODEL.json", "the learned model")
    add(parser, "--json", "the model with its status")
    add_plot(parser, "the learning, beside that of the classical algorithm")
    add_parallel(parser)

    parser = command(commands, "score", score)
    _add_sequences(parser)
    _add_model(parser)
    add(parser, "--json", "with each sequence's own log-likelihood")
    add_output(parser)

    parser = command(commands, "decode", decode)
    _add_sequences(parser)
    _add_model(parser)
    segments = "write a row for each stretch in one state, not for each position"
    parser.add_argument("--segments", action="store_true", help=segments)
    posteriors = "with --segments, add each state's mean probability; positions always have theirs"
    parser.add_argument("--posteriors", action="store_true", help=posteriors)
    add_output(parser, "OUT.csv")
    add_plot(parser, "the states along the sequences")

    parser = command(commands, "sample", sample)
    _add_model(parser)
    add(parser, "--length", required=True)
    parser.add_argument("--count", metavar="N", type=count, default=1, help="how many sequences (default: 1)")
    add(parser, "--seed", default=0)
    add_output(parser, "OUT.txt", "the sequences")
    parser.add_argument("--states", metavar="OUT.txt", type=output_path, help="also write the hidden states")

    add_output(command(commands, "paper", paper), "FOLDER", "the two figures", "this folder", type=str, default=".")


def _add_sequences(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sequences", metavar="SEQUENCES", help="a text or FASTA file, or a bundled one such as example-1"
    )
    formats = ("rows", "characters", "column", "headed-column", "fasta")
    parser.add_argument("--format", choices=formats, help="how to read the file, where it could be read two ways")


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="MODEL.json", required=True, help="a model file")


def _add_network_options(parser: argparse.ArgumentParser, methods: Sequence[str], wiring: str) -> None:
    _add_sequences(parser)
    start = parser.add_mutually_exclusive_group(required=True)
    start.add_argument("--hidden", metavar="N", type=count, help="start at a random model with N states")
    start.add_argument("--start", metavar="MODEL.json", help="start at this model")
    parser.add_argument(
        "--symbols", metavar="A,B,...", help="with --hidden: all the symbols (default: those in the data)"
    )
    parser.add_argument(
        "--pseudocount", metavar="C", type=not_negative, default=0, help="add this to each expected count (default: 0)"
    )
    add(parser, "--seed", default=0)
    parser.add_argument("--method", choices=methods, default="bw3", help="how to learn (default: bw3)")
    hold = "how long a symbol is shown to stream (default: 100), or a round of bw1 or bw2 lasts"
    parser.add_argument("--hold", metavar="T", type=positive, help=hold)
    parser.add_argument(
        "--memory", metavar="N", type=positive, help="for stream: how many symbols it remembers (default: it grows)"
    )
    parser.add_argument("--repeats", metavar="N", type=count, help="for stream: how often the data are shown")
    parser.add_argument(
        "--wiring", choices=("paper", "leaderless"), help=f"of the Baum-Welch network (default: {wiring})"
    )
    parser.add_argument(
        "--aux", choices=("e-step", "uniform"), default="e-step", help="how alpha to xi start (default: e-step)"
    )
    parser.add_argument("--learn-pi", action="store_true", help="learn the start probabilities too")
    parser.add_argument("--leader-state", metavar="STATE", help="for the paper wiring (default: the last that works)")
    parser.add_argument("--leader-symbol", metavar="SYMBOL", help="for the paper wiring (default: the last that works)")
    speed = "give a subnetwork a rate constant other than 1"
    add_repeated(parser, "--speed", speed, metavar="SUBNETWORK=K", type=_speed, default=[])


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
    names = ("method", "aux", "learn_pi", "pseudocount", "hold", "memory", "repeats")
    for name in ("memory", "repeats"):
        if getattr(options, name) and options.method != "stream":
            options.usage_error(f"--{name} needs --method stream")
    if options.hold and options.method in ("bw3", "classical"):
        options.usage_error("--hold needs --method stream, bw1 or bw2")
    leaders = options.leader_state, options.leader_symbol
    return {name: getattr(options, name) for name in names} | {"leaders": leaders, "speeds": dict(options.speed)}


def _problem(options: Options) -> tuple[Design, Observations, hmm.HMM]:
    """What `compile` and `info` are asked about."""
    from crnlang.hmm.design import Design, default_wiring
    from crnlang.hmm.observations import encode
    from crnlang.hmm.sizes import describe_problem

    wiring = options.wiring or default_wiring(options.method)
    design = Design(wiring=wiring, primed=options.primed, **_network_options(options))
    sequences, model = _read(options, options.start)
    data = encode(sequences, model.symbols)
    kind = "streaming network" if design.method == "stream" else f"{wiring} wiring"
    note(f"{kind}, {describe_problem(data, model)}")
    return design, data, model


def compile_network(options: Options) -> None:
    """Write the network that learns from these sequences."""
    from crnlang.formats.writing import options_for
    from crnlang.hmm import networks, streaming
    from crnlang.hmm.outlook import outlook

    design, data, model = _problem(options)
    until = design.hold and _ARCHIVED_ROUNDS * design.hold
    if design.method == "stream":
        showing = streaming.Showing.of(design, len(data.codes))
        until = showing.duration(len(data.codes))
        note(f"{showing.describe(len(data.codes))}; run it to t = {until:.15g}")
    if "until" in options_for(options.output):
        options.until = options.until or until
    write_network(networks.build(design, data, model), options)
    if not (options.spread or options.leak) and (verdict := outlook(design, data, model)):
        note(verdict)


def info(options: Options) -> None:
    """Count the species and reactions of that network, however large."""
    from crnlang.hmm.sizes import size_of

    design, data, model = _problem(options)
    size = size_of(design, data, model)
    counts = size.species, size.reactions, size.events, size.subnetworks
    emit(count_lines(design.file, *counts, True, options.json), options.output)


def learn(options: Options) -> None:
    """Learn a model, by the network or classically.

    With no limit, it runs until it has converged or stalled, or its stream has ended.
    Ctrl-C keeps the best model so far.
    """
    from crnlang.hmm.fit import TIMED_METHODS
    from crnlang.hmm.observations import encode
    from crnlang.hmm.sizes import describe_problem

    method, is_timed = options.method, options.method in TIMED_METHODS
    if options.iterations is not None and is_timed:
        limit = "--until or --repeats" if method == "stream" else "--until"
        options.usage_error(f"{method} runs in continuous time: limit it with {limit}, or choose another --method")
    if options.until is not None and not is_timed:
        options.usage_error(f"{method} counts iterations: limit it with --iterations")
    need(options, "--stochastic", "--volume")
    names = ["until", "iterations", "restarts", "seed", "rtol", "atol", "workers", "scheduler"]
    names += ["spread", "leak", "stochastic", "volume"]
    settings = {name: getattr(options, name) for name in names} | _network_options(options)
    sequences, model = _read(options, options.start)
    data = encode(sequences, model.symbols)
    note(f"learning {describe_problem(data, model)}")
    with progress_bar("learning", options.until or options.iterations) as report:

        def progress(number: int, clock: float, log_likelihood: float) -> None:
            which = f"start {number + 1}, " if options.restarts > 1 else ""
            when = f"t = {clock:.3g}" if is_timed else f"iteration {clock:.0f}"
            report(clock, f"{which}{when}, log-likelihood {log_likelihood:.4f}")

        fit = hmm.learn(data, model, wiring=options.wiring or "leaderless", progress=progress, **settings)
    note(fit.summary() if fit.status == "converged" else f"{fit.summary()}\n{fit.reason}")
    if options.output:
        note(str(fit.model))
        fit.model.save(options.output)
    if options.json:
        print(json.dumps(fit.to_dict()))
    elif not options.output:
        print(fit.model.to_json(), end="")
    if options.plot:
        alone = options.method == "classical" or fit.interrupted
        shared = {"learn_pi": options.learn_pi, "pseudocount": options.pseudocount}
        beside = [] if alone else [hmm.learn(sequences, fit.start, "classical", **shared)]
        write_plot("plot_learning", options, [fit, *beside])


def score(options: Options) -> None:
    """Print the log-likelihood of sequences under a model."""
    sequences, model = _read(options, options.model)
    total = hmm.score(sequences, model)
    each = [hmm.score([sequence], model) for sequence in sequences] if options.json else []
    emit(
        [json.dumps({"log_likelihood": total, "sequences": each}) if options.json else str(total), "\n"], options.output
    )


def decode(options: Options) -> None:
    """Write the likeliest hidden states, and each state's probability, as CSV."""
    sequences, model = _read(options, options.model)
    paths = hmm.decode(sequences, model)
    write_plot("plot_decoding", options, sequences, model)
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
    import numpy as np

    yield ["sequence", "first", "last", "state", *(f"P({state})" for state in model.hidden if posteriors)]
    for number, path in enumerate(paths, 1):
        stretches = [(state, len(list(stretch))) for state, stretch in groupby(path)]
        ends = np.cumsum([0, *(length for _, length in stretches)])
        sums = np.add.reduceat(posteriors[number - 1], ends[:-1]) if posteriors else np.zeros((len(stretches), 0))
        for (state, length), last, means in zip(stretches, ends[1:].tolist(), (sums.T / np.diff(ends)).T.tolist()):
            yield [number, last - length + 1, last, state, *means]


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
