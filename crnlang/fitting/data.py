"""Experiments from plain tables: CSV files and data frames."""

from __future__ import annotations

import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError, Span, UnknownName, suggest
from crnlang.files import read_source
from crnlang.fitting.estimates import Estimate, without_start
from crnlang.fitting.experiments import Experiment, Measurement, Period
from crnlang.ir import Kind, Network
from crnlang.ir.family import show_number
from crnlang.simulation.run import Quantity
from crnlang.tables import Sheet

Noise = float | str | Mapping[str, float | str] | None

_TIME = re.compile(r"(?:time|t)(?: *[([](.*)[])])?", re.IGNORECASE)  # with or without a unit
_TIME_UNITS = {"millisecond": "ms|msec", "second": "s|secs?", "minute": "mins?", "hour": "h|hrs?", "day": "d"}
_SUFFIX = re.compile(r"( +(\(.*\)|\[.*\]))?(\.\d+)?$")  # a unit, and the number that pandas gives a repeated heading
_SPREAD = re.compile(r"sd\((.+)\)")
_LEAST_NOISE = 1e-5  # as a share of the largest measurement, so that the solver's errors do not pass for a misfit


@dataclass(frozen=True)
class _Table:
    name: str
    headings: list[str]
    numbers: Callable[[int], Floats]  # a column, with NaN where it is empty
    place: Callable[[int, int], Span | str]  # of a cell, by row and column; the headings are row -1


def read_experiments(network: Network, data: Any, noise: Noise) -> list[Experiment]:
    """The rows of a table that have the same values of their own are one experiment."""
    sources = list(data) if isinstance(data, list | tuple) else [data]
    if not sources:
        raise CrnError("there are no data")
    tables = [_table(source, number) for number, source in enumerate(sources, 1)]
    experiments = [experiment for table in tables for experiment in _Reader(network, table, noise).experiments()]
    measured = {one.quantity for experiment in experiments for one in experiment.measurements}
    for name in noise.keys() - measured if isinstance(noise, Mapping) else ():
        raise CrnError(f"noise is given for `{name}`, which is not measured", hint=suggest(name, measured))
    return experiments


def noise_levels(experiments: Sequence[Experiment]) -> list[Estimate]:
    """An estimate for the noise of each quantity that was given none."""
    largest: dict[str, float] = defaultdict(float)
    for one in (one for experiment in experiments for one in experiment.measurements):
        if one.noise == (name := f"sd({one.quantity})"):
            largest[name] = max(largest[name], abs(one.value))
    return [Estimate(name, _LEAST_NOISE * (size or 1), math.inf) for name, size in largest.items()]


def _table(source: Any, number: int) -> _Table:
    if isinstance(source, str | os.PathLike):
        sheet = Sheet(read_source(source))
        return _Table(str(source), sheet.rows[0], sheet.numbers, lambda i, j: sheet.span(i + 1, sheet.rows[i + 1][j]))
    if not hasattr(source, "reset_index"):
        raise CrnError(f"the data must be a file's name or a pandas data frame, not a {type(source).__name__}")
    kept = [
        name for name in source.index.names if name not in (None, "run") and name not in getattr(source, "columns", ())
    ]
    frame, name = source.reset_index(kept) if kept else source, f"data frame {number}"

    def numbers(column: int) -> Floats:
        try:
            return frame.iloc[:, column].astype("Float64").to_numpy(float, na_value=math.nan)
        except (TypeError, ValueError):
            raise CrnError(f"the column `{frame.columns[column]}` holds something other than numbers", name) from None

    return _Table(name, list(map(str, frame.columns)), numbers, lambda i, _: name if i < 0 else f"{name}, row {i}")


class _Reader:
    def __init__(self, network: Network, table: _Table, noise: Noise) -> None:
        self.network, self.table, self.noise = network, table, noise
        # Columns, by name.
        self.settings: dict[str, int] = {}
        self.measured: dict[str, list[int]] = defaultdict(list)  # replicates may stand side by side
        self.spreads: dict[str, int] = {}
        self.clock = self._clock()
        for column, heading in enumerate(table.headings):
            # pandas and R write the rows' numbers under no heading.
            if column != self.clock and not (column == 0 and heading in ("", "Unnamed: 0")):
                self._classify(column, self._without_suffix(heading))
        for name in self.spreads.keys() - self.measured.keys():
            raise self._error(f"there is no column `{name}` for this one to belong to", -1, self.spreads[name])

    def experiments(self) -> Iterator[Experiment]:
        table, times = self.table, self.table.numbers(self.clock)
        if table.headings[self.clock] == "residual":
            times = np.full(len(times), math.inf)
        columns = [(name, column, table.numbers(column)) for name, own in self.measured.items() for column in own]
        is_used = np.any([~np.isnan(values) for _, _, values in columns], axis=0)
        if not is_used.any():
            raise CrnError("the table holds no measurement", table.name)
        self._require(~is_used | (times >= 0), self.clock, "each measurement needs a time, from 0 up")
        settings = {name: table.numbers(column) for name, column in self.settings.items()}
        for name, values in settings.items():
            self._require(~is_used | np.isfinite(values), self.settings[name], f"`{name}` needs a value in every row")

        keys = [tuple(float(values[row]) for values in settings.values()) for row in range(len(times))]
        groups: dict[tuple[float, ...], list[Measurement]] = defaultdict(list)
        for name, column, values in columns:
            self._require(~np.isinf(values), column, "a measurement must be finite")
            noises = self._noises(name, values)
            for row in np.flatnonzero(~np.isnan(values)).tolist():
                groups[keys[row]].append(Measurement(float(times[row]), name, float(values[row]), noises[row], name))
        for key, measurements in groups.items():
            changes = dict(zip(settings, key))
            try:
                self.network.with_values(changes)
            except CrnError as error:
                fault, column = error.diagnostics[0], min(self.settings.values())
                raise self._error(fault.message, keys.index(key), column, fault.hint) from None
            own = ", ".join(f"{name} = {show_number(value)}" for name, value in changes.items())
            yield Experiment(
                f"{table.name} ({own})" if len(groups) > 1 else table.name, [Period(0, changes)], measurements
            )

    def _clock(self) -> int:
        """The column of times, or the one that `scan` writes in its place for steady states."""
        headings = self.table.headings
        others = [one for one in headings if self.network.declaration_set_by(one) not in self.network.families]
        for heading in ("time", *filter(_TIME.fullmatch, others), *{"residual"}.intersection(others)):
            if heading in headings:
                self._check_time_unit(heading)
                return headings.index(heading)
        hint = "the first row names the columns; the time of a steady state is inf"
        raise CrnError("there is no column called `time`", self.table.place(-1, 0), hint)

    def _check_time_unit(self, heading: str) -> None:
        """Units convert nothing, so times in another unit than the network's would give wrong constants."""
        own, match = self.network.units.get("time"), _TIME.fullmatch(heading)
        stated = ((match and match[1]) or "").strip().lower()
        for unit, short in _TIME_UNITS.items():
            if own and unit != own and re.fullmatch(f"{unit}s?|{short}", stated):
                hint = f"give the times in {own}s, or head the column `time` to use them as they are"
                message = f"these times are in {unit}s, but the network's are in {own}s"
                raise self._error(message, -1, self.table.headings.index(heading), hint)

    def _without_suffix(self, heading: str) -> str:
        """`A` for `A (mg/L)`, unless the whole heading is a name."""
        try:
            Quantity.named(self.network, heading)
        except UnknownName:
            return _SUFFIX.sub("", heading)
        return heading

    def _classify(self, column: int, heading: str) -> None:
        """A column holds measurements, their standard deviations, or a value of the experiment's own."""
        spread = _SPREAD.fullmatch(heading)
        name = spread[1] if spread else without_start(heading)
        if not name:
            raise self._error(f"column {column + 1} has no name", -1, column)
        advice = "head each column with a name that `crnlang info` lists, define this one with `let`, or remove it"
        quantity = self._quantity(name, self.table.place(-1, column), advice)
        # `simulate` writes a param that events set as a result. `scan` writes what it varies before the time.
        is_param = quantity.family.kind is Kind.PARAM and not quantity.flux
        is_result = not is_param or (column > self.clock and self.network.changing_params[quantity.slots].any())
        if is_result and name == heading:
            return self.measured[name].append(column)
        if (self.spreads if spread else self.settings).setdefault(name, column) != column:
            raise self._error(f"there are two columns for `{heading}`", -1, column, "give replicates rows of their own")

    def _quantity(self, name: str, place: Span | str | None, advice: str | None = None) -> Quantity:
        try:
            quantity = Quantity.named(self.network, name)
        except CrnError as error:
            raise CrnError(error.diagnostics[0].message, place, error.diagnostics[0].hint or advice) from None
        if quantity.measure == "count":
            raise CrnError(f"`{name}` needs a stochastic run, and a fit makes none", place, "fit the amount")
        if quantity.slot is None and quantity.family.index_set.shape:
            raise CrnError(f"`{name}` is a family", place, f"name one member, such as `{quantity.names()[0]}`")
        return quantity

    def _noises(self, name: str, values: Floats) -> list[float | str]:
        given = self.noise.get(name) if isinstance(self.noise, Mapping) else self.noise
        if isinstance(given, str):
            self._quantity(given, None)
        elif given is not None and not (isinstance(given, Real) and 0 < given < math.inf):
            raise CrnError(f"the noise of `{name}` must be a positive number or a name, not {given!r}")
        if given is not None or name not in self.spreads:
            return [given or f"sd({name})"] * len(values)
        spreads = self.table.numbers(self.spreads[name])
        is_fit = np.isnan(values) | ((spreads > 0) & (spreads < math.inf))
        self._require(is_fit, self.spreads[name], f"each measurement of `{name}` needs a positive standard deviation")
        return spreads.tolist()

    def _require(self, is_fit: Any, column: int, message: str) -> None:
        if not is_fit.all():
            raise self._error(message, int(np.argmin(is_fit)), column)

    def _error(self, message: str, row: int, column: int, hint: str | None = None) -> CrnError:
        return CrnError(message, self.table.place(row, column), hint)
