"""The steady states over a range of one value, with their folds and Hopf points."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from crnlang.diagnostics import CrnError, counted, warn
from crnlang.files import FilePath, write_text
from crnlang.ir import Bools, Floats, Ints, Kind, Network
from crnlang.simulation.run import import_pandas, species_needed
from crnlang.simulation.steady.continuation import Tracer
from crnlang.simulation.steady.search import NONE_FOUND, Search
from crnlang.simulation.steady.state import SteadyState, table_lines

if TYPE_CHECKING:
    from pandas import DataFrame

# Where in the range states are searched for. The inner shares are not round, as the values at folds often are.
SEARCHED = (0, 1, 0.0213, 0.1371, 0.3119, 0.4937, 0.6793, 0.8581)


@dataclass(frozen=True, eq=False, repr=False)
class Branch:
    """Points along one or more curves. `branch["P"]` has the points first, and then the family's shape."""

    network: Network
    name: str
    span: tuple[float, float]
    values: Floats  # of the varied name
    states: list[SteadyState]
    curves: Ints  # the curve that each point lies on, from 1
    stability: list[str]
    kinds: list[str]  # "fold", "hopf", "crossing" or ""

    @property
    def stable(self) -> Bools:
        """For each point, whether its steady state is stable."""
        return np.array(self.stability) == "stable"

    @property
    def folds(self) -> list[float]:
        """The values at which a curve turns back, so that two steady states meet and vanish."""
        return self._values_of("fold")

    @property
    def hopfs(self) -> list[float]:
        """The values at which a complex pair of eigenvalues crosses the imaginary axis."""
        return self._values_of("hopf")

    @property
    def crossings(self) -> list[float]:
        """The values at which a real eigenvalue changes sign and the curve goes on, as where it meets another."""
        return self._values_of("crossing")

    @property
    def heading(self) -> str:
        """As in a scan, a start value is told from the result of the same name."""
        return f"start({self.name})" if self.network.locate(self.name)[0].kind is Kind.SPECIES else self.name

    def __getitem__(self, name: str) -> Floats:
        return np.array([state[name] for state in self.states])

    def table(self) -> tuple[list[str], Floats]:
        """A name for each selected member, and their values with a row for each point."""
        tables = [state.run.table() for state in self.states]
        # A name says that it is a concentration unless its compartment's size is 1, and that size may be what varies.
        names = max((names for names, _ in tables), key=lambda names: len("".join(names)))
        return names, np.concatenate([values for _, values in tables])

    def csv(self) -> Iterator[str]:
        """The lines of the table that the command writes, as CSV. There is a row for each point."""
        names, table = self.table()
        columns = self._columns()
        rows = [[*first, *row] for *first, row in zip(*columns.values(), table.tolist())]
        return table_lines(list(columns), names, rows)

    def to_csv(self, path: FilePath) -> None:
        """Writes the table of `csv` to a file. A failure leaves an existing file as it was."""
        write_text(path, self.csv())

    def to_pandas(self) -> DataFrame:
        """The columns of the CSV."""
        from io import StringIO

        return import_pandas().read_csv(StringIO("".join(self.csv())), float_precision="round_trip")

    def _columns(self) -> dict[str, Sequence[object]]:
        others = {"curve": self.curves.tolist(), "stability": self.stability, "bifurcation": self.kinds}
        return {f"value({self.name})" if self.name in others else self.heading: self.values.tolist(), **others}

    def _values_of(self, kind: str) -> list[float]:
        """Each once, though several curves may have it."""
        values = sorted(value for value, own in zip(self.values.tolist(), self.kinds) if own == kind)
        return [b for a, b in zip([math.nan, *values], values) if not math.isclose(a, b, rel_tol=1e-9)]

    def __repr__(self) -> str:
        parts = [(int(self.curves[-1]), "curve"), (len(self.folds), "fold"), (len(self.hopfs), "Hopf point")]
        return f"<Branch of {self.network.name} along {self.name}: {', '.join(counted(*part) for part in parts)}>"


def branch(
    network: Network,
    name: str,
    span: tuple[float, float],
    *,
    select: Sequence[str] | None = None,
    starts: int | None = None,
    seed: int = 0,
    progress: Callable[[int], None] | None = None,
) -> Branch:
    """Follows the steady states as a param or start value goes through the span, from each that a search finds.

    For example, `branch(network, "k", (0.1, 10))` gives the curves, their stability, and their folds and Hopf points.
    `select` names what to report. `starts` and `seed` are as in `steady_states`. `progress` is told how many of the
    searches are done.
    """
    select = [select] if isinstance(select, str) else select
    species_needed(network, select)
    low, high = _checked(span)
    tracer = Tracer(network, name, low, high, _seeds(network, name, low, high, starts, seed, progress))
    with np.errstate(all="ignore"):
        numbered = [(number, point) for number, curve in enumerate(tracer.curves(), 1) for point in curve]
    if not numbered:
        raise CrnError(f"the steady states could not be followed along `{name}`", network.name)
    for value in tracer.stalls[:1]:
        message = f"a curve of steady states could not be followed beyond {name} = {value:.6g}"
        warn(message, network.name, "a rate may jump there", stacklevel=2)
    points = [point for _, point in numbered]
    return Branch(
        network,
        name,
        (low, high),
        np.array([point.y[-1] for point in points]),
        [SteadyState.at(point.balance, point.y[:-1], select) for point in points],
        np.array([number for number, _ in numbered]),
        [point.stability for point in points],
        [point.kind for point in points],
    )


def _checked(span: tuple[float, float]) -> tuple[float, float]:
    try:
        low, high = sorted(map(float, span))
        if -math.inf < low < high < math.inf:
            return low, high
    except (TypeError, ValueError):
        pass
    raise CrnError(f"the range must be two different finite numbers, not {span!r}")


def _seeds(
    network: Network,
    name: str,
    low: float,
    high: float,
    starts: int | None,
    seed: int,
    progress: Callable[[int], None] | None,
) -> Floats:
    """The isolated steady states at some values in the range, each followed by its value."""
    values = [low ** (1 - s) * high**s if low > 0 else low * (1 - s) + high * s for s in SEARCHED]
    seeds: list[Floats] = []
    has_singular = False
    for done, search in enumerate([Search(network.with_values({name: value}), starts, seed) for value in values]):
        search.run(hints=[y[:-1] for y in seeds[-20:]])
        seeds += [np.append(found.x, values[done]) for found in search.found if not found.is_singular]
        has_singular |= any(found.is_singular for found in search.found)
        if progress:
            progress(done + 1)
    if not len(search.balance.start):
        raise CrnError("no reaction changes any species, so there is nothing to follow", network.name)
    if not seeds and has_singular:
        message = "every steady state that was found has a zero eigenvalue, so they need not lie on curves"
        raise CrnError(message, network.name, "`scan` gives the state that the start leads to, for each value")
    if not seeds:
        raise CrnError(f"no steady state was found for `{name}` from {low:g} to {high:g}", network.name, NONE_FOUND)
    return np.array(seeds)
