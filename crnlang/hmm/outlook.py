"""Tries a small network out, to tell whoever exports it whether it will learn."""

from __future__ import annotations

import time
from dataclasses import replace

from crnlang.diagnostics import CrnError
from crnlang.hmm.design import Design
from crnlang.hmm.fit import Fit
from crnlang.hmm.learning import learn
from crnlang.hmm.model import HMM
from crnlang.hmm.observations import Observations
from crnlang.hmm.sizes import size_of

_MOST_REACTIONS = 50_000  # that the data leave on
_SECONDS = 1.5  # of processor time for one trial


def outlook(design: Design, data: Observations, model: HMM) -> str | None:
    """Whether BW3 reaches a Baum-Welch fixed point, and if not what does. None where finding out would take long."""
    if design.method != "bw3" or design.primed or not (fit := _trial(design, data, model)):
        return None
    if fit.status == "converged":
        return f"this network reaches a Baum-Welch fixed point {_ending(fit)}"
    text = f"this network does not reach a Baum-Welch fixed point: it has {fit.status} {_ending(fit)}"
    if design.wiring == "leaderless":
        return f"{text}\n  {fit.reason}\n  try another --start or --seed, or a --pseudocount"
    other = _trial(replace(design, wiring="leaderless", leaders=(None, None)), data, model)
    if other is None:
        return f"{text}\n  write it with --wiring leaderless, which has no leaders for groups to freeze at"
    if other.status == "converged":
        return f"{text}\n  write it with --wiring leaderless, which reaches one {_ending(other)}"
    return f"{text}\n  nor does --wiring leaderless; try that with another --start or --seed, or a --pseudocount"


def _ending(fit: Fit) -> str:
    return f"by t = {fit.clock:.3g}, with log-likelihood {fit.log_likelihood:.4f}"


def _trial(design: Design, data: Observations, model: HMM) -> Fit | None:
    if size_of(replace(design, pruned=True), data, model).reactions > _MOST_REACTIONS:
        return None
    began = None

    def watch(start: int, clock: float, log_likelihood: float) -> None:
        nonlocal began
        if clock:  # the kernels have been loaded
            began = began or time.process_time()
            if time.process_time() - began > _SECONDS:
                raise CrnError("the trial takes too long")

    options = {
        name: getattr(design, name) for name in ("wiring", "aux", "learn_pi", "leaders", "speeds", "pseudocount")
    }
    try:
        fit = learn(data, model, progress=watch, **options)
    except CrnError:
        return None
    return None if fit.interrupted else fit
