"""PEtab problems, versions 1 and 2, with SBML models.

tables: the `petab` package reads the files, and both versions become the same plain data.  formulas: its SymPy
expressions become ours.  priors: its distributions become SciPy's.  model: the formulas join the SBML model.
"""

from __future__ import annotations

from importlib.util import find_spec

from crnlang.diagnostics import CrnError
from crnlang.files import FilePath
from crnlang.fitting.problem import Problem


def load(path: FilePath) -> Problem:
    """Reads a PEtab problem from its YAML file."""
    if not find_spec("petab"):
        raise CrnError("reading PEtab needs the petab package", str(path), 'install "crnlang[petab]"')
    from crnlang.fitting.petab.model import Assembly
    from crnlang.fitting.petab.tables import read_tables

    return Assembly(read_tables(path)).problem()
