"""Phase planes: one quantity against another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError
from crnlang.ir import Kind, Network
from crnlang.ir.usage import Usage
from crnlang.plot.figure import legend, panels, short
from crnlang.plot.labels import name_label
from crnlang.plot.scales import Scales, scale_values
from crnlang.simulation.run import Quantity

NOTE = "A ring marks the start, and a dot the end."

_GRID = 90  # points along each side, for the nullclines
_ARROW_EVERY = 6


def check_phase(network: Network, phase: Sequence[str], select: Sequence[str] | None = None) -> None:
    """Refuses anything but the names of two single quantities, which are in the selection if there is one."""
    if isinstance(phase, str) or len(phase) != 2:
        raise CrnError(f"`phase` must be two names, not {phase!r}", hint='as in phase=("A", "B")')
    for name in phase:
        quantity = Quantity.named(network, name)
        if quantity.slot is None and quantity.family.index_set.shape:
            hint = (
                f"name one member, such as `{quantity.name_of(quantity.family.offset)}`"
                if quantity.family.size
                else None
            )
            raise CrnError(f"`{name}` is a family, and an axis of a phase plane is one quantity", hint=hint)
        selected = (Quantity.named(network, one) for one in select or [name])
        if not any(one.family.name == quantity.family.name and quantity.slots[0] in one.slots for one in selected):
            raise CrnError(f"`{name}` is in the phase plane, but is not selected", hint="add it to the selection")


def draw_phase(
    network: Network, phase: Sequence[str], x: Floats, y: Floats, looks: dict[int, dict[str, Any]], scales: Scales
) -> tuple[Figure, Axes]:
    """`x` and `y` have a row for each trajectory. `looks` has the style of those that are drawn as lines."""
    figure, (panel,) = panels(height=5, width=6.6)
    for row, look in looks.items():
        (line,) = panel.plot(x[row], y[row], **look)
        panel.scatter(x[row, 0], y[row, 0], 28, facecolors="white", edgecolors=line.get_color(), zorder=3)
        panel.scatter(x[row, -1], y[row, -1], 18, color=line.get_color(), zorder=4)
    if others := [row for row in range(len(x)) if row not in looks]:
        panel.scatter(x[others, -1], y[others, -1], 8, "0.2", alpha=0.3, linewidths=0, zorder=3)
    scale_values(panel, x.T, scales.x, "x")
    scale_values(panel, y.T, scales.y, "y")
    panel.set(xlabel=name_label(network, phase[0]), ylabel=name_label(network, phase[1]))
    legend(panel)
    return figure, panel


def draw_flow(panel: Axes, network: Network, phase: Sequence[str]) -> None:
    """The direction field and the nullclines, if these two species alone decide where the network goes next."""
    quantities = [Quantity.named(network, name) for name in phase]
    if any(one.measure or one.family.kind is not Kind.SPECIES for one in quantities):
        return
    slots = [int(one.slots[0]) for one in quantities]
    if not _is_planar(network, slots):
        return
    from crnlang.numeric.rhs import rhs

    # The grid is even on the page, whatever the scales.
    limits, shares = (panel.get_xlim(), panel.get_ylim()), np.linspace(0, 1, _GRID)
    to_page = panel.transScale + panel.transLimits
    page = np.stack(np.meshgrid(shares, shares), axis=-1).reshape(-1, 2)
    points, f, state = to_page.inverted().transform(page), rhs(network), network.x0.copy()
    rates = np.full(points.shape, np.nan)
    is_signed = [one.family.signed for one in quantities]
    for row in np.flatnonzero(((points >= 0) | is_signed).all(axis=1)):
        state[slots] = points[row]
        rates[row] = f(0.0, state)[slots]
    x, y = points.T.reshape(2, _GRID, _GRID)
    for name, rate, colour in zip(phase, rates.T.reshape(2, _GRID, _GRID), ("tab:orange", "tab:pink")):
        if (rate > 0).any() and (rate < 0).any():
            panel.contour(x, y, np.ma.masked_invalid(rate), [0], colors=colour, linewidths=1.1, linestyles="--")
            panel.plot([], [], "--", color=colour, label=f"d{short(name)}/dt = 0")
    with np.errstate(all="ignore"):
        per_page = np.stack([np.gradient(x, axis=1), np.gradient(y, axis=0)])
        ways = rates.T.reshape(2, _GRID, _GRID) / per_page
        ways /= np.hypot(*ways)
    some = (slice(_ARROW_EVERY // 2, None, _ARROW_EVERY),) * 2
    panel.quiver(x[some], y[some], ways[0][some], ways[1][some], color="0.72", pivot="mid", scale=32, width=0.003)
    panel.set(xlim=limits[0], ylim=limits[1])
    panel.grid(False)
    legend(panel)


def _is_planar(network: Network, slots: list[int]) -> bool:
    # A run does not say whether it was of only some subnetworks.
    if network.events or network.subnetworks or slots[0] == slots[1]:
        return False
    is_changed = np.zeros(network.n_species, bool)
    for term in (term for block in network.blocks for term in block.terms):
        species, is_net = np.broadcast_arrays(term.species.slots, term.left.value != term.right.value)
        is_changed[species[is_net]] = True
    if set(np.flatnonzero(is_changed & ~network.constant).tolist()) != set(slots):
        return False
    has_fixed_sizes = all(one.kind is Kind.PARAM for one in network.families.values() if one.is_compartment)
    return has_fixed_sizes and not Usage(network, [block.rate for block in network.blocks]).time
