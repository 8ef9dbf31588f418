"""Turns the parser's complaints into messages about the mistakes that people make."""

from __future__ import annotations

import re

from lark import UnexpectedInput, UnexpectedToken

from crnlang.diagnostics import Diagnostic, Source, Span, suggest
from crnlang.syntax.words import KEYWORDS

_WORD = re.compile(r"[^\W\d][\w']*|[0-9.]+|->|<=>|.", re.DOTALL)
_BRACKET = re.compile(r'#.*|"(?:[^"\\\n]|\\.)*"|`[^`\n]*`|([][(){}])')
_ARROW = re.compile(r"<-+>|<==+>|⇌|↔|⇄|--+>|=>|→|<-")
_TOUCHING_RATE = re.compile(r"([^\W\d][\w']*)\[(?=[ \t]*\w+[ \t]*$)")
_STATEMENT_WORDS = ("param", "set", "species", "constant", "let", "subnetwork", "for", "compartment", "function")
_EXPECTED = {
    "ARROW": "an arrow (`->` or `<=>`)",
    "NUMBER": "a value",
    "NAME": "a name",
    "EQUAL": "`=`",
    "BRACE": "`{`",
    "CLOSE": "`]`",
    "RPAR": "`)`",
    "_ELSE": "`else`",
    "_NEWLINE": "the end of the line",
}


def offset_of(source: Source, error: UnexpectedInput) -> int:
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        return len(source.text)
    return error.pos_in_stream or 0


def explain(source: Source, error: UnexpectedInput, start: int) -> tuple[Diagnostic, int]:
    """The message for a syntax error in the text from `start` on, and the offset at which to resume."""
    text, offset = source.text, offset_of(source, error)
    line_start = text.rfind("\n", 0, offset) + 1
    opener, closer = _enclosing_bracket(text, start, offset)
    if opener is not None and closer is None and (opener < line_start or offset == len(text)):
        diagnostic = Diagnostic(f"this `{text[opener]}` is never closed", Span(source, opener, opener + 1))
        return diagnostic, source.line_end(opener) + 1
    resume = closer if opener is not None and closer and text[opener] != "{" else offset
    return _describe(source, error, offset, text[line_start:offset]), source.line_end(resume) + 1


def _enclosing_bracket(text: str, start: int, offset: int) -> tuple[int | None, int | None]:
    """The offsets of the innermost bracket that is open at `offset`, and of its partner."""
    stack: list[int] = []
    opener = None
    for match in _BRACKET.finditer(text, start):
        if opener is None and match.start() >= offset:
            if not stack:
                break
            opener = stack[-1]
        if match[1] in ("(", "[", "{"):
            stack.append(match.start())
        elif match[1] and stack:
            closed = stack.pop()
            if closed == opener:
                return opener, match.start() if text[closed] + match[1] in ("()", "[]", "{}") else None
    return (opener if opener is not None else stack[-1] if stack else None), None


def _describe(source: Source, error: UnexpectedInput, offset: int, before: str) -> Diagnostic:
    text = source.text
    word = match[0] if (match := _WORD.match(text, offset)) else ""
    place = Span(source, offset, offset + len(word))
    expected = error.interactive_parser.accepts()
    statement = re.split(r"[;{]", before)[-1].split()

    for arrow in _ARROW.finditer(text, max(0, offset - 3), offset + 4):
        if arrow.start() <= offset < arrow.end():
            right = "<=>" if arrow[0][-1] in "⇌↔⇄" or (arrow[0][0] == "<" and arrow[0] != "<-") else "->"
            return Diagnostic(f"`{arrow[0]}` is not an arrow", Span(source, *arrow.span()), f"write `{right}`")
    if word in KEYWORDS and "NAME" in expected and re.match(r"[ \t]*([-+=@\[,;)\]\n]|<=>|$)", text[place.end :][:80]):
        return _reserved(word, place)
    if statement and statement[-1] in KEYWORDS and word in ("->", "<=>", "+", "@", "[", "\n", ""):
        start = offset - len(before) + before.rindex(statement[-1])
        if word not in ("\n", "") or statement[-1] == "by":
            return _reserved(statement[-1], Span(source, start, start + len(statement[-1])))
    if word == "=" and (touching := _TOUCHING_RATE.search(before)) and re.search("->|<=>", before):
        name, bracket = touching[1], offset - len(before) + touching.end() - 1
        return Diagnostic(
            f"a `[` that touches `{name}` indexes it, but this looks like a rate",
            Span(source, bracket, bracket + 1),
            f"for a rate write `{name} [...]` with a space; for an index declare a family, `species {name}[1..N]`",
        )

    found = {"": "the end of the text", "\n": "the end of the line"}.get(word) or _shown(word)
    wanted = [phrase for kind, phrase in _EXPECTED.items() if kind in expected]
    if "NUMBER" in expected:
        wanted = ["a value"]
    message = f"expected {' or '.join(wanted[:3])}, found {found}" if wanted else f"unexpected {found}"
    return Diagnostic(message, place, _hint(word, statement, expected))


def _shown(word: str) -> str:
    return f"`{word}`" if word.isprintable() else f"the character U+{ord(word[0]):04X}"


def _reserved(word: str, place: Span) -> Diagnostic:
    return Diagnostic(
        f"`{word}` is a keyword and cannot be a name", place, f"rename it, or write it in backticks: `` `{word}` ``"
    )


def _hint(word: str, statement: list[str], expected: set[str]) -> str | None:
    in_reaction = any("->" in part or "<=>" in part for part in statement)
    is_name = word[:1].isalpha()
    if word == "@":
        return "a start value reads `A @initial 10` or `A @constant 1`"
    if word == "/" and not statement:
        return "a comment starts with `#`"
    if word == "=" and len(statement) == 1:
        return f"write `param {statement[0]} = ...` for a number, or `species {statement[0]} = ...` for a start value"
    if word == "=" and "DOTS" in expected:
        return "compare with `==`"
    if word == "*" and "NAME" in expected:
        return "a count stands directly before its species: `2A` or `2 A`"
    if word == "[" and not in_reaction:
        return "an index touches its name: `P[n]`"
    if word in (":", "\n") and "BRACE" in expected:
        return "the body goes in braces, and the `{` on this line"
    if word == "else":
        return "`else` stands on the line of the `}` before it"
    if is_name and len(statement) == 1 and (hint := suggest(statement[0], _STATEMENT_WORDS)):
        return hint
    if is_name and in_reaction and "_NEWLINE" in expected:
        return "join species with `+`, and separate reactions with `;` or a new line"
    if is_name and "TIMES" in expected:
        return "multiply with `*`"
    return None
