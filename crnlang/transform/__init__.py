"""Passes from one network to another."""

from crnlang.transform.bimolecular import make_bimolecular
from crnlang.transform.dna import make_dna
from crnlang.transform.fold import fold_constants
from crnlang.transform.imperfection import perturb

__all__ = ["fold_constants", "make_bimolecular", "make_dna", "perturb"]
