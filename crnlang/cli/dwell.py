"""`dwell`: noisy signals that stay at a few levels."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crnlang.cli.common import Commands, Options, command, command_group, emit, note, progress_bar
from crnlang.cli.networks import add_output_options, write_network
from crnlang.cli.options import add, add_output, add_plot, add_repeated, need
from crnlang.cli.values import count, picture_path, positive, two_or_more
from crnlang.diagnostics import counted
from crnlang.files import csv_lines

if TYPE_CHECKING:
    from crnlang.dwell import Profile
    from crnlang.dwell.cleaning import Cleaned
    from crnlang.dwell.signals import Signals

_ROWS_AT_ONCE = 50_000
_MORE_PLOTS = {
    "plot_dwells": "dwells against the model",
    "plot_amplitudes": "the histogram of the samples, with the levels' Gaussians",
    "plot_transitions": "the graph of jumps between levels",
}


def register(commands: Commands) -> None:
    commands = command_group(commands, "dwell", "learn the levels and dwell times of noisy signals")
    profile: dict[str, Any] = {"metavar": "PROFILE.json", "required": True}

    parser = _learning_command(commands, "fit", fit)
    method = "how to learn; bw3 learns the chains by chemistry (default: classical)"
    parser.add_argument("--method", choices=("classical", "bw3"), default="classical", help=method)
    add(parser, "--iterations", "for classical")
    add(parser, "--until", "for bw3")
    bins = "bins in each dwell histogram (default: from the chains)"
    parser.add_argument("--max-duration", metavar="D", type=two_or_more, help=bins)
    parser.add_argument("--no-tail", action="store_true", help="allow no dwell longer than --max-duration")
    add_output(parser, "PROFILE.json", "the profile")
    _add_plots(parser)

    parser = _reading_command(commands, "decode", decode)
    parser.add_argument("--profile", help="what `dwell fit` wrote", **profile)
    decoders = ("hybrid", "posterior", "chains")
    parser.add_argument("--decoder", choices=decoders, default="hybrid", help="how to decode (default: hybrid)")
    parser.add_argument("--dwells", action="store_true", help="write a row for each dwell, not for each sample")
    add_output(parser, "OUT.csv")
    _add_plots(parser)

    parser = _reading_command(commands, "classify", classify)
    add_repeated(parser, "--profile", "what `dwell fit` wrote, for each of two or more candidates", **profile)
    parser.add_argument("--window", metavar="N", type=count, required=True, help="samples in each window")
    add_output(parser, "OUT.csv")

    parser = command(commands, "sample", sample)
    parser.add_argument("--profile", help="what `dwell fit` wrote", **profile)
    add(parser, "--length", required=True)
    add(parser, "--seed", usual="a new one, which is printed")
    add_output(parser, "OUT.csv")

    parser = _learning_command(commands, "compile", compile_network)
    add_output_options(parser)
    add(parser, "--seed")


def fit(options: Options) -> None:
    """Learn a profile: the levels of signals, and how long they stay at each."""
    from crnlang import dwell

    need(options, "--max-duration", "--no-tail")
    if (options.iterations if options.method == "bw3" else options.until) is not None:
        options.usage_error("--iterations is for --method classical, and --until for --method bw3")
    model = _model(options)
    signals = _read(options, options.signal)
    with progress_bar("fitting", None) as report:
        profile = dwell.fit(
            signals,
            **model,
            method=options.method,
            max_duration=options.max_duration,
            tail=not options.no_tail,
            iterations=options.iterations,
            until=options.until,
            progress=lambda stage: report(0, stage),
        )
    emit([profile.to_json()], options.output)
    note(str(profile))
    if _plots(options):
        # Training has decided whether there is hum.
        cleaned = dwell.clean(signals, profile, options.hum if profile.training.hum else "keep", options.baseline)
        _plot(options, cleaned, dwell.decode(cleaned.signals, profile, hum="keep", baseline="steady"), profile)


def decode(options: Options) -> None:
    """Write the level at each sample of a signal as CSV. Level 0 has the lowest mean."""
    import numpy as np

    from crnlang import dwell
    from crnlang.dwell.summary import drift_note, hum_note

    profile, given = dwell.Profile.load(options.profile), _read(options, [options.signal])
    cleaned = dwell.clean(given, profile, options.hum, options.baseline)
    signals = cleaned.signals
    if cleaned.hum_frequency:
        note(hum_note(cleaned.hum.std(), cleaned.hum_frequency, signals.rate))
    if cleaned.baseline.any():
        note(drift_note(np.sqrt(np.mean(cleaned.baseline**2))))
    levels = dwell.decode(signals, profile, options.decoder, hum="keep", baseline="steady")
    if options.dwells:
        at, lengths, cut = signals.dwells(levels)
        places = _places(signals, np.cumsum(lengths) - lengths, "start")
        columns = {**places, "length": lengths, "level": at, "whole": 1 - cut}
        columns |= {"seconds": lengths / given.rate} if given.rate else {}
    else:
        columns = {**_places(signals, np.arange(len(levels)), "sample"), "value": given.values, "level": levels}
    emit(_csv(columns), options.output)
    _plot(options, cleaned, levels, profile)


def classify(options: Options) -> None:
    """Write, for each window of a signal, the likeliest profile and the log-likelihood under each."""
    import numpy as np

    from crnlang import dwell
    from crnlang.dwell.summary import hum_note

    if len(set(options.profile)) < max(2, len(options.profile)):
        options.usage_error("give two or more different profiles, each with --profile")
    profiles, names = [dwell.Profile.load(path) for path in options.profile], options.profile
    signals = _read(options, [options.signal])
    windows = dwell.classify(signals, profiles, options.window, options.hum, options.baseline)
    if windows.hum_frequency:
        note(hum_note(windows.hum, windows.hum_frequency, signals.rate))
    if len({Path(name).stem for name in names}) == len(names):
        names = [Path(name).stem for name in names]
    columns = {**_places(signals, windows.bounds[:-1], "start"), "length": np.diff(windows.bounds)}
    columns["profile"] = np.array(names)[windows.best]
    columns |= {f"log_likelihood[{name}]": scores for name, scores in zip(names, windows.log_likelihoods.T)}
    emit(csv_lines([columns, *zip(*(column.tolist() for column in columns.values()))]), options.output)
    for index, name in enumerate(names):
        note(f"{name}: {np.sum(windows.best == index):,} of {counted(len(windows.best), 'window')}")


def sample(options: Options) -> None:
    """Simulate a signal from a profile, and write it with its true levels as CSV."""
    import secrets

    from crnlang import dwell

    seed = secrets.randbits(32) if options.seed is None else options.seed
    values, levels = dwell.Profile.load(options.profile).sample(options.length, seed)
    emit(_csv({"value": values, "level": levels}), options.output)
    if options.seed is None:
        note(f"{counted(options.length, 'sample')} with seed {seed}")


def compile_network(options: Options) -> None:
    """Write the reaction network that learns the dwell times of signals."""
    from crnlang import dwell

    need(options, "--spread", "--seed")
    model = _model(options)
    network = dwell.network(*dwell.starting_point(_read(options, options.signal), **model))
    note("leaderless wiring")
    write_network(network, options)


def _reading_command(
    commands: Commands, name: str, run: Callable[[Options], None], nargs: Any = None
) -> argparse.ArgumentParser:
    parser = command(commands, name, run)
    option = parser.add_argument
    option("signal", metavar="SIGNAL", nargs=nargs, help="a CSV, text, .npy or .abf file")
    option("--column", metavar="C", help="a name, or a number counted from 1; needed if there are several")
    option("--decimal", choices=("point", "comma"), help="the decimal mark, where the file could be read either way")
    option("--hum", choices=("auto", "remove", "keep"), default="auto", help="auto removes mains hum if it is strong")
    option("--baseline", choices=("auto", "steady"), default="auto", help="auto follows a baseline that drifts")
    option("--rate", metavar="HZ", type=positive, help="samples a second (default: from the file, if it says)")
    return parser


def _learning_command(commands: Commands, name: str, run: Callable[[Options], None]) -> argparse.ArgumentParser:
    parser = _reading_command(commands, name, run, "+")
    option = parser.add_argument
    option("--levels", metavar="K", type=two_or_more, required=True, help="the number of levels")
    option(
        "--chain", metavar="N", type=count, default=3, help="the most stages in a chain; 1 is geometric (default: 3)"
    )
    option("--mixture", metavar="M", type=count, help="chains for each level (default: 1 or 2, as its dwells need)")
    option("--means", metavar="MEAN,...", type=_means, help="start the levels at these values")
    option("--emissions", metavar="MEAN:VARIANCE,...", type=_emissions, help="freeze the levels at these values")
    # A current is often negative, and argparse would take `-2.7:0.06` for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    return parser


def _add_plots(parser: argparse.ArgumentParser) -> None:
    add_plot(parser, "the decoded trace")
    for name, what in _MORE_PLOTS.items():
        parser.add_argument(
            f"--{name.replace('_', '-')}", metavar="OUT.png", type=picture_path, help=f"also draw {what}"
        )


def _means(text: str) -> list[float]:
    try:
        return [float(mean) for mean in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers such as 45,50, found {text!r}") from None


def _emissions(text: str) -> list[tuple[float, float]]:
    try:
        pairs = [(float(mean), float(variance)) for mean, variance in (pair.split(":") for pair in text.split(","))]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected pairs such as 45:20,50:20, found {text!r}") from None
    return pairs


def _model(options: Options) -> dict[str, Any]:
    if options.emissions and len(options.emissions) != options.levels:
        options.usage_error(f"--levels is {options.levels}, but --emissions has {len(options.emissions)}")
    if options.means and len(options.means) != options.levels:
        options.usage_error(f"--levels is {options.levels}, but --means has {len(options.means)}")
    if options.means and options.emissions:
        options.usage_error("give --means to start from or --emissions to freeze, not both")
    names = ("levels", "chain", "mixture", "emissions", "means", "hum", "baseline")
    return {name: getattr(options, name) for name in names}


def _read(options: Options, paths: list[str]) -> Signals:
    from crnlang.dwell import read_signal
    from crnlang.dwell.signals import Signals

    files = [(path, read_signal(path, options.column, options.decimal, options.rate)) for path in paths]
    return Signals.pooled([(path, run) for path, runs in files for run in runs])


def _places(signals: Signals, positions: Any, name: str) -> dict[str, Any]:
    """Columns that count samples from 1 within each sweep, and sweeps if there are several."""
    sweeps = signals.bounds.searchsorted(positions, "right")
    columns = {"sweep": sweeps} if len(signals.bounds) > 2 else {}
    return columns | {name: positions - signals.bounds[sweeps - 1] + 1}


def _csv(columns: dict[str, Any]) -> Iterator[str]:
    """For columns of numbers, which may be long."""
    yield ",".join(columns) + "\n"
    row = ",".join(["%r"] * len(columns)) + "\n"
    for start in range(0, len(columns["level"]), _ROWS_AT_ONCE):
        parts = (column[start : start + _ROWS_AT_ONCE].tolist() for column in columns.values())
        yield "".join(map(row.__mod__, zip(*parts)))


def _plots(options: Options) -> list[str]:
    return [name for name in ("plot", *_MORE_PLOTS) if getattr(options, name)]


def _plot(options: Options, cleaned: Cleaned, levels: Any, profile: Profile) -> None:
    for name in _plots(options):
        from crnlang import plot

        path = getattr(options, name)
        if name == "plot":
            plot.plot_trace(cleaned, levels, profile, path)
        elif name == "plot_dwells":
            plot.plot_dwells(cleaned, levels, profile, path)
        elif name == "plot_amplitudes":
            plot.plot_amplitudes(cleaned, profile, path)
        else:
            plot.plot_transitions(profile, path)
