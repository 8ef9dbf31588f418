"""A PEtab problem's tables as plain data. The differences between the versions end here, but for one flag.

Version 1 is not upgraded by the `petab` package, since that loses log10 noise and priors on a parameter's scale.
"""

from __future__ import annotations

import math
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from petab import v1

from crnlang.diagnostics import CrnError, Span, suggest
from crnlang.files import FilePath, read_source
from crnlang.fitting.estimates import Estimate, Prior
from crnlang.fitting.petab.formulas import expression
from crnlang.fitting.petab.places import raise_first_fault
from crnlang.fitting.petab.priors import prior
from crnlang.ir import Expr, Name, Number

Changes = Mapping[str, Expr]


class Observable(NamedTuple):
    formula: Expr
    noise: Expr
    placeholders: list[str]
    noise_placeholders: list[str]
    scale: str
    distribution: str


class Row(NamedTuple):
    """Of the measurement table."""

    observable: str
    time: float
    value: float
    overrides: list[Expr]
    noise_overrides: list[Expr]


@dataclass
class Tables:
    path: str
    model: Path
    keeps_changes: bool  # whether what a period sets stays set in the next, as in version 2
    nominal: dict[str, float] = field(default_factory=dict)
    estimates: list[Estimate] = field(default_factory=list)
    observables: dict[str, Observable] = field(default_factory=dict)
    periods: dict[str, list[tuple[float, Changes]]] = field(default_factory=dict)  # by experiment, with their starts
    rows: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))  # by experiment
    model_ids: dict[str, str] = field(default_factory=dict)  # the mapping table

    def add_parameter(self, one: Estimate, is_estimated: bool) -> None:
        if one.name in self.nominal:
            raise ValueError(f"the parameter table has `{one.name}` twice")
        if is_estimated and not one.low <= one.high:
            raise ValueError(f"the bounds of `{one.name}` are {one.low:g} and {one.high:g}")
        is_estimated &= one.low < one.high
        self.nominal[one.name] = one.low if math.isnan(one.nominal) and one.low == one.high else one.nominal
        if is_estimated:
            self.estimates.append(one)
        elif math.isnan(self.nominal[one.name]):
            raise ValueError(f"`{one.name}` is not estimated, and has no nominal value")


def read_tables(path: FilePath) -> Tables:
    source = read_source(path)
    try:
        config = yaml.safe_load(source.text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise CrnError("this is not YAML", Span(source, mark.index, mark.index + 1) if mark else source.path) from None
    if not (isinstance(config, dict) and "format_version" in config):
        raise CrnError("this is not a PEtab problem: it has no `format_version`", source.path)
    version = 1 if str(config["format_version"]).partition(".")[0] == "1" else 2
    try:
        with warnings.catch_warnings(action="ignore"):
            if extensions := config.get("extensions"):
                raise ValueError(f"PEtab extensions are not supported, and this has `{next(iter(extensions))}`")
            return (_version_1 if version == 1 else _version_2)(Path(path), config)
    except OSError as error:
        raise CrnError(f"cannot read {error.filename or 'a file'}: {error.strerror or error}", source.path) from None
    except KeyError as error:
        message = f"a column or an entry is missing: {str(error).strip(chr(34))}"
    except Exception as error:  # the package lets those of pandas, pydantic, jsonschema and its parser through
        message = f"invalid PEtab: {getattr(error, 'message', None) or ' '.join(str(error).split('[type=')[0].split())}"
    raise_first_fault(Path(path).parent, config, version)
    raise CrnError(message, source.path)


def _version_1(path: Path, config: dict[str, Any]) -> Tables:
    models = [file for problem in config["problems"] for file in problem["sbml_files"]]
    tables = Tables(str(path), path.parent / _only(models), keeps_changes=False)
    problem = v1.Problem.from_yaml(str(path))
    for id, row in _records(problem.parameter_df):
        low, high = (float(row.get(key, math.nan)) for key in ("lowerBound", "upperBound"))
        one = Estimate(id, low, high, float(row.get("nominalValue", math.nan)))
        if is_estimated := bool(int(row["estimate"])):
            one = replace(one, prior=_prior_1(row, "objective"), starts=_prior_1(row, "initialization"))
        tables.add_parameter(one, is_estimated)
    for id, row in _records(problem.observable_df):
        formula, noise = row["observableFormula"], row["noiseFormula"]
        tables.observables[id] = Observable(
            expression(v1.math.sympify_petab(formula)),
            expression(v1.math.sympify_petab(noise)),
            _placeholders("observable", id, formula, noise),
            _placeholders("noise", id, noise),
            _choice(row.get("observableTransformation", "lin"), ("lin", "log", "log10")),
            _choice(row.get("noiseDistribution", "normal"), ("normal", "laplace")),
        )
    conditions = {
        id: {target: _cell(value) for target, value in row.items() if target != "conditionName"}
        for id, row in _records(problem.condition_df)
    }
    for _, row in _records(problem.measurement_df):
        before, during = row.get("preequilibrationConditionId", ""), row["simulationConditionId"]
        name = f"{during} after {before}" if before else during
        starts = [(-math.inf, before), (0.0, during)][not before :]
        tables.periods[name] = [(start, _find("condition", id, conditions)) for start, id in starts]
        overrides, noise_overrides = (
            list(map(_cell, str(row[key]).split(";"))) if key in row else []
            for key in ("observableParameters", "noiseParameters")
        )
        measured = float(row["time"]), float(row["measurement"])
        tables.rows[name].append(Row(row["observableId"], *measured, overrides, noise_overrides))
    return _checked(tables)


def _version_2(path: Path, config: dict[str, Any]) -> Tables:
    from petab import v2

    model = _only(list(config["model_files"].values()))
    if model["language"] != "sbml":  # the package would run a PySB model, which is a program
        raise ValueError(f"the model must be SBML, not {model['language']}")
    tables = Tables(str(path), path.parent / model["location"], keeps_changes=True)
    problem = v2.Problem.from_yaml(path)
    tables.model_ids = {one.petab_id: one.model_id for one in problem.mappings if one.model_id}
    for one in problem.parameters:
        low, high, nominal = (math.nan if value is None else value for value in (one.lb, one.ub, one.nominal_value))
        kind = one.prior_distribution if one.estimate else None
        is_flat = kind in ("uniform", "log-uniform") and not one.prior_parameters
        belief = prior(kind, (low, high) if is_flat else one.prior_parameters) if kind else None
        tables.add_parameter(Estimate(one.id, low, high, nominal, belief, belief), one.estimate)
    for one in problem.observables:
        scale, _, distribution = one.noise_distribution.value.rpartition("-")
        if one.formula is None or one.noise_formula is None:
            raise ValueError(f"the observable `{one.id}` needs a formula and a noise formula")
        tables.observables[one.id] = Observable(
            expression(one.formula),
            expression(one.noise_formula),
            list(map(str, one.observable_placeholders)),
            list(map(str, one.noise_placeholders)),
            scale or "lin",
            distribution,
        )
    conditions = {one.id: one.changes for one in problem.conditions}
    tables.periods[""] = [(0.0, {})]
    for experiment in problem.experiments:
        periods = tables.periods[experiment.id] = []
        for period in experiment.sorted_periods:
            changes = [change for id in period.condition_ids for change in _find("condition", id, conditions)]
            if len({change.target_id for change in changes}) < len(changes):
                raise ValueError(f"`{experiment.id}` sets one value twice at t = {period.time:g}")
            periods.append((period.time, {change.target_id: expression(change.target_value) for change in changes}))
        if periods[-1][0] == -math.inf:
            periods.append((0.0, {}))
    for one in problem.measurements:
        overrides = [list(map(expression, given)) for given in (one.observable_parameters, one.noise_parameters)]
        tables.rows[one.experiment_id or ""].append(Row(one.observable_id, one.time, one.measurement, *overrides))
    return _checked(tables)


def _checked(tables: Tables) -> Tables:
    if not tables.rows:
        raise ValueError("there are no measurements")
    for experiment, rows in tables.rows.items():
        start = min(time for time, _ in _find("experiment", experiment, tables.periods) if time > -math.inf)
        for row in rows:
            observable, place = (
                _find("observable", row.observable, tables.observables),
                f"`{row.observable}` at t = {row.time:g}",
            )
            if not math.isfinite(row.value):
                raise ValueError(f"the measurement of {place} is not finite")
            if not row.time >= start:
                raise ValueError(f"{place} is measured before its experiment starts")
            for given, wanted in (
                (row.overrides, observable.placeholders),
                (row.noise_overrides, observable.noise_placeholders),
            ):
                if len(given) != len(wanted):
                    raise ValueError(f"{place} has {len(given)} values for {len(wanted)} placeholders")
    return tables


def _only(models: list[Any]) -> Any:
    if len(models) != 1:
        raise ValueError(f"a problem must have one model, and this has {len(models)}")
    return models[0]


def _find(what: str, id: str, known: Mapping[str, Any]) -> Any:
    if id not in known:
        raise ValueError("; ".join(filter(None, [f"there is no {what} `{id}`", suggest(str(id), known)])))
    return known[id]


def _choice(word: str, known: Iterable[str]) -> str:
    return _find("choice", word, {one: one for one in known})


def _records(table: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row with its id, and without its empty cells."""
    if table is None:
        raise ValueError("a table is missing")
    for id, row in zip(table.index, table.to_dict("records")):
        yield (
            id,
            {
                key: cell
                for key, cell in row.items()
                if cell is not None and str(cell).strip().lower() not in ("", "nan")
            },
        )


def _cell(text: Any) -> Expr:
    try:
        return Number(float(text))
    except ValueError:
        return Name(text.strip())


def _placeholders(kind: str, observable: str, *formulas: Any) -> list[str]:
    """From the text, since SymPy drops one that is multiplied by 0."""
    pattern = re.compile(rf"\b{kind}Parameter(\d{{1,3}})_{re.escape(observable)}\b")
    numbers = [int(number) for formula in formulas for number in pattern.findall(str(formula))]
    return [f"{kind}Parameter{number}_{observable}" for number in range(1, max(numbers, default=0) + 1)]


def _prior_1(row: Mapping[str, Any], purpose: str) -> Prior | None:
    """A uniform prior without parameters says no more than the bounds do."""
    kind, text = row.get(f"{purpose}PriorType", "parameterScaleUniform"), row.get(f"{purpose}PriorParameters")
    if text is None and kind.lower().endswith("uniform"):
        return None
    return prior(kind, [float(one) for one in str(text or "").split(";") if one], row["parameterScale"])
