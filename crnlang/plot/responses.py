"""Dose responses: a quantity measured at one time, in experiments that differ in one value."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from crnlang.ir import Kind
from crnlang.plot.labels import name_label, quantity_of
from crnlang.plot.scales import is_geometric

if TYPE_CHECKING:
    from crnlang.fitting import Fit

_DOSES = 40  # at which the fitted curve is worked out


def draw_response(panel: Axes, fit: Fit, label: str, is_log: bool | None) -> bool:
    """Draws the measurements with this label against that value. Returns False if they are no dose response."""
    pairs = [(own, one) for own in fit.problem.experiments for one in own.measurements if one.label == label]
    first, measured = pairs[0]
    *before, last = first.periods
    changes = [own.periods[-1].changes for own, _ in pairs]
    differing = {name for own in changes for name in {*own, *last.changes} if own.get(name) != last.changes.get(name)}
    if len(differing) != 1 or any(
        (one.time, one.quantity, list(own.periods[:-1])) != (measured.time, measured.quantity, before)
        for own, one in pairs
    ):
        return False
    name = differing.pop()
    if not all(isinstance(own.get(name), int | float) for own in changes):
        return False

    doses = np.array([own[name] for own in changes], float)
    # By default a dose of 0 keeps the axis linear, since a logarithmic one would hide it.
    if doses.min() > 0 and is_geometric(np.unique(doses)) if is_log is None else is_log and doses.max() > 0:
        panel.set_xscale("log", nonpositive="mask")
        between = np.geomspace(doses[doses > 0].min(), doses.max(), _DOSES)
    else:
        between = np.union1d(np.linspace(doses.min(), doses.max(), _DOSES), doses)
    experiments = (
        replace(first, periods=[*before, last._replace(changes={**last.changes, name: dose})])
        for dose in between.tolist()
    )
    curve = [fit.predict(one, [measured.quantity], np.array([measured.time]))[0, 0] for one in experiments]
    panel.plot(between, curve, color="0.2", linewidth=1.4)
    panel.plot(doses, [one.value for _, one in pairs], "o", color="0.2", markersize=3.5)

    network = fit.problem.network
    is_start = (quantity := quantity_of(network, name)) and quantity.family.kind is Kind.SPECIES
    when = "at the steady state" if measured.time == math.inf else f"at t = {measured.time:g}"
    panel.set_xlabel(f"{name_label(network, f'start({name})' if is_start else name)}, measured {when}")
    return True
