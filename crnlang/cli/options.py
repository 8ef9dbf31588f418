"""The options that several commands have. Each is defined once, so that it means the same in all of them."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any, NamedTuple

from crnlang.cli import values
from crnlang.cli.common import Options

Parser = argparse.ArgumentParser


class Shared(NamedTuple):
    meaning: str
    metavar: str | tuple[str, ...] | None = None  # None for a switch
    type: Any = None
    usual: str | None = None  # the default in words, unless a command says otherwise
    settings: dict[str, Any] | None = None
    is_repeated: bool = False


SHARED = {
    "--set": Shared(
        "give a param, a set or a start value another value, or a table's with NAME=@TABLE.csv",
        "NAME=VALUE",
        values.setting,
        settings={"default": []},
        is_repeated=True,
    ),
    "--until": Shared("the time to run to", "T", values.positive),
    "--points": Shared("rows of the time course, from 0 to --until", "N", values.two_or_more),
    "--rtol": Shared("the solver's relative tolerance", "R", values.positive),
    "--atol": Shared("the solver's absolute tolerance", "A", values.positive, "one for each species"),
    "--select": Shared("report only this, such as A, P[3], amount(A) or flux(R)", "NAME", is_repeated=True),
    "--sensitivity": Shared(
        "add the slopes to this param or start value", "NAME", values.name_to_set, is_repeated=True
    ),
    "--scaled": Shared("give the slopes as ratios of relative changes"),
    "--stochastic": Shared("follow single molecules, exactly"),
    "--volume": Shared("with --stochastic, the molecules in each unit of amount", "V", values.positive),
    "--spread": Shared(
        "multiply each rate constant by its own log-normal factor of this sigma", "SIGMA", values.not_negative
    ),
    "--leak": Shared(
        "run catalysed reactions also without their catalysts, at this share of their constant",
        "SHARE",
        values.not_negative,
    ),
    "--seed": Shared("the seed of all that is random", "S", values.whole, "0"),
    "--starts": Shared("how many starting points to search from", "N", values.count),
    "--iterations": Shared("the most iterations to make", "N", values.whole),
    "--length": Shared("the length of each sequence or signal", "N", values.count),
    "--workers": Shared("how many cores to use", "N", values.count, "all"),
    "--scheduler": Shared("run on the Dask cluster at tcp://HOST:PORT", "ADDRESS"),
    "--json": Shared("give the result as JSON"),
    "--plot": Shared("also draw a .png, .svg or .pdf picture", "OUT.png", values.picture_path),
    "--log": Shared(
        "the picture's logarithmic axes: x, y, xy or none",
        "AXES",
        None,
        "as the data need",
        {"choices": ("x", "y", "xy", "none")},
    ),
    "--phase": Shared("draw a phase plane, with the first quantity across", ("X", "Y"), settings={"nargs": 2}),
}


def add(
    parser: Parser,
    flag: str,
    detail: str = "",
    usual: str | None = None,
    group: Any = None,
    aliases: Sequence[str] = (),
    **settings: Any,
) -> None:
    """Adds a shared option. `detail` says what is particular to this command, and `usual` is the default in words."""
    shared = SHARED[flag]
    if usual is None:
        usual = f"{settings['default']:g}".replace("e-0", "e-") if "default" in settings else shared.usual
    kind = {"metavar": shared.metavar, "type": shared.type} if shared.metavar else {"action": "store_true"}
    text = shared.meaning + f"; {detail}" * bool(detail) + f" (default: {usual})" * bool(usual)
    settings = {**kind, **(shared.settings or {}), **settings}
    if shared.is_repeated:
        add_repeated(parser, flag, text, group, **settings)
    else:
        (group or parser).add_argument(flag, *aliases, help=text, **settings)


def add_repeated(parser: Parser, flag: str, help: str, group: Any = None, **settings: Any) -> None:
    """An option that may be given again, or be followed by several values."""
    (group or parser).add_argument(flag, action="append", help=f"{help}; may be repeated", **settings)
    parser.set_defaults(repeatable=(*parser.get_default("repeatable"), flag))


def add_file(parser: Parser, several: bool = False) -> None:
    kinds = "a .crn, SBML, COMBINE or BioNetGen .net file, or the name of a bundled network"
    parser.add_argument("file", metavar="FILE", nargs="+" if several else None, help=kinds)
    add(parser, "--set")


def add_output(
    parser: Parser,
    metavar: str = "OUT",
    what: str = "the result",
    usual: str | None = "standard output",
    **settings: Any,
) -> None:
    settings.setdefault("type", values.table_path if metavar.endswith(".csv") else values.output_path)
    text = f"where to write {what}" + f" (default: {usual})" * bool(usual)
    parser.add_argument("-o", "--output", metavar=metavar, help=text, **settings)


def add_tolerances(parser: Parser, rtol: float = 1e-6) -> None:
    add(parser, "--rtol", default=rtol)
    add(parser, "--atol")


def add_plot(parser: Parser, shown: str, *options: str) -> None:
    """`--plot`, and those of `--log` and `--phase` that apply."""
    add(parser, "--plot", f"it shows {shown}")
    for flag in options:
        add(parser, flag)


def add_imperfections(parser: Parser) -> None:
    group = parser.add_argument_group("imperfect chemistry")
    add(parser, "--spread", group=group, default=0)
    add(parser, "--leak", group=group, default=0)


def add_parallel(parser: Parser) -> None:
    group = parser.add_mutually_exclusive_group()
    add(parser, "--workers", group=group)
    add(parser, "--scheduler", group=group)


def need(options: Options, needed: str, *flags: str) -> None:
    """Refuses these options, which would have no effect, unless one of those `needed` is given: `--a or --b`."""
    if not any(_value(options, flag) for flag in needed.split(" or ")):
        for flag in flags:
            if (value := _value(options, flag)) is not None and value is not False:
                options.usage_error(f"{flag} needs {needed}")


def _value(options: Options, flag: str) -> Any:
    return getattr(options, flag[2:].replace("-", "_"))
