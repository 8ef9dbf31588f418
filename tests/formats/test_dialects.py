"""The text of other tools: read as they read it or refused, and written so that they read it."""

import random
import re

import pytest
from crnsimulator import parse_crn_string

import crnlang
from crnlang.diagnostics import CrnWarning, Source
from crnlang.formats.crn_writer import crn
from crnlang.syntax.formatter import format_source


@pytest.mark.parametrize("text", ["a + b ->(3) c;", "a->(3)c", "a ->(0.5);", "a ->( 1e-3 ) 2c", "a <=>(2) b"])
def test_a_number_in_brackets_on_the_arrow_is_refused_with_both_readings(text):
    for read in (crnlang.loads, lambda text: format_source(Source("test", text))):
        with pytest.raises(crnlang.CrnError, match=r"(?s)could be a rate.*`\[k = [-.\de]+\]`.*for a count write"):
            read(text)


@pytest.mark.parametrize("text", ["a -> (3) c", "param n = 3; a ->(n) c", "a ->(1 + 2) c", "a ->3c"])
def test_other_counts_keep_their_meaning(text):
    assert "a -> 3 c" in "".join(crn(crnlang.loads(text), plain=True))


def nuskell_text(rng):
    def gap():
        return rng.choice(["", "", " "])

    def number():
        return rng.choice(["5", "0.25", "1e-3", "2.5e+2"])

    def side():
        return f"{gap()}+{gap()}".join(
            rng.choice(["", "2", "3 "]) + rng.choice(names) for _ in range(rng.randint(1, 2))
        )

    names, lines = ["A", "B", "at", "when", "k", "x_1"], []
    for _ in range(rng.randint(1, 6)):
        arrow, rates = rng.choice(
            [("->", "k={}"), ("->", " k = {} "), ("->", "{}"), ("<=>", "{},{}"), ("<=>", "kf={}, kr={}")]
        )
        lines.append(f"{side()}{gap()}{arrow}{gap()}{side()}{gap()}[{rates.format(number(), number())}]")
        lines.append(f"{rng.choice(names)}{gap()}@{gap()}{rng.choice(['i', 'c', 'initial', 'constant'])} {number()}")
    return "\n".join(lines) + "\n"


@pytest.mark.filterwarnings("ignore::crnlang.diagnostics.CrnWarning")
@pytest.mark.parametrize("seed", range(30))
def test_random_nuskell_text_is_read_as_crnsimulator_reads_it(seed):
    def meaning(text):
        listed, species = parse_crn_string(text)
        sides = [(sorted(left), sorted(right), constants) for left, right, constants in listed]
        return [(*pair, float(k)) for a, b, ks in sides for pair, k in zip([(a, b), (b, a)], ks)], species

    text = nuskell_text(random.Random(seed))
    network, (reactions, species) = crnlang.loads(text), meaning(text)
    assert meaning("".join(crn(network))) == (reactions, species)
    used = {name for left, right, _ in reactions for name in left + right}
    kept = {name: start for name, start in species.items() if name in used or start[0] != "constant"}
    assert meaning("".join(crn(network, plain=True))) == (reactions, kept)


def test_what_may_be_a_slip_is_warned_of():
    with pytest.warns(CrnWarning, match="1:7: warning: this is read as a rate"):
        crnlang.loads("A -> B[5]")
    with pytest.warns(CrnWarning, match="2:9: warning: `A` is given a start value twice"):
        assert crnlang.loads("A -> B\nA @c 1; A @i 2").x0.tolist() == [2, 0]


def test_an_index_stays_an_index_where_the_family_is_declared_elsewhere(tmp_path):
    (tmp_path / "part.crn").write_text("-> P[2]")
    (tmp_path / "main.crn").write_text('use "part.crn"; species P[1..2]')
    assert "-> P_2 [k = 1]" in "".join(crn(crnlang.load(tmp_path / "main.crn"), plain=True))


@pytest.mark.parametrize("value", [1e21, 1.5e-7, 1e16, 5e-324, 1.7976931348623157e308, 1 / 3e30])
def test_the_plain_dialect_has_only_digits(value):
    text = "".join(crn(crnlang.loads(f"A -> (1e20) B [{value!r}]; A @i {value!r}"), plain=True))
    start, _, count, constant = re.findall(r"(?<= )\d[^ \]\n]*", text)
    assert all(re.fullmatch(r"\d+(\.\d+)?", number) for number in (start, constant)) and count == str(10**20)
    assert float(start) == float(constant) == value
