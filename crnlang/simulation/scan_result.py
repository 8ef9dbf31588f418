"""The result of a scan, addressed by name."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from crnlang.diagnostics import UnknownName, counted
from crnlang.files import FilePath, csv_lines, write_text
from crnlang.ir import Floats, Kind, Network
from crnlang.ir.family import show_number
from crnlang.simulation.run import Quantity, import_pandas

Values = Mapping[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Scan:
    """`scan["P"]` has an axis for each varied name, then time if `points` was given, then the family's shape."""

    networks: list[Network]  # one for each structure
    varied: dict[str, list[Any]]
    t: Floats | None  # None for steady states
    names: list[str]
    values: Floats  # (combination, time, name); NaN where a run failed or a member does not exist
    residuals: Floats | None  # of steady states, with an axis for each varied name
    failures: list[str]

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of values of each varied name."""
        return tuple(map(len, self.varied.values()))

    @property
    def is_time_course(self) -> bool:
        """Whether each run has several times, and not only its last state."""
        return self.values.shape[1] > 1

    def __getitem__(self, name: str) -> Floats:
        values = self.values.reshape(*self.shape, *self.values.shape[1 if self.is_time_course else 2 :])
        if name in self.names:
            return values[..., self.names.index(name)]
        quantity = largest_quantity(self.networks, name)
        family, places = quantity.family, {label: place for place, label in enumerate(self.names)}
        measure = quantity.measure or family.measure
        members = quantity.names()
        plain = {**places, "time": places.get("value(time)", -1)}
        columns = [places.get(f"{measure}({one})", -1 if quantity.measure else plain.get(one, -1)) for one in members]
        if -1 in columns:
            raise UnknownName(f"`{name}` was not recorded", hint="add it to the selection")
        return family.index_set.arrange(values[..., columns]) if quantity.slot is None else values[..., columns[0]]

    def headings(self) -> list[str]:
        """The varied names, with `start(A)` for a start value so that it is not taken for the result `A`."""
        species = {family.name for family in self.networks[0].of_kind(Kind.SPECIES)}
        return [f"start({name})" if name.partition("[")[0] in species else name for name in self.varied]

    def table(self) -> tuple[list[str], Iterator[list[Any]]]:
        """The column names, and a row for each combination and time."""
        header = [*self.headings(), "residual" if self.t is None else "time", *self.names]

        def rows() -> Iterator[list[Any]]:
            for place, (combination, results) in enumerate(zip(product(*self.varied.values()), self.values)):
                second = self.t if self.residuals is None else [self.residuals.flat[place]]
                for mark, row in zip(np.asarray(second).tolist(), results.tolist()):
                    yield [*combination, mark, *row]

        return header, rows()

    def csv(self) -> Iterator[str]:
        """The lines of the table that the command writes, as CSV. A cell is empty where a run failed."""
        header, rows = self.table()
        yield from csv_lines([header])
        yield from csv_lines(["" if _is_missing(cell) else cell for cell in row] for row in rows)

    def to_csv(self, path: FilePath) -> None:
        """Writes the table of `csv` to a file. A failure leaves an existing file as it was."""
        write_text(path, self.csv())

    def to_pandas(self) -> Any:
        """The rows and columns of `table`, as a data frame."""
        header, rows = self.table()
        return import_pandas().DataFrame(rows, columns=header)

    def __repr__(self) -> str:
        return f"<Scan of {self.networks[0].name}: {counted(len(self.values), 'combination')}>"


def describe(combination: Values) -> str:
    return ", ".join(f"{name} = {show_value(value)}" for name, value in combination.items())


def show_value(value: Any) -> str:
    return show_number(float(f"{value:.6g}")) if isinstance(value, float) else str(value)


def find_quantity(network: Network, name: str) -> Quantity | None:
    try:
        return Quantity.named(network, name)
    except UnknownName:
        return None


def largest_quantity(networks: list[Network], name: str) -> Quantity:
    """What the name stands for in the network in which that has most members."""
    found = filter(None, (find_quantity(network, name) for network in networks))
    return max(found, key=lambda one: one.family.size, default=None) or Quantity.named(networks[-1], name)


def _is_missing(cell: Any) -> bool:
    return isinstance(cell, float) and math.isnan(cell)
