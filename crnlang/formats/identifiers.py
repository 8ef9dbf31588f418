"""Plain ASCII identifiers for formats that allow no others."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from crnlang.ir import Column, Kind, Network
from crnlang.ir.algebra import objects

# Simulators use these for their own time column.
SBML_RESERVED = ("time", "Time", "TIME")

_VALID = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_VALID_IN_SBML = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_PUNCTUATION = str.maketrans({"[": "_", ",": "_", "]": "", "'": "_prime", "-": "m"})


class Identifiers:
    """Gives every slot its own identifier: its name if that is one already, and otherwise `alpha_3_H1` or the like."""

    def __init__(self, network: Network, reserved: Iterable[str] = (), may_start_with_underscore: bool = False) -> None:
        self._taken = set(reserved)
        self._tries: dict[str, int] = {}
        valid = _VALID_IN_SBML if may_start_with_underscore else _VALID
        own = set(filter(valid.fullmatch, network.families)) - self._taken
        own = {name for name in own if not network.families[name].index_set.shape}
        self._taken |= own
        self.tables: dict[Kind, Column] = {
            kind: objects([name if name in own else self.new(name) for name in network.names(kind)]) for kind in Kind
        }

    def new(self, name: str) -> str:
        """An identifier like this name that nothing else has."""
        stem = candidate = plain_identifier(name)
        while candidate in self._taken:
            self._tries[stem] = self._tries.get(stem, 1) + 1
            candidate = f"{stem}_{self._tries[stem]}"
        self._taken.add(candidate)
        return candidate

    def free_prefix(self, prefix: str) -> str:
        """A prefix that gives an unused identifier with any number after it."""
        while any(name.startswith(prefix) and name[len(prefix) :][:1].isdigit() for name in self._taken):
            prefix += "_"
        return prefix


def plain_identifier(name: str) -> str:
    """ASCII letters, digits and underscores that spell the name, as `theta_H1_H2` does `theta[H1,H2]`."""
    text = name.translate(_PUNCTUATION)
    if not _VALID.fullmatch(text):
        text = re.sub(r"[^A-Za-z0-9_]", lambda match: _spelt(match[0]), text)
    return text if text[:1].isalpha() else f"x{text}"


def _spelt(character: str) -> str:
    words = unicodedata.name(character, "").split()
    if words[:1] == ["GREEK"] and words[-1].isalpha():
        return words[-1].capitalize() if "CAPITAL" in words else words[-1].lower()
    base = unicodedata.normalize("NFKD", character)[0]
    return base if base.isascii() and base.isalnum() else "_"
