"""Keeps compiling after an error, so that one run shows several."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from crnlang.compiler.symbols import AlreadyReported
from crnlang.diagnostics import MAX_ERRORS, MAX_NESTING, CrnError, Diagnostic, Span


def _cause(error: Diagnostic) -> object:
    """A wrong argument gives the same error wherever the module uses it."""
    within = error.place.within if isinstance(error.place, Span) else None
    return (error.message, within) if within else error


class Report:
    def __init__(self) -> None:
        self.errors: dict[Diagnostic, None] = {}
        self.warnings: list[Diagnostic] = []

    @contextmanager
    def attempt(self, span: Span) -> Iterator[None]:
        try:
            yield
        except AlreadyReported:
            pass
        except RecursionError:
            hint = f"blocks, and expressions with their functions written out, may nest {MAX_NESTING} deep"
            self.errors[Diagnostic("this is nested too deeply, or calls itself", span, hint)] = None
        except CrnError as error:
            known = set(map(_cause, self.errors))
            self.errors.update(dict.fromkeys(one for one in error.diagnostics if _cause(one) not in known))
        if len(self.errors) >= MAX_ERRORS:
            self.stop_on_errors()

    def warn(self, message: str, span: Span, hint: str | None) -> None:
        self.warnings.append(Diagnostic(message, span, hint, "warning"))

    def stop_on_errors(self) -> None:
        def position(error: Diagnostic) -> tuple[str, int]:
            return (error.place.source.path, error.place.start) if isinstance(error.place, Span) else ("", 0)

        if self.errors:
            raise CrnError.of(sorted(self.errors, key=position))
