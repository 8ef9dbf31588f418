"""PEtab's prior distributions, by the names of both versions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import stats

from crnlang.fitting.estimates import Prior

_DISTRIBUTIONS: dict[str, Callable[..., Any]] = {
    "cauchy": lambda location, scale: stats.cauchy(location, scale),
    "chisquare": lambda freedom: stats.chi2(freedom),
    "exponential": lambda scale: stats.expon(scale=scale),
    "gamma": lambda shape, scale: stats.gamma(shape, scale=scale),
    "laplace": lambda location, scale: stats.laplace(location, scale),
    "loguniform": lambda low, high: stats.loguniform(low, high),
    "normal": lambda mean, deviation: stats.norm(mean, deviation),
    "rayleigh": lambda scale: stats.rayleigh(scale=scale),
    "uniform": lambda low, high: stats.uniform(low, high - low),
}
_BASES = {"lin": None, "log": math.e, "log10": 10.0}


@np.errstate(all="ignore")
def prior(kind: str, numbers: Sequence[float], scale: str = "lin") -> Prior:
    """`scale` is the parameter's, which version 1 has. Raises ValueError if there is no such prior."""
    name, base, is_of_value = kind.replace("-", "").lower(), None, True
    if name.startswith("parameterscale"):
        name, base, is_of_value = name.removeprefix("parameterscale"), _BASES[scale], False
    elif name in ("lognormal", "loglaplace"):
        name, base = name.removeprefix("log"), math.e
    try:
        distribution = _DISTRIBUTIONS[name](*numbers)
    except (KeyError, TypeError):
        distribution = None
    if distribution is None or math.isnan(distribution.median()):
        raise ValueError(f"there is no prior `{kind}` with the parameters {';'.join(map(str, numbers)) or 'left out'}")
    return Prior(distribution, base, is_of_value)
