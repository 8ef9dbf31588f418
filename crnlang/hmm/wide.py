"""Forward and backward sweeps in numbers that cannot underflow.

A *wide* number is `m * 2 ** (256 * e)`, kept as the complex number `m + ej`. Unlike a logarithm, it has all its digits
however small it is, and a sum takes no exponential.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crnlang.arrays import Floats
from crnlang.hmm.sweeps import Indices, Positions
from crnlang.jit import hot_kernel, inline

Wide = NDArray[np.complex128]

ZERO, _ONE = complex(0, -math.inf), complex(1, 0)

_BITS = 256
_UNIT = 2.0**_BITS
_LARGEST = 2.0 ** (_BITS // 2)  # of m, and the inverse of its least


class WideChain(NamedTuple):
    pi: Wide
    sources: Indices
    targets: Indices
    probabilities: Wide


def widened(values: Floats) -> Wide:
    powers = (np.frexp(values)[1] + _BITS // 2 - 1) // _BITS
    return np.where(values > 0, np.ldexp(values, -_BITS * powers) + 1j * powers, ZERO)


def narrowed(values: Wide) -> Floats:
    """The nearest floats, which may be 0 or infinite."""
    with np.errstate(over="ignore", under="ignore"):
        return np.ldexp(values.real, _BITS * np.clip(values.imag, -8, 8).astype(np.intc))


def proportions(rows: Wide) -> Floats:
    """Floats in the same ratios as each row's numbers."""
    return narrowed(rows - 1j * np.nan_to_num(rows.imag.max(axis=-1, keepdims=True), neginf=0))


@inline
def _number(m: float, e: float) -> complex:
    if m < 1 / _LARGEST:
        return complex(m * _UNIT, e - 1)
    return complex(m / _UNIT, e + 1) if m > _LARGEST else complex(m, e)


@inline
def _times(a: complex, b: complex) -> complex:
    return _number(a.real * b.real, a.imag + b.imag)


@inline
def _inverse(a: complex) -> complex:
    return complex(1 / a.real, -a.imag)


@inline
def _plus(a: complex, b: complex) -> complex:
    if a.imag == b.imag:
        return _number(a.real + b.real, a.imag)
    if a.imag < b.imag:
        a, b = b, a
    return _number(a.real + b.real / _UNIT, a.imag) if a.imag == b.imag + 1 else a


@inline
def _float(a: complex) -> float:
    return a.real if a.imag == 0 else math.ldexp(a.real, _BITS * int(min(8, max(-8, a.imag))))


@inline
def _likelihood(stretch: Positions, l: int, h: int) -> complex:
    return stretch.table[stretch.rows[l], stretch.columns[h]]


@hot_kernel
def forward(chain: WideChain, stretch: Positions, latest: Wide, alpha: Wide) -> tuple[float, int]:
    """As `sweeps.forward`."""
    likelihood = _ONE
    for l in range(len(stretch.rows)):
        row, total = alpha[l % len(alpha)], ZERO
        for h in range(len(row)):
            row[h] = chain.pi[h] if stretch.opens[l] else ZERO
        for t in range(0 if stretch.opens[l] else len(chain.sources)):
            target = chain.targets[t]
            row[target] = _plus(row[target], _times(latest[chain.sources[t]], chain.probabilities[t]))
        for h in range(len(row)):
            row[h] = _times(row[h], _likelihood(stretch, l, h))
            total = _plus(total, row[h])
        if not total.real > 0:
            return -math.inf, l
        likelihood, scale = _times(likelihood, total), _inverse(total)
        for h in range(len(row)):
            row[h] = latest[h] = _times(row[h], scale)
    return math.log(likelihood.real) + likelihood.imag * math.log(_UNIT), -1


@hot_kernel
def backward(
    chain: WideChain, stretch: Positions, alpha: Wide, ahead: Wide, beta: Wide, counts: tuple[Wide, Wide, Wide]
) -> tuple[float, float]:
    """As `sweeps.backward`, with the moves whole and by transition."""
    starts, moves, emissions = counts
    least, largest = 1.0, 1.0
    for l in range(len(stretch.rows) - 1, -1, -1):
        row, filtered, used = beta[l % len(beta)], alpha[l], emissions[stretch.rows[l]]
        transitions, total, opening = 0 if stretch.opens[l + 1] else len(chain.sources), ZERO, ZERO
        for h in range(len(row)):
            row[h] = _ONE if stretch.opens[l + 1] else ZERO
        for t in range(transitions):
            source = chain.sources[t]
            row[source] = _plus(row[source], _times(chain.probabilities[t], ahead[chain.targets[t]]))
        for h in range(len(row)):
            total = _plus(total, _times(filtered[h], row[h]))
        scale = _inverse(total)
        for t in range(transitions):
            onward = _times(chain.probabilities[t], ahead[chain.targets[t]])
            moves[t] = _plus(moves[t], _times(_times(filtered[chain.sources[t]], scale), onward))
        for h in range(len(row)):
            row[h] = _times(row[h], scale)
            ahead[h] = _times(row[h], _likelihood(stretch, l, h))
            gamma, column = _times(row[h], filtered[h]), stretch.columns[h]
            used[column] = _plus(used[column], gamma)
            if stretch.opens[l]:
                starts[h], opening = _plus(starts[h], gamma), _plus(opening, _times(chain.pi[h], ahead[h]))
            if row[h].imag >= 0 and largest < math.inf:
                largest = max(largest, _float(row[h]))
        least = min(least, _float(total), _float(opening) if stretch.opens[l] else 1.0)
    return least, largest
