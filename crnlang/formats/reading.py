"""Loading networks from `.crn` text, SBML or BioNetGen's `.net` format. The content tells which."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crnlang.compiler import compile_file, compile_source, sources
from crnlang.diagnostics import CrnWarning, Diagnostic, Source
from crnlang.files import FilePath, bundled
from crnlang.formats.packed import ModelFile, read_model_file
from crnlang.formats.translation import Translation
from crnlang.ir import Network
from crnlang.ir.labels import by_name
from crnlang.syntax.parser import collector_paused

# No `.crn` file starts with a tag, or with a word after `begin`.
_XML = re.compile(r"\s*<(?!=)")
_NET = re.compile(r"(?:\s|#.*|(?:substanceUnits|setOption|version)\(\".*)*+begin[ \t]+(?!by\b)\w")


def load(file: FilePath, params: Mapping[str, Any] | None = None) -> Network:
    """Compiles a `.crn`, SBML or `.net` file, which may be compressed or in an archive, or a bundled network.

    `params` overrides params, sets and start values, by family or by member, as in `{"N": 20, "P[1]": 2}`.
    """
    path, params = sources.find(file), None if params is None else by_name(params)
    is_bundled = path.parent == bundled("networks")
    network = compile_file(path, params) if is_bundled else _compile(read_model_file(path), params)
    if not network.families:
        message = "the file holds no reaction and no declaration"
        warnings.warn(str(Diagnostic(message, str(file), "has it been saved?", "warning")), CrnWarning, stacklevel=2)
    return _warned(network)


def loads(text: str, params: Mapping[str, Any] | None = None) -> Network:
    """As `load`, for the text of a file."""
    params = None if params is None else by_name(params)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return _warned(_compile(ModelFile("network", Source("network", text)), params))


def read_used(path: Path) -> Source | Translation:
    """The file that a `use` statement names."""
    return _as_crn(read_model_file(path))


@collector_paused()
def _compile(file: ModelFile, params: Mapping[str, Any] | None) -> Network:
    found = _as_crn(file)
    if isinstance(found, Source):
        return compile_source(found, params, read_used)
    return found.compile(file.name, params or {})


def _as_crn(file: ModelFile) -> Source | Translation:
    if _XML.match(file.source.text):
        from crnlang.formats import sbml_import

        return sbml_import.translate(file.source, file.folder)
    if _NET.match(file.source.text):
        from crnlang.formats import bionetgen

        return bionetgen.translate(file.source)
    return file.source


def _warned(network: Network) -> Network:
    for warning in network.warnings:
        warnings.warn(str(warning), CrnWarning, stacklevel=3)
    return network
