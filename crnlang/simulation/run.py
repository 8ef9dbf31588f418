"""The result of a simulation, addressed by name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from crnlang.diagnostics import CrnError, UnknownName, counted
from crnlang.files import FilePath, csv_lines, write_text
from crnlang.ir import Bools, Call, Column, Expr, Family, Floats, Ints, Kind, Network, Ref
from crnlang.ir.family import find_member, part_in_instance
from crnlang.ir.fluxes import Fluxes
from crnlang.ir.labels import Reached
from crnlang.ir.usage import Usage
from crnlang.lazy import lazy_method
from crnlang.simulation.history import History, Sensitivities

if TYPE_CHECKING:
    from pandas import DataFrame

_MEASURE = re.compile(r"(amount|concentration|count|value|flux)\((.+)\)")
_MOST_OBSERVERS = 64  # that are kept for later runs of a network


@dataclass(frozen=True)
class Quantity:
    """What a name such as `P`, `P[3]`, `amount(P)` or `flux(R)` asks for."""

    family: Family
    slot: int | None
    measure: str | None
    flux: Expr | None = None  # if the family is one of reactions

    @classmethod
    def named(cls, network: Network, name: str) -> Quantity:
        match = None if name in network.families else _MEASURE.fullmatch(name)
        measure, name = match.groups() if match else (None, name)
        reactions = network.reaction_names
        if measure != "flux" and (
            measure or name not in reactions or name in network.families or name in network.aliases
        ):
            part = part_in_instance(network.families, name) if "]." in name else None
            return cls(part, None, measure) if part else cls(*network.locate(name), measure)
        family, slot = find_member(reactions, name, f"the name of a reaction of {network.name}")
        return cls(family, slot, "flux", Fluxes(network).of(family.slot_array(slot)))

    @property
    def expr(self) -> Expr:
        """With a row for each member."""
        return self.flux or Ref(self.family.kind, self.slots)

    @property
    def formula(self) -> Expr:
        """As `expr`, in the measure that was asked for."""
        family = self.family
        if family.compartment and self.measure not in (None, "value", family.measure):
            return Call("/" if family.as_amount else "*", (self.expr, family.compartment))
        return self.expr

    def name_of(self, slot: int) -> str:
        return f"{self.measure}({self.family.name_of(slot)})" if self.measure else self.family.name_of(slot)

    @property
    def slots(self) -> Ints:
        return self.family.slot_array(self.slot)

    def names(self) -> list[str]:
        return self.family.names() if self.slot is None else [self.family.name_of(self.slot)]


def species_needed(network: Network, select: Sequence[str] | None) -> Ints:
    """The species that must be recorded to report these names."""
    if select is None:
        return np.arange(network.n_species)
    return np.flatnonzero(_usage(network, select).slots[Kind.SPECIES])


def params_needed(network: Network, select: Sequence[str] | None, varied: Bools | bool = False) -> Ints:
    """Likewise the params, of which only those that events change, or that are `varied`, are recorded."""
    if varied is False and not network.events:
        return np.zeros(0, np.intp)
    changing = network.changing_params | varied
    return (changing if select is None else changing & _usage(network, select).slots[Kind.PARAM]).nonzero()[0]


def _usage(network: Network, select: Sequence[str]) -> Usage:
    quantities = [Quantity.named(network, name) for name in select]
    homes = [one.family.compartment for one in quantities if one.family.compartment]
    return Usage(network, [*(one.expr for one in quantities), *homes])


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """`run["P"]` has time first and then the family's shape. `run["P[3]"]`, params and derived quantities work too.

    Several stochastic runs are one more axis, before time.
    """

    network: Network
    t: Floats
    recorded: Ints  # the species' slots, ascending
    states: Floats  # (..., time, recorded species)
    select: Sequence[str] | None = None
    stats: Mapping[str, int] = field(default_factory=dict)
    volume: float | None = None  # of a stochastic run, as is the seed
    seed: int | None = None
    params: tuple[Ints, Floats] | None = None  # the slots of those that change, and their values as in `states`
    sensitivities: Sensitivities | None = None
    event_times: Sequence[float] = ()  # at which events ran in a single run: the last 10,000

    def __getitem__(self, name: str) -> Floats:
        quantity = Quantity.named(self.network, name)
        values = self._values(quantity)
        return quantity.family.index_set.arrange(values) if quantity.slot is None else values[..., 0]

    def __contains__(self, name: str) -> bool:
        try:
            self[name]
        except UnknownName:
            return False
        return True

    def amount(self, name: str) -> Floats:
        """As `run[name]` for a species, as an amount: its concentration times its compartment's size."""
        return self[f"amount({name})"]

    def concentration(self, name: str) -> Floats:
        """As `run[name]` for a species, as a concentration: its amount over its compartment's size."""
        return self[f"concentration({name})"]

    def count(self, name: str) -> Floats:
        """The number of molecules in a stochastic run."""
        return self[f"count({name})"]

    def slopes(self, name: str) -> Floats:
        """As `run[name]`, with a last axis for every value whose sensitivities were asked for."""
        quantity, slopes = Quantity.named(self.network, name), self._slopes_of([name])
        if quantity.slot is not None:
            return slopes[:, 0]
        return np.moveaxis(quantity.family.index_set.arrange(slopes.swapaxes(1, 2)), 1, -1)

    def sensitivity(self, name: str, to: str, scaled: bool = False) -> Floats:
        """d`name` / d`to`, where `to` is a param or stands for a start value. If it is a family, its shape comes last.

        A `scaled` one is the ratio of the relative changes, d ln(name) / d ln(to), and NaN where `name` is 0.
        """
        directions = self._found().directions
        slopes = (
            _scaled(self.slopes(name), self[name], directions.values(self.network)) if scaled else self.slopes(name)
        )
        columns, members = directions.columns(self.network, to)
        return slopes[..., columns[0]] if members is None else members.arrange(slopes[..., columns])

    def sensitivity_table(self, scaled: bool = False) -> tuple[list[str], Floats]:
        """As `table`, with a column such as `d(B)/d(k)` for each selected member and each value."""
        directions, (names, values), d = self._found().directions, self.table(), "dln" if scaled else "d"
        slopes = self._slopes_of(self.keys())
        slopes = _scaled(slopes, values, directions.values(self.network)) if scaled else slopes
        return [f"{d}({name})/{d}({to})" for name in names for to in directions.names], slopes.reshape(len(self.t), -1)

    def keys(self) -> list[str]:
        """What was selected: by default every species, derived quantity and param that an event sets, by family."""
        if self.select is not None:
            return list(self.select)
        families = (*self.network.of_kind(Kind.SPECIES), *self.network.of_kind(Kind.DERIVED), *self._set_params())
        return [family.name for family in families]

    def _set_params(self) -> list[Family]:
        params = self.network.of_kind(Kind.PARAM) if self.network.events else []
        return [family for family in params if self.network.event_targets[Kind.PARAM][family.slots].any()]

    def last_values(self) -> dict[str, Reached]:
        """Where the species, and the params that events set, end. `Network.with_values` goes on from there."""
        if self.states.ndim > 2 and len(self.states) > 1:
            raise CrnError(f"these {len(self.states):,} runs end in different states", hint="go on from a single run")
        families = [family for family in (*self.network.of_kind(Kind.SPECIES), *self._set_params()) if family.size]
        return {
            one.name: Reached(one.index_set, self._course(one.kind, one.slot_array())[..., -1, :].ravel())
            for one in families
        }

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def table(self) -> tuple[list[str], Floats]:
        """A name for each selected member, and their values along the last axis.

        Where a compartment makes the two differ, the name says whether it is an amount or a concentration.
        """
        names: list[str] = []
        columns = [self.states[..., :0]]
        for key in self.keys():
            quantity = Quantity.named(self.network, key)
            family = quantity.family
            own = quantity.names()
            measure = quantity.measure or (family.measure if self._measures_differ(family) else None)
            # The first column of a table is `time`.
            measure = measure or ("value" if own == ["time"] else None)
            names += [f"{measure}({name})" for name in own] if measure else own
            columns.append(self._values(quantity))
        return names, np.concatenate(columns, axis=-1)

    def summary(self) -> tuple[list[str], Floats, Floats | None]:
        """As `table`, with the mean over the runs and, if there are several, their sample standard deviation."""
        names, values = self.table()
        if values.ndim == 2 or len(values) == 1:
            return names, values.reshape(len(self.t), len(names)), None
        # From the first run, so that a value on which all runs agree comes out exactly.
        first = np.nan_to_num(values[0], posinf=0, neginf=0)
        values -= first
        return names, first + values.mean(axis=0), values.std(axis=0, ddof=1)

    def csv(self, scaled: bool = False) -> Iterator[str]:
        """For several runs, a name's column holds the mean, and `sd(name)` the standard deviation.

        Any sensitivities follow, `scaled` or not.
        """
        names, values, spread = self.summary()
        names, values = self._with_sensitivities(names, values, scaled)
        if spread is not None:
            names, values = [*names, *(f"sd({name})" for name in names)], np.hstack([values, spread])
        yield from csv_lines([["time", *names]])
        for t, row in zip(self.t.tolist(), values):
            yield ",".join(map(repr, [t, *row.tolist()])) + "\n"

    def to_csv(self, path: FilePath) -> None:
        """Writes the table of `csv` to a file. A failure leaves an existing file as it was."""
        write_text(path, self.csv())

    def to_pandas(self) -> DataFrame:
        """A column for each member, as in the CSV. Rows are indexed by time, or by run and time."""
        pandas = import_pandas()
        names, values = self._with_sensitivities(*self.table(), scaled=False)
        index = pandas.Index(self.t, name="time")
        if values.ndim > 2:
            index = pandas.MultiIndex.from_product([pandas.RangeIndex(len(values), name="run"), index])
        return pandas.DataFrame(values.reshape(len(index), len(names)), index, names)

    def _with_sensitivities(self, names: list[str], values: Floats, scaled: bool) -> tuple[list[str], Floats]:
        if self.sensitivities is None:
            return names, values
        more, slopes = self.sensitivity_table(scaled)
        return names + more, np.hstack([values, slopes])

    def _measures_differ(self, family: Family) -> bool:
        return self.network.varies_in_size(family.compartment) or bool(np.any(self._volume(family) != 1))

    def _volume(self, family: Family) -> Column:
        home = family.compartment
        if home and (home.kind is not Kind.PARAM or self._history.changing[home.slots]):
            return self._course(home.kind, np.array([home.slots]))
        return self.network.value_of(home) if home else 1.0

    def _course(self, kind: Kind, slots: Ints) -> Floats:
        if kind is Kind.SPECIES:
            return self.states[..., self._history.columns(kind, slots)]
        return self._evaluated(Ref(kind, slots), len(slots))

    def _evaluated(self, expr: Expr, rows: int) -> Floats:
        values = np.broadcast_to(self._history(expr), (rows, len(self._history.moments)))
        return values.T.reshape(*self.states.shape[:-1], -1)

    def _values(self, quantity: Quantity) -> Floats:
        family = quantity.family
        if quantity.flux:
            return self._evaluated(quantity.flux, len(quantity.slots))
        values = self._course(family.kind, quantity.slots)
        if quantity.measure in (None, "value", family.measure):
            return values
        if quantity.measure == "count":
            return self._count(family, values if family.as_amount else values * self._volume(family))
        return values / self._volume(family) if family.as_amount else values * self._volume(family)

    def _count(self, family: Family, amounts: Floats) -> Floats:
        if self.volume is None:
            raise CrnError(f"`count({family.name})` needs a stochastic run")
        counts = amounts * self.volume
        return np.where(np.isclose(counts, counts.round(), rtol=1e-14, atol=0), counts.round(), counts)

    @cached_property
    def _history(self) -> History:
        return History(self.network, self.t, self.recorded, self.states, self.params)

    def _found(self) -> Sensitivities:
        if self.sensitivities is None:
            raise CrnError("the run has no sensitivities", hint='ask for them, as in `sensitivities=["k"]`')
        return self.sensitivities

    def _slopes_of(self, names: Sequence[str]) -> Floats:
        """(time, member, direction)"""
        from crnlang.simulation.observer import Observer

        found, network, key = self._found(), self.network, tuple(names)
        observers: dict[tuple[str, ...], Observer] = network.structure.get(Observer, dict)
        if (observer := observers.get(key)) is None:
            if len(observers) >= _MOST_OBSERVERS:
                observers.clear()
            observer = observers[key] = Observer(network, [Quantity.named(network, name) for name in names])
        values, slopes = observer(self, found.directions.params)
        slopes[~np.isfinite(values)] = np.nan
        return slopes

    _repr_html_ = lazy_method("crnlang.display", "run_html")

    def __repr__(self) -> str:
        runs = f"{counted(len(self.states), 'run')} of " if self.states.ndim == 3 else ""
        return f"<Run of {self.network.name}: {runs}{counted(len(self.t), 'point')} to t = {self.t[-1]:g}>"


def _scaled(slopes: Floats, values: Floats, to: Floats) -> Floats:
    return slopes * to / np.where(values == 0, np.nan, values)[..., None]


def import_pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise CrnError("a data frame needs pandas", hint='install "crnlang[pandas]"') from None
    return pandas
