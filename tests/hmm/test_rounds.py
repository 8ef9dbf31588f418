"""BW1 and BW2 as dynamics, imperfect learning, and reading a model back."""

import basico
import numpy as np
import pytest

import crnlang
from crnlang import CrnError, hmm
from crnlang.hmm import HMM

START = HMM([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.7, 0.3], [0.2, 0.8]], ["a", "b"], ["fair", "not fair"])
DATA = ["aaabbbba", "bba"]


def distance(a, b):
    return np.abs(a.parameters() - b.parameters()).max()


def classical(steps, **options):
    return hmm.learn(DATA, START, "classical", iterations=steps, **options).model


@pytest.mark.parametrize("method", ["bw1", "bw2"])
def test_rounds_in_copasi_equal_classical_steps(method, tmp_path):
    crnlang.save(hmm.network(DATA, START, method=method, hold=4000, learn_pi=True), path := str(tmp_path / "net.xml"))
    model = basico.load_model(path)
    course = basico.run_time_course(duration=12_000, intervals=3, r_tol=1e-8, a_tol=1e-12, model=model)
    for steps in (1, 2, 3):
        assert distance(hmm.model_from(course.iloc[: steps + 1], START), classical(steps, learn_pi=True)) < 1e-4
    for particles, separator in ((False, "\t"), (True, ",")):
        model.getTask("Time-Course").getTimeSeries().save(saved := str(tmp_path / "course.txt"), particles, separator)
        assert distance(hmm.model_from(saved, START), classical(3, learn_pi=True)) < 1e-4
    basico.remove_datamodel(model)


def test_bw1_runs_one_position_at_a_time_in_the_papers_order():
    run = crnlang.simulate(hmm.network("abba", START, aux="uniform", method="bw1", hold=48), 48, 49)
    names = [*(f"alpha[{n},fair]" for n in (1, 2, 3, 4)), *(f"beta[{n},fair]" for n in (3, 2, 1))]
    names += ["gamma[1,fair]", "xi[1,fair,fair]", "theta'[fair,fair]", "psi'[fair,a]"]
    moving = np.array([np.abs(np.diff(run[name])) > 1e-9 for name in names])
    assert moving.any(axis=1).all()
    assert moving.sum(axis=0).max() == 1
    assert (np.diff(moving.argmax(axis=1)) > 0).all()


@pytest.mark.parametrize("method", ["bw1", "bw2"])
def test_short_rounds_take_other_steps_to_the_same_fixed_point(method):
    options = {"pseudocount": 0.5}
    assert (
        distance(hmm.learn(DATA, START, method, hold=1e4, iterations=3, **options).model, classical(3, **options))
        < 1e-5
    )
    short = hmm.learn(DATA, START, method, hold=5, iterations=3, **options).model
    assert distance(short, classical(3, **options)) > 0.01
    run = crnlang.simulate(hmm.network(DATA, START, "leaderless", method=method, hold=5, **options), 15)
    assert distance(hmm.model_from(run, START), short) < 1e-5
    fit = hmm.learn(DATA, START, method, hold=30, **options)
    assert fit.status == "converged"
    assert distance(fit.model, classical(None, **options)) < 1e-4


def test_flawed_learning_is_the_perturbed_network_and_says_so():
    flaws = {"spread": 0.1, "leak": 1e-3, "seed": 4}
    fit = hmm.learn(DATA, START, **flaws)
    run = crnlang.simulate(crnlang.perturb(hmm.network(DATA, START, "leaderless"), **flaws), fit.clock)
    assert distance(fit.model, hmm.model_from(run, START)) < 1e-4
    assert fit.status == "stalled"
    assert "spread and leak" in fit.reason


@pytest.mark.parametrize(
    "options",
    [
        {"until": 10},
        {"method": "bw2", "hold": 10, "iterations": 2},
        {"method": "stream", "memory": 5, "hold": 5, "repeats": 1},
    ],
)
def test_more_molecules_come_nearer_to_the_deterministic_run(options):
    def sampled(volume, seed=0):
        return hmm.learn(DATA, START, stochastic=True, volume=volume, seed=seed, **options).model

    exact = hmm.learn(DATA, START, **options).model
    assert distance(sampled(10_000), exact) < 0.04 < distance(sampled(50), exact)
    assert distance(sampled(50), sampled(50)) == 0 < distance(sampled(50), sampled(50, seed=1))
    assert sampled(50).theta * 50 == pytest.approx((sampled(50).theta * 50).round())


HEADS = START.parameter_names()[2:]
VALUES = [0.25, 0.75, 0.5, 0.5, 0.125, 0.875, 1, 0]


@pytest.mark.parametrize(
    "text",
    [
        "Time\t"
        + "\t".join(f"[{head}]" for head in HEADS)
        + "\n0"
        + "\t0.5" * 8
        + "\n1\t"
        + "\t".join(map(str, VALUES)),
        "\ufeff" + ";".join(HEADS) + "\r\n" + ";".join(map(str, VALUES)).replace(".", ",") + "\r\n;;;\r\n",
        ",".join(f'"{head}"' for head in HEADS[::-1]) + "\n" + ",".join(str(3 * value) for value in VALUES[::-1]),
    ],
)
def test_tables_as_they_are_saved(text, tmp_path):
    (path := tmp_path / "course.txt").write_bytes(text.encode())
    model = hmm.model_from(path, START)
    assert model.parameters() == pytest.approx([0.6, 0.4, *VALUES])
    assert (model.hidden, model.symbols) == (START.hidden, START.symbols)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({HEADS[0]: []}, r"has no `theta\[fair,fair\]`"),
        ({HEADS[1]: [np.nan]}, "finite"),
        ({HEADS[1]: [-1]}, "no distribution"),
    ],
)
def test_a_table_that_holds_no_model_is_refused(change, message):
    with pytest.raises(CrnError, match=message):
        hmm.model_from({head: [value] for head, value in zip(HEADS, VALUES)} | change, START)
