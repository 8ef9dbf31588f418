"""Counts that every learner adds to those that it expects from the data."""

from __future__ import annotations

from numbers import Real
from typing import NamedTuple

import numpy as np

from crnlang.arguments import require_positive
from crnlang.arrays import Floats
from crnlang.hmm.model import HMM


class Pseudocounts(NamedTuple):
    """They stand for a Dirichlet prior whose parameters are larger by 1."""

    pi: Floats
    theta: Floats
    psi: Floats

    @classmethod
    def of(cls, model: HMM, count: float, learn_pi: bool) -> Pseudocounts | None:
        """The model's zeros are its structure and get none, except those of a symbol that no state emits."""
        if isinstance(count, Real) and count == 0:
            return None
        require_positive("pseudocount", count)
        allowed = (model.pi > 0) & learn_pi, model.theta > 0, (model.psi > 0) | ~model.psi.any(axis=0)
        return cls(*(np.where(mask, float(count), 0.0) for mask in allowed))

    def log_prior(self, parameters: Floats) -> float:
        """Up to a constant, for parameters in the order of `HMM.parameters`."""
        counts = np.concatenate(self, axis=None)
        with np.errstate(divide="ignore"):
            return float(counts[counts > 0] @ np.log(parameters[counts > 0]))
