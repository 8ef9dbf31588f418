"""PEtab problems: small ones with closed forms, and the public suite and published fits."""

import json
import math
import tarfile

import antimony
import numpy as np
import petab_suite
import pytest
import yaml
from scipy import optimize, stats
from test_fitting import differences

from crnlang import CrnError, fitting
from crnlang.plot import plot_fit

DECAY = "compartment c = 1; species A in c = 0; inflow = 2; k = 1; -> A; inflow; A -> ; k * A"


def write(folder, version, model=DECAY, **tables):
    """Tables are given with `|` between cells and `//` between rows."""
    antimony.clearPreviousLoads()
    assert antimony.loadAntimonyString(model) >= 0, antimony.getLastError()
    (folder / "model.xml").write_text(antimony.getSBMLString(antimony.getMainModuleName()))
    for name, text in tables.items():
        (folder / f"{name}.tsv").write_text("\n".join(row.strip().replace("|", "\t") for row in text.split("//")))
    files = {f"{name}_files": [f"{name}.tsv"] for name in tables}
    if version == 1:
        config = {"format_version": 1, "parameter_file": files.pop("parameter_files")[0]}
        config["problems"] = [{"sbml_files": ["model.xml"], **files}]
    else:
        config = {
            "format_version": "2.0.0",
            "model_files": {"m": {"location": "model.xml", "language": "sbml"}},
            **files,
        }
    (folder / "problem.yaml").write_text(yaml.dump(config))
    return folder / "problem.yaml"


FIRST = {
    "parameter": """parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate
        // k|log10|0.01|10|0.5|1 // high|lin|0|20|6|1 // gain|log10|0.1|10|3|1 // sigma|log10|0.01|10|0.2|1""",
    "condition": "conditionId|inflow // rest| // fed|high",
    "observable": """observableId|observableFormula|noiseFormula|observableTransformation|noiseDistribution
        // logged|observableParameter1_logged * A|noiseParameter1_logged|log10|normal
        // plain|A + 1|sigma * plain|lin|laplace""",
    "measurement": """observableId|preequilibrationConditionId|simulationConditionId|time|measurement|\
observableParameters|noiseParameters
        // logged|rest|fed|0|11|gain|sigma // logged|rest|fed|2|20|2|0.3
        // plain||fed|1|5|| // plain|rest|fed|inf|12||""",
}


def test_version_1_has_its_closed_form(tmp_path):
    problem = fitting.load(write(tmp_path, 1, **FIRST))
    logged = stats.lognorm.logpdf([11, 20], np.log(10) * np.array([0.2, 0.3]), 0, [3 * 4, 2 * (12 - 8 / math.e)])
    plain = np.array([13 - 12 * math.exp(-0.5), 13])
    assert problem.log_likelihood() == pytest.approx(
        logged.sum() + stats.laplace.logpdf([5, 12], plain, plain / 5).sum()
    )
    values = {"k": 0.4, "high": 5, "gain": 2, "sigma": 0.3}
    assert problem.gradient(values) == pytest.approx(differences(problem, values), rel=1e-5)
    assert len(plot_fit(fitting.fit(problem, starts=1)).axes) == 2


def test_version_2_carries_the_state_the_clock_and_the_triggers_through_its_periods(tmp_path):
    """The first event fires once, the second when a condition makes it true, and the third after that condition."""
    model = """x = 0; x' = speed * time; speed = 1; twice = 2 * speed; a = 0; b = 0; seen = 0
        at (x > 1): a = a + 1; at (x > 50): b = b + 1; at (time >= 4): seen = x"""
    tables = {
        "parameter": """parameterId|lowerBound|upperBound|nominalValue|estimate
            // first|0.1|10|3|true // jump|1|100|40|true""",
        "condition": """conditionId|targetId|targetValue
            // slow|speed|first / 2 // kick|x|x + jump // fast|speed|2 * speed""",
        "experiment": "experimentId|time|conditionId // e|2|slow // e|4|kick // e|5|fast",
        "observable": "observableId|observableFormula|noiseFormula // all|x + 10 * a + 100 * b + seen + twice + time|2",
        "measurement": "observableId|experimentId|time|measurement // all|e|3|20 // all|e|4|120 // all|e|6|240",
    }
    problem = fitting.load(write(tmp_path, 2, model, **tables))
    expected = [3.75 + 10 + 3 + 3, 49 + 10 + 49 + 3 + 4, 49 + 6.75 + 16.5 + 110 + 49 + 3 + 6]
    assert problem.log_likelihood() == pytest.approx(stats.norm.logpdf([20, 120, 240], expected, 2).sum())
    values = {"first": 3, "jump": 60}
    assert problem.gradient(values) == pytest.approx(differences(problem, values), rel=1e-5)


@pytest.mark.parametrize(
    ("version", "kind", "numbers", "density"),
    [
        (1, "parameterScaleNormal", "0;0.1", lambda p: stats.norm.logpdf(np.log10(p), 0, 0.1)),
        (1, "logLaplace", "0;0.5", lambda p: stats.loglaplace.logpdf(p, 2)),
        (2, "log-normal", "0;0.3", lambda p: stats.lognorm.logpdf(p, 0.3)),
        (2, "gamma", "3;0.25", lambda p: stats.gamma.logpdf(p, 3, scale=0.25)),
    ],
)
def test_a_prior_moves_the_fit_but_not_the_likelihood(version, kind, numbers, density, tmp_path):
    head = "parameterId|lowerBound|upperBound|nominalValue|estimate|"
    tables = {"observable": "observableId|observableFormula|noiseFormula // o|k|0.5"}
    if version == 1:
        head += "parameterScale|objectivePriorType|objectivePriorParameters // k|1e-6|1e6|2|1|log10"
        tables |= {
            "condition": "conditionId // c",
            "measurement": "observableId|simulationConditionId|time|measurement // o|c|1|3",
        }
    else:
        head += "priorDistribution|priorParameters // k|1e-6|1e6|2|true"
        tables |= {"measurement": "observableId|experimentId|time|measurement // o||1|3"}
    problem = fitting.load(write(tmp_path, version, parameter=f"{head}|{kind}|{numbers}", **tables))
    assert (problem.log_likelihood(), problem.log_prior()) == pytest.approx((stats.norm.logpdf(3, 2, 0.5), density(2)))
    best = optimize.minimize_scalar(lambda p: -stats.norm.logpdf(3, p, 0.5) - density(p), bounds=(1, 3))
    assert fitting.fit(problem, starts=2).values["k"] == pytest.approx(best.x, rel=1e-3)


def test_laplace_noise_gives_the_median(tmp_path):
    measured = [1, 2, 2.5, 9, 30]
    tables = {
        "parameter": "parameterId|lowerBound|upperBound|nominalValue|estimate // k|0.1|100|20|true // b|0.1|100|1|true",
        "observable": "observableId|observableFormula|noiseFormula|noiseDistribution // o|k|b|laplace",
        "measurement": "observableId|experimentId|time|measurement" + "".join(f" // o||0|{one}" for one in measured),
    }
    result = fitting.fit(fitting.load(write(tmp_path, 2, **tables)), starts=2)
    assert list(result.values.values()) == pytest.approx(stats.laplace.fit(measured), rel=1e-3)


def test_formulas_mean_what_petab_says(tmp_path):
    formula = "piecewise(log(8, 2) / k^2, k > 3 && !(k == 5), sec(k)) - sign(-k) * min(k, abs(inflow)) + arccot(k)"
    tables = {
        "parameter": "parameterId|lowerBound|upperBound|nominalValue|estimate // k|0.1|100|20|true",
        "observable": f"observableId|observableFormula|noiseFormula // o|{formula}|1",
        "measurement": "observableId|experimentId|time|measurement // o||0|0",
    }
    problem = fitting.load(write(tmp_path, 2, **tables))
    for k, value in ((4, 3 / 16 + 2 + math.atan(1 / 4)), (1, 1 / math.cos(1) + 1 + math.pi / 4)):
        assert problem.log_likelihood({"k": k}) == pytest.approx(stats.norm.logpdf(value))


@pytest.mark.parametrize(
    ("table", "old", "new", "message"),
    [
        ("observable", "A + 1", "Aa + 1", "(?s)`plain` has `Aa`.*did you mean `A`"),
        ("observable", "A + 1", "A + * 1", "invalid PEtab: Error parsing"),
        ("observable", "laplace", "poisson", "`poisson`"),
        ("condition", "inflow", "inflo", "a condition has `inflo`"),
        ("measurement", "plain||fed", "plain||feed", r"measurement\.tsv:4:8: error: there is no condition `feed`"),
        ("measurement", "|1|5|", "|1|5,5|", r"measurement\.tsv:4:14: error: `5,5` is not a number"),
        ("measurement", "|1|5|", "|1||", r"measurement\.tsv:4:14: error: `measurement` needs a value"),
        ("measurement", "|1|5|", "|1|inf|", "`plain` at t = 1 is not finite"),
        ("condition", "|", ",", r"condition\.tsv:1:1: error: the condition table has no column `conditionId`"),
        ("measurement", "|2|0.3", "|2;3|0.3", "2 values for 1 placeholders"),
        ("measurement", "|0|11|", "|0|-11|", "must be positive on a logarithmic scale"),
        ("measurement", "|time|", "|when|", r"measurement\.tsv:1:1: error: .* no column `time`"),
        ("parameter", "0.01|10|0.5", "11|10|0.5", "bounds of `k`"),
    ],
)
def test_a_faulty_problem_is_refused_with_the_cause(table, old, new, message, tmp_path):
    with pytest.raises(CrnError, match=message):
        fitting.load(write(tmp_path, 1, **{**FIRST, table: FIRST[table].replace(old, new)}))


def test_a_missing_file_is_named(tmp_path, cli):
    path = write(tmp_path, 1, **FIRST)
    (tmp_path / "condition.tsv").unlink()
    outcome = cli("fit", path)
    assert (outcome.status, "condition.tsv" in outcome.err) == (1, True)


@pytest.fixture(scope="module")
def public(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("public")
    with tarfile.open(corpus / "petab.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "petab"


def test_the_suite_passes(corpus, public):
    errors = {str(path.relative_to(public)): petab_suite.case_error(path) for path in petab_suite.cases(public)}
    assert len(errors) >= 35
    assert {case: error for case, error in errors.items() if not error <= 1} == {}


def test_published_problems_have_their_likelihoods_and_gradients(corpus, public):
    errors = []
    for name, expected in petab_suite.listed(public).items():
        problem = petab_suite.published(public, name)
        assert problem.log_likelihood() == pytest.approx(expected, abs=0.02, rel=1e-5), name
        if (public / "problems" / name / "gradient.tsv").exists():
            errors.append(petab_suite.gradient_error(problem, public, name))
    assert len(errors) == 4
    assert max(errors) < 1e-5


def test_the_command_fits_a_published_problem(corpus, public, cli, tmp_path):
    name = "Boehm_JProteomeRes2014"
    outcome = cli(
        "fit", public / "problems" / name / f"{name}.yaml", "--starts", 2, "--json", "-o", tmp_path / "out.xml"
    )
    found = json.loads(outcome.out)
    assert found["log_likelihood"] == pytest.approx(-138.222, abs=1e-3)
    assert {"k_exp_hetero", "k_imp_homo"} <= set(found["undetermined"])
    assert "k_phos" not in found["undetermined"]
