"""SBML Level 3 Version 2, and COMBINE archives around it.

The XML is streamed as text: libsbml's objects would take fifty times as long and lose digits.
"""

from crnlang.formats.sbml_export.archive import omex
from crnlang.formats.sbml_export.writer import sbml

__all__ = ["omex", "sbml"]
