from collections import Counter
from itertools import product

import libsbml
import numpy as np
import pytest

import crnlang
from crnlang import hmm
from networks import CASES, case_sequences, random_problem, reactions


@pytest.mark.parametrize(("H", "V", "L"), list(product([1, 2, 3, 5], [1, 2, 4], [1, 2, 7])))
def test_counts_equal_the_closed_forms(H, V, L):
    network = hmm.network(*random_problem(0, H, V, [L]))
    assert network.n_species == H + H * H + H * V + L * V + 3 * L * H + (L - 1) * H * H
    assert network.subnetwork_sizes() == {
        "forward": 2 * (H - 1) * V * (1 + (L - 1) * H),
        "backward": 2 * (L - 1) * H * (H - 1) * V,
        "gamma": 2 * L * (H - 1),
        "xi": 2 * (L - 1) * (H * H - 1) * V,
        "theta": 2 * (L - 1) * H * (H - 1),
        "psi": 2 * L * H * (V - 1),
    }


def test_counts_of_the_leaderless_and_the_folded_network():
    assert hmm.network(*random_problem(0, 2, 2, [5]), "leaderless").n_reactions == 210
    assert hmm.network(*random_problem(0, 3, 4, [7]), "leaderless").n_reactions == 3018
    assert crnlang.fold_constants(hmm.network(*random_problem(0, 2, 2, [100]))).n_reactions == 2184


def table_one(H, V, lengths, leaderless, prime):
    """The reactions, written out from the paper's table with plain loops."""
    states, symbols, listed = [f"H{h + 1}" for h in range(H)], range(V), []

    def group(members, catalysts):
        for source, target in product(members, members):
            if source != target and (leaderless or list(members)[-1] in (source, target)):
                listed.extend((Counter([source, *one]), Counter([target, *one])) for one in catalysts(members[target]))

    sites = [(f"{r}," if len(lengths) > 1 else "", length) for r, length in enumerate(lengths, 1)]
    for r, L in sites:
        group(
            {f"alpha[{r}1,{h}]": h for h in states},
            lambda h, r=r: [(f"pi[{h}]", f"psi[{h},{w}]", f"E[{r}1,{w}]") for w in symbols],
        )
        for l in range(1, L + 1):
            here, on = f"{r}{l}", f"{r}{l + 1}"
            group({f"gamma[{here},{h}]": h for h in states}, lambda h, a=here: [(f"alpha[{a},{h}]", f"beta[{a},{h}]")])
            if l == L:
                continue

            def move(g, h, w, on=on):
                return f"theta[{g},{h}]", f"psi[{h},{w}]", f"E[{on},{w}]"

            pairs = list(product(states, symbols))
            group(
                {f"alpha[{on},{h}]": h for h in states},
                lambda h, a=here, move=move, pairs=pairs: [(f"alpha[{a},{g}]", *move(g, h, w)) for g, w in pairs],
            )
            group(
                {f"beta[{here},{h}]": h for h in states},
                lambda h, b=on, move=move, pairs=pairs: [(f"beta[{b},{g}]", *move(h, g, w)) for g, w in pairs],
            )
            group(
                {f"xi[{here},{g},{h}]": (g, h) for g, h in product(states, states)},
                lambda gh, a=here, b=on, move=move: [
                    (f"alpha[{a},{gh[0]}]", f"beta[{b},{gh[1]}]", *move(*gh, w)) for w in symbols
                ],
            )
    positions = [(f"{r}{l}", l < L) for r, L in sites for l in range(1, L + 1)]
    for g in states:
        group(
            {f"theta{prime}[{g},{h}]": h for h in states},
            lambda h, g=g: [(f"xi[{at},{g},{h}]",) for at, inner in positions if inner],
        )
        group(
            {f"psi{prime}[{g},{w}]": w for w in symbols},
            lambda w, g=g: [(f"gamma[{at},{g}]", f"E[{at},{w}]") for at, _ in positions],
        )
    group({f"pi{prime}[{h}]": h for h in states}, lambda h: [(f"gamma[{r}1,{h}]",) for r, _ in sites])
    return listed


@pytest.mark.parametrize(
    ("wiring", "primed", "lengths"), list(product(["paper", "leaderless"], [False, True], [[4], [3, 1, 2]]))
)
def test_the_network_is_table_one(wiring, primed, lengths):
    _, model = random_problem(0, 3, 3, [])
    network = hmm.network([[2] * length for length in lengths], model, wiring, learn_pi=True, primed=primed)

    def tally(listed):
        return Counter((frozenset(left.items()), frozenset(right.items())) for left, right, *_ in listed)

    assert tally(reactions(network)) == tally(table_one(3, 3, lengths, wiring == "leaderless", "'" * primed))


def test_the_papers_second_example():
    case = CASES["2-bw3"]
    for network in (
        crnlang.load("baum-welch"),
        hmm.network(case_sequences(case), hmm.HMM(**case["start"]), aux="uniform"),
    ):
        assert crnlang.simulate(network, 200)["theta[H1,H1]"][-1] == pytest.approx(0.365773, abs=1e-5)


def test_the_main_job(cli, tmp_path):
    status, _, err = cli("bw", "compile", "example-1", "--hidden", 2, "-o", tmp_path / "net.xml")
    assert status == 0 and "paper wiring" in err
    document = libsbml.readSBML(str(tmp_path / "net.xml"))
    model = document.getModel()
    assert (model.getNumSpecies(), model.getNumReactions()) == (1206, 3772)
    assert model.getSpecies(3).getName() == "theta[H1,H2]"


def test_copasi_and_roadrunner_run_the_network_as_we_do(tmp_path):
    from copasi_check import compare

    sequences = [hmm.read_sequences("example-1")[0][:10]]
    findings = compare(hmm.network(sequences, hmm.HMM.random(2, ["v1", "v2"])), tmp_path)
    assert findings["libsbml messages"] == 0
    assert findings["COPASI functions"] == {"Mass action (irreversible)"}
    assert findings["COPASI difference"] < 1e-5 and findings["libRoadRunner difference"] < 1e-5


def test_copasi_recognises_every_kind_of_mass_action(tmp_path):
    from copasi_check import compare

    network = crnlang.loads("""
        param k = 0.02
        species x[n in 1..3] = n, x_1 = 1
        constant food = 2
        for n in 1..2 { x[n] + food <=> x[n + 1] [k / n, 2 * k] }
        2x[3] -> x_1 [0.01]; x_1 -> by 2x[1] [k]; x_1 -> x[1]
    """)
    findings = compare(network, tmp_path)
    assert findings["libsbml messages"] == 0
    assert findings["COPASI functions"] == {"Mass action (irreversible)"}
    assert findings["COPASI difference"] < 1e-5


def test_leaders_that_work_are_chosen_or_refused():
    model = hmm.HMM([0.5, 0.5], [[0.5, 0.5], [1, 0]], [[0.5, 0.3, 0.2], [0.2, 0.3, 0.5]])
    sequences = [[0, 1, 1, 0, 1, 0, 0]]
    run = crnlang.simulate(hmm.network(sequences, model), 100)
    assert run["psi"][-1, :, 2].max() < 1e-6
    assert abs(run["xi"][-1] - run["xi"][0]).max() > 0.01
    for leaders, words in ((("H2", None), r"theta\[H2,H2\] is 0"), ((None, 2), "never occurs")):
        with pytest.raises(crnlang.CrnError, match=words):
            hmm.network(sequences, model, leaders=leaders)
    with pytest.raises(crnlang.CrnError, match="no state can lead"):
        hmm.network(sequences, hmm.HMM(model.pi, [[0, 1], [1, 0]], model.psi))


def test_speeds_are_rate_constants():
    sequences, model = random_problem(0, 2, 2, [5])
    usual, faster = (hmm.network(sequences, model, aux="uniform", speeds=speeds) for speeds in ({}, {"xi": 7}))
    factors = np.array([7 if name.startswith("xi") else 1 for name in usual.species])
    np.testing.assert_allclose(crnlang.rhs(faster)(0, usual.x0), factors * crnlang.rhs(usual)(0, usual.x0), atol=1e-15)


def test_phage_lambda_is_counted(cli, corpus):
    status, out, _ = cli("bw", "info", corpus / "dna" / "phage-lambda.fasta", "--hidden", 4)
    assert status == 0 and "17,751,420 reactions" in out
