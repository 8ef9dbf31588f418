"""Families of params, species and derived quantities, and the index sets that they range over."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import Span, UnknownName, suggest
from crnlang.ir.columns import Column, Ints, Shape, flat, varies
from crnlang.ir.expr import Expr, Kind, Label, Number, Ref

# For a name inside instances of modules, such as `stage[2].carry`: each instance, and how many indices it takes.
Path = tuple[tuple[str, int], ...]

_FEW = 200  # values, for which the number of NumPy calls matters more than their work
_INDICES = re.compile(r"\[([^][]*)\](?=\.|$)")


def show_number(value: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(float(value)).removesuffix(".0")


def show_index(index: Number, value: float) -> str:
    """The text of one value of an index: its label, or else its number."""
    return index.table[int(value)] if isinstance(index, Label) else show_number(value)


@dataclass(frozen=True, eq=False)
class Axis:
    """The distinct values that one index takes, in order."""

    members: Number  # with a flat array as its value

    def __len__(self) -> int:
        return len(self.members.value)

    @cached_property
    def texts(self) -> list[str]:
        return [show_index(self.members, value) for value in self.members.value.tolist()]

    @cached_property
    def is_blank(self) -> bool:
        """An index whose only member is the empty label is left out of names and shapes."""
        return isinstance(self.members, Label) and len(self) == 1 and self.texts == [""]

    @cached_property
    def search(self) -> _Search:
        return _Search(self.members.value)

    def find(self, values: Column) -> Column:
        """The position of each value, or -1."""
        return self.search(values)[0]

    @property
    def is_range(self) -> bool:
        return not isinstance(self.members, Label) and self.search.consecutive and self.members.value[0] % 1 == 0

    def __str__(self) -> str:
        if self.is_range:
            return "..".join(show_number(self.members.value[end]) for end in (0, -1))
        shown = [show_index(self.members, value) for value in self.members.value[:8]]
        return "{" + ", ".join(shown + ["..."] * (len(self) > 8)) + "}"


class _Search:
    """Finds values in a flat array of distinct numbers."""

    def __init__(self, keys: Floats | Ints) -> None:
        self.keys, self.order = keys, np.arange(len(keys))
        self.consecutive = len(keys) > 0 and not np.count_nonzero(keys != keys[0] + self.order)
        if not self.consecutive:
            self.order = keys.argsort(kind="stable")
            self.keys = keys[self.order]

    @cached_property
    def _places(self) -> dict[float, int]:
        return dict(zip(self.keys.tolist(), self.order.tolist()))

    def __call__(self, values: Column) -> tuple[Column, bool]:
        """The position of each value or -1, and whether any is missing."""
        if len(self.keys) == 0:
            return np.full(np.shape(values), -1), True
        if isinstance(values, (float, int)) and len(self.keys) <= _FEW:
            return (place := self._places.get(values, -1)), place < 0
        if not varies(values):
            place = min(int(self.keys.searchsorted(values)), len(self.keys) - 1)
            return (self.order[place], False) if self.keys[place] == values else (np.int64(-1), True)
        if self.consecutive and values.size > _FEW:
            with np.errstate(invalid="ignore"):
                places = (values - self.keys[0]).astype(np.int64)
        else:
            places = self.keys.searchsorted(values)
        missed = self.keys.take(places, mode="clip") != values
        positions = places if self.consecutive else self.order.take(places, mode="clip")
        return (np.where(missed, -1, positions), True) if np.count_nonzero(missed) else (positions, False)


@dataclass(frozen=True, eq=False)
class IndexSet:
    """Tuples of indices, in order: all of the product of the axes, or the `cells` of it that are listed."""

    axes: tuple[Axis, ...] = ()
    cells: Ints | None = None

    @cached_property
    def box(self) -> Shape:
        return tuple(map(len, self.axes))

    @cached_property
    def shown_axes(self) -> tuple[Axis, ...]:
        return tuple(axis for axis in self.axes if not axis.is_blank)

    @cached_property
    def shape(self) -> Shape:
        """The shape that users see."""
        return tuple(map(len, self.shown_axes))

    def describe(self, name: str, path: Path = ()) -> str:
        """A family of these members, as in `P[1..50, {red, green}]`."""
        return member_name(name, list(map(str, self.shown_axes)), path, ", ")

    @cached_property
    def size(self) -> int:
        return math.prod(self.box) if self.cells is None else len(self.cells)

    @cached_property
    def _search(self) -> _Search:
        assert self.cells is not None
        return _Search(self.cells)

    def find(self, indices: Sequence[Column]) -> Column:
        """The position of each tuple of indices, or -1."""
        return self.search(indices)[0]

    def search(self, indices: Sequence[Column]) -> tuple[Column, bool]:
        """As `find`, and whether any may be missing."""
        cell: Column = 0
        any_missing = False
        for place, (axis, length, values) in enumerate(zip(self.axes, self.box, indices)):
            position, is_missing = axis.search(values)
            joined = cell * length + position if place else position
            any_missing |= is_missing
            cell = np.where((position < 0) | (cell < 0), -1, joined) if any_missing else joined
        return (cell, any_missing) if self.cells is None else self._search(cell)

    def positions(self) -> tuple[Ints, ...]:
        """For each axis, every member's position on it."""
        cells = np.arange(self.size) if self.cells is None else self.cells
        if len(self.axes) == 1:
            return (cells,)
        return np.unravel_index(cells, [max(1, length) for length in self.box]) if self.axes else ()

    def texts(self) -> list[tuple[str, ...]]:
        """Every member's indices as they appear in its name."""
        if self.cells is None:
            return list(product(*(axis.texts for axis in self.shown_axes)))
        columns = [
            [axis.texts[i] for i in positions.tolist()]
            for axis, positions in zip(self.axes, self.positions())
            if not axis.is_blank
        ]
        return list(zip(*columns)) if columns else [()] * self.size

    def arrange(self, values: Floats) -> Floats:
        """Values with the members along their last axis, in this set's shape. Absent members are NaN."""
        if self.cells is not None:
            spread = np.full((*values.shape[:-1], math.prod(self.box)), np.nan)
            spread[..., self.cells] = values
            values = spread
        return values.reshape(*values.shape[:-1], *self.shape)

    def gather(self, array: Column) -> Column:
        """The inverse of `arrange`. A single value goes to every member."""
        values = flat(array, self.shape)
        return values if self.cells is None else values[self.cells]


SCALAR = IndexSet()


@dataclass(eq=False, slots=True)
class Family:
    """A declared name. Its members take the slots from `offset` on, in the order of its index set.

    Only the compiler changes one, while it makes it.
    """

    name: str
    kind: Kind
    offset: int
    index_set: IndexSet = SCALAR
    definition: Expr | None = None  # of a param or derived quantity, with one flat row for each member
    span: Span | None = None
    is_compartment: bool = False  # a volume: a param, a state that has a rate rule, or a derived quantity
    compartment: Ref | None = None  # that it lives in
    as_amount: bool = False  # its value is an amount, not a concentration
    signed: bool = False  # a `variable`: a state that may be negative
    path: Path = ()

    @property
    def size(self) -> int:
        return self.index_set.size

    @property
    def slots(self) -> slice:
        return slice(self.offset, self.offset + self.index_set.size)

    @property
    def measure(self) -> str:
        return "amount" if self.as_amount else "concentration"

    def slot_array(self, only: int | None = None) -> Ints:
        """The slots of all the members, or of only one, as `Network.locate` gives it."""
        return np.arange(self.size) + self.offset if only is None else np.array([only])

    def names(self) -> list[str]:
        if not self.index_set.axes:
            return [self.name]
        return [member_name(self.name, indices, self.path) for indices in self.index_set.texts()]

    def name_of(self, slot: int) -> str:
        members = self.index_set
        cell = slot - self.offset if members.cells is None else members.cells[slot - self.offset]
        places = zip(members.axes, np.unravel_index(cell, members.box))
        indices = [show_index(a.members, a.members.value[i]) for a, i in places if not a.is_blank]
        return member_name(self.name, indices, self.path)

    def slot_of(self, indices: str) -> int | None:
        """The slot of the member whose name has this text between its brackets."""
        members = self.index_set
        parts = [part.strip() for part in indices.split(",")]
        if len(parts) != len(members.shape):
            # A label may itself hold a comma.
            names, wanted = self.names(), member_name(self.name, [indices])
            return self.offset + names.index(wanted) if wanted in names else None
        values = []
        for axis in members.axes:
            text = "" if axis.is_blank else parts.pop(0)
            values.append(axis.members.value[axis.texts.index(text)] if text in axis.texts else np.nan)
        position = int(members.find(values))
        return self.offset + position if position >= 0 else None


def part_in_instance(families: Mapping[str, Family], name: str) -> Family | None:
    """For a name such as `stage[2].X`, those members of `stage.X` as a family, to read values from."""
    stem, indices = split_name(name)
    family = families.get(stem)
    if not (family and indices and family.path) or name.endswith("]"):
        return None
    members, count = family.index_set, sum(count for _, count in family.path)
    if count == len(members.shape) or members.shape != members.box:
        return None
    instance = replace(family, offset=0, index_set=IndexSet(members.axes[:count])).slot_of(indices)
    own = IndexSet(members.axes[count:])
    owners, cells = np.divmod(np.arange(members.size) if members.cells is None else members.cells, max(own.size, 1))
    if not len(rows := np.flatnonzero(owners == instance)):  # which are next to each other
        return None
    own = own if len(rows) == own.size else IndexSet(own.axes, cells[rows])
    return replace(family, name=name, offset=family.offset + int(rows[0]), index_set=own, definition=None, path=())


def member_name(family: str, indices: Sequence[str], path: Path = (), comma: str = ",") -> str:
    """A name such as `P[3]` or, with a path, `stage[2].X[3]`."""
    if not path:
        return f"{family}[{comma.join(indices)}]" if indices else family
    return ".".join(member_name(*part, comma=comma) for part in parts_of(family, indices, path))


def parts_of(family: str, indices: Sequence[str], path: Path) -> list[tuple[str, list[str]]]:
    """What stands between the dots of a member's name."""
    parts = []
    for stem, count in path:
        parts.append((stem, list(filter(None, indices[:count]))))
        family, indices = family[len(stem) + 1 :], indices[count:]
    return [*parts, (family, list(indices))]


def split_name(name: str) -> tuple[str, str | None]:
    """The family in a name such as `P[3]` or `stage[2].X[3]`, and the text of its indices."""
    name = name.strip()
    if "]." in name and "[" not in (family := _INDICES.sub("", name)):
        return family, ",".join(_INDICES.findall(name))
    family, _, indices = name.partition("[")
    return family, indices[:-1] if indices.endswith("]") else None


def find_member(families: Mapping[str, Family], name: str, what: str) -> tuple[Family, int | None]:
    """The family that a name belongs to, and its slot if it names one member. `what` says what the families are."""
    if name in families:
        return families[name], None
    stem, indices = split_name(name)
    if stem not in families and name.partition("[")[0] in families:  # a label may hold brackets and dots
        stem, _, indices = name[:-1].partition("[")
    if stem not in families:
        raise UnknownName(f"`{stem}` is not {what}", hint=suggest(stem, families))
    family = families[stem]
    slot = None if indices is None else family.slot_of(indices)
    if slot is None:
        hint = f"the family is {family.index_set.describe(stem, family.path)}" if family.index_set.shape else None
        raise UnknownName(f"there is no `{name}`", hint=hint)
    return family, slot
