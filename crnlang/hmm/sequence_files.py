"""Reads sequence files as people save them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from crnlang.diagnostics import CrnError, Source, Span, suggest
from crnlang.files import FilePath, bundled, read_source
from crnlang.hmm.model import Symbol
from crnlang.hmm.observations import listed, symbol_places
from crnlang.hmm.sequence_layout import SequenceLine, detect
from crnlang.hmm.sequence_records import records, refuse_intruders
from crnlang.hmm.sequence_text import is_text_alphabet, read_text, spellings

FORMATS = ("rows", "characters", "column", "headed-column", "fasta")

_LINE = re.compile(r'^(?:[^#"\n]++|"[^"\n]*+"|"|(?<=[^\s,;"])#)++', re.MULTILINE)
_WHOLE_LINE = re.compile(r".+")
_WORD = re.compile(r'"([^"\n]+)"|([^\s,;"]+)')
_CHARACTER = re.compile(r'[^\s,;"]')
_EMPTY_CELL = re.compile(r'(?:^|[,;])[ \t]*(?:"")?(?=[,;])')
_SAVETXT = re.compile(r"-?[0-9]\.[0-9]{18}e\+[0-9]{2}")
# A spreadsheet's error would pass for a comment, and a quoted empty cell for a blank line.
_LOST_CELL = re.compile(r'(?<![^\s,;"])#(N/A|(DIV/0|VALUE|REF|NUM|NULL)!|NAME\?)|^""$(?=[\s"]*+\S)', re.MULTILINE)


def read_sequences(
    path: FilePath, symbols: Sequence[Symbol] | None = None, format: str | None = None
) -> list[list[str]]:
    """The sequences in a file, or in a bundled one such as `example-1`.

    A model's `symbols` settle how to read the file and are checked. `format` is one of `FORMATS`.
    """
    if format not in (None, *FORMATS):
        raise CrnError(f"unknown format `{format}`", hint=f"choose from {', '.join(FORMATS)}")
    source, reader = read_source(_find(path)), _SequenceReader(symbols)
    if format == "characters" or is_text_alphabet(reader.symbols):
        source = _with_whole_letters(source, reader.symbols)
    if _is_text(source, symbols, format):
        return read_text(source, symbols)
    lines = _lines(source, has_comments="#" not in reader.symbols)
    match format or detect(lines, reader.known):
        case "fasta":
            found = records(lines, reader.known)
            if not (format or symbols):
                refuse_intruders([line for record in found for line in record])
            return [reader.characters(record, upper=True) for record in found]
        case "characters":
            return [reader.characters([line]) for line in lines]
        case "rows":
            return [reader.words([line]) for line in lines]
        case layout:
            return [reader.words(_column(lines, headed=layout == "headed-column"))]


def sorted_symbols(sequences: Sequence[Sequence[str]]) -> list[str]:
    """The symbols that occur, in numerical order if all are whole numbers, and otherwise alphabetically."""
    symbols = sorted({symbol for sequence in sequences for symbol in sequence})
    return sorted(symbols, key=float) if all(map(str.isdecimal, symbols)) else symbols


def _find(name: FilePath) -> FilePath:
    if Path(name).exists():
        return name
    known = {path.stem: path for path in bundled("networks", "sequences").iterdir()}
    if str(name) not in known:
        raise CrnError("there is no such file or bundled sequence", str(name), suggest(str(name), known))
    return known[str(name)]


def _with_whole_letters(source: Source, symbols: Sequence[Symbol]) -> Source:
    """Some systems save an accent apart from its letter. They are one character, unless accents are symbols."""
    if any(map(unicodedata.combining, "".join(map(str, symbols)))):
        return source
    return Source(source.path, unicodedata.normalize("NFC", source.text))


def _is_text(source: Source, symbols: Sequence[Symbol] | None, format: str | None) -> bool:
    """Whether spaces and punctuation are symbols here, and do not separate them."""
    if symbols is None:
        return format == "characters"
    if not is_text_alphabet(symbols) or format not in (None, "characters"):
        return False
    if format or (set(source.text) <= {*spellings(symbols), "\n"} and re.search("..", source.text)):
        return True
    words = (quoted or bare for line in _LINE.findall(source.text) for quoted, bare in _WORD.findall(line))
    return any(len(word) > 1 for word in words)


def _lines(source: Source, has_comments: bool) -> list[SequenceLine]:
    if lost := _LOST_CELL.search(source.text):
        raise CrnError("a symbol is missing here", Span(source, *lost.span()))
    lines = []
    for match in (_LINE if has_comments else _WHOLE_LINE).finditer(source.text):
        words = [(quoted or bare).strip() or " " for quoted, bare in _WORD.findall(match[0])]
        words = [*map(_as_meant, words)] if "e+" in match[0] else words
        if not "".join(words).isprintable() and not match[0].startswith((">", ";")):
            start = match.start() + next(n for n, one in enumerate(match[0]) if not (one.isprintable() or one in " \t"))
            message = f"a symbol cannot hold the character U+{ord(source.text[start]):04X}"
            raise CrnError(message, Span(source, start, start + 1))
        # A spreadsheet may announce its separator.
        if words and words != ["sep="]:
            lines.append(
                SequenceLine(Span(source, match.start(), match.start() + len(match[0].rstrip())), match[0], words)
            )
    if not lines:
        raise CrnError("the file holds no sequence", source.path)
    return lines


def _as_meant(word: str) -> str:
    """NumPy's `savetxt` writes the symbol 1 as `1.000000000000000000e+00`."""
    return f"{float(word):.0f}" if _SAVETXT.fullmatch(word) and float(word).is_integer() else word


def _column(lines: Sequence[SequenceLine], headed: bool) -> Sequence[SequenceLine]:
    if len(lines) == headed:
        raise CrnError("there is nothing below this header", lines[0].span)
    for line in lines[headed:]:
        if len(line.words) > 1:
            raise CrnError(f"a column has one symbol a line, but this line has {len(line.words)}", line.span)
    return lines[headed:]


class _SequenceReader:
    """Turns lines into one sequence, of the model's symbols if there is a model."""

    def __init__(self, symbols: Sequence[Symbol] | None) -> None:
        self.symbols = symbols or ()
        self.known = {text: str(self.symbols[w]) for text, w in symbol_places(self.symbols).items()} or None

    def words(self, lines: Sequence[SequenceLine]) -> list[str]:
        for line in lines:
            if len(line.words) > 1 and (gap := _EMPTY_CELL.search(line.text.rstrip(' \t,;"'))):
                offset = line.span.start + gap.end()
                raise CrnError("a symbol is missing before this separator", Span(line.span.source, offset, offset + 1))
        words = [word for line in lines for word in line.words]
        if " " not in self.symbols and " " in words:
            raise CrnError("a symbol in this line is blank", next(line.span for line in lines if " " in line.words))
        return self._checked(words, lines, _WORD, self.known) if self.known else words

    def characters(self, lines: Sequence[SequenceLine], upper: bool = False) -> list[str]:
        text = "".join(word for line in lines for word in line.words).replace(" ", "")
        if not self.known:
            return list(text.upper() if upper else text)
        return self._checked(text, lines, _CHARACTER, spellings(self.symbols))

    def _checked(
        self, items: Sequence[str], lines: Sequence[SequenceLine], pattern: re.Pattern[str], known: dict[str, str]
    ) -> list[str]:
        try:
            return [known[item] for item in items]
        except KeyError as error:
            position = items.index(error.args[0])
        source = lines[0].span.source
        matches = (match for line in lines for match in pattern.finditer(source.text, line.span.start, line.span.end))
        match = next(islice(matches, position, None), None)
        place = Span(source, *match.span()) if match else lines[0].span
        raise CrnError(f"unknown symbol `{items[position]}` at position {position + 1}", place, listed(self.symbols))
