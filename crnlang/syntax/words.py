"""The reserved words, and how to spell any name or label so that the parser reads it back."""

from __future__ import annotations

import re

KEYWORDS = frozenset(
    ("param", "set", "species", "constant", "let", "subnetwork", "for", "in", "if", "else", "by", "and", "or", "not")
)
# Special only where they start a statement or follow a `use`, and so free as names.
SOFT_KEYWORDS = frozenset(("compartment", "variable", "function", "alias", "units", "use", "with", "module", "reverse"))
# Special only in the head of an event, where each stands before an expression.
EVENT_WORDS = frozenset(("at", "every", "until", "when"))

NAME = r"[^\W\d][\w']*"
_NAME = re.compile(NAME)


def is_plain(text: str) -> bool:
    """Whether it is a name that needs no backticks."""
    return _NAME.fullmatch(text) is not None and text not in KEYWORDS


def spell_name(name: str) -> str:
    """The name, in backticks if it needs them."""
    return name if is_plain(name) else f"`{name}`"


def quote(text: str) -> str:
    """The text as a string of the language."""
    return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("\n", "\\n") + '"'
