"""Events as the compiler, the writers and the analyses see them. Nothing here runs one."""

import json
import os

import numpy as np
import pytest
import sympy
from programs import generate

import crnlang
from crnlang.diagnostics import Source
from crnlang.formats.crn_writer import crn
from crnlang.formats.dot_writer import dot, svg
from crnlang.ir import Kind
from crnlang.ir.algebra import Values
from crnlang.ir.columns import flat
from crnlang.syntax.formatter import format_source

HEAD = "param k = 1, k2 = 2 * k, N = 2, times = [1, 2]; species A = 1, B, X[1..N]; let total = A + B\n"
TIME = 0.37


def event_values(network, x):
    """As `Program.event_values`, from the IR."""
    tables = {
        Kind.PARAM: network.param_values,
        Kind.SPECIES: x,
        Kind.DERIVED: np.zeros(network.count(Kind.DERIVED)),
    }
    value = Values(tables, TIME)
    for family in network.of_kind(Kind.DERIVED):
        tables[Kind.DERIVED][family.slots] = value(family.definition)
    ranked = {}
    for events in network.events:
        for row, rank in enumerate(events.ranks):
            timing = {word: flat(value(expr), (events.size,))[row] for word, expr in events.timing.items()}
            settings = {}
            for one in events.assignments:
                assert (np.diff(one.owners) >= 0).all()
                names, values = (
                    network.names(one.target.kind)[one.target.slots],
                    flat(value(one.value), one.owners.shape),
                )
                settings |= zip(names[one.owners == row], values[one.owners == row])
            ranked[rank] = events.name_of(row), timing | events.switches, settings
    return [ranked[rank] for rank in range(len(ranked))]


def written(network):
    return "".join(crn(network))


@pytest.mark.parametrize("seed", range(int(os.environ.get("CRNLANG_SEEDS", 60))))
def test_random_events_match_their_naive_expansion_also_when_written_or_formatted(seed):
    program = generate(seed, events=True)
    x = np.random.default_rng(seed).uniform(0.2, 1.5, len(program.species))
    expected = [(name, pytest.approx(a), pytest.approx(b)) for name, a, b in program.event_values(TIME, x)]
    network = crnlang.loads(program.text)
    for one in (network, crnlang.loads(written(network)), crnlang.loads(format_source(Source("test", program.text)))):
        assert one.species == program.species
        assert event_values(one, x) == expected


def test_a_loop_and_flat_events_of_one_pattern_are_one_table_each():
    loop = crnlang.loads("species A; for i in 1..100000 { at i { A = A + i } }")
    assert [events.size for events in loop.events] == [100_000]
    text = "species A, B\n" + "".join(f"at {i} {{ {'AB'[i % 2]} = {i} }}; when A > {i} {{}}\n" for i in range(200))
    timed, conditional = crnlang.loads(text).events
    assert timed.ranks.tolist() == list(range(0, 400, 2)) and conditional.ranks.tolist() == list(range(1, 400, 2))


def test_the_events_of_a_used_file_stand_at_its_use(tmp_path):
    (tmp_path / "part.crn").write_text("species A\nat 2 { A = 2 }")
    (tmp_path / "main.crn").write_text('at 1 { A = 1 }\nuse "part.crn"\nat 3 { A = 3 }')
    assert [sets for *_, sets in event_values(crnlang.load(tmp_path / "main.crn"), [0])] == [
        {"A": n} for n in (1, 2, 3)
    ]


def test_no_word_is_reserved():
    network = crnlang.loads(
        "param every = 1, until = 2; at + when -> at; at <=> when; when->; at @i 1; when @ initial 2\n"
        "at: at every every every until until { at = when }; when when > at { when = at }"
    )
    assert (network.species, network.n_reactions) == (["at", "when"], 4)
    assert event_values(network, network.x0) == [
        ("at", {"at": 1, "every": 1, "until": 2}, {"at": 2}),
        ("", {"when": 1}, {"when": 1}),
    ]


@pytest.mark.parametrize(
    ("formula", "before", "after"),
    [
        ("i * on[1]", [0, 0], [1, 2]),
        ("5 if on[i] else 7", [7, 7], [5, 7]),
        ("on[1] and on[i] > 0", [0, 0], [1, 0]),
        ("[3, 2 * on[1] + 1]", [3, 1], [3, 3]),
        ("[on[2], on[1]]", [0, 0], [0, 1]),
    ],
)
def test_params_follow_one_that_an_event_sets_also_in_flat_text(formula, before, after):
    text = f"param on = [0, 0], k[i in 1..2] = {formula}; for i in 1..2 {{ -> A [k[i]] }}; at 1 {{ on[1] = 1 }}"
    for network in (crnlang.loads(text), crnlang.loads(written(crnlang.loads(text)))):
        slots = [network.names(Kind.PARAM).tolist().index(name) for name in ("k[1]", "k[2]")]
        assert network.changing_params[slots][np.not_equal(before, after)].all()
        assert network.param_values[slots].tolist() == before
        assert network.with_values({"on[1]": 1}).param_values[slots].tolist() == after


def test_an_alias_can_be_set():
    network = crnlang.loads(
        "param k = [0, 0]; alias j = k; for i in 1..2 { -> A [1 if k[i] else 2] }; at 1 { j[2] = 1 }"
    )
    assert network.event_targets[Kind.PARAM].tolist() == [False, True]


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        ("at 5 { N = 3 }", 8, "`N` shapes the network"),
        ("at 5 { k = 0 }; if k > 0 { A -> B }", 8, "`k` shapes the network"),
        ("at 5 { k2 = 3 }", 8, "`variable k2 = ...`"),
        ("at 5 { total = 3 }", 8, "follows its formula"),
        ("at 5 { time = 0 }", 8, "no event can set the time"),
        ("at 5 { kk = 0 }", 8, "did you mean `k`"),
        ("at 5 { X = 0 }", 8, "a loop such as `i in 1..2`"),
        ("param c = red; set C = {red}; at 5 { c = 1 }", 38, "holds a label"),
        ("for i in 1..2 { at 5 { i = 0 } }", 24, "loop variable"),
        ("at 5 { A = 1; A = 2 }", 15, "sets `A` twice"),
        ("alias C = A; at 5 { A = 1; C = 2 }", 28, "sets `A` twice"),
        ("for j in 1..2 { at j { X[2] = 0; X[j] = 1 } }", 34, "sets `X[2]` twice (where j = 2)"),
        ("at 1 every 1 {}; at 2 every 0 {}", 18, "the period is 0, but must be positive"),
        ("for i in 1..3 { at 0 every 2 - i {} }", 17, "(where i = 2)"),
        ("at 0 / 0 {}", 1, "must be a number"),
        ("at 5 [delay = -k] {}", 1, "the delay is -1"),
        ("at k2 { k = 2 }", 4, "write `when time >= k2 { ... }`"),
        ("at 0 every k { k = 2 }", 12, "`k`, which an event sets"),
        ("at A {}", 4, "write `when time >= A { ... }`"),
        ("at A > 1 {}", 4, "`when A > 1 { ... }`"),
        ("when 50 {}", 6, "write `at 50 { ... }`"),
        ("at 0 until 5 {}", 12, "needs `every`"),
        ("at 0..10 {}", 4, "for several times"),
        ("at 1, 2 {}", 5, "for several times"),
        ("at 5 { A -> B }", 8, "a reaction cannot stand inside an event"),
        ("at 5 { A @i 1 }", 8, "write `A = 10`"),
        ("at 5 { param q = 1 }", 14, "declare it outside"),
        ("at 5 { when A > 1 {} }", 8, "another event"),
        ("at 5 { if A > 1 { B = 0 } }", 11, "`x = a if condition else x`"),
        ("if A > 1 { B = 0 }", 4, "use `when`"),
        ("at 5 [dealy = 1] {}", 7, "did you mean `delay`"),
        ("at 5 [delay = 1, delay = 2] {}", 18, "in this list twice"),
        ("at 5 [persistent = false] {}", 7, "only `when` takes it"),
        ("when A > 1 [at_start = 2] {}", 24, "`true` or `false`"),
        ("at 5 [2] {}", 7, "options have names"),
        ("at 5 delay 2 {}", 6, "square brackets"),
        ("every 12 { A = 1 }", 7, "`at 0 every 12 until 96 { ... }`"),
        ("at 0 until 9 every 3 {}", 14, "in that order"),
        ("at 5 when A > 1 {}", 6, "one trigger"),
        ("at 5 A = 1", 6, "goes in braces"),
        ("at time = 5 {}", 9, "the time stands alone"),
        ("when A = 1 {}", 8, "compare with `==`"),
        ("at 5 { A += 1 }", 11, "`A = A + ...`"),
        ("at 5 { X[1] /= 2 }", 13, "`X[1] = X[1] / ...`"),
        ("at 5 { A := 1 }", 11, "`A = ...`"),
        ("at 5 { A == 1 }", 10, "`A = ...`"),
        ("at 5 { A = 1, B = 2 }", 13, "separate assignments with `;`"),
        ("when A > 1 {} else {}", 15, "a second event"),
        ("for i in 1..1e4, j in 1..1e4 { at i {} }", 32, "too many events: 100,000,000"),
    ],
)
def test_each_misuse_gets_one_error_that_says_what_to_write(text, column, words):
    with pytest.raises(crnlang.CrnError) as caught:
        crnlang.loads(HEAD + text)
    assert len(caught.value.diagnostics) == 1
    assert str(caught.value).startswith(f"network:2:{column}: error: ") and words in str(caught.value)


def test_the_layout_of_an_event():
    text = "dose [i] :at(1)every 2 until-3[delay=1]{A=A+1;B=0}\nwhen not A{\nk=1\n}".replace("dose [", "dose[")
    expected = "dose[i]: at (1) every 2 until -3 [delay = 1] { A = A + 1; B = 0 }\nwhen not A {\n  k = 1\n}\n"
    assert format_source(Source("test", text)) == expected


@pytest.mark.parametrize("arguments", [["-o", "out.py"], ["-o", "out.crn", "--plain"]])
def test_formats_without_events_refuse_them(arguments, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = cli("compile", "dosing", *arguments)
    assert outcome.status == 1 and "event" in outcome.err and not list(tmp_path.iterdir())


def test_flat_text_is_not_plain_where_that_would_lose_an_event():
    assert "at 1 { A = 2 }" in written(crnlang.loads("A -> B; at 1 { A = 2 }"))


def test_equations_hold_between_events_and_the_events_are_listed(tmp_path):
    network = crnlang.loads("param k = 1, k2 = 2 * k, q = 3; A -> [k2 * q]; up: at 5 every 2 [delay = q] { k = k + A }")
    for equations in (crnlang.odes, crnlang.indexed_odes):
        with pytest.raises(crnlang.CrnError, match="cannot hold events"):
            equations(network)
    A, k = sympy.symbols("A k")
    assert crnlang.odes(network, between_events=True) == {A: -6 * k * A}
    crnlang.save(network, tmp_path / "odes.txt")
    text = (tmp_path / "odes.txt").read_text()
    assert "k2 = 2*k\n" in text and text.endswith("\nup: at 5 every 2, delay = q:\n    k := A + k\n")
    crnlang.save(network, tmp_path / "odes.tex", indexed=True)
    assert r"k \leftarrow A + k" in (tmp_path / "odes.tex").read_text()


def test_totals_that_an_event_changes_are_marked(cli, tmp_path):
    (tmp_path / "net.crn").write_text("param k = 1; A <=> B [k, 1]; C <=> D; A @i 1; C @i 2; at 1 { B = B + 1; k = 2 }")
    assert "  A + B = 1 (only between events)\n  C + D = 2\n" in cli("analyze", tmp_path / "net.crn").out
    report = json.loads(cli("analyze", tmp_path / "net.crn", "--json").out)
    for part in ("conservation_laws", "groups"):
        assert [one["only_between_events"] for one in report[part]] == [True, False]


@pytest.mark.parametrize(("event", "ends"), [("", [["b"], ["c"]]), ("key = 1", [["b"]]), ("k = 1", [["c"]])])
def test_a_reaction_that_an_event_can_switch_on_counts(event, ends):
    text = "param k = 0, k2 = 2 * k; hub -> b; hub -> c; c -> hub by key; b -> hub [k2]; hub @i 1"
    assert crnlang.analyze(crnlang.loads(f"{text}; at 1 {{ {event} }}")).groups[0].dead_ends == ends


def test_graphs_counts_and_notebooks_show_events(cli):
    network = crnlang.load("dosing")
    text = "".join(dot(network))
    assert "e1 -> s0 [style=bold" in text and "s1 -> e2 [style=dotted" in text and r"adjust\nsets dose" in text
    assert "3 events" in "".join(svg(network, "families"))
    assert "2 reactions, 3 events" in cli("check", "dosing").err
    assert json.loads(cli("info", "dosing", "--json").out)["events"] == 3
    assert "when drug" in network._repr_markdown_()
