import libsbml
import numpy as np
import pytest

import crnlang
from crnlang import CrnError, perturb

DECAYS = "param k = 2; species A[1..4000] = 1, B[1..4000]; for i in 1..4000 { A[i] -> B[i] [k = k] }"


def rates(network):
    return crnlang.rhs(network)(0, network.x0)


def test_each_reaction_has_its_own_log_normal_factor():
    network = crnlang.loads(DECAYS)
    logs = np.log(rates(perturb(network, spread=0.3, seed=1))[4000:] / 2)
    assert len(set(logs)) == 4000
    assert logs.mean() == pytest.approx(0, abs=0.02)
    assert logs.std() == pytest.approx(0.3, abs=0.02)
    assert (rates(network)[4000:] == 2).all()


def test_the_seed_fixes_the_flaws_also_after_a_change_of_values():
    network = crnlang.loads(DECAYS)
    worn = perturb(network, spread=0.3, seed=1)
    assert np.array_equal(rates(worn), rates(perturb(network, spread=0.3, leak=0.1, seed=1)))
    assert not np.allclose(rates(worn), rates(perturb(network, spread=0.3, seed=2)))
    assert rates(worn.with_values({"k": 6})) == pytest.approx(3 * rates(worn))


@pytest.mark.parametrize(
    ("text", "leaks"),
    [
        ("A -> B by C + D [3]; B -> A [2]", "A -> B [0.03]"),
        ("A + B -> 2B [3]; C -> D", "A -> B [0.03]"),
        ("-> A by B [5]; 2C -> D by 2A [7]", "-> A [0.05]; 2C -> D [0.07]"),
        ("A -> B by C [3]; C @constant 0; D ->", "A -> B [0.03]"),
    ],
)
def test_leak_equals_the_reactions_written_out(text, leaks):
    worn, written = perturb(crnlang.loads(text), leak=0.01), crnlang.loads(f"{text}; {leaks}")
    assert worn.n_reactions == written.n_reactions
    x = np.where(worn.constant, worn.x0, [0.3, 0.5, 0.7, 1.1])
    for network in (worn, crnlang.fold_constants(worn)):
        assert crnlang.rhs(network)(0, x) == pytest.approx(crnlang.rhs(written)(0, x))


def test_a_catalyst_by_coincidence_of_indices_leaks():
    text = "species x[1..2] = 1, A = 1, B; for i in 1..2, j in 1..2 { x[i] + A -> x[j] + B }"
    assert rates(perturb(crnlang.loads(text), leak=0.25)) == pytest.approx([0, 0, -4.5, 4.5])


@pytest.mark.parametrize("suffix", ["crn", "xml"])
def test_flaws_survive_export_also_of_an_imported_model(suffix, tmp_path):
    text = "compartment c = 2; species A in c = 1, B in c, C in c = 2; A -> B by C; B -> A by C [2]; A <=> C [1, 3]"
    crnlang.save(crnlang.loads(text), tmp_path / "source.xml")
    worn = perturb(crnlang.load(tmp_path / "source.xml"), spread=0.5, leak=0.1)
    crnlang.save(worn, path := tmp_path / f"worn.{suffix}")
    assert rates(crnlang.load(path)) == pytest.approx(rates(worn))
    if suffix == "xml":
        document = libsbml.readSBML(str(path))
        document.checkConsistency()
        assert document.getNumErrors(libsbml.LIBSBML_SEV_ERROR) == 0


def test_refusals():
    with pytest.raises(CrnError, match=r"(?s):2:1: .*whole rate law"):
        perturb(crnlang.loads("A -> B\nB -> A [rate = B / (1 + B)]"), spread=0.1)
    for name, value in (("spread", -1), ("leak", np.nan), ("seed", -1)):
        with pytest.raises(CrnError, match=name):
            perturb(crnlang.loads("A -> B"), **{name: value})
