"""`simulate`."""

from __future__ import annotations

from crnlang.cli.common import (
    Commands,
    Options,
    check_phase,
    command,
    emit,
    load,
    note,
    perturbed,
    progress_bar,
    write_plot,
)
from crnlang.cli.options import (
    add,
    add_file,
    add_imperfections,
    add_output,
    add_parallel,
    add_plot,
    add_repeated,
    add_tolerances,
    need,
)
from crnlang.cli.values import count
from crnlang.diagnostics import counted


def register(commands: Commands) -> None:
    parser = command(commands, "simulate", simulate)
    add_file(parser)
    add(parser, "--until", required=True)
    add(parser, "--points", default=101)
    add_tolerances(parser)
    add(parser, "--select")
    add_repeated(parser, "--only", "run only this subnetwork, with the rest held fixed", metavar="SUBNETWORK")
    add(parser, "--sensitivity")
    add(parser, "--scaled")
    add_output(parser, "OUT.csv")
    add_plot(parser, "the run, or its sensitivities", "--log", "--phase")
    add(parser, "--stochastic")
    add(parser, "--volume", usual="1")
    parser.add_argument("--runs", metavar="N", type=count, help="report the mean and spread of N runs (default: 1)")
    add(parser, "--seed", usual="a new one, which is printed; 0 for --spread")
    add_imperfections(parser)
    add_parallel(parser)


def simulate(options: Options) -> None:
    """Run a network and write its time course as CSV."""
    from crnlang import simulation

    need(options, "--stochastic", "--volume", "--runs", "--workers", "--scheduler")
    need(options, "--stochastic or --spread", "--seed")
    need(options, "--sensitivity", "--scaled")
    need(options, "--plot", "--log", "--phase")
    if options.sensitivity and (options.log or options.phase):
        options.usage_error("--log and --phase do not apply to the plot of sensitivities")
    network = perturbed(load(options), options)
    check_phase(network, options)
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
    write_plot("plot_sensitivities" if options.sensitivity else "plot_run", options, run)
    emit(run.csv(options.scaled), options.output)
