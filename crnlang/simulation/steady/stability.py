"""The eigenvalues of a steady state within its conserved totals, each with a bound on its error."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crnlang.diagnostics import check_limit
from crnlang.ir import Bools, Floats, Ints, Network
from crnlang.simulation.steady.balance import ROUNDING, Balance, Layout, nearby, uneven

MAX_SPECIES = 2_000

Complexes = NDArray[np.complex128]


@dataclass(frozen=True)
class Spectrum:
    values: Complexes  # by falling real part
    errors: Floats

    @property
    def verdict(self) -> str:
        if (self.values.real > self.errors).any():
            return "unstable"
        return "marginal" if self.is_on_axis.any() else "stable"

    @property
    def is_on_axis(self) -> Bools:
        return np.abs(self.values.real) <= self.errors

    @property
    def is_singular(self) -> bool:
        return bool((np.abs(self.values) <= self.errors).any())


def require_eigenvalues(network: Network) -> None:
    check_limit(len(Layout.of(network).slots), MAX_SPECIES, "changing species for eigenvalues", network.name)


def spectrum(balance: Balance, x: Floats, is_exact: bool = False) -> Spectrum:
    """Unless x is exact but for rounding, the errors allow for its distance from the steady state."""
    require_eigenvalues(balance.network)
    if not len(x):
        return Spectrum(np.zeros(0, complex), np.zeros(0))
    found = _spectrum_at(balance, x)
    if is_exact:
        return found
    # A bound from the entries would be far too wide: beside fast reactions, their changes all but cancel.
    other = _spectrum_at(balance, nearby(balance, x))
    return Spectrum(found.values, found.errors + np.abs(other.values.real - found.values.real))


def _spectrum_at(balance: Balance, x: Floats) -> Spectrum:
    """With the errors of rounding."""
    states = np.array([x, x * (1 + ROUNDING * uneven(len(x)))])
    jacobian, beside = np.nan_to_num(balance.f.linearise(balance.layout.slots, states)[1], posinf=0, neginf=0)
    doubt = np.abs(beside - jacobian) + ROUNDING * np.abs(jacobian)
    if balance.layout.n_laws:
        free, bound, link = _reduction(balance, x)
        jacobian = jacobian[free][:, free] + jacobian[free][:, bound] @ link
        doubt = doubt[free][:, free] + doubt[free][:, bound] @ np.abs(link)
    # An unknown that is a block of its own has its diagonal entry for an eigenvalue.
    values, errors = jacobian.diagonal().astype(complex), doubt.diagonal().copy()
    for block in _blocks(jacobian):
        values[block], errors[block] = _eigenvalues(jacobian[block][:, block], doubt[block][:, block])
    order = np.lexsort((-values.imag, -values.real))
    return Spectrum(values[order], errors[order])


def _reduction(balance: Balance, x: Floats) -> tuple[Ints, Ints, Floats]:
    """The free species, those that the totals then fix, and the slopes of the second by the first.

    Each law fixes its most plentiful species, since a scarce one would be a small difference of large amounts.
    """
    laws, amounts = balance.coefficients.copy(), np.abs(x) * balance.volumes + 1e-300
    bound = np.zeros(len(laws), int)
    for row, law in enumerate(laws):
        bound[row] = pivot = np.argmax(np.abs(law) * amounts)
        law /= law[pivot]
        others = np.flatnonzero(laws[:, pivot])
        others = others[others != row]
        rest = laws[others] - laws[others, pivot, None] * law
        laws[others] = np.where(np.abs(rest) > 1e-12 * np.abs(laws[others]), rest, 0)
    free = np.delete(np.arange(len(x)), bound)
    return free, bound, -laws[:, free] * balance.volumes[free] / balance.volumes[bound, None]


def _blocks(matrix: Floats) -> list[Ints]:
    """The sets of several unknowns that all act on each other. Each has its own eigenvalues, on its own scale."""
    from crnlang.numeric.graph import graph_of, strong_components

    rows, columns = np.array(np.nonzero(matrix), np.int32)
    labels = strong_components(graph_of(rows, columns, len(matrix)), np.zeros(len(matrix), bool))
    return [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) > 1)]


def _eigenvalues(matrix: Floats, doubt: Floats) -> tuple[Complexes, Floats]:
    """`doubt` bounds the entries' errors. Eigenvalues that the large ones drown are taken from the inverse."""
    from scipy.linalg.lapack import dgebal, dgesv

    matrix, _, _, scales, _ = dgebal(matrix, scale=1)
    doubt = doubt * scales / scales[:, None]
    values, error = np.linalg.eigvals(matrix).astype(complex), doubt.sum(axis=1).max()
    values, errors = values[np.argsort(np.abs(values))], np.full(len(values), error)
    if np.abs(values.real).min() > 1e8 * error:
        return values, errors
    *_, inverse, is_singular = dgesv(matrix, np.eye(len(matrix)))
    if is_singular or not np.isfinite(inverse).all():
        return values, errors
    with np.errstate(all="ignore"):
        inverse_error = (np.abs(inverse) @ (doubt @ np.abs(inverse).sum(axis=1))).max()
        small = 1 / np.linalg.eigvals(inverse).astype(complex)
        small = small[inverse_error * np.abs(small) < np.minimum(0.1, error / np.abs(small))]
    values[: len(small)], errors[: len(small)] = small, inverse_error * np.abs(small) ** 2
    return values, errors
