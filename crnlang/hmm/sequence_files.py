"""Sequence files as people save them. Where a file could be read in two ways, it says so and does not guess."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from crnlang.diagnostics import CrnError, Source, Span, suggest
from crnlang.files import FilePath, bundled, read_source
from crnlang.hmm.model import Symbol
from crnlang.hmm.observations import listed, symbol_places

FORMATS = ("rows", "characters", "column", "headed-column", "fasta")

_LINE = re.compile(r'^(?:"[^"\n]*"|[^#\n]|(?<=\w)#)+', re.MULTILINE)
_WORD = re.compile(r'"([^"\n]+)"|([^\s,;"]+)')
_CHARACTER = re.compile(r'[^\s,;"]')
_EMPTY_CELL = re.compile(r'(?:^|[,;])[ \t]*(?:"")?(?=[,;][\s,;]*[^\s,;])')
_HEADINGS = re.compile(r"(symbol|obs|observation|observed|sequence|seq|value|state|data|emission|base|roll)s?", re.I)


class _Line(NamedTuple):
    offset: int
    text: str
    words: list[str]


def read_sequences(
    path: FilePath, symbols: Sequence[Symbol] | None = None, format: str | None = None
) -> list[list[str]]:
    """The sequences in a file, or in a bundled one such as `example-1`.

    A model's `symbols` settle how to read the file and are checked. `format` is one of `FORMATS`.
    """
    if format not in (None, *FORMATS):
        raise CrnError(f"unknown format `{format}`", hint=f"choose from {', '.join(FORMATS)}")
    return _Reader(read_source(_find(path)), symbols).read(format)


def sorted_symbols(sequences: Sequence[Sequence[str]]) -> list[str]:
    symbols = {symbol for sequence in sequences for symbol in sequence}
    return sorted(sorted(symbols), key=float) if all(map(str.isdecimal, symbols)) else sorted(symbols)


def _find(name: FilePath) -> FilePath:
    known = {path.stem: path for path in bundled("networks", "sequences").iterdir()}
    if Path(name).exists():
        return name
    if str(name) not in known:
        raise CrnError("there is no such file or bundled sequence", str(name), suggest(str(name), known))
    return known[str(name)]


def _outline(word: str) -> str:
    """What a word looks like: `v1` and `v12` are alike, and `symbol` is unlike both."""
    return re.sub("[A-Z]+", "A", re.sub("[a-z]+", "a", re.sub("[-+]?[0-9.]+", "0", word)))


class _Reader:
    def __init__(self, source: Source, symbols: Sequence[Symbol] | None) -> None:
        self.source, self.symbols = source, symbols
        self.known = None if symbols is None else {text: str(symbols[w]) for text, w in symbol_places(symbols).items()}
        lines = (
            _Line(match.start(), match[0], [(quoted or bare).strip() for quoted, bare in _WORD.findall(match[0])])
            for match in _LINE.finditer(source.text)
        )
        self.lines = [line for line in lines if line.words]
        # A spreadsheet may announce its separator.
        if self.lines and self.lines[0].words == ["sep="]:
            del self.lines[0]

    def read(self, format: str | None) -> list[list[str]]:
        if not self.lines:
            raise CrnError("the file holds no sequence", self.source.path)
        format = format or self._detect()
        if format == "fasta":
            return [self._characters(record, upper=True) for record in self._records()]
        if format == "characters":
            return [self._characters([line]) for line in self.lines]
        if format == "rows":
            return [self._words([line]) for line in self.lines]
        body = self.lines[format == "headed-column" :]
        for line in body:
            if len(line.words) > 1:
                raise self._error(line, f"a column has one symbol a line, but this line has {len(line.words)}")
        if not body:
            raise self._error(self.lines[0], "there is nothing below the header")
        return [self._words(body)]

    def _detect(self) -> str:
        first, *rest = self.lines
        if next((line.text.lstrip()[0] for line in self.lines if line.text.lstrip()[0] != ";"), "") == ">":
            return "fasta"
        if all(len(line.words) == 1 for line in rest):
            if len(first.words) == 1:
                return self._detect_single_words()
            if (
                len(rest) > 2
                and not {line.words[0] for line in rest} & set(first.words)
                and self._is_foreign(first.words)
            ):
                return "headed-column"
        if self.known is not None:
            words = {word for line in self.lines for word in line.words}
            return "characters" if not words & self.known.keys() and self._spell(words) else "rows"
        self._refuse_tables()
        return "rows"

    def _detect_single_words(self) -> str:
        first, *rest = words = [line.words[0] for line in self.lines]
        if self.known is not None:
            as_column = sum(word in self.known for word in words)
            if self._spell(words) and any(len(word) > 1 for word in words) and as_column in (0, len(words)):
                if as_column:
                    raise self._ambiguous(
                        "each line could be one symbol, or a sequence of characters", "column", "characters"
                    )
                return "characters"
            if 2 * as_column < len(words) - 1 or not as_column:
                return "characters" if all(len(str(symbol)) == 1 for symbol in self.symbols or ()) else "column"
            is_header = (
                first not in self.known and not self._spell([first]) and self._is_heading(first, list(self.known))
            )
            if not is_header and self._spell(words) and any(len(word) > 1 for word in words):
                return "characters"
            return "headed-column" if is_header else "column"
        if not rest:
            return "characters"
        headed = first not in rest and self._is_heading(first, rest) and not set(first) <= set("".join(rest))
        body = rest if headed else words
        if all(len(word) == 1 for word in body):
            if len(first) > 1 and not headed:
                raise self._ambiguous("the first line could be a header, or a sequence", "headed-column", "characters")
        elif (
            sum(map(len, body)) >= 8 * len(body)
            and all(len(word) < 8 or len(set(word)) < 0.8 * len(word) for word in body)
            and not headed
            and 2 * len(set(body)) > len(body)
        ):
            return "characters"
        elif len(set(body)) == len(body) or not all(map(_is_clearly_a_word, set(body))):
            column = "headed-column" if headed else "column"
            raise self._ambiguous("each line could be one symbol, or a sequence of characters", column, "characters")
        elif not headed and first not in rest and first.isalpha():
            raise self._ambiguous(f"`{first}` occurs only here, so it could be a header", "headed-column", "column")
        return "headed-column" if headed else "column"

    def _is_heading(self, word: str, symbols: Sequence[str]) -> bool:
        """A word that looks like the symbols is more likely a rare or mistyped one."""
        alike = (_outline(word) == _outline(one) and (len(word) == 1) == (len(one) == 1) for one in set(symbols))
        return bool(_HEADINGS.fullmatch(word)) or not any(alike)

    def _is_foreign(self, words: Sequence[str]) -> bool:
        return len(set(words)) == len(words) if self.known is None else not self.known.keys() & set(words)

    def _spell(self, words: Sequence[str] | set[str]) -> bool:
        """Whether the words are made of the model's one-character symbols."""
        assert self.known is not None
        return all(one in self.known or one.swapcase() in self.known for one in set("".join(words)))

    def _refuse_tables(self) -> None:
        """Without a model, nothing else would keep a header or a column of names from being read as symbols."""
        counts = Counter(word for line in self.lines for word in line.words)
        first, *rest = self.lines
        hint = "remove it or mark it with `#`; if it is data, say `--format rows`"
        if rest and all(counts[word] == 1 for word in first.words) and len(counts) < counts.total():
            raise self._error(first, "no word of this line occurs again, so it looks like a header", hint)
        starts = {line.words[0] for line in self.lines}
        named = not starts & {word for line in self.lines for word in line.words[1:]}
        if len(starts) == len(self.lines) > 1 and (named or len(starts) > max(8, len(counts) // 2)):
            message = (
                "every line starts with a word of its own, so the first column looks like names or numbers of rows"
            )
            raise self._error(first, message, "remove that column; if it is data, say `--format rows`")
        if len(counts) == counts.total() and min(map(len, counts)) >= 5:
            raise self._ambiguous("each word could be one symbol, or a block of characters", "rows", "characters")

    def _records(self) -> Iterator[list[_Line]]:
        lines = [line for line in self.lines if line.text.lstrip()[0] != ";"]
        starts = [place for place, line in enumerate(lines) if line.text.lstrip()[0] == ">"]
        if starts[:1] != [0]:
            raise self._error(self.lines[0], "a FASTA file starts with a `>` line")
        for start, end in zip(starts, [*starts[1:], len(lines)]):
            if end == start + 1:
                raise self._error(lines[start], "this record has no sequence")
            yield lines[start + 1 : end]

    def _words(self, lines: Sequence[_Line]) -> list[str]:
        for line in lines:
            if len(line.words) > 1 and (gap := _EMPTY_CELL.search(line.text)):
                place = Span(self.source, line.offset + gap.end(), line.offset + gap.end() + 1)
                raise CrnError("a symbol is missing before this separator", place)
        return self._checked([word for line in lines for word in line.words], lines, _WORD, self.known)

    def _characters(self, lines: Sequence[_Line], upper: bool = False) -> list[str]:
        text = "".join(word for line in lines for word in line.words).replace(" ", "")
        if self.known is None:
            return self._printable(list(text.upper() if upper else text), lines)
        either_case = {spelling.swapcase(): symbol for spelling, symbol in self.known.items()} | self.known
        return self._checked(list(text), lines, _CHARACTER, either_case)

    def _checked(
        self, items: list[str], lines: Sequence[_Line], pattern: re.Pattern[str], known: dict[str, str] | None
    ) -> list[str]:
        if known is None or self.symbols is None:
            return self._printable(items, lines)
        try:
            return [known[item] for item in items]
        except KeyError as error:
            position = items.index(error.args[0])
        spans = (
            Span(self.source, line.offset + m.start(), line.offset + m.end())
            for line in lines
            for m in pattern.finditer(line.text)
        )
        place = next(islice(spans, position, None), self.source.path)
        raise CrnError(f"unknown symbol `{items[position]}` at position {position + 1}", place, listed(self.symbols))

    def _printable(self, items: list[str], lines: Sequence[_Line]) -> list[str]:
        """With no model to check against, anything that can be seen is a symbol."""
        if unseen := {one for item in set(items) for one in item if not one.isprintable()}:
            start = next(line.offset + n for line in lines for n, one in enumerate(line.text) if one in unseen)
            message = f"a symbol cannot hold the character U+{ord(self.source.text[start]):04X}"
            raise CrnError(message, Span(self.source, start, start + 1))
        return items

    def _error(self, line: _Line, message: str, hint: str | None = None) -> CrnError:
        return CrnError(message, Span(self.source, line.offset, line.offset + len(line.text.rstrip())), hint)

    def _ambiguous(self, message: str, *formats: str) -> CrnError:
        return self._error(self.lines[0], message, "say " + " or ".join(f"`--format {one}`" for one in formats))


def _is_clearly_a_word(word: str) -> bool:
    """Such as `v1` or `rainy`, and unlike `01` or `ACGT`."""
    return bool(re.fullmatch(r"[^\W\d]+_?[0-9]+|[0-9]\.0+", word) or (word[1:].islower() and set(word) - set("acgtun")))
