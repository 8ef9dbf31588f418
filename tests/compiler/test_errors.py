import pytest

import crnlang


def failure(text, **params):
    with pytest.raises(crnlang.CrnError) as caught:
        crnlang.loads(text, params)
    return str(caught.value)


def test_the_form_of_an_error():
    assert failure("species Alpha, B\n\tB -> Alpah") == (
        "network:2:7: error: unknown species `Alpah`\n   B -> Alpah\n        ^^^^^\n  hint: did you mean `Alpha`?"
    )


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("species A, B; A -> B[0.5]", "1:20", "for a rate write `B [0.5]` with a space; for an index declare"),
        ("A -> B[k]", "1:6", "for a rate write `B [k]` with a space; for an index declare"),
        ("k = 2", "1:1", "write `param k = ...`"),
        ("A' = -A", "1:1", "`d/dt A = ...`"),
        ("A <=> B [k = 1]", "1:9", "two rate constants"),
        ("A -> B [1, 2]", "1:8", "takes one rate"),
        ("A -> B [k = 2 * A]", "1:13", "cannot depend on the species `A`"),
        ("A -> B [k = -1]", "1:1", "cannot be negative"),
        ("A -> B [k = 1 / 0]", "1:1", "finite"),
        ("param rate1 = 1\nA -> B [k = rate2]", "2:13", "did you mean `rate1`"),
        ("set -> B", "1:1", "`set` is a keyword"),
        ("A -> B + by", "1:10", "`by` is a keyword"),
        ("param in = 3", "1:7", "`in` is a keyword"),
        ("A => B", "1:3", "write `->`"),
        ("param a = (1 +\n2", "1:11", "never closed"),
        ("param a = b\nparam b = a", "2:11", "in terms of itself"),
        ("param a = 1\nspecies a", "2:9", "declared twice"),
        ("species P[1..3]\nP -> ", "2:1", "takes 1 index, not 0"),
        ("set C = {red}\nspecies x[C]\nx[redd] ->", "3:3", "did you mean `red`"),
        ("species x[1..2.5]", "1:14", "whole number"),
        ("for i in 1..2 { param a = 1 }", "1:23", "cannot stand in a loop"),
        ("species x\nfor i in 1..3 { x -> [k = 2 - i] }", "2:17", "where i = 3"),
        ('use "nowhere.crn"', "1:5", "no `.crn` file"),
        ("function f(x) = f(x)\nA -> [k = f(1)]", "2:1", "calls itself"),
        ('A -> [k = __import__("os")]', "1:11", "unknown function"),
        ("A -> B\nd/dt A = 1", "2:1", "cannot have a rate rule"),
    ],
)
def test_errors_name_the_place_and_the_cause(text, place, words):
    message = failure(text)
    assert message.startswith(f"network:{place}: error: ")
    assert words in message


def test_one_run_shows_several_errors_and_each_once():
    assert failure("A -> B C\nD => E\nF -> G\nH -> [k = ]").count("error:") == 3
    message = failure("param N = M\nspecies P[1..N], A\nP[1] -> A\nA -> Q\nA -> [k = z]")
    assert [line.split(":")[1] for line in message.splitlines() if "error:" in line] == ["1", "4", "5"]


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("species x[1..100000]\nfor i in 1..100000, j in 1..100000 { x[i] -> x[j] }", "10,000,000,000"),
        ("species x[1..1e12]", "1,000,000,000,000"),
        ("species x[1..1e5, 1..1e5]", "10,000,000,000"),
        ("species x\nfor i in 1..1e6, j in 1..1e6 if i < j { x -> }", "1,000,000,000,000"),
        ("species x\nfor i in 1..1e6, j in 1..i { x -> }", "500,000,500,000"),
    ],
)
def test_expansions_past_the_limits_are_refused_with_their_size(text, size):
    assert f"{size}, where the limit is" in failure(text)


def test_deep_nesting_is_refused_and_long_sums_are_not():
    assert "nest" in failure("param a = " + "-(" * 5000 + "1" + ")" * 5000)
    assert crnlang.loads("A -> [k = " + " + ".join(["1"] * 5000) + "]").n_reactions == 1


def test_bad_overrides():
    assert "did you mean `rate`" in failure("param rate = 1", rat=2)
    assert "has a single value, but its value has 2 entries" in failure("param k = 1", k=[1, 2])
    assert "is a set" in failure("set S = 1..2", S=3)


def test_a_file_that_is_not_utf8(tmp_path):
    (tmp_path / "latin.crn").write_bytes(b"A -> B\n# \xb5M\n")
    with pytest.raises(crnlang.CrnError, match="line 2 is not UTF-8"):
        crnlang.load(tmp_path / "latin.crn")
