"""Small pieces of XML."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from crnlang.ir.family import show_number

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
SBML_NAMESPACE = "http://www.sbml.org/sbml/level3/version2/core"

_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;", "\t": "&#9;", "\r": "&#13;"}
_SPECIAL = re.compile('[&<>"\x00-\x1f\ud800-\udfff\ufffe\uffff]')


def escape(text: str) -> str:
    """Text for an attribute or an element, with a mark for each character that XML cannot hold."""
    return _SPECIAL.sub(lambda match: _ESCAPES.get(match[0], "\ufffd"), text)


def listed(kind: str, elements: Iterable[str], newline: str = "\n") -> Iterator[str]:
    """A `listOf` element, or nothing where it would be empty."""
    rest = iter(elements)
    if (first := next(rest, None)) is not None:
        yield from chain([f"<listOf{kind}>{newline}", first], rest, [f"</listOf{kind}>{newline}"])


def inline_list(kind: str, elements: Iterable[str]) -> str:
    """As `listed`, on one line."""
    return "".join(listed(kind, elements, ""))


def real(value: float) -> str:
    """A number as XML Schema spells it."""
    return show_number(value).replace("inf", "INF").replace("nan", "NaN")


def truth(value: bool) -> str:
    """A boolean as XML Schema spells it."""
    return "true" if value else "false"
