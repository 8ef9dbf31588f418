"""SBML Levels 2 and 3, translated to `.crn` text that the ordinary compiler then reads.

document: XML to libsbml's objects, or a refusal.  reader and formulas: those objects to a plain `Model`.
kinetics: mass action.  names: ids to names of the language.  text: the `.crn` file.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from crnlang.compiler import compile_source
from crnlang.diagnostics import MAX_NESTING, CrnError, Diagnostic, Source, Span
from crnlang.formats.sbml_import.document import Document
from crnlang.formats.sbml_import.reader import read_model
from crnlang.formats.sbml_import.text import Translation
from crnlang.ir import Network
from crnlang.syntax.parser import collector_paused


def import_sbml(source: Source, overrides: Mapping[str, Any]) -> tuple[Network, str]:
    """The network, and its text without the overrides."""
    try:
        with collector_paused():
            model = read_model(Document(source))
            translation = Translation(model)
    except RecursionError:
        hint = f"formulas may nest {MAX_NESTING} deep"
        raise CrnError("a formula is nested too deeply, or a function calls itself", source.path, hint) from None
    text = Source(f"{source.path} (as .crn)", translation.text)

    def in_the_file(error: Diagnostic) -> Diagnostic:
        if isinstance(error.place, Span) and error.place.source is text:
            line = text.position(error.place.start)[0]
            return replace(error, place=model.document.span(translation.origins[line - 1]))
        return replace(error, place=source.path) if error.place == text.path else error

    aliases, setters = translation.names.aliases, translation.setters()
    renamed = aliases | setters
    try:
        network = compile_source(text, {renamed.get(name, name): value for name, value in overrides.items()})
    except CrnError as error:
        raise CrnError.of(map(in_the_file, error.diagnostics)) from None
    name, warnings = Path(source.path).stem, tuple(model.warnings)
    return replace(network, name=name, aliases=aliases, start_params=setters, warnings=warnings), text.text
