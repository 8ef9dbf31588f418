"""Maximum-likelihood estimates of a network's values from measurements.

data and petab: files to experiments and estimates.  predictions: what the network says of each measurement.
likelihood: how probable the measurements then are.  problem: all of these together.
descent: one local search.  search: many.  intervals and profiles: how well the data determine the values.
"""

from crnlang.fitting.petab import load
from crnlang.fitting.problem import Problem
from crnlang.fitting.result import Fit
from crnlang.fitting.search import fit

__all__ = ["Fit", "Problem", "fit", "load"]
