"""Follows a curve of steady states as one value changes.

Each step holds whichever coordinate changes fastest, so that a fold is no obstacle. Every coordinate is measured
against its own size. Where the number of unstable eigenvalues changes, bisection finds the point.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from crnlang.ir import Floats, Network
from crnlang.simulation.steady.balance import TINY, Balance, Linear
from crnlang.simulation.steady.stability import Spectrum, spectrum

_LONGEST, _SHORTEST = 1.0, 1e-7  # steps, in the units of `Tracer.units`
_CAREFUL = 1e-3  # the shortest step that an eigenvalue's approach to the axis calls for
_MOST_TURN = 0.15  # in one step, in radians
_MOST_POINTS = 5_000
_HALVINGS = 30
_UNBOUNDED = 1e9  # times the largest value that a species was seen to have


@dataclass(frozen=True)
class Point:
    y: Floats  # the state, and then the varied value
    tangent: Floats
    balance: Balance
    spectrum: Spectrum
    kind: str = ""  # "fold", "hopf" or "crossing"

    @property
    def stability(self) -> str:
        """At a bifurcation the eigenvalues that cross count as 0, on whichever side the bisection ended."""
        values, errors = self.spectrum.values, self.spectrum.errors
        if self.kind:
            errors = np.maximum(errors, np.abs(values.real).min())
        return Spectrum(values, errors).verdict


class Tracer:
    """`seeds` are steady states, each followed by its varied value. A curve uses up those that it passes through."""

    def __init__(self, network: Network, name: str, low: float, high: float, seeds: Floats) -> None:
        self.balance = lru_cache(4)(lambda value: Balance(network.with_values({name: value})))
        self.seeds = list(seeds)
        self.stalls: list[float] = []  # the values at which a curve could not be followed further
        self._low, self._high = low, high
        self._is_amount = np.append(~self.balance(low).layout.signed, False)
        sizes = np.abs(seeds)
        largest, smallest = sizes.max(axis=0), np.where(sizes > 0, sizes, np.inf).min(axis=0)
        # Below its floor a coordinate moves in equal steps, so that it can reach 0.
        self._floors = np.where(self._is_amount, np.minimum(smallest, largest) / 10, largest / 10) + TINY
        self._floors[-1] = 0 if low * high > 0 else min(1e-3 * (high - low), smallest[-1])
        self._ceilings = np.append(np.where(largest > 0, _UNBOUNDED * largest, np.inf)[:-1], np.inf)

    def curves(self) -> Iterator[list[Point]]:
        while self.seeds:
            y = self.seeds.pop(0)
            if start := self._point(y, len(y) - 1, np.eye(len(y))[-1]):
                onward, is_closed = self._follow(start)
                back = [] if is_closed else self._follow(replace(start, tangent=-start.tangent))[0]
                yield [*reversed(back), start, *onward]

    def units(self, y: Floats) -> Floats:
        """The most that each coordinate may change in one step."""
        units = 0.2 * (np.abs(y) + self._floors)
        units[-1] = min(units[-1], (self._high - self._low) / 50)
        return units

    def _follow(self, start: Point) -> tuple[list[Point], bool]:
        """The points after this one, and whether they lead back to it."""
        points: list[Point] = []
        last, length = start, _LONGEST / 10
        while len(points) < _MOST_POINTS and length >= _SHORTEST:
            end = self._high if last.tangent[-1] > 0 else self._low
            if last.y[-1] == end or (np.abs(last.y) > self._ceilings).any():
                return points, False
            point, held = self._step(last, length, end)
            if point is None:
                length /= 2
                continue
            if is_closed := last is not start and self._passes(last, point, held, start.y):
                point = start
            if is_last := self._is_negative(point):
                point = self._edge(last, point, held)
            self.seeds = [seed for seed in self.seeds if not self._passes(last, point, held, seed)]
            points += [*self._changes(last, point, held), point]
            if is_closed or is_last:
                return points, is_closed
            last, length = point, min(_LONGEST, 2 * length, max(_CAREFUL, length * _steps_to_axis(last, point)))
        # At the end of the range, and at the edge where a species runs out, the equations may cease to make sense.
        margins = np.append(np.abs(last.y[self._is_amount]) / self.units(last.y)[self._is_amount], np.inf)
        is_at_end = min(last.y[-1] - self._low, self._high - last.y[-1]) < _CAREFUL * self.units(last.y)[-1]
        if not (is_at_end or ((margins > 0) & (margins < _CAREFUL)).any()):
            self.stalls.append(float(last.y[-1]))
        return points, False

    def _step(self, last: Point, length: float, end: float) -> tuple[Point | None, int]:
        """The next point, unless the step is too long, and the coordinate that was held."""
        units = self.units(last.y)
        speeds = np.abs(last.tangent) / units
        guess = last.y + last.tangent * (length / speeds.max())
        speeds[-1] *= 2  # the varied value is the cheapest to hold
        held = int(np.argmax(speeds))
        if not self._low <= guess[-1] <= self._high:
            guess, held = last.y + last.tangent * ((end - last.y[-1]) / last.tangent[-1]), len(guess) - 1
            guess[-1] = end
        point = self._point(guess, held, last.tangent)
        if point is None:
            return None, held
        before, after = (tangent / units / np.linalg.norm(tangent / units) for tangent in (last.tangent, point.tangent))
        miss = np.abs((point.y - guess) / units).max()
        is_smooth = np.linalg.norm(after - before) <= _MOST_TURN and miss <= _MOST_TURN * length
        # A rate law may have a corner, which no step is short enough to smooth.
        is_corner = length < 100 * _SHORTEST and miss < _CAREFUL
        return point if is_smooth or is_corner else None, held

    def _point(self, guess: Floats, held: int, direction: Floats) -> Point | None:
        """The point of the curve that shares the held coordinate with the guess."""
        y = self._corrected(guess, held)
        if y is None:
            return None
        balance = self.balance(y[-1])
        tangent = self._solve(y, balance.linearise(y[None, :-1]), held, True)
        if not np.isfinite(tangent).all():
            return None
        return Point(y, tangent * np.copysign(1, direction[held]), balance, spectrum(balance, y[:-1], is_exact=True))

    def _corrected(self, y: Floats, held: int) -> Floats | None:
        for _ in range(10):
            linear = self.balance(y[-1]).linearise(y[None, :-1])
            if linear.is_balanced()[0]:
                return y
            step = np.append(linear.steps()[0], 0) if held == len(y) - 1 else self._solve(y, linear, held, False)
            step[held] = 0
            y, size = y + step, np.abs(step / self.units(y)).max()
            if not (size < 5 and self._low <= y[-1] <= self._high):
                break
            if size < 1e-10:
                return y
        return None

    def _solve(self, y: Floats, linear: Linear, held: int, for_tangent: bool) -> Floats:
        """Newton's step with one coordinate held, or the tangent along which that coordinate grows."""
        from scipy.linalg.lapack import dgesv

        size, order, unit = len(y) - 1, linear.gross.shape[1], self.units(y)[-1]
        # A difference is enough here: it steers the steps, and has no part in where a point lies.
        beside = y[-1] + unit * (1e-5 if 2 * y[-1] < self._low + self._high else -1e-5)
        slopes = (self.balance(beside).linearise(y[None, :-1]).excess[0] - linear.excess[0]) / (beside - y[-1])
        matrix, right = np.zeros((order + 1, order + 1)), np.zeros(order + 1)
        matrix[:-1, :-1], matrix[:-1, -1] = linear.matrices()[0], slopes * unit / linear.gross[0]
        matrix[-1, held if held < size else -1] = 1
        if for_tangent:
            right[-1] = 1
        else:
            right[:-1] = -linear.excess[0] / linear.gross[0]
        *_, solution, is_singular = dgesv(matrix, right)
        return np.append(solution[:size] * linear.sizes[0], solution[-1] * unit) * (np.nan if is_singular else 1)

    def _passes(self, a: Point, b: Point, held: int, y: Floats) -> bool:
        """Whether y lies on the curve between these two points."""
        share, units = (y[held] - a.y[held]) / (b.y[held] - a.y[held]), self.units(y)
        guess = a.y + min(max(share, 0), 1) * (b.y - a.y)
        if not (-1e-6 <= share <= 1 + 1e-6 and (np.abs(guess - y) <= units).all()):
            return False
        found = self._corrected(guess, held)
        return found is not None and bool((np.abs(found - y) <= 1e-4 * units).all())

    def _between(self, a: Point, b: Point, held: int) -> Point | None:
        return self._point((a.y + b.y) / 2, held, a.tangent)

    def _is_negative(self, point: Point) -> bool:
        return bool((point.y[self._is_amount] < -TINY).any())

    def _edge(self, a: Point, b: Point, held: int) -> Point:
        """The last point at which no species is negative."""
        for _ in range(_HALVINGS):
            if not (middle := self._between(a, b, held)):
                break
            a, b = (a, middle) if self._is_negative(middle) else (middle, b)
        return a

    def _changes(self, a: Point, b: Point, held: int, depth: int = 0, turns: bool = False) -> list[Point]:
        """The points between these two at which eigenvalues cross the imaginary axis."""
        # Eigenvalues that stay on the axis, as at a centre, have the signs of their rounding errors.
        stays = depth == 0 and a.spectrum.is_on_axis.any() and b.spectrum.is_on_axis.any()
        counts = [int((one.spectrum.values.real > stays * one.spectrum.errors).sum()) for one in (a, b)]
        if counts[0] == counts[1]:
            return []
        if depth <= _HALVINGS // 4:  # any closer, and the tangents too are rounding errors
            turns = a.tangent[-1] * b.tangent[-1] <= 0
        if depth < _HALVINGS and (middle := self._between(a, b, held)):
            return self._changes(a, middle, held, depth + 1, turns) + self._changes(middle, b, held, depth + 1, turns)
        crossing = min(counts)
        if all(abs(one.spectrum.values[crossing].imag) > one.spectrum.errors[crossing] for one in (a, b)):
            return [replace(a, kind="hopf")]
        return [replace(a, kind="fold" if turns else "crossing")]


def _steps_to_axis(a: Point, b: Point) -> float:
    """A little more than the number of steps like this one after which an eigenvalue would reach the axis.

    Steps are no longer than that, so that none passes over two crossings that are close together.
    """
    before, after = a.spectrum.values.real, b.spectrum.values.real
    nears = (before * after > 0) & (np.abs(after) < np.abs(before)) & ~b.spectrum.is_on_axis
    return 1.2 * float((after / (before - after))[nears].min(initial=np.inf))
