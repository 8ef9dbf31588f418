"""Networks from and to files, by extension."""

from crnlang.formats.reading import load, loads
from crnlang.formats.writing import save

__all__ = ["load", "loads", "save"]
