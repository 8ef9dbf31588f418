"""Values that come with their labels, in a dict or a pandas object."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

from crnlang.diagnostics import CrnError, Span, suggest
from crnlang.ir.family import IndexSet, member_name, show_number

Key = tuple[Any, ...]


def is_labelled(data: Any) -> bool:
    return isinstance(data, Mapping) or hasattr(data, "iloc")


def by_member(name: str, members: IndexSet, data: Any, place: Span | None = None) -> dict[int, Any]:
    """Each value under the position of the member that its labels name.

    A pandas axis that only counts 0, 1, 2, ... has no labels, and is read in order.
    """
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
        if type(data.index).__name__ == "RangeIndex" and axes and labels == list(range(len(axes[0]))):
            labels = list(axes[0].texts)
    for label, part in zip(labels, parts):
        yield from _entries(part, key + (label if isinstance(label, tuple) else (label,)), members)
