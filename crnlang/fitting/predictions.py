"""Runs experiments, and reads quantities from them together with their slopes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError
from crnlang.fitting.experiments import Experiment, Period
from crnlang.ir import Expr, Ints, Kind, Network, Ref
from crnlang.ir.columns import Bools
from crnlang.ir.slopes import Directions
from crnlang.ir.usage import Usage, event_exprs
from crnlang.simulation import Run, simulate
from crnlang.simulation.observer import Observer
from crnlang.simulation.run import Quantity
from crnlang.simulation.steady import steady_state

# A period ends this much early, so that an event at that very time follows the next period's changes.
_JUST_BEFORE = 1 - 1e-13
_INSTANT = 1e-30  # a run must last some time
_LONG_TIMES = (1e5, 1e8, 1e11)


class Reading(NamedTuple):
    """A quantity that is wanted at one time, and the row of the results that it goes to."""

    row: int
    time: float
    quantity: str


@dataclass(frozen=True)
class Solving:
    rtol: float = 1e-8
    atol: float | None = None
    # May end a run by raising. It is told how often the run has reported, which is every few thousand steps, and the
    # time reached. A search for a steady state limits its own steps, and counts as 0.
    watch: Callable[[int, float], None] | None = None


class _Slopes(NamedTuple):
    """Values, and their slopes with a column for each estimate."""

    values: Floats
    slopes: Floats


class Predictor:
    """Gives every reading of every experiment, with its slopes to the values called `names`."""

    def __init__(
        self,
        network: Network,
        names: Sequence[str],
        experiments: Iterable[tuple[Experiment, Sequence[Reading]]],
        rows: int,
    ) -> None:
        self._names, self._rows = list(names), rows
        dynamics = Usage(network, _dynamics(network))
        make_stage = partial(_Stage, network, self._names, dynamics)
        self._courses = [(one.name, _stages(make_stage, one.periods, readings)) for one, readings in experiments]
        # The params that each experiment's first period takes its changes from.
        self._sources = [[_slot(network, name) for name in stages[0].sources] for _, stages in self._courses]

    def __call__(self, network: Network, solving: Solving, units: Floats | None = None) -> tuple[Floats, Floats]:
        """There are slopes only with `units`, which is how far one unit along each direction moves its value."""
        seeds = np.zeros((len(self._names), 0)) if units is None else np.diag(units)
        out = _Slopes(np.zeros(self._rows), np.zeros((self._rows, seeds.shape[1])))
        own = np.zeros((network.count(Kind.PARAM), seeds.shape[1]))
        if seeds.size and any(self._sources):
            own = Directions.of(network, self._names).params @ seeds
        for (experiment, stages), slots in zip(self._courses, self._sources):
            given = _Slopes(network.param_values[slots], own[slots])
            try:
                for stage in stages:
                    given = stage.run(network, seeds, given, solving, out)
            except CrnError as error:
                raise _within(error, experiment) if len(self._courses) > 1 else error from None
        return out

    def params_read(self) -> Bools:
        """For each param, whether any reading can depend on it."""
        return np.any([stage.reads for _, stages in self._courses for stage in stages], axis=0)


class _Stage:
    """A period, with what is read from it."""

    def __init__(
        self,
        network: Network,
        names: Sequence[str],
        dynamics: Usage,
        period: Period,
        readings: Sequence[Reading],
        then: Period | None,
    ) -> None:
        self._numbers = {name: value for name, value in period.changes.items() if not isinstance(value, str)}
        self._targets, self.sources = _named(period)
        self._is_amount = np.array([_is_amount(network, name) for name in self._targets], bool)
        self._is_autonomous = not (network.events or dynamics.time or _has_varying_size(network))

        # What the next period takes over is read at the end, after the readings.
        origin, handed_on = period.start if period.start > -math.inf else 0.0, _named(then)[1] if then else []
        end = (then.start - origin) * _JUST_BEFORE if then and period.start > -math.inf else math.inf
        times = np.array([*(one.time - origin for one in readings), *[end] * len(handed_on)])
        self._reaches_rest, finite = math.inf in times, times[times < math.inf]
        self._times = np.union1d(finite, [_INSTANT] if len(finite) and not finite.any() else [])
        self._rows, self._moments = np.array([one.row for one in readings], int), np.searchsorted(self._times, times)
        wanted, self._quantities = np.unique([*(one.quantity for one in readings), *handed_on], return_inverse=True)
        quantities = [Quantity.named(network, name) for name in wanted.tolist()]
        self._observer = Observer(network, quantities)

        formulas = [one.formula for one in (*quantities, *(Quantity.named(network, name) for name in self.sources))]
        self._drives = dynamics.slots[Kind.PARAM]
        self.reads = (
            self._drives | Usage(network, [*formulas, *(start.value for start in network.starts)]).slots[Kind.PARAM]
        )
        self._estimates = [
            place for place, name in enumerate(names) if name not in period.changes and self._matters(network, name)
        ]
        self._moved = [*(names[place] for place in self._estimates), *self._targets]

    def run(self, base: Network, seeds: Floats, given: _Slopes, solving: Solving, out: _Slopes) -> _Slopes:
        """Fills in its rows of `out`, and returns what the next period takes over."""
        if not len(self._moments):
            return _Slopes(out.values[:0], out.slopes[:0])
        changes = self._numbers
        if self._targets:
            # The solver may leave what has run out a rounding error below 0.
            is_noise = self._is_amount & (given.values > -solving.rtol * np.abs(given.values).max(initial=1))
            taken = np.where(is_noise, np.maximum(given.values, 0), given.values)
            changes = {**changes, **dict(zip(self._targets, taken.tolist()))}
        network = base.with_values(changes) if changes else base
        params, integrated, directions = self._directions(network, np.vstack([seeds[self._estimates], given.slopes]))

        parts = []
        if len(self._times):
            parts.append(self._observer(_simulate(network, self._times, directions, solving), params, integrated))
        if self._reaches_rest:
            values, slopes = self._observer(self._rest(network, directions, solving), params, integrated)
            parts.append((values[-1:], slopes[-1:]))
        values, slopes = (np.concatenate(part)[self._moments, self._quantities] for part in zip(*parts))
        own = len(self._rows)
        out.values[self._rows], out.slopes[self._rows] = values[:own], slopes[:own]
        return _Slopes(values[own:], slopes[own:])

    def _matters(self, network: Network, name: str) -> bool:
        family, slot = network.locate(network.start_params.get(name, name))
        return family.kind is Kind.SPECIES or bool(self.reads[family.slot_array(slot)].any())

    def _directions(self, network: Network, weights: Floats) -> tuple[Floats, Ints, Directions | None]:
        """The params' slopes, by the chain rule through the changes, and the directions that move the state."""
        if not weights.size:
            return np.zeros((network.count(Kind.PARAM), weights.shape[1])), np.zeros(0, int), None
        each = Directions.of(network, self._moved)
        params, starts = each.params @ weights, each.starts @ weights
        columns = np.flatnonzero(params[self._drives].any(axis=0) | starts.any(axis=0))
        moving = Directions(list(map(str, columns)), params[:, columns], starts[:, columns])
        return params, columns, moving if len(columns) else None

    def _rest(self, network: Network, directions: Directions | None, solving: Solving) -> Run:
        """A run whose last row is the steady state."""
        if self._is_autonomous:
            progress = solving.watch and partial(solving.watch, 0)
            return steady_state(network, solving.rtol, solving.atol, sensitivities=directions, progress=progress).run
        for time in _LONG_TIMES:
            run = _simulate(network, np.array([time / 2, time]), directions, solving)
            before, after = run.states
            if np.allclose(
                before, after, 10 * solving.rtol, solving.atol or solving.rtol**2 * np.abs(after).max(initial=0)
            ):
                return run
        raise CrnError(f"no steady state was reached by t = {time:g}", network.name)


def _simulate(network: Network, times: Floats, directions: Directions | None, solving: Solving) -> Run:
    watch, reports = solving.watch, count(1)
    progress = (lambda time: watch(next(reports), time)) if watch else None
    return simulate(
        network, times=times, rtol=solving.rtol, atol=solving.atol, sensitivities=directions, progress=progress
    )


def _stages(make: Callable[..., _Stage], periods: Sequence[Period], readings: Sequence[Reading]) -> list[_Stage]:
    """A reading at the very start of a period belongs to it. Periods after the last reading are left out."""
    owners = np.searchsorted([period.start for period in periods], [one.time for one in readings], "right") - 1
    periods = periods[: owners.max(initial=0) + 1]
    return [
        make(period, [one for one, owner in zip(readings, owners) if owner == place], then)
        for place, (period, then) in enumerate(zip(periods, [*periods[1:], None]))
    ]


def _named(period: Period) -> tuple[list[str], list[str]]:
    named = {target: source for target, source in period.changes.items() if isinstance(source, str)}
    return list(named), list(named.values())


def _slot(network: Network, name: str) -> int:
    return int(Quantity.named(network, name).slots[0])


def _is_amount(network: Network, name: str) -> bool:
    family, _ = network.locate(name)
    return family.kind is Kind.SPECIES and not family.signed


def _has_varying_size(network: Network) -> bool:
    return any(one.is_compartment and one.kind is not Kind.PARAM for one in network.families.values())


def _dynamics(network: Network) -> list[Expr]:
    sizes = [Ref(one.kind, one.offset) for one in network.families.values() if one.is_compartment]
    changing = Ref(Kind.PARAM, np.flatnonzero(network.changing_params))
    return [*(block.rate for block in network.blocks), *event_exprs(network), *sizes, changing]


def _within(error: CrnError, experiment: str) -> CrnError:
    return CrnError.of(replace(one, message=f"{one.message}, in {experiment}") for one in error.diagnostics)
