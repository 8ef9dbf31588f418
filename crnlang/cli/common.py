"""What the commands share: argument types, loading, output and progress."""

from __future__ import annotations

import argparse
import json
import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from crnlang.diagnostics import CrnError, counted
from crnlang.files import PICTURE_FORMATS, is_device, picture_format, write_text

if TYPE_CHECKING:
    from crnlang.ir import Network

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Options = argparse.Namespace

_QUIET_SECONDS = 1.0


def command(commands: Commands, name: str, run: Callable[[Options], int | None]) -> argparse.ArgumentParser:
    """A subcommand, described by its function's docstring. `options.usage_error(message)` reports a wrong call."""
    summary = (run.__doc__ or "").partition("\n")[0].rstrip(".")
    parser = commands.add_parser(name, help=summary[:1].lower() + summary[1:], description=run.__doc__)
    parser.set_defaults(run=run, usage_error=parser.error)
    return parser


def number_type(kind: type, least: float, what: str) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            if least <= (value := kind(text)) < math.inf:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"expected {what}, found {text!r}")

    return convert


positive = number_type(float, math.ulp(0), "a positive number")
not_negative = number_type(float, 0, "a number from 0 up")
count = number_type(int, 1, "a whole number from 1 up")
two_or_more = number_type(int, 2, "a whole number from 2 up")
whole = number_type(int, 0, "a whole number from 0 up")


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals and value.strip()):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, found {text!r}")
    return name.strip(), value


def output_path(text: str) -> str:
    """Refuses before the work starts what could not be written after it."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise CrnError("cannot write the file: " + ("it is a folder" if path.is_dir() else "no such folder"), text)
    if not (is_device(path) or os.access(os.path.dirname(os.path.realpath(path)), os.W_OK)):
        raise CrnError("cannot write the file: its folder is read-only", text)
    return text


def picture_path(text: str) -> str:
    picture_format(text)
    return output_path(text)


def table_path(text: str) -> str:
    """Refuses a name under which other programs would not open CSV."""
    kind = Path(text).suffix.lower()[1:]
    if kind in (*PICTURE_FORMATS, "xlsx", "xls", "ods"):
        hint = "-o writes no picture" if kind in PICTURE_FORMATS else "spreadsheets open that too"
        raise CrnError(f"the result is CSV, not a .{kind} file", text, f"end the name in .csv; {hint}")
    return output_path(text)


def add_file(parser: argparse.ArgumentParser, several: bool = False) -> None:
    parser.add_argument(
        "file", metavar="FILE", nargs="+" if several else None, help="a .crn file, an SBML file or a bundled network"
    )
    parser.add_argument(
        "--set",
        metavar="NAME=VALUE",
        type=assignment,
        action="append",
        default=[],
        help="override a param, a set or a start value; may be repeated",
    )


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rtol", metavar="R", type=positive, default=1e-6, help="relative tolerance (default 1e-6)")
    parser.add_argument("--atol", metavar="A", type=positive, help="absolute tolerance (default: one for each species)")
    parser.add_argument("--select", metavar="NAME", action="append", help="report only this; may be repeated")
    parser.add_argument("-o", "--output", metavar="OUT.csv", type=table_path, help="default: standard output")


def add_imperfections(parser: argparse.ArgumentParser, with_seed: bool = True) -> None:
    """A command that has a `--seed` of its own shares it."""
    group = parser.add_argument_group("imperfect chemistry")
    spread = "multiply each rate constant by its own log-normal factor of this sigma"
    group.add_argument("--spread", metavar="SIGMA", type=not_negative, default=0, help=spread)
    leak = "catalysed reactions also run without their catalysts, at this share of their constant"
    group.add_argument("--leak", metavar="SHARE", type=not_negative, default=0, help=leak)
    if with_seed:
        group.add_argument("--seed", metavar="S", type=whole, help="for --spread (default 0)")


def perturbed(network: Network, options: Options) -> Network:
    """With the flaws of `add_imperfections`. It comes before any folding of constants."""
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


def print_counts(
    name: str, species: int, reactions: int, events: int, subnetworks: Mapping[str, int], catalytic: bool, as_json: bool
) -> None:
    """What `info` prints."""
    counts = {"species": species, "reactions": reactions} | ({"events": events} if events else {})
    if as_json:
        print(json.dumps({**counts, "subnetworks": subnetworks, "catalytic_monomolecular": catalytic}))
        return
    print(f"{name}: {', '.join(map(counted, counts.values(), ('species', 'reaction', 'event')))}")
    for subnetwork, size in subnetworks.items():
        print(f"  {subnetwork:<{max(map(len, subnetworks))}}  {size:>{len(f'{reactions:,}')},}")
    print(f"catalytic mono-molecular: {'yes' if catalytic else 'no'}")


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
