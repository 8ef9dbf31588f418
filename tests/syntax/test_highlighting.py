import json
import re

import pytest
from programs import generate
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import Comment, Error, Keyword, Name, Number, Operator, Punctuation, String, Whitespace

from crnlang.diagnostics import Source
from crnlang.files import bundled
from crnlang.syntax.formatter import format_source
from crnlang.syntax.parser import tokens
from crnlang.syntax.words import EVENT_WORDS, KEYWORDS, SOFT_KEYWORDS

SAMPLE = """use "polymer" with N = 3  # a comment
units time = second; alias a = b; compartment cell = 1; variable V; function f(x) = x; d/dt V = 1e-3
species use in cell as amount; param `for`; let byproduct = 1; set S = {a}; constant in' = 1
subnetwork s { if not a and b or c { use -> 2E1x by units } else { for n in 1..2 { A @ initial .5 } } }
dose: at 0 every (12) until `for` [delay = at - 1] { at = every }; when not when { until = -1 }; at -1 {}; at -> when
module m(x) { reverse r: x -> by sum(n[1].module) }; n[1]: m(reverse)
"""
SCOPES = {
    "comment": Comment,
    "string": String,
    "keyword.control.arrow": Operator,
    "keyword.operator": Operator,
    "keyword": Keyword,
    "storage": Keyword,
    "entity": Name,
    "variable": Name,
    "constant": Number,
    "punctuation": Punctuation,
}


def by_pygments(text):
    return [kind for _, kind, value in get_lexer_by_name("crn").get_tokens_unprocessed(text) for _ in value]


def by_textmate(text):
    """A grammar of plain `match` rules is one alternation, tried line by line."""
    rules = json.loads(bundled("grammar", "crn.tmLanguage.json").read_text(encoding="utf-8"))["patterns"]
    pattern = re.compile("|".join(f"(?P<rule{n}>{rule['match']})" for n, rule in enumerate(rules)) + r"|(?s:.)")
    kinds = []
    for match in (match for line in text.splitlines(keepends=True) for match in pattern.finditer(line)):
        scope = rules[int(match.lastgroup[4:])]["name"] if match.lastgroup else ""
        plain = Whitespace if match[0].isspace() else Error
        kinds += [next((kind for name, kind in SCOPES.items() if scope.startswith(name)), plain)] * len(match[0])
    return kinds


def test_pygments_finds_the_lexer():
    assert get_lexer_for_filename("polymer.crn").name == "CRN"


def test_the_sample_has_every_keyword():
    assert set(tokens(Source("sample", SAMPLE))) >= KEYWORDS | SOFT_KEYWORDS | EVENT_WORDS


@pytest.mark.parametrize("highlight", [by_pygments, by_textmate])
def test_highlighting_agrees_with_the_parser(highlight):
    # Formatted, since only a parser can tell the two of `E1` in `2E1` from twenty.
    for text in (
        SAMPLE,
        *(format_source(Source("test", generate(seed, events=seed % 2, modules=seed % 3).text)) for seed in range(20)),
    ):
        kinds = highlight(text)
        assert Error not in kinds
        for token in tokens(Source("test", text)):
            expected = {"NAME": Name, "SUM": Name, "STRING": String, "MODE": Keyword, "ARROW": Operator}.get(token.type)
            if token.type in ("NUMBER", "COUNT", "ZERO"):
                expected = Number
            elif expected is None and token[0].isalpha():
                expected = Keyword
            kind = kinds[token.start_pos]
            assert kind in expected if expected else kind in Operator or kind in Punctuation, (token, kind)
    assert highlight(SAMPLE)[SAMPLE.index("comment")] in Comment
