"""The one array of numbers that a run works in. Programs hold only places in it, so runs can share them."""

from __future__ import annotations

import numpy as np

from crnlang.ir import Column, Ints
from crnlang.jit import inline
from crnlang.numeric.types import F64, I32
from crnlang.vectors import where


class Cells:
    """Hands out places in the array.

    It starts with three runs of n cells: the state, the state as rates read it, and the lowest value that each species
    can take, which is 0 or -inf. Then come time, and whatever is asked for.
    """

    def __init__(self, n: int) -> None:
        self.n, self.time, self.size = n, 3 * n, 3 * n + 1
        self._literals: list[tuple[int, Column]] = []

    def take(self, count: int) -> I32:
        self.size += count
        return np.arange(self.size - count, self.size, dtype=np.int32)

    def take_one(self) -> int:
        self.size += 1
        return self.size - 1

    def literals(self, values: Column) -> Ints:
        """Cells that always hold this flat array of values."""
        self._literals.append((self.size, values))
        return self.take(len(values))

    def blank(self) -> F64:
        """The array, with nothing in it but the literals."""
        w = np.zeros(self.size)
        for first, values in self._literals:
            w[first : first + len(values)] = values
        return w


@inline
def load_state(w: F64, t: float, y: F64) -> None:
    """A solver may step a little below a species' lowest value. Rates then read that value instead."""
    n = len(y)
    for i in range(n):
        value, lowest = y[i], w[np.uint64(2 * n + i)]
        w[i], w[np.uint64(n + i)] = value, where(value < lowest, lowest, value)
    w[3 * n] = t
