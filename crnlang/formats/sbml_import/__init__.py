"""SBML Levels 2 and 3, translated to `.crn` text that the ordinary compiler then reads.

markup, document and submodels: XML to libsbml's objects for one flat model, or a refusal.
reader and formulas: those objects to a plain `Model`.  kinetics: mass action.  events: triggers and what they set.
names: ids to names of the language.  identities: ids, display names and units, for an export.  text: the `.crn` file.
"""

from __future__ import annotations

from crnlang.diagnostics import MAX_NESTING, CrnError, Source
from crnlang.formats.packed import Folder
from crnlang.formats.sbml_import.document import Document
from crnlang.formats.sbml_import.reader import read_model
from crnlang.formats.sbml_import.submodels import flatten
from crnlang.formats.sbml_import.text import Text
from crnlang.formats.translation import Translation
from crnlang.syntax.parser import collector_paused


def translate(source: Source, folder: Folder | None = None) -> Translation:
    """`folder` reads the files that submodels come from."""
    try:
        with collector_paused():
            document = Document(source)
            flatten(document, folder)
            return Text(read_model(document)).translation()
    except RecursionError:
        hint = f"formulas may nest {MAX_NESTING} deep"
        raise CrnError("a formula is nested too deeply, or a function calls itself", source.path, hint) from None
