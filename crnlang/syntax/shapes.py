"""Parses many short texts of a few shapes. Texts have one shape if they differ only in their names and numbers.

lark parses each shape, and the tree of any other text of that shape is a copy with its own words.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from itertools import accumulate
from typing import Any

from crnlang.syntax import tree
from crnlang.syntax.parser import parse_alone
from crnlang.syntax.words import EVENT_WORDS, KEYWORDS, NAME, SOFT_KEYWORDS

_WORD = re.compile(r"""([\w.']+(?:(?<=[0-9][eE])[-+][0-9]+)?|`[^`]+`|"(?:[^"\\]|\\.)*"|#.*)""")
_DECIMAL = r"[0-9]+(?:\.[0-9]+)?"
_KIND = re.compile(rf"(?P<name>{NAME})|(?P<quoted>`.+)|(?P<count>{_DECIMAL})|(?P<number>{_DECIMAL}[eE][-+]?[0-9]+)")
# The grammar treats these in a way of their own somewhere, so they belong to the shape.
_SPECIAL = KEYWORDS | SOFT_KEYWORDS | EVENT_WORDS | {"sum", "as", "amount", "d", "dt", "i", "c", "initial", "0"}
_WORD_AS = {"name": "{}", "quoted": "{}[1:-1]", "count": "float({})", "number": "float({})"}
_MOST_PARTS = 200  # a longer text is unlikely to have a twin

_Copier = Callable[[list[str], list[int]], list[tree.Statement] | None]


class _Kinds(dict[str, object]):
    """What stands for each word in a shape: the word itself, or else its kind in a tuple."""

    def __missing__(self, word: str) -> object:
        if word[0] == "#":
            return "#"
        match = None if word in _SPECIAL else _KIND.fullmatch(word)
        kind = self[word] = (match.lastgroup,) if match else word
        return kind


class Shapes:
    def __init__(self) -> None:
        self._kinds = _Kinds()
        self._seen: set[tuple[object, ...]] = set()
        self._copiers: dict[tuple[object, ...], _Copier] = {}

    def parse(self, text: str, offset: int) -> list[tree.Statement] | None:
        """The statements in a line that starts at this offset, or None if it is not whole statements by itself."""
        parts = _WORD.split(text)
        key: list[Any] = parts.copy()
        key[1::2] = map(self._kinds.__getitem__, parts[1::2])
        shape = tuple(key)
        if copier := self._copiers.get(shape):
            return copier(parts, list(accumulate(map(len, parts), initial=offset)))
        statements = parse_alone(text)
        if shape in self._seen and len(parts) <= _MOST_PARTS and (copier := _copier(statements, parts, shape)):
            self._copiers[shape] = copier
        self._seen.add(shape)
        for node in {id(node): node for node in tree.walk(statements)}.values():
            node.start += offset
            node.end += offset
        return statements


def _copier(statements: list[tree.Statement] | None, parts: list[str], shape: tuple[object, ...]) -> _Copier | None:
    """A function from the parts of a text, and the offsets between them, to its tree.

    It is compiled, which makes it three times as quick as a walk. No text of the user's goes into its code.
    None if some name or number is not a node of its own, as in `stage[1].X`.
    """
    cuts = list(accumulate(map(len, parts), initial=0))
    kinds = {place: kind[0] for place, kind in enumerate(shape) if isinstance(kind, tuple)}
    unused, constants = set(kinds), list[object]()

    def offset(value: int) -> str:
        place = bisect_right(cuts, value) - 1
        return f"cuts[{place}] + {value - cuts[place]}"

    def code(value: Any) -> str:
        if isinstance(value, list | tuple):
            items = "".join(f"{code(item)}, " for item in value)
            return f"[{items}]" if isinstance(value, list) else f"({items})"
        if not is_dataclass(value):
            constants.append(value)
            return f"constants[{len(constants) - 1}]"
        own = [code(getattr(value, field.name)) for field in fields(value)]
        if isinstance(value, tree.Node):
            own[:2] = offset(value.start), offset(value.end)
        if isinstance(value, tree.Name | tree.Number) and (place := bisect_right(cuts, value.start) - 1) in kinds:
            word = parts[place]
            if value.text == word.strip("`") if isinstance(value, tree.Name) else value.end - value.start == len(word):
                own[2] = _WORD_AS[kinds[place]].format(f"parts[{place}]")
                unused.discard(place)
        return f"{type(value).__name__}({', '.join(own)})"

    body = code(statements)
    if statements and unused:
        return None
    copier: _Copier = eval(f"lambda parts, cuts: {body}", {**vars(tree), "constants": constants})
    return copier
