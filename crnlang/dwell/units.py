"""The units of recordings, as far as pooling them needs."""

from __future__ import annotations

import re
from collections.abc import Sequence

from crnlang.diagnostics import CrnError

_PREFIXES = {"f": 1e-15, "p": 1e-12, "n": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "m": 1e-3, "": 1.0, "k": 1e3}
_PREFIXED = re.compile(f"([{''.join(_PREFIXES)}]?)(A|V|S|N|m|s)")
_SPELLED = {"sec": "s", "secs": "s", "second": "s", "seconds": "s", "msec": "ms", "milliseconds": "ms", "usec": "us"}
_SPELLED |= {"microseconds": "us", "mins": "min", "minutes": "min", "hours": "h"}
_LONG_TIMES = {"min": (60.0, "s"), "h": (3600.0, "s")}


def measure(unit: str) -> tuple[float, str] | None:
    """The size of a known unit, and the base unit in which that is."""
    unit = _SPELLED.get(unit.lower(), unit)
    match = _PREFIXED.fullmatch(unit)
    return (_PREFIXES[match[1]], match[2]) if match else _LONG_TIMES.get(unit)


def label_in(names: Sequence[str]) -> str | None:
    """What a column's headings give as its unit, known or not: as in `I (pA)`, `time/ms`, `t_s` or a row of units."""
    for number, name in reversed(list(enumerate(names))):
        if bracketed := re.search(r"[(\[]([^()\[\]]+)[)\]]$", name):
            return bracketed[1].replace(" ", "")
        *before, last = re.findall(r"[^\W_]+", name) or [""]
        # One bare letter is more often part of a name, as in `channel A` and `V_m`.
        if measure(last) and (len(last) > 1 or (last == "s" if before else number)):
            return str(last)
    return None


def unit_in(names: Sequence[str]) -> str | None:
    """The unit that a column's headings give, if it is a known one."""
    label = label_in(names)
    return label if label and measure(label) else None


def factor(unit: str | None, wanted: str | None, what: str) -> float:
    """What turns values in one unit into the other. An unknown unit is taken to be the right one."""
    if unit is None or wanted is None or unit == wanted:
        return 1.0
    have, want = measure(unit), measure(wanted)
    if not (have and want and have[1] == want[1]):
        raise CrnError(f"{what} is in {unit}, which cannot be converted to {wanted}", hint="is this the right column?")
    return have[0] / want[0]
