"""Quantities and their slopes at the moments of a run, from a tape. A fit reads the same ones thousands of times."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError
from crnlang.ir import Call, Column, Expr, Ints, Kind, Network, Ref
from crnlang.jit import hot_kernel
from crnlang.numeric.recorder import Recorder
from crnlang.numeric.tangents import Tangents, by_cell, carry_through_tape, new_tangents, room_for
from crnlang.numeric.tape import run_tape
from crnlang.numeric.types import F64, U32
from crnlang.simulation.run import Quantity, Run
from crnlang.vectors import LANES


def formula_of(network: Network, name: str) -> Expr:
    """For a name such as `A`, `P[3]`, `amount(A)` or `flux(R)`."""
    quantity = Quantity.named(network, name)
    family = quantity.family
    if quantity.measure == "count":
        raise CrnError(f"`{name}` needs a stochastic run, and a fit makes none", hint="fit the amount")
    own = quantity.flux or Ref(family.kind, int(quantity.slots[0]))
    if family.compartment and quantity.measure not in (None, "value", family.measure):
        return Call("/" if family.as_amount else "*", (own, family.compartment))
    return own


class Observer:
    def __init__(self, network: Network, formulas: Sequence[Expr]) -> None:
        recorder = _FromValues(network, np.zeros(network.n_species, bool))
        recorder.prepare(formulas)
        self._results = np.array([np.ravel(recorder.record(formula))[0] for formula in formulas], np.uint32)
        self._tape, self._blank, self._params = recorder.tape().ravel(), recorder.cells.blank(), recorder.inputs
        changing = recorder.inputs[network.changing_params]
        self._moving = np.concatenate([[recorder.cells.time], recorder.of_species, changing]).astype(np.uint32)

    def __call__(self, run: Run, params: Floats, integrated: Ints) -> tuple[Floats, Floats]:
        """Values by moment and formula, and their slopes with a last axis for directions.

        The run has recorded everything. `params` has the params' slopes, and `integrated` says which of those
        directions the run's sensitivities are for. Along the others the state does not change.
        """
        n, count, w = run.network.n_species, params.shape[1], self._blank.copy()
        given = np.column_stack([run.t, run.states, *(run.params[1:] if run.params else ())])
        slopes = np.zeros((*given.shape, count))
        slopes[:, n + 1 :] = params[run.params[0]] if run.params else 0
        if found := run.sensitivities:
            slopes[:, 1 : n + 1, integrated] = found.species
            slopes[:, n + 1 :, integrated] = 0 if found.params is None else found.params
        tangents = new_tangents(count, np.zeros(room_for(count, len(w))), 0)
        w[self._params] = run.network.param_values
        if count:
            by_cell(tangents, tangents.cells)[self._params] = params
        values = np.empty((len(run.t), len(self._results)))
        out = np.empty((*values.shape, count))
        arrays = given.ravel(), slopes.ravel(), values.ravel(), out.ravel()
        _observe(self._tape, w, tangents, self._moving, self._results, *arrays)
        return values, out


class _FromValues(Recorder):
    """The cells of species and params hold just what a run reports."""

    def ref(self, kind: Kind, slots: Column) -> Column:
        if kind is Kind.DERIVED:
            return super().ref(kind, slots)
        return (self.inputs if kind is Kind.PARAM else self.of_species)[slots]


@hot_kernel
def _observe(
    tape: U32, w: F64, tangents: Tangents, moving: U32, results: U32, given: F64, slopes: F64, values: F64, out: F64
) -> None:
    count, width, cells = tangents.directions, tangents.chunks * LANES, tangents.cells
    for moment in range(len(given) // len(moving)):
        for i in range(len(moving)):
            at, cell = moment * len(moving) + i, np.int64(moving[i])
            w[cell] = given[at]
            for j in range(count):
                cells[cell * width + j] = slopes[at * count + j]
        run_tape(tape, w)
        if count:
            carry_through_tape(tape, w, tangents)
        for i in range(len(results)):
            at, cell = moment * len(results) + i, np.int64(results[i])
            values[at] = w[cell]
            for j in range(count):
                out[at * count + j] = cells[cell * width + j]
