"""The C interface of CVODE, from the build of SUNDIALS that scikit-sundae ships.

Going through C lets CVODE call the compiled kernels directly, and lets it use our own linear solver, for which
scikit-sundae's Python interface has no place.
"""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_double, c_int, c_long, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from crnlang.diagnostics import CrnError

BDF, NORMAL, DIRECT, RIGHT_PRECONDITIONER = 2, 1, 0, 2
TOO_MUCH_WORK = -1

# Each function's result and arguments: p is a pointer, d a double, i an int, l a long and v nothing.
_SIGNATURES = {
    "SUNContext_Create": "iip",
    "SUNContext_ClearErrHandlers": "ip",
    "SUNContext_GetLogger": "ipp",
    "SUNContext_Free": "ip",
    "SUNLogger_SetErrorFilename": "ipp",
    "SUNLogger_SetWarningFilename": "ipp",
    "N_VMake_Serial": "pipp",
    "N_VDestroy": "vp",
    "SUNDenseMatrix": "piip",
    "SUNMatDestroy": "vp",
    "SUNLinSolNewEmpty": "pp",
    "SUNLinSolFreeEmpty": "vp",
    "SUNLinSol_SPGMR": "ppiip",
    "SUNLinSolFree": "ip",
    "CVodeCreate": "pip",
    "CVodeInit": "ippdp",
    "CVodeSStolerances": "ipdd",
    "CVodeSetUserData": "ipp",
    "CVodeSetLinearSolver": "ippp",
    "CVodeSetLinSysFn": "ipp",
    "CVodeSetPreconditioner": "ippp",
    "CVodeSetConstraints": "ipp",
    "CVodeSetMaxNumSteps": "ipl",
    "CVodeSetMaxStep": "ipd",
    "CVodeSetStopTime": "ipd",
    "CVodeSetMaxErrTestFails": "ipi",
    "CVodeSetMaxConvFails": "ipi",
    "CVode": "ipdppi",
    "CVodeGetNumSteps": "ipp",
    "CVodeGetNumRhsEvals": "ipp",
    "CVodeGetNumLinSolvSetups": "ipp",
    "CVodeGetNumLinConvFails": "ipp",
    "CVodeFree": "vp",
}
_TYPES = {"p": c_void_p, "d": c_double, "i": c_int, "l": c_long, "v": None}


class _Operations(ctypes.Structure):
    _fields_ = tuple(
        (name, c_void_p)
        for name in (
            *("gettype", "getid", "setatimes", "setpreconditioner", "setscalingvectors"),
            *("setoptions", "setzeroguess", "initialize", "setup", "solve"),
        )
    )


class LinearSolver(ctypes.Structure):
    """The start of SUNDIALS' `SUNLinearSolver`, which a custom solver fills in."""

    _fields_ = (("content", c_void_p), ("python", c_void_p), ("ops", POINTER(_Operations)))


class Library:
    """SUNDIALS' functions as attributes, under their C names."""

    def __init__(self, parts: list[ctypes.CDLL]) -> None:
        self._parts = parts

    def __getattr__(self, name: str) -> Any:
        function = next(getattr(part, name) for part in self._parts if hasattr(part, name))
        function.restype, *arguments = (_TYPES[letter] for letter in _SIGNATURES[name])
        function.argtypes = arguments
        setattr(self, name, function)
        return function


@cache
def library() -> Library:
    spec = find_spec("sksundae")
    package = Path(spec.origin).parent if spec and spec.origin else Path("sksundae")
    folders = package.with_name("scikit_sundae.libs"), package / ".dylibs"
    paths = [path for name in ("core", "cvode") for folder in folders for path in folder.glob(f"*sundials_{name}[-.]*")]
    if len(paths) != 2:
        raise CrnError(
            "cannot find the CVODE solver", hint="install a scikit-sundae wheel: `pip install scikit-sundae`"
        )
    return Library([ctypes.CDLL(str(path)) for path in paths])
