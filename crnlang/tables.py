"""Tables in text, as instruments and spreadsheets write them."""

from __future__ import annotations

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError, Source, Span, counted

NUMBER = re.compile(r"[-+−]?([.,]?\d[\d.,]*([eE][-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_ONE_WITH_COMMA = re.compile(r"\s*[-+−]?\d+(,\d+)?([eE][-+]?\d+)?\s*")
_GROUPED = re.compile(r"[-+]?([1-9]\d{0,2}(,\d{3})*|0)(\.\d*)?")
_SKIPPED = re.compile(r"""[\s,;"]*$|\s*(%|//|#(?![A-Z/0]+[!?]|N/A))""")  # a spreadsheet's #N/A is not a comment
_DECIMAL = re.compile(r"[-+−]?\d*([.,])(?:\d{1,2}|\d{4,})")
_MISSING = re.compile(r"|#?n/?a|nan", re.IGNORECASE)
_ESCAPED = re.compile(r"^'(?=[-+=@])")  # the apostrophe that keeps a spreadsheet from running a cell


class Delimited:
    """Lines of cells, without comments and blank lines. A subclass finds the layout, and sets `delimiter`."""

    delimiter: str
    either_way = "save the file with decimal points, no thousands separators, and a name above each column"

    def __init__(self, source: Source, decimal: str | None = None) -> None:
        """`decimal` is "comma" or "point", if the user has said which."""
        self.source, self.decimal = source, decimal
        lines = source.text.split("\n")
        self.line_numbers = [number for number, line in enumerate(lines) if not _SKIPPED.match(line)]
        self.lines = [lines[number] for number in self.line_numbers]

    def _values(self, cells: list[str]) -> Floats:
        """One cell of each line as a number, or NaN."""
        plain = self._with_points(cells)
        try:
            return np.array(plain, float)
        except ValueError:
            return np.array([number_in(cell) for cell in plain])

    def _delimiter(self, typical: str, several: bool) -> str:
        """What separates the cells, judged by a typical line and by whether `several` columns are expected."""
        for delimiter in ";\t|":
            if delimiter in (typical if len(typical.split()) > 1 else typical.strip()):
                return delimiter
        bare = re.sub(r'"[^"]*"', "0", typical).strip()
        if re.search(r'\d,\s|\s,|,$|",|,"', typical.strip()) or ("," in bare and "." in bare and " " not in bare):
            return ","
        if " " in bare:
            return " " if all(NUMBER.fullmatch(cell) for cell in bare.split()) or "," not in bare else ","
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
        raise CrnError("this could be one number with a decimal comma, or two columns", place, self.either_way)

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

    def _with_points(self, cells: list[str]) -> list[str]:
        """A column's cells with decimal points and without thousands separators, as `float` reads them."""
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
        return CrnError(message, self._span(place, cells[place]), self.either_way)

    def _span(self, place: int, cell: str = "") -> Span:
        return self._line_span(self.line_numbers[min(place, len(self.lines) - 1)], cell)

    def _line_span(self, number: int, cell: str = "") -> Span:
        *before, line = self.source.text.split("\n")[: number + 1]
        start = sum(map(len, before)) + len(before) + max(line.find(cell), 0)
        return Span(self.source, start, start + len(cell or line))


class Sheet(Delimited):
    """A rectangle of cells, without any titles above it. Its first row may be a header."""

    def __init__(self, source: Source, several: bool = True) -> None:
        """`several` says that the caller expects more than one column."""
        super().__init__(source)
        if self.lines and re.fullmatch(r"sep=.\s*", self.lines[0]):  # a note for Excel
            del self.lines[0], self.line_numbers[0]
        if not self.lines:
            raise CrnError("the file holds no table", source.path)
        later = self.lines[len(self.lines) // 2 :][:100]
        self.delimiter = self._delimiter(max(later, key=lambda line: len(re.findall(r"[;\t|,]", line))), several)
        rows = [[_ESCAPED.sub("", cell.strip()) for cell in row] for row in self._rows(self.lines)]
        filled = [max((place for place, cell in enumerate(row, 1) if cell), default=0) for row in rows]
        # A title is a line at the top with a single cell of text. In a table of one column, the last is its heading.
        titles = 0
        while titles < len(rows) - 1 and filled[titles] == 1 and not NUMBER.fullmatch(rows[titles][0]):
            titles += 1
        titles = titles if max(filled) > 1 else max(titles - 1, 0)
        del self.lines[:titles], self.line_numbers[:titles], rows[:titles], filled[:titles]
        self.width = max(filled)
        lengths = [min(len(row), self.width) for row in rows]
        usual = Counter(lengths).most_common(1)[0][0]
        for place, length in enumerate(lengths):
            if length != usual:
                message = f"this line has {counted(length, 'column')}, where others have {usual}"
                raise CrnError(message, self.span(place))
        self.rows = [row[: self.width] for row in rows]
        # A file has one decimal mark, so a cell such as 88.35 says what a column of 1,230 means.
        marks = {match[1] for row in self.rows for cell in row if (match := _DECIMAL.fullmatch(cell))}
        if len(marks) == 1:
            self.decimal = "comma" if "," in marks else "point"

    def numbers(self, column: int, first_row: int = 1) -> Floats:
        """A column from this row down. An empty cell, or one that says NA, is NaN."""
        cells = [row[column] if place >= first_row else "" for place, row in enumerate(self.rows)]
        is_missing = [bool(_MISSING.fullmatch(cell)) for cell in cells]
        # Some other cell stands in for those, so that they have no say in what a comma means.
        other = next((cell for cell, missing in zip(cells, is_missing) if not missing), "0")
        values = self._values([other if missing else cell for cell, missing in zip(cells, is_missing)])
        for place in np.flatnonzero(np.isnan(values) & ~np.array(is_missing))[:1].tolist():
            raise CrnError(f"`{cells[place][:40]}` is not a number", self.span(place, cells[place]))
        return np.where(is_missing, np.nan, values)[first_row:]

    def span(self, row: int, cell: str = "") -> Span:
        """The place of a row in the file, or of the first cell in it that has this text."""
        return self._span(row, cell)


def number_in(cell: str) -> float:
    """The cell's number, or NaN if it holds none."""
    try:
        return float(cell)
    except ValueError:
        return math.nan
