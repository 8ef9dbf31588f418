"""The forward-backward and Viterbi algorithms, for any Markov chain and any kind of evidence."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crnlang.arrays import Floats
from crnlang.hmm import sweeps
from crnlang.hmm.sweeps import Stretch, Tiles
from crnlang.jit import kernel

Indices = NDArray[np.uint32]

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
    """State h gives position l the likelihood `table[rows[l], columns[h]]`. Sequence r is `bounds[r]:bounds[r + 1]`."""

    table: Floats
    rows: Indices
    columns: Indices
    bounds: NDArray[np.int64]


class Expectations(NamedTuple):
    log_likelihood: float
    impossible: int  # the first position that the model cannot produce, or -1
    starts: Floats  # expected number of sequences that start in each state
    moves: Floats  # expected uses of each transition
    emissions: Floats  # expected uses of each entry of the evidence table


def forward(chain: Chain, evidence: Evidence, alpha: Floats) -> tuple[float, int]:
    """The log-likelihood and the first impossible position, or -1.

    Fills `alpha`, each row normalised. With fewer rows than positions, it keeps only the latest.
    """
    pi = _padded(chain.pi)
    wide = np.zeros((len(alpha), len(pi)))
    outcome = sweeps.forward(_tiles(chain)[0], pi, _whole(evidence), np.zeros(len(pi)), wide)
    alpha[:] = wide[:, : len(chain.pi)]
    return outcome


def backward(chain: Chain, evidence: Evidence, alpha: Floats, beta: Floats) -> tuple[Floats, Floats, Floats]:
    """The expected starts, moves and emissions. Fills `beta` as `forward` fills `alpha`, though not normalised."""
    wide = _padded(beta)
    counts = _count(chain, evidence, [(_whole(evidence), _padded(alpha))], wide)
    beta[:] = wide[:, : len(chain.pi)]
    return counts


def log_likelihood(chain: Chain, evidence: Evidence) -> tuple[float, int]:
    return forward(chain, evidence, np.empty((1, len(chain.pi))))


def expectations(chain: Chain, evidence: Evidence) -> Expectations:
    """The E-step. If a position is impossible, the counts are 0."""
    tiles, pi = _tiles(chain)[0], _padded(chain.pi)
    stretches, alpha = _stretches(evidence, np.dtype(float))
    latest, saved, score = np.zeros(len(pi)), [], 0.0
    for number, stretch in enumerate(stretches):
        saved.append(latest.copy())
        part, impossible = sweeps.forward(tiles, pi, stretch, latest, alpha)
        score += part
        if impossible >= 0:
            nothing = (np.zeros(np.shape(like)) for like in (chain.pi, chain.probabilities, evidence.table))
            return Expectations(score, number * len(alpha) + impossible, *nothing)

    def replay() -> Iterator[tuple[Stretch, Floats]]:
        for stretch, before in zip(stretches[::-1], saved[::-1]):
            if stretch is not stretches[-1]:
                sweeps.forward(tiles, pi, stretch, before, alpha)
            yield stretch, alpha

    return Expectations(score, -1, *_count(chain, evidence, replay(), np.empty((1, len(pi)))))


def viterbi(chain: Chain, evidence: Evidence) -> tuple[Indices, float]:
    """The likeliest state at each position, over all sequences, and the log-probability of those paths."""
    tiles = _tiles(chain)[0]
    with np.errstate(divide="ignore"):
        tiles, pi = tiles._replace(weights=np.log(tiles.weights)), np.log(_padded(chain.pi))
        evidence = evidence._replace(table=np.log(evidence.table))
    stretches, pointers = _stretches(evidence, np.min_scalar_type(len(pi) - 1))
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


def _padded(values: NDArray[Any], dtype: type = float) -> NDArray[Any]:
    """The last axis filled up to whole quads with zeros, which makes states that are never reached."""
    size = values.shape[-1]
    wide: NDArray[Any] = np.zeros((*values.shape[:-1], size + -size % 4), dtype)
    wide[..., :size] = values
    return wide


def _tiles(chain: Chain) -> tuple[Tiles, NDArray[np.intp]]:
    """The transitions as tiles, and the place of each among their weights."""
    size = len(chain.pi)
    quads, lanes = np.divmod(chain.targets.astype(np.intp), 4)
    keys, tile = np.unique(quads * size + chain.sources, return_inverse=True)
    weights, places = np.zeros(4 * len(keys)), 4 * tile + lanes
    weights[places] = chain.probabilities
    first = np.searchsorted(keys, np.arange(0, size + 4, 4) // 4 * size)
    return Tiles(first.astype(np.uint32), (keys % size).astype(np.uint32), weights), places


def _whole(evidence: Evidence) -> Stretch:
    opens = np.zeros(len(evidence.rows) + 1, bool)
    opens[evidence.bounds] = True
    table, rows = np.ascontiguousarray(evidence.table, float), np.ascontiguousarray(evidence.rows, np.uint32)
    return Stretch(table, _padded(evidence.columns, np.uint32), rows, opens)


def _stretches(evidence: Evidence, dtype: np.dtype[Any]) -> tuple[list[Stretch], NDArray[Any]]:
    """The positions in stretches, and a table with a row for each position of one. The others are swept twice."""
    whole, length = _whole(evidence), len(evidence.rows)
    step = max(1, min(length, _TABLE_BYTES // (len(whole.columns) * dtype.itemsize)))
    stretches = [
        whole._replace(rows=whole.rows[l : l + step], opens=whole.opens[l : l + step + 1])
        for l in range(0, length, step)
    ]
    return stretches, np.empty((step, len(whole.columns)), dtype)


def _count(
    chain: Chain, evidence: Evidence, last_first: Iterable[tuple[Stretch, Floats]], beta: Floats
) -> tuple[Floats, Floats, Floats]:
    tiles, places = _tiles(chain)
    reverse = _tiles(chain._replace(sources=chain.targets, targets=chain.sources))[0]
    ahead, starts = np.zeros(beta.shape[1]), np.zeros(beta.shape[1])
    moves, emissions = np.zeros(len(tiles.weights)), np.zeros(evidence.table.shape)
    for stretch, alpha in last_first:
        sweeps.backward(tiles, reverse, stretch, alpha, ahead, beta, (starts, moves, emissions))
    return starts[: len(chain.pi)], moves[places] * chain.probabilities, emissions
