"""A first pass over the XML, before libsbml sees it. It refuses what would harm libsbml, and blanks what has no
mathematics, so that a fault in a drawing or an annotation cannot block a model."""

from __future__ import annotations

import re
from collections.abc import Callable
from xml.parsers import expat

from crnlang.diagnostics import MAX_NESTING, CrnError, Span, check_limit
from crnlang.formats.sbml_import.schema import CORES, DRAWING, PACKAGE

_PREFIXED = re.compile(rb"""\s(?:xmlns:([^\s=]+)|([^\s=:]+):required)\s*=\s*(?:"[^"]*"|'[^']*')""")
_BLANK = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))


class Markup:
    """`text` has every line and column where it was. It declares only the packages that it uses."""

    def __init__(self, text: str, span: Callable[[int, int], Span]) -> None:
        self._data, self._span = bytearray(text.encode()), span
        self._parser = parser = expat.ParserCreate("utf-8", " ")
        self._path: list[str] = []
        self._blank_from: int | None = None
        self._blank_depth = 0
        self._packages: dict[bytes, str] = {}  # the root's prefixes for them
        self._root_end = 0
        self._names: dict[str, tuple[str, str, bool]] = {}
        self._used: set[str] = set()  # namespaces
        parser.StartElementHandler, parser.EndElementHandler = self._opened, self._closed
        parser.StartNamespaceDeclHandler = self._declared
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._entity
        try:
            parser.Parse(bytes(self._data), True)
        except expat.ExpatError as error:
            message = f"this is not well-formed XML: {expat.ErrorString(error.code)}"
            raise CrnError(message, span(error.lineno, error.offset)) from None
        self._check_edition(*self._edition)
        for match in list(_PREFIXED.finditer(self._data, 0, self._root_end)):
            if (uri := self._packages.get(match[1] or match[2])) and not self._is_used(uri):
                self._blank(*match.span())
        self.text = self._data.decode()

    def _check_edition(self, uri: str, level: str, version: str) -> None:
        """libsbml may abort the process if these disagree."""
        if level == "1":
            raise CrnError("SBML Level 1 is not supported; save the model as Level 2 or 3", self._root)
        if CORES.get(uri) != (level, version):
            message = f"invalid SBML: level {level!r} and version {version!r} do not go with the namespace {uri!r}"
            raise CrnError(message, self._root)

    def _is_used(self, uri: str) -> bool:
        package = PACKAGE.fullmatch(uri)
        return uri in self._used or bool(package and f"/sbml/symbols/{package[1]}/".encode() in self._data)

    def _here(self) -> Span:
        return self._span(self._parser.CurrentLineNumber, self._parser.CurrentColumnNumber)

    def _declared(self, prefix: str | None, uri: str | None) -> None:
        if prefix and uri and not self._path and (DRAWING.match(uri) or PACKAGE.fullmatch(uri)):
            self._packages[prefix.encode()] = uri

    def _split(self, name: str) -> tuple[str, str, bool]:
        """The namespace, the tag, and whether it belongs to a drawing."""
        if name not in self._names:
            uri, _, tag = name.rpartition(" ")
            self._names[name] = uri, tag, bool(DRAWING.match(uri))
        return self._names[name]

    def _opened(self, name: str, attributes: dict[str, str]) -> None:
        path = self._path
        uri, tag, is_drawing = self._split(name)
        if self._blank_from is None or self._end_blank():
            if not path and tag != "sbml":
                hint = "in COPASI, choose File > Export SBML" if tag == "COPASI" else None
                raise CrnError(f"this is not SBML: it starts with <{tag}>, not <sbml>", self._here(), hint)
            if not path:
                self._edition = uri, attributes.get("level", "").strip(), attributes.get("version", "").strip()
                self._root = self._here()
            if len(path) == 1 and not self._root_end:
                self._root_end = self._parser.CurrentByteIndex
            # The annotation of a function may say that its body is a stand-in.
            if is_drawing or tag == "notes" or (tag == "annotation" and path[-1] != "functionDefinition"):
                self._blank_from, self._blank_depth = self._parser.CurrentByteIndex, len(path)
            elif path:
                self._used.add(uri)
                self._used.update(key.rpartition(" ")[0] for key in attributes if " " in key)
        path.append(tag)
        if len(path) > 10 * MAX_NESTING:  # libsbml would overflow its stack
            check_limit(len(path), 10 * MAX_NESTING, "nested XML elements", self._here())

    def _closed(self, name: str) -> None:
        if self._blank_from is not None:
            self._end_blank()
        self._path.pop()

    def _end_blank(self) -> bool:
        """A blank reaches up to the first tag after its element. Returns whether this is that tag."""
        if self._blank_from is None or len(self._path) > self._blank_depth:
            return False
        self._blank(self._blank_from, self._parser.CurrentByteIndex)
        self._blank_from = None
        return True

    def _blank(self, start: int, end: int) -> None:
        self._data[start:end] = self._data[start:end].translate(_BLANK)

    def _entity(self, name: str, *_: object) -> None:
        raise CrnError(f"the XML entity `{name}` is not supported", self._here(), "write its text in its place")
