"""Recordings in memory: one or more runs of samples, laid end to end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError
from crnlang.dwell.units import factor

LARGEST = 1e100
_PIECE = 5000
_SAME_RATE = 2e-3  # time columns are rounded


class Sweep(np.ndarray[Any, np.dtype[np.float64]]):
    """Samples from a file, with their rate and unit if it gives them. Slices keep these, and arithmetic does not."""

    rate: float | None = None  # samples a second
    unit: str | None = None

    @classmethod
    def of(cls, values: Floats, rate: float | None, unit: str | None) -> Sweep:
        """These samples as a sweep, with their rate in samples a second and their unit."""
        sweep = values.view(cls)
        sweep.rate, sweep.unit = rate, unit
        return sweep

    def __getitem__(self, key: Any) -> Any:
        part = np.asarray(self)[key]
        return Sweep.of(part, self.rate and self.rate / abs(key.step or 1), self.unit) if type(key) is slice else part

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class Signals(NamedTuple):
    """One or more runs of samples, end to end. Each run is a separate recording or sweep."""

    values: Floats
    bounds: NDArray[np.int64]  # run r is values[bounds[r]:bounds[r + 1]]
    rate: float | None = None  # samples a second
    unit: str | None = None

    @classmethod
    def of(cls, data: SignalsLike) -> Signals:
        """From a list or an array of numbers, or from a list of those."""
        if isinstance(data, Signals):
            return data
        given: Any = data
        if getattr(given, "ndim", 1) == 2:
            given = np.asarray(given)
            if 1 < given.shape[1] < min(10, len(given)):
                raise CrnError(f"the signal is a table of {given.shape[1]} columns", hint="pass one: table[:, 1]")
            given = given[:, 0] if given.shape[1] == 1 else given
        several = np.iterable(given) and np.iterable(first := next(iter(given), 0)) and not isinstance(first, str)
        named = [(f"signal {r}", run) for r, run in enumerate(given, 1)] if several else [("the signal", given)]
        return cls.pooled(named)

    @classmethod
    def pooled(cls, named: Sequence[tuple[str, Any]]) -> Signals:
        """The runs in the first unit that any has. They have a rate if all have one, and cannot have two."""
        sweeps = [(name, run) for name, run in named if isinstance(run, Sweep)]
        unit = next((run.unit for _, run in sweeps if run.unit), None)
        rates = [(name, run.rate) for name, run in sweeps if run.rate]
        for name, rate in rates:
            require_same_rate(name, rate, *rates[0])
        runs = [samples(run, name) for name, run in named]
        values, bounds = np.concatenate(runs), np.cumsum([0, *map(len, runs)])
        for (name, run), start, end in zip(named, bounds, bounds[1:]):
            if isinstance(run, Sweep) and run.unit != unit:
                values[start:end] *= factor(run.unit, unit, name)
        return cls(values, bounds, rates[0][1] if len(rates) == len(runs) else None, unit)

    @property
    def longest(self) -> int:
        """The number of samples in the longest run."""
        return int(np.diff(self.bounds).max())

    def split(self, values: NDArray[Any] | None = None) -> list[NDArray[Any]]:
        """The runs, or anything else that has an entry for each sample, cut likewise."""
        return np.split(self.values if values is None else values, self.bounds[1:-1])

    def minus(self, values: Floats | float) -> Signals:
        """The signals less a number, or less a value for each sample."""
        return self._replace(values=self.values - values) if np.any(values) else self

    def excerpt(self, most: int) -> Signals:
        """All of it, or evenly spread pieces of about `most` samples in all."""
        if len(self.values) <= most:
            return self
        pieces = [run[start : start + _PIECE] for run in self.split() for start in range(0, len(run), _PIECE)]
        chosen = np.linspace(0, len(pieces) - 1, max(1, len(pieces) * most // len(self.values)))
        return Signals.of([pieces[round(place)] for place in chosen])

    def dwells(self, path: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int64], NDArray[np.bool_]]:
        """The level and length of each dwell of a path, and whether the start or end of a run cut it short."""
        edges = np.union1d(np.flatnonzero(path[1:] != path[:-1]) + 1, self.bounds)
        at_bound = np.isin(edges, self.bounds)
        return path[edges[:-1]], np.diff(edges), at_bound[:-1] | at_bound[1:]


SignalsLike = Signals | ArrayLike | Sequence[ArrayLike]


def require_same_rate(name: str, rate: float, other: str, others_rate: float) -> None:
    """Refuses two sample rates that differ by more than rounding. The names are for the message."""
    if abs(rate / others_rate - 1) > _SAME_RATE:
        message = f"{name} has {rate:,.6g} samples a second, but {other} has {others_rate:,.6g}"
        raise CrnError(message, hint="dwells are learned in samples: fit each rate apart, or thin the faster signal")


def samples(data: Any, what: str = "the signal", place: str | None = None) -> Floats:
    """The data as a flat array of finite floats. `what` and `place` name them in an error."""
    try:
        values = np.asarray(data).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise CrnError(f"{what} is not a list of real numbers", place, "`read_signal` reads one from a file") from None
    if values.ndim != 1 or not len(values):
        raise CrnError(f"{what} has no samples" if values.ndim == 1 else f"{what} is not a list of numbers", place)
    if len(bad := np.flatnonzero(~(np.abs(values) < LARGEST))):
        hint = "cut the recording there, and pass the parts as separate signals"
        raise CrnError(f"sample {bad[0] + 1:,} of {what} is {values[bad[0]]}, which is no measurement", place, hint)
    return values
