"""Recordings in memory: one or more runs of samples, laid end to end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError

LARGEST = 1e100
_PIECE = 5000


class Signals(NamedTuple):
    values: Floats
    bounds: NDArray[np.int64]  # run r is values[bounds[r]:bounds[r + 1]]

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
        runs = [samples(run, f"signal {r}") for r, run in enumerate(given, 1)] if several else [samples(given)]
        return cls(np.concatenate(runs), np.cumsum([0, *map(len, runs)]))

    @property
    def longest(self) -> int:
        return int(np.diff(self.bounds).max())

    def split(self, values: NDArray[Any] | None = None) -> list[NDArray[Any]]:
        """The runs, or anything else that has an entry for each sample, cut likewise."""
        return np.split(self.values if values is None else values, self.bounds[1:-1])

    def minus(self, values: Floats) -> Signals:
        return self._replace(values=self.values - values)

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


def samples(data: Any, what: str = "the signal", place: str | None = None) -> Floats:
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
