"""The three examples of Wiuf et al. (2023), "A reaction network scheme for hidden Markov model parameter learning"."""

from __future__ import annotations

from dataclasses import dataclass

from crnlang.hmm.fit import Fit
from crnlang.hmm.learning import learn
from crnlang.hmm.model import HMM
from crnlang.hmm.sequence_files import read_sequences

_COIN, _DIE, _EVEN = ["v1", "v2"], ["v1", "v2", "v3"], [0.5, 0.5]

# The model that rolled the casino's dice.
CASINO = HMM(
    [1, 0], [[0.95, 0.05], [0.25, 0.75]], [[0.34, 0.33, 0.33], [0.01, 0.01, 0.98]], _DIE, ["honest", "dishonest"]
)


@dataclass(frozen=True)
class Example:
    """The data, the start and the limits of one of the paper's examples."""

    sequences: str  # a bundled file
    start: HMM
    aux: str
    iterations: int | None  # of the classical run
    until: float | None  # of the paper's network
    learn_pi: bool = False

    def fits(self) -> dict[str, Fit]:
        """The paper's two runs, and the leaderless network run until it settles."""
        sequences, start, aux, pi = read_sequences(self.sequences), self.start, self.aux, self.learn_pi
        return {
            "classical": learn(sequences, start, "classical", iterations=self.iterations, learn_pi=pi),
            "paper": learn(sequences, start, wiring="paper", until=self.until, aux=aux, learn_pi=pi),
            "leaderless": learn(sequences, start, aux=aux, learn_pi=pi),
        }


EXAMPLES = {
    "figure 4a": Example("example-1", HMM(_EVEN, [_EVEN, _EVEN], [_EVEN, _EVEN], _COIN), "uniform", 10, 5),
    "figure 4b": Example(
        "example-1",
        HMM(_EVEN, [[0.774, 0.226], [0.427, 0.573]], [[0.916, 0.084], [0.51, 0.49]], _COIN),
        "e-step",
        1000,
        5500,
    ),
    "second example": Example(
        "example-2", HMM([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.6, 0.4], [0.6, 0.4]], _COIN), "uniform", 100, 200
    ),
    "casino": Example(
        "casino-train",
        HMM([0.83, 0.17], [[0.1, 0.9], [0.02, 0.98]], [[0.12, 0.08, 0.8], [0.07, 0.89, 0.04]], _DIE),
        "e-step",
        None,
        None,
        learn_pi=True,
    ),
}
