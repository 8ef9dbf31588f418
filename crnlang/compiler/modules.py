"""Modules: their definitions, and the scope inside an instance. The instances of a loop are its rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from crnlang.compiler import expressions, sources
from crnlang.compiler.scope import Argument, Instance, Scope, flux_key
from crnlang.compiler.symbols import Module
from crnlang.diagnostics import MAX_MEMBERS, CrnError, check_limit, counted, suggest
from crnlang.syntax import tree

MAX_DEPTH = 50

_OUTSIDE = {
    tree.Function: "a function",
    tree.Alias: "an alias",
    tree.Use: "`use`",
    tree.Units: "`units`",
    tree.Module: "another module's definition",
}


def define(scope: Scope, node: tree.Module) -> None:
    """Enters a module in the symbol table."""
    modules, name = scope.symbols.modules, node.name.text
    if earlier := modules.get(name):
        where = scope.but(source=earlier.source).span(earlier.node).where
        raise scope.error(node.name, f"the module `{name}` is defined twice", f"the first definition is at {where}")
    modules[name] = module = Module(node, scope.source, [])
    scope.symbols.note_labels([node.parameters, *(one for one in node.body if isinstance(one, tree.Declaration))])
    parameters = [parameter for parameter, _ in node.parameters]
    scope.refuse_repeats([*parameters, *(one.name for one in _sets(node))])
    for key, declared in _private_names(scope, node.body):
        if key in (parameter.text for parameter in parameters):
            hint = "an argument is declared by the file that makes the instance; delete this, or rename one of the two"
            raise scope.error(declared, f"`{key}` is an argument of `{name}`, so it cannot be declared here", hint)
        module.private.append(key)


def _sets(node: tree.Module) -> list[tree.Declaration]:
    return [one for one in node.body if isinstance(one, tree.Declaration) and one.keyword == "set"]


def _private_names(
    scope: Scope, statements: Sequence[tree.Statement], depth: int = 0, in_loop: bool = False
) -> Iterator[tuple[str, tree.Name]]:
    for node in statements:
        if what := _OUTSIDE.get(type(node)):
            raise scope.error(node, f"{what} cannot stand inside a module", "move it out; the module can still use it")
        match node:
            case tree.Declaration() if in_loop:
                raise declaration_in_loop(scope, node)
            case tree.Declaration(keyword="set") if depth or node.clauses or not node.value:
                hint = "write `set S = ...` outside any block; to choose, write `A if condition else B`"
                raise scope.error(node, "a module's set has one value, and no index", hint)
            case tree.Declaration(name=name) if node.keyword != "set":
                yield f"{name.path[0][0]}." if name.path else name.text, name
            case tree.Reaction(name=tree.Name() as name):
                yield flux_key(name.text), name
            case tree.Instance(name=tree.Name() as name):
                yield f"{name.text}.", name
            case tree.Loop() | tree.Conditional() | tree.Subnetwork():
                yield from _private_names(scope, tree.body_of(node), depth + 1, in_loop or isinstance(node, tree.Loop))


def declaration_in_loop(scope: Scope, node: tree.Node) -> CrnError:
    """The error for a declaration inside a loop."""
    hint = "define it once, outside" if isinstance(node, tree.Module) else "declare a family: `P[n in 1..N]`"
    return scope.error(node, "a declaration cannot stand in a loop", hint)


def indexed(scope: Scope, name: tree.Name) -> tuple[Scope, tuple[int, ...]]:
    """The scope with the name's indices among its columns, and their places after those of the instance."""
    places = list(scope.instance.places) if scope.instance else []
    for index in name.indices:
        if isinstance(index, tree.Operation) and index.operator in ("in", ".."):
            hint = f"put it in a loop: `for i in 1..N {{ {name.text}[i]: ... }}`"
            raise scope.error(index, "a name does not loop over its index", hint)
        column = expressions.known(scope, index, "an index")
        place = next((place for place, held in enumerate(scope.columns) if held is column), len(scope.columns))
        scope = scope if place < len(scope.columns) else scope.holding(column)
        places.append(place)
    return scope, tuple(places)


def enter(scope: Scope, node: tree.Instance) -> tuple[Scope, list[tree.Statement]]:
    """The scope inside the instances that the statement makes, and their statements."""
    module, name = _module(scope, node.module), node.name or _invented_name(scope, node)
    if name.path:
        raise scope.error(name, "an instance's name has no dots", "to nest instances, make one inside a module")
    _check_depth(scope, node, module)
    scope, places = indexed(scope, name)
    known = scope.private(name)
    path = (*known.path, (name.text, len(name.indices)))
    instance = Instance(known.text, path, places, scope.span(node), module.node.name.text, scope.instance)
    names: dict[str, int | Argument | Instance] = {}
    given = _arguments(scope, node, module.node)
    for parameter, default in module.node.parameters:
        if parameter.text in given:
            names[parameter.text] = scope.argument(given[parameter.text])
        elif default:  # it may read the arguments before it
            names[parameter.text] = Argument(default, module.source, dict(names), instance)
    names.update(dict.fromkeys(module.private, instance))
    # A set is compiled where it is used, as an argument is, so that a range may differ from instance to instance.
    names.update(
        {one.name.text: Argument(one.value, module.source, names, instance) for one in _sets(module.node) if one.value}
    )
    return scope.but(source=module.source, names=names, instance=instance), module.node.body


def _module(scope: Scope, node: tree.Name) -> Module:
    symbols, given = scope.symbols, scope.unwrapped(node)[1]
    name = given.text if isinstance(given, tree.Name) else node.text
    if name in symbols.modules:
        return symbols.modules[name]
    hint = suggest(name, symbols.modules) or f"define it, as in `module {name}(x, y) {{ ... }}`, or `use` its file"
    if library := sources.library_with(name):
        hint = f'it is bundled: add `use "{library}"`'
    elif symbols.keyword(name) == "function":
        hint = f"`{name}` is a function; for its value write `let x = {name}(...)`"
    raise scope.error(node, f"unknown module `{name}`", hint)


def _invented_name(scope: Scope, node: tree.Instance) -> tree.Name:
    """`add_1`, `add_2` and so on, with the variables of the loops around it as indices."""
    unnamed, module = scope.symbols.unnamed, node.module
    text = unnamed.setdefault(id(node), f"{module.text}_{len(unnamed) + 1}")
    variables = [name for name, meaning in scope.names.items() if isinstance(meaning, int)]
    return replace(module, text=text, indices=tuple(replace(module, text=name) for name in variables))


def _check_depth(scope: Scope, node: tree.Instance, module: Module) -> None:
    name, span = module.node.name.text, scope.span(node)
    hint = f"if `{name}` makes an instance of itself, end that with a condition, such as `if n > 1 {{ ... }}`"
    check_limit(scope.size, MAX_MEMBERS, "instances", span, hint if scope.instance else None)
    if scope.instance and len(scope.instance.path) >= MAX_DEPTH:
        raise CrnError(f"instances of `{name}` nest without end, or more than {MAX_DEPTH} deep", span, hint)


def _arguments(scope: Scope, node: tree.Instance, module: tree.Module) -> dict[str, tree.Expression]:
    parameters = [parameter.text for parameter, _ in module.parameters]
    name, given = module.name.text, {}

    def error(at: tree.Node, message: str, hint: str | None = None) -> CrnError:
        listed = (one.text + " = ..." * bool(default) for one, default in module.parameters)
        return scope.error(at, message, hint or f"the module is `{name}({', '.join(listed)})`")

    for place, argument in enumerate(node.arguments):
        if key := argument.key:
            if key.text not in parameters:
                raise error(key, f"`{name}` has no argument `{key.text}`", suggest(key.text, parameters))
            if key.text in given:
                raise error(key, f"`{key.text}` is given twice")
        elif any(earlier.key for earlier in node.arguments[:place]):
            raise error(argument.value, "after an argument with a name, all need one")
        elif place >= len(parameters):
            raise error(
                argument.value, f"`{name}` takes {counted(len(parameters), 'argument')}, not {len(node.arguments)}"
            )
        given[key.text if key else parameters[place]] = argument.value
    if missing := [one.text for one, default in module.parameters if one.text not in given and not default]:
        raise error(node, f"`{name}` is given nothing for `{missing[0]}`")
    return given
