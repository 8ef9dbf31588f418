"""What is learned from a signal, and the file that keeps it."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError
from crnlang.dwell.model import Model, Path
from crnlang.dwell.topology import Durations, Topology
from crnlang.files import FilePath, read_json, write_text

FORMAT = "crnlang dwell profile"
VERSION = 1


class Training(NamedTuple):
    method: str
    samples: int
    hum: float  # the root mean square of what was removed
    glitches: int  # lone wild samples that were left out
    log_likelihood: float
    status: str
    residual: float


@dataclass(frozen=True, eq=False)
class Profile:
    """Two views of the same levels: chains, and the histograms that were learned from them and decode."""

    chains: Model
    durations: Durations
    prefers_histograms: bool
    training: Training

    @property
    def means(self) -> Floats:
        return self.chains.means

    @property
    def variances(self) -> Floats:
        return self.chains.variances

    @property
    def jumps(self) -> Floats:
        return self.durations.jumps

    @property
    def mean_dwells(self) -> Floats:
        return self.model.topology.mean_dwells()

    @cached_property
    def explicit(self) -> Model:
        return Model(self.means, self.variances, self.durations.topology())

    @property
    def model(self) -> Model:
        """The view that scores and samples. Histograms follow any shape, but only as far as their last bin."""
        return self.explicit if self.prefers_histograms else self.chains

    def sample(self, length: int, seed: int | np.random.Generator | None = None) -> tuple[Floats, Path]:
        """A signal, and its true levels."""
        return self.model.sample(length, seed)

    def to_json(self) -> str:
        topology = self.chains.topology
        pi, sources, targets, probabilities = (each.tolist() for each in topology.chain)
        fields = {
            "format": FORMAT,
            "version": VERSION,
            "means": self.means.tolist(),
            "variances": self.variances.tolist(),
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
        write_text(path, [self.to_json()])

    @classmethod
    def load(cls, path: FilePath) -> Profile:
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
    model = Model(fields["means"], fields["variances"], topology)
    if np.any(np.diff(model.means) < 0):
        raise CrnError("`means` must be in rising order")
    training = Training(*(fields[name] for name in Training._fields))
    return Profile(model, durations, bool(fields["prefers_histograms"]), training)


def _sums_to_one(rows: Floats) -> bool:
    return bool(np.all(rows >= 0) and np.allclose(rows.sum(-1), 1, rtol=0, atol=1e-4))
