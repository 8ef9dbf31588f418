"""MathML as expressions in the language's own operators, with a `Name` for each id."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import reduce
from itertools import pairwise
from xml.etree.ElementTree import Element

from crnlang.formats.sbml_import.schema import MATHML
from crnlang.ir import Call, Expr, Name, Number, Time
from crnlang.ir.algebra import TRIGONOMETRIC, apply
from crnlang.ir.expr import ONE, ZERO, is_number

CALL = "call"  # the operator of a function definition's use. Its first operand names the function.
DERIVATIVE = "derivative"  # `rateOf`, under its name in the language
PI = Number(math.pi, Name("pi"))
NAN = Number(math.nan)


class Unsupported(Exception):
    """A formula that cannot be read. The caller knows where it stands."""


def call(operator: str, *operands: Expr) -> Call:
    """An operator's use."""
    return Call(operator, operands)


def arguments_of(expr: Call) -> tuple[Expr, ...]:
    """The operands, without the name of a function that is called."""
    return expr.operands[1:] if expr.operator == CALL else expr.operands


def ids_in(expr: Expr) -> list[str]:
    """The ids of the quantities that the expression reads."""
    if isinstance(expr, Call):
        return [id for operand in arguments_of(expr) for id in ids_in(operand)]
    return [expr.text] if isinstance(expr, Name) else []


def substituted(expr: Expr, change: Callable[[Name | Time], Expr]) -> Expr:
    """The expression with each id and each use of time changed."""
    if isinstance(expr, Call):
        function = expr.operands[:1] if expr.operator == CALL else ()
        return Call(expr.operator, (*function, *(substituted(one, change) for one in arguments_of(expr))))
    return change(expr) if isinstance(expr, Name | Time) else expr


def _inverse(x: Expr) -> Expr:
    return call("/", ONE, x)


def _minus(a: Expr, b: Expr | None = None) -> Expr:
    return call("neg", a) if b is None else call("+", a, call("neg", b))


def _times(*factors: Expr) -> Expr:
    """Some tools write a difference as `a + -1 * b`."""
    if len(factors) > 1 and is_number(factors[0], -1):
        return call("neg", _times(*factors[1:]))
    return Call("*", factors) if len(factors) > 1 else factors[0] if factors else ONE


def _root(degree: Expr, x: Expr) -> Expr:
    return call("sqrt", x) if is_number(degree, 2) else call("^", x, _inverse(degree))


def _log(base: Expr, x: Expr) -> Expr:
    return call("log10", x) if is_number(base, 10) else call("/", call("log", x), call("log", base))


def _quotient(a: Expr, b: Expr) -> Expr:
    ratio = call("/", a, b)
    return call("if", call("<", ratio, ZERO), call("ceil", ratio), call("floor", ratio))


def _piecewise(*parts: Expr) -> Expr:
    result = parts[-1] if len(parts) % 2 else NAN
    for value, condition in reversed(list(zip(parts[::2], parts[1::2]))):
        result = call("if", condition, value, result)
    return result


def _xor(*truths: Expr) -> Expr:
    return reduce(lambda a, b: call("!=", call("not", a), call("not", b)), truths) if truths else ZERO


def _fixed(operator: str, count: int) -> Callable[..., Expr]:
    return (lambda x: call(operator, x)) if count == 1 else (lambda a, b: call(operator, a, b))


def _variadic(operator: str, empty: Expr) -> Callable[..., Expr]:
    return lambda *operands: Call(operator, operands) if len(operands) > 1 else operands[0] if operands else empty


def _relation(operator: str) -> Callable[..., Expr]:
    return lambda *operands: _variadic("and", ONE)(*(Call(operator, pair) for pair in pairwise(operands)))


def _reciprocals(name: str, of: str) -> dict[str, Callable[..., Expr]]:
    return {name: lambda x: _inverse(call(of, x)), f"arc{name}": lambda x: call(f"a{of}", _inverse(x))}


_OPERATORS: dict[str, Callable[..., Expr]] = {
    "plus": _variadic("+", ZERO),
    "times": _times,
    "minus": _minus,
    "divide": _fixed("/", 2),
    "power": _fixed("^", 2),
    "root": _root,
    "log": _log,
    "ln": _fixed("log", 1),
    "ceiling": _fixed("ceil", 1),
    "min": _variadic("min", NAN),
    "max": _variadic("max", NAN),
    "quotient": _quotient,
    "rem": lambda a, b: _minus(a, call("*", b, _quotient(a, b))),
    "and": _variadic("and", ONE),
    "or": _variadic("or", ZERO),
    "not": _fixed("not", 1),
    "xor": _xor,
    "implies": lambda a, b: call("or", call("not", a), b),
    "rateOf": _fixed(DERIVATIVE, 1),
    **{name: _fixed(name, 1) for name in ("abs", "exp", "floor", "factorial", *TRIGONOMETRIC)},
    **{f"arc{name}": _fixed(f"a{name}", 1) for name in TRIGONOMETRIC},
    **{
        name: _relation(operator)
        for name, operator in {"eq": "==", "neq": "!=", "lt": "<", "leq": "<=", "gt": ">", "geq": ">="}.items()
    },
    **{
        key: build
        for name, of in zip(("csc", "sec", "cot", "csch", "sech", "coth"), TRIGONOMETRIC)
        for key, build in _reciprocals(name, of).items()
    },
}
# The element that may stand before the operand, and its value if it does not.
_QUALIFIERS = {"root": ("degree", Number(2.0)), "log": ("logbase", Number(10.0))}
_CONSTANTS: dict[str, Expr] = {
    "exponentiale": call("exp", ONE),
    "pi": PI,
    "true": ONE,
    "false": ZERO,
    "infinity": Number(math.inf),
    "notanumber": NAN,
}
_VALUES = {"apply", "cn", "piecewise", "time", "avogadro", *_CONSTANTS}
_AVOGADRO = Number(6.02214179e23)  # the value that SBML fixes
_SYMBOLS = "http://www.sbml.org/sbml/symbols/"
_CI, _APPLY = f"{{{MATHML}}}ci", f"{{{MATHML}}}apply"


def tag_of(node: Element) -> str:
    """The tag without its namespace."""
    return node.tag.rpartition("}")[2]


def formula_in(element: Element | None) -> Element | None:
    """The `math` of an element such as a rule, unless either is left out or empty."""
    math = None if element is None else element.find("math")
    return math if math is not None and len(math) else None


def content(node: Element) -> Element:
    """The one formula in an element such as `math` or `degree`, without any `semantics` around it."""
    if len(node) != 1 and not (len(node) and tag_of(node) == "semantics"):
        raise Unsupported(f"`{tag_of(node)}` must hold one formula")
    return content(node[0]) if node[0].tag.endswith("semantics") else node[0]


def name_in(node: Element) -> str:
    """The text of a `ci` or a `cn`."""
    return (node.text or "").strip()


class Formulas:
    """Reads formulas, and notes what they read."""

    def __init__(self, arities: Mapping[str, int]) -> None:
        self.arities = arities
        self.reads_time = self.reads_derivative = False
        self.derivatives: set[str] = set()  # functions that stand for `rateOf`
        self.called: set[str] = set()

    def read(self, node: Element, scope: Callable[[str], Expr]) -> Expr:
        """`scope` says what an id stands for."""
        tag = "ci" if node.tag == _CI else "apply" if node.tag == _APPLY else tag_of(node)
        if tag == "ci":
            return scope((node.text or "").strip())
        if tag == "apply" and len(node):
            return self._apply(node, scope)
        if tag == "cn":
            return Number(_number(node))
        if tag in ("math", "semantics"):
            return self.read(content(node), scope)
        if tag == "piecewise":
            return _piecewise(*(self.read(part, scope) for part in _pieces(node)))
        if tag == "csymbol" and (tag := _symbol(node)) in ("time", "avogadro"):
            self.reads_time |= tag == "time"
            return Time() if tag == "time" else _AVOGADRO
        if tag in _OPERATORS:
            raise Unsupported(f"`{tag}` must be the first element of an `apply`")
        if tag not in _CONSTANTS:
            raise Unsupported(f"the MathML operator `{tag}` is not supported")
        return _CONSTANTS[tag]

    def _apply(self, node: Element, scope: Callable[[str], Expr]) -> Expr:
        head, *children = node
        operator = tag_of(head)
        if operator == "ci":
            return self._call(name_in(head), [self.read(child, scope) for child in children])
        if operator in ("plus", "times"):
            # Some tools nest a long sum or product in pairs, to the left. Here it is flat again.
            while children and children[0].tag == node.tag and len(children[0]) and children[0][0].tag == head.tag:
                children[:1] = children[0][1:]
        elif operator == "csymbol":
            if (operator := _symbol(head)) == "delay":
                raise Unsupported("delays are not supported")
            self.reads_derivative |= operator == "rateOf"
        operands: list[Expr] = []
        if operator in _QUALIFIERS:
            qualifier, default = _QUALIFIERS[operator]
            if children and tag_of(children[0]) == qualifier:
                children[0] = content(children[0])
            elif len(children) == 1:
                operands = [default]
        operands += [self.read(child, scope) for child in children]
        if operator in _VALUES:
            raise Unsupported(f"an `apply` must start with an operator, and not with `{operator}`")
        if operator not in _OPERATORS:
            raise Unsupported(f"the MathML operator `{operator}` is not supported")
        try:
            return _OPERATORS[operator](*operands)
        except TypeError:
            raise Unsupported(f"`{operator}` has the wrong number of arguments") from None

    def _call(self, name: str, arguments: list[Expr]) -> Expr:
        if name not in self.arities:
            raise Unsupported(f"the function `{name}` has no definition")
        if self.arities[name] != len(arguments):
            raise Unsupported(f"`{name}` has the wrong number of arguments")
        if name in self.derivatives:
            self.reads_derivative = True
            return Call(DERIVATIVE, tuple(arguments))
        self.called.add(name)
        return Call(CALL, (Name(name), *arguments))


def _symbol(node: Element) -> str:
    return node.get("definitionURL", "").strip().removeprefix(_SYMBOLS)


def _pieces(piecewise: Element) -> list[Element]:
    """Each value and its condition, and then any value for the other cases."""
    for piece in piecewise:
        if (tag_of(piece), len(piece)) not in (("piece", 2), ("otherwise", 1 if piece is piecewise[-1] else None)):
            raise Unsupported("a `piecewise` takes pieces of a value and a condition, and then at most one `otherwise`")
    return [part for piece in piecewise for part in piece]


def _number(node: Element) -> float:
    kind, parts = node.get("type", "real"), [name_in(node), *((separator.tail or "").strip() for separator in node)]
    try:
        if node.get("base", "10") == "10" and "_" not in parts[0]:
            match kind, parts:
                case "real", [text]:
                    return float(text)
                case "integer", [text]:
                    return float(int(text))
                case "e-notation", [mantissa, exponent]:  # read as one, since a product would be off in the last digit
                    digits, _, own = mantissa.lower().partition("e")
                    return float(f"{digits}e{int(exponent) + int(own or 0)}")
                case "rational", [numerator, denominator]:
                    return float(apply("/", [float(int(numerator)), float(int(denominator))]))
    except (ValueError, OverflowError):
        pass
    raise Unsupported(f"`{' '.join(parts)}` is not a decimal number of the type `{kind}`")
