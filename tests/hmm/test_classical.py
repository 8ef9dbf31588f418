import json
from itertools import product

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

import crnlang
from crnlang import hmm
from networks import DATA, random_problem


def peer_of(model, **options):
    peer = CategoricalHMM(len(model.pi), n_features=len(model.symbols), init_params="", tol=-np.inf, **options)
    peer.startprob_, peer.transmat_, peer.emissionprob_ = model.pi, model.theta, model.psi
    return peer


@pytest.mark.parametrize("seed", range(8))
def test_results_match_hmmlearn(seed):
    sequences, model = random_problem(seed, 2 + seed, 2 + seed % 4, [2000, 1, 37][: 1 + seed % 3])
    joined, lengths, learn_pi = np.concatenate(sequences)[:, None], list(map(len, sequences)), bool(seed % 2)
    peer = peer_of(model, n_iter=5, params="ste" if learn_pi else "te")
    assert hmm.score(sequences, model) == pytest.approx(peer.score(joined, lengths), abs=1e-9)
    np.testing.assert_allclose(
        np.vstack(hmm.posteriors(sequences, model)), peer.predict_proba(joined, lengths), atol=1e-9, rtol=0
    )

    peer.fit(joined, lengths)
    learned = hmm.learn(sequences, model, "classical", iterations=5, learn_pi=learn_pi).model
    expected = np.concatenate([peer.startprob_, peer.transmat_.ravel(), peer.emissionprob_.ravel()])
    np.testing.assert_allclose(learned.parameters(), expected, atol=1e-9, rtol=0)


@pytest.mark.parametrize("seed", range(5))
def test_viterbi_finds_the_best_of_all_paths(seed):
    (sequence,), model = random_problem(seed, 3, 3, [7])

    def probability(path):
        return model.pi[path[0]] * model.theta[path[:-1], path[1:]].prod() * model.psi[path, sequence].prod()

    found = [model.hidden.index(state) for state in hmm.decode([sequence], model)[0]]
    assert probability(found) == pytest.approx(max(probability(list(path)) for path in product(range(3), repeat=7)))


def test_samples_follow_the_model_and_the_seed():
    model = hmm.HMM([0, 1], [[0.9, 0.1], [0.3, 0.7]], [[0.2, 0.8, 0], [0.5, 0, 0.5]], symbols="abc")
    (symbols,), (states,) = hmm.sample(model, 40_000, seed=3)
    path, codes = np.array(states) == "H2", np.searchsorted(list("abc"), symbols)
    assert path[0] and path[1:][path[:-1]].mean() == pytest.approx(0.7, abs=0.02)
    np.testing.assert_allclose(np.bincount(codes[~path], minlength=3) / (~path).sum(), model.psi[0], atol=0.01)
    assert hmm.sample(model, 50, 2, seed=3) == hmm.sample(model, 50, 2, seed=3) != hmm.sample(model, 50, 2, seed=4)


def test_sequences_may_be_lists_strings_or_arrays():
    model = hmm.HMM.random(2, ["A", "B"])
    forms = [["A", "B", "B"]], ["ABB"], ["A B B"], "ABB", [np.array(list("ABB"))], np.array([list("ABB")])
    assert len({hmm.score(form, model) for form in forms}) == 1
    with pytest.raises(crnlang.CrnError, match="could be one sequence"):
        hmm.score(["A", "B", "B"], model)
    with pytest.raises(crnlang.CrnError, match="unknown symbol `C` at position 2 of sequence 2"):
        hmm.score(["AB", "AC"], model)


def test_impossible_data_is_named():
    model = hmm.HMM([1, 0], [[1, 0], [0, 1]], [[1, 0], [0, 1]])
    for function in hmm.score, hmm.decode, hmm.learn, hmm.network:
        with pytest.raises(crnlang.CrnError, match="impossible under the model: position 3 of sequence 2"):
            function([[0], [0, 0, 1]], model)


GOOD = '{"pi": [0.5, 0.5],\n "theta": [[0.5, 0.5], [0.2, 0.8]],\n "psi": [[0.33, 0.33, 0.33], [1, 0, 0]]}'


def test_a_model_file_may_be_rounded_and_survives_saving(tmp_path):
    (tmp_path / "model.json").write_text("\ufeff" + GOOD, encoding="utf-8")
    model = hmm.HMM.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.psi[0], 1 / 3)
    model.save(tmp_path / "again.json")
    assert hmm.HMM.load(tmp_path / "again.json").to_dict() == model.to_dict()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("0.2, 0.8", "0.2, 0.7", "2:2: error: row H2 of `theta` sums to 0.9, not 1"),
        ("0.2, 0.8", "-0.2, 1.2", "2:2: error: row H2 of `theta` holds -0.2"),
        (", [0.2, 0.8]", "", "2:2: error: `theta` has shape 1 × 2, but .* must have shape 2 × 2"),
        ("[1, 0, 0]", "[1, 0]", "3:2: error: `psi` must be a list of equally long rows"),
        ('"psi"', '"phi"', "has no `psi`"),
        ('{"pi"', '{"symbol": [1, 2, 3], "pi"', "did you mean `symbols`"),
        ("[1, 0, 0]", "[1 0, 0]", "3:33: error: this is not JSON"),
    ],
)
def test_faults_in_a_model_file(tmp_path, old, new, words):
    (tmp_path / "model.json").write_text(GOOD.replace(old, new))
    with pytest.raises(crnlang.CrnError, match=words):
        hmm.HMM.load(tmp_path / "model.json")


@pytest.mark.parametrize("error", [-1.6e-20, -0.0, -3e-9])
def test_a_solvers_rounding_below_0_is_0(error):
    model = hmm.HMM([1, error], [[1 - error, error], [0.5, 0.5]], [[error, 1], [0.5, 0.5]])
    assert model.to_json() == hmm.HMM([1, 0], [[1, 0], [0.5, 0.5]], [[0, 1], [0.5, 0.5]]).to_json()
    with pytest.raises(crnlang.CrnError, match=r"holds -0\.001"):
        hmm.HMM([1.0, -0.001], model.theta, model.psi)


@pytest.mark.parametrize("name", ["learned", "report", "named", "numbered"])
def test_model_files_of_version_1_open_whole(name):
    path = DATA / "models-1" / f"{name}.json"
    saved = json.loads(path.read_text(encoding="utf-8"))
    assert hmm.HMM.load(path).to_dict() == saved.get("model", saved)
