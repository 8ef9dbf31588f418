"""Quantities and their slopes at every moment of a run, by forward differentiation of a tape that is made once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from crnlang.arrays import Floats
from crnlang.ir import Column, Ints, Kind, Network
from crnlang.ir.columns import flat
from crnlang.ir.usage import Usage
from crnlang.jit import hot_kernel
from crnlang.numeric.recorder import Recorder
from crnlang.numeric.tangents import Tangents, by_cell, carry_through_tape, new_tangents, room_for
from crnlang.numeric.tape import run_tape
from crnlang.numeric.types import F64, U32, joined
from crnlang.simulation.history import columns_of
from crnlang.vectors import LANES

if TYPE_CHECKING:
    from crnlang.simulation.run import Quantity, Run


class Observer:
    """It serves every run of the network, and of those that `with_values` makes from it."""

    def __init__(self, network: Network, quantities: Sequence[Quantity]) -> None:
        formulas, recorder = (
            [one.formula for one in quantities],
            _FromValues(network, np.zeros(network.n_species, bool)),
        )
        recorder.prepare(formulas)
        cells = [flat(recorder.record(formula), one.slots.shape) for formula, one in zip(formulas, quantities)]
        self._results = joined(cells, np.uint32)
        self._tape, self._blank, self._param_cells = recorder.tape().ravel(), recorder.cells.blank(), recorder.inputs
        is_read = Usage(network, formulas).slots
        self._species, self._params = np.flatnonzero(is_read[Kind.SPECIES]), np.flatnonzero(is_read[Kind.PARAM])
        self._state_cells = joined([[recorder.cells.time], recorder.of_species[self._species]], np.uint32)

    def __call__(self, run: Run, params: Floats, integrated: Ints | slice = slice(None)) -> tuple[Floats, Floats]:
        """The values by moment and member, and their slopes with a last axis for directions.

        `params` has the params' slopes at the start. `integrated` says which of those directions the run's
        sensitivities are for. Along the others the state does not change.
        """
        network, found, count = run.network, run.sensitivities, params.shape[1]
        n, species = len(self._species), columns_of(network, Kind.SPECIES, run.recorded, self._species)
        changing, courses = self._params[network.changing_params[self._params]], np.zeros((len(run.t), 0))
        if run.params and len(changing):
            places = columns_of(network, Kind.PARAM, run.params[0], changing)
            courses = run.params[1][:, places]
        given = np.column_stack([run.t, run.states[:, species], courses])
        slopes = np.zeros((*given.shape, count))
        if found:
            slopes[:, 1 : n + 1, integrated] = found.species[:, species]
        moving = self._state_cells
        if courses.size:
            moving = joined([moving, self._param_cells[changing]], np.uint32)
            slopes[:, n + 1 :] = params[changing]
            if found and found.params is not None:
                slopes[:, n + 1 :, integrated] = found.params[:, places]

        w = self._blank.copy()
        tangents = new_tangents(count, np.zeros(room_for(count, len(w))), 0)
        w[self._param_cells] = network.param_values
        if count:
            by_cell(tangents, tangents.cells)[self._param_cells] = params
        values = np.empty((len(run.t), len(self._results)))
        out = np.empty((*values.shape, count))
        arrays = given.ravel(), slopes.ravel(), values.ravel(), out.ravel()
        _observe(self._tape, w, tangents, moving, self._results, *arrays)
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
