"""Hints for syntax errors in events."""

from __future__ import annotations

import re

SEVERAL_TIMES = "for several times write `at 0 every 12`, or `for t in {1, 5, 9} { at t { ... } }`"

_SHAPE = "an event reads `at 50 { k = 2 }`, `at 0 every 12 until 96 { ... }` or `when A < 1 { ... }`"
_HEAD = re.compile(r"\s*([^:]*:\s*)?(?P<word>at|when)(\s+[\w.`(]|\(|\s+-(?!>))")
_ASSIGNMENT = re.compile(r"\s*(?P<target>([^\W\d][\w']*|`[^`]+`)(\[[^]]*\])?)\s*(?P<operator>[+:]|=.*)?$")
_OTHER_WORDS = ("at", "when", "every", "until", "after", "event", "whenever", "while", "on", "At", "When")


def event_hint(word: str, before: str, following: str, expected: set[str]) -> str | None:
    """`word` is the unexpected one, with its line's text `before` it, and one character `following`."""
    statement = re.split(r"[;{}]", before)[-1]
    if head := _HEAD.match(statement):
        return _in_head(word, head["word"], expected)
    if (assignment := _ASSIGNMENT.match(statement)) and (hint := _in_assignment(assignment, word, following)):
        return hint
    if word == "else" and before.rstrip().endswith("}"):
        return "only `if` takes an `else`; after `when`, write a second event for the opposite condition"
    if "ARROW" in expected and statement.strip() in _OTHER_WORDS and (word[:1].isalnum() or word in ("{", "[", "(")):
        return SEVERAL_TIMES if word == "[" else _SHAPE
    return None


def _in_head(word: str, keyword: str, expected: set[str]) -> str | None:
    if expected in ({"NAME"}, {"EQUAL"}):
        return "options have names: `[delay = 2, priority = 1]`"
    if "BRACE" not in expected or "NUMBER" in expected:
        return None
    if word == "=" and keyword == "at":
        return "the time stands alone: `at 50 { ... }`"
    if word == "," and keyword == "at":
        return SEVERAL_TIMES
    if word in ("when", "at"):
        return "an event has one trigger; join them, as in `when time >= 50 and A > 1`"
    if word in ("every", "until"):
        return "a repetition reads `at 0 every 12 until 96`, in that order and before any options"
    if word in ("delay", "after", "priority"):
        return "options go in square brackets: `[delay = 2, priority = 1]`"
    if word[:1].isalpha() or not word:
        return "what the event sets goes in braces, `{ k = 2 }`; a value carries no unit"
    return None


def _in_assignment(assignment: re.Match[str], word: str, following: str) -> str | None:
    target, operator = assignment["target"], assignment["operator"] or ""
    if operator.startswith("=") and operator + word != "==":
        hint = "separate assignments with `;` or a new line; a number has a decimal point and no commas"
        return hint if word == "," else None
    spelt = operator + word + following
    if spelt[:2] in ("+=", "-=", "*=", "/=", "++", "--") and spelt[:3] != "-->":
        return f"write it out: `{target} = {target} {spelt[0]} ...`"
    return f"an event sets a value with `=`: `{target} = ...`" if spelt[:2] in (":=", "==") else None
