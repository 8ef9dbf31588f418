"""What learning returns."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from crnlang.arrays import Floats
from crnlang.hmm.model import HMM
from crnlang.lazy import lazy_method

TIMED_METHODS = ("bw3", "stream")  # the others count iterations


@dataclass(frozen=True)
class LearningCurve:
    """The run at each check. The columns of `parameters` are named by `HMM.parameter_names`."""

    clock: Floats  # time, or iterations
    log_likelihood: Floats
    parameters: Floats


@dataclass(frozen=True, repr=False)
class Fit:
    """The result of `learn`: the learned `model`, how the run ended, and its `history`."""

    model: HMM
    log_likelihood: float
    status: str  # converged, stalled or stopped
    residual: float  # the largest change that one classical step would make to the model
    reason: str  # the status in words
    method: str
    wiring: str | None
    clock: float  # the time, or the number of iterations, that the model belongs to
    start: HMM
    history: LearningCurve
    interrupted: bool = False
    restarts: list[float] = field(default_factory=list)  # each start's final log-likelihood

    def to_dict(self) -> dict[str, Any]:
        """The result as `bw learn --json` writes it. JSON has no infinity, so that becomes None."""
        return {
            "model": self.model.to_dict(),
            "log_likelihood": _finite(self.log_likelihood),
            "status": self.status,
            "residual": _finite(self.residual),
            "reason": self.reason,
            "method": self.method,
            "wiring": self.wiring,
            **({"time": self.clock} if self.method in TIMED_METHODS else {"iterations": int(self.clock)}),
            "restarts": list(map(_finite, self.restarts)),
        }

    def summary(self) -> str:
        """One line with the method, the status, the log-likelihood and the residual."""
        method = self.method + (f", {self.wiring} wiring" if self.wiring else "")
        when = f"at t = {self.clock:.4g}" if self.method in TIMED_METHODS else f"at iteration {int(self.clock):,}"
        return f"{method}: {self.status} {when}, log-likelihood {self.log_likelihood:.4f}, residual {self.residual:.1e}"

    _repr_html_ = lazy_method("crnlang.display", "fit_html")

    def __repr__(self) -> str:
        return f"<Fit {self.summary()}>"


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
