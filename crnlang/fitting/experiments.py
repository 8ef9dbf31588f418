"""What was done and what was measured, as plain data. Where a field is `float | str`, text names a quantity."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Measurement(NamedTuple):
    time: float  # inf for the steady state
    quantity: str
    value: float
    noise: float | str  # the scale of the distribution
    label: str  # measurements with one label share a panel of the plot
    scale: str = "lin"  # or log or log10: where the noise is added
    distribution: str = "normal"  # or laplace


class Period(NamedTuple):
    """A stretch of an experiment. One that starts at -inf runs to its steady state.

    It begins with the network's own values, apart from `changes`. A change that names a quantity takes that quantity's
    value at the end of the period before, which is how the state is carried on. In a first period it names a param.
    """

    start: float
    changes: Mapping[str, float | str]


@dataclass(frozen=True)
class Experiment:
    name: str
    periods: Sequence[Period]
    measurements: Sequence[Measurement]
