"""Hints for syntax errors in modules, their instances and lists of species."""

from __future__ import annotations

import re

from crnlang.syntax.words import NAME

_DEFINITION = "a module reads `module add(x, y, out) { ... }`, with the `{` on that line"
_HEAD = re.compile(r"\s*module(\s|$)")
_OTHER_WORDS = ("def", "macro", "template", "model", "component", "Module")
_CALL = re.compile(rf"\s*(?P<module>{NAME})\s*\([^()]*(?P<closed>\)\s*)?$")
_IN_ARGUMENTS = re.compile(rf"\s*({NAME}(\[[^]]*\])?\s*:\s*)?(?!(sum|at|when|if)\b){NAME}\(")
_NAMED = re.compile(rf"\s*(?P<name>{NAME})(\[[^]]*\])?\s*:\s*(?P<module>{NAME})\s*(?P<arguments>\(.*\))?\s*$")


def module_hint(word: str, before: str, following: str, expected: set[str]) -> str | None:
    """The arguments are those of `event_hint`."""
    statement = re.split(r"[;{}]", before)[-1]
    if _HEAD.match(statement):
        if "RPAR" in expected and "TIMES" not in expected:
            return "arguments are bare names with commas between them, also for families; a default reads `k = 1`"
        return None if "TIMES" in expected or "NUMBER" in expected else _DEFINITION
    if statement.strip() in _OTHER_WORDS and word[:1].isalpha():
        return _DEFINITION
    if statement.strip() == "return":
        return "a module returns nothing; give it an argument for its result, as in `module add(x, y, out)`"
    if (call := _CALL.match(statement)) and call["closed"]:
        name = call["module"]
        if word == "=":
            return f"a start value reads `{name} @initial 10`, and a function `function {name}(x) = ...`"
        if word in ("{", ":"):
            return f"to define a module, start with the word: `module {name}(...) {{ ... }}`"
        if word == "as":
            return f"an instance's name stands first: `name: {name}(...)`"
    if "RPAR" in expected and word[:1].isalpha() and _IN_ARGUMENTS.match(statement):
        return "separate arguments with commas, and multiply with `*`; a species is given without a count"
    if (named := _NAMED.match(statement)) and word in ("\n", "", ";", "}") and not named["arguments"]:
        return f"an instance has brackets, also when it has no arguments: `{named['name']}: {named['module']}()`"
    if (call or named) and "_NEWLINE" in expected and "ARROW" not in expected and word in ("[", "->", "<=>"):
        return "all that an instance is given goes in its round brackets: `total: add(a, b, c, k = 2)`"
    if word == "for" and "ARROW" not in expected and "_NEWLINE" in expected and "TIMES" not in expected:
        if "->" in statement or "<=>" in statement:
            return "a loop reads `for i in 1..N { ... }`, and a list of species `sum(X[i] for i in 1..N)`"
        return "a loop stands around it: `for i in 1..N { stage[i]: ... }`" if call or named else None
    if word == "(" and (found := re.search(r"\b(sum|prod)\s*$", statement)):
        count = "a count goes inside: `sum(2 X[i] for i in 1..N)`"
        return count if found[1] == "sum" else "species are listed with `sum(...)`, and mass action multiplies them"
    return None
