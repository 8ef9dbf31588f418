"""The compiled network: templates with index columns, and no Python object for any one reaction.

A *column* holds one value for each row of a loop. The rows form an array with one axis for each independent
factor of the loop, and a column has length 1 on every axis that it does not depend on, so that NumPy's
broadcasting does the expanding. A plain number is a column that depends on nothing.
"""

from crnlang.arrays import Floats
from crnlang.ir.columns import Bools, Column, Ints
from crnlang.ir.events import Assignment, Events, Schedule
from crnlang.ir.expr import Call, Expr, Kind, Label, Name, Number, Ref, Sum, Time
from crnlang.ir.family import Family, IndexSet
from crnlang.ir.network import Block, Network, Term
from crnlang.ir.values import Start

__all__ = [
    "Assignment",
    "Block",
    "Bools",
    "Call",
    "Column",
    "Events",
    "Expr",
    "Family",
    "Floats",
    "IndexSet",
    "Ints",
    "Kind",
    "Label",
    "Name",
    "Network",
    "Number",
    "Ref",
    "Schedule",
    "Start",
    "Sum",
    "Term",
    "Time",
]
