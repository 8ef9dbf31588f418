"""Keeps compiling after an error, so that one run shows several."""

from __future__ import annotations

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

    def attempt(self, span: Span) -> _Attempt:
        """A context that notes an error and goes on. `span` is the place for one that has none of its own."""
        return _Attempt(self, span)

    def note(self, error: BaseException, span: Span) -> bool:
        """Returns whether it is a fault of the input."""
        if isinstance(error, RecursionError):
            hint = f"blocks, and expressions with their functions written out, may nest {MAX_NESTING} deep"
            self.errors[Diagnostic("this is nested too deeply, or calls itself", span, hint)] = None
        elif isinstance(error, CrnError):
            known = set(map(_cause, self.errors))
            self.errors.update(dict.fromkeys(one for one in error.diagnostics if _cause(one) not in known))
        elif not isinstance(error, AlreadyReported):
            return False
        if len(self.errors) >= MAX_ERRORS:
            self.stop_on_errors()
        return True

    def warn(self, message: str, span: Span, hint: str | None) -> None:
        self.warnings.append(Diagnostic(message, span, hint, "warning"))

    def stop_on_errors(self) -> None:
        def position(error: Diagnostic) -> tuple[str, int]:
            return (error.place.source.path, error.place.start) if isinstance(error.place, Span) else ("", 0)

        if self.errors:
            raise CrnError.of(sorted(self.errors, key=position)) from None


class _Attempt:
    __slots__ = ("report", "span")

    def __init__(self, report: Report, span: Span) -> None:
        self.report, self.span = report, span

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool | None:
        return error is not None and self.report.note(error, self.span)
