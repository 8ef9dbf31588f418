"""Scans."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError
from crnlang.files import FilePath
from crnlang.ir import Kind, Network
from crnlang.ir.usage import Usage
from crnlang.plot import phases
from crnlang.plot.events import mark_events
from crnlang.plot.figure import LEGEND_ROWS, NAMED_LINES, evenly, finish, finite, literal, shade, shared_legend, stack
from crnlang.plot.labels import name_label, quantity_of, time_label
from crnlang.plot.layout import most_telling
from crnlang.plot.maps import draw_map
from crnlang.plot.scales import Log, Scales, scale_values
from crnlang.plot.tables import MOST_DOTS, Axis, Table, draw_table
from crnlang.simulation.scan_result import Scan, describe

_MOST_PANELS = 8
_MOST_LINES = 100


def plot_scan(
    scan: Scan, path: FilePath | None = None, *, log: Log | None = None, phase: Sequence[str] | None = None
) -> Figure:
    """Draws a scan, and saves the figure if `path` names a .png, .svg or .pdf file.

    Results are drawn against the first varied name. Further names give a line for each of their values, and a second
    name with over ten values gives a heat map. Time courses have a line for each combination.

    `log` names the logarithmic axes: "x", "y", "xy" or "none". By default the data decide.
    `phase`, such as `("A", "B")`, draws time courses as the second quantity against the first.
    """
    scales, network = Scales.of(log), max(scan.networks, key=lambda one: one.n_species)
    moment = "steady state" if scan.t is None else "time courses" if scan.is_time_course else f"t = {scan.t[0]:g}"
    if phase is not None:
        figure, notes = _phase_portrait(scan, network, phase, scales), [phases.NOTE]
    elif len(scan.varied) == 1 and not scan.is_time_course:
        across = _varied(scan, network, 0, scales.x)
        table = Table(network, scan.names, across, finite(scan.values[across.order, 0]), style=_dots(across))
        figure, _, *notes = draw_table(table, scales)
    else:
        figure, notes = _panel_each(scan, network, scales)
    failed = f"{len(scan.failures):,} of the runs failed." if scan.failures else ""
    return finish(figure, path, f"{network.name}: {moment}", [*notes, failed])


def _panel_each(scan: Scan, network: Network, scales: Scales) -> tuple[Figure, list[str]]:
    values = finite(scan.values)
    shown, left_out = most_telling(scan.names, values.reshape(len(values) * values.shape[1], -1), _MOST_PANELS)
    figure, axes = stack(len(shown))
    is_course = scan.is_time_course
    across = Axis.of(time_label(network), scan.t, scales.x) if is_course else _varied(scan, network, 0, scales.x)
    for panel, column in zip(axes, shown):
        label = name_label(network, scan.names[column])
        across.put_on(panel)
        curves = values[..., column].T if is_course else values[..., column].reshape(scan.shape[0], -1)[across.order]
        if not is_course and len(scan.shape) == 2 and scan.shape[1] > NAMED_LINES:
            up = _varied(scan, network, 1, scales.y)
            up.put_on(panel, "y")
            draw_map(panel, across.places, up.places, curves[:, up.order], label, None)
        else:
            _draw_curves(panel, across, curves, _looks(scan, 0 if is_course else 1), scales)
            panel.set_ylabel(label)
    shared_legend(axes)
    marks = mark_events(axes, network, across.places) if is_course and _has_one_schedule(scan) else ""
    return figure, [marks, left_out]


def _draw_curves(panel: Axes, across: Axis, curves: Floats, looks: dict[int, dict[str, Any]], scales: Scales) -> None:
    for column, look in looks.items():
        panel.plot(across.places, curves[:, column], **look, **_dots(across))
    scale_values(panel, curves, scales.y)


def _phase_portrait(scan: Scan, network: Network, phase: Sequence[str], scales: Scales) -> Figure:
    if not scan.is_time_course:
        raise CrnError("a phase plane needs time courses", hint="give `until` and `points` to `scan`")
    phases.check_phase(network, phase)
    x, y = (finite(scan[name]).reshape(len(scan.values), -1) for name in phase)
    figure, panel = phases.draw_phase(network, phase, x, y, _looks(scan, 0), scales)
    # Any other value would give each run a flow of its own.
    if {f"start({name})" for name in phase}.issuperset(scan.headings()) and len(scan.networks) == 1:
        phases.draw_flow(panel, network, phase)
    return figure


def _looks(scan: Scan, first: int) -> dict[int, dict[str, Any]]:
    """For the combinations of the varied names from the `first` on. Of many, some are drawn and fewer are named."""
    combinations, headings = list(product(*list(scan.varied.values())[first:])), scan.headings()[first:]
    drawn = evenly(len(combinations), _MOST_LINES)
    looks: dict[int, dict[str, Any]] = {row: {"color": shade(row, len(combinations))} for row in drawn}
    for row in (drawn[place] for place in evenly(len(drawn), LEGEND_ROWS)):
        looks[row]["label"] = literal(describe(dict(zip(headings, combinations[row]))))
    return looks


def _varied(scan: Scan, network: Network, which: int, is_log: bool | None) -> Axis:
    return Axis.of(name_label(network, scan.headings()[which]), list(scan.varied.values())[which], is_log)


def _has_one_schedule(scan: Scan) -> bool:
    """Whether timed events come at the same times in every run."""
    network, *others = scan.networks
    timing = Usage(network, [expr for events in network.events for expr in events.timing.values()])
    varied = filter(None, (quantity_of(network, network.start_params.get(name, name)) for name in scan.varied))
    return not others and not any(
        one.family.kind is Kind.PARAM and timing.slots[Kind.PARAM][one.slots].any() for one in varied
    )


def _dots(across: Axis) -> dict[str, Any]:
    return {"marker": "." if len(across.places) <= MOST_DOTS else ""}
