"""`fit`."""

from __future__ import annotations

import argparse
import json
import math
from pathlib import Path
from typing import TYPE_CHECKING

from crnlang.cli.common import Commands, Options, command, load, note, progress_bar, write_plot
from crnlang.cli.options import add, add_file, add_output, add_parallel, add_plot, add_repeated, add_tolerances, need
from crnlang.cli.values import assignment, setting

if TYPE_CHECKING:
    from crnlang.fitting import Problem


def register(commands: Commands) -> None:
    parser = command(commands, "fit", fit)
    add_file(parser)
    parser.add_argument(
        "data", metavar="DATA.csv", nargs="*", help="a `time` column, and one for each measured quantity"
    )
    parser.add_argument(
        "--estimate",
        metavar="NAME=LOW:HIGH",
        type=_bounds,
        action="extend",
        nargs="+",
        default=[],
        help="a param or a start value, or a whole family, with its bounds; may be repeated",
    )
    noise = "the measurements' standard deviation, as a number or a name (default: estimated)"
    add_repeated(parser, "--noise", noise, metavar="[COLUMN=]SD", type=_noise, default=[])
    add(parser, "--starts", default=20)
    add(parser, "--seed", default=0)
    parser.add_argument("--profiles", action="store_true", help="take the intervals from likelihood profiles")
    add_tolerances(parser, rtol=1e-8)
    add_output(parser, what="the fitted network, in any format of `compile`", usual=None)
    add(parser, "--json")
    add_plot(parser, "the fit over the data, and any profiles", "--log")
    add_parallel(parser)


def fit(options: Options) -> int:
    """Estimate a network's values from measurements.

    FILE may also be the .yaml file of a PEtab problem, which has its own data and estimates.
    """
    from crnlang import fitting
    from crnlang.formats.writing import options_for, save

    need(options, "--plot", "--log")
    accepted = options_for(options.output) if options.output else set()  # refuses an unknown format before the work
    problem = _problem(options)
    profiles = int((~problem.likelihood.is_level).sum()) if options.profiles else 0
    with progress_bar("fitting", options.starts + profiles) as report:
        result = fitting.fit(
            problem,
            options.starts,
            options.seed,
            options.workers,
            profiles=options.profiles,
            rtol=options.rtol,
            atol=options.atol,
            scheduler=options.scheduler,
            progress=lambda done, best: report(done, f"log-likelihood {best:.6g}"),
        )
    print(json.dumps(result.to_dict()) if options.json else result)
    if failed := 0 if result.interrupted else result.starts.count(-math.inf):
        note(f"{failed} of the starts could not be simulated")
    if result.found_by == 1 < options.starts:
        note("only one start found the best, so there may be a better one; try more --starts")
    if options.output:
        # An archive's time course covers the measurements.
        last = max((one.time for one in problem.likelihood.measurements if one.time < math.inf), default=0)
        save(result.network, options.output, **({"until": last} if "until" in accepted and last > 0 else {}))
        note(f"wrote {options.output}")
    write_plot("plot_fit", options, result)
    return int(result.interrupted)


def _problem(options: Options) -> Problem:
    from crnlang import fitting

    if Path(options.file).suffix.lower() in (".yaml", ".yml"):
        if options.data or options.estimate or options.noise or options.set:
            options.usage_error("a PEtab problem takes no data files, --estimate, --noise or --set")
        return fitting.load(options.file)
    if not (options.data and options.estimate):
        options.usage_error("give the data files, and what to estimate, as in: data.csv --estimate k=1e-3:1e3")
    estimate, noise = dict(options.estimate), dict(options.noise)
    if len(estimate) < len(options.estimate) or len(noise) < len(options.noise):
        options.usage_error("a name is given more than once")
    if None in noise and len(noise) > 1:
        options.usage_error("give --noise either once for all columns, or by column")
    return fitting.Problem(load(options), options.data, estimate, noise.get(None, noise))


def _bounds(text: str) -> tuple[str, tuple[float, float]]:
    try:
        name, bounds = setting(text)
        low, high = map(float, bounds.split(":"))
    except (ValueError, argparse.ArgumentTypeError):
        raise argparse.ArgumentTypeError(f"expected NAME=LOW:HIGH, such as k=1e-3:1e3, found {text!r}") from None
    return name, (low, high)


def _noise(text: str) -> tuple[str | None, float | str]:
    column, value = assignment(text) if "=" in text else (None, text)
    try:
        return column, float(value)
    except ValueError:
        return column, value.strip()
