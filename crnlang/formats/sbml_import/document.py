"""Parses an SBML file, and refuses by name what no network can say."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from xml.parsers import expat

import libsbml

from crnlang.diagnostics import MAX_ERRORS, MAX_NESTING, CrnError, Diagnostic, Source, Span, check_limit

Element = Any  # one of libsbml's objects, which knows its line and column

_DECLARATION = re.compile(r"\A\s*<\?xml[^>]*>")
_AUTHOR = re.compile(r"<!--\s*Created by (\w+)")
_PACKAGE = re.compile(r"http://www\.sbml\.org/sbml/level3/version\d+/(\w+)/version\d+")
# Faults in annotations and notes, which hold no mathematics.
_HARMLESS = {*range(10401, 10405), *range(10801, 10806)}
_DRAWING = ("layout", "render", "groups")


class Document:
    def __init__(self, source: Source) -> None:
        self.source = source
        author = _AUTHOR.search(source.text, 0, 1000)
        self.author = author[1] if author else None
        # The text is decoded already, so its declaration goes. The lines keep their numbers.
        body = _DECLARATION.sub(lambda match: "\n" * match[0].count("\n"), source.text)
        self._cut = len(source.text) - len(body)
        self._check_xml(body)
        self.root = libsbml.readSBMLFromString(f'<?xml version="1.0" encoding="UTF-8"?>\n{body}')
        self.model = self.root.getModel()
        self._stop_on(self._foreign_parts())
        self._stop_on(self._faults())
        if self.model is None:
            raise self.error("this SBML file holds no model", self.root)
        self._stop_on(self._unsupported())

    def span(self, element: Element | None) -> Span | str:
        if element is None or element.getLine() < 2:
            return self.source.path
        return self._span(element.getLine() - 1, element.getColumn())

    def error(self, message: str, element: Element, hint: str | None = None) -> CrnError:
        return CrnError(message, self.span(element), hint)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.source.text))]

    def _span(self, line: int, column: int) -> Span:
        text, starts = self.source.text, self._line_starts
        start = min(starts[min(line, len(starts)) - 1] + column + (self._cut if line == 1 else 0), len(text))
        tag = re.compile(r"<?[\w:]*").match(text, start)
        return Span(self.source, start, tag.end() if tag else start)

    def _check_xml(self, body: str) -> None:
        """libsbml would expand entities, and overflow its stack on deep nesting."""
        parser = expat.ParserCreate()
        depth = 0

        def here() -> Span:
            return self._span(parser.CurrentLineNumber, parser.CurrentColumnNumber)

        def opened(tag: str, attributes: object) -> None:
            nonlocal depth
            if not depth and tag.rpartition(":")[2] != "sbml":
                hint = "in COPASI, choose File > Export SBML" if tag == "COPASI" else None
                raise CrnError(f"this is not SBML: it starts with <{tag}>, not <sbml>", here(), hint)
            depth += 1
            if depth > 10 * MAX_NESTING:
                check_limit(depth, 10 * MAX_NESTING, "nested XML elements", here())

        def closed(tag: str) -> None:
            nonlocal depth
            depth -= 1

        def entity(name: str, *_: object) -> None:
            raise CrnError(f"the XML entity `{name}` is not supported", here(), "write its text in its place")

        parser.StartElementHandler, parser.EndElementHandler = opened, closed
        parser.EntityDeclHandler = parser.SkippedEntityHandler = entity
        try:
            parser.Parse(body, True)
        except expat.ExpatError as error:
            message = f"this is not well-formed XML: {expat.ErrorString(error.code)}"
            raise CrnError(message, self._span(error.lineno, error.offset)) from None

    def _stop_on(self, problems: Iterator[tuple[str, Element]]) -> None:
        errors = [Diagnostic(message, self.span(where)) for _, (message, where) in zip(range(MAX_ERRORS), problems)]
        if errors:
            raise CrnError.of(errors)

    def _foreign_parts(self) -> Iterator[tuple[str, Element]]:
        if self.root.getLevel() == 1:
            yield "SBML Level 1 is not supported; save the model as Level 2 or 3", self.root
        namespaces = self.root.getNamespaces()
        for uri in (namespaces.getURI(i) for i in range(namespaces.getLength() if namespaces else 0)):
            match = _PACKAGE.fullmatch(uri)
            name = match[1] if match else namespaces.getPrefix(uri)
            # Flux balance calls itself optional, but its models have no kinetics to run.
            if name == "fbc" or (
                name not in _DRAWING and not uri.endswith("/core") and self.root.getPackageRequired(uri)
            ):
                yield f"the SBML package `{name}` is not supported", self.root

    def _faults(self) -> Iterator[tuple[str, Element]]:
        for error in map(self.root.getError, range(self.root.getNumErrors())):
            matters = error.getErrorId() not in _HARMLESS and error.getPackage() not in _DRAWING
            if matters and error.getSeverity() >= libsbml.LIBSBML_SEV_ERROR:
                # The last line speaks of this file. Those before it quote the specification.
                detail = error.getMessage().strip().rpartition("\n")[2].strip()
                yield f"invalid SBML: {error.getShortMessage() if detail.startswith('Reference') else detail}", error

    def _unsupported(self) -> Iterator[tuple[str, Element]]:
        model = self.model
        for event in model.getListOfEvents():
            name = event.getId() or event.getName()
            yield f"events are not supported, and this is {f'the event `{name}`' if name else 'one'}", event
        for rule in model.getListOfRules():
            if rule.isAlgebraic():
                yield "algebraic rules are not supported, and this is one", rule
        for reaction in model.getListOfReactions():
            if reaction.isSetFast() and reaction.getFast():
                yield f"fast reactions are not supported, and `{reaction.getId()}` is one", reaction
        for owner in (model, *model.getListOfSpecies()):
            if owner.isSetConversionFactor():
                yield f"conversion factors are not supported, and `{owner.getConversionFactor()}` is one", owner
