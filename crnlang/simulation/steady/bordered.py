"""Linear equations in a network's Jacobian with the conserved totals held, for networks of any size."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from crnlang.ir import Floats, Ints
from crnlang.simulation.steady.balance import Balance

_MOST_DENSE = 150  # unknowns


class Entries(NamedTuple):
    """A matrix's entries. Those in the same place add up."""

    rows: Ints
    columns: Ints
    values: Floats

    @property
    def largest(self) -> float:
        return float(np.abs(self.values).max(initial=0))


def jacobian_entries(balance: Balance, x: Floats, others: Ints | None = None) -> Entries:
    """Over the unknowns, followed by any other species. An entry that is not finite counts as 0."""
    slots, state = balance.layout.slots, balance.whole(x)
    if others is not None:
        slots = np.concatenate([slots, others])
    if len(slots) <= _MOST_DENSE:
        dense = balance.f.linearise(slots, state[None, slots])[1][0]
        rows, columns = np.nonzero(dense)
        values = dense[rows, columns]
    else:
        matrix = balance.f.jacobian(0, state)[slots][:, slots].tocoo()
        rows, columns, values = matrix.row, matrix.col, matrix.data
    return Entries(rows, columns, np.where(np.isfinite(values), values, 0))


class Bordered:
    """The factors of `shift - jacobian`, which each law borders with a row and a column that hold its total.

    The column spreads any correction over the law's species by their sizes, so that none is pushed below 0.
    Raises ZeroDivisionError if the matrix is singular.
    """

    def __init__(self, balance: Balance, jacobian: Entries, sizes: Floats, shift: float, faintness: float) -> None:
        layout, size = balance.layout, len(sizes)
        laws, members, diagonal = layout.laws, layout.members, np.arange(size)
        weights = layout.coefficients * balance.volumes[members]
        shares = sizes[members] / np.bincount(laws, sizes[members])[laws]
        # The rows are long, and would fill the factors if they were chosen as pivots, so they are scaled down.
        self._faint = faintness / np.bincount(laws, np.abs(weights), layout.n_laws)
        matrix = Entries(
            np.concatenate([jacobian.rows, diagonal, size + laws, members]),
            np.concatenate([jacobian.columns, diagonal, members, size + laws]),
            np.concatenate([-jacobian.values, np.full(size, shift), weights * self._faint[laws], weights * shares]),
        )
        factor = _dense_factors if size <= _MOST_DENSE else _sparse_factors
        self._matrix, self._solve, self._pivots = factor(matrix, size + layout.n_laws)

    def solve(self, rates: Floats, totals: Floats) -> Floats:
        """The change of state that takes up these rates and adds this to the totals. Both may have columns."""
        return self._solve(self._right(rates, totals))[: len(rates)]

    def refined(self, rates: Floats, totals: Floats) -> Floats:
        """The same with one correction, which makes the entries of scarce species accurate too."""
        first = self._solve(right := self._right(rates, totals))
        return (first + self._solve(right - self._matrix @ first))[: len(rates)]

    def log_determinant(self) -> float:
        return float(np.log(np.abs(self._pivots())).sum())

    def _right(self, rates: Floats, totals: Floats) -> Floats:
        return np.concatenate([rates, (totals.T * self._faint).T])


Factors = tuple[Any, Callable[[Floats], Floats], Callable[[], Floats]]  # the matrix, its solver, and its pivots


def _dense_factors(matrix: Entries, order: int) -> Factors:
    from scipy.linalg.lapack import dgetrf, dgetrs

    dense = np.bincount(matrix.rows * order + matrix.columns, matrix.values, order**2).reshape(order, order)
    factors, swaps, is_singular = dgetrf(dense)
    if is_singular:
        raise ZeroDivisionError
    return dense, lambda right: dgetrs(factors, swaps, right)[0], factors.diagonal


def _sparse_factors(matrix: Entries, order: int) -> Factors:
    from scipy.sparse import csc_matrix
    from scipy.sparse.linalg import splu

    sparse = csc_matrix((matrix.values, (matrix.rows, matrix.columns)), (order, order))
    try:
        factors = splu(sparse, "MMD_AT_PLUS_A", diag_pivot_thresh=1e-4)
    except RuntimeError:
        raise ZeroDivisionError from None
    return sparse, factors.solve, lambda: factors.U.diagonal()
