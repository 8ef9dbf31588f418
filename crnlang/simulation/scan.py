"""One network at every combination of some values."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, product
from typing import Any, NamedTuple

import numpy as np

from crnlang.diagnostics import CrnError, check_limit, counted, warn
from crnlang.ir import Floats, Ints, Network
from crnlang.ir.values import affected_params
from crnlang.simulation.parallel import parallel_map
from crnlang.simulation.run import Run, params_needed, species_needed
from crnlang.simulation.scan_result import Scan, Values, describe, find_quantity, largest_quantity
from crnlang.simulation.solve import MAX_RECORDED, output_times
from crnlang.simulation.steady import steady_state
from crnlang.solver import Integrator, Lockstep, OutOfStep
from crnlang.vectors import LANES

MAX_COMBINATIONS = 1_000_000

_TASKS = 64
_FEWEST_IN_STEP = 3  # fewer runs are quicker one by one

Loader = Callable[[Values], Network]


def scan(
    network: Network | Loader,
    values: Mapping[str, Iterable[Any]],
    until: float | None = None,
    points: int | None = None,
    rtol: float = 1e-6,
    atol: float | None = None,
    *,
    select: Sequence[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int], None] | None = None,
) -> Scan:
    """Runs every combination of the values, given by the name of a param or species: `{"k": [1, 2], "A": [0, 5]}`.

    The result is the steady state, or the state at `until`, or a time course of `points` states up to `until`.
    To vary what shapes the network, pass a function such as `lambda params: crnlang.load("polymer", params)`.
    Neighbouring runs of a small network share their steps, so results agree with `simulate` to the tolerances.
    A run that fails leaves NaN and a warning. `progress` is told how many combinations are done. The tolerances,
    `select`, `workers` and `scheduler` are as for `simulate`.
    """
    varied = _checked(values)
    if points is not None and until is None:
        raise CrnError("`points` needs `until`")
    select = [select] if isinstance(select, str) else select
    combinations = [dict(zip(varied, one)) for one in product(*varied.values())]
    networks, tasks = _plan(network, combinations)
    selections = [_selection(one, networks, select) for one in networks]
    t = None if until is None else output_times(until, 2 if points is None else points, None, 1)[-(points or 1) :]
    may_share = t is not None and len(tasks) >= _FEWEST_IN_STEP * len(networks)
    setups = [_Setup.of(one, own, varied, may_share) for one, own in zip(networks, selections)]
    width = max(len(one.species) + len(one.params) for one in setups)
    check_limit(len(tasks) * (points or 1) * width, MAX_RECORDED, "values to record", hint="select fewer species")

    # A task is several runs, since handing one to a thread takes as long as a small run does.
    together = LANES if any(one.shares_steps for one in setups) else 1
    size = together * -(-len(tasks) // (together * _TASKS))
    chunks = [tasks[first : first + size] for first in range(0, len(tasks), size)]
    results: list[_Outcome] = []
    for chunk in parallel_map(partial(_run_all, setups, t, rtol, atol), chunks, workers, scheduler):
        results += chunk
        if progress:
            progress(len(results))
    done: dict[int, dict[int, _Result]] = defaultdict(dict)
    failures, residuals = [], np.full(len(tasks), np.nan)
    for place, ((structure, _), result) in enumerate(zip(tasks, results)):
        if isinstance(result, CrnError):
            failures.append(f"{describe(combinations[place])}: {result.diagnostics[0].message}")
        else:
            done[structure][place], residuals[place] = result, result.residual
    if not done:
        raise next(result for result in results if isinstance(result, CrnError))

    tables = {structure: setups[structure].table(list(own.values())) for structure, own in done.items()}
    labels = sorted((own for own, _ in tables.values()), key=len, reverse=True)
    columns = {name: place for place, name in enumerate(dict.fromkeys(name for own in labels for name in own))}
    names, table = list(columns), np.full((len(tasks), points or 1, len(columns)), np.nan)
    for structure, (own, found) in tables.items():
        table[np.ix_(list(done[structure]), range(points or 1), [columns[name] for name in own])] = found
    if failures:
        message = f"{len(failures):,} of {counted(len(tasks), 'run')} failed; the first was at {failures[0]}"
        warn(message, stacklevel=2)
    if t is None:
        return Scan(networks, varied, None, names, table, residuals.reshape(*map(len, varied.values())), failures)
    return Scan(networks, varied, t, names, table, None, failures)


class _Result(NamedTuple):
    t: Floats
    species: Floats  # (time, member)
    params: Floats
    residual: float


_Outcome = _Result | CrnError


class _Setup(NamedTuple):
    """What the runs of one structure record."""

    network: Network
    select: Sequence[str] | None
    species: Ints
    params: Ints
    shares_steps: bool  # whether several runs can go in step

    @classmethod
    def of(cls, network: Network, select: Sequence[str] | None, varied: Iterable[str], may_share: bool) -> _Setup:
        names = [name for name in varied if network.declaration_set_by(name) not in network.structural]
        changed = affected_params(network, [name for name in names if find_quantity(network, name)])
        species, params = species_needed(network, select), params_needed(network, select, changed)
        return cls(network, select, species, params, may_share and Lockstep.suits(network))

    def run_all(self, group: Sequence[Values], t: Floats | None, rtol: float, atol: float | None) -> list[_Outcome]:
        """Up to `LANES` runs: in step where that works, and otherwise each alone."""
        if t is not None and self.shares_steps and len(group) >= _FEWEST_IN_STEP:
            with suppress(CrnError, OutOfStep):
                networks = [self.network.with_values(values) for values in group]
                with Lockstep(networks, float(t[-1]), rtol, atol) as integrator:
                    found = integrator.record(t, self.species, self.params)
                return [_Result(t, species, params, math.nan) for species, params in zip(*found)]
        outcomes: list[_Outcome] = []
        for values in group:
            try:
                outcomes.append(self._run(values, t, rtol, atol))
            except CrnError as error:
                # Without its traceback, which would keep the run's memory alive.
                outcomes.append(CrnError.of(error.diagnostics))
        return outcomes

    def _run(self, values: Values, t: Floats | None, rtol: float, atol: float | None) -> _Result:
        network = self.network.with_values(values) if values else self.network
        if t is None:
            state = steady_state(network, rtol, atol)
            return _Result(
                state.run.t, state.x[None, self.species], network.param_values[None, self.params], state.residual
            )
        with Integrator(network, float(t[-1]), rtol, atol) as integrator:
            species, params = integrator.record(t, self.species, self.params)
        return _Result(t, species, params, math.nan)

    def table(self, results: Sequence[_Result]) -> tuple[list[str], Floats]:
        """Derived quantities are worked out for all the runs at once."""
        t, species, params, _ = map(np.array, zip(*results))
        return Run(self.network, t, self.species, species, self.select, params=(self.params, params)).table()


def _run_all(
    setups: list[_Setup], t: Floats | None, rtol: float, atol: float | None, tasks: list[tuple[int, Values]]
) -> list[_Outcome]:
    outcomes = []
    for structure, own in groupby(tasks, key=lambda task: task[0]):
        group = [values for _, values in own]
        for first in range(0, len(group), LANES):
            outcomes += setups[structure].run_all(group[first : first + LANES], t, rtol, atol)
    return outcomes


def _checked(values: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    if not values:
        raise CrnError("there is nothing to vary", hint='give values such as {"k": [1, 2, 3]}')
    for name, given in values.items():
        if isinstance(given, str) or not np.iterable(given):
            raise CrnError(f"the values for `{name}` must be a list, not {given!r}")
    sized = {name: given if isinstance(given, range | np.ndarray) else list(given) for name, given in values.items()}
    check_limit(math.prod(map(len, sized.values())), MAX_COMBINATIONS, "combinations to scan")
    for name, listed in sized.items():
        if not len(listed):
            raise CrnError(f"there are no values for `{name}`")
    return {name: list(map(_plain, given)) for name, given in sized.items()}


def _plan(source: Network | Loader, combinations: Sequence[Values]) -> tuple[list[Network], list[tuple[int, Values]]]:
    """A network for each structure, and for each combination its structure and the values that are left to set."""
    if isinstance(source, Network):
        for name in combinations[0]:
            if source.declaration_set_by(name) in source.structural:
                hint = "in place of the network, pass `lambda params: crnlang.load(FILE, params)`"
                raise CrnError(f"`{name}` shapes the network, which must be compiled for each value", hint=hint)
            source.locate(name)
        if source.derivation:  # its transform may give each combination another structure
            return [source.with_values(values) for values in combinations], [(n, {}) for n in range(len(combinations))]
        return [source], [(0, values) for values in combinations]
    if not callable(source):
        raise CrnError(f"expected a network, found {source!r}", hint="load it first, with crnlang.load")
    networks: list[Network] = []
    known: dict[frozenset[str], dict[str, int]] = {}  # by the names that they were loaded for, and then by their values
    tasks: list[tuple[int, Values]] = []
    loaded_for: list[frozenset[str]] = []  # of each network

    def key(values: Values, names: frozenset[str]) -> str:
        return repr([value for name, value in values.items() if name in names])

    for values in combinations:
        found = (by_values.get(key(values, names)) for names, by_values in known.items())
        structure = next((one for one in found if one is not None), len(networks))
        if structure == len(networks):
            networks.append(source(values))
            loaded_for.append(frozenset(name for name in values if _needs_loading(networks[-1], name)))
            known.setdefault(loaded_for[-1], {})[key(values, loaded_for[-1])] = structure
        tasks.append((structure, {name: value for name, value in values.items() if name not in loaded_for[structure]}))
    return networks, tasks


def _needs_loading(network: Network, name: str) -> bool:
    """Whether only the loader can give this name another value."""
    family = network.families.get(network.declaration_set_by(name))
    if family is None or family.name in network.structural or network.derivation:
        return True
    # A value for a whole family would undo what the loader has given to single members.
    return name == family.name and family.size > 1


def _selection(network: Network, networks: list[Network], select: Sequence[str] | None) -> Sequence[str] | None:
    """What this structure has of the selection. `P[30]` need not exist in all of them."""
    if select is None:
        return None
    for name in select:
        largest_quantity(networks, name)  # refuses a name that none of them has
    return [name for name in select if find_quantity(network, name)]


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
