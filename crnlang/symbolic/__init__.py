"""Networks as SymPy equations."""

from crnlang.symbolic.expanded import odes
from crnlang.symbolic.indexed import indexed_odes

__all__ = ["indexed_odes", "odes"]
