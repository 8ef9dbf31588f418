"""What can be said about a network without running it."""

from crnlang.analysis.conservation import Law, conservation_laws
from crnlang.analysis.groups import Group
from crnlang.analysis.structure import Analysis, analyze

__all__ = ["Analysis", "Group", "Law", "analyze", "conservation_laws"]
