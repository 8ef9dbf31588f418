"""The columns of a recording in a text file, under any titles, names and units."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError, Source, counted, warn
from crnlang.dwell.signals import LARGEST
from crnlang.tables import NUMBER, Delimited, number_in

_DAMAGED = re.compile(r"n/?a|null|none|#.*[!?a]|\W*\d[\d\W]*", re.IGNORECASE)
_REMARKED = re.compile(r"[^:=\d]+\d+[.,]\d+\W*")  # such as `approx 1.5`
_NO_GAPS = "a signal cannot have gaps: delete the line, or cut the recording there and pass both parts"


class SignalTable(Delimited):
    """A recording in delimited text. Its layout is taken from its middle, which is data whatever stands above."""

    either_way = "say which with --decimal comma or --decimal point"

    def __init__(self, source: Source, decimal: str | None, several: bool) -> None:
        """`several` says that the caller expects more than one column."""
        super().__init__(source, decimal)
        lines = source.text.split("\n")
        middle = len(self.lines) // 2
        for typical in self.lines[middle : middle + 100] or [""]:
            self.delimiter = self._delimiter(typical, several)
            cells = next(self._rows([typical]))
            if numeric := [index for index, cell in enumerate(cells) if NUMBER.fullmatch(cell.strip())]:
                break
        else:
            raise CrnError("the file has no column of numbers", source.path)
        self.width = len(cells)
        headers: list[list[str]] = []
        for row in self._rows(self.lines):
            cells = [cell.strip() for cell in row]
            if self._is_data(cells, numeric, named=any(len(above) == self.width for above in headers[-1:])):
                break
            headers.append(cells)
        if self.width == 1 and headers and _REMARKED.fullmatch(self.lines[len(headers) - 1]):
            warn("this line was taken for a title, not a sample", self._span(len(headers) - 1))
        del self.lines[: len(headers)], self.line_numbers[: len(headers)]
        if not headers and self.line_numbers[0]:  # NumPy writes the names as a comment
            headers = [[cell.strip() for cell in next(self._rows([lines[self.line_numbers[0] - 1].lstrip("#% ")]))]]
        # One line of numbers can only be the signal itself.
        self.sideways = len(self.lines) == 1
        headers = [row for row in headers if len(row) >= self.width - (not cells[-1])]
        self.names = [
            [name for row in headers for name in row[index : index + 1] if name] for index in range(self.width)
        ]
        if self.sideways or (self.width == 2 and not (cells[-1] or self.names[-1]) and numeric == [0]):
            self.names = self.names[:1]
        if self.width == 1:
            self._check_gaps(lines)

    def column(self, index: int) -> Floats:
        """The samples of a column. A cell that is no finite number is an error at its line."""
        cells = []
        for place, row in enumerate(self._rows(self.lines)):
            if len(row) != self.width and (len(row) <= index or self.delimiter in ", " or len(row) > self.width):
                found = counted(len(row), "column")
                raise CrnError(f"this line has {found}, where others have {self.width}", self._span(place))
            cells.append(row[index].strip())
        if self.sideways:
            cells = [cell.strip() for cell in row if cell.strip()]
        values = self._values(cells)
        if len(bad := np.flatnonzero(~(np.abs(values) < LARGEST))):
            cell = cells[bad[0]]
            flaw = "too large for a measurement" if np.isfinite(values[bad[0]]) else "not a finite number"
            found = f"`{cell[:40]}` is {flaw}" if cell else f"column {index + 1} is empty here"
            raise CrnError(found, self._span(bad[0], cell), _NO_GAPS)
        return values

    def glimpse(self, index: int, places: Iterable[int]) -> Floats:
        """A column at some of its rows, with NaN for whatever is no number."""
        cells = ["".join(row[index : index + 1]).strip() for row in self._rows(self.lines[place] for place in places)]
        return np.array([number_in(cell.replace(",", ".")) for cell in cells])

    def _check_gaps(self, lines: list[str]) -> None:
        """In a single column, a missing sample leaves a line that is blank, or holds an empty pair of quotes."""
        skipped = np.setdiff1d(
            np.arange(self.line_numbers[0], self.line_numbers[-1]), self.line_numbers, assume_unique=True
        )
        if empty := [number for number in skipped if lines[number].strip() == '""']:
            raise CrnError("a sample is missing here", self._line_span(empty[0]), _NO_GAPS)
        blank = [number for number in skipped if not lines[number].strip()]
        if 0 < len(blank) < len(self.lines) - 1:  # a double-spaced file has one after every sample
            found = f"skipped {counted(len(blank), 'blank line')} among the samples"
            warn(found, self._line_span(blank[0]), "if samples are missing, pass the parts as separate files")

    def _is_data(self, cells: list[str], numeric: list[int], named: bool) -> bool:
        """A damaged first row is data too, so that it is reported and not dropped as a title."""
        if len(cells) != self.width:
            return all(NUMBER.fullmatch(cell) for cell in cells)
        cells = [cells[index] for index in numeric]
        numbers = [cell for cell in cells if NUMBER.fullmatch(cell) or _DAMAGED.fullmatch(cell)]
        # Columns are often named 0, 1, 2, beside one that has a word or nothing for its name.
        return len(numbers) == len(cells) or any(named or not cell.isdecimal() for cell in numbers)
