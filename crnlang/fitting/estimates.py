"""The values to estimate: their bounds, their priors, and the coordinates in which they are searched for."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError
from crnlang.ir import Kind, Network

_OPEN_RANGE = 1e3  # where a bound is infinite, starts are drawn up to this many times the nominal value
_DEPTH = 1e-6  # above a bound of 0, they are drawn down to this share of the upper bound


@dataclass(frozen=True)
class Prior:
    """A SciPy distribution of the value or, with a `base`, of its logarithm, cut off at the bounds."""

    distribution: Any
    base: float | None = None
    is_of_value: bool = True  # the density is per unit of the value, and not of its logarithm

    def log_density(self, values: Floats, low: float, high: float) -> Floats:
        """It is not finite where the prior rules the value out."""
        with np.errstate(all="ignore"):
            density = self.distribution.logpdf(self._scaled(values)) - np.log(np.diff(self._shares(low, high))[0])
            return density - np.log(values * math.log(self.base)) if self.base and self.is_of_value else density

    def quantiles(self, shares: Floats, low: float, high: float) -> Floats:
        drawn = self.distribution.ppf(np.interp(shares, (0, 1), self._shares(low, high)))
        return self.base**drawn if self.base else drawn

    def _shares(self, low: float, high: float) -> Floats:
        return self.distribution.cdf(self._scaled(np.array([low, high])))

    def _scaled(self, values: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(values, 0)) / math.log(self.base) if self.base else values


@dataclass(frozen=True)
class Estimate:
    name: str
    low: float
    high: float
    nominal: float = math.nan
    prior: Prior | None = None
    starts: Prior | None = None  # where searches start, if not evenly between the bounds


class Space:
    """A value that must be positive is searched for as its logarithm, and any other in tenths of its range."""

    def __init__(self, estimates: Sequence[Estimate]) -> None:
        self.estimates = estimates
        low, high, nominal = np.array([(one.low, one.high, one.nominal) for one in estimates]).reshape(-1, 3).T
        self.lowest, self.highest, self.is_log = low, high, low > 0
        size = np.fmax.reduce([np.where(np.isfinite(one), np.abs(one), 0) for one in (low, high, nominal)])
        size[size == 0] = 1
        self._units = np.where(np.isfinite(high - low), (high - low) / 10, size)
        self.low, self.high = self.coordinates(low), self.coordinates(high)
        # Finite stand-ins for the bounds.
        self.near = self.coordinates(np.maximum(low, -_OPEN_RANGE * size))
        self.far = self.coordinates(np.minimum(high, _OPEN_RANGE * size))

    def coordinates(self, values: Floats) -> Floats:
        return np.where(self.is_log, np.log(np.where(self.is_log, values, 1)), values / self._units)

    def values(self, coordinates: Floats) -> Floats:
        with np.errstate(over="ignore"):
            values = np.where(self.is_log, np.exp(coordinates), coordinates * self._units)
        return np.where(coordinates <= self.low, self.lowest, np.where(coordinates >= self.high, self.highest, values))

    def stretch(self, values: Floats) -> Floats:
        """d value / d coordinate."""
        return np.where(self.is_log, values, self._units)

    def draw(self, random: np.random.Generator) -> Floats:
        shares = random.random(len(self.estimates))
        # A lower bound of 0 does not say how small the value may be, so every other draw is even in its logarithm.
        spaced = np.where((self.lowest == 0) & (random.random() < 0.5), _DEPTH**shares, shares)
        values = self.values(self.near + spaced * (self.far - self.near))
        for place, one in enumerate(self.estimates):
            if one.starts:
                values[place] = np.clip(one.starts.quantiles(shares[place], one.low, one.high), one.low, one.high)
        return values


def value_in(network: Network, name: str) -> float:
    """A param's value, or a species' start value."""
    family, slot = network.locate(name)
    table = network.x0 if family.kind is Kind.SPECIES else network.param_values
    return float(table[family.offset if slot is None else slot])


def without_start(name: str) -> str:
    """`A` for `start(A)`."""
    return name[6:-1] if name.startswith("start(") and name.endswith(")") else name


def estimates_of(network: Network, bounds: Mapping[str, Any]) -> list[Estimate]:
    """One for each member. A member's own bounds win over its family's."""
    found: dict[str, Estimate] = {}
    for given, pair in sorted(bounds.items(), key=lambda item: "[" in item[0]):
        name = without_start(given)
        try:
            low, high = map(float, () if isinstance(pair, str) else pair)
        except (TypeError, ValueError):
            raise CrnError(f"the bounds of `{given}` must be two numbers, as in (1e-3, 1e3), not {pair!r}") from None
        if not low < high:
            raise CrnError(f"the lower bound of `{given}` must be below its upper bound")
        family, slot = network.locate(name)
        if family.kind is Kind.DERIVED:
            raise CrnError(f"`{given}` is a derived quantity", hint="only params and start values can be estimated")
        if family.kind is Kind.SPECIES and not family.signed and low < 0:
            raise CrnError(f"the lower bound of `{given}` is negative, which its start value cannot be")
        for member in family.names() if slot is None else [family.name_of(slot)]:
            found[member] = Estimate(member, low, high, value_in(network, member))
    return list(found.values())
