"""Checks of the arguments that users pass from Python."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Integral, Real

from crnlang.diagnostics import CrnError, suggest


def require_count(name: str, value: object, least: int = 1) -> None:
    if not (isinstance(value, (int, Integral)) and int(value) >= least):
        raise CrnError(f"`{name}` must be a whole number from {least} up, not {value!r}")


def require_positive(name: str, value: object) -> None:
    if not (isinstance(value, (int, float, Real)) and 0 < float(value) < math.inf):
        raise CrnError(f"`{name}` must be a positive number, not {value!r}")


def require_tolerances(rtol: float, atol: float | None) -> None:
    if not 0 < rtol < 1 or not (atol is None or 0 < atol < math.inf):
        raise CrnError("the tolerances must be positive, and rtol below 1")


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        message = f"the {name} must be one of {', '.join(choices)}, not `{value}`"
        raise CrnError(message, hint=suggest(str(value), choices))
