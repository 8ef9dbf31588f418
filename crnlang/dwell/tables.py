"""Columns of numbers in text, as instruments and spreadsheets write them."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Iterable, Iterator

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError, Source, Span, counted, warn
from crnlang.dwell.signals import LARGEST

_NUMBER = re.compile(r"[-+−]?([.,]?\d[\d.,]*([eE][-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_DAMAGED = re.compile(r"n/?a|null|none|#.*[!?a]|\W*\d[\d\W]*", re.IGNORECASE)
_REMARKED = re.compile(r"[^:=\d]+\d+[.,]\d+\W*")  # such as `approx 1.5`
_ONE_WITH_COMMA = re.compile(r"\s*[-+−]?\d+(,\d+)?([eE][-+]?\d+)?\s*")
_GROUPED = re.compile(r"[-+]?([1-9]\d{0,2}(,\d{3})*|0)(\.\d*)?")
_SKIPPED = re.compile(r"""[\s,;"]*$|\s*(%|//|#(?![A-Z/0]+[!?]|N/A))""")  # a spreadsheet's #N/A is not a comment
_NO_GAPS = "a signal cannot have gaps: delete the line, or cut the recording there and pass both parts"
_EITHER_WAY = "say which with --decimal comma or --decimal point"


class Table:
    """The layout is taken from the middle of the file, which is data whatever stands above it."""

    def __init__(self, source: Source, decimal: str | None, several: bool) -> None:
        """`several` says that the caller expects more than one column."""
        self.source, self.decimal = source, decimal
        lines = source.text.split("\n")
        self.numbers = [number for number, line in enumerate(lines) if not _SKIPPED.match(line)]
        self.lines = [lines[number] for number in self.numbers]
        middle = len(self.lines) // 2
        for typical in self.lines[middle : middle + 100] or [""]:
            self.delimiter = self._delimiter(typical, several)
            cells = next(self._rows([typical]))
            if numeric := [index for index, cell in enumerate(cells) if _NUMBER.fullmatch(cell.strip())]:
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
        del self.lines[: len(headers)], self.numbers[: len(headers)]
        if not headers and self.numbers[0]:  # NumPy writes the names as a comment
            headers = [[cell.strip() for cell in next(self._rows([lines[self.numbers[0] - 1].lstrip("#% ")]))]]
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
        cells = []
        for place, row in enumerate(self._rows(self.lines)):
            if len(row) != self.width and (len(row) <= index or self.delimiter in ", " or len(row) > self.width):
                found = counted(len(row), "column")
                raise CrnError(f"this line has {found}, where others have {self.width}", self._span(place))
            cells.append(row[index].strip())
        if self.sideways:
            cells = [cell.strip() for cell in row if cell.strip()]
        plain = self._with_points(cells)
        try:
            values = np.array(plain, float)
        except ValueError:
            values = np.array([_number(cell) for cell in plain])
        if len(bad := np.flatnonzero(~(np.abs(values) < LARGEST))):
            cell = cells[bad[0]]
            flaw = "too large for a measurement" if np.isfinite(values[bad[0]]) else "not a finite number"
            found = f"`{cell[:40]}` is {flaw}" if cell else f"column {index + 1} is empty here"
            raise CrnError(found, self._span(bad[0], cell), _NO_GAPS)
        return values

    def glimpse(self, index: int, places: Iterable[int]) -> Floats:
        """A column at some of its rows, with NaN for whatever is no number."""
        cells = ["".join(row[index : index + 1]).strip() for row in self._rows(self.lines[place] for place in places)]
        return np.array([_number(cell.replace(",", ".")) for cell in cells])

    def _check_gaps(self, lines: list[str]) -> None:
        """In a single column, a missing sample leaves a line that is blank, or holds an empty pair of quotes."""
        skipped = np.setdiff1d(np.arange(self.numbers[0], self.numbers[-1]), self.numbers, assume_unique=True)
        if empty := [number for number in skipped if lines[number].strip() == '""']:
            raise CrnError("a sample is missing here", self._line_span(empty[0]), _NO_GAPS)
        blank = [number for number in skipped if not lines[number].strip()]
        if 0 < len(blank) < len(self.lines) - 1:  # a double-spaced file has one after every sample
            found = f"skipped {counted(len(blank), 'blank line')} among the samples"
            warn(found, self._line_span(blank[0]), "if samples are missing, pass the parts as separate files")

    def _delimiter(self, typical: str, several: bool) -> str:
        for delimiter in ";\t|":
            if delimiter in (typical if len(typical.split()) > 1 else typical.strip()):
                return delimiter
        bare = re.sub(r'"[^"]*"', "0", typical).strip()
        if re.search(r'\d,\s|\s,|,$|",|,"', typical.strip()) or ("," in bare and "." in bare and " " not in bare):
            return ","
        if " " in bare:
            return " " if all(_NUMBER.fullmatch(cell) for cell in bare.split()) or "," not in bare else ","
        if not _ONE_WITH_COMMA.fullmatch(bare):
            return ","
        # Either one column with decimal commas, or two of whole numbers.
        body = [line for line in self.lines if _ONE_WITH_COMMA.fullmatch(line)]
        commas = sum("," in line for line in body)
        headed = not _ONE_WITH_COMMA.fullmatch(self.lines[0])
        header = self.lines[self.lines.index(body[0]) - 1] if headed and body else ""
        if self.decimal:
            return ";" if self.decimal == "comma" or commas < len(body) else ","
        if commas < len(body) or not commas or (header and "," not in header and not several):
            return ";"
        if several or header:
            return ","
        place = self._span(self.lines.index(typical))
        raise CrnError("this could be one number with a decimal comma, or two columns", place, _EITHER_WAY)

    def _rows(self, lines: Iterable[str]) -> Iterator[list[str]]:
        for line in lines:
            if '"' not in line:
                yield line.split(None if self.delimiter == " " else self.delimiter)
                continue
            try:
                text = line.strip() if self.delimiter == " " else line
                yield next(csv.reader([text], delimiter=self.delimiter, skipinitialspace=True))
            except csv.Error as error:
                raise CrnError(str(error), self._span(self.lines.index(line))) from None

    def _is_data(self, cells: list[str], numeric: list[int], named: bool) -> bool:
        """A damaged first row is data too, so that it is reported and not dropped as a title."""
        if len(cells) != self.width:
            return all(_NUMBER.fullmatch(cell) for cell in cells)
        cells = [cells[index] for index in numeric]
        numbers = [cell for cell in cells if _NUMBER.fullmatch(cell) or _DAMAGED.fullmatch(cell)]
        # Columns are often named 0, 1, 2, beside one that has a word or nothing for its name.
        return len(numbers) == len(cells) or any(named or not cell.isdecimal() for cell in numbers)

    def _with_points(self, cells: list[str]) -> list[str]:
        text = "\n".join(cells).replace("−", "-").replace("_", "?")
        if self.decimal == "comma":
            text = re.sub(r"\.(?=\d{3}\b)", "", text).replace(".", "?").replace(",", ".")
        elif "," in text:
            grouped = all(_GROUPED.fullmatch(cell) for cell in cells)
            if grouped and (self.decimal or "." in text):
                text = text.replace(",", "")
            elif "." in text or (grouped and not all("," in cell for cell in cells)):
                raise self._ambiguous(cells, ",")
            elif not self.decimal:
                text = text.replace(",", ".")
        elif (
            self.delimiter == ";"
            and not self.decimal
            and 0 < text.count(".") < len(cells)
            and all(_GROUPED.fullmatch(cell.replace(".", ",")) for cell in cells)
        ):
            raise self._ambiguous(cells, ".")
        return text.split("\n")

    def _ambiguous(self, cells: list[str], mark: str) -> CrnError:
        place = next(place for place, cell in enumerate(cells) if mark in cell)
        message = f"the `{mark}` in `{cells[place][:40]}` may mark decimals or thousands"
        return CrnError(message, self._span(place, cells[place]), _EITHER_WAY)

    def _span(self, place: int, cell: str = "") -> Span:
        return self._line_span(self.numbers[min(place, len(self.lines) - 1)], cell)

    def _line_span(self, number: int, cell: str = "") -> Span:
        *before, line = self.source.text.split("\n")[: number + 1]
        start = sum(map(len, before)) + len(before) + max(line.find(cell), 0)
        return Span(self.source, start, start + len(cell or line))


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan
