"""Finds the mass action in a kinetic law, and gives every rate per volume, as the language wants it.

A law is the propensity of a stochastic run as it is written. Mass action here has n(n-1) where a law has n², so a
law with a power of a species counts as mass action only if the file itself calls it that.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from crnlang.formats.sbml_import.formulas import CALL, call
from crnlang.formats.sbml_import.model import Reaction, SbmlModel, Side
from crnlang.ir import Call, Expr, Name, Number
from crnlang.ir.expr import ONE, product


@dataclass(slots=True)
class Kinetics:
    """One statement of the language."""

    reactants: Side
    products: Side
    catalysts: Side
    rates: dict[str, Expr]  # `rate`, `k`, or `kf` and `kr`


@dataclass(slots=True)
class _Monomial:
    """Constant factors, over constant divisors, times powers of species."""

    factors: tuple[Expr, ...] = ()
    divisors: tuple[Expr, ...] = ()
    powers: tuple[tuple[str, float], ...] = ()
    is_negative: bool = False

    def __mul__(self, other: _Monomial) -> _Monomial:
        factors, divisors = self.factors + other.factors, self.divisors + other.divisors
        return _Monomial(factors, divisors, self.powers + other.powers, self.is_negative != other.is_negative)


def statements(model: SbmlModel, reaction: Reaction) -> list[Kinetics]:
    """What the reaction is in the language: nothing, if it changes no species."""
    left, right = model.sides(reaction)
    if not left and not right:
        return []
    terms = sorted(_monomials(model, reaction.law) or [], key=lambda term: term.is_negative)
    signs = [term.is_negative for term in terms]
    if signs == [False] or (signs == [False, True] and reaction.reversible):
        directions = zip(terms, ((left, right), (right, left)))
        found = [one for term, sides in directions if (one := _mass_action(model, reaction, term, *sides))]
        if len(found) == len(terms):
            return _joined(model, found)
    return [Kinetics(left, right, [], {"rate": _per_volume(reaction.law, _volume(model, left, right))})]


def _totals(model: SbmlModel, side: Side) -> dict[str, float]:
    totals: dict[str, float] = {}
    for id, count in side:
        totals[id] = totals.get(id, 0) + model.value(count)
    return totals


def _side(totals: dict[str, float]) -> Side:
    return [(id, Number(count)) for id, count in totals.items() if count]


def _volume(model: SbmlModel, left: Side, right: Side) -> str | None:
    """The compartment that a rate is per volume of: that of the first species that is not a catalyst."""
    before, after = _totals(model, left), _totals(model, right)
    first = model.quantities[min(before | after, key=lambda id: before.get(id, 0) == after.get(id, 0))]
    return None if first.as_amount else first.compartment


def _per_volume(expr: Expr, volume: str | None) -> Expr:
    if volume is None:
        return expr
    return _without_factor(expr, Name(volume)) or call("/", expr, Name(volume))


def _without_factor(expr: Expr, factor: Name) -> Expr | None:
    if isinstance(expr, Call) and expr.operator in ("*", "/"):
        for place, operand in enumerate(expr.operands if expr.operator == "*" else expr.operands[:1]):
            if rest := _without_factor(operand, factor):
                operands = (*expr.operands[:place], rest, *expr.operands[place + 1 :])
                return product(*operands) if expr.operator == "*" else Call("/", operands)
    return ONE if expr == factor else None


def _monomials(model: SbmlModel, expr: Expr) -> list[_Monomial] | None:
    """The expression as a sum of at most two monomials, if it is one."""
    if isinstance(expr, Name) and (species := model.quantities[expr.text]).role == "species" and not species.rule:
        return [_Monomial(powers=((expr.text, 1.0),))]
    if isinstance(expr, Call) and expr.operator == CALL:
        body = model.inlined(expr)
        if not (isinstance(body, Call) and model.is_param(expr)):
            return _monomials(model, body)
    # A size that varies may yet cancel against the volume that the rate is per.
    if model.is_param(expr) or (isinstance(expr, Name) and model.quantities[expr.text].role == "compartment"):
        return [_Monomial((expr,))]
    if not isinstance(expr, Call):
        return None
    parts = []
    for operand in expr.operands if expr.operator in ("+", "*") else expr.operands[:1]:
        if (part := _monomials(model, operand)) is None:
            return None
        parts.append(part)
    terms = parts[0]
    match expr.operator, expr.operands[-1], terms:
        case "+", _, _:
            terms = [term for part in parts for term in part]
        case "*", _, _ if math.prod(map(len, parts)) <= 2:
            for part in parts[1:]:
                terms = [a * b for a in terms for b in part]
        case "neg", _, _:
            terms = [term * _Monomial(is_negative=True) for term in terms]
        case "/", divisor, _ if model.is_param(divisor):
            terms = [term * _Monomial(divisors=(divisor,)) for term in terms]
        case "^", Number(exponent), [_Monomial((), (), ((id, 1),), False)] if 0 < exponent < math.inf:
            terms = [_Monomial(powers=((id, exponent),))]
        case _:
            return None
    return terms if len(terms) <= 2 else None


def _mass_action(model: SbmlModel, reaction: Reaction, term: _Monomial, left: Side, right: Side) -> Kinetics | None:
    if not all(isinstance(count, Number) for _, count in left + right):
        return None
    powers: dict[str, float] = {}
    for id, exponent in term.powers:
        powers[id] = powers.get(id, 0) + exponent
    before, after = _totals(model, left), _totals(model, right)
    if any(powers.get(id, 0) < count for id, count in before.items()):
        return None
    if not reaction.claims_mass_action and any(exponent != 1 for exponent in powers.values()):
        return None
    shared = {id for id in before if before[id] == after.get(id)} if before != after else set()
    before, after = ({id: n for id, n in side.items() if id not in shared} for side in (before, after))
    catalysts = {id: exponent - before.get(id, 0) for id, exponent in powers.items()}
    # A catalyst is added to both sides, where rounding would swallow a count such as 1e-18.
    if any(extra and (before.get(id, 0) % 1 or after.get(id, 0) % 1) for id, extra in catalysts.items()):
        return None
    k = product(*term.factors)
    k = call("/", k, product(*term.divisors)) if term.divisors else k
    if not 0 <= model.value(k) < math.inf:
        return None
    left, right, by = map(_side, (before, after, catalysts))
    k = _per_volume(k, _volume(model, left + by, right + by))
    return Kinetics(left, right, by, {"k": k}) if model.is_param(k) else None


def _joined(model: SbmlModel, directions: list[Kinetics]) -> list[Kinetics]:
    """Two directions as one `<=>`, where they have the same catalysts."""
    if len(directions) == 2:
        forward, back = directions
        if _totals(model, forward.catalysts) == _totals(model, back.catalysts):
            rates = {"kf": forward.rates["k"], "kr": back.rates["k"]}
            return [Kinetics(forward.reactants, forward.products, forward.catalysts, rates)]
    return directions
