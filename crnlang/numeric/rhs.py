"""The right-hand side and its Jacobian as Python callables, for SciPy's solvers and any others."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from crnlang.ir import Floats, Network
from crnlang.ir.slopes import Directions
from crnlang.ir.usage import refuse_changes
from crnlang.numeric.lowering import jacobian_pattern, lower
from crnlang.numeric.program import derivative, differentiate
from crnlang.numeric.tangents import by_cell, carry, carry_through_tape, new_tangents, room_for
from crnlang.numeric.types import I32

if TYPE_CHECKING:
    from scipy.sparse import csc_matrix


class RightHandSide:
    """`f(t, x)` is dx/dt over all species in state order, and `f.jacobian(t, x)` its sparse, analytic Jacobian."""

    def __init__(self, network: Network) -> None:
        refuse_changes(network, "a right-hand side")
        self._size = n = network.n_species
        self._lowered = network.structure.get(
            RightHandSide, lambda: lower(network, network.blocks, np.ones(n, bool), integrating=False)
        )
        formulas = self._lowered.formulas
        self._bound = formulas.cells.blank()
        formulas.bind(network, self._bound)
        formulas.refresh(self._bound)
        self._idle: list[Floats] = []  # cells that no call is using

    def __call__(self, t: float, x: ArrayLike) -> Floats:
        state = self._state(x)
        if state.ndim == 2:
            return np.stack([self(t, column) for column in state.T], axis=1)
        program, w, out = self._lowered.program, self._cells(), np.empty(self._size)
        derivative(program, program.tape, w, float(t), state, out)
        self._idle.append(w)
        return out

    def jacobian(self, t: float, x: ArrayLike) -> csc_matrix:
        """The sparse matrix whose entry (i, j) is the derivative of dx[i]/dt by x[j], at this time and state."""
        from scipy import sparse

        program, n, size = self._lowered.program, self._size, self._lowered.n_unknowns
        rows, columns = self._pattern
        slopes, w = np.zeros(len(rows)), self._cells()
        derivative(program, program.tape, w, float(t), self._state(x), np.empty(self._size))
        differentiate(program, w, np.arange(len(rows), dtype=np.uint32), slopes)
        self._idle.append(w)
        kept = columns >= 0
        full: Any = sparse.csr_matrix((slopes[kept], (rows[kept], columns[kept])), shape=(size, size))
        # The chain rule through the intermediate cells. Squaring reaches the end of a long sum in few rounds.
        through, inner = full[n:, :n], full[n:, n:]
        while inner.nnz:
            through, inner = through + inner @ through, inner @ inner
        return (full[:n, :n] + full[:n, n:] @ through).tocsc()

    def slopes(self, t: float, x: ArrayLike, directions: Directions) -> Floats:
        """df/dp along each direction, with the state held: a row for each species."""
        formulas, program, w = self._lowered.formulas, self._lowered.program, self._cells()
        count = len(directions.names)
        tangents = new_tangents(count, np.zeros(room_for(count, len(w))), self._size)
        by_cell(tangents, tangents.cells)[formulas.inputs] = directions.params
        derivative(program, program.tape, w, float(t), self._state(x), np.empty(self._size))
        carry_through_tape(formulas.whole, w, tangents)
        carry(program, w, tangents)
        self._idle.append(w)
        return by_cell(tangents, tangents.rates)

    def _cells(self) -> Floats:
        try:
            return self._idle.pop()
        except IndexError:
            return self._bound.copy()

    @cached_property
    def _pattern(self) -> tuple[I32, I32]:
        return jacobian_pattern(self._lowered)

    def _state(self, x: ArrayLike) -> Floats:
        state = np.array(x, float, order="C")
        if state.shape[:1] != (self._size,):
            raise ValueError(f"the network has {self._size} species, but the state has shape {state.shape}")
        return state


def rhs(network: Network) -> RightHandSide:
    """The network's right-hand side `f(t, x)`, with its sparse Jacobian as `f.jacobian(t, x)`."""
    return RightHandSide(network)
