"""The Pygments lexer, which Sphinx, MkDocs and `pygmentize` find through its entry point."""

from __future__ import annotations

from typing import Any, ClassVar

from pygments.lexer import RegexLexer, bygroups
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Whitespace

from crnlang.syntax.words import EVENT_WORDS, KEYWORDS, NAME, SOFT_KEYWORDS


def _any_of(words: frozenset[str]) -> str:
    return rf"(?:{'|'.join(sorted(words))})(?![\w'])"


class CrnLexer(RegexLexer):
    name = "CRN"
    aliases = ("crn", "crnlang")
    filenames = ("*.crn",)
    mimetypes = ("text/x-crn",)

    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            (r"[\s\ufeff]+", Whitespace),
            (r"#.*", Comment.Single),
            (r'"([^"\\\n]|\\.)*"', String),
            (r"->|<=>", Operator.Word),
            (r"@[ \t]*(initial|constant|i|c)(?![^\W\d])|d/dt\b", Keyword),
            (r"(as)([ \t]+)(amount)\b", bygroups(Keyword, Whitespace, Keyword)),
            (_any_of(KEYWORDS), Keyword),
            # These are keywords only in front of a name or a path, where a species would be followed by no keyword.
            (rf'{_any_of(SOFT_KEYWORDS)}(?=[ \t]+(?!{_any_of(KEYWORDS)})([^\W\d]|[`"]))', Keyword),
            (rf'{_any_of(EVENT_WORDS)}(?=[ \t]+(?!{_any_of(KEYWORDS - {"not"})})([\w.`"(]|-[^\s>]))', Keyword),
            (rf"{NAME}(?=\()", Name.Function),
            (rf"{NAME}|`[^`\n]+`", Name),
            (r"([0-9]+(\.(?!\.)[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+(?!\w))?|∅", Number),
            (r"\.\.|[-+*/%^<>=!]", Operator),
            (r"[][(){},.:;]", Punctuation),
        ]
    }
