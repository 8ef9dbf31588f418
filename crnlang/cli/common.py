"""What the commands share as they run: loading, output and progress."""

from __future__ import annotations

import argparse
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

from crnlang.files import write_text

if TYPE_CHECKING:
    from crnlang.ir import Network

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Options = argparse.Namespace

_QUIET_SECONDS = 1.0


def command(commands: Commands, name: str, run: Callable[[Options], int | None]) -> argparse.ArgumentParser:
    """A subcommand, described by its function's docstring. `options.usage_error(message)` reports a wrong call."""
    summary = (run.__doc__ or "").partition("\n")[0].rstrip(".")
    parser = commands.add_parser(name, help=summary[:1].lower() + summary[1:], description=run.__doc__)
    parser.set_defaults(run=run, usage_error=parser.error, repeatable=())
    return parser


def command_group(commands: Commands, name: str, summary: str) -> Commands:
    group = commands.add_parser(name, help=summary, description=f"{summary[:1].upper()}{summary[1:]}.")
    return group.add_subparsers(title="commands", metavar="COMMAND", required=True)


def perturbed(network: Network, options: Options) -> Network:
    """With `--spread` and `--leak`. This comes before any folding of constants."""
    from crnlang.transform import perturb

    return perturb(network, options.spread, options.leak, options.seed or 0)


def overrides(options: Options) -> dict[str, Any]:
    from crnlang.compiler import written_value

    return {name: written_value(value, f"--set {name}") for name, value in options.set}


def load(options: Options, file: str | None = None) -> Network:
    from crnlang import formats

    return formats.load(file or options.file, overrides(options))


def emit(pieces: Iterable[str], path: str | None) -> None:
    """Results go to the file, or else to standard output."""
    if path:
        write_text(path, pieces)
    else:
        sys.stdout.writelines(pieces)


def write_plot(name: str, options: Options, *content: Any) -> None:
    """If `--plot` is given, draws the content by this function of `crnlang.plot`, with any `--log` and `--phase`."""
    if options.plot:
        from crnlang import plot

        given = {key: value for key in ("log", "phase") if (value := getattr(options, key, None))}
        getattr(plot, name)(*content, options.plot, **given)


def check_phase(network: Network, options: Options) -> None:
    """Refuses before the run a phase plane that could not be drawn after it."""
    if options.phase:
        from crnlang.plot import phases

        phases.check_phase(network, options.phase, options.select)


def note(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def progress_bar(label: str, total: float | None) -> Iterator[Callable[..., None]]:
    """Gives `report(done, detail="")`. The bar appears only on a terminal, and only once the work has taken a while."""
    if not sys.stderr.isatty():
        yield lambda done, detail="": None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn(label, markup=False), BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    task = bar.add_task("", total=total)
    # By the clock and not by a report, since none comes while kernels compile or workers start.
    timer = threading.Timer(_QUIET_SECONDS, bar.start)
    timer.start()
    try:
        yield lambda done, detail="": bar.update(task, completed=done, description=detail)
    finally:
        timer.cancel()
        timer.join()
        bar.live.stop()
