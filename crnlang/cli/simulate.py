"""`simulate`."""

from __future__ import annotations

from crnlang.cli.common import (
    Commands,
    Options,
    add_file,
    command,
    emit,
    load,
    number_type,
    output_path,
    positive,
    progress_bar,
)


def register(commands: Commands) -> None:
    parser = command(commands, "simulate", simulate)
    add_file(parser)
    points = number_type(int, 2, "a whole number from 2 up")
    parser.add_argument("--until", metavar="T", type=positive, required=True, help="the time to run to")
    parser.add_argument("--points", metavar="N", type=points, default=101, help="rows of output (default 101)")
    parser.add_argument("--rtol", metavar="R", type=positive, default=1e-6, help="relative tolerance (default 1e-6)")
    parser.add_argument(
        "--atol", metavar="A", type=positive, help="absolute tolerance (default: from the start values)"
    )
    parser.add_argument("--select", metavar="NAME", action="append", help="record only this; may be repeated")
    parser.add_argument("--only", metavar="SUBNETWORK", action="append", help="run only this; may be repeated")
    parser.add_argument("-o", "--output", metavar="OUT.csv", type=output_path, help="default: standard output")
    parser.add_argument("--plot", metavar="OUT.png", type=output_path, help="also draw the run")


def simulate(options: Options) -> None:
    """Run a network and write its time course as CSV."""
    from crnlang import simulation

    network = load(options)
    with progress_bar("simulating", options.until) as report:
        run = simulation.simulate(
            network,
            options.until,
            options.points,
            options.rtol,
            options.atol,
            select=options.select,
            only=options.only,
            progress=lambda t: report(t, f"t = {t:.4g}"),
        )
    if options.plot:
        from crnlang.plot import plot_run

        plot_run(run, options.plot)
    emit(run.csv(), options.output)
