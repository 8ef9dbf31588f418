"""A language and compiler for chemical reaction networks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crnlang.diagnostics import CrnError
from crnlang.lazy import lazy_names

if TYPE_CHECKING:
    from crnlang.analysis import analyze, conservation_laws
    from crnlang.formats import load, loads, save
    from crnlang.ir import Network
    from crnlang.numeric.rhs import rhs
    from crnlang.simulation import Run, simulate
    from crnlang.simulation.bill import dna_bill
    from crnlang.simulation.scan import scan
    from crnlang.simulation.steady import steady_state
    from crnlang.simulation.steady.branch import branch
    from crnlang.simulation.steady.search import steady_states
    from crnlang.symbolic import indexed_odes, odes
    from crnlang.transform import fold_constants, make_bimolecular, make_dna, perturb

__version__ = "0.2.0"

_HOMES = {
    "Network": "ir",
    "Run": "simulation",
    "analyze": "analysis",
    "branch": "simulation.steady.branch",
    "conservation_laws": "analysis",
    "dna_bill": "simulation.bill",
    "fold_constants": "transform",
    "indexed_odes": "symbolic",
    "load": "formats",
    "loads": "formats",
    "make_bimolecular": "transform",
    "make_dna": "transform",
    "odes": "symbolic",
    "perturb": "transform",
    "rhs": "numeric.rhs",
    "save": "formats",
    "scan": "simulation.scan",
    "simulate": "simulation",
    "steady_state": "simulation.steady",
    "steady_states": "simulation.steady.search",
}

__all__ = [
    "CrnError",
    "Network",
    "Run",
    "analyze",
    "branch",
    "conservation_laws",
    "dna_bill",
    "fold_constants",
    "indexed_odes",
    "load",
    "loads",
    "make_bimolecular",
    "make_dna",
    "odes",
    "perturb",
    "rhs",
    "save",
    "scan",
    "simulate",
    "steady_state",
    "steady_states",
]


__getattr__ = lazy_names(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
