"""Text to syntax tree. After a syntax error, parsing resumes on the next line to find the others."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from lark import Lark, TextSlice, Token, UnexpectedInput
from lark.lark import PostLex

from crnlang.diagnostics import MAX_ERRORS, CrnError, Diagnostic, Source
from crnlang.files import bundled
from crnlang.syntax import tree
from crnlang.syntax.builder import Builder
from crnlang.syntax.mistakes import explain, offset_of

OPERAND_ENDS = frozenset({"NAME", "NUMBER", "STRING", "CLOSE", "RPAR", "UNBRACE"})
# A brace after one of these ends a header such as `for n in 1..N`. Any other brace opens a set.
BEFORE_BLOCK = OPERAND_ENDS | {"_ELSE"}
CLOSERS = frozenset({"CLOSE", "RPAR", "UNBRACE"})


class _JoinLines(PostLex):
    """Drops the newlines inside brackets and sets, and after a comma."""

    always_accept = ("_NEWLINE",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        depth, previous = 0, ""
        for token in stream:
            kind = token.type
            if kind == "_NEWLINE":
                if depth or previous == "COMMA":
                    continue
            elif kind in ("INDEX", "OPEN", "LPAR") or (kind == "BRACE" and previous not in BEFORE_BLOCK):
                depth += 1
            elif depth and kind in CLOSERS:
                depth -= 1
            previous = kind
            yield token


@cache
def _parser() -> Lark:
    grammar = bundled("grammar", "crn.lark").read_text(encoding="utf-8")
    # Building the tables would be half of a small command. lark keeps them if it can, and knows a stale copy.
    tables = Path(__file__).with_name("__pycache__") / "tables.lark"
    with suppress(OSError):
        tables.parent.mkdir(exist_ok=True)
    options = {"transformer": Builder(), "postlex": _JoinLines(), "cache": str(tables)}
    return Lark(grammar, parser="lalr", start=["program", "value"], **options)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Trees have no cycles, and searching a large one for them again and again doubles the time to build it."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def parse(source: Source) -> list[tree.Statement]:
    """The statements of a file. A `CrnError` holds all its syntax errors, up to a limit."""
    errors: list[Diagnostic] = []
    start = 0
    while start <= len(source.text) and len(errors) < MAX_ERRORS:
        try:
            with collector_paused():
                statements: object = _parser().parse(TextSlice(source.text, start, len(source.text)), start="program")
        except UnexpectedInput as error:
            diagnostic, resume = explain(source, error, start)
            # A block's opening line may have been skipped, which leaves its brace unmatched.
            offset = offset_of(source, error)
            if not errors or source.text[offset : offset + 1] not in ("}", ""):
                errors.append(diagnostic)
            start = resume
            continue
        if errors:
            break
        assert isinstance(statements, list)
        return statements
    raise CrnError.of(errors)


def parse_alone(text: str) -> list[tree.Statement] | None:
    """The statements of a text, or None if it has a syntax error."""
    try:
        statements: object = _parser().parse(text, start="program")
    except UnexpectedInput:
        return None
    assert isinstance(statements, list)
    return statements


def tokens(source: Source) -> list[Token]:
    """The tokens of a file without syntax errors. Line breaks and comments lie between them."""
    try:
        with collector_paused():
            parser = _parser().parse_interactive(source.text, start="program")
            found = parser.exhaust_lexer()
            parser.feed_eof()
    except UnexpectedInput:
        parse(source)  # for its messages
        raise
    return [token for token in found if token.type != "_NEWLINE"]


def parse_value(source: Source) -> tree.Expression:
    """One expression, such as the text after `--set NAME=`."""
    try:
        value: object = _parser().parse(source.text.strip("\n"), start="value")
    except UnexpectedInput as error:
        raise CrnError.of([explain(source, error, 0)[0]]) from None
    assert isinstance(value, tree.Expression)
    return value
