"""Recognises how a sequence file is laid out. Where it could be read in two ways, it says so and does not guess."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from crnlang.diagnostics import CrnError, Span

_HEADINGS = re.compile(r"(symbol|obs|observation|observed|sequence|seq|value|state|data|emission|base|roll)s?", re.I)
_DECIMAL = re.compile(r"[-+]?[0-9]+\.[0-9]+(e[-+]?[0-9]+)?", re.I)
_OTHER_FORMATS = {
    "GenBank": r"LOCUS +\S+ +[0-9]+ (bp|aa)\b",
    "EMBL or UniProt": r"ID   \S+.*;",
    "FASTQ": r"@.*\n[A-Za-z]+\s*\n\+",
    "Stockholm": r"# STOCKHOLM ",
    "Clustal": r"(CLUSTAL|MUSCLE) .*alignment",
    "NEXUS": r"#NEXUS",
    "MSF": r"(!![AN]A_|PileUp)",
    "PHYLIP": r"[0-9]+ +[0-9]+\s*\n\S+\s+[A-Za-z-]{10}",
}
_LONG = 8  # characters, from which on a word with repeats is more likely a sequence than a symbol


class SequenceLine(NamedTuple):
    """A line that holds something, without its comment."""

    span: Span
    text: str
    words: list[str]

    @property
    def mark(self) -> str:
        """The first character that is not a space."""
        return self.text.lstrip()[0]


def detect(lines: Sequence[SequenceLine], symbols: Collection[str] | None) -> str:
    """The layout's name. `symbols` are the model's, if there is one."""
    first, *rest = lines
    for name, opening in _OTHER_FORMATS.items():
        if re.match(rf"\s*{opening}", first.span.source.text):
            raise CrnError(f"this is a {name} file, whose titles are not symbols", first.span, "save it as FASTA")
    if _is_fasta(lines, symbols):
        return "fasta"
    if symbols is None:
        _refuse_pasted(lines)
    if all(len(line.words) == 1 for line in rest):
        below = {line.words[0] for line in rest}
        if len(first.words) == 1:
            return _single_words(lines) if symbols is None else _single_words_of(lines, symbols)
        if (
            len(rest) > 2
            and len(set(first.words)) == len(first.words)
            and not {*below, *(symbols or ())} & {*first.words}
        ):
            return "headed-column" if symbols else _checked_column(rest, "headed-column")
    words = Counter(word for line in lines for word in line.words)
    if symbols is not None:
        return "characters" if not words.keys() & set(symbols) and _are_spelt(words, symbols) else "rows"
    _refuse_tables(lines, words)
    return "rows"


def _is_fasta(lines: Sequence[SequenceLine], symbols: Collection[str] | None) -> bool:
    first = lines[0]
    if next((line.mark for line in lines if line.mark != ";"), "") == ">":
        return True
    if any(line.mark == ">" and line.words[0] not in (">", *(symbols or ())) for line in lines):
        return True
    # In a table, `;` would follow an empty cell, and every row would have one.
    if first.mark == ";" and any(";" not in line.text for line in lines):
        hint = "say `--format fasta` if it is the header of a record; a comment starts with `#`"
        raise CrnError("this line could be a header or a comment", first.span, hint)
    return False


def _single_words_of(lines: Sequence[SequenceLine], symbols: Collection[str]) -> str:
    """One word a line. Where no reading fits the symbols, the nearest is chosen, and reading it finds the fault."""
    words = [line.words[0] for line in lines]
    known = sum(word in symbols for word in words)
    if _are_spelt(words, symbols) and max(map(len, words)) > 1:
        if known == len(words):
            raise _either(lines[0], "column")
        return "characters"
    if not known or 2 * known < len(words) - 1:
        return "characters" if all(len(symbol.removesuffix(".0")) == 1 for symbol in symbols) else "column"
    return "headed-column" if words[0] not in symbols and _is_heading(words[0], symbols) else "column"


def _single_words(lines: Sequence[SequenceLine]) -> str:
    """One word a line, and no model to go by."""
    first, *rest = words = [line.words[0] for line in lines]
    if not rest:
        return "headed-column" if _HEADINGS.fullmatch(first) else "characters"
    headed = _is_heading(first, rest) and not set(first) <= set("".join(rest))
    body, column = (rest, "headed-column") if headed else (words, "column")
    if all(len(word) == 1 for word in body):
        return _checked_column(lines[headed:], column)
    are_long = sum(map(len, body)) >= _LONG * len(body) and all(
        len(set(word)) < 0.8 * max(len(word), _LONG) for word in body
    )
    if are_long and not headed and not all(map(_DECIMAL.fullmatch, body)) and 2 * len(set(body)) > len(body):
        return "characters"
    if len(set(body)) == len(body) or not all(map(_is_clearly_a_word, set(body))):
        raise _either(lines[0], column)
    if not headed and first not in rest and first.isalpha():
        hint = "say `--format headed-column` or `--format column`"
        raise CrnError(f"`{first}` occurs only here, so it could be a header", lines[0].span, hint)
    return _checked_column(lines[headed:], column)


def _checked_column(body: Sequence[SequenceLine], layout: str) -> str:
    _refuse_strays(body, Counter(line.words[0] for line in body), layout)
    return layout


def _refuse_strays(lines: Sequence[SequenceLine], counts: Counter[str], layout: str) -> None:
    """Without a model, nothing else would keep a title, a header or a row of units from being read as symbols."""
    usual = {_outline(word) for word, count in counts.items() if count > 1}
    for place, line in enumerate(lines if usual and len(lines) > 1 else ()):
        is_odd = (place == 0 and layout == "rows") or not usual & set(map(_outline, line.words))
        if is_odd and all(counts[word] == 1 for word in line.words):
            hint = f"remove it or mark it with `#`; if it is data, say `--format {layout}`"
            raise CrnError("no word of this line occurs again, so it looks like a header or a note", line.span, hint)


def _refuse_pasted(lines: Sequence[SequenceLine]) -> None:
    """What Python prints or pandas saves holds brackets or row numbers, which would pass for symbols."""
    first, *rest = lines
    opening, closing = first.words[0], lines[-1].words[-1]
    if opening.count("[") > opening.count("]") and closing.count("]") > closing.count("["):
        hint = "remove the brackets and any single quotes, and put each sequence on a line; or say `--format rows`"
        if any(len(line.words) > 1 for line in lines):
            raise CrnError("this looks like a printed list, whose brackets are not symbols", first.span, hint)
    if first.mark == "," and len(rest) > 1 and all(line.words[0] == str(n) for n, line in enumerate(rest)):
        hint = "save it without them, in pandas with `index=False`"
        raise CrnError("the first column holds the numbers of the rows", rest[0].span, hint)


def _refuse_tables(lines: Sequence[SequenceLine], counts: Counter[str]) -> None:
    _refuse_strays(lines, counts, "rows")
    starts = {line.words[0] for line in lines}
    are_names = not starts & {word for line in lines for word in line.words[1:]}
    if len(starts) == len(lines) > 1 and (are_names or len(starts) > max(8, len(counts) // 2)):
        message = "every line starts with a word of its own, so the first column looks like names or numbers of rows"
        raise CrnError(message, lines[0].span, "remove that column; if it is data, say `--format rows`")
    if len(counts) == counts.total() and min(map(len, counts)) >= 5:
        raise _either(lines[0], "rows")


def _either(line: SequenceLine, layout: str) -> CrnError:
    message = "each word could be one symbol, or a sequence of characters"
    return CrnError(message, line.span, f"say `--format {layout}` or `--format characters`")


def _outline(word: str) -> str:
    """What a word looks like: `v1` and `v12` are alike, and `symbol` is unlike both, and unlike `a`."""
    letters = re.sub("[a-z]", "a", re.sub("[A-Z]", "A", word))
    return re.sub(r"[-+]?[0-9][0-9.]*", "0", re.sub(r"(.)\1+", r"\1\1", letters))


def _is_heading(word: str, symbols: Iterable[str]) -> bool:
    """A word that looks like the symbols is more likely a rare or a mistyped one."""
    symbols = set(symbols)
    return word not in symbols and bool(_HEADINGS.fullmatch(word) or _outline(word) not in map(_outline, symbols))


def _are_spelt(words: Iterable[str], symbols: Collection[str]) -> bool:
    """Whether the words are made of one-character symbols, in either case."""
    return all(one in symbols or one.swapcase() in symbols for one in set("".join(words)))


def _is_clearly_a_word(word: str) -> bool:
    """Such as `v1` or `rainy`, and unlike `01` or `ACGT`."""
    return bool(re.fullmatch(r"[^\W\d]+_?[0-9]+|[0-9]\.0+", word) or (word[1:].islower() and set(word) - set("acgtun")))
