"""One run of CVODE on a program: BDF steps, with our own linear algebra."""

from __future__ import annotations

import weakref
from contextlib import ExitStack
from ctypes import byref, c_double, c_long, c_void_p

import numpy as np

from crnlang.numeric.newton import Newton
from crnlang.numeric.program import Program
from crnlang.numeric.types import F64
from crnlang.simulation import callbacks, sundials

# Long steps on a tangled network need many Krylov vectors. Those that are not used cost little.
_KRYLOV_VECTORS = 150
_KRYLOV_NUMBERS = 200_000_000
_COUNTERS = {
    "steps": "CVodeGetNumSteps",
    "evaluations": "CVodeGetNumRhsEvals",
    "factorings": "CVodeGetNumLinSolvSetups",
    "unfinished_solves": "CVodeGetNumLinConvFails",
}


class Cvode:
    """`y` holds the state at time `t`. It is CVODE's own output vector."""

    def __init__(self, program: Program, matrix: Newton, t0: float, y0: F64, rtol: float, atol: float) -> None:
        self._cleanup = ExitStack()
        weakref.finalize(self, self._cleanup.close).atexit = False
        self.lib = lib = sundials.library()
        self.t, self.y = t0, y0.copy()
        self._tables = program, matrix
        self._user = np.zeros(callbacks.USER_DATA_WORDS, np.int64)
        callbacks.store_tables(self._user, program, matrix)

        self._context, logger = c_void_p(), c_void_p()
        lib.SUNContext_Create(0, byref(self._context))
        self._cleanup.callback(lib.SUNContext_Free, byref(self._context))
        # Failures are reported by the caller, in the network's terms.
        lib.SUNContext_ClearErrHandlers(self._context)
        lib.SUNContext_GetLogger(self._context, byref(logger))
        lib.SUNLogger_SetWarningFilename(logger, b"")
        self._vector = self._wrap(self.y)
        self.memory = c_void_p(lib.CVodeCreate(sundials.BDF, self._context))
        self._cleanup.callback(lib.CVodeFree, byref(self.memory))
        if lib.CVodeInit(self.memory, callbacks.right_hand_side.address, t0, self._vector):
            raise MemoryError
        lib.CVodeSetUserData(self.memory, self._user.ctypes.data)
        lib.CVodeSStolerances(self.memory, rtol, atol)
        lib.CVodeSetMaxErrTestFails(self.memory, 30)
        lib.CVodeSetMaxConvFails(self.memory, 30)
        self._use_direct_solver() if matrix.exact else self._use_krylov_solver()

    def _wrap(self, array: F64) -> int:
        vector = self.lib.N_VMake_Serial(len(array), array.ctypes.data, self._context)
        self._cleanup.callback(self.lib.N_VDestroy, vector)
        return vector

    def _use_direct_solver(self) -> None:
        lib = self.lib
        address = lib.SUNLinSolNewEmpty(self._context)
        self._cleanup.callback(lib.SUNLinSolFreeEmpty, address)
        solver = sundials.LinearSolver.from_address(address)
        solver.content = self._user.ctypes.data
        solver.ops[0].gettype = callbacks.solver_type.address
        solver.ops[0].solve = callbacks.apply_solver.address
        # CVODE insists that a direct solver has a matrix, but only passes it on.
        unused = lib.SUNDenseMatrix(1, 1, self._context)
        self._cleanup.callback(lib.SUNMatDestroy, unused)
        lib.CVodeSetLinearSolver(self.memory, address, unused)
        lib.CVodeSetLinSysFn(self.memory, callbacks.set_up_solver.address)

    def _use_krylov_solver(self) -> None:
        lib = self.lib
        # On the left, the preconditioner would hide the residual in slow modes, and conserved totals would drift.
        vectors = min(_KRYLOV_VECTORS, max(20, _KRYLOV_NUMBERS // len(self.y)))
        solver = lib.SUNLinSol_SPGMR(self._vector, sundials.RIGHT_PRECONDITIONER, vectors, self._context)
        self._cleanup.callback(lib.SUNLinSolFree, solver)
        lib.CVodeSetLinearSolver(self.memory, solver, None)
        lib.CVodeSetPreconditioner(
            self.memory, callbacks.set_up_preconditioner.address, callbacks.apply_preconditioner.address
        )

    def limit(self, steps_per_call: int, longest_step: float) -> None:
        self.lib.CVodeSetMaxNumSteps(self.memory, steps_per_call)
        self.lib.CVodeSetMaxStep(self.memory, longest_step)

    def stop_at(self, t: float) -> None:
        """No step will pass this time."""
        self.lib.CVodeSetStopTime(self.memory, t)

    def forbid_negative(self) -> None:
        self._ones = np.ones(len(self.y))
        self.lib.CVodeSetConstraints(self.memory, self._wrap(self._ones))

    def step_towards(self, t: float) -> int:
        """Returns CVODE's flag, which is negative if `t` was not reached."""
        reached = c_double(self.t)
        flag = self.lib.CVode(self.memory, t, self._vector, byref(reached), sundials.NORMAL)
        self.t = reached.value
        return flag

    def counters(self) -> dict[str, int]:
        values = {name: c_long() for name in _COUNTERS}
        for name, function in _COUNTERS.items():
            getattr(self.lib, function)(self.memory, byref(values[name]))
        return {name: value.value for name, value in values.items()}
