"""How numba makes machine code of the kernels. It uses numba's internals, so only tested versions are allowed.

numba's defaults suit a few functions with long loops. Ours are many, call each other, and mostly have short loops.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from numba.core import caching, codegen, compiler
from numba.core.runtime import rtsys


class _Library(codegen.JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            earlier = set()
            for block in function.blocks:
                earlier.add(block)
                if earlier.intersection(block.terminator.operands):
                    block.terminator.set_metadata("llvm.loop", _plain_loop(module))
                # numba keeps a callback out of its C wrapper, which would double the cost of the shortest ones.
                for call in (one for one in block.instructions if one.opname == "call"):
                    call.attributes.discard("noinline")
        super().add_ir_module(module)


def _plain_loop(module: Any) -> Any:
    """Marks a loop to be unrolled only if its length is a constant. Otherwise a short one is slow to get going."""
    hints = [["llvm.loop.unroll.runtime.disable"], ["llvm.loop.interleave.count", ir.IntType(32)(1)]]
    loop = ir.MDValue(module, (), str(len(module.metadata)))
    loop.operands = (loop, *map(module.add_metadata, hints))
    return loop


class _Part(_Library):
    """Code that is only linked into its callers, and is optimised and made machine code there."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class WholeCompiler(compiler.Compiler):
    """For what Python or C calls."""

    library = _Library

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class PartCompiler(WholeCompiler):
    """For what only other kernels call."""

    library = _Part


class _Cache(caching.FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all that it can compile, SciPy included, which is a third of a small run."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def keep_on_disk(compiled: Any, function: Callable[..., Any]) -> None:
    """Has numba's dispatcher or callback for this function cache its machine code."""
    with suppress(RuntimeError):  # there is no folder that the cache could be written to
        compiled._cache = _Cache(function)
