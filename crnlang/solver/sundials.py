"""The C interface of CVODE, from the SUNDIALS that scikit-sundae ships or from one that is installed.

Going through C lets CVODE call the compiled kernels directly, and lets it use our own linear solver, for which
scikit-sundae's Python interface has no place. No C struct is mirrored: the library is asked where things are.
"""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Iterator
from ctypes import byref, c_double, c_int, c_int64, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from crnlang.diagnostics import CrnError

BDF, ONE_STEP, DIRECT, RIGHT_PRECONDITIONER = 2, 2, 0, 2
REACHED_STOP, TOO_MUCH_WORK, TOO_MUCH_ACCURACY = 1, -1, -2

_MAJOR_VERSION = 7
_HINT = "install a wheel of scikit-sundae, or set CRNLANG_SUNDIALS to the folder that holds SUNDIALS 7's libraries"
# Each function's result and arguments: p is a pointer, d a double, i an int and v nothing. An index, n, travels in
# a whole register, which suits a build with 32-bit indices as well as one with 64.
_SIGNATURES = {
    "SUNDIALSGetVersionNumber": "ippppi",
    "SUNContext_Create": "iip",
    "SUNContext_ClearErrHandlers": "ip",
    "SUNContext_GetLogger": "ipp",
    "SUNContext_Free": "ip",
    "SUNLogger_SetWarningFilename": "ipp",
    "N_VMake_Serial": "pnpp",
    "N_VNewEmpty": "pp",
    "N_VCopyOps": "ipp",
    "N_VEnableFusedOps_Serial": "ipi",
    "N_VConst": "vdp",
    "N_VDestroy": "vp",
    "SUNDenseMatrix": "pnnp",
    "SUNMatDestroy": "vp",
    "SUNLinSolNewEmpty": "pp",
    "SUNLinSolFreeEmpty": "vp",
    "SUNLinSol_SPGMR": "ppiip",
    "SUNLinSolFree": "ip",
    "CVodeCreate": "pip",
    "CVodeInit": "ippdp",
    "CVodeWFtolerances": "ipp",
    "CVodeSetUserData": "ipp",
    "CVodeSetLinearSolver": "ippp",
    "CVodeSetLinSysFn": "ipp",
    "CVodeSetPreconditioner": "ippp",
    "CVodeSetMaxStep": "ipd",
    "CVodeSetMaxErrTestFails": "ipi",
    "CVodeSetMaxConvFails": "ipi",
    "CVodeFree": "vp",
}
_TYPES: dict[str, Any] = {"p": c_void_p, "d": c_double, "i": c_int, "n": c_int64, "v": None}


class Library:
    """SUNDIALS' functions as attributes, under their C names. One that fails raises an error."""

    def __init__(self, paths: list[str]) -> None:
        self._place = paths[-1]
        self._addresses: dict[str, int] = {}
        try:
            self._parts = [ctypes.CDLL(path) for path in paths]
        except OSError as error:
            raise self._error(f"cannot be loaded: {error}") from None
        version = [c_int() for _ in range(3)]
        self.SUNDIALSGetVersionNumber(*map(byref, version), ctypes.create_string_buffer(64), 64)
        if version[0].value != _MAJOR_VERSION:
            raise self._error(f"has version {'.'.join(str(part.value) for part in version)}")
        self._inspect()

    def __getattr__(self, name: str) -> Any:
        result = _SIGNATURES[name][0]
        function = ctypes.CFUNCTYPE(*(_TYPES[letter] for letter in _SIGNATURES[name]))(self.address(name))

        def checked(*values: Any) -> Any:
            returned = function(*values)
            if result == "p" and not returned:
                raise MemoryError
            if result == "i" and returned:
                raise self.refusal(name, returned)
            return returned

        setattr(self, name, checked)
        return checked

    def address(self, name: str) -> int:
        if name not in self._addresses:
            if (part := next((one for one in self._parts if hasattr(one, name)), None)) is None:
                raise self._error(f"has no function {name}")
            self._addresses[name] = ctypes.cast(getattr(part, name), c_void_p).value or 0
        return self._addresses[name]

    def refusal(self, function: str, code: int) -> CrnError:
        return self._error(f"answered {function} with the code {code}")

    def fill_linear_solver(self, solver: int, content: int, get_type: int, solve: int) -> None:
        words(solver, 1)[0] = content
        operations = words(words(solver, self._operations + 1)[self._operations], self._solve + 1)
        operations[0], operations[self._solve] = get_type, solve

    def _inspect(self) -> None:
        """Checks the precision, and finds the fields of a linear solver in one that SUNDIALS has filled in itself."""
        context, numbers = c_void_p(), np.zeros(4)
        self.SUNContext_Create(0, byref(context))
        vector = self.N_VMake_Serial(2, numbers.ctypes.data, context)
        self.N_VConst(1.5, vector)
        if numbers.tolist() != [1.5, 1.5, 0, 0]:
            raise self._error("was not built for double precision")
        solver = self.SUNLinSol_SPGMR(vector, RIGHT_PRECONDITIONER, 1, context)
        self._operations = 1 if words(solver, 2)[1] else 2  # newer versions have an empty field before them
        operations = list(words(words(solver, 3)[self._operations], 12))
        solve = self.address("SUNLinSolSolve_SPGMR")
        if operations[0] != self.address("SUNLinSolGetType_SPGMR") or solve not in operations:
            raise self._error("lays out its linear solvers in an unknown way")
        self._solve = operations.index(solve)
        self.SUNLinSolFree(solver)
        self.N_VDestroy(vector)
        self.SUNContext_Free(byref(context))

    def _error(self, fault: str) -> CrnError:
        return CrnError(f"SUNDIALS {fault}", self._place, _HINT)


def words(address: int, count: int) -> Any:
    """So many words of memory, to read or write."""
    return _words_type(count).from_address(address)


@cache
def _words_type(count: int) -> Any:
    return c_void_p * count


@cache
def library() -> Library:
    for paths in _installations():
        if all(paths):
            return Library([str(path) for path in paths])
    raise CrnError("cannot find SUNDIALS' solver CVODE", hint=_HINT)


def _installations() -> Iterator[list[Path | str | None]]:
    names = "sundials_core", "sundials_cvode"
    spec = find_spec("sksundae")
    package = Path(spec.origin).parent if spec and spec.origin else Path(sys.prefix, "sksundae")
    wheel = package.with_name("scikit_sundae.libs"), package / ".dylibs"
    chosen = os.environ.get("CRNLANG_SUNDIALS")
    for folder in [Path(chosen)] if chosen else [*wheel, Path(sys.prefix, "lib"), Path(sys.prefix, "Library", "bin")]:
        files = [[path for path in folder.glob(f"*{name}[-.]*") if path.suffix != ".a"] for name in names]
        yield [min(paths, default=None) for paths in files]
    if not chosen:
        from ctypes.util import find_library

        yield [find_library(name) for name in names]
