"""Hints for names that are misused in and around modules."""

from __future__ import annotations

from crnlang.compiler.scope import Argument, Scope
from crnlang.diagnostics import suggest
from crnlang.syntax import tree


def given_as(scope: Scope, node: tree.Name, wanted: str) -> str | None:
    """A hint for an argument that is not what the module uses it as."""
    if not (scope.instance and isinstance(scope.names.get(node.text), Argument)):
        return None
    home, given = scope.unwrapped(tree.Name(node.start, node.end, node.text))
    return f"`{scope.instance.module}` needs {wanted} for `{node.text}`, but is given `{home.text(given)}`"


def unknown(scope: Scope, node: tree.Name) -> str | None:
    """For a name that is not declared, but is a private name, an instance or a reaction, or is looked for in one."""
    symbols, text = scope.symbols, node.text
    if text in symbols.reactions:
        return f"`{text}` is a reaction; its rate is `flux({text})`"
    if inside := [name for name in symbols.entries if name.startswith(f"{text}.")]:
        return f"`{text}` is an instance, and has no value; name something in it, such as `{inside[0]}`"
    if inside := [name for name in symbols.entries if name.endswith(f".{text}")]:
        return f"it is private to an instance; from outside, write `{inside[0]}`"
    if node.path:
        instance = text.rpartition(".")[0]
        inside = [name for name in symbols.entries if name.rpartition(".")[0] == instance]
        close = suggest(text.rpartition(".")[2], (name.rpartition(".")[2] for name in inside))
        if inside:
            return (
                close
                or f"an instance shows only what its module declares, such as `{inside[0]}`; arguments keep their names"
            )
        return (
            f"a dot reaches into an instance, and `{instance}` declares nothing; other names with dots go in backticks"
        )
    return None
