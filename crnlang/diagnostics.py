"""Places in a user's file, the messages that point at them, and the limits that input is held to."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

MAX_FILE_BYTES = 1_000_000_000
MAX_REACTIONS = 250_000_000
MAX_MEMBERS = 50_000_000
MAX_TABLE = 100_000_000
MAX_NESTING = 100
MAX_INDICES = 30
MAX_EXPRESSION = 200_000
MAX_ERRORS = 20

_EXCERPT_WIDTH = 160
_MOST_INSTANCES = 4  # that a message lists


@dataclass(frozen=True, eq=False)
class Source:
    path: str
    text: str

    def extent(self, start: int, end: int) -> tuple[int, int]:
        """The part of the text that a span's offsets stand for. They differ for the listing of an imported model."""
        return start, end

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column at which a span starts, both counted from 1."""
        offset, _ = self.extent(offset, offset)
        return self.text.count("\n", 0, offset) + 1, offset - self.text.rfind("\n", 0, offset)

    def line_end(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end


class Span(NamedTuple):
    source: Source
    start: int
    end: int
    within: Within | None = None  # for a place in a module

    @property
    def where(self) -> str:
        return ":".join(map(str, (self.source.path, *self.source.position(self.start))))

    @property
    def rest_of_line(self) -> str:
        """The text from the start of the span to the end of that line."""
        start, _ = self.source.extent(self.start, self.end)
        return self.source.text[start : self.source.line_end(start)]

    def instances(self) -> list[Within]:
        """Those that the place is in, innermost first."""
        return [self.within, *self.within.span.instances()] if self.within else []

    def excerpt(self) -> str:
        """The line, cut to a readable width, with carets under the span."""
        text, (start, end) = self.source.text, self.source.extent(self.start, self.end)
        first = max(text.rfind("\n", 0, start) + 1, start - _EXCERPT_WIDTH // 2)
        last = min(self.source.line_end(start), first + _EXCERPT_WIDTH)
        line = "".join(c if c.isprintable() else " " for c in text[first:last])
        carets = "^" * max(1, min(end, last) - start)
        return f"  {line.rstrip()}\n  {' ' * (start - first)}{carets}"


class Within(NamedTuple):
    """An instance of a module. `path` says where indices go in its name, and `span` is the statement that makes it."""

    name: str
    path: tuple[tuple[str, int], ...]
    span: Span


@dataclass(frozen=True)
class Diagnostic:
    message: str
    place: Span | str | None = None  # a bare path where no single position is at fault
    hint: str | None = None
    severity: str = "error"

    def __str__(self) -> str:
        lines = [f"{self.severity}: {self.message}"]
        if isinstance(self.place, Span):
            lines = [f"{self.place.where}: {lines[0]}", self.place.excerpt()]
            instances = self.place.instances()
            if len(instances) > _MOST_INSTANCES:
                instances = instances[1 - _MOST_INSTANCES :]
            for place, one in enumerate(instances):
                words = "made inside" if place else "in the instance"
                lines += [f"{one.span.where}: note: {words} `{one.name}`", one.span.excerpt()]
        elif self.place:
            lines = [f"{self.place}: {lines[0]}"]
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(lines)


class CrnError(Exception):
    """A fault in the input, or a failed run. `diagnostics` holds one entry for each fault."""

    def __init__(self, message: str, place: Span | str | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.diagnostics = [Diagnostic(message, place, hint)]

    @classmethod
    def of(cls, diagnostics: Iterable[Diagnostic]) -> CrnError:
        """One error that holds all of these diagnostics."""
        error = cls("")
        error.diagnostics = list(diagnostics)
        return error

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class CrnWarning(UserWarning):
    """Something in the input that is allowed, but is probably a mistake."""


class UnknownName(CrnError, KeyError):
    """A name that a network or a run does not have."""


def warn(message: str, place: Span | str | None = None, hint: str | None = None, stacklevel: int = 1) -> None:
    warnings.warn(str(Diagnostic(message, place, hint, "warning")), CrnWarning, stacklevel=stacklevel + 1)


def suggest(name: str, known: Iterable[str]) -> str | None:
    """A hint that names the closest known name, if one is close."""
    from difflib import get_close_matches

    folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name.casefold(), folded, n=1, cutoff=0.6 if len(name) > 2 else 0.5)
    return f"did you mean `{folded[matches[0]]}`?" if matches else None


def check_limit(size: float, limit: int, what: str, place: Span | str | None = None, hint: str | None = None) -> None:
    if size > limit:
        amount = f"{int(size):,}" if size < 1e24 else "over 1e24"
        raise CrnError(f"too many {what}: {amount}, where the limit is {limit:,}", place, hint)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 or noun == "species" else "s")
