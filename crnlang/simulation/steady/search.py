"""A search for all steady states: Newton's method from many starts at once, on every scale."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from crnlang.arguments import require_count, require_tolerances
from crnlang.diagnostics import CrnError, check_limit, warn
from crnlang.ir import Bools, Floats, Network
from crnlang.simulation.run import species_needed
from crnlang.simulation.steady.balance import ROUNDING, TINY, Balance, Layout, nearby
from crnlang.simulation.steady.settling import settle
from crnlang.simulation.steady.stability import spectrum
from crnlang.simulation.steady.state import SteadyState

MAX_SPECIES = 500
NONE_FOUND = "a product that only piles up never rests, so make it `constant`; more starts search harder"

_DECADES = 15  # on each side of 1, over which the starts are spread
_ITERATIONS = 60
_VANISHED = 1e-100  # a smaller value is 0, and one below the square root of this is tried at 0
_MOST_ROUNDS = 8
_TRAJECTORY_STEPS = 10_000
_MOST_ENTRIES = 4_000_000  # of all matrices that are held at once
_CONTINUUM = 3  # this many singular states with the same species present are not isolated


class Found(NamedTuple):
    x: Floats
    reach: Floats  # a state this close is the same one
    is_singular: bool


def steady_states(
    network: Network,
    rtol: float = 1e-6,
    atol: float | None = None,
    *,
    select: Sequence[str] | None = None,
    starts: int | None = None,
    seed: int = 0,
) -> list[SteadyState]:
    """All steady states that a search finds, stable or not, with the start's conserved totals. There may be others.

    They are sorted by their values. `starts` is the number of random starts in each round of the search.
    The tolerances are those of the trajectory from the start values, which gives further starts.
    """
    select = [select] if isinstance(select, str) else select
    species_needed(network, select)
    require_tolerances(rtol, atol)
    search = Search(network, starts, seed)
    search.run(rtol, atol)
    if search.has_continuum:
        hint = "`steady_state` gives the one that the start values lead to"
        warn("some steady states form a continuum, for which one of them stands", network.name, hint, stacklevel=2)
    states = sorted((found.x for found in search.found), key=lambda x: [float(f"{value:.9g}") for value in x])
    return [SteadyState.at(search.balance, x, select) for x in states]


class Search:
    def __init__(self, network: Network, starts: int | None, seed: int) -> None:
        size = len(Layout.of(network).slots)
        check_limit(size, MAX_SPECIES, "changing species to search for steady states", network.name)
        require_count("starts", 1 if starts is None else starts)
        require_count("seed", seed, 0)
        self.balance = balance = Balance(network)
        self.found: list[Found] = []
        self.has_continuum = False
        self._starts = starts or int(np.clip(4000 // max(size, 1), 20, 200))
        self._random, self._signed = np.random.default_rng(seed), balance.layout.signed
        self._singular: dict[bytes, list[Found]] = defaultdict(list)
        # A total of amounts that are never negative bounds each of them.
        bounding = balance.weights[(balance.weights >= 0).all(axis=1) & ~balance.weights[:, self._signed].any(axis=1)]
        shares = (bounding @ balance.start)[:, None] / np.where(bounding > 0, bounding, np.nan)
        self._highest = np.fmin.reduce(shares, axis=0, initial=np.inf)

    def run(self, rtol: float = 1e-6, atol: float | None = None, hints: Sequence[Floats] = ()) -> None:
        """Each round after the first also starts near and between the states found, until one finds nothing new."""
        visited = [self.balance.start]
        if not len(self.balance.start):
            self.found.append(Found(visited[0], visited[0], False))
            return
        with np.errstate(all="ignore"):
            with suppress(CrnError):
                rest = settle(self.balance, rtol, atol, _TRAJECTORY_STEPS, None, visited)[1]
                # Within a continuum, Newton's method may drift far from where the trajectory ends.
                polished = self._roots(rest[None], np.zeros(1))
                is_near = len(polished) and np.allclose(polished[0], rest, 1e-3, 1e-6 * np.abs(visited).max())
                self._add(polished[0] if is_near else rest)
            known = np.array([*visited[-20:], *hints])
            self._try(np.concatenate([known, self._anywhere(self._starts), self._around(known, self._starts // 4)]))
            for _ in range(_MOST_ROUNDS):
                if not (count := len(self.found)):
                    self._try(self._anywhere(4 * self._starts))
                else:
                    self._try(self._around(np.array([found.x for found in self.found]), self._starts + 4 * count))
                if len(self.found) == count:
                    break

    def _anywhere(self, count: int) -> Floats:
        """Each start has a scale of its own, and its species are spread around that by more or less."""
        random, shape = self._random, (count, len(self._signed))
        spread = random.choice([0.3, 1, 3, 8], (count, 1)) * random.normal(size=shape)
        scales = random.uniform(-_DECADES, _DECADES, (count, 1)) * random.choice([0.2, 1, 1], (count, 1))
        free = 10 ** (scales + spread) * np.where(self._signed, random.choice([-1, 1], shape), 1)
        return self._thinned(np.where(self._highest < np.inf, self._highest * 10 ** -np.abs(spread), free))

    def _around(self, known: Floats, count: int) -> Floats:
        """Between two known states, as an unstable one often is, and then moved by more or less."""
        random, shape = self._random, (count, len(self._signed))
        first, second = known[random.integers(len(known), size=(2, count))]
        share = random.random((count, 1))
        is_geometric = (first > 0) & (second > 0) & (random.random((count, 1)) < 0.5)
        mixed = np.where(is_geometric, first**share * second ** (1 - share), first * share + second * (1 - share))
        typical = np.abs(known).max(axis=0)
        mixed = np.where(mixed == 0, np.where(typical > 0, typical, typical.max()), mixed)
        noise = random.normal(size=shape) + random.normal(size=(count, 1))
        noise *= random.choice([0, 0.01, 0.3, 1, 3], (count, 1))
        return self._thinned(np.where(self._signed, mixed + noise * typical, mixed * 10**noise))

    def _thinned(self, starts: Floats) -> Floats:
        """Some starts lack some species, to find the states in which those have died out."""
        shares = self._random.choice([0, 0, 0, 0, 0, 0.2, 0.5, 0.9], (len(starts), 1))
        return np.where(self._random.random(starts.shape) < shares, 0, np.minimum(starts, self._highest))

    def _try(self, starts: Floats) -> None:
        """A third of the starts are damped at first, which leads them from afar towards the stable states."""
        batch = max(1, _MOST_ENTRIES // (len(self._signed) + self.balance.layout.n_laws) ** 2)
        for part in np.split(starts, range(batch, len(starts), batch)):
            roots = self._roots(part, 1.0 * (np.arange(len(part)) % 3 == 2))
            looks: Counter[bytes] = Counter()
            while len(roots := roots[~_is_among(roots, self.found)]):
                # Every start may end elsewhere on a continuum, so a few looks at each must do.
                present = (roots[0] != 0).tobytes()
                looks[present] += len(self._singular[present]) == _CONTINUUM
                if looks[present] <= _CONTINUUM:
                    self._add(roots[0])
                roots = roots[1:]

    def _roots(self, x: Floats, damping: Floats) -> Floats:
        """The steady states that these starts converge to. What is still falling at the end is tried at 0."""
        roots = []
        for iteration in range(_ITERATIONS + _ITERATIONS // 4):
            x = np.where(np.abs(x) > _VANISHED, x, 0)
            linear = self.balance.linearise(x)
            roots.append(x[is_done := linear.is_balanced()])
            moved = x + linear.steps(damping * 0.5**iteration * (iteration < _ITERATIONS * 2 // 3))
            limited = np.clip(moved, x / 100, np.minimum(np.where(x > 0, x * 1e4, np.inf), self._highest))
            moved = np.where(self._signed, moved, limited)
            if iteration == _ITERATIONS:
                moved[np.abs(moved) <= 0.95 * np.abs(x)] = 0
            goes_on = ~is_done & (np.abs(moved) < 1 / _VANISHED).all(axis=1) & (moved != x).any(axis=1)
            x, damping = moved[goes_on], damping[goes_on]
            if not len(x):
                break
        return np.concatenate(roots)

    def _add(self, x: Floats) -> None:
        balance, size = self.balance, len(x)
        linear = balance.linearise(x[None])
        if not np.isfinite(matrix := linear.matrices()[0]).all():
            return
        is_made = linear.gross[0, :size] > 1e50 * TINY
        is_unread = (np.abs(matrix[:, :size]).max(axis=0) < 100 * ROUNDING) & (is_made | balance.weights.any(axis=0))
        cleaned = np.where(is_unread | (np.abs(x) <= np.abs(nearby(balance, x) - x) + _VANISHED**0.5), 0, x)
        if (cleaned != x).any() and balance.linearise(cleaned[None]).is_balanced()[0]:
            if not _is_among(cleaned[None], self.found)[0]:
                self._add(cleaned)
            return
        # Far enough out, a saturating rate rounds to its limit, and seems to balance an inflow of just that size.
        if (is_unread & is_made & (x != 0) & ~self._signed).any():
            return
        if not spectrum(balance, x).is_singular:
            with suppress(np.linalg.LinAlgError):
                errors = ROUNDING * np.abs(np.linalg.inv(matrix)[:size]).sum(axis=1) * linear.sizes[0]
                polished = np.where(x == 0, 0, x + linear.steps()[0])
                x = np.where(self._signed | (polished > 0), polished, x)
                self.found.append(Found(x, 1e-8 * np.abs(x) + 4 * errors, False))
                return
        alike, found = self._singular[(x != 0).tobytes()], Found(x, 1e-3 * np.abs(x), True)
        if len(alike) == _CONTINUUM:
            return
        alike.append(found)
        self.found.append(found)
        if len(alike) == _CONTINUUM:
            self.has_continuum = True
            self.found = [one for one in self.found if not any(one is other for other in alike[1:])]


def _is_among(states: Floats, known: Sequence[Found]) -> Bools:
    among = np.zeros(len(states), bool)
    for found in known:
        among |= (np.abs(states - found.x) <= found.reach).all(axis=1)
    return among
