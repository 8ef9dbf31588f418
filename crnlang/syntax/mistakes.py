"""Turns the parser's complaints into messages about the mistakes that people make."""

from __future__ import annotations

import re

from lark import UnexpectedInput, UnexpectedToken

from crnlang.diagnostics import Diagnostic, Source, Span, suggest
from crnlang.syntax.event_mistakes import event_hint
from crnlang.syntax.module_mistakes import module_hint
from crnlang.syntax.words import KEYWORDS

_WORD = re.compile(r"[^\W\d][\w']*|[0-9.]+|->|<=>|.", re.DOTALL)
_BRACKET = re.compile(r'#.*|"(?:[^"\\\n]|\\.)*"|`[^`\n]*`|([][(){}])')
_ARROW = re.compile(r"<-+>|<==+>|⇌|↔|⇄|--+>|=>|→|<-")
_NUMBER_ON_ARROW = re.compile(r"(->|<=>)\([ \t]*([0-9.]+(?:[eE][+-]?[0-9]+)?)[ \t]*\)")
_BRACE_BELOW = re.compile(r"\s*\{")
_STATEMENT_WORDS = ("param", "set", "species", "constant", "let", "subnetwork", "for", "compartment", "function")
_ODD_NAME = "a name with other characters than letters, digits and `_` goes in backticks: `` `NF-kB` ``"
# What other languages and word processors write.
_FOREIGN = {
    "&": "write `and`",
    "|": "write `or`",
    "!": "write `not`, `!=` or `factorial(n)`",
    "×": "multiply with `*`",
    "·": "multiply with `*`",
    "−": "this is a typographic minus sign; write `-`",
    "–": "this is a dash; write `-`",
    "“": 'write plain quotes: `"`',
    "elif": "write `else if`",
    "where": "a condition follows `if`",
    "%": "a comment starts with `#`",
}
_EXPECTED = {
    "ARROW": "an arrow (`->` or `<=>`)",
    "NUMBER": "a value",
    "NAME": "a name",
    "AT": "`at`",
    "WHEN": "`when`",
    "EQUAL": "`=`",
    "BRACE": "`{`",
    "CLOSE": "`]`",
    "RPAR": "`)`",
    "_ELSE": "`else`",
    "_NEWLINE": "the end of the line",
}


def offset_of(source: Source, error: UnexpectedInput) -> int:
    """Where in the text the parser stopped."""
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
    if text[offset : offset + 1] == "\n" and (brace := _BRACE_BELOW.match(text, offset)):
        # The block is read on from its brace, which would otherwise be a second error.
        return _describe(source, error, offset, text[line_start:offset]), brace.end()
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
    expected = error.interactive_parser.accepts() - {"_DOT"}
    statement = _statement(before)

    for arrow in _ARROW.finditer(text, max(0, offset - 3), offset + 4):
        if arrow.start() <= offset < arrow.end():
            right = "<=>" if arrow[0][-1] in "⇌↔⇄" or (arrow[0][0] == "<" and arrow[0] != "<-") else "->"
            hint = f"write `{right}`" + (", with the reactants on its left" if arrow[0] == "<-" else "")
            return Diagnostic(f"`{arrow[0]}` is not an arrow", Span(source, *arrow.span()), hint)
    if number := _NUMBER_ON_ARROW.match(text, offset):
        hint = f"for a rate write `[k = {number[2]}]` after the products; for a count write `{number[1]} ({number[2]})`"
        message = "a number in brackets that touches the arrow could be a rate, as in crnsimul, or a count"
        return Diagnostic(message, Span(source, *number.span()), hint)
    if word in KEYWORDS and "NAME" in expected and re.match(r"[ \t]*([-+=@\[,;)\]\n]|<=>|$)", text[place.end :][:80]):
        return _reserved(word, place)
    if statement and statement[-1] in KEYWORDS and word in ("->", "<=>", "+", "@", "[", "\n", ""):
        start = offset - len(before) + before.rindex(statement[-1])
        if word not in ("\n", "") or statement[-1] == "by":
            return _reserved(statement[-1], Span(source, start, start + len(statement[-1])))

    found = {"": "the end of the text", "\n": "the end of the line"}.get(word) or _shown(word)
    wanted = [phrase for kind, phrase in _EXPECTED.items() if kind in expected]
    if "NUMBER" in expected:
        wanted = ["a value"]
    elif "AT" in expected and "PARAM" not in expected:
        wanted = ["a reaction, an event or an instance of a module"]
    elif "ARROW" in expected:
        wanted = [phrase for phrase in wanted if phrase != _EXPECTED["EQUAL"]]
    elif "PARAM" in expected:
        wanted = ["a reaction or a declaration"]
    message = f"expected {' or '.join(wanted[:3])}, found {found}" if wanted else f"unexpected {found}"
    following = text[place.end : place.end + 1]
    hints = (hint(word, before, following, expected) for hint in (module_hint, event_hint, _hint))
    return Diagnostic(message, place, next(filter(None, hints), None))


def _shown(word: str) -> str:
    return f"`{word}`" if word.isprintable() else f"the character U+{ord(word[0]):04X}"


def _reserved(word: str, place: Span) -> Diagnostic:
    hint = f"rename it, or write it in backticks: `` `{word}` ``" + "; as a keyword, a catalyst follows it" * (
        word == "by"
    )
    return Diagnostic(f"`{word}` is a keyword and cannot be a name", place, hint)


def _statement(before: str) -> list[str]:
    """The words of the statement so far."""
    return re.split(r"[;{}]", before)[-1].split()


def _hint(word: str, before: str, following: str, expected: set[str]) -> str | None:
    statement = _statement(before)
    if word in _FOREIGN:
        return _FOREIGN[word]
    if word == "@" and "_BY" not in expected:
        return "a start value reads `A @initial 10` or `A @constant 1`"
    if word == "/" and (not statement or following in ("/", "*")):
        return "a comment starts with `#`"
    if word in (":", "\n") and "BRACE" in expected and "NUMBER" not in expected:
        return "the body goes in braces, and the `{` on this line"
    if word == "," and not re.search("->|<=>", " ".join(statement)):
        return "a number has a decimal point and no commas; a set reads `{a, b}`, and an array `[1, 2]`"
    if word == "else":
        return "`else` stands on the line of the `}` before it"
    if word == "[" and before.endswith("]"):
        return "indices share one pair of brackets: `x[i, j]`"
    if word == "[" and not statement:
        return "a rate stands on the line of its reaction"
    if word == "[" and not re.search("->|<=>", " ".join(statement)):
        return "an index touches its name: `P[n]`"
    if word == "by" and before.rstrip().endswith("]") and "_NEWLINE" in expected:
        return "catalysts stand before the rate: `A -> B by C [k = 1]`"
    if word[:1].isalpha() and "EQUAL" in expected and "COMMA" in expected and "TIMES" not in expected:
        return "separate names with commas"
    if "TIMES" in expected or "NUMBER" in expected:
        return _in_expression(word, statement, expected)
    if "_BY" in expected:
        return _after_products(word)
    if "NAME" in expected and word in ("*", "+", "'"):
        return "a count stands directly before its species: `2A` or `2 A`" if word == "*" else _ODD_NAME
    return _at_start(word, before, statement) if "ARROW" in expected and statement else None


def _in_expression(word: str, statement: list[str], expected: set[str]) -> str | None:
    if "NUMBER" in expected:
        return 'a label takes double quotes: `"x"`' if word == "'" else None
    if word == "=" and "DOTS" in expected:
        return "a loop reads `for i in 1..N`" if statement[-2:-1] == ["for"] else "compare with `==`"
    if word == ":":
        return "a range reads `1..N`, and values are listed in the order of their indices: `[1, 2]`"
    if word[:1].isalpha() and word not in KEYWORDS:
        return "multiply with `*`; a value carries no unit"
    return None


def _after_products(word: str) -> str | None:
    if word in (",", "(", ":", "@", "{"):
        return "a rate goes in square brackets: `A -> B [k = 0.5]`"
    if word in ("->", "<=>"):
        return "write each step as a reaction of its own: `A -> B; B -> C`"
    if word[:1].isalpha():
        return "join species with `+`, and separate reactions with `;` or a new line"
    return _ODD_NAME if word in ("-", ".", "*") else None


def _at_start(word: str, before: str, statement: list[str]) -> str | None:
    """Whatever starts with a name and is no other statement is read as a reaction."""
    first, is_lone = statement[0], len(statement) == 1
    if is_lone and first in ("use", "import", "include"):
        return 'another file is brought in with `use "file.crn"`'
    if is_lone and word == "/" and first.startswith("d"):
        return "a rate rule reads `d/dt A = ...`"
    if is_lone and first in ("var", "float", "double", "int"):
        return "declare a number with `param`, a species with `species`, and a formula with `let`"
    if word in ("-", ".") and not before[-1].isspace():
        return _ODD_NAME
    if word == "*" or word[:1].isalpha():
        hint = suggest(first, _STATEMENT_WORDS) if is_lone and len(first) > 2 else None
        return hint or "join species with `+`; a count that is not a plain number takes parentheses: `(n) A`"
    return None
