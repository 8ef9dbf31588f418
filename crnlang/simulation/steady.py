"""The steady state that the start values lead to.

It is found by following the trajectory, since a root search may land on another steady state. Where the trajectory
seems to rest, one very long implicit Euler step shows whether some slow process is still under way. If none is, more
such steps remove the solver's errors, also from the conserved totals.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from crnlang.arguments import require_tolerances
from crnlang.diagnostics import CrnError
from crnlang.files import FilePath, csv_lines, write_text
from crnlang.ir import Floats, Kind, Network
from crnlang.ir.batches import changed_species
from crnlang.ir.usage import Usage, refuse_changes
from crnlang.simulation.run import Run, species_needed

if TYPE_CHECKING:
    from crnlang.numeric.rhs import RightHandSide

MAX_STEPS = 300_000

_HORIZON = 1e100
_LEG = 2  # each look at the state is this many times later than the last
_SOLVER_SHARE = 1e-2  # of the tolerance
_CALM = 1e3  # in tolerances: a leg that moves less is worth the long step
# In units of the fastest time scale. In a much longer step, rounding errors would pass for movement.
_SHORTEST_RUN, _LONG_STEP = 1e3, 1e10


@dataclass(frozen=True, eq=False, repr=False)
class SteadyState:
    """`state["P"]` has the family's shape. `state["P[3]"]`, params and derived quantities work too."""

    run: Run  # of one moment
    residual: float  # the largest |dx/dt| that is left

    @property
    def x(self) -> Floats:
        """Every species' value, in state order."""
        return self.run.states[0]

    @property
    def time(self) -> float:
        """When the trajectory was in this state."""
        return float(self.run.t[0])

    def __getitem__(self, name: str) -> Floats:
        return self.run[name][0]

    def to_dict(self) -> dict[str, float]:
        """The value of each selected member."""
        names, values = self.run.table()
        return dict(zip(names, values[0].tolist()))

    def csv(self) -> Iterator[str]:
        return csv_lines([("name", "value"), *self.to_dict().items()])

    def to_csv(self, path: FilePath) -> None:
        write_text(path, self.csv())

    def __repr__(self) -> str:
        return f"<Steady state of {self.run.network.name}: residual {self.residual:.2g}>"


def steady_state(
    network: Network,
    rtol: float = 1e-6,
    atol: float | None = None,
    *,
    select: Sequence[str] | None = None,
    max_steps: int = MAX_STEPS,
    progress: Callable[[float], None] | None = None,
) -> SteadyState:
    """Runs until no value moves by more than the tolerances any more, or raises CrnError if that does not happen.

    `atol` defaults as in `simulate`. `select` names what to report. `progress` is told the time reached.
    """
    select = [select] if isinstance(select, str) else select
    species_needed(network, select)  # refuses an unknown name before the run
    refuse_changes(network, "a steady state")
    if Usage(network, [block.rate for block in network.blocks]).time:
        hint = "simulate it for as long as it needs instead"
        raise CrnError("a rate reads `time`, so the network may leave any state of rest", network.name, hint)
    require_tolerances(rtol, atol)
    t, x, slope = _settle(network, rtol, atol, max_steps, progress)
    run = Run(network, np.array([t]), np.arange(network.n_species), x[None], select)
    return SteadyState(run, float(np.abs(slope).max(initial=0)))


def _settle(
    network: Network, rtol: float, atol: float | None, max_steps: int, progress: Callable[[float], None] | None
) -> tuple[float, Floats, Floats]:
    """A time of rest, with the state and its derivative there."""
    from crnlang.numeric.rhs import rhs
    from crnlang.solver import Integrator

    def watch(t: float) -> None:
        if integrator.counters()["steps"] > max_steps:
            hint = "it may oscillate or grow, which a simulation would show; if it is only slow, allow more steps"
            raise _restless(network, f"after {max_steps:,} steps, at t = {t:.3g}", unrest, hint)
        if progress:
            progress(t)

    x, f = network.x0, rhs(network)
    if not (slope := f(0, x)).any():
        return 0.0, x, slope
    with Integrator(network, _HORIZON, rtol * _SOLVER_SHARE, atol and atol * _SOLVER_SHARE, watch) as integrator:
        unrest = np.abs(slope) / (np.abs(x) + 1e-3 * (np.abs(x).max() or 1))
        t = 1 / max(np.nan_to_num(unrest, nan=1, posinf=1).max(), _fastest_rate(f.jacobian(0, x)))
        earliest = t * _SHORTEST_RUN
        while t < _HORIZON:
            before, x = x, integrator.state(t)
            tolerance = rtol * np.abs(x) + integrator.resolution() / _SOLVER_SHARE
            unrest = np.abs(x - before) / tolerance
            if t >= earliest and unrest.max() <= _CALM:
                rest = _rest(network, f, t, x, tolerance)
                if rest is not None and not integrator.could_grow_back(t * _LONG_STEP / _SHORTEST_RUN):
                    return t, rest, f(t, rest)
                earliest = t * _LEG**2
            t *= _LEG
    raise _restless(network, f"at t = {_HORIZON:g}", unrest, "it may grow without bound")


def _fastest_rate(jacobian: Any) -> float:
    return float(np.abs(jacobian.data[np.isfinite(jacobian.data)]).max(initial=0))


def _rest(network: Network, f: RightHandSide, t: float, x: Floats, tolerance: Floats) -> Floats | None:
    """The steady state within the tolerance of x, if there is one."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    from crnlang.analysis.conservation import conservation_laws, law_entries

    size, laws, jacobian = len(x), conservation_laws(network), f.jacobian(t, x).tocoo()
    jacobian.data[~np.isfinite(jacobian.data)] = 0
    step = max(t, _LONG_STEP / max(_fastest_rate(jacobian), 1 / t))
    # Each law borders the matrix with a row and a column, which hold its total in place. The column spreads any
    # correction over the law's species by their sizes, so that none is pushed below 0.
    law_rows, slots, coefficients = law_entries(laws)
    weights = coefficients * network.volumes[slots]
    sizes = (np.abs(x) + 1e-6 * tolerance)[slots]
    shares = sizes / np.bincount(law_rows, sizes)[law_rows]
    rows = np.concatenate([jacobian.row, np.arange(size), size + law_rows, slots])
    columns = np.concatenate([jacobian.col, np.arange(size), slots, size + law_rows])
    # The rows are long, and would fill the factors if they were chosen as pivots, so they are scaled down.
    faint = weights / (step * np.bincount(law_rows, np.abs(weights))[law_rows])
    entries = np.concatenate([-jacobian.data, np.full(size, 1 / step), faint, weights * shares])
    try:
        solve = splu(sparse.csc_matrix((entries, (rows, columns))), "MMD_AT_PLUS_A", diag_pivot_thresh=1e-4).solve
    except RuntimeError:
        return None
    if not (np.abs(solve(np.concatenate([f(t, x), np.zeros(len(laws))]))[:size]) <= tolerance).all():
        return None
    rest = x
    for _ in range(2):
        lost = np.bincount(law_rows, faint * (network.x0 - rest)[slots], len(laws))
        rest = rest + solve(np.concatenate([f(t, rest), lost]))[:size]
    # What was absent stays so, and what runs out does not end a rounding error below 0.
    rest[((x == 0) | (rest < 0)) & (np.abs(rest) < 1e-3 * tolerance)] = 0
    rest[(rest < 0) & (x >= 0)] = 0
    return np.where(changed_species(network), rest, x) if np.isfinite(f(t, rest)).all() else x


def _restless(network: Network, when: str, unrest: Floats, hint: str) -> CrnError:
    name = network.names(Kind.SPECIES)[np.argmax(unrest)]
    return CrnError(f"no steady state was reached: `{name}` is still changing {when}", network.name, hint)
