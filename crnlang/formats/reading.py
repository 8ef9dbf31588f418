"""Loading networks from `.crn` text or SBML. The content tells which, since no `.crn` file starts with a tag."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

from crnlang.compiler import compile_file, compile_source, sources
from crnlang.diagnostics import CrnError, CrnWarning, Diagnostic, Source
from crnlang.files import FilePath, bundled, read_source
from crnlang.ir import Network

# What SBML files were translated to. A network that is changed in any way is another object, and has no entry.
IMPORTED_TEXT: WeakKeyDictionary[Network, str] = WeakKeyDictionary()

_XML = re.compile(r"\s*<(?!=)")


def load(file: FilePath, params: Mapping[str, Any] | None = None) -> Network:
    """Compiles a `.crn` file, an SBML file or a bundled network. `params` overrides params, sets and start values."""
    path = sources.find(file)
    if path.suffix.lower() == ".omex":
        raise CrnError(
            "COMBINE archives are written, but not read", str(file), "unzip it, and name the SBML file inside"
        )
    is_bundled = path.parent == bundled("networks")
    network = compile_file(path, params) if is_bundled else _compile(read_source(path), params)
    if not network.families:
        message = "the file holds no reaction and no declaration"
        warnings.warn(str(Diagnostic(message, str(file), "has it been saved?", "warning")), CrnWarning, stacklevel=2)
    return _warned(network)


def loads(text: str, params: Mapping[str, Any] | None = None) -> Network:
    """As `load`, for the text of a file."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return _warned(_compile(Source("network", text), params))


def _compile(source: Source, params: Mapping[str, Any] | None) -> Network:
    if not _XML.match(source.text):
        return compile_source(source, params)
    from crnlang.formats.sbml_import import import_sbml

    network, text = import_sbml(source, params or {})
    if not params:
        IMPORTED_TEXT[network] = text
    return network


def _warned(network: Network) -> Network:
    for warning in network.warnings:
        warnings.warn(str(warning), CrnWarning, stacklevel=3)
    return network
