"""Hierarchical models, SBML's `comp` package, made flat by libsbml."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from crnlang.diagnostics import MAX_NESTING, CrnError, Span, check_limit
from crnlang.formats.packed import Folder
from crnlang.formats.sbml_import.document import Document

if TYPE_CHECKING:
    from crnlang.formats.sbml_import.validation import Part, Validated

MAX_SUBMODELS = 10_000

_LONG = re.compile(r"(?<![\w.])(?=[\d.]{16})\d*\.?\d+(?:[eE][-+]?\d+)?")
_WRITTEN = re.compile(r"""(?:(?<=="|> )|(?<=="-|> -))(\d+\.?\d*(?:(?:e| <sep/> )[-+]?\d+)?)(?="| </cn>)""")
_OWN = ""  # the key of the file that is being read
# Anything with a scheme, a root or a step up.
_ELSEWHERE = re.compile(r"^/|[:\\\0]|(^|/)\.\.(/|$)")


def flatten(document: Document, folder: Folder | None) -> None:
    """Puts the flat model in the place of one that has submodels. `folder` reads the files that they come from."""
    if document.validated and (plugin := document.validated.model.getPlugin("comp")) and plugin.getNumSubmodels():
        document.become(*_flattened(document.validated, folder))


def _flattened(document: Validated, folder: Folder | None) -> tuple[str, dict[str, Span | str]]:
    """The XML of the flat model, and the places of its elements by their `metaid`."""
    import tempfile

    import libsbml

    files = _Files(document, folder)
    check_limit(files.instances(_OWN, ""), MAX_SUBMODELS, "submodels", document.source.path)
    options = libsbml.ConversionProperties()
    for name, value in {"flatten comp": True, "performValidation": False, "abortIfUnflattenable": "none"}.items():
        options.addOption(name, value)
    # libsbml opens the other files itself, so it is given copies of the ones that were checked, and no others.
    with tempfile.TemporaryDirectory() as copies:
        for name, other in files.documents.items():
            if name != _OWN:
                Path(copies, name).parent.mkdir(parents=True, exist_ok=True)
                Path(copies, name).write_text(other.xml, encoding="utf-8")
        document.root.setLocationURI(f"file:{copies}/model")
        status = document.root.convert(options)
    document.has_places = len(files.documents) == 1
    if status != libsbml.LIBSBML_OPERATION_SUCCESS:
        document.stop_on(document.faults())
        raise document.error("the submodels cannot be joined into one model", document.root)
    places = {}
    for number, part in enumerate(document.root.getListOfAllElements()):
        part.setMetaId(metaid := f"part{number}")
        places[metaid] = document.span(part)
    originals = (other.xml for other in files.documents.values())
    return _with_all_digits(libsbml.writeSBMLToString(document.root), originals), places


def _with_all_digits(xml: str, originals: Iterable[str]) -> str:
    """libsbml writes 15 digits of a number, so each longer one is put back as its file had it."""
    longer = {float(f"{float(text):.15g}"): text for original in originals for text in _LONG.findall(original)}

    def restored(number: re.Match[str]) -> str:
        exact = longer.get(float(number[0].replace(" <sep/> ", "e")))
        return number[0] if exact is None else f"{Decimal(exact):f}" + " <sep/> 0" * ("<" in number[0])

    return _WRITTEN.sub(restored, xml) if longer else xml


class _Files:
    """A document and those that it takes models from, by their paths from its folder."""

    def __init__(self, document: Validated, folder: Folder | None) -> None:
        self.folder = folder
        self.documents: dict[str, Validated] = {}
        self._counts: dict[tuple[str, str], int] = {}
        self._open: list[tuple[str, str]] = []
        self._add(_OWN, document)

    def instances(self, file: str, id: str) -> int:
        """How many submodels this model has, at any depth. A file's main model has the id "" too."""
        if (key := (file, id)) not in self._counts:
            document = self.documents[file]
            model = _definition(document, id)
            if key in self._open:
                raise document.error(f"the model `{id}` contains itself", model)
            self._open.append(key)
            check_limit(len(self._open), MAX_NESTING, "nested submodels", document.span(model))
            if model.getElementName() == "externalModelDefinition":
                count = self.instances(_path(file, model), model.getModelRef())
            else:
                submodels = plugin.getListOfSubmodels() if (plugin := model.getPlugin("comp")) else ()
                count = sum(1 + self.instances(file, one.getModelRef()) for one in submodels)
            self._counts[self._open.pop()] = count
        return self._counts[key]

    def _add(self, file: str, document: Validated) -> None:
        self.documents[file] = document
        plugin = document.root.getPlugin("comp")
        for external in plugin.getListOfExternalModelDefinitions() if plugin else ():
            source, path = external.getSource(), _path(file, external)
            if _ELSEWHERE.search(source.removeprefix("file:")):
                message = f"a submodel from `{source}` is not supported, only one from the model's own folder"
                raise document.error(message, external, "put the file beside the model, and give just its name")
            if self.folder is None:
                message = f"text has no folder to take `{source}` from"
                raise document.error(message, external, "load the model from its file")
            if path not in self.documents:
                try:
                    text = self.folder(path)
                except CrnError as error:
                    raise document.error(f"`{source}`: {error.diagnostics[0].message}", external) from None
                self._add(path, type(document)(text))


def _path(file: str, external: Part) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), external.getSource().removeprefix("file:")))


def _definition(document: Validated, id: str) -> Part:
    plugin = document.root.getPlugin("comp")
    for found in (plugin.getModelDefinition(id), plugin.getExternalModelDefinition(id)) if plugin and id else ():
        if found is not None:
            return found
    if id not in ("", document.model.getId()):
        raise document.error(f"there is no model `{id}` for a submodel", document.root)
    return document.model
