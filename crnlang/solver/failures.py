"""Why a run cannot go on, in the network's terms."""

from __future__ import annotations

import numpy as np

from crnlang.diagnostics import CrnError
from crnlang.ir import Floats, Network
from crnlang.solver import sundials
from crnlang.solver.system import System

_REASONS = {
    sundials.TOO_MUCH_WORK: "its steps became too short to get anywhere",
    sundials.TOO_MUCH_ACCURACY: "the tolerances ask for more digits than there are",
}


def name_at(network: Network, system: System, place: int) -> str:
    return network.species_name(int(system.moving[place]))


def require_finite(network: Network, system: System, values: Floats, what: str, t: float) -> None:
    if not np.isfinite(values).all():
        place = int(np.argmin(np.isfinite(values)))
        message = f"{what} of `{name_at(network, system, place)}` is {values[place]} at t = {t:g}"
        hint = "look for a division by zero, or a root or logarithm of a negative number"
        raise CrnError(message, network.name, hint)


def solver_failure(network: Network, system: System, code: int, t: float, y: Floats) -> CrnError:
    largest = int(np.argmax(np.abs(y)))
    reason = _REASONS.get(code, "it could not keep the error within the tolerances")
    hint = f"the largest value was {name_at(network, system, largest)} = {y[largest]:.3g}"
    hint += "; the solution may grow without bound, or a rate may be undefined"
    return CrnError(f"the solver failed at t = {t:g}: {reason}", network.name, hint)
