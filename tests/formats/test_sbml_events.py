"""Events and varying compartments through SBML. Closed forms are the oracle, for us, COPASI and libRoadRunner alike."""

import random

import basico
import libsbml
import numpy as np
import pytest
import roadrunner
from test_sbml_identity import identities
from test_sbml_import import renamed, sbml

import crnlang

T = np.linspace(0, 4, 17)
LN2 = np.log(2)


def after(time):
    return time <= T


def doses(times, k=0.5):
    return sum(after(time) * np.exp(-k * (T - time)) for time in times)


# Each model's text, with the closed form of each quantity.
MODELS = {
    "repeated dosing": (
        "param dose = 2; species gut; gut -> [0.5]; at 0 every 0.75 until 3 { gut = gut + dose }",
        {"gut": 2 * doses([0, 0.75, 1.5, 2.25, 3])},
    ),
    "division at a threshold": (
        """compartment cell = 1; species N in cell as amount = 8, X in cell = 3; d/dt cell = 0.9 * cell
        X -> [0.1]; when cell >= 2 { cell = cell / 2; N = N / 2; X = X }""",
        {
            "cell": np.exp(0.9 * T % LN2),
            "amount(N)": 8 / 2 ** (0.9 * T // LN2),
            "X": 3 * np.exp(-T),
        },
    ),
    "a changed rate constant": (
        """param k = 0.25, q = 2 * k; species A = 1, B = 4 * k, C = 1
        A -> [k]; B -> [q]; C -> [k / 2 + q]; at 1 { k = 3 * k }""",
        {name: np.exp(-n * (0.25 * T + 0.5 * after(1) * (T - 1))) for name, n in {"A": 1, "B": 2, "C": 2.5}.items()},
    ),
    "file order": (
        """species X = 1; X -> [0]; param times = [2, 1, 2]
        for i in 1..3 { at times[i] { X = X + i }; at 2 { X = 2 * X } }
        when time >= 3 { X = X + 1 }; at 3 { X = X + 1 }""",
        {"X": 1 + 2 * after(1) + (38 - 3) * after(2) + 2 * after(3)},
    ),
    "priorities come before file order": (
        """species X = 1; X -> [0]
        at 1 { X = X + 1 }; at 1 [priority = -5 - X] { X = 2 * X }; at 1 { X = 3 * X }
        at 1 [priority = 0] { X = 5 }""",
        {"X": 1 + 32 * after(1)},
    ),
    "the last turn in spite of rounding": (
        "species X; X -> [0]; at 0.1 every 0.1 until 0.7 { X = X + 1 }",
        {"X": np.minimum(7, np.floor(T / 0.1 + 1e-9))},
    ),
    "times before the start": (
        "species X; X -> [0]; at -1 { X = 100 }; at -2.5 every 1 { X = X + 1 }",
        {"X": np.floor(T + 0.5)},
    ),
    "delays that overlap": (
        "species X; X -> [0]; at 0 every 0.5 until 1 [delay = 1.125, values_at_trigger = true] { X = X + 1 + time }",
        {"X": after(1.125) + 0.5 * after(1.625) + 0.5 * after(2.125)},
    ),
    "a condition that holds at the start": (
        "species X, Y; X -> Y [0]; when time < 1 { X = 1 }; when time < 1 [at_start = false] { Y = 1 }",
        {"X": T * 0 + 1, "Y": T * 0},
    ),
    "an event that is cancelled": (
        """species X, Y; X -> Y [0]
        when 1.1 < time < 2 [delay = 1, persistent = false] { X = 1 }; when 1.1 < time < 2 [delay = 1] { Y = 1 }""",
        {"X": T * 0, "Y": after(2.1)},
    ),
    "a size and a concentration at once": (
        """compartment c = 2; species A in c = 1, B in c = 1; constant K in c = 1; A -> B [0]
        at 1 { c = 0.5; A = 5 }; at 2 { K = K + 1 }""",
        {"A": 1 + 4 * after(1), "B": 1 + 3 * after(1), "K": 1 + 3 * after(1) + after(2)},
    ),
    "a size that follows a formula": (
        "compartment c = 1 + time; species A in c = 1; A -> [0.5]",
        {"A": np.exp(-0.5 * T) / (1 + T), "c": 1 + T},
    ),
}


def by_roadrunner(path, names):
    peer = roadrunner.RoadRunner(str(path))
    peer.integrator.relative_tolerance, peer.integrator.absolute_tolerance = 1e-10, 1e-14
    species = {*peer.model.getFloatingSpeciesIds(), *peer.model.getBoundarySpeciesIds()}
    columns = [f"[{name}]" if name in species else name.removeprefix("amount(").rstrip(")") for name in names]
    return np.array(peer.simulate(0, T[-1], len(T), columns)).T


def by_copasi(path, names):
    basico.load_model(str(path))
    table = basico.run_time_course(duration=T[-1], intervals=len(T) - 1, r_tol=1e-10, use_sbml_id=True)
    return [table[name[7:-1]] * table["cell"] if name.startswith("amount(") else table[name] for name in names]


def by_crnlang(path, names):
    run = crnlang.simulate(crnlang.load(path), times=T, rtol=1e-10)
    return [run[name] for name in names]


@pytest.mark.parametrize("simulate", [by_roadrunner, by_copasi, by_crnlang])
@pytest.mark.parametrize("name", MODELS)
def test_an_export_runs_to_the_closed_form(name, simulate, tmp_path):
    text, expected = MODELS[name]
    crnlang.save(crnlang.loads(text), path := tmp_path / "model.xml")
    for (quantity, values), got in zip(expected.items(), simulate(path, list(expected))):
        np.testing.assert_allclose(got, values, rtol=1e-6, atol=1e-9, err_msg=quantity)


@pytest.mark.parametrize("name", MODELS)
def test_an_export_is_valid_and_runs_as_the_text_does(name, tmp_path):
    text, expected = MODELS[name]
    (source := tmp_path / "model.crn").write_text(text)
    crnlang.save(crnlang.load(source), path := tmp_path / "model.xml")
    document = libsbml.readSBML(str(path))
    document.checkConsistency()
    assert [document.getError(i).getMessage() for i in range(document.getNumErrors())] == []
    np.testing.assert_allclose(by_crnlang(source, expected), list(expected.values()), rtol=1e-6, atol=1e-9)


def random_model(seed):
    draw = random.Random(seed)
    values = {
        "A": ["A + 1", "B", "2 * k"],
        "B": ["B / 2", "A + time"],
        "K": ["K + 0.5", "1"],
        "k": ["k / 2", "0.7", "A / (1 + A)"],
        "c": ["c / 2", "3"],
    }
    lines = ["param k = 0.5, q = k / 2; compartment c = 2; species A in c = 4 * k, B in c; constant K in c = 1"]
    lines += ["A <=> B [k, q]; 2 B -> A by K [k * q]", draw.choice(["", "d/dt c = 0.1 * c"])]
    for _ in range(draw.randint(1, 5)):
        time, period = draw.choice([0, 0.5, 1, 1.5]), draw.choice([0.5, 1])
        trigger = draw.choice([f"at {time}", f"at {time} every {period} until 3", f"when B > {draw.uniform(0.3, 1)}"])
        option = draw.choice(["", "", "[delay = 0.3125]"])
        body = (f"{name} = {draw.choice(values[name])}" for name in draw.sample(sorted(values), draw.randint(1, 2)))
        lines.append(f"{trigger} {option} {{ {'; '.join(body)} }}")
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(25))
def test_random_events_run_the_same_everywhere(seed, tmp_path):
    (source := tmp_path / "model.crn").write_text(random_model(seed))
    crnlang.save(crnlang.load(source), path := tmp_path / "model.xml")
    expected = by_crnlang(source, ["A", "B"])
    for simulate in (by_crnlang, by_roadrunner, by_copasi):
        np.testing.assert_allclose(simulate(path, ["A", "B"]), expected, 1e-5, 1e-8, err_msg=simulate.__name__)


def test_copasi_sets_a_concentration_in_a_size_that_follows_a_param(tmp_path):
    text = "param r = 1; compartment c = r^3; species A in c = 1; A -> [0]; at 1 { r = 2; A = 5 }"
    crnlang.save(crnlang.loads(text), path := tmp_path / "model.xml")
    for simulate in (by_copasi, by_crnlang):
        np.testing.assert_allclose(simulate(path, ["A"])[0], 1 + 4 * after(1))


def test_copasi_keeps_its_own_mass_action_when_an_event_sets_the_constant(tmp_path):
    crnlang.save(crnlang.loads(MODELS["a changed rate constant"][0]), path := tmp_path / "model.xml")
    basico.load_model(str(path))
    assert set(basico.get_reactions()["function"]) == {"Mass action (irreversible)"}


def test_events_keep_their_names_and_get_ids_of_their_own(tmp_path):
    text = "species dose, event_4; for i in 1..2 { dose[i]: at i { dose = i } }; dose: at 3 { dose = 3 }; at 4 {}"
    crnlang.save(crnlang.loads(text), path := tmp_path / "model.xml")
    events = {one[1:] for one in identities(path) if one[0] == "Events"}
    assert events == {("dose_1", "dose[1]"), ("dose_2", "dose[2]"), ("dose_3", "dose"), ("event_4_2", "")}


def test_many_events_are_written_in_the_order_of_the_file(tmp_path):
    text = "species X; for i in 1..25000 { at i { X = X + 1 }; when X > i { X = 0 } }"
    crnlang.save(crnlang.loads(text), path := tmp_path / "model.xml")
    ids = [line.split('"')[1] for line in path.read_text().splitlines() if line.startswith("<event ")]
    assert ids == [f"event_{rank}" for rank in range(1, 50_001)]


def test_what_sbml_cannot_say_is_refused(tmp_path):
    text = "compartment c = 2; species A in c; at 1 [delay = 1, values_at_trigger = true] { c = 1; A = 5 }"
    with pytest.raises(crnlang.CrnError, match=r"network:1:\d+: error: SBML cannot say"):
        crnlang.save(crnlang.loads(text), tmp_path / "model.xml")


START = "compartment c = 1; species A in c = 1; k = 1; t1 = 2; J: A => ; c * k * A; "


@pytest.mark.parametrize(
    ("addition", "expected"),
    [
        ("dose: at time >= 5: A = A + 1", ["dose: at 5 { A = A + 1 }"]),
        ("e: at 5 <= time: k = 0", ["J: A -> [k = k]", "e: at 5 { k = 0 }"]),
        ("t := time; e: at t == t1: A = 0", ["e: at t1 { A = 0 }"]),
        ("e: at time >= 0, t0 = false: A = 0", ["e: at 0 { A = 0 }"]),
        ("e: at time >= t1, t0 = false: A = 0", ["e: at max(t1, 0) { A = 0 }"]),
        ("e: at time >= 0: A = 0", ["e: when time >= 0 [at_start = false] { A = 0 }"]),
        ("e: at time >= t1: A = 0", ["e: when time >= t1 [at_start = false] { A = 0 }"]),
        ("e: at time > 5, t0 = false: A = 0", ["e: when time > 5 { A = 0 }"]),
        ("e: at time >= t1, t0 = false: t1 = t1 + 2", ["e: when time >= t1 { t1 = t1 + 2 }"]),
        (
            "e: at 2 after A < 1, priority = A, persistent = false, t0 = false: A = A + 1",
            ["e: when A < 1 [delay = 2, priority = A, persistent = false, values_at_trigger = true] { A = A + 1 }"],
        ),
        ("c' = 1", ["J: A -> [k = k]", "d/dt c = 1"]),
        ("x := rateOf(A)", ["let x = derivative(A)", "J: A -> [k = k]"]),
        ("n := time; K: => n A; k", ["J: A -> [k = k]", "-> A [rate = n * k / c]"]),
    ],
)
def test_an_import_reads_as_a_person_would_write_it(addition, expected):
    lines = (line.partition("#")[0].strip() for line in crnlang.loads(sbml(START + addition)).text.splitlines())
    assert list(filter(None, lines))[-len(expected) :] == expected


IMPORTS = {
    "initial assignments do not follow": (
        "k = 1; q = 2 * k; r := 2 * k; s = r; p = 3 * q; at time >= 1: k = 2, p = 7",
        {"k": 1 + after(1), "q": T * 0 + 2, "r": 2 + 2 * after(1), "s": T * 0 + 2, "p": 6 + after(1)},
    ),
    "a concentration is set in the old size": (
        "compartment c = 2; species A in c = 1; at time >= 1: c = 1, A = 5",
        {"A": 1 + 9 * after(1)},
    ),
    "also after a delay": (
        "compartment c = 1; c' = 1; species A in c = 1; at 1.125 after time >= 1: c = c / 2, A = A",
        {"A": np.where(after(2.125), 0.5 * 3.125 / np.abs(T - 1.125), 1 / (1 + T))},
    ),
    "a count that an event sets": (
        "species A = 0, B = 9; n = 1; B => n A; 1; at time >= 1: n = -2",
        {"A": T - 3 * after(1) * (T - 1), "B": 9 - T},
    ),
    "a rate constant that turns negative": (
        "species A = 1; k = 1; A => ; k * A; at time >= 1: k = -1",
        {"A": np.exp(np.abs(T - 1) - 1)},
    ),
    "derivatives": (
        "species A = 1; A => ; 2 * A; first = rateOf(A); slope := rateOf(A)",
        {"first": T * 0 - 2, "slope": -2 * np.exp(-2 * T)},
    ),
}


@pytest.mark.parametrize("name", IMPORTS)
def test_an_import_runs_to_the_closed_form_also_when_saved(name, tmp_path):
    text, expected = IMPORTS[name]
    (path := tmp_path / "model.xml").write_text(sbml(text))
    for other in ("again.crn", "again.xml"):
        crnlang.save(crnlang.load(path), tmp_path / other)
    for file in ("model.xml", "again.crn", "again.xml"):
        np.testing.assert_allclose(by_crnlang(tmp_path / file, expected), list(expected.values()), 1e-6, 1e-9)
    np.testing.assert_allclose(by_roadrunner(tmp_path / "again.xml", expected), list(expected.values()), 1e-6, 1e-9)


@pytest.mark.parametrize("old", ["A", "t1", "e1"])
def test_any_id_works_in_an_event(old):
    events = "e1: at time >= t1, t0 = false: A = A + t1; e2: at 1 after A > 0.5, persistent = false: k = k + rateOf(A)"
    text = sbml(START + events)
    expected = crnlang.simulate(crnlang.loads(text), 4, 5)["A"]
    for id in [
        "at",
        "when",
        "every",
        "until",
        "delay",
        "priority",
        "derivative",
        "max",
        "true",
        "false",
        "time",
        "in",
        "by",
    ]:
        run = crnlang.simulate(crnlang.loads(renamed(text, old, id)), 4, 5)
        np.testing.assert_allclose(run[id if old == "A" else "A"], expected, err_msg=id)


def test_a_param_that_an_event_sets_can_still_be_given_a_start_value():
    text = sbml(IMPORTS["initial assignments do not follow"][0])
    for network in (crnlang.loads(text, {"k": 5}), crnlang.loads(text).with_values({"k": 5})):
        run = crnlang.simulate(network, 2, 2)
        assert run["k"].tolist() == [5, 2] and run["q"].tolist() == [10, 10]


def test_the_function_that_stands_for_rate_of_in_level_2_is_read_as_that():
    symbol = (
        '<symbols xmlns="http://sbml.org/annotations/symbols" definition="http://en.wikipedia.org/wiki/Derivative"/>'
    )
    text = sbml("function slope(a) 0 end; species A = 1; A => ; 2 * A; x := slope(A)")
    text = text.replace(
        '<functionDefinition id="slope">', f'<functionDefinition id="slope"><annotation>{symbol}</annotation>'
    )
    assert crnlang.simulate(crnlang.loads(text), 1)["x"][0] == -2


def test_a_stochastic_run_refuses_a_count_that_varies():
    """Its reaction is split in two, which has the right mean and the wrong noise."""
    with pytest.raises(crnlang.CrnError, match="variable"):
        crnlang.simulate(crnlang.loads(sbml(IMPORTS["a count that an event sets"][0])), 1, stochastic=True)


@pytest.mark.parametrize(
    ("addition", "old", "new", "message"),
    [
        ("x := 1; e: at A < 1: k = 0", 'variable="k"', 'variable="x"', "`e` sets `x`, which has an assignment rule"),
        ("e: at A < 1: k = 0, t1 = 0", 'variable="t1"', 'variable="k"', "the event `e` sets `k` twice"),
        ("e: at A < 1: k = 0", 'variable="k"', 'variable="J"', "sets `J`, which is not a quantity"),
        ("e: at delay(A, 1) < 1: k = 0", "", "", "delays are not supported, in the trigger of the event `e`"),
        ("", '<species id="A"', '<species conversionFactor="f" id="A"', "nothing has the id `f`"),
    ],
)
def test_a_faulty_event_or_factor_gets_a_message(addition, old, new, message):
    with pytest.raises(crnlang.CrnError, match=rf"network:\d+:\d+: error: .*{message}"):
        crnlang.loads(sbml(START + addition).replace(old, new))


def test_an_event_that_cannot_be_split_in_two_is_refused():
    with pytest.raises(crnlang.CrnError, match="sets a size and a concentration is not supported"):
        crnlang.loads(sbml(START + "at 1 after A < 1, persistent = false: c = 2, A = A"))
