"""The one array of numbers that a program works in."""

from __future__ import annotations

import numpy as np

from crnlang.ir import Bools, Column, Floats, Ints
from crnlang.numeric.types import F64, I32, joined


class Cells:
    """Hands out places in the array: the state, its positive part, time, and then whatever is asked for.

    A cell that follows the state has an *unknown*, a row and a column of its own in the Jacobian.
    """

    def __init__(self, x0: Floats, moving: Bools) -> None:
        self.n = n = int(moving.sum())
        self.time = 2 * n
        self.size = 2 * n + 1
        self.n_unknowns = n
        self._values: list[Column] = [np.zeros(self.size)]
        self._unknowns: list[Column] = [np.arange(n), np.arange(n), -1]
        self.of_species = np.empty(len(x0), np.int32)
        self.of_species[moving] = np.arange(n)
        self.of_species[~moving] = self.constants(x0[~moving])
        self.of_positive_part = np.where(moving, self.of_species + n, self.of_species)

    def constants(self, values: Column) -> Ints:
        return self._take(values, np.full(np.size(values), -1, np.int32)).reshape(np.shape(values))

    def computed(self, count: int) -> Ints:
        self.n_unknowns += count
        return self._take(np.zeros(count), np.arange(self.n_unknowns - count, self.n_unknowns, dtype=np.int32))

    def _take(self, values: Column, unknowns: Ints) -> Ints:
        self._values.append(values)
        self._unknowns.append(unknowns)
        self.size += len(unknowns)
        return np.arange(self.size - len(unknowns), self.size, dtype=np.int32)

    def values(self) -> F64:
        return joined(self._values, np.float64)

    def unknowns(self) -> I32:
        """For each cell its unknown, or -1."""
        return joined(self._unknowns, np.int32)
