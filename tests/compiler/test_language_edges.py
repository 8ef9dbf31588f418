import pytest

import crnlang
from crnlang.compiler import written_value

LOOP = "species x[1..3], M\n"
COLOURS = "set C = {red, green}\n"


def starts(text, **params):
    network = crnlang.loads(text, params)
    return dict(zip(network.species, network.x0.tolist()))


def failure(text, params=None):
    with pytest.raises(crnlang.CrnError) as caught:
        crnlang.loads(text, params)
    return str(caught.value)


def written(text):
    return written_value(text, "--set")


def test_a_comparison_with_a_param_protects_the_index_after_it():
    text = "param N = 3, w = [0, 5, 0]\nspecies x[n in 1..N if n == N or w[n + 1] > 1] = n < N and w[n + 1] > 1"
    assert starts(text) == {"x[1]": 1, "x[3]": 0}
    assert starts("param N = 0, w[1..N] = 1\nspecies A = N > 0 and w[1] > 0") == {"A": 0}


def test_a_param_that_protects_an_index_shapes_the_network_and_others_do_not():
    network = crnlang.loads(
        "param on = 0, most = 1, w = [1]\nspecies A = on and 2 > 1, B[n in 1..2] = n <= most and w[n]"
    )
    assert network.structural == {"most"}
    assert network.with_values({"on": 1}).x0.tolist() == [1, 1, 0]


def test_an_override_wins_over_start_values_given_apart():
    assert starts("species A\nA @initial 1", A=2) == {"A": 2}
    network = crnlang.loads("species x[1..2] = 1\nx[1] @constant 5", {"x": [7, 8]})
    assert (network.x0.tolist(), network.constant.tolist()) == ([7, 8], [True, False])
    assert starts('use "polymer" with N = 2, P = 0\nP[2] @initial 4') == {"M": 10, "P[1]": 0, "P[2]": 4}


@pytest.mark.parametrize(
    ("text", "params"),
    [
        ("param n = 1\nspecies M", {"M": written("3 * n")}),
        ("param n = 1\nM ->", {"M": written("3 * n")}),
        ("param n = 1\nspecies M[1..2]", {"M[1]": written("3 * n")}),
        ('param n = 1\nuse "polymer" with M = 3 * n', {}),
    ],
)
def test_an_override_follows_the_params_that_it_reads(text, params):
    result = crnlang.scan(lambda values: crnlang.loads(text, params | values), {"n": [1, 2]}, until=1e-12)
    assert result.values[:, 0, 0] == pytest.approx([3, 6])


@pytest.mark.parametrize("value", [3, written("3")])
def test_one_value_fills_an_array(value):
    assert starts("param k = [1, 2]\nspecies x[i in 1..2] = k[i]", k=value) == {"x[1]": 3, "x[2]": 3}


def test_a_label_in_a_guard_wins_over_a_param():
    assert starts("param T = 3\nset Base = {A, T}\nspecies x[b in Base if b in {T}]") == {"x[T]": 0}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A -> by", "`by` is a keyword"),
        (COLOURS + "species x[c in C if c not in {gren}]", "did you mean `green`"),
        (COLOURS + "for c in C if c not in {gren} { A -> }", "did you mean `green`"),
        ("param i = 2\nfor i in 1..3, j in {k for k in 1..3 if k != i} { A -> }", "cannot depend on a loop variable"),
        ("param x = [1, 2], a = f(7)\nfunction f(x) = sum(x)", "`sum` takes a family"),
        ("param x = [1, 2], a = f(7)\nfunction f(x) = len(x)", "expected a set"),
        ("set E = {(b, a), (a, b)}\nparam k[E] = [[0, 1], [2, 0]]", "one value for each tuple"),
        ("species x[1e17..1e17 + 40]", "between -1e15 and 1e15"),
        ("species x[1..2], `x[1]`", "also the name of a member"),
        ("function f(x, x) = x", "`x` is in this list twice"),
        ('use "polymer" with N = 2, N = 3', "`N` is in this list twice"),
        ('param q = 1\nuse "polymer" with q = 2', "has no `q` to set"),
        ("units time = second\nunits time = minute", "already `second`"),
        ("set S = {1 for 1..3}", "expected `name in set`"),
    ],
)
def test_mistakes_that_would_give_another_network(text, words):
    assert words in failure(text)


def test_with_reaches_a_declaration_under_a_condition():
    assert starts('use "baum-welch" with primed = true, pi\' = 0.25')["pi'[H1]"] == 0.25


@pytest.mark.parametrize(
    "text",
    [
        "species A\nlet a = A" + " % 2" * 40,
        "let a0 = 1\nparam z = a60\n" + "\n".join(f"let a{i + 1} = a{i} + a{i}" for i in range(60)),
    ],
    ids=["remainders", "definitions"],
)
def test_expressions_that_double_at_each_step_are_refused(text):
    assert "too many terms" in failure(text)


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"k": 10**400}, "too large"),
        ({1: 2}, "must be strings"),
        ({"k": "2"}, "`k` must be a number"),
        ({"w": {3: 1}}, "there is no `w[3]`"),
    ],
)
def test_bad_overrides(params, words):
    assert words in failure("param k = 1, w[1..2] = 1", params)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        *((f"A -> B{rate}", "a rate goes in square brackets") for rate in (", k = 1", " (k = 1)", " @ 0.5", " : 0.5")),
        ("A -> B\n[k = 1]", "on the line of its reaction"),
        ("A -> B [k = 1] by C", "catalysts stand before the rate"),
        ("A -> B [k]", "`param k = ...`"),
        ("A -> B -> C", "each step"),
        ("A <- B", "reactants on its left"),
        ("A -> B // note", "a comment starts with `#`"),
        *((text, "backticks") for text in ("NF-kB -> C", "C -> NF-kB", "A.B -> C", "Ca2+ + B -> C")),
        ("A(0) = 5", "`A @initial 10`"),
        ("A @initial 5 nM", "carries no unit"),
        ("A @initial 1,000", "no commas"),
        ("dA/dt = -A", "`d/dt A = ...`"),
        ("A' = -A", "`d/dt A = ...`"),
        ("use polymer", '`use "file.crn"`'),
        ('param N = 2\nuse "polymer"', "with N = ..."),
        ("species A B", "commas"),
        ("species A = 5\nA -> B", "once one species is declared"),
        ("compartment c\nspecies A = 1 in c", "`species A in c = ...`"),
        ("species x[1:3]", "`1..N`"),
        ("set S = {1..3}", "without braces"),
        ("set S = [1, 2]", "`{a, b}`"),
        ("param a = −1", "typographic"),
        ("param a = True", "`true`"),
        ("param a = e^2", "`exp(x)`"),
        ("param w = [1, 2], a = max(w)", "list them"),
        ("param w = [1, 2]\nfor i in w { A -> }", "`i in 1..2`"),
        (LOOP + "x[1][2] ->", "`x[i, j]`"),
        (LOOP + "x [1] ->", "touches its name"),
        (LOOP + "for i = 1..3 { x[i] -> }", "`for i in 1..N`"),
        (LOOP + "for i in 1..3\n{ x[i] -> }", "on this line"),
        (LOOP + "for i in 1..3 where i < 3 { x[i] -> }", "follows `if`"),
        (LOOP + "for i in 1..3 if i < 3 && i > 1 { x[i] -> }", "`and`"),
        (LOOP + "for n in 1..3 { n M -> x[n] }", "`(n) A`"),
        (LOOP + "if 1 { M -> } elif 2 { -> M }", "`else if`"),
        (LOOP + "subnetwork s[i in 1..3] { x[i] -> }", "put it in a loop"),
    ],
)
def test_a_usual_mistake_gets_one_error_that_says_what_to_write(text, hint):
    message = failure(text)
    assert message.count("error:") == 1
    assert hint in message.partition("hint: ")[2]
