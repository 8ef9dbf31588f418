"""A chain and its evidence, laid out for the sweeps of one arithmetic. Each object adds up one E-step's counts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from crnlang.arrays import Floats
from crnlang.hmm import sweeps, wide
from crnlang.hmm.sweeps import Positions, Tiles
from crnlang.hmm.wide import Wide

if TYPE_CHECKING:
    from crnlang.hmm.chain import Chain, Evidence


class FloatPasses:
    """Fast, but a state can be lost to underflow."""

    def __init__(self, chain: Chain, evidence: Evidence) -> None:
        self.chain, self.pi, self.whole = chain, padded(chain.pi), as_stretch(evidence)
        self.tiles, self.places = as_tiles(chain)

    def zeros(self, *shape: int) -> Floats:
        return np.zeros(shape)

    def forward(self, stretch: Positions, latest: Floats, alpha: Floats) -> tuple[float, int]:
        return sweeps.forward(self.tiles, self.pi, stretch, latest, alpha, 0.0)[:2]

    def sure_score(self, alpha: Floats) -> float | None:
        """The log-likelihood, if no product can have underflowed, or else if its bound from above is no higher."""
        problem, size = (self.tiles, self.pi, self.whole), len(self.pi)
        score, impossible, least = sweeps.forward(*problem, self.zeros(size), alpha, 0.0)
        if impossible >= 0:
            return None
        start, move, likelihood = (
            float(one.min(where=one > 0, initial=1)) for one in (self.pi, self.tiles.weights, self.whole.table)
        )
        if min(start, least * move) * likelihood > sweeps.NOISE:
            return score
        bound = sweeps.forward(*problem, self.zeros(size), self.zeros(1, size), sweeps.FLOOR)[0]
        return score if bound - score < 1e-9 else None

    def start_counting(self) -> None:
        self.reverse = as_tiles(self.chain._replace(sources=self.chain.targets, targets=self.chain.sources))[0]
        self.sums = np.zeros(len(self.pi)), np.zeros(len(self.tiles.weights)), np.zeros(self.whole.table.shape)

    def backward(self, stretch: Positions, alpha: Floats, ahead: Floats, beta: Floats) -> tuple[float, float]:
        return sweeps.backward(self.tiles, self.reverse, self.pi, stretch, alpha, ahead, beta, self.sums)

    def counts(self) -> tuple[Floats, Floats, Floats]:
        starts, moves, emissions = self.sums
        with np.errstate(invalid="ignore", under="ignore"):
            moves = moves[self.places] * self.chain.probabilities
        return starts[: len(self.chain.pi)], np.where(moves > sweeps.NOISE, moves, 0), emissions


class WidePasses:
    """Several times slower, and right however unlikely a state becomes."""

    def __init__(self, chain: Chain, evidence: Evidence) -> None:
        self.pi, self.allowed, whole = wide.widened(chain.pi), chain.probabilities > 0, as_stretch(evidence)
        ends = chain.sources[self.allowed], chain.targets[self.allowed]
        self.chain = wide.WideChain(self.pi, *ends, wide.widened(chain.probabilities[self.allowed]))
        self.whole = whole._replace(table=wide.widened(whole.table))

    def zeros(self, *shape: int) -> Wide:
        return np.full(shape, wide.ZERO)

    def forward(self, stretch: Positions, latest: Wide, alpha: Wide) -> tuple[float, int]:
        return wide.forward(self.chain, stretch, latest, alpha)

    def start_counting(self) -> None:
        self.sums = self.zeros(len(self.pi)), self.zeros(len(self.chain.sources)), self.zeros(*self.whole.table.shape)

    def backward(self, stretch: Positions, alpha: Wide, ahead: Wide, beta: Wide) -> tuple[float, float]:
        return wide.backward(self.chain, stretch, alpha, ahead, beta, self.sums)

    def counts(self) -> tuple[Wide, Wide, Wide]:
        moves = self.zeros(len(self.allowed))
        moves[self.allowed] = self.sums[1]
        return self.sums[0], moves, self.sums[2]


def padded(values: NDArray[Any], dtype: type = float) -> NDArray[Any]:
    """Filled up to whole quads with zeros, which makes states that are never reached."""
    return np.concatenate([np.asarray(values, dtype), np.zeros(-len(values) % 4, dtype)])


def as_tiles(chain: Chain) -> tuple[Tiles, NDArray[np.intp]]:
    """The transitions as tiles, and the place of each among their weights."""
    size = len(chain.pi)
    quads, lanes = np.divmod(chain.targets.astype(np.intp), 4)
    keys, tile = np.unique(quads * size + chain.sources, return_inverse=True)
    weights, places = np.zeros(4 * len(keys)), 4 * tile + lanes
    weights[places] = chain.probabilities
    first = np.searchsorted(keys, np.arange(0, size + 4, 4) // 4 * size)
    return Tiles(first.astype(np.uint32), (keys % size).astype(np.uint32), weights), places


def as_stretch(evidence: Evidence) -> Positions:
    opens = np.zeros(len(evidence.rows) + 1, bool)
    opens[evidence.bounds] = True
    table, rows = np.ascontiguousarray(evidence.table, float), np.ascontiguousarray(evidence.rows, np.uint32)
    return Positions(table, padded(evidence.columns, np.uint32), rows, opens)
