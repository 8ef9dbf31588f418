"""PEtab's test suite and published problems, against the values that come with them.

python benchmarks/petab_suite.py FOLDER, where FOLDER holds `suite` and `problems`
"""

import csv
import math
import sys
from pathlib import Path

import yaml

from crnlang import fitting


def cases(folder):
    return sorted(path for path in Path(folder).glob("suite/*/*/*.yaml") if "solution" not in path.name)


def case_error(path):
    """The log-likelihood's error, in units of the case's tolerance."""
    solution = yaml.safe_load(path.with_name(f"{path.stem}_solution.yaml").read_text())
    return abs(fitting.load(path).log_likelihood() - solution["llh"]) / solution["tol_llh"]


def rows(path):
    return list(csv.DictReader((line for line in path.read_text().splitlines() if line[:1] != "#"), delimiter="\t"))


def listed(folder):
    return {row["problem"]: float(row["log_likelihood"]) for row in rows(Path(folder, "problems/log-likelihoods.tsv"))}


def published(folder, name):
    return fitting.load(Path(folder, "problems", name, f"{name}.yaml"))


def reference_gradient(folder, name):
    """The values, the gradient on the parameters' own scales, and d value / d scaled value."""
    values, slopes, stretches = {}, {}, {}
    for row in rows(Path(folder, "problems", name, "gradient.tsv")):
        id, scaled, base = (
            row["parameterId"],
            float(row["scaled_value"]),
            {"log10": 10, "log": math.e}.get(row["scale"]),
        )
        values[id], slopes[id] = base**scaled if base else scaled, float(row["dllh_forward"])
        stretches[id] = values[id] * math.log(base) if base else 1
    return values, slopes, stretches


def gradient_error(problem, folder, name, **tolerances):
    """As a share of the largest entry."""
    values, slopes, stretches = reference_gradient(folder, name)
    found = problem.gradient(values, **tolerances)
    return max(abs(found[id] * stretches[id] - slopes[id]) for id in slopes) / max(map(abs, slopes.values()))


def main(folder):
    errors = {path: case_error(path) for path in cases(folder)}
    print(f"{sum(error <= 1 for error in errors.values())} of {len(errors)} cases pass")
    for name, expected in listed(folder).items():
        problem = published(folder, name)
        line = f"{name:<28}{problem.log_likelihood():16.4f}, listed {expected:14.4f}"
        if Path(folder, "problems", name, "gradient.tsv").exists():
            line += f"; gradient within {gradient_error(problem, folder, name):.1e}"
        print(line, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
