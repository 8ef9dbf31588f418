"""Equations as plain text and as LaTeX. Users' names stay text in both."""

from __future__ import annotations

import re
import unicodedata
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from crnlang.ir.family import split_name
from crnlang.symbolic.indexed import Member, Modulo

_GREEK = (
    *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda", "mu", "nu"),
    *("xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega"),
    *("Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi", "Omega"),
)


def _split(total: Any) -> tuple[Any, list[Any], list[Any]]:
    """A `SumOver`'s term, the conditions on its variables, and the conditions that merely switch it on."""
    term, variables, conditions = total.args
    inner = [condition for condition in conditions if condition.has(*variables)]
    return term, inner, [condition for condition in conditions if condition not in inner]


def terms_of(total: Any) -> list[Any]:
    """The terms of a sum: gains first, and a lone number last."""
    return sorted(sympy.Add.make_args(total), key=lambda term: (term.could_extract_minus_sign(), term.is_Number))


class TextPrinter(StrPrinter):
    def __init__(self) -> None:
        super().__init__({"order": "none", "full_prec": False})

    def _as_ordered_terms(self, total: Any, order: Any = None) -> list[Any]:
        return terms_of(total)

    def _print_Float(self, number: Any) -> str:
        return repr(float(number))

    def _print_SumOver(self, total: Any) -> str:
        term, inner, outer = _split(total)
        text = self._print(term)
        if inner:
            bound: set[Any] = set()
            for condition in inner:
                binds = isinstance(condition, Member) and condition.args[0].free_symbols & set(total.args[1]) - bound
                bound |= binds or set()
                text += f" {'for' if binds else 'if'} {self._print(condition)}"
            text = f"sum({text})"
        return f"({text} if {' and '.join(map(self._print, outer))} else 0)" if outer else text

    def _print_Member(self, member: Any) -> str:
        return " in ".join(map(self._print, member.args))

    def _print_Span(self, span: Any) -> str:
        return "..".join(map(self._print, span.args))

    def _print_Listed(self, listed: Any) -> str:
        return "{" + ", ".join(map(self._print, listed.args)) + "}"

    def _print_Modulo(self, remainder: Any) -> str:
        return f"({self._bare(remainder)})"

    def _print(self, expr: Any, **options: Any) -> str:
        if isinstance(expr, sympy.Indexed):  # it would print itself
            return f"{self._print(expr.base)}[{', '.join(map(self._bare, expr.indices))}]"
        return super()._print(expr, **options)

    def _bare(self, expr: Any) -> str:
        """Where brackets of another kind already hold it together."""
        if not isinstance(expr, Modulo):
            return self._print(expr)
        return " mod ".join(self.parenthesize(part, PRECEDENCE["Mul"]) for part in expr.args)

    def _print_Relational(self, relation: Any) -> str:
        return f"{self._print(relation.lhs)} {relation.rel_op} {self._print(relation.rhs)}"

    def _print_Pow(self, power: Any, rational: bool = False) -> str:
        return super()._print_Pow(power, rational).replace("**", "^")


class TexPrinter(LatexPrinter):
    def __init__(self) -> None:
        super().__init__({"order": "none", "mul_symbol": r"\,", "ln_notation": True})
        self._settings["mul_symbol_latex_numbers"] = r" \times "

    def _as_ordered_terms(self, total: Any, order: Any = None) -> list[Any]:
        return terms_of(total)

    def _print_Symbol(self, symbol: Any, style: str = "plain") -> str:
        stem, indices = split_name(symbol.name)
        if indices is None:
            return _subscripted(symbol.name, [])
        return _subscripted(stem, [_word(index) for index in indices.split(",") if index])

    _print_Dummy = _print_Symbol

    def _print_Indexed(self, member: Any) -> str:
        return _subscripted(member.base.label.name, list(map(self._bare, member.indices)))

    def _print_Modulo(self, remainder: Any, exp: str | None = None) -> str:
        return rf"\left({self._bare(remainder)}\right)" + (f"^{{{exp}}}" if exp else "")

    def _bare(self, expr: Any) -> str:
        if not isinstance(expr, Modulo):
            return self._print(expr)
        return r" \bmod ".join(self.parenthesize(part, PRECEDENCE["Mul"]) for part in expr.args)

    def _print_SumOver(self, total: Any) -> str:
        term, inner, outer = _split(total)
        switches = "".join(rf"\left[{self._print(condition)}\right]" for condition in outer)
        under = r" \\ ".join(map(self._print, inner))
        sign = rf"\sum_{{\substack{{{under}}}}} " if inner else r"\,"
        return switches + sign + self.parenthesize(term, PRECEDENCE["Mul"], strict=True)

    def _needs_mul_brackets(self, expr: Any, first: bool = False, last: bool = False) -> bool:
        is_sum = type(expr).__name__ == "SumOver"
        return (is_sum and not last) or super()._needs_mul_brackets(expr, first, last)

    def _print_Member(self, member: Any) -> str:
        return r" \in ".join(map(self._print, member.args))

    def _print_Span(self, span: Any) -> str:
        return r", \dots, ".join(map(self._print, span.args))

    def _print_Listed(self, listed: Any) -> str:
        return r"\{" + ", ".join(map(self._print, listed.args)) + r"\}"

    def _print_Tuple(self, items: Any) -> str:
        return f"({', '.join(map(self._print, items))})"


def _subscripted(name: str, indices: list[str]) -> str:
    stem = name.rstrip("'")
    text = _word(stem) + name[len(stem) :]
    if indices:
        text = f"{text}_{{{','.join(indices)}}}"
    return f"{{{text}}}" if stem != name else text


def _word(word: str) -> str:
    if word in _GREEK:
        return f"\\{word}"
    if re.fullmatch(r"[A-Za-z]|-?[0-9]+", word):
        return word
    return rf"\mathrm{{{''.join(map(_character, word))}}}"


def _character(character: str) -> str:
    if character.isascii():
        return (
            character
            if character.isalnum()
            else rf"\text{{\ttfamily\char{ord(character)}}}"
            if character != "_"
            else r"\_"
        )
    words = unicodedata.name(character, "").replace("LAMDA", "LAMBDA").split() or [""]
    letter = words[-1].capitalize() if "CAPITAL" in words else words[-1].lower()
    if words[0] == "GREEK" and letter in _GREEK:
        return f"{{\\{letter}}}"
    # pdfLaTeX sets accented Latin letters, and stops at anything else.
    return rf"\text{{{character}}}" if "À" <= character <= "ÿ" else rf"\text{{U+{ord(character):04X}}}"
