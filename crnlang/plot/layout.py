"""Which of a table's quantities share a panel, and which are drawn as a heat map."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from crnlang.arrays import Floats
from crnlang.ir import Network
from crnlang.ir.family import split_name
from crnlang.plot.figure import NAMED_LINES, changes, peaks
from crnlang.plot.labels import Measure, measure_of

MOST_PANELS = 12

_MOST_PANELS_OF_LINES = 8
_WIDEST_RATIO = 15  # of two peaks in one panel
_ROUNDING, _VISIBLE = 1e-12, 1e-6  # shares of the largest change: among like quantities, and within a heat map
_LONG_LIST = 100
_MEASURED = re.compile(r"(\w+)\((.+)\)")


class Group(NamedTuple):
    """The content of one panel. An `overview` is a heat map of unlike quantities, each relative to its own peak."""

    form: Literal["lines", "map", "overview"]
    columns: list[int]
    measure: Measure
    family: str | None = None  # if they all belong to one


def arrange(network: Network, names: Sequence[str], values: Floats, is_log: bool) -> tuple[list[Group], str]:
    """The panels for a table with these columns, and a note on what they leave out.

    A long family is a heat map. The other quantities are lines, and share a panel if they have the same unit and,
    unless the axis `is_log`, a similar size. Where that takes too many panels, the most numerous make one overview.
    """
    families = _families(network, names)
    if len(names) > NAMED_LINES:
        families = _that_change(families, names, values) or families
    constants = len(names) - sum(len(one.columns) for one in families)
    maps = [one._replace(form="map") for one in families if len(one.columns) > NAMED_LINES]
    rest = [one for one in families if len(one.columns) <= NAMED_LINES]
    sizes = peaks(values) * (not is_log)
    # Short families have panels of their own while there is room, unless all fits in one.
    for keeps_families in (sum(len(one.columns) for one in rest) > NAMED_LINES, False):
        pools = [_split(pool, sizes) for pool in _pooled(rest, keeps_families)]
        if sum(map(len, pools)) <= _MOST_PANELS_OF_LINES:
            break
    crowd: list[int] = []
    while sum(map(len, pools)) + bool(crowd) > _MOST_PANELS_OF_LINES:
        pools.remove(largest := max(pools, key=len))
        crowd += [column for group in largest for column in group.columns]
    overview = [Group("overview", crowd, Measure("value"))] * bool(crowd)
    groups = [*(group for pool in pools for group in pool), *overview, *maps]
    hidden = sum(len(group.columns) for group in groups[MOST_PANELS:])
    return groups[:MOST_PANELS], left_out(constants, hidden)


def most_telling(names: Sequence[str], values: Floats, most: int) -> tuple[list[int], str]:
    """The columns for a figure that needs a panel for each, and a note on the others.

    A lone quantity, such as a mean, says more than the first few members of a family.
    """
    is_moving = changes(values)
    wanted = int(is_moving.sum()) or len(names)
    shown = np.lexsort((["[" in name for name in names], ~is_moving))[: min(most, wanted)].tolist()
    return shown, left_out(len(names) - wanted, wanted - len(shown))


def left_out(constants: int, hidden: int) -> str:
    noun = "quantity" if constants + hidden == 1 else "quantities"
    reason = (
        "" if not constants else f", {constants:,} of them for lack of change" if hidden else ", for lack of change"
    )
    return f"Not shown: {constants + hidden:,} {noun}{reason}." if constants + hidden else ""


def unwrapped(name: str) -> str:
    """`P[3]` for `amount(P[3])`."""
    match = _MEASURED.fullmatch(name)
    return match[2] if match else name


def _families(network: Network, names: Sequence[str]) -> list[Group]:
    members: dict[tuple[str, str], list[int]] = defaultdict(list)
    for column, name in enumerate(names):
        own = name if name in network.families else unwrapped(name)
        members[name.partition("(")[0] if own != name else "", split_name(own)[0]].append(column)
    return [
        Group("lines", columns, measure_of(network, names[columns[0]]), stem if len(columns) > 1 else None)
        for (_, stem), columns in members.items()
    ]


def _that_change(families: list[Group], names: Sequence[str], values: Floats) -> list[Group]:
    """Without what stays as it is, or moves only by rounding errors. A very long list loses its still ends."""
    ranges = np.where(changes(values), np.fmax.reduce(values) - np.fmin.reduce(values), 0)
    largest: dict[Measure, float] = defaultdict(float)
    for one in families:
        largest[one.measure] = max(largest[one.measure], ranges[one.columns].max())
    kept = []
    for one in families:
        own = ranges[one.columns]
        if own.max() > _ROUNDING * largest[one.measure]:
            first, last = np.flatnonzero(own > _VISIBLE * own.max())[[0, -1]]
            is_long_list = len(own) > _LONG_LIST and "," not in names[one.columns[0]]
            part = slice(max(first - NAMED_LINES, 0), last + 1 + NAMED_LINES) if is_long_list else slice(None)
            kept.append(one._replace(columns=one.columns[part]))
    return kept


def _pooled(families: list[Group], keeps_families: bool) -> list[Group]:
    pools: dict[tuple[Measure, str | None], list[int]] = defaultdict(list)
    for one in families:
        pools[one.measure, one.family if keeps_families else None] += one.columns
    return [Group("lines", columns, *key) for key, columns in pools.items()]


def _split(group: Group, sizes: Floats) -> list[Group]:
    """From the largest quantity down, each panel takes those that its axis still shows well. A zero fits anywhere."""
    bands: list[list[int]] = []
    for column in sorted(group.columns, key=lambda column: -sizes[column]):
        if not bands or 0 < _WIDEST_RATIO * sizes[column] < sizes[bands[-1][0]]:
            bands.append([])
        bands[-1].append(column)
    parts = (part for band in bands for part in np.array_split(band, math.ceil(len(band) / NAMED_LINES)))
    return [group._replace(columns=sorted(part.tolist())) for part in parts]
