"""The steady state that the start values lead to.

It is found by following the trajectory, since a root search may land on another steady state. Where the trajectory
seems to rest, one very long implicit Euler step shows whether some slow process is still under way. If none is, more
such steps remove the solver's errors, also from the conserved totals.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from crnlang.arguments import require_tolerances
from crnlang.diagnostics import CrnError
from crnlang.ir import Floats, Network
from crnlang.ir.slopes import Directions
from crnlang.simulation.history import Sensitivities
from crnlang.simulation.run import species_needed
from crnlang.simulation.steady.balance import Balance
from crnlang.simulation.steady.bordered import Bordered, jacobian_entries
from crnlang.simulation.steady.slopes import steady_slopes
from crnlang.simulation.steady.state import SteadyState

MAX_STEPS = 300_000

_HORIZON = 1e100
_LEG = 2  # each look at the state is this many times later than the last
_SOLVER_SHARE = 1e-2  # of the tolerance
_CALM = 1e3  # in tolerances: a leg that moves less is worth the long step
# In units of the fastest time scale. In a much longer step, rounding errors would pass for movement.
_SHORTEST_RUN, _LONG_STEP = 1024, 1e10


def steady_state(
    network: Network,
    rtol: float = 1e-6,
    atol: float | None = None,
    *,
    select: Sequence[str] | None = None,
    sensitivities: Sequence[str] | Directions | None = None,
    max_steps: int = MAX_STEPS,
    progress: Callable[[float], None] | None = None,
) -> SteadyState:
    """Runs until no value moves by more than the tolerances any more, or raises CrnError if that does not happen.

    `atol` defaults as in `simulate`. `select` names what to report. `progress` is told the time reached.
    `sensitivities` names params and species, to whose values and start values `state.sensitivity` then gives slopes.
    It gives up after `max_steps` of the solver.
    """
    select = [select] if isinstance(select, str) else select
    species_needed(network, select)  # refuses an unknown name before the run
    require_tolerances(rtol, atol)
    balance = Balance(network)
    if sensitivities and not isinstance(sensitivities, Directions):
        sensitivities = Directions.of(network, sensitivities)
    t, x = settle(balance, rtol, atol, max_steps, progress, [])
    if not isinstance(sensitivities, Directions):
        return SteadyState.at(balance, x, select, t)
    slopes = steady_slopes(balance, t, x, sensitivities, rtol, atol)
    return SteadyState.at(balance, x, select, t, Sensitivities(sensitivities, slopes[None]))


def settle(
    balance: Balance,
    rtol: float,
    atol: float | None,
    max_steps: int,
    progress: Callable[[float], None] | None,
    visited: list[Floats],
) -> tuple[float, Floats]:
    """A time of rest, and the state there. States on the way are added to `visited`, also if none is reached."""
    from crnlang.solver import Integrator

    def watch(t: float) -> None:
        if integrator.counters()["steps"] > max_steps:
            hint = "it may oscillate or grow, which a simulation would show; if it is only slow, allow more steps"
            raise _restless(balance, f"after {max_steps:,} steps, at t = {t:.3g}", unrest, hint)
        if progress:
            progress(t)

    network, slots, x = balance.network, balance.layout.slots, balance.start
    if not (slope := balance.rates(x)).any():
        return 0.0, x
    with Integrator(network, _HORIZON, rtol * _SOLVER_SHARE, atol and atol * _SOLVER_SHARE, watch) as integrator:
        unrest = np.abs(slope) / (np.abs(x) + 1e-3 * (np.abs(network.x0).max() or 1))
        t = 1 / max(np.where(np.isfinite(unrest), unrest, 1).max(), jacobian_entries(balance, x).largest)
        t, earliest = t * _SHORTEST_RUN / _LEG, t * _SHORTEST_RUN
        while t < _HORIZON:
            before, x = x, integrator.state(t, slots)
            visited.append(x)
            tolerance = rtol * np.abs(x) + integrator.resolution()[slots] / _SOLVER_SHARE
            unrest = np.abs(x - before) / tolerance
            if t >= earliest and unrest.max() <= _CALM:
                rest, has_risen = _rest(balance, t, x, tolerance), np.zeros(network.n_species, bool)
                has_risen[slots] = (balance.rates(x) * x > 0) & (np.abs(x - before) > _CALM * rtol * np.abs(x))
                if rest is not None and not integrator.could_grow_back(t * _LONG_STEP / _SHORTEST_RUN, has_risen):
                    return t, rest
                earliest = t * _LEG**2
            t *= _LEG
    raise _restless(balance, f"at t = {_HORIZON:g}", unrest, "it may grow without bound")


def _rest(balance: Balance, t: float, x: Floats, tolerance: Floats) -> Floats | None:
    """The steady state within the tolerance of x, if there is one."""
    layout, jacobian = balance.layout, jacobian_entries(balance, x)
    step = max(t, _LONG_STEP / max(jacobian.largest, 1 / t))
    try:
        solve = Bordered(balance, jacobian, np.abs(x) + 1e-6 * tolerance, 1 / step, 1 / step).solve
    except ZeroDivisionError:
        return None
    if not (np.abs(solve(balance.rates(x), np.zeros(layout.n_laws))) <= tolerance).all():
        return None
    rest = x
    for _ in range(2):
        rest = rest + solve(balance.rates(rest), balance.totals(balance.volumes * (balance.start - rest)))
    # What was absent stays so, and what runs out does not end a rounding error below 0.
    rest[((x == 0) | (rest < 0)) & (np.abs(rest) < 1e-3 * tolerance)] = 0
    rest[(rest < 0) & (x >= 0)] = 0
    return rest if np.isfinite(balance.rates(rest)).all() else x


def _restless(balance: Balance, when: str, unrest: Floats, hint: str) -> CrnError:
    network = balance.network
    name = network.species_name(int(balance.layout.slots[np.argmax(unrest)]))
    return CrnError(f"no steady state was reached: `{name}` is still changing {when}", network.name, hint)
