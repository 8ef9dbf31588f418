"""A workspace with CVODE set up on it: BDF steps, with our own linear algebra. Later runs use it again."""

from __future__ import annotations

import weakref
from contextlib import ExitStack
from ctypes import byref, c_void_p

import numpy as np

from crnlang.numeric.lanes import LANES
from crnlang.numeric.lowering import Lowered
from crnlang.numeric.newton import Newton, with_own_memory
from crnlang.numeric.tangents import new_tangents, room_for
from crnlang.numeric.types import F64
from crnlang.numeric.watch import new_search
from crnlang.pointers import MOST_WORDS
from crnlang.solver import callbacks, sundials
from crnlang.solver.searching import searcher
from crnlang.solver.workspace import (
    C_FUNCTIONS,
    Extras,
    Linear,
    Probe,
    Scales,
    Sensitivity,
    States,
    Status,
    Workspace,
    store_workspace,
)

# Long steps on a tangled network need many Krylov vectors. Those that are not used cost little.
_KRYLOV_VECTORS = 150
_KRYLOV_NUMBERS = 200_000_000


class Cvode:
    def __init__(self, lowered: Lowered, pattern: Newton, directions: int) -> None:
        """It follows the sensitivities along so many directions."""
        formulas, n = lowered.formulas, lowered.program.n
        self.status = status = Status()
        size, length, self.directions = formulas.cells.size, n * (1 + directions), directions
        readable = np.concatenate([formulas.cells.blank(), np.zeros(room_for(directions, size))])
        self.w = w = readable[:size]
        self.states, self.scales = States(*map(np.zeros, (length, length, length, 1))), Scales(*np.zeros((5, n)))
        room = np.zeros(2 * LANES * len(pattern.diagonal) if directions else 0)
        # Memory that a run never touches, such as the probe's under a given atol, costs nothing.
        self.workspace = Workspace(
            np.frombuffer(status, np.dtype(Status)),  # type: ignore[call-overload]
            w,
            lowered.program,
            self.states,
            self.scales,
            Linear(with_own_memory(pattern), np.zeros(n)),
            Probe(Linear(with_own_memory(pattern), np.zeros(n)), np.zeros(3 * n)),
            Extras(formulas.whole, lowered.law_terms, lowered.invariants, np.zeros(size), readable),
            formulas.watch,
            new_search(formulas.watch, size),
            Sensitivity(new_tangents(directions, readable[size:], n), np.zeros(directions), np.zeros(length - n), room),
        )
        self._memory = np.zeros(MOST_WORDS, np.int64)
        store_workspace(self._memory, self.workspace)
        self.run = self._memory.ctypes.data
        status.searcher = searcher() if len(formulas.watch.tape) else 0
        status.loader = callbacks.loader() if directions else 0
        status.reads_volumes = len(formulas.sized) > 0
        if n:
            self._set_up(pattern.exact)

    def limit_steps(self, longest: float) -> None:
        self._lib.CVodeSetMaxStep(self.status.memory, longest)

    def _set_up(self, is_exact: bool) -> None:
        self._lib = lib = sundials.library()
        status = self.status
        status.evaluator, status.factorer, status.solver = (
            callbacks.evaluator(),
            callbacks.factorer(),
            callbacks.solver(),
        )
        self._cleanup = ExitStack()
        weakref.finalize(self, self._cleanup.close).atexit = False
        for name in C_FUNCTIONS:
            setattr(status, name, lib.address(name))
        self._context, logger = c_void_p(), c_void_p()
        lib.SUNContext_Create(0, byref(self._context))
        self._cleanup.callback(lib.SUNContext_Free, byref(self._context))
        # Failures are reported by the caller, in the network's terms.
        lib.SUNContext_ClearErrHandlers(self._context)
        lib.SUNContext_GetLogger(self._context, byref(logger))
        lib.SUNLogger_SetWarningFilename(logger, b"")
        status.y_vector, status.sample_vector = self._wrap(self.states.y), self._wrap(self.states.sample)
        status.memory = memory = lib.CVodeCreate(sundials.BDF, self._context)
        self._cleanup.callback(lib.CVodeFree, byref(c_void_p(memory)))
        lib.CVodeInit(memory, self._callback("right_hand_side"), 0.0, status.y_vector)
        lib.CVodeSetUserData(memory, self.run)
        lib.CVodeWFtolerances(memory, self._callback("error_weights"))
        lib.CVodeSetMaxErrTestFails(memory, 30)
        lib.CVodeSetMaxConvFails(memory, 30)
        self._use_direct_solver() if is_exact else self._use_krylov_solver()

    def _callback(self, name: str) -> int:
        return getattr(callbacks, f"{name}_with_sensitivities" if self.directions else name)()

    def _wrap(self, array: F64) -> int:
        vector = self._lib.N_VMake_Serial(len(array), array.ctypes.data, self._context)
        self._cleanup.callback(self._lib.N_VDestroy, vector)
        return vector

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
