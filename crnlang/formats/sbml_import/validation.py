"""An SBML file as libsbml reads it, for a file that is unusual or at fault, or that has submodels."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import libsbml

from crnlang.diagnostics import MAX_ERRORS, CrnError, Diagnostic, Source, Span
from crnlang.formats.sbml_import.markup import Markup
from crnlang.formats.sbml_import.schema import PACKAGE

Part = Any  # one of libsbml's objects, which knows its line and column

_DECLARATION = re.compile(r"\A\s*<\?xml[^>]*>")
# Faults in the annotations of functions, which are the only ones left.
_HARMLESS = range(10401, 10405)


class Validated:
    """Making one raises the errors that libsbml finds."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.has_places = True  # until elements of other files join its own
        # The text is decoded already, so its declaration goes. The lines keep their numbers.
        body = _DECLARATION.sub(lambda match: "\n" * match[0].count("\n"), source.text)
        self._cut = len(source.text) - len(body)
        self.xml = f'<?xml version="1.0" encoding="UTF-8"?>\n{Markup(body, self._span).text}'
        self.root = libsbml.readSBMLFromString(self.xml)
        self.stop_on(self._foreign_parts())
        self.stop_on(self.faults())

    @property
    def model(self) -> Part:
        if (model := self.root.getModel()) is None:
            raise self.error("this SBML file holds no model", self.root)
        return model

    def span(self, element: Part | None) -> Span | str:
        if element is None or element.getLine() < 2 or not self.has_places:
            return self.source.path
        return self._span(element.getLine() - 1, element.getColumn())

    def error(self, message: str, element: Part, hint: str | None = None) -> CrnError:
        return CrnError(message, self.span(element), hint)

    def stop_on(self, problems: Iterator[tuple[str, Part]]) -> None:
        errors = [Diagnostic(message, self.span(where)) for _, (message, where) in zip(range(MAX_ERRORS), problems)]
        if errors:
            raise CrnError.of(errors)

    def faults(self) -> Iterator[tuple[str, Part]]:
        """The errors that libsbml has found so far."""
        for error in map(self.root.getError, range(self.root.getNumErrors())):
            if error.getErrorId() not in _HARMLESS and error.getSeverity() >= libsbml.LIBSBML_SEV_ERROR:
                # The last line speaks of this file. Those before it quote the specification.
                detail = error.getMessage().strip().rpartition("\n")[2].strip()
                yield f"invalid SBML: {error.getShortMessage() if detail.startswith('Reference') else detail}", error

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.source.text))]

    def _span(self, line: int, column: int) -> Span:
        text, starts = self.source.text, self._line_starts
        start = min(starts[min(line, len(starts)) - 1] + column + (self._cut if line == 1 else 0), len(text))
        tag = re.compile(r"<?[\w:]*").match(text, start)
        return Span(self.source, start, tag.end() if tag else start)

    def _foreign_parts(self) -> Iterator[tuple[str, Part]]:
        namespaces = self.root.getNamespaces()
        for uri in (
            namespaces.getURI(i)
            for i in range(namespaces.getLength() if namespaces and self.root.getLevel() > 2 else 0)
        ):
            match = PACKAGE.fullmatch(uri)
            name = match[1] if match else namespaces.getPrefix(uri)
            # Flux balance calls itself optional, but its models have no kinetics to run.
            is_required = name != "comp" and not uri.endswith("/core") and self.root.getPackageRequired(uri)
            if name == "fbc" or is_required:
                yield f"the SBML package `{name}` is not supported", self.root
