"""Lays a file out. Tokens, comments and line breaks are kept; only the space around them changes."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from lark import Token

from crnlang.diagnostics import Source
from crnlang.syntax.parser import BEFORE_BLOCK, CLOSERS, OPERAND_ENDS, tokens

INDENT = 2
_COMMENT_GAP = 2
_WIDEST_ALIGNED = 72  # a longer line does not push its neighbours' comments out

# Besides the grammar's kinds of token, the layout tells SIGN, CALL, BLOCK and UNBLOCK apart.
_OPENERS = {"INDEX", "OPEN", "LPAR", "CALL", "BRACE"}
_NO_SPACE_AFTER = {*_OPENERS, "SIGN", "POWER", "_DOT"}
_NO_SPACE_BEFORE = {*CLOSERS, "INDEX", "CALL", "COMMA", "COLON", "SEMICOLON", "POWER", "_DOT"}
_EXPONENT = re.compile(r"[eE][0-9]")


def format_source(source: Source) -> str:
    """The formatted text. A syntax error is raised as it is by the parser."""
    layout, end = _Layout(), 0
    for token in tokens(source):
        layout.skip(source.text[end : token.start_pos])
        layout.add(token)
        end = token.end_pos or end
    layout.skip(source.text[end:])
    return _render(layout.lines)


@dataclass(slots=True)
class _Line:
    indent: int
    code: str = ""
    comment: str = ""
    written_width: int = 0  # of what stood before the comment in the source
    opens_block: bool = False

    @property
    def width(self) -> int:
        return self.indent + len(self.code)


class _Bracket(NamedTuple):
    line: _Line
    column: int  # just after the bracket


class _Layout:
    def __init__(self) -> None:
        self.lines = [_Line(0)]
        self.blocks = 0
        self.brackets: list[_Bracket] = []
        self.list_column = 0  # where a statement continues after a comma at the end of a line
        self.kind, self.text = "SEMICOLON", ""  # of the previous token

    def skip(self, gap: str) -> None:
        """Takes in the space, comments and line breaks between two tokens."""
        for place, part in enumerate(gap.split("\n")):
            if place:
                self._break_line()
            space, mark, comment = part.partition("#")
            self.lines[-1].written_width += len(space)
            self.lines[-1].comment = (mark + comment).rstrip()

    def add(self, token: Token) -> None:
        line, kind = self.lines[-1], self._kind_of(token)
        text = {"MODE": "", "AS_AMOUNT": " "}[kind].join(token.split()) if kind in ("MODE", "AS_AMOUNT") else token
        self.blocks += (kind == "BLOCK") - (kind == "UNBLOCK")
        opener = self.brackets.pop() if kind in CLOSERS else None
        if line.code:
            line.code += " " if self._wants_space(kind, text) else ""
        elif opener or kind == "UNBLOCK":
            line.indent = opener.line.indent if opener else INDENT * self.blocks
        line.code += text
        line.written_width += len(token)
        line.opens_block = kind == "BLOCK"
        if kind in _OPENERS:
            self.brackets.append(_Bracket(line, line.width))
        if self.kind in ("SEMICOLON", "BLOCK"):
            self.list_column = line.width + 1
        self.kind, self.text = kind, text

    def _kind_of(self, token: Token) -> str:
        match token.type:
            case "PLUS" | "MINUS" if self.kind not in OPERAND_ENDS:
                return "SIGN"
            case "LPAR" if self.kind in ("NAME", "SUM"):
                return "CALL"
            case "BRACE" if not self.brackets and self.kind in BEFORE_BLOCK:
                return "BLOCK"
            case "UNBRACE" if not self.brackets:
                return "UNBLOCK"
        return token.type

    def _wants_space(self, kind: str, text: str) -> bool:
        if "DOTS" in (self.kind, kind):
            return self.text.endswith(".") and text.startswith(".")  # `1. .. 2` is not `1...2`
        if self.kind == "COUNT":
            return "." in self.text or bool(_EXPONENT.match(text))  # `2E1` would look like twenty
        if (self.kind, kind) == ("BLOCK", "UNBLOCK"):
            return False
        return self.kind not in _NO_SPACE_AFTER and kind not in _NO_SPACE_BEFORE

    def _break_line(self) -> None:
        if self.brackets:
            line, column = self.brackets[-1]
            indent = column if column < line.width else line.indent + INDENT
        elif self.kind == "COMMA":
            indent = self.list_column
        else:
            indent, self.kind = INDENT * self.blocks, "SEMICOLON"
        self.lines.append(_Line(indent))


def _render(lines: list[_Line]) -> str:
    """Paragraphs stand one blank line apart, but none starts or ends a block."""
    paragraphs: list[list[_Line]] = []
    for filled, group in groupby(lines, lambda line: bool(line.code or line.comment)):
        if filled:
            run = list(group)
            if paragraphs and (paragraphs[-1][-1].opens_block or run[0].code.startswith("}")):
                paragraphs[-1] += run
            else:
                paragraphs.append(run)
    return "\n".join("".join(f"{text}\n" for text in _with_comments(paragraph)) for paragraph in paragraphs)


def _with_comments(paragraph: list[_Line]) -> list[str]:
    """A paragraph's comments line up. One that stood alone right under another stays under it."""
    widths = [line.width for line in paragraph if line.code and line.comment and line.width <= _WIDEST_ALIGNED]
    aligned = max(widths, default=0)
    texts, column, written = [], 0, None
    for line in paragraph:
        if line.code:
            column, written = max(aligned, line.width) + _COMMENT_GAP, line.written_width if line.comment else None
        elif line.written_width != written:
            column, written = line.indent, None
        code = " " * line.indent + line.code if line.code else ""
        texts.append(code.ljust(column) + line.comment if line.comment else code)
    return texts
