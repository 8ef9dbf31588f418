"""A file of another format as statements of the language, which the ordinary compiler then reads."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from crnlang.compiler.driver import compile_tree
from crnlang.diagnostics import CrnError, Diagnostic, Span
from crnlang.formats.listing import Line, Listing
from crnlang.ir import Network
from crnlang.ir.origin import Origin
from crnlang.syntax.parser import collector_paused


@dataclass(frozen=True)
class Translation:
    path: str
    lines: Sequence[Line]
    place: Callable[[int], Span | str]  # where in the file the statement with this offset comes from
    origin: Origin
    aliases: Mapping[str, str] = field(default_factory=dict)
    start_params: Mapping[str, str] = field(default_factory=dict)
    warnings: Sequence[Diagnostic] = ()
    # Makes it again. A network then keeps the file's text, and not a tree that every garbage collection would visit.
    again: Callable[[], Translation] | None = None

    @property
    def text(self) -> str:
        """The model as a `.crn` file."""
        return Listing(self.path, partial(list, self.lines)).text

    def compile(self, name: str, overrides: Mapping[str, Any]) -> Network:
        """The network. Errors point into the file, and not into the `.crn` text."""
        lines = partial(_lines_of, self.again) if self.again else partial(list, self.lines)
        listing = Listing(f"{self.path} (as .crn)", lines)

        def in_the_file(error: Diagnostic) -> Diagnostic:
            if isinstance(error.place, Span) and error.place.source is listing:
                return replace(error, place=self.place(error.place.start))
            return replace(error, place=self.path) if error.place == listing.path else error

        renamed = {**self.aliases, **self.start_params}
        overrides = {renamed.get(key, key): value for key, value in overrides.items()}
        try:
            network = compile_tree(listing, [line.statement for line in self.lines if line.statement], overrides)
        except CrnError as error:
            raise CrnError.of(map(in_the_file, error.diagnostics)) from None
        # Nobody else holds it yet, and `replace` would drop the values that it has worked out.
        vars(network).update(
            name=name,
            aliases=self.aliases,
            start_params=self.start_params,
            warnings=tuple(self.warnings),
            origin=self.origin,
            listing=None if overrides else listing,
        )
        return network


def _lines_of(again: Callable[[], Translation]) -> Sequence[Line]:
    with collector_paused():
        return again().lines
