"""What is learned from a signal, and the file that keeps it."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError
from crnlang.dwell.model import Model, Path
from crnlang.dwell.signals import LARGEST, Signals, require_same_rate
from crnlang.dwell.summary import summary
from crnlang.dwell.topology import Durations, Topology
from crnlang.dwell.units import factor
from crnlang.files import FilePath, read_json, write_text

FORMAT = "crnlang dwell profile"
VERSION = 1


class Training(NamedTuple):
    """How a profile was learned, and what was taken off the signal first."""

    method: str
    samples: int
    hum: float  # the root mean square of what was removed
    glitches: int  # samples taken for outliers
    log_likelihood: float
    status: str
    residual: float
    # The first release did not write these.
    hum_frequency: float = 0.0  # of the strongest line removed, in cycles a sample
    drift: float = 0.0  # the root mean square of the baseline
    levels_shown: int | None = None
    clock_frequency: float = 0.0  # of a periodic wave that was taken for the levels


@dataclass(frozen=True, eq=False)
class Profile:
    """The levels of a signal and their dwell times, which `fit` learns. Printing it gives a summary.

    It holds two models of the dwell times: the `chains`, and the histograms in `durations`, which decode.
    Arrays have an entry for each level, lowest mean first.
    """

    chains: Model
    durations: Durations
    prefers_histograms: bool
    training: Training
    rate: float | None = None  # samples a second
    unit: str | None = None

    @property
    def means(self) -> Floats:
        """The mean of each level, in `unit`."""
        return self.chains.means

    @property
    def variances(self) -> Floats:
        """The variance of the noise at each level."""
        return self.chains.variances

    @property
    def jumps(self) -> Floats:
        """`jumps[a, b]` is the probability that a dwell at level a is followed by one at level b."""
        return self.durations.jumps

    @property
    def mean_dwells(self) -> Floats:
        """The mean dwell at each level, in samples."""
        return self.model.topology.mean_dwells()

    @property
    def dwell_errors(self) -> Floats:
        """The standard errors of the mean dwells, in samples."""
        return self.model.topology.dwell_errors(self.training.samples)

    @property
    def mean_dwells_in_seconds(self) -> Floats:
        """The mean dwells in seconds. The profile must have a `rate`."""
        return self.mean_dwells / self._known_rate()

    @property
    def dwell_errors_in_seconds(self) -> Floats:
        """The standard errors of the mean dwells in seconds. The profile must have a `rate`."""
        return self.dwell_errors / self._known_rate()

    @property
    def hum_in_hertz(self) -> float:
        """The frequency of the strongest line that was removed, or 0. The profile must have a `rate`."""
        return self.training.hum_frequency * self._known_rate()

    def _known_rate(self) -> float:
        if self.rate is None:
            raise CrnError("the profile has no sample rate", hint="give `fit` one with `rate`")
        return self.rate

    @cached_property
    def explicit(self) -> Model:
        """The model whose dwell times are the histograms."""
        return replace(self.chains, topology=self.durations.topology())

    @property
    def model(self) -> Model:
        """The model that scores and samples: the histograms if they fit clearly better, and otherwise the chains."""
        return self.explicit if self.prefers_histograms else self.chains

    def sample(self, length: int, seed: int | np.random.Generator | None = None) -> tuple[Floats, Path]:
        """A simulated signal of `length` samples, and its true levels."""
        return self.model.sample(length, seed)

    def matched(self, signals: Signals) -> Signals:
        """The signals in this profile's unit. They must not have another sample rate."""
        if signals.rate and self.rate:
            require_same_rate("the signal", signals.rate, "the profile", self.rate)
        scale = factor(signals.unit, self.unit, "the signal")
        values = signals.values if scale == 1 else signals.values * scale
        return Signals(values, signals.bounds, signals.rate or self.rate, self.unit or signals.unit)

    def in_unit(self, unit: str | None) -> Profile:
        """The profile converted to another unit, such as `pA`. If either unit is None, it stays as it is."""
        if (scale := factor(self.unit, unit, "a profile")) == 1:
            return self
        chains = replace(self.chains, means=self.means * scale, variances=self.variances * scale**2)
        training = self.training._replace(hum=self.training.hum * scale, drift=self.training.drift * scale)
        return replace(self, chains=chains, training=training, unit=unit)

    def __str__(self) -> str:
        return "\n".join(summary(self))

    def to_json(self) -> str:
        """The text that `save` writes."""
        topology = self.chains.topology
        pi, sources, targets, probabilities = (each.tolist() for each in topology.chain)
        fields = {
            "format": FORMAT,
            "version": VERSION,
            "means": self.means.tolist(),
            "variances": self.variances.tolist(),
            "outliers": self.chains.outliers,
            "unit": self.unit,
            "rate": self.rate,
            "jumps": self.jumps.tolist(),
            "states": topology.levels.tolist(),
            "pi": pi,
            "transitions": list(zip(sources, targets, probabilities)),
            "histograms": [histogram.tolist() for histogram in self.durations.histograms],
            "tails": self.durations.tails.tolist(),
            "prefers_histograms": self.prefers_histograms,
            **self.training._asdict(),
        }
        return "{\n" + ",\n".join(f'  "{name}": {json.dumps(value)}' for name, value in fields.items()) + "\n}\n"

    def save(self, path: FilePath) -> None:
        """Writes the profile as JSON."""
        write_text(path, [self.to_json()])

    @classmethod
    def load(cls, path: FilePath) -> Profile:
        """Reads a profile that `save` or `crnlang dwell fit` wrote."""
        source, fields = read_json(path)
        try:
            return _parse(fields)
        except CrnError as error:
            raise CrnError(error.diagnostics[0].message, source.path, error.diagnostics[0].hint) from None
        except KeyError as error:
            raise CrnError(f"the profile has no {error}", source.path) from None
        except (TypeError, ValueError, OverflowError) as error:
            raise CrnError(f"the profile has a field of the wrong shape: {error}", source.path) from None


def _parse(fields: Any) -> Profile:
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise CrnError("this is not a dwell profile", hint="`crnlang dwell fit` writes one")
    if fields["version"] != VERSION:
        raise CrnError(f"the profile has format version {fields['version']}", hint="upgrade crnlang to read it")
    durations = Durations.of(fields["histograms"], fields["jumps"], fields["tails"])
    states, pi = fields["states"], np.array(fields["pi"], float)
    if set(states) != set(range(len(durations.histograms))):
        raise CrnError(f"`states` must name each level from 0 to {len(durations.histograms) - 1}, and no other")
    edges = {(source, target): probability for source, target, probability in fields["transitions"]}
    if not {state for pair in edges for state in pair} <= set(range(len(states))):
        raise CrnError(f"`transitions` must be between states 0 to {len(states) - 1}")
    if pi.shape != (len(states),) or not _sums_to_one(pi):
        raise CrnError(f"`pi` must be {len(states)} probabilities that sum to 1")
    topology = Topology.of(states, edges, pi)
    if not _sums_to_one(topology.matrix()):
        raise CrnError("the `transitions` out of each state must be probabilities that sum to 1")
    model = Model(fields["means"], fields["variances"], topology, fields.get("outliers", 0))
    if np.any(np.diff(model.means) < 0):
        raise CrnError("`means` must be in rising order")
    training = Training(*((Training._field_defaults | fields)[name] for name in Training._fields))
    rate, unit = fields.get("rate"), fields.get("unit")
    if not (rate is None or 0 < rate < LARGEST):
        raise CrnError("`rate` must be above 0 or null")
    for name in ("samples", "hum", "glitches", "hum_frequency", "drift", "clock_frequency"):
        if not (isinstance(size := getattr(training, name), int | float) and 0 <= size < LARGEST):
            raise CrnError(f"`{name}` must be a number, 0 or more")
    if not isinstance(unit, str | None):
        raise CrnError("`unit` must be text or null")
    return Profile(model, durations, bool(fields["prefers_histograms"]), training, rate, unit)


def _sums_to_one(rows: Floats) -> bool:
    return bool(np.all(rows >= 0) and np.allclose(rows.sum(-1), 1, rtol=0, atol=1e-4))
