"""The right-hand side with a dense Jacobian, at many states in one call, for Newton's method on small networks."""

from __future__ import annotations

import numpy as np

from crnlang.ir import Floats, Ints, Network
from crnlang.jit import hot_kernel
from crnlang.numeric.program import Program, derivative, differentiate
from crnlang.numeric.rhs import RightHandSide
from crnlang.numeric.types import F64, I32, U32


class DenseRightHandSide(RightHandSide):
    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._x0 = network.x0
        self._program, self._tables = network.structure.get(DenseRightHandSide, self._prepare)

    def linearise(self, slots: Ints, states: Floats) -> tuple[Floats, Floats, Floats]:
        """For each row of values of these species, their rates of change, the Jacobian, and their gross rates.

        A gross rate adds up the sizes of all that goes into a rate, so that its rounding error is about 1e-16 of it.
        """
        count, size, n, unknowns = *states.shape, self._size, self._lowered.n_unknowns
        rates, gross, jacobians = np.empty((count, size)), np.empty((count, size)), np.zeros((count, size, size))
        work = np.empty(n), np.empty(len(self._tables[0])), np.empty(unknowns), np.empty((unknowns - n, size))
        w, places = self._cells(), np.full(n, -1)
        places[slots] = np.arange(size)
        _linearise(self._program, w, self._x0.copy(), places, self._tables, work, states, rates, jacobians, gross)
        self._idle.append(w)
        return rates, jacobians, gross

    def _prepare(self) -> tuple[Program, tuple[I32, I32, U32, Ints]]:
        rows, columns = self._pattern
        unknowns = self._lowered.unknowns
        inner = np.flatnonzero(unknowns >= self._size)
        tables = rows, columns, np.arange(len(rows), dtype=np.uint32), inner[np.argsort(unknowns[inner])]
        return self._lowered.program, tables


@hot_kernel
def _linearise(
    program: Program,
    w: F64,
    x: F64,
    places: Ints,
    tables: tuple[I32, I32, U32, Ints],
    work: tuple[F64, F64, F64, F64],
    states: F64,
    rates: F64,
    jacobians: F64,
    gross: F64,
) -> None:
    rows, columns, slots, inner_cells = tables
    all_rates, slopes, sizes, gradients = work
    n, size = len(x), states.shape[1]
    for state in range(len(states)):
        for i in range(n):
            if places[i] >= 0:
                x[i] = states[state, places[i]]
        derivative(program, program.tape, w, 0.0, x, all_rates)
        slopes[:] = 0
        differentiate(program, w, slots, slopes)
        for i in range(n):
            sizes[i] = 0
        for i in range(len(inner_cells)):
            sizes[n + i] = abs(w[inner_cells[i]])
            gradients[i][:] = 0
        # The slopes come in the order of evaluation, so one pass applies the chain rule.
        for entry in range(len(rows)):
            row, column, slope = rows[entry], columns[entry], slopes[entry]
            if column < 0 or slope == 0 or (row < n and places[row] < 0):
                continue
            target = jacobians[state, places[row]] if row < n else gradients[row - n]
            if column >= n:
                sizes[row] += abs(slope) * sizes[column]
                for j in range(size):
                    target[j] += slope * gradients[column - n, j]
            else:
                sizes[row] += abs(slope * x[column])
                if places[column] >= 0:
                    target[places[column]] += slope
        for i in range(n):
            if places[i] >= 0:
                rates[state, places[i]] = all_rates[i]
                gross[state, places[i]] = sizes[i] + abs(all_rates[i])
