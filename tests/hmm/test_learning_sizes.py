"""Counts by formula against built networks, refusals, and what `bw compile` foresees."""

import json

import numpy as np
import pytest

import crnlang
from crnlang import CrnError, hmm
from crnlang.hmm import HMM, networks
from crnlang.hmm.design import Design
from crnlang.hmm.observations import encode
from crnlang.hmm.paper import EXAMPLES
from crnlang.hmm.sizes import size_of
from crnlang.ir.events import count_events


@pytest.mark.parametrize("seed", range(24))
def test_counts_equal_those_of_the_built_network(seed):
    generator = np.random.default_rng(seed)
    hidden, symbols, count = generator.integers(1, 5, 3).tolist()
    model, method = HMM.random(hidden, range(symbols)), ("bw3", "bw2", "bw1", "stream")[seed % 4]
    if seed % 8 > 3:
        model = model.with_counts(np.eye(hidden)[0], np.triu(model.theta), np.triu(model.psi))
    data = encode([hmm.sample(model, int(generator.integers(1, 6)), seed=r)[0][0] for r in range(count)], model.symbols)
    is_paper, learn_pi, has_prior, has_hold, pruned = (generator.random(5) < 0.5).tolist()
    wiring = "paper" if is_paper and method != "stream" else "leaderless"
    options = {"pseudocount": 0.5 * has_prior, "hold": 10 if has_hold and method != "bw3" else None}
    design = Design(method, wiring, learn_pi=learn_pi, pruned=pruned, **options)
    built = networks.build(design, data, model)
    assert size_of(design, data, model) == (built.n_species, built.subnetwork_sizes(), count_events(built.events))


@pytest.mark.parametrize("wiring", ["paper", "leaderless"])
def test_pruning_leaves_what_folding_does(wiring):
    model = HMM.random(3, "abc")
    data = encode(["abcca", "bb"], model.symbols)
    whole, pruned = (networks.build(Design("bw3", wiring, pruned=pruned), data, model) for pruned in (False, True))
    assert pruned.n_reactions == crnlang.fold_constants(whole).n_reactions < whole.n_reactions
    x = np.where(whole.constant, whole.x0, np.random.default_rng(0).random(whole.n_species))
    assert crnlang.rhs(pruned)(0, x) == pytest.approx(crnlang.rhs(whole)(0, x))


def test_any_size_is_counted_and_a_refusal_speaks_of_the_problem(cli, tmp_path):
    (path := tmp_path / "data.txt").write_text(" ".join(f"s{n % 27}" for n in range(5000)))
    counts = json.loads(cli("bw", "info", path, "--hidden", 500, "--json").out)
    assert counts["subnetworks"]["xi"] == 2 * 4999 * (500**2 - 1) * 27
    refusal = cli("bw", "compile", path, "--hidden", 8, "--wiring", "leaderless", "-o", tmp_path / "net.xml")
    assert refusal.status == 1
    assert "the network for H = 8, V = 27, L = 5,000 has too many reactions" in refusal.err
    assert "--method stream" in refusal.err
    assert ".crn" not in refusal.err


def test_the_compilers_other_limits_speak_of_the_problem_too():
    with pytest.raises(CrnError, match="H = 120, V = 2, L = 2 has too many combinations") as refusal:
        hmm.network("ab", HMM.random(120, "ab"))
    assert ".crn" not in str(refusal.value)


def test_compile_says_whether_the_network_reaches_a_fixed_point(cli, tmp_path):
    EXAMPLES["second example"].start.save(start := tmp_path / "start.json")
    command = "bw", "compile", "example-2", "--start", start, "--aux", "uniform", "-o", tmp_path / "net.crn"
    stalling = cli(*command).err
    assert "does not reach a Baum-Welch fixed point" in stalling
    assert "--wiring leaderless, which reaches one" in stalling
    assert crnlang.load(tmp_path / "net.crn").n_reactions == 162
    assert "this network reaches a Baum-Welch fixed point" in cli(*command, "--wiring", "leaderless").err
