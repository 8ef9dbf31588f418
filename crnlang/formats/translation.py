"""A file of another format as `.crn` text, which the ordinary compiler then reads."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from crnlang.compiler.driver import compile_tree
from crnlang.diagnostics import CrnError, Diagnostic, Source, Span
from crnlang.formats.repeats import Repeats
from crnlang.ir import Network
from crnlang.ir.origin import Origin
from crnlang.syntax.parser import parse

_COMMENT_COLUMN = 60


@dataclass(frozen=True)
class Translation:
    path: str
    text: str
    place: Callable[[int], Span | str]  # where in the file a line of the text comes from, counted from 0
    origin: Origin
    aliases: Mapping[str, str] = field(default_factory=dict)
    start_params: Mapping[str, str] = field(default_factory=dict)
    warnings: Sequence[Diagnostic] = ()
    repeats: Repeats | None = None

    def compile(self, name: str, overrides: Mapping[str, Any]) -> Network:
        """Errors point into the file, and not into the text."""
        source = Source(f"{self.path} (as .crn)", self.text)

        parsed = replace(source, text=self.repeats.abridged(self.text)) if self.repeats else source

        def in_the_file(error: Diagnostic) -> Diagnostic:
            if isinstance(error.place, Span) and error.place.source in (source, parsed):
                return replace(error, place=self.place(source.position(error.place.start)[0] - 1))
            return replace(error, place=self.path) if error.place == source.path else error

        renamed = {**self.aliases, **self.start_params}
        try:
            network = compile_tree(
                source, parse(parsed), {renamed.get(key, key): value for key, value in overrides.items()}
            )
        except CrnError as error:
            raise CrnError.of(map(in_the_file, error.diagnostics)) from None
        network = replace(
            self.repeats.restored(network) if self.repeats else network,
            name=name,
            aliases=self.aliases,
            start_params=self.start_params,
            warnings=tuple(self.warnings),
            origin=self.origin,
        )
        if not overrides:
            object.__setattr__(network, "text", self.text)
        return network


def one_line(text: str) -> str:
    return " ".join(text.split())


def commented(text: str, comment: str) -> str:
    return f"{text:<{_COMMENT_COLUMN - 2}}  # {one_line(comment)}" if comment.strip() else text
