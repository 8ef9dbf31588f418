"""Which cells of a sheet are labels, and which member each value belongs to."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from crnlang.compiler import data
from crnlang.compiler.symbols import Symbols
from crnlang.diagnostics import CrnError, counted, suggest
from crnlang.ir import Floats, IndexSet, Ints, Label, Number
from crnlang.ir.family import Axis, show_number
from crnlang.tables import NUMBER, Sheet

Labels = list[tuple[str, int]]  # each with its row in the sheet


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell))


def _is_text(cell: str) -> bool:
    return bool(cell) and not _is_number(cell)


def _as_index(cell: str) -> str:
    try:
        return show_number(float(cell))
    except ValueError:
        return cell


def _counts_from(first: int, cells: Sequence[str]) -> bool:
    return list(cells) == list(map(str, range(first, first + len(cells))))


def _are_on(axis: Axis, cells: Sequence[str]) -> bool:
    known = set(axis.texts)
    return all(cell in known or _as_index(cell) in known for cell in cells)


class Layout:
    """A sheet is a grid of values, with or without labels along its edges, or a list with a member on each line."""

    def __init__(self, sheet: Sheet, name: str, members: IndexSet | None) -> None:
        self.sheet, self.rows, self.name, self.members = sheet, sheet.rows, name, members
        self.axes = members.shown_axes if members else ()

    def read(self, symbols: Symbols, column: int | None) -> tuple[IndexSet, Number]:
        top = 1 if column is not None else int(self._has_header())
        if top == len(self.rows):
            raise CrnError("the table has no row of values", self.sheet.span(0))
        if len(self.axes) > 1 and (column is not None or self._is_list(top)):
            return self._list(top, self.sheet.width - 1 if column is None else column)
        left = int(column != 0 and self._has_row_labels(top, column))
        chosen = list(range(left, self.sheet.width)) if column is None else [column]
        values = np.column_stack([self.sheet.numbers(one, top) for one in chosen])
        edges: list[Labels | None] = [
            [(row[0], place) for place, row in enumerate(self.rows)][top:] if left else None,
            [(self.rows[0][one], 0) for one in chosen] if top else None,
        ]
        if 1 in values.shape and len(self.axes) < 2:
            kept = int(values.shape[1] > 1)
            return self._grid(symbols, values.ravel(), [edges[kept]], top)
        if self.axes and len(self.axes) != 2:
            found = f"{counted(len(values), 'row')} of {values.shape[1]} values"
            hint = 'choose a column, as in `table("file.csv", "name")`'
            raise CrnError(f"`{self.name}` has one index, but the table has {found}", self.sheet.source.path, hint)
        return self._grid(symbols, values, edges, top)

    def _has_header(self) -> bool:
        (corner, *others), below = self.rows[0], [row[0] for row in self.rows[1:]]
        if not corner or (_is_text(corner) and not any(map(_is_number, others))):
            return True
        if _is_text(corner) and not any(map(_is_text, below)):
            return bool(below)
        # The columns may be labelled by numbers, which only the declaration can tell from values.
        numbers = others if _is_text(corner) else self.rows[0]
        if not self.axes:
            is_counting = _counts_from(0, numbers) or (_is_text(corner) and _counts_from(1, numbers))
            if is_counting and len(numbers) > 1 and below:
                hint = f"declare the indices, as in `param {self.name}[1..M, 1..N] = table(...)`"
                raise CrnError("this row could hold values, or the labels of the columns", self.sheet.span(0), hint)
            return False
        if len(self.axes) == 1:
            return False
        is_labels = _counts_from(0, numbers) or _are_on(self.axes[1], numbers)
        return is_labels and len(self.rows) == len(self.axes[0]) + 1

    def _has_row_labels(self, top: int, column: int | None) -> bool:
        cells = [row[0] for row in self.rows[top:]]
        if self.sheet.width == 1:
            return False
        if column is not None and len(set(cells)) < len(cells) and not (self.axes and _is_text(cells[0])):
            return False
        if all(map(_is_text, cells)) or (top and not self.rows[0][0]):
            return True
        if len(self.axes) == 2:
            return self.sheet.width == len(self.axes[1]) + 1
        is_pairs = column is not None or (self.sheet.width == 2 and len(cells) > 1)
        return bool(self.axes) and is_pairs and (any(map(_is_text, cells)) or _are_on(self.axes[0], cells))

    def _is_list(self, top: int) -> bool:
        count, rows = len(self.axes), self.rows[top:]
        if count > 2 or self.sheet.width != 3:
            return count > 2
        if top and _are_on(self.axes[1], self.rows[0][1:]):
            return False
        is_grid = len(rows) == len(self.axes[0]) and not any(_is_text(row[1]) for row in rows)
        return not is_grid and _are_on(self.axes[1], [rows[0][1]])

    def _list(self, top: int, column: int) -> tuple[IndexSet, Number]:
        assert self.members
        if column < len(self.axes):
            hint = "each line holds the indices of a member, and then its value"
            raise CrnError(f"`{self.name}` has {len(self.axes)} indices", self.sheet.span(0), hint)
        lines = range(top, len(self.rows))
        places = [
            self._places(axis, [(self.rows[line][j], line) for line in lines]) for j, axis in enumerate(self.axes)
        ]
        cells = np.ravel_multi_index(places, self.members.shape)
        self._refuse_repeats(cells, [(", ".join(self.rows[line][: len(self.axes)]), line) for line in lines])
        dense = np.full(self.members.shape, np.nan)
        dense.flat[cells] = self.sheet.numbers(column, top)
        return self._complete(self.members, dense)

    def _grid(self, symbols: Symbols, values: Floats, edges: list[Labels | None], top: int) -> tuple[IndexSet, Number]:
        if not (self.members and self.members.cells is not None) and np.isnan(values).any():
            row = np.argwhere(np.isnan(values))[0][0] if len(self.rows) - top > 1 else 0
            raise CrnError("a value is missing on this line", self.sheet.span(top + row))
        if not self.members:
            axes = tuple(self._own_axis(symbols, *one) for one in zip(edges, values.shape))
            return IndexSet(axes), Number(values.ravel())
        if len(edges) == 2 and edges[0] and edges[1] and self._is_turned([cell for cell, _ in edges[0]]):
            values, edges = values.T, edges[::-1]
        places = []
        for axis, labels, size in zip(self.axes, edges, values.shape):
            if labels and self._names_members(axis, [cell for cell, _ in labels]):
                places.append(self._places(axis, labels))
                self._refuse_repeats(places[-1], labels)
            elif size != len(axis):
                sizes = (" × ".join(map(str, shape)) for shape in (self.members.shape, values.shape))
                raise CrnError(
                    "`{}` has {} entries, but the table has {}".format(self.name, *sizes), self.sheet.source.path
                )
            else:
                places.append(np.arange(size))
        dense = np.full(self.members.shape, np.nan)
        dense[np.ix_(*places)] = values
        return self._complete(self.members, dense)

    def _is_turned(self, cells: list[str]) -> bool:
        return _are_on(self.axes[1], cells) and not _are_on(self.axes[0], cells) and any(map(_is_text, cells))

    def _names_members(self, axis: Axis, cells: list[str]) -> bool:
        """Words along an axis of numbers are only captions, and pandas counts from 0 where it has no labels."""
        is_captions = all(map(_is_text, cells)) and not isinstance(axis.members, Label)
        return _are_on(axis, cells) or not (is_captions or _counts_from(0, cells))

    def _own_axis(self, symbols: Symbols, labels: Labels | None, size: int) -> Axis:
        cells = [cell for cell, _ in labels or ()]
        if not labels or _counts_from(0, cells):
            return Axis(Number(np.arange(1.0, size + 1)))
        given = [float(text) if _is_number(text := _as_index(cell)) and "," not in text else cell for cell in cells]
        column = data.column(symbols, self.name, given, self.sheet.span(0))
        self._refuse_repeats(column.value, labels)
        return Axis(column)

    def _places(self, axis: Axis, labels: Labels) -> Ints:
        known = {text: place for place, text in enumerate(axis.texts)}
        places = [known.get(cell, known.get(_as_index(cell), -1)) for cell, _ in labels]
        if -1 in places:
            cell, row = labels[places.index(-1)]
            hint = suggest(cell, known) or f"this index runs over {axis}"
            raise CrnError(f"`{self.name}` has no index `{cell[:40]}`", self.sheet.span(row, cell), hint)
        return np.array(places)

    def _refuse_repeats(self, keys: Ints, labels: Labels) -> None:
        for place in np.setdiff1d(np.arange(len(keys)), np.unique(keys, return_index=True)[1])[:1]:
            cell, row = labels[place]
            raise CrnError(f"`{cell[:40]}` is in the table twice", self.sheet.span(row, cell))

    def _complete(self, members: IndexSet, dense: Floats) -> tuple[IndexSet, Number]:
        values = members.gather(dense)
        if np.isnan(values).any():
            found = set(np.flatnonzero(~np.isnan(values)).tolist())
            raise data.left_out(self.name, members, found, self.sheet.source.path)
        return members, Number(values)
