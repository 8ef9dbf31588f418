"""`scan`."""

from __future__ import annotations

import argparse
import math
import re
from typing import Any

from crnlang.cli.common import Commands, Options, check_phase, command, emit, overrides, progress_bar, write_plot
from crnlang.cli.options import add, add_file, add_output, add_parallel, add_plot, add_repeated, add_tolerances, need
from crnlang.cli.values import setting

_MOST_VALUES = 1_000_000
_FORMS = "1,2,5 or 1..10 or FROM:TO:COUNT or FROM:TO:COUNT:log"


def register(commands: Commands) -> None:
    parser = command(commands, "scan", scan)
    add_file(parser)
    vary = f"a param, a set or a start value, and its values: {_FORMS}"
    add_repeated(parser, "--vary", vary, metavar="NAME=VALUES", type=_varied, required=True)
    add(parser, "--until", usual="the steady state")
    add(parser, "--points", usual="only the last")
    add_tolerances(parser)
    add(parser, "--select")
    add_output(parser, "OUT.csv")
    add_plot(parser, "the results against the varied values", "--log", "--phase")
    add_parallel(parser)


def scan(options: Options) -> int:
    """Run a network for every combination of some values, and write a table."""
    from crnlang import formats
    from crnlang.simulation import scan as scans

    varied, fixed = dict(options.vary), overrides(options)
    names = [*fixed, *(name for name, _ in options.vary)]
    for name in (name for name in varied if names.count(name) > 1):
        options.usage_error(f"{name} is given more than once")
    need(options, "--until", "--points")
    need(options, "--plot", "--log", "--phase")
    need(options, "--points", "--phase")
    if options.phase:
        check_phase(formats.load(options.file, fixed | {name: own[-1] for name, own in varied.items()}), options)
    with progress_bar("scanning", math.prod(map(len, varied.values()))) as report:
        result = scans.scan(
            lambda values: formats.load(options.file, {**fixed, **values}),
            varied,
            options.until,
            options.points,
            options.rtol,
            options.atol,
            select=options.select,
            workers=options.workers,
            scheduler=options.scheduler,
            progress=report,
        )
    emit(result.csv(), options.output)
    write_plot("plot_scan", options, result)
    return int(bool(result.failures))


def _varied(text: str) -> tuple[str, list[Any]]:
    name, values = setting(text)
    try:
        return name, _values(values.strip())
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"cannot read {values!r}: {error}") from None


def _values(text: str) -> list[Any]:
    if match := re.fullmatch(r"(-?\d+) *\.\. *(-?\d+)", text):
        return list(range(int(match[1]), int(match[1]) + _checked_count(int(match[2]) - int(match[1]) + 1)))
    match [_value(part) for part in text.split(":")] if ":" in text else None:
        case None:
            return [_value(part) for part in text.split(",")]
        case [int() | float() as first, int() | float() as last, int() as number, *scale] if scale in ([], ["log"]):
            if scale and min(first, last) <= 0:
                raise ValueError("both ends of a logarithmic range must be positive")
            shares = [i / max(1, number - 1) for i in range(_checked_count(number))]
            spaced = (first ** (1 - s) * last**s if scale else first * (1 - s) + last * s for s in shares)
            # Rounded, so that the table reads 0.3 and not 0.30000000000000004.
            return [float(f"{value:.14g}") for value in spaced]
    raise ValueError(f"expected {_FORMS}")


def _checked_count(number: int) -> int:
    if not 1 <= number <= _MOST_VALUES:
        raise ValueError(f"a range must have from 1 to {_MOST_VALUES:,} values")
    return number


def _value(text: str) -> Any:
    """A number, a truth or a label."""
    text = text.strip()
    if re.fullmatch(r"[^\W\d][\w']*", text):
        return {"true": True, "false": False}.get(text, text)
    if re.fullmatch(r"[-+]?\d{1,15}", text):
        return int(text)
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) and math.isfinite(float(text)):
        return float(text)
    raise ValueError(f"expected {_FORMS}")
