"""Refuses, before the work starts, a call whose results would replace its inputs or each other."""

from __future__ import annotations

import os
from collections.abc import Iterator

from crnlang.cli.common import Options
from crnlang.diagnostics import CrnError

# Not `start`: learning on from a model and saving over it loses nothing that the user wants.
_INPUTS = ("file", "data", "sequences", "signal", "model", "profile")
_OUTPUTS = ("output", "states", "plot", "plot_dwells", "plot_amplitudes", "plot_transitions")


def refuse_overwriting(options: Options) -> None:
    taken = dict.fromkeys(map(_identity, filter(os.path.isfile, _paths(options, _INPUTS))), "is also an input")
    for path in _paths(options, _OUTPUTS):
        # A device such as /dev/null takes any number of results.
        if os.path.isfile(path) or not os.path.exists(path):
            if reason := taken.get(_identity(path)):
                raise CrnError(f"this output {reason}, which would be lost", path, "choose another name for it")
            taken[_identity(path)] = "has the name of another"


def _paths(options: Options, names: tuple[str, ...]) -> Iterator[str]:
    for name in names:
        given = getattr(options, name, None) or []
        yield from [given] if isinstance(given, str) else given


def _identity(path: str) -> object:
    """The same for every spelling of a file's name, also where the file system ignores case."""
    return (os.stat(path).st_dev, os.stat(path).st_ino) if os.path.exists(path) else os.path.realpath(path)
