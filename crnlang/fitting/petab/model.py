"""Adds a PEtab problem's parameters and formulas to its SBML model, and compiles the whole as one network."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping
from dataclasses import replace
from itertools import pairwise

from crnlang.diagnostics import CrnError, suggest
from crnlang.fitting.experiments import Experiment, Measurement, Period
from crnlang.fitting.petab.tables import Changes, Row, Tables
from crnlang.fitting.problem import Problem
from crnlang.formats.packed import read_model_file
from crnlang.formats.sbml_import.document import Document
from crnlang.formats.sbml_import.formulas import NAN, call, ids_in, substituted
from crnlang.formats.sbml_import.model import Event, Quantity
from crnlang.formats.sbml_import.reader import read_model
from crnlang.formats.sbml_import.submodels import flatten
from crnlang.formats.sbml_import.translator import Translator
from crnlang.ir import Expr, Name, Number, Time
from crnlang.ir.expr import ONE, ZERO, leaves
from crnlang.ir.origin import Identity


class Assembly:
    def __init__(self, tables: Tables) -> None:
        self.tables, file = tables, read_model_file(tables.model)
        self.name, document = file.name, Document(file.source)
        flatten(document, file.folder)
        self.periods = {name: tables.periods[name] for name in tables.rows}
        self.targets = {self._id(id) for periods in self.periods.values() for _, changes in periods for id in changes}
        _fill_in(document, {*self.targets, *tables.nominal})
        self.model = read_model(document)
        self.own = dict(self.model.quantities)
        self._formulas: dict[tuple[str, bool], str] = {}
        self.clock: str | None = None  # the param that holds the time at which a period starts
        self.carried: dict[str, str] = {}  # what every later period takes over, besides the state

    def problem(self) -> Problem:
        tables, model = self.tables, self.model
        self._add_parameters()
        if any(start not in (0, -math.inf) for periods in self.periods.values() for start, _ in periods):
            self._add_clock()
        if any(len(periods) > 1 for periods in self.periods.values()):
            self._remember_triggers()
        model.settle()
        plans = [
            (name, self._periods(periods), list(map(self._measurement, tables.rows[name])))
            for name, periods in self.periods.items()
        ]
        model.settle()
        network = Translator(model).translation().compile(self.name, {})

        def named(changes: Mapping[str, float | str], is_first: bool) -> dict[str, float | str]:
            """Only at the very start do other start values follow a species' own."""
            return {network.start_params.get(id, id) if is_first else id: value for id, value in changes.items()}

        experiments = [
            Experiment(
                name or "the experiment",
                [Period(start, named(changes, not place)) for place, (start, changes) in enumerate(periods)],
                measurements,
            )
            for name, periods, measurements in plans
        ]
        mapped = {
            petab: network.aliases.get(id, id) for petab, id in tables.model_ids.items() if id in model.quantities
        }
        for one in (one for one in tables.estimates if self._id(one.name) in network.start_params):
            message = f"`{one.name}` cannot be estimated, since it changes during a run and start values read it"
            raise CrnError(message, tables.path, "give it an initial assignment from a parameter, and estimate that")
        aliases = {**network.aliases, **mapped}
        return Problem.of(
            replace(network, start_params={}, aliases=aliases), experiments, tables.estimates, tables.path
        )

    def _id(self, id: str) -> str:
        return self.tables.model_ids.get(id, id)

    def _add_parameters(self) -> None:
        """One that only conditions give a value has none in the network."""
        quantities, lowest = self.model.quantities, {one.name: one.low for one in self.tables.estimates}
        for id, value in self.tables.nominal.items():
            stand_in = max(lowest.get(id, 1), 1) if math.isnan(value) else value
            self._settable(self._id(id), "the parameter table").start = Number(stand_in)
        formulas = [formula for one in self.tables.observables.values() for formula in (one.formula, one.noise)]
        formulas += [
            one for rows in self.tables.rows.values() for row in rows for one in (*row.overrides, *row.noise_overrides)
        ]
        outputs = {id for formula in formulas for id in ids_in(formula)}
        for id in sorted(self.targets):
            if id not in quantities and id not in outputs:
                raise self._unknown(id, "a condition")
            self._settable(id, "a condition")

    def _settable(self, id: str, where: str) -> Quantity:
        one = self.model.quantities.get(id) or self._add(id, start=NAN)
        if one.rule:
            raise CrnError(f"{where} sets `{id}`, which has an assignment rule", self.tables.path)
        return one

    def _add(self, name: str, start: Expr | None = None, rule: Expr | None = None) -> Quantity:
        if not (name.isascii() and name.isidentifier()):
            raise CrnError(f"{name!r} is not a valid id", self.tables.path)
        id, number = name, 1
        while id in self.model.quantities or id in self.model.functions:
            id = f"{name}_{(number := number + 1)}"
        self.model.quantities[id] = one = Quantity(
            id, Identity(id), "parameter", self.model.document.model, start, rule
        )
        return one

    def _add_clock(self) -> None:
        """Every run starts at time 0, so the model reads the time plus its period's start."""
        self.clock = self._add("period_start", start=ZERO).id
        model = self.model

        def moved(formula: Expr | None) -> Expr | None:
            return formula and substituted(formula, lambda leaf: self._now() if isinstance(leaf, Time) else leaf)

        for one in {id(one): one for one in (*model.quantities.values(), *(r.flux for r in model.reactions))}.values():
            one.start, one.rule, one.rate = map(moved, (one.start, one.rule, one.rate))
        for name, function in model.functions.items():
            if repr(moved(function.body)) != repr(function.body):
                message = f"the function `{name}` reads the time, which periods that start later than 0 do not support"
                raise model.document.error(message, function.element)
        model.events = [
            replace(
                event,
                trigger=moved(event.trigger) or ZERO,
                assignments={target: moved(value) or ZERO for target, value in event.assignments.items()},
                delay=moved(event.delay),
                priority=moved(event.priority),
            )
            for event in model.events
        ]

    def _now(self) -> Expr:
        return call("+", Time(), Name(self.clock)) if self.clock else Time()

    def _remember_triggers(self) -> None:
        """An event fires at the start of a period only if its trigger was false at the end of the one before."""
        is_cut = any(a > -math.inf for periods in self.periods.values() for (a, _), _ in pairwise(periods))
        events: list[Event] = []
        for event in self.model.events:
            if is_cut and event.delay is not None:
                message = "an event with a delay is not supported in an experiment whose conditions change on the way"
                raise self.model.document.error(message, event.element)
            armed, is_false = self._add("armed", start=Number(float(event.at_start))), call("not", event.trigger)
            armed.is_target = True
            self.carried[armed.id] = self._add(f"{armed.id}_next", rule=is_false).id
            arming = Event(None, event.element, is_false, {armed.id: ONE}, None, None, True, True, False)
            events += [replace(event, trigger=call("and", event.trigger, Name(armed.id)), at_start=True), arming]
        self.model.events = events

    def _periods(self, given: list[tuple[float, Changes]]) -> list[tuple[float, dict[str, float | str]]]:
        """In version 1 a period takes over only the state. In version 2 it takes over every value."""
        model, periods = self.model, list[tuple[float, dict[str, float | str]]]()
        settable = {id: one for id, one in self.own.items() if not one.rule}
        kept = [id for id, one in settable.items() if one.role == "species" or one.is_changed]
        if self.tables.keeps_changes:
            kept += [id for id, one in settable.items() if not isinstance(one.start, Number)]
        for start, changes in given:
            is_own = self.tables.keeps_changes and bool(periods)
            values: dict[str, float | str] = {**{id: id for id in kept}, **self.carried} if periods else {}
            for target, formula in changes.items():
                formula = self._resolved(formula, {}, "a condition")
                if not is_own and not all(id in model.params for id in ids_in(formula)):
                    raise CrnError(
                        f"the start value that a condition gives `{target}` may read only parameters", self.tables.path
                    )
                values[self._id(target)] = self._quantity(f"{target}_set", formula, is_param=not is_own)
            if self.clock and start > -math.inf:
                values[self.clock] = start
            if self.tables.keeps_changes:
                kept += map(self._id, changes)
            periods.append((start, values))
        return periods

    def _measurement(self, row: Row) -> Measurement:
        observable, where = self.tables.observables[row.observable], f"the observable `{row.observable}`"
        given = zip([*observable.placeholders, *observable.noise_placeholders], [*row.overrides, *row.noise_overrides])
        known = {placeholder: self._resolved(value, {}, "a measurement") for placeholder, value in given}
        formula = self._resolved(observable.formula, known, where)
        quantity = formula.text if isinstance(formula, Name) else self._formula(row.observable, formula)
        noise = self._resolved(observable.noise, {row.observable: Name(quantity), **known}, where)
        spread = self._quantity(f"{row.observable}_noise", noise)
        return Measurement(
            row.time, quantity, row.value, spread, row.observable, observable.scale, observable.distribution
        )

    def _resolved(self, formula: Expr, known: Mapping[str, Expr], where: str) -> Expr:
        def resolve(leaf: Name | Time) -> Expr:
            if isinstance(leaf, Time):
                self.model.reads_time = True
                return self._now()
            if leaf.text in known:
                return known[leaf.text]
            if (id := self._id(leaf.text)) not in self.model.quantities:
                fluxes = {one.flux.id: one.flux for one in reversed(self.model.reactions)}
                if id not in fluxes:
                    raise self._unknown(id, where)
                self.model.quantities[id] = fluxes[id]
            return Name(id)

        return substituted(formula, resolve)

    def _quantity(self, name: str, formula: Expr, is_param: bool = False) -> float | str:
        """A number, or the id of a quantity that has this formula."""
        if isinstance(formula, Name) and not (is_param and self.model.quantities[formula.text].rule):
            return formula.text
        return self.model.value(formula) if _is_number(formula) else self._formula(name, formula, is_param)

    def _formula(self, name: str, formula: Expr, is_param: bool = False) -> str:
        if (key := (repr(formula), is_param)) not in self._formulas:
            self._formulas[key] = (self._add(name, start=formula) if is_param else self._add(name, rule=formula)).id
        return self._formulas[key]

    def _unknown(self, id: str, where: str) -> CrnError:
        message = f"{where} has `{id}`, which is neither in the model nor in the parameter table"
        return CrnError(message, self.tables.path, suggest(id, self.model.quantities))


def _fill_in(document: Document, ids: Container[str]) -> None:
    """A model may leave out the values that the tables give."""
    for parameter in document.model.iterfind("listOfParameters/parameter"):
        if parameter.get("id") in ids:
            parameter.attrib.setdefault("value", "1")


def _is_number(formula: Expr) -> bool:
    return not any(isinstance(leaf, Name | Time) for leaf in leaves(formula))
