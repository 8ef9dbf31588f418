"""How networks, runs and fits show in a notebook: a summary whose size does not grow with theirs.

Users' text reaches the page only through `_code`, inside which neither HTML, Markdown nor TeX is read.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from crnlang.diagnostics import counted
from crnlang.ir import Events, Floats, Kind, Network

if TYPE_CHECKING:
    from crnlang.hmm.fit import Fit
    from crnlang.simulation import Run

_ROWS = 10
_NAME_WIDTH = 60
_CURVE_POINTS = 60
_MOST_TEX = 2500


def network_markdown(network: Network) -> str:
    """Markdown, because that is where every notebook front end sets mathematics."""
    parts = [f"Network {_code(network.name)}: {network.describe_size()}"]
    if families := network.of_kind(Kind.SPECIES):
        rows = (
            [_code(one.index_set.describe(one.name, one.path)), f"{one.size:,}", _extent(network.x0[one.slots])]
            for one in families
        )
        parts.append(_table(["species", "members", "start"], rows, len(families)))
    if sizes := network.subnetwork_sizes():
        rows = ([_code(name), f"{count:,}"] for name, count in sizes.items())
        parts.append(_table(["subnetwork", "reactions"], rows, len(sizes)))
    parts.append(_equations(network))
    if network.events:
        parts.append(_events(network))
    return "\n\n".join(filter(None, parts))


def _events(network: Network) -> str:
    """A row for each template, with the line that it starts with."""

    def cells(events: Events) -> list[str]:
        return [_code(events.span.rest_of_line, 2 * _NAME_WIDTH), f"{events.size:,}"]

    return _table(["events", "of this form"], map(cells, network.events), len(network.events))


def run_html(run: Run) -> str:
    from crnlang.simulation.run import Quantity

    quantities = [Quantity.named(run.network, key) for key in run]
    members = (one.name_of(slot) for one in quantities for slot in one.slots[:_ROWS].tolist())
    names, values = replace(run, select=list(islice(members, _ROWS))).table()
    courses = values.mean(axis=tuple(range(values.ndim - 2))).T
    rows = (
        [_code(name), _number(course[0]), _number(course[-1]), _extent(course), _curve(run.t, course)]
        for name, course in zip(names, courses)
    )
    mean = f", mean of {counted(len(values), 'run')}" if values.ndim > 2 else ""
    title = f"Run of {_code(run.network.name)}: {counted(len(run.t), 'point')} to t = {run.t[-1]:g}{mean}"
    total = sum(len(one.slots) for one in quantities)
    return f"<p>{title}</p>{_table(['', 'first', 'last', 'range', 'course'], rows, total)}"


def fit_html(fit: Fit) -> str:
    model = fit.model
    parts = [f"<p>{fit.summary()}</p>"]
    parts += [f"<p>{_code(fit.reason, 10 * _NAME_WIDTH)}</p>"] * (fit.status != "converged")
    for name, matrix, rows, columns in (
        ("π", model.pi[None], [""], model.hidden),
        ("θ", model.theta, model.hidden, model.hidden),
        ("ψ", model.psi, model.hidden, model.symbols),
    ):
        more = [f"and {len(columns) - _ROWS:,} more"] * (len(columns) > _ROWS)
        cells = ([row and _code(row), *(f"{p:.4f}" for p in values[:_ROWS])] for row, values in zip(rows, matrix))
        parts.append(_table([name, *map(_code, columns[:_ROWS]), *more], cells, len(rows)))
    return "".join(parts)


def _code(name: object, width: int = _NAME_WIDTH) -> str:
    text = str(name) if len(str(name)) <= width else f"{str(name)[:width]}…"
    return "<code>" + re.sub(r"[^\w ,.]|_", lambda match: f"&#{ord(match[0])};", text) + "</code>"


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]], total: int) -> str:
    lines = ["".join(f"<th>{head}</th>" for head in heads)]
    lines += ["".join(f"<td>{cell}</td>" for cell in row) for row in islice(rows, _ROWS)]
    lines += [f'<td colspan="{len(heads)}">and {total - _ROWS:,} more</td>'] * (total > _ROWS)
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def _number(value: float) -> str:
    return f"{value:.4g}"


def _extent(values: Floats) -> str:
    return " to ".join(dict.fromkeys(map(_number, (values.min(), values.max())))) if len(values) else ""


def _curve(t: Floats, values: Floats) -> str:
    if len(t) < 2 or t[0] == t[-1] or not np.isfinite(values).all():
        return ""
    # The lowest and highest point of each stretch, so that thinning hides no peak.
    stretches = np.array_split(np.arange(len(t)), min(len(t), _CURVE_POINTS))
    kept = np.unique([part[pick(values[part])] for part in stretches for pick in (np.argmin, np.argmax)])
    # A quantity that moves only by the solver's error is drawn flat.
    height = max(np.ptp(values), 1e-4 * np.abs(values).max()) or 1
    x, y = 120 * (t[kept] - t[0]) / np.ptp(t), 19 - 18 * (values[kept] - values.min()) / height
    points = " ".join(map("{:.1f},{:.1f}".format, x, y))
    return f'<svg width="120" height="20"><polyline points="{points}" fill="none" stroke="currentColor"/></svg>'


def _equations(network: Network) -> str:
    """The ODEs, species by species or else family by family, if they are short."""
    if not network.blocks or network.count(Kind.PARAM) + network.count(Kind.DERIVED) > 2000:
        return ""
    is_tiny = network.n_species <= _ROWS and network.n_reactions <= 3 * _ROWS
    is_terse = max(len(network.of_kind(Kind.SPECIES)), len(network.blocks)) <= 8 and network.n_reactions <= 2000
    tex = r" \\ ".join(_lines(network, indexed=not is_tiny)) if is_tiny or is_terse else ""
    # Names that need these commands cannot be set by a browser's TeX.
    return rf"$$\begin{{aligned}} {tex} \end{{aligned}}$$" if 0 < len(tex) <= _MOST_TEX and r"\char" not in tex else ""


def _lines(network: Network, indexed: bool) -> Iterator[str]:
    from crnlang.symbolic import indexed_odes, odes
    from crnlang.symbolic.printing import TexPrinter

    show = TexPrinter().doprint
    equations = partial(indexed_odes, network) if indexed else partial(odes, network, symbolic=True)
    for species, derivative in equations(between_events=True).items():
        # A bare `<` would open a tag in the Markdown around it.
        yield rf"\frac{{d{show(species)}}}{{dt}} &= {show(derivative)}".replace("<", r"\lt ").replace(">", r"\gt ")
