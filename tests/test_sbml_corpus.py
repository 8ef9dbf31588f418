"""Public SBML files that nobody here wrote."""

import biomodels
import pytest
import sbml_suite

import crnlang


def test_the_sbml_test_suite_passes_or_is_refused_by_name(corpus):
    outcomes = {(case.number, case.scope): sbml_suite.outcome(case) for case in sbml_suite.cases(corpus)}
    failures = {
        number: outcome
        for (number, scope), outcome in outcomes.items()
        if outcome != "pass" and not (scope == "beyond" and outcome.startswith("refused"))
    }
    assert len(outcomes) == 1214 and failures == {}


def test_biomodels_match_roadrunner_or_are_refused_by_name(corpus, tmp_path):
    models = biomodels.models(corpus)
    assert len(models) == 27
    for path, scope in models:
        if scope == "beyond":
            with pytest.raises(crnlang.CrnError, match=r"\.xml:\d+:\d+: error: (events|delays|fast reactions) are not"):
                crnlang.load(path)
            continue
        expected = biomodels.peer_amounts(path)
        for file in (path, biomodels.round_trip(path, tmp_path)):
            assert biomodels.difference(biomodels.own_amounts(file, expected), expected) < 1e-5, path.name
