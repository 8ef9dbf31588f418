"""Public SBML files that nobody here wrote."""

import biomodels
import pytest
import sbml_suite
import stochastic_suite
from test_sbml_identity import identities

import crnlang


@pytest.fixture(scope="module")
def suite(corpus, tmp_path_factory):
    return sbml_suite.cases(corpus, tmp_path_factory.mktemp("suite"))


@pytest.mark.parametrize("through", [None, "crn", "xml"])
def test_the_sbml_test_suite_passes_or_is_refused_by_name(through, suite, tmp_path):
    outcomes = ((case, sbml_suite.outcome(case, through and tmp_path / f"case.{through}")) for case in suite)
    failures = {case.number: outcome for case, outcome in outcomes if not sbml_suite.is_expected(case, outcome)}
    assert (len(suite), sum(case.in_scope for case in suite)) == (1214, 1061) and failures == {}


def test_the_stochastic_cases_pass(corpus, tmp_path):
    cases = sbml_suite.cases(corpus, tmp_path, "stochastic")
    outcomes = {case.number: stochastic_suite.outcome(case, runs=1000, seed=1) for case in cases}
    assert (len(cases), sum("EventNoDelay" in case.tags for case in cases)) == (39, 4)
    assert {number: outcome for number, outcome in outcomes.items() if outcome != "pass"} == {}


def test_biomodels_match_roadrunner_or_are_refused_by_name(corpus, tmp_path):
    paths, refused = biomodels.models(corpus), {}
    for path in paths:
        try:
            again, renamed = biomodels.round_trip(path, tmp_path)
        except crnlang.CrnError as error:
            refused[int(path.stem[5:])] = sbml_suite.REFUSAL.search(str(error))[1]
            continue
        expected = biomodels.peer_amounts(path)
        for got in (biomodels.own_amounts(path, expected), biomodels.own_amounts(again, expected, renamed)):
            assert biomodels.difference(got, expected) < 1e-5, path.name
    assert len(paths) == 27 and refused == {25: "delays", 137: "fast reactions", 588: "fast reactions"}


@pytest.mark.filterwarnings("ignore::crnlang.diagnostics.CrnWarning")
def test_biomodels_as_they_come_open_and_keep_their_ids(corpus, tmp_path):
    paths, refused = biomodels.quarter(corpus, tmp_path), {}
    for path in paths:
        try:
            crnlang.save(crnlang.load(path), again := tmp_path / "again.xml")
        except crnlang.CrnError as error:
            refused[int(path.stem[5:])] = sbml_suite.REFUSAL.search(str(error))[1]
            continue
        assert identities(path) <= identities(again), path.name
    assert len(paths) == 263 and refused == {
        25: "delays",
        137: "fast reactions",
        589: "random numbers",
        593: "the SBML package `qual`",
        841: "delays",
        1097: "the SBML package `fbc`",
    }
