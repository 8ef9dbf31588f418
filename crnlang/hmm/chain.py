"""The forward-backward and Viterbi algorithms, for any Markov chain and any kind of evidence.

A state's probability can underflow and be needed later. So the passes run in floats, with a bound on what underflow
can have cost, and run again in wide numbers where that bound is not negligible.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crnlang.arrays import Floats
from crnlang.hmm import sweeps, wide
from crnlang.hmm.passes import FloatPasses, WidePasses, as_stretch, as_tiles, padded
from crnlang.hmm.sweeps import Positions
from crnlang.jit import kernel

Indices = NDArray[np.uint32]

# What alpha loses to underflow is divided by a position's probability and multiplied by beta. Down to this ratio of the
# two, that and the floor together change no count by more than about 1e-37.
LEAST_OVERLAP = 1e-240

_TABLE_BYTES = 2**26


class Chain(NamedTuple):
    """Start probabilities, and the allowed transitions in order of source and then of target."""

    pi: Floats
    sources: Indices
    targets: Indices
    probabilities: Floats

    @classmethod
    def dense(cls, pi: Floats, theta: Floats) -> Chain:
        sources, targets = np.indices(theta.shape, np.uint32).reshape(2, -1)
        return cls(np.array(pi, float), sources, targets, np.array(theta, float).ravel())


class Evidence(NamedTuple):
    """State h gives position l the likelihood `table[rows[l], columns[h]]`. Sequence r is `bounds[r]:bounds[r + 1]`.

    Likelihoods should be scaled to about 1 at most.
    """

    table: Floats
    rows: Indices
    columns: Indices
    bounds: NDArray[np.int64]


class Expectations(NamedTuple):
    log_likelihood: float
    impossible: int  # the first position that the model cannot produce, or -1
    starts: NDArray[Any]  # expected number of sequences that start in each state
    moves: NDArray[Any]  # expected uses of each transition
    emissions: NDArray[Any]  # expected uses of each entry of the evidence table
    # The least probability of a position, over the largest beta: how small a product of alpha and beta can matter.
    overlap: float = 1.0


def forward(chain: Chain, evidence: Evidence, alpha: Floats) -> tuple[float, int]:
    """The log-likelihood and the first impossible position, or -1.

    Fills `alpha`, each row normalised. With fewer rows than positions, it keeps only the latest.
    """
    fast, size = FloatPasses(chain, evidence), len(chain.pi)
    rows = fast.zeros(len(alpha), len(fast.pi))
    if (score := fast.sure_score(rows)) is not None:
        alpha[:] = rows[:, :size]
        return score, -1
    exact = WidePasses(chain, evidence)
    outcome = exact.forward(exact.whole, exact.zeros(size), wide_rows := exact.zeros(*alpha.shape))
    alpha[:] = wide.narrowed(wide_rows)
    return outcome


def backward(chain: Chain, evidence: Evidence, alpha: Floats, beta: Floats) -> tuple[Floats, Floats, Floats]:
    """The expected starts, moves and emissions. Fills `alpha` and `beta`, whose product is the posteriors.

    The counts are always right. The two tables fit in floats only down to `LEAST_OVERLAP`.
    """
    exact = WidePasses(chain, evidence)
    tables = exact.zeros(*alpha.shape), exact.zeros(*beta.shape)
    found = _narrowed(_sweep(exact, [exact.whole], *tables))
    alpha[:], beta[:] = map(wide.narrowed, tables)
    return found.starts, found.moves, found.emissions


def log_likelihood(chain: Chain, evidence: Evidence) -> tuple[float, int]:
    return forward(chain, evidence, np.empty((1, len(chain.pi))))


def expectations(chain: Chain, evidence: Evidence) -> Expectations:
    """The E-step. If a position is impossible, the counts are 0."""
    return float_expectations(chain, evidence) or _narrowed(wide_expectations(chain, evidence))


def float_expectations(chain: Chain, evidence: Evidence) -> Expectations | None:
    """The E-step, unless underflow may have changed it."""
    found = _expectations(FloatPasses(chain, evidence))
    return found if found.impossible < 0 and found.overlap > LEAST_OVERLAP else None


def wide_expectations(chain: Chain, evidence: Evidence) -> Expectations:
    """The E-step with its counts as wide numbers, so that even the smallest have all their digits."""
    return _expectations(WidePasses(chain, evidence))


def viterbi(chain: Chain, evidence: Evidence) -> tuple[Indices, float]:
    """The likeliest state at each position, over all sequences, and the log-probability of those paths."""
    tiles = as_tiles(chain)[0]
    with np.errstate(divide="ignore"):
        tiles, pi = tiles._replace(weights=np.log(tiles.weights)), np.log(padded(chain.pi))
        whole = as_stretch(evidence._replace(table=np.log(evidence.table)))
    stretches, pointers = _stretches(whole, len(pi), np.min_scalar_type(len(pi) - 1))
    best, spare, saved = np.zeros(len(pi)), np.empty(len(pi)), []
    for stretch in stretches:
        saved.append(best.copy())
        sweeps.maximise(tiles, pi, stretch, best, spare, pointers)
    path, state = np.empty(len(evidence.rows), np.uint32), int(best.argmax())
    for number in reversed(range(len(stretches))):
        if number < len(stretches) - 1:
            sweeps.maximise(tiles, pi, stretches[number], saved[number], spare, pointers)
        state = sweeps.trace(pointers, state, path[number * len(pointers) :][: len(pointers)])
    return path, float(best.max())


@kernel
def sample_path(chain: Chain, uniforms: Floats) -> Indices:
    """A path of states, one for each of these numbers in [0, 1)."""
    path = np.empty(len(uniforms), np.uint32)
    starts = np.searchsorted(chain.sources, np.arange(len(chain.pi) + 1))
    for l in range(len(uniforms)):
        first = starts[path[l - 1]] if l else 0
        options = chain.probabilities[first : starts[path[l - 1] + 1]] if l else chain.pi
        left, chosen = uniforms[l], 0
        for option in range(len(options)):
            if options[option] > 0 and left >= 0:
                left, chosen = left - options[option], option
        path[l] = chain.targets[first + chosen] if l else chosen
    return path


def _stretches(whole: Positions, width: int, dtype: np.dtype[Any]) -> tuple[list[Positions], NDArray[Any]]:
    """The positions in stretches, and a table with a row for each position of one. The others are swept twice."""
    length = len(whole.rows)
    step = max(1, min(length, _TABLE_BYTES // (width * dtype.itemsize)))
    stretches = [
        whole._replace(rows=whole.rows[l : l + step], opens=whole.opens[l : l + step + 1])
        for l in range(0, length, step)
    ]
    return stretches, np.empty((step, width), dtype)


def _expectations(passes: FloatPasses | WidePasses) -> Expectations:
    width = len(passes.pi)
    return _sweep(passes, *_stretches(passes.whole, width, passes.pi.dtype), passes.zeros(1, width))


def _sweep(passes: FloatPasses | WidePasses, stretches: list[Positions], alpha: Any, beta: Any) -> Expectations:
    passes.start_counting()
    latest: Any = passes.zeros(len(passes.pi))
    ahead, saved, score = latest.copy(), [], 0.0
    for number, stretch in enumerate(stretches):
        saved.append(latest.copy())
        part, impossible = passes.forward(stretch, latest, alpha)
        score += part
        if impossible >= 0:
            return Expectations(score, number * len(alpha) + impossible, *passes.counts())
    least, largest = 1.0, 1.0
    for stretch, before in zip(stretches[::-1], saved[::-1]):
        if stretch is not stretches[-1]:
            passes.forward(stretch, before, alpha)
        low, high = passes.backward(stretch, alpha, ahead, beta)
        least, largest = min(least, low), max(largest, high)
    return Expectations(score, -1, *passes.counts())._replace(overlap=least / largest)


def _narrowed(found: Expectations) -> Expectations:
    starts, moves, emissions = map(wide.narrowed, (found.starts, found.moves, found.emissions))
    return found._replace(starts=starts, moves=moves, emissions=emissions)
