"""The equations of a steady state: every rate of change is 0, and every conserved total is what it was at the start."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crnlang.diagnostics import CrnError
from crnlang.ir import Bools, Floats, Ints, Kind, Network
from crnlang.ir.batches import changed_species
from crnlang.ir.usage import Usage, refuse_changes

ROUNDING = 4e-15  # of a gross rate or a total: a smaller imbalance cannot be told from none
TINY = 1e-150  # stands for the size of a species that is absent

_SHIFT = 1e-10  # makes a singular matrix solvable


@dataclass(frozen=True)
class Layout:
    """The unknowns, which are the species that something changes, and the conservation laws among them."""

    slots: Ints
    signed: Bools
    n_laws: int
    laws: Ints  # for each term of a law: the law, the unknown and the coefficient
    members: Ints
    coefficients: Floats

    @classmethod
    def of(cls, network: Network) -> Layout:
        """Refuses a network whose equations change with time."""
        return network.structure.get(cls, lambda: cls._make(network))

    @classmethod
    def _make(cls, network: Network) -> Layout:
        from crnlang.analysis.conservation import conservation_laws, law_entries

        refuse_changes(network, "a steady state")
        if Usage(network, [block.rate for block in network.blocks]).time:
            hint = "simulate it for as long as it needs instead"
            raise CrnError("a rate reads `time`, so the network may leave any state of rest", network.name, hint)
        changes, signed = changed_species(network), np.zeros(network.n_species, bool)
        for family in network.of_kind(Kind.SPECIES):
            signed[family.slots] = family.signed
        slots, laws = np.flatnonzero(changes), [law for law in conservation_laws(network) if changes[law.slots[0]]]
        rows, members, coefficients = law_entries(laws)
        return cls(slots, signed[slots], len(laws), rows.astype(int), np.searchsorted(slots, members), coefficients)


class Balance:
    """The equations of one network. A state `x` holds the unknowns alone."""

    def __init__(self, network: Network) -> None:
        from crnlang.numeric.dense import DenseRightHandSide

        self.network, self.layout = network, Layout.of(network)
        self.f = DenseRightHandSide(network)
        self.start = network.x0[self.layout.slots]
        self.volumes = network.volumes[self.layout.slots]

    @cached_property
    def coefficients(self) -> Floats:
        """Of the amounts, with a row for each law."""
        layout = self.layout
        matrix = np.zeros((layout.n_laws, len(layout.slots)))
        matrix[layout.laws, layout.members] = layout.coefficients
        return matrix

    @cached_property
    def weights(self) -> Floats:
        """Likewise of the values."""
        return self.coefficients * self.volumes

    def totals(self, amounts: Floats) -> Floats:
        """What each law makes of these amounts, which may have columns."""
        layout = self.layout
        totals = np.zeros((layout.n_laws, *amounts.shape[1:]))
        np.add.at(totals, layout.laws, (amounts[layout.members].T * layout.coefficients).T)
        return totals

    def rates(self, x: Floats) -> Floats:
        return self.f(0, self.whole(x))[self.layout.slots]

    def whole(self, x: Floats) -> Floats:
        """The values of all species."""
        values = self.network.x0.copy()
        values[self.layout.slots] = x
        return values

    def linearise(self, states: Floats) -> Linear:
        rates, jacobians, gross = self.f.linearise(self.layout.slots, np.ascontiguousarray(states))
        sizes = np.abs(states) + TINY
        gross += TINY * (np.abs(jacobians).sum(axis=2) + TINY)
        excess = np.concatenate([rates, (states - self.start) @ self.weights.T], axis=1)
        totals = (sizes + np.abs(self.start)) @ np.abs(self.weights.T)
        return Linear(self.weights, sizes, jacobians, excess, np.concatenate([gross, totals], axis=1))


@dataclass(frozen=True)
class Linear:
    """The equations near some states, which are the first axis. The rates come first, and then the totals."""

    weights: Floats
    sizes: Floats
    jacobians: Floats
    excess: Floats  # what each equation is off by
    gross: Floats  # the size of its terms

    def is_balanced(self) -> Bools:
        return (np.abs(self.excess) / self.gross).max(axis=1) <= ROUNDING

    def matrices(self) -> Floats:
        """Newton's matrix, with each equation in units of its gross and each unknown in units of its size.

        Each law borders it with a row that holds the total, and a column that takes up the rate that the law repeats.
        """
        (count, size), order = self.sizes.shape, self.gross.shape[1]
        matrices = np.zeros((count, order, order))
        matrices[:, :size, :size], matrices[:, size:, :size] = self.jacobians, self.weights
        matrices[:, :, :size] *= self.sizes[:, None, :]
        matrices /= self.gross[:, :, None]
        if order > size:
            border = self.gross[:, :size, None] * self.weights.T
            matrices[:, :size, size:] = border / np.abs(border).max(axis=1, keepdims=True)
        return matrices

    def steps(self, damping: Floats | float = 0.0) -> Floats:
        """Newton's steps. With damping they are implicit Euler steps, of 1 / damping of each species' turnover time."""
        from scipy.linalg.lapack import dgesv

        matrices, steps, size = self.matrices(), -self.excess / self.gross, self.sizes.shape[1]
        diagonal = np.arange(size)
        matrices[:, diagonal, diagonal] -= np.reshape(damping, (-1, 1))
        for matrix, step in zip(matrices, steps):
            *_, solution, is_singular = dgesv(matrix, step)
            if is_singular:
                matrix[diagonal, diagonal] -= _SHIFT
                *_, solution, is_singular = dgesv(matrix, step)
            step[:] = np.nan if is_singular else solution
        return steps[:, :size] * self.sizes


def nearby(balance: Balance, x: Floats) -> Floats:
    """A state that is a few times as far from x as the true steady state may be.

    What differs between the two, such as the sign of an eigenvalue, is not known.
    """
    linear = balance.linearise(x[None])
    linear.excess[0, len(x) :] += (ROUNDING * linear.gross[0] * uneven(linear.gross.size))[len(x) :]
    with np.errstate(all="ignore"):
        step = np.nan_to_num(linear.steps(_SHIFT)[0], posinf=0, neginf=0)
    return x + 4 * np.abs(step)


def uneven(count: int) -> Floats:
    """Factors from 1 to 3, for rounding errors that must not cancel."""
    return 2 + np.sin(np.arange(count) ** 2)
