"""SBML Levels 2 and 3, translated to statements that the ordinary compiler then reads.

document and schema: XML to a tree of elements.  markup, validation and submodels: libsbml, for the files that need it.
reader and formulas: the elements to a plain `SbmlModel`.  kinetics: mass action.  events: triggers and what they set.
names: ids to names of the language.  identities: ids, display names and units, for an export.  translator: the rest.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from crnlang.diagnostics import MAX_NESTING, CrnError, Source
from crnlang.formats.packed import Folder
from crnlang.formats.sbml_import.document import Document
from crnlang.formats.sbml_import.reader import read_model
from crnlang.formats.sbml_import.submodels import flatten
from crnlang.formats.sbml_import.translator import Translator
from crnlang.formats.translation import Translation


def translate(source: Source, folder: Folder | None = None) -> Translation:
    """`folder` reads the files that submodels come from."""
    document = Document(source)
    try:
        flatten(document, folder)
        translation = Translator(read_model(document)).translation()
    except RecursionError:
        document.validate()
        hint = f"formulas may nest {MAX_NESTING} deep"
        raise CrnError("a formula is nested too deeply, or a function calls itself", source.path, hint) from None
    # The files of submodels may have changed by the time that it would be made again.
    return translation if document.validated else replace(translation, again=partial(translate, source))
