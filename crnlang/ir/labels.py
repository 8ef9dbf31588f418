"""Values that come with their labels, in a dict or a pandas object."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError, Span, suggest
from crnlang.ir.family import IndexSet, member_name, show_number

Key = tuple[Any, ...]


class Reached(NamedTuple):
    """The values that a family has come to in a run."""

    members: IndexSet
    values: Floats


def is_labelled(data: Any) -> bool:
    """Whether it is a mapping or a pandas object."""
    return isinstance(data, (dict, Mapping)) or hasattr(data, "iloc")


def without_idle_labels(data: Any) -> Any:
    """A pandas object whose axes only count 0, 1, 2, ... as an array, and anything else as it is."""
    return data.to_numpy() if hasattr(data, "iloc") and all(map(_only_counts, data.axes)) else data


def _only_counts(axis: Any) -> bool:
    return type(axis).__name__ == "RangeIndex" and list(axis) == list(range(len(axis)))


def last_values(values: Any) -> dict[str, Reached] | None:
    """Where a run or a steady state ends, if this is one. Their layer is above this one."""
    run = None if is_labelled(values) else getattr(values, "run", values)
    return run.last_values() if run is not None and hasattr(run, "last_values") else None


def by_name(values: Any) -> dict[str, Any]:
    """Values for a whole network, from a mapping or a pandas row."""
    if not is_labelled(values):
        hint = "to go on from it, write `network.with_values(...)`" if last_values(values) else None
        raise CrnError(f"expected values by name, found a {type(values).__name__}", hint=hint)
    if getattr(values, "ndim", 1) > 1:
        if 1 not in values.shape:
            raise CrnError("this table holds several rows of values", hint="choose one, as in `table.iloc[-1]`")
        values = values.iloc[0] if len(values) == 1 else values.iloc[:, 0]
    for name in values.keys():  # noqa: SIM118, since a Series yields its values
        if not isinstance(name, str):
            raise CrnError(f"the names of overrides must be strings, not {name!r}")
    return dict(values.items())


def by_member(name: str, members: IndexSet, data: Any, place: Span | None = None) -> dict[int, Any]:
    """Each value under the position of the member that its labels name.

    A pandas axis that only counts 0, 1, 2, ... has no labels, and is read in order.
    """
    if getattr(data, "shape", ())[1:] == (1,) and data.index.nlevels == len(members.shape):
        data = data.iloc[:, 0]
    positions = {texts: position for position, texts in enumerate(members.texts())}
    found = {}
    for key, value in _entries(data, (), members):
        texts = tuple(show_number(float(part)) if isinstance(part, Real) else str(part) for part in key)
        if texts not in positions:
            wanted = member_name(name, texts)
            hint = suggest(wanted, (member_name(name, known) for known in positions))
            raise CrnError(f"there is no `{wanted}`", place, hint or f"the family is {members.describe(name)}")
        if positions[texts] in found:
            raise CrnError(f"`{member_name(name, texts)}` is given two values", place)
        found[positions[texts]] = value
    return found


def _entries(data: Any, key: Key, members: IndexSet) -> Iterator[tuple[Key, Any]]:
    if not is_labelled(data):
        yield key, data
        return
    if isinstance(data, Mapping):
        labels, parts = list(data), list(data.values())
    else:
        labels, parts = list(data.index), [row for _, row in data.iterrows()] if data.ndim > 1 else list(data)
        axes = members.shown_axes[len(key) :]
        if _only_counts(data.index) and axes and len(labels) == len(axes[0]):
            labels = list(axes[0].texts)
    for label, part in zip(labels, parts):
        yield from _entries(part, key + (label if isinstance(label, tuple) else (label,)), members)
