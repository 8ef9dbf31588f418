"""Named reactions and their fluxes, against closed forms."""

import numpy as np
import pytest

import crnlang
from crnlang.cli import main

TEXT = """
compartment cell = 2
species G6P in cell = 3, F6P in cell, X[i in 1..2] = i
constant PGI = 0.5
param k = 4
let one = X[1], two = 3 * X[2]
PGI: G6P <=> F6P by PGI [k, 2]
for i in 1..2 { decay[i]: X[i] -> [i] }
lone[1]: -> F6P [rate = 0 * one]; lone[2]: -> F6P [rate = 0 * two]
let turnover = flux(PGI)
"""


def as_written(network, tmp_path):
    return network


def as_flat_text(network, tmp_path):
    crnlang.save(network, tmp_path / "flat.crn")
    return crnlang.load(tmp_path / "flat.crn")


def folded(network, tmp_path):
    return crnlang.fold_constants(network)


@pytest.mark.parametrize("form", [as_written, as_flat_text, folded])
def test_flux_is_the_net_amount_per_time(form, tmp_path):
    names = ["flux(PGI)", "turnover", "flux(decay)", "flux(lone)"]
    run = crnlang.simulate(form(crnlang.loads(TEXT), tmp_path), 1, select=names, rtol=1e-9)
    assert run["flux(PGI)"] == pytest.approx(12 * np.exp(-3 * run.t), rel=1e-6)
    assert run["turnover"] == pytest.approx(run["flux(PGI)"])
    assert run["flux(decay[2])"] == pytest.approx(4 * np.exp(-2 * run.t), rel=1e-6)
    assert np.array_equal(run["decay"], run["flux(decay)"])
    assert run.table()[0] == [*names[:2], "flux(decay[1])", "flux(decay[2])", "flux(lone[1])", "flux(lone[2])"]


def test_sensitivities_of_a_flux():
    run = crnlang.simulate(crnlang.loads("param k = 2; A @i 1; R: A -> [k]"), 1, sensitivities=["k"], rtol=1e-9)
    assert run.sensitivity("flux(R)", "k") == pytest.approx((1 - 2 * run.t) * np.exp(-2 * run.t), abs=1e-6)


def test_the_command_line_selects_and_draws_names(tmp_path, capsys):
    (path := tmp_path / "net.crn").write_text("feed: -> A [2]; drain: A -> [4]")
    assert not main(["steady", str(path), "--select", "flux(drain)"])
    name, value = capsys.readouterr().out.splitlines()[1].split(",")[:2]
    assert (name, float(value)) == ("flux(drain)", pytest.approx(2))
    assert not main(["graph", str(path), "-o", str(tmp_path / "net.dot")])
    assert 'xlabel="drain"' in (tmp_path / "net.dot").read_text()
    with pytest.raises(crnlang.CrnError, match="did you mean `drain`"):
        crnlang.simulate(crnlang.load(path), 1)["flux(drian)"]
