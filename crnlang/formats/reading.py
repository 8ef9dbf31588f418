"""Loading networks."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

from crnlang.compiler import compile_file, compile_source, sources
from crnlang.diagnostics import CrnWarning, Source
from crnlang.files import FilePath
from crnlang.ir import Network


def load(file: FilePath, params: Mapping[str, Any] | None = None) -> Network:
    """Compiles a file or a bundled network. `params` overrides params, sets and start values by name."""
    return _warned(compile_file(sources.find(file), params))


def loads(text: str, params: Mapping[str, Any] | None = None) -> Network:
    """As `load`, for the text of a file."""
    return _warned(compile_source(Source("network", text.replace("\r\n", "\n").replace("\r", "\n")), params))


def _warned(network: Network) -> Network:
    for warning in network.warnings:
        warnings.warn(str(warning), CrnWarning, stacklevel=3)
    return network
