"""Syntax tree to network: outline the declarations, resolve them, expand the reactions, check the values."""

from crnlang.compiler.driver import compile_file, compile_source, written_value

__all__ = ["compile_file", "compile_source", "written_value"]
