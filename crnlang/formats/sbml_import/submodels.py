"""Hierarchical models, SBML's `comp` package, made flat by libsbml."""

from __future__ import annotations

import posixpath
import re
import tempfile
from pathlib import Path

import libsbml

from crnlang.diagnostics import MAX_NESTING, CrnError, check_limit
from crnlang.formats.packed import Folder
from crnlang.formats.sbml_import.document import Document, Element

MAX_SUBMODELS = 10_000

_OWN = ""  # the key of the file that is being read
# Anything with a scheme, a root or a step up.
_ELSEWHERE = re.compile(r"^/|[:\\\0]|(^|/)\.\.(/|$)")


def flatten(document: Document, folder: Folder | None) -> None:
    plugin = document.model.getPlugin("comp")
    if plugin is None or not plugin.getNumSubmodels():
        return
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


class _Files:
    """A document and those that it takes models from, by their paths from its folder."""

    def __init__(self, document: Document, folder: Folder | None) -> None:
        self.folder = folder
        self.documents: dict[str, Document] = {}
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

    def _add(self, file: str, document: Document) -> None:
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
                self._add(path, Document(text))


def _path(file: str, external: Element) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), external.getSource().removeprefix("file:")))


def _definition(document: Document, id: str) -> Element:
    plugin = document.root.getPlugin("comp")
    for found in (plugin.getModelDefinition(id), plugin.getExternalModelDefinition(id)) if plugin and id else ():
        if found is not None:
            return found
    if id not in ("", document.model.getId()):
        raise document.error(f"there is no model `{id}` for a submodel", document.root)
    return document.model
