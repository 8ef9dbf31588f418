"""Start values as whole molecules, with every conserved total as near to its own as whole molecules can be."""

from __future__ import annotations

import numpy as np

from crnlang.diagnostics import CrnError, warn
from crnlang.ir import Bools, Floats, Ints, Network
from crnlang.stochastic.followers import followers

MAX_COUNT = 10**15  # with room to grow, below where a float stops counting in ones

# Rounding that changes a total by this share, or leaves this share of it with no molecule, is refused or reported.
_REFUSED_SHARE, _REPORTED_SHARE = 0.2, 0.01
_HINT = "raise the volume: it is the number of molecules in one unit of amount"


def start_counts(network: Network, counted: Bools, volume: float) -> Floats:
    """The molecules of each counted species."""
    wanted = np.where(counted, network.x0 * network.volumes * volume, 0)
    if wanted.max(initial=0) > MAX_COUNT:
        slot = int(wanted.argmax())
        name = network.species_name(slot)
        message = f"`{name}` starts with {wanted[slot]:.3g} molecules; the limit is {MAX_COUNT:.0e}"
        raise CrnError(message, network.name, "use a smaller volume, or a deterministic run")
    counts = wanted.round()
    wanted = np.where(np.isclose(wanted, counts, rtol=1e-12, atol=0), counts, wanted)
    if (wanted != counts).any():
        wanted = np.where(followers(network), counts, wanted)
        totals = _Totals(network)
        totals.keep(wanted, counts)
        _check(network, volume, totals, wanted, counts)
    return counts[counted]


class _Totals:
    """The conservation laws as a sparse matrix, and after them a row for each species that is in none."""

    def __init__(self, network: Network) -> None:
        from crnlang.analysis.conservation import conservation_laws, law_entries

        laws = conservation_laws(network)
        rows, bound, weights = law_entries(laws)
        free = np.setdiff1d(np.arange(network.n_species), bound)
        self.count = len(laws) + len(free)
        self.rows = np.concatenate([rows, np.arange(len(laws), self.count)])
        self.slots = np.concatenate([bound, free])
        self.weights = np.concatenate([weights, np.ones(len(free))])

    def sum(self, terms: Floats | Bools) -> Floats:
        return np.bincount(self.rows, terms, self.count).astype(float)

    def keep(self, wanted: Floats, counts: Floats) -> None:
        """Corrects counts that were rounded one by one."""
        lacking = self.sum(self.weights * (wanted - counts)[self.slots])
        is_tangled = self.sum((self.weights != 1) | (np.bincount(self.slots)[self.slots] > 1)) > 0
        # In a plain group, what is lacking goes to the largest remainders, or comes from the smallest.
        moves = np.where(is_tangled, 0, lacking.round())[self.rows]
        order = np.lexsort((np.sign(moves) * (counts - wanted)[self.slots], self.rows))
        chosen = order[np.arange(len(order)) - np.searchsorted(self.rows, self.rows) < np.abs(moves)]
        counts[self.slots[chosen]] += np.sign(moves[chosen])
        if (np.abs(lacking[is_tangled]) > 0.5).any():
            self._solve(is_tangled[self.rows], lacking[is_tangled], wanted, counts)

    def _solve(self, entries: Bools, lacking: Floats, wanted: Floats, counts: Floats) -> None:
        """Laws that share species make an integer program: first miss the totals least, then the start values."""
        from scipy import sparse
        from scipy.optimize import Bounds, LinearConstraint, milp

        rows = np.unique(self.rows[entries], return_inverse=True)[1]
        slots, columns = np.unique(self.slots[entries], return_inverse=True)
        laws, slack = sparse.csr_array((self.weights[entries], (rows, columns))), sparse.eye_array(len(lacking))
        # The unknowns are the molecules to add, those to remove, and each total's shortfall and excess.
        # A species that starts at 0 gets molecules only if there is no other way.
        remainders, misses = (wanted - counts)[slots], np.ones(2 * len(lacking))
        adding = 1 - 2 * np.maximum(remainders, 0) + 10 * (wanted[slots] == 0)
        removing = 1 + 2 * np.minimum(remainders, 0)
        solution = milp(
            np.r_[adding + 1e-3, removing + 1e-3, 1e4 * misses],
            integrality=np.r_[np.ones(2 * len(slots)), 0 * misses],
            bounds=Bounds(0, np.r_[np.full(len(slots), np.inf), counts[slots], np.inf * misses]),
            constraints=LinearConstraint(sparse.hstack([laws, -laws, slack, -slack]), *[lacking.round()] * 2),
        )
        added, removed = solution.x[: 2 * len(slots)].round().reshape(2, -1)
        counts[slots] += added - removed


def _check(network: Network, volume: float, totals: _Totals, wanted: Floats, counts: Floats) -> None:
    terms = np.abs(totals.weights) * wanted[totals.slots]
    is_lost = counts[totals.slots] == 0
    changes = np.abs(totals.sum(totals.weights * (counts - wanted)[totals.slots]))
    sizes = np.maximum(totals.sum(terms), np.finfo(float).tiny)
    changed, lost = changes / sizes, totals.sum(terms * is_lost) / sizes

    def describe(shares: Floats) -> str:
        slots: Ints = totals.slots[totals.rows == shares.argmax()]
        slot = int(slots[np.argmax(np.abs(counts - wanted)[slots] * (1 + 2 * (counts[slots] == 0)))])
        name = network.species_name(slot)
        return f"`{name}` would start with {counts[slot]:.0f} molecules in place of {wanted[slot]:.3g}"

    if (worst := np.maximum(changed, lost)).max() > _REFUSED_SHARE + 1e-9:
        raise CrnError(f"volume {volume:g} is too small for the start values: {describe(worst)}", network.name, _HINT)
    if changed.max() > _REPORTED_SHARE:
        message = f"whole molecules change a start value or total by {changed.max():.0%}: {describe(changed)}"
        warn(message, network.name, _HINT, stacklevel=5)
