"""`steady` and `branch`."""

from __future__ import annotations

import argparse
import json
import math
from typing import TYPE_CHECKING, Any

from crnlang.cli.common import Commands, Options, command, emit, load, note, progress_bar, write_plot
from crnlang.cli.options import add, add_file, add_output, add_plot, add_tolerances, need
from crnlang.cli.values import count, setting
from crnlang.diagnostics import CrnError, counted

if TYPE_CHECKING:
    from crnlang.ir import Network
    from crnlang.simulation.steady import SteadyState

_MOST_UNASKED = 400  # changing species for which eigenvalues take no time to speak of


def register(commands: Commands) -> None:
    parser = command(commands, "steady", steady)
    add_file(parser)
    add_tolerances(parser)
    add(parser, "--select")
    parser.add_argument("--max-steps", metavar="N", type=count, help="when to give up (default: 300,000)")
    add(parser, "--sensitivity")
    add(parser, "--scaled")
    parser.add_argument("--stability", action="store_true", help=f"report it also for over {_MOST_UNASKED} species")
    parser.add_argument("--all", action="store_true", help="search for all steady states, unstable ones too")
    _add_search_and_output(parser)
    add_plot(parser, "the sensitivities")

    parser = command(commands, "branch", branch)
    add_file(parser)
    vary = "a param or a start value, and its range"
    parser.add_argument("--vary", metavar="NAME=FROM:TO", type=_span, action="append", required=True, help=vary)
    add(parser, "--select")
    _add_search_and_output(parser)
    add_plot(parser, "the bifurcation diagram", "--log")


def _add_search_and_output(parser: argparse.ArgumentParser) -> None:
    add(parser, "--starts", "for each round of the search", usual="up to 200")
    add(parser, "--seed")
    add_output(parser, "OUT.csv")
    add(parser, "--json")


def steady(options: Options) -> None:
    """Find the steady state that the start values lead to, or search for all."""
    from crnlang.simulation.steady import MAX_STEPS, steady_state
    from crnlang.simulation.steady.balance import Layout
    from crnlang.simulation.steady.stability import require_eigenvalues

    need(options, "--all", "--starts", "--seed")
    need(options, "--sensitivity", "--scaled", "--plot")
    if options.all and (options.max_steps or options.sensitivity):
        options.usage_error(f"--{'sensitivity' if options.sensitivity else 'max-steps'} does not go with --all")
    network = load(options)
    if options.all:
        return _all_states(network, options)
    if with_stability := options.stability or len(Layout.of(network).slots) <= _MOST_UNASKED:
        require_eigenvalues(network)
    with progress_bar("settling", None) as report:
        state = steady_state(
            network,
            options.rtol,
            options.atol,
            select=options.select,
            sensitivities=options.sensitivity,
            max_steps=options.max_steps or MAX_STEPS,
            progress=lambda t: report(0, f"t = {t:.4g}"),
        )
        fields = {**_fields(state, with_stability), "time": state.time}
    write_plot("plot_sensitivities", options, state)
    if options.json:
        if options.sensitivity:
            fields["sensitivities"] = _finite(state.sensitivity_dict(options.scaled))
        return emit([json.dumps(fields), "\n"], options.output)
    emit(state.csv(options.scaled), options.output)
    note(f"at rest by t = {state.time:.2g}; the residual, the largest |dx/dt|, is {state.residual:.2g}")
    if not with_stability:
        note("stability is worked out for a network of this size only with --stability")
    elif len(state.eigenvalues):
        note(f"{state.stability}: the largest real part of an eigenvalue is {state.eigenvalues[0].real:.3g}")


def _all_states(network: Network, options: Options) -> None:
    from crnlang.simulation.steady.search import NONE_FOUND, steady_states
    from crnlang.simulation.steady.state import table_lines

    with progress_bar("searching", None):
        states = steady_states(
            network, options.rtol, options.atol, select=options.select, starts=options.starts, seed=options.seed or 0
        )
    if not states:
        raise CrnError("no steady state was found", network.name, NONE_FOUND)
    if options.json:
        return emit([json.dumps({"states": [_fields(state, True) for state in states]}), "\n"], options.output)
    rows = [[state.stability, state.residual, *state.to_dict().values()] for state in states]
    emit(table_lines(["stability", "residual"], list(states[0].to_dict()), rows), options.output)
    stable = sum(state.stable for state in states)
    note(f"found {counted(len(states), 'steady state')}, {stable} of them stable; a search may miss some")


def _fields(state: SteadyState, with_stability: bool) -> dict[str, Any]:
    return {
        "values": _finite(state.to_dict()),
        "residual": state.residual,
        "stable": state.stable if with_stability else None,
        "stability": state.stability if with_stability else None,
        "eigenvalues": [[one.real, one.imag] for one in state.eigenvalues.tolist()] if with_stability else None,
    }


def branch(options: Options) -> None:
    """Follow the steady states as one value changes, and find their folds and Hopf points."""
    from crnlang.simulation.steady import branch as branches

    need(options, "--plot", "--log")
    (name, span), *others = options.vary
    if others:
        options.usage_error("a branch varies one name; `scan` takes several")
    if name in dict(options.set):
        options.usage_error(f"{name} is given more than once")
    network = load(options)
    with progress_bar("following", len(branches.SEARCHED) + 1) as report:
        found = branches.branch(
            network, name, span, select=options.select, starts=options.starts, seed=options.seed or 0, progress=report
        )
    if options.json:
        points = [
            {"value": value, "curve": curve, "stability": stability, "bifurcation": kind or None}
            | {"values": _finite(state.to_dict())}
            for value, curve, stability, kind, state in zip(
                found.values.tolist(), found.curves.tolist(), found.stability, found.kinds, found.states
            )
        ]
        fields = {"name": name, "folds": found.folds, "hopfs": found.hopfs, "crossings": found.crossings}
        emit([json.dumps({**fields, "points": points}), "\n"], options.output)
    else:
        emit(found.csv(), options.output)
        marks = {"fold": found.folds, "Hopf point": found.hopfs, "crossing": found.crossings}
        lines = [f"{kind} at {name} = {value:.8g}" for kind, values in marks.items() for value in values]
        note("\n".join(lines) or "no fold, Hopf point or crossing was found")
    write_plot("plot_branch", options, found)


def _finite(values: dict[str, float]) -> dict[str, float | None]:
    return {name: value if math.isfinite(value) else None for name, value in values.items()}


def _span(text: str) -> tuple[str, tuple[float, float]]:
    name, ends = setting(text)
    try:
        low, high = sorted(map(float, ends.split(":")))
        if -math.inf < low < high < math.inf:
            return name, (low, high)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected two different numbers as FROM:TO, found {ends!r}")
