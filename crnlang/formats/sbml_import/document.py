"""An SBML file as a tree of elements, and the places of errors in it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, ParseError, fromstring
from xml.parsers import expat

from crnlang.diagnostics import MAX_ERRORS, CrnError, Diagnostic, Source, Span
from crnlang.formats.sbml_import.schema import Tidying

if TYPE_CHECKING:
    from crnlang.formats.sbml_import.validation import Validated

__all__ = ["Document", "Element", "listed"]

_AUTHOR = re.compile(r"<!--\s*Created by (\w+)")
_DECLARATION = re.compile(r"\A\s*<\?xml[^>]*>")
_SKIPPABLE = re.compile(r"<(!--|!\[CDATA\[|\?|(?:notes|annotation)(?=[\s>]))")
_ENDS = {"!--": "-->", "![CDATA[": "]]>", "?": "?>", "notes": "</notes>", "annotation": "</annotation>"}
_TAG = re.compile(r"<?[\w:]*")
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


class Document:
    """Only an unusual or faulty file is shown to libsbml. Outside formulas, the tags have no namespaces."""

    def __init__(self, source: Source) -> None:
        self.source = source
        author = _AUTHOR.search(source.text, 0, 1000)
        self.author = author[1] if author else None
        self.validated: Validated | None = None
        self._places: dict[str, Span | str] | None = None
        # The text is decoded already, so its declaration goes.
        whole = _DECLARATION.sub(lambda match: " " * len(match[0]), source.text, 1)
        self._pieces = _skimmed(whole)
        xml = "".join(self._pieces[::2])
        if "<!DOCTYPE" in xml:  # whose entities must be refused before they are expanded
            self.validate()
        try:
            self._read(xml)
        except ParseError:
            self.validate()
            self._pieces = [whole]
            self._read(whole)

    def _read(self, xml: str) -> None:
        self.root = fromstring(xml)
        self._elements = list(self.root.iter())
        if not Tidying(self.root).is_ordinary:
            self.validate()
        self.level = int(self.root.attrib["level"])

    def validate(self) -> None:
        """Raises the errors that libsbml finds in the file, if it finds any."""
        if self.validated is None:
            from crnlang.formats.sbml_import.validation import Validated

            self.validated = Validated(self.source)

    def become(self, xml: str, places: dict[str, Span | str]) -> None:
        """Stands for other XML from now on. `places` says where each `metaid` of that comes from."""
        self._places = places
        self._read(xml)

    @property
    def model(self) -> Element:
        if (model := self.root.find("model")) is None:
            raise self.error("this SBML file holds no model", self.root)
        return model

    def number(self, element: Element, attribute: str) -> float | None:
        """The value of an attribute, or None if it is left out."""
        if (text := element.get(attribute)) is None or self._is_blank(text):
            return None
        try:
            value = float(text.replace("_", "?"))  # which Python alone would allow
        except ValueError:
            raise self.error(f"`{attribute}` must be a number, and is {text!r}", element) from None
        if math.isinf(value):  # perhaps by overflow
            self.validate()
        return value

    def truth(self, element: Element, attribute: str, default: bool = False) -> bool:
        """The value of a boolean attribute."""
        if (text := element.get(attribute)) is None or self._is_blank(text):
            return default
        if (truth := _TRUTHS.get(text.strip())) is None:
            raise self.error(f"`{attribute}` must be true or false, and is {text!r}", element)
        return truth

    def _is_blank(self, text: str) -> bool:
        """An empty value counts as left out, where libsbml allows it."""
        if not text:
            self.validate()
        return not text

    def id(self, element: Element, text: str | None = None) -> str:
        """The element's id, or this one. Ids go into `.crn` text as they are, so each must be a name."""
        text = element.get("id", "") if text is None else text
        if not (text.isascii() and text.isidentifier()):
            raise self.error(f"{text!r} is not a valid id", element)
        return text

    def span(self, element: Element | None) -> Span | str:
        if element is None:
            return self.source.path
        if self._places is not None:
            return self._places.get(element.get("metaid", ""), self.source.path)
        start = self._offsets[element]
        tag = _TAG.match(self.source.text, start)
        return Span(self.source, start, tag.end() if tag else start)

    def error(self, message: str, element: Element, hint: str | None = None) -> CrnError:
        """Invalid SBML is the likelier cause, so libsbml speaks first."""
        self.validate()
        return CrnError(message, self.span(element), hint)

    def stop_on(self, problems: Iterator[tuple[str, Element]]) -> None:
        errors = [Diagnostic(message, self.span(where)) for _, (message, where) in zip(range(MAX_ERRORS), problems)]
        if errors:
            self.validate()
            raise CrnError.of(errors)

    @cached_property
    def _offsets(self) -> dict[Element, int]:
        """ElementTree keeps no places, so the file is read again when one is wanted."""
        parser, starts = expat.ParserCreate("utf-8"), list[int]()
        parser.StartElementHandler = lambda *_: starts.append(parser.CurrentByteIndex)
        xml = "".join(" " * len(piece) if place % 2 else piece for place, piece in enumerate(self._pieces))
        parser.Parse(re.sub(r"[^\0-\x7f]", "x", xml).encode(), True)  # with a byte for each character
        return dict(zip(self._elements, starts))


def listed(parent: Element, list_tag: str) -> list[Element]:
    """The members of a list such as `listOfSpecies`, which may be left out."""
    return [member for members in parent.findall(list_tag) for member in members]


def _skimmed(text: str) -> list[str]:
    """The text in pieces, of which every second is a note or an annotation. Those are most of a published model."""
    pieces, done, position = list[str](), 0, 0
    while opening := _SKIPPABLE.search(text, position):
        kind, start = opening[1], opening.start()
        if (end := text.find(_ENDS[kind], position := opening.end())) < 0:
            break
        end += len(_ENDS[kind])
        if not kind.isalpha():
            position = end
        elif _is_skippable(kind, text[position:end]):
            pieces += text[done:start], text[start:end]
            done = position = end
    return [*pieces, text[done:]]


def _is_skippable(tag: str, inside: str) -> bool:
    """Not if its end may be that of another element, or if it may say that a function's body is a stand-in."""
    return f"<{tag}" not in inside and "sbml.org/annotations/" not in inside
