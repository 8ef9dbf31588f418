"""A workspace with CVODE set up on it: BDF steps, with our own linear algebra. Later runs use it again."""

from __future__ import annotations

import weakref
from contextlib import ExitStack
from ctypes import CFUNCTYPE, byref, c_double, c_int, c_int64, c_void_p

import numpy as np

from crnlang.numeric.elimination import Elimination
from crnlang.numeric.lowering import Lowered
from crnlang.numeric.newton import Newton, with_own_memory
from crnlang.numeric.tangents import new_tangents, room_for
from crnlang.numeric.types import F64
from crnlang.numeric.watch import new_search
from crnlang.pointers import stored
from crnlang.solver import callbacks, parts, searching, sundials
from crnlang.solver.nvectors import NVectors
from crnlang.solver.workspace import (
    C_FUNCTIONS,
    STATUS,
    Extras,
    Linear,
    Probe,
    Scales,
    Sensitivity,
    States,
    Status,
    Workspace,
)
from crnlang.vectors import LANES

# Long steps on a tangled network need many Krylov vectors. Those that are not used cost little.
_KRYLOV_VECTORS = 150
_KRYLOV_NUMBERS = 200_000_000
_EVALUATOR = CFUNCTYPE(c_int, c_int64, c_double, c_int64, c_int64, c_int64)


class Cvode:
    def __init__(self, lowered: Lowered, plan: Elimination | Newton, directions: int = 0, lanes: int = 1) -> None:
        """It follows the sensitivities along so many `directions`, or else holds a network's values in each lane."""
        formulas, program, self.directions, self.lanes = lowered.formulas, lowered.program, directions, lanes
        self.status = status = Status(n=program.n * lanes, reads_volumes=len(formulas.sized) > 0)
        n, size, length = status.n, formulas.cells.size * lanes, status.n * (1 + directions)
        self._kept: list[object] = []  # what the workspace holds only the address of
        self._cleanup = ExitStack()
        weakref.finalize(self, self._cleanup.close).atexit = False
        self._lib = lib = sundials.library()
        self._context = self._new_context()
        self._vectors = vectors = NVectors(lib, self._context, length, lanes, self._cleanup)
        (status.y_vector, y), (status.sample_vector, sample) = vectors.new(), vectors.new()

        readable = _with_room(size + room_for(directions, size))
        self.w = w = readable[:size]
        # Each lane's cells on their own, for all that happens between the solver's starts.
        self.table = w[None] if lanes == 1 else np.empty((lanes, formulas.cells.size))
        self.table[:], self.rows = formulas.cells.blank(), list(self.table)
        self.states = States(y, _with_room(length), sample, np.zeros(1))
        self._scales = np.zeros((len(Scales._fields), n + LANES))
        self.scales = Scales(*self._scales[:, :n])
        rows, entries = (n, plan.size) if isinstance(plan, Elimination) else (2 * len(plan.diagonal), len(plan.columns))
        self.work = entries * (1 + directions // 4)  # in a step, roughly
        tangents, room = new_tangents(directions, readable[size:], n), np.zeros(LANES * rows if directions else 0)
        watched = range(lanes if len(formulas.watch.tape) else 0)
        self.searches = [new_search(formulas.watch, formulas.cells.size, lane, lanes) for lane in watched]
        # Memory that a run never touches, such as the probe's under a given atol, costs nothing.
        self.workspace = Workspace(
            np.frombuffer(status, STATUS),  # type: ignore[call-overload]
            w,
            program,
            self.states,
            self.scales,
            self._new_linear(plan),
            Probe(self._new_linear(plan), np.zeros(3 * n)),
            Extras(formulas.whole, lowered.law_terms, np.zeros(size), readable),
            formulas.watch,
            np.array([self._store(one) for one in self.searches], np.int64),
            Sensitivity(tangents, np.zeros(directions), np.zeros(length - n), room),
        )
        self.run = self._store(self.workspace)
        self._choose_parts(plan)
        if n:
            self._set_up()

    def set_tolerances(self, rtol: float, atol: float) -> None:
        """An `atol` of 0 leaves the absolute tolerances to the solver."""
        status, has_laws = self.status, len(self.workspace.extras.law_terms)
        status.rtol, status.atol, status.prober, status.noise_finder = rtol, atol, 0, 0
        if not atol:
            finder = parts.noise_finder if self.lanes == 1 else parts.noise_finder_in_lanes
            status.prober, status.noise_finder = parts.prober(), finder() if has_laws else 0

    def forget_scales(self) -> None:
        self._scales.fill(0)

    def rows_to_lanes(self) -> None:
        if self.lanes > 1:
            self.w.reshape(-1, self.lanes)[:] = self.table.T

    def lanes_to_rows(self) -> None:
        if self.lanes > 1:
            self.table[:] = self.w.reshape(-1, self.lanes).T

    def rates(self, t: float, x: F64) -> F64:
        """The derivative at this state, with the switches as they are."""
        x, rates = np.ascontiguousarray(x), np.empty(len(x))
        _EVALUATOR(self.status.evaluator)(self.run, t, x.ctypes.data, rates.ctypes.data, 0)
        return rates

    def limit_steps(self, longest: float) -> None:
        self._lib.CVodeSetMaxStep(self.status.memory, longest)

    def _store(self, tables: tuple[object, ...]) -> int:
        self._kept += tables, (words := stored(tables))
        return words.ctypes.data

    def _new_linear(self, plan: Elimination | Newton) -> Linear:
        if isinstance(plan, Elimination):
            return Linear(self._store(plan), np.zeros(plan.size * self.lanes), np.zeros(self.status.n))
        return Linear(self._store(with_own_memory(plan)), np.zeros(0), np.zeros(self.status.n))

    def _choose_parts(self, plan: Elimination | Newton) -> None:
        status, is_small = self.status, isinstance(plan, Elimination)
        chosen = parts.IN_LANES if self.lanes > 1 else parts.SMALL if is_small else parts.LARGE
        status.evaluator, status.factorer, status.solver = chosen.evaluator(), chosen.factorer(), chosen.solver()
        status.is_exact = isinstance(plan, Elimination) or plan.exact
        if self.directions:
            status.many_solver = parts.small_many_solver() if is_small else parts.large_many_solver()
            status.loader = parts.loader()
        if len(self.workspace.watch.tape):
            status.searcher = searching.searcher()

    def _new_context(self) -> c_void_p:
        lib, context, logger = self._lib, c_void_p(), c_void_p()
        lib.SUNContext_Create(0, byref(context))
        self._cleanup.callback(lib.SUNContext_Free, byref(context))
        # Failures are reported by the caller, in the network's terms.
        lib.SUNContext_ClearErrHandlers(context)
        lib.SUNContext_GetLogger(context, byref(logger))
        lib.SUNLogger_SetWarningFilename(logger, b"")
        return context

    def _set_up(self) -> None:
        lib, status = self._lib, self.status
        for name in C_FUNCTIONS:
            setattr(status, name, lib.address(name))
        status.memory = memory = lib.CVodeCreate(sundials.BDF, self._context)
        self._cleanup.callback(lib.CVodeFree, byref(c_void_p(memory)))
        lib.CVodeInit(memory, self._callback("right_hand_side"), 0.0, status.y_vector)
        lib.CVodeSetUserData(memory, self.run)
        lib.CVodeWFtolerances(memory, self._callback("error_weights"))
        lib.CVodeSetMaxErrTestFails(memory, 30)
        lib.CVodeSetMaxConvFails(memory, 30)
        self._use_direct_solver() if status.is_exact else self._use_krylov_solver()

    def _callback(self, name: str) -> int:
        return getattr(callbacks, f"{name}_with_sensitivities" if self.directions else name)()

    def _use_direct_solver(self) -> None:
        lib = self._lib
        solver = lib.SUNLinSolNewEmpty(self._context)
        self._cleanup.callback(lib.SUNLinSolFreeEmpty, solver)
        lib.fill_linear_solver(solver, self.run, callbacks.solver_type(), self._callback("apply_solver"))
        # CVODE insists that a direct solver has a matrix, but only passes it on.
        unused = lib.SUNDenseMatrix(1, 1, self._context)
        self._cleanup.callback(lib.SUNMatDestroy, unused)
        lib.CVodeSetLinearSolver(self.status.memory, solver, unused)
        lib.CVodeSetLinSysFn(self.status.memory, callbacks.set_up_solver())

    def _use_krylov_solver(self) -> None:
        lib, memory = self._lib, self.status.memory
        # On the left, the preconditioner would hide the residual in slow modes, and conserved totals would drift.
        vectors = min(_KRYLOV_VECTORS, max(20, _KRYLOV_NUMBERS // len(self.states.y)))
        solver = lib.SUNLinSol_SPGMR(self.status.y_vector, sundials.RIGHT_PRECONDITIONER, vectors, self._context)
        self._cleanup.callback(lib.SUNLinSolFree, solver)
        lib.CVodeSetLinearSolver(memory, solver, None)
        lib.CVodeSetPreconditioner(memory, callbacks.set_up_preconditioner(), self._callback("apply_preconditioner"))


def _with_room(length: int) -> F64:
    """Zeros that can be read in whole vectors, starting anywhere."""
    return np.zeros(length + LANES)[:length]
