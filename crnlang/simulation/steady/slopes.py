"""The sensitivities of a steady state.

Where its equations fix the state, they fix its slopes too. Where they do not, as at the end of an epidemic, the state
depends on the way there, and its slopes are the limit of the time course's.
"""

from __future__ import annotations

import numpy as np

from crnlang.diagnostics import CrnError
from crnlang.ir import Floats, Kind
from crnlang.ir.slopes import Directions
from crnlang.simulation.steady.balance import ROUNDING, TINY, Balance, uneven
from crnlang.simulation.steady.bordered import Bordered, Entries, jacobian_entries

_FAINT = 1e-10  # the totals' rows, against the largest slope
_MOST_DOUBT = 1e-3  # in the determinant: with more, the matrix may as well be singular
_WAITS = (1, 30, 1e3, 1e5)  # multiples of the time of rest


def steady_slopes(
    balance: Balance, t: float, x: Floats, directions: Directions, rtol: float, atol: float | None
) -> Floats:
    """A row for each species and a column for each direction, at the state x that was reached by time t."""
    slopes = directions.starts.copy()
    if len(x):
        jacobian = jacobian_entries(balance, x)
        if factors := _regular_factors(balance, x, jacobian):
            slopes[balance.layout.slots] = factors.refined(*_pushes(balance, x, directions))
        else:
            slopes = _limit(balance, t or 1e3 / (jacobian.largest or 1), directions, rtol, atol)
    return slopes


def _regular_factors(balance: Balance, x: Floats, jacobian: Entries) -> Bordered | None:
    """None if the Jacobian is singular within the totals, or if the errors of rounding and of x could make it so."""
    sizes, faintness = np.abs(x) + TINY, _FAINT * jacobian.largest or 1
    try:
        factors = Bordered(balance, jacobian, sizes, 0, faintness)
        totals = ROUNDING * np.abs(balance.totals(sizes * balance.volumes)) * uneven(balance.layout.n_laws)
        other = jacobian_entries(balance, x + np.abs(factors.solve(balance.rates(x), totals)))
        other = other._replace(values=other.values * (1 + ROUNDING * uneven(len(other.values))))
        doubt = abs(Bordered(balance, other, sizes, 0, faintness).log_determinant() - factors.log_determinant())
    except ZeroDivisionError:
        return None
    return factors if doubt <= _MOST_DOUBT else None


def _pushes(balance: Balance, x: Floats, directions: Directions) -> tuple[Floats, Floats]:
    """What each direction adds to the rates of change and to the totals, while the unknowns stay as they are."""
    network, slots = balance.network, balance.layout.slots
    rates = balance.f.slopes(0, balance.whole(x), directions)[slots]
    is_given = np.abs(directions.starts).sum(axis=1) > 0
    is_given[slots] = False
    if len(given := np.flatnonzero(is_given)):  # species that never change act as params
        rows, columns, values = jacobian_entries(balance, x, given)
        kept = (columns >= len(x)) & (rows < len(x))
        np.add.at(rates, rows[kept], values[kept, None] * directions.starts[given[columns[kept] - len(x)]])
    growth = np.zeros_like(directions.starts)
    for family in network.of_kind(Kind.SPECIES):
        if family.compartment is not None and not family.as_amount:
            growth[family.slots] = directions.params[family.compartment.slots]
    amounts = balance.volumes[:, None] * directions.starts[slots] + growth[slots] * (balance.start - x)[:, None]
    return rates, balance.totals(amounts)


def _limit(balance: Balance, t: float, directions: Directions, rtol: float, atol: float | None) -> Floats:
    from crnlang.solver import Integrator

    network, species = balance.network, np.arange(balance.network.n_species)
    with Integrator(network, 2 * t * _WAITS[-1], rtol / 100, atol and atol / 100, None, directions) as integrator:
        peaks = np.abs(integrator.record(t * np.geomspace(1e-12, 0.1, 12), species)[2]).max(axis=(0, 1))
        for wait in _WAITS:
            before, after = integrator.record(t * wait * np.array([1.0, 2.0]), species)[2]
            if not (moves := np.abs(after - before) > rtol * (np.abs(after) + peaks)).any():
                return after
    slot, column = np.argwhere(moves)[0].tolist()
    message = f"the sensitivity of `{network.species_name(slot)}` to `{directions.names[column]}` does not settle"
    raise CrnError(message, network.name, "the least change in that value may lead to quite another steady state")
