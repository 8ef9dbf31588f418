"""`simulate`."""

from __future__ import annotations

from argparse import ArgumentParser

from crnlang.cli.common import (
    Commands,
    Options,
    add_file,
    add_imperfections,
    add_run_options,
    command,
    count,
    emit,
    load,
    note,
    perturbed,
    picture_path,
    positive,
    progress_bar,
    two_or_more,
    whole,
)
from crnlang.cli.parallel import add_parallel
from crnlang.diagnostics import counted


def register(commands: Commands) -> None:
    parser = command(commands, "simulate", simulate)
    add_file(parser)
    parser.add_argument("--until", metavar="T", type=positive, required=True, help="the time to run to")
    parser.add_argument("--points", metavar="N", type=two_or_more, default=101, help="rows of output (default 101)")
    add_run_options(parser)
    parser.add_argument("--only", metavar="SUBNETWORK", action="append", help="run only this; may be repeated")
    parser.add_argument(
        "--plot", metavar="OUT.png", type=picture_path, help="also draw the run, or rank its sensitivities"
    )
    add_sensitivities(parser)
    parser.add_argument("--stochastic", action="store_true", help="follow single molecules, exactly")
    parser.add_argument("--volume", metavar="V", type=positive, help="molecules to each unit of amount (default 1)")
    parser.add_argument("--runs", metavar="N", type=count, help="report the mean and spread of N runs (default 1)")
    parser.add_argument("--seed", metavar="S", type=whole, help="makes the runs repeatable (default: a new one)")
    add_imperfections(parser, with_seed=False)
    add_parallel(parser)


def add_sensitivities(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--sensitivity",
        metavar="NAME",
        action="append",
        help="add slopes to this param or start value; may be repeated",
    )
    parser.add_argument("--scaled", action="store_true", help="give those as control coefficients")


def simulate(options: Options) -> None:
    """Run a network and write its time course as CSV."""
    from crnlang import simulation

    for name in ("volume", "runs", "seed", "workers", "scheduler"):
        if getattr(options, name) is not None and not (options.stochastic or (name == "seed" and options.spread)):
            options.usage_error(f"--{name} needs --stochastic")
    if options.scaled and not options.sensitivity:
        options.usage_error("--scaled needs --sensitivity")
    network = perturbed(load(options), options)
    with progress_bar("simulating", options.until) as report:
        run = simulation.simulate(
            network,
            options.until,
            options.points,
            options.rtol,
            options.atol,
            select=options.select,
            only=options.only,
            sensitivities=options.sensitivity,
            stochastic=options.stochastic,
            volume=options.volume,
            runs=options.runs,
            seed=options.seed if options.stochastic else None,
            workers=options.workers,
            scheduler=options.scheduler,
            progress=lambda t: report(t, f"{t / options.until:.0%}" if options.runs else f"t = {t:.4g}"),
        )
    if options.stochastic:
        events = counted(run.stats["events"], "event")
        note(f"{counted(options.runs or 1, 'run')} in volume {run.volume:g} with seed {run.seed}: {events}")
    if options.plot:
        from crnlang.plot import plot_run, plot_sensitivities

        (plot_sensitivities if options.sensitivity else plot_run)(run, options.plot)
    emit(run.csv(options.scaled), options.output)
