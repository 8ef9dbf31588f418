"""Running text, in which spaces and punctuation are symbols like any other character."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from crnlang.diagnostics import CrnError, Source, Span
from crnlang.hmm.model import Symbol
from crnlang.hmm.observations import listed

SEPARATORS = frozenset(' ,;"')

_LINE = re.compile(r"^.*\S.*", re.MULTILINE)
_COMMENT = re.compile(r"(?<!\S)#(?!\S)|^[ \t]*#")
_ANY_COMMENT = re.compile(r"(?:^|[ \t]+)#")


def is_text_alphabet(symbols: Collection[Symbol]) -> bool:
    """Whether the symbols are characters, of which some would otherwise separate symbols."""
    return all(len(str(symbol)) == 1 for symbol in symbols) and not SEPARATORS.isdisjoint(symbols)


def read_text(source: Source, symbols: Sequence[Symbol] | None) -> list[list[str]]:
    """A sequence for each line that is not blank or a comment."""
    lines = [Span(source, *match.span()) for match in _LINE.finditer(source.text)]
    if symbols is None:
        lines = _without_clear_comments(lines)
    elif "#" not in symbols:
        lines = [cut for line in lines if (cut := _before_comment(line)).end > cut.start]
    if not lines:
        raise CrnError("the file holds no sequence", source.path)
    texts = [*map(_text, lines)]
    # Spaces that occur only at the ends of lines are padding.
    if " " not in (symbols or "".join(text.strip() for text in texts)):
        texts = [text.strip() for text in texts]
    present = set("".join(texts))
    known = {one: one for one in present if one.isprintable()} if symbols is None else spellings(symbols)
    for line, text in zip(lines, texts) if present - known.keys() else ():
        if fault := next((one for one in text if one not in known), None):
            start = line.start + _text(line).index(fault)
            place = Span(source, start, start + 1)
            if symbols and fault.isprintable():
                raise CrnError(f"unknown symbol `{fault}` at position {text.index(fault) + 1}", place, listed(symbols))
            raise CrnError(f"a symbol cannot hold the character U+{ord(fault):04X}", place)
    return [[known[one] for one in text] for text in texts]


def spellings(symbols: Collection[Symbol]) -> dict[str, str]:
    """The symbol that each character stands for. Case matters only where the symbols have both."""
    texts = [*map(str, symbols)]
    return {text.swapcase(): text for text in texts} | {text: text for text in texts}


def _text(line: Span) -> str:
    return line.source.text[line.start : line.end]


def _before_comment(line: Span) -> Span:
    comment = _ANY_COMMENT.search(_text(line))
    return line._replace(end=line.start + comment.start()) if comment else line


def _without_clear_comments(lines: list[Span]) -> list[Span]:
    """Lines that start with `#` are comments if no other line has one. `#` is a symbol if it starts no comment."""
    kept = [line for line in lines if not _text(line).lstrip().startswith("#")]
    if any("#" in _text(line) for line in kept):
        for line in lines:
            if mark := _COMMENT.search(_text(line)):
                place = Span(line.source, line.start + mark.end() - 1, line.start + mark.end())
                hint = "list the symbols, with or without `#`, in --symbols or a model"
                raise CrnError("this `#` could be a symbol, or the start of a comment", place, hint)
    return kept
