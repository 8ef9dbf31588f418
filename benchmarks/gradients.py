"""Gradients against bngsim and pydiffsol, and the cost of reaching a published optimum. Times are CPU times.

python benchmarks/gradients.py FOLDER [STARTS], where FOLDER holds PEtab's published `problems`

Our time is that of the whole log-likelihood's gradient. The peers' is that of the species' sensitivities alone.
"""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import petab_suite
import pydiffsol

import crnlang
from crnlang import fitting
from crnlang.ir import Kind
from crnlang.ir.usage import Usage

BOEHM = "Boehm_JProteomeRes2014"
PROBLEMS = BOEHM, "Fujita_SciSignal2010", "Bachmann_MSB2011"
TOLERANCES = {"rtol": 1e-8, "atol": 1e-8}

# The estimates in the order of the parameter table, and the species in the model's order.
BOEHM_IN_DIFFSL = """
in_i { decay = 1, outh = 1, outo = 1, inh = 1, ino = 1, phos = 1 }
u_i { A = 207.6 * 0.693, B = 207.6 * (1 - 0.693), AB = 0, AA = 0, BB = 0, nAA = 0, nAB = 0, nBB = 0 }
k { 1.25e-7 * exp(-decay * t) * phos }
back { 0.45 / 1.4 }
F_i {
  -2 * k * A * A - k * A * B + back * (2 * outo * nAA + outh * nAB),
  -2 * k * B * B - k * A * B + back * (2 * outo * nBB + outh * nAB),
  k * A * B - inh * AB,
  k * A * A - ino * AA,
  k * B * B - ino * BB,
  ino * AA / back - outo * nAA,
  inh * AB / back - outh * nAB,
  ino * BB / back - outo * nBB
}
"""


def cpu():
    """With that of child processes, since bngsim calls a C compiler."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def timed(work, seconds=0.0):
    """The least time of the calls that fit in `seconds`, and the result."""
    times = []
    while not times or sum(times) < seconds:
        started = cpu()
        result = work()
        times.append(cpu() - started)
    return min(times), result


class Setting:
    """What a simulator needs to know of a problem whose conditions are numbers."""

    def __init__(self, problem, file):
        network = problem.network
        read = Usage(network, [*(block.rate for block in network.blocks), *(start.value for start in network.starts)])
        values = dict(zip(network.names(Kind.PARAM), network.param_values.tolist()))
        driving = set(network.names(Kind.PARAM)[read.slots[Kind.PARAM]])
        self.file, self.names = file, [one.name for one in problem.estimates if one.name in driving]
        self.values = {name: values[name] for name in self.names}
        self.runs = [
            ({**self.values, **one.periods[0].changes}, sorted({0.0, *(each.time for each in one.measurements)}))
            for one in problem.experiments
        ]

    def ours(self):
        network = crnlang.load(self.file)

        def run(values, times):
            found = crnlang.simulate(network.with_values(values), times=times, sensitivities=self.names, **TOLERANCES)
            return found.sensitivities.species

        return lambda: [run(*one) for one in self.runs]

    def bngsim(self):
        import bngsim

        model = bngsim.Model.from_sbml(str(self.file))
        simulator = bngsim.Simulator(model, sensitivity_params=self.names)

        def run(values, times):
            model.set_params(values)
            model.reset()
            return simulator.run(sample_times=times, max_steps=10**6, **TOLERANCES).sensitivities

        return lambda: [run(*one) for one in self.runs]

    def pydiffsol(self):
        ode = pydiffsol.Ode(BOEHM_IN_DIFFSL)
        ode.rtol = ode.sens_rtol = TOLERANCES["rtol"]
        ode.atol = ode.sens_atol = TOLERANCES["atol"]
        values, times = np.array(list(self.values.values())), np.array(self.runs[0][1])
        return lambda: [np.transpose(ode.solve_fwd_sens(values, times).sens, (2, 1, 0))]

    def apart(self, ours, theirs):
        """Of the sensitivities to the logarithms, as a share of the largest."""
        ours, theirs = (np.concatenate(one) * list(self.values.values()) for one in (ours, theirs))
        return np.abs(ours - theirs).max() / np.abs(ours).max()


def compare(folder, name):
    problem = petab_suite.published(folder, name)
    setting = Setting(problem, Path(folder, "problems", name, f"model_{name}.xml"))
    problem.gradient()
    seconds, _ = timed(lambda: problem.gradient(**TOLERANCES), 2)
    first, ours = timed(lambda: setting.ours()())
    loaded, _ = timed(lambda: petab_suite.published(folder, name).gradient(**TOLERANCES))
    print(f"{name}: {len(setting.names)} sensitivities, {len(setting.runs)} runs")
    print(f"  {'crnlang':<10}{1e3 * seconds:8.1f} ms; first from SBML {first:.3f} s, from PEtab {loaded:.3f} s")
    for peer in (setting.bngsim, setting.pydiffsol)[: 1 + (name == BOEHM)]:
        build, run = timed(peer)
        cold, theirs = timed(run)
        again, _ = timed(run, 2)
        print(
            f"  {peer.__name__:<10}{1e3 * again:8.1f} ms, {again / seconds:.1f} times ours; first {build + cold:.3f} s,"
            f" {(build + cold) / first:.1f} times ours; answers agree to {setting.apart(ours, theirs):.0e}",
            flush=True,
        )


def reach_the_optimum(folder, starts):
    """The first start, which is the published optimum itself, is not counted."""
    problem = petab_suite.published(folder, BOEHM)
    seconds, result = timed(lambda: fitting.fit(problem, starts + 1, workers=1))
    found = sum(merit > petab_suite.listed(folder)[BOEHM] - 0.1 for merit in result.starts[1:])
    print(f"{BOEHM}: {found} of {starts} random starts reach the optimum, in {seconds:.1f} s", end="")
    print(f": {seconds / found:.2f} s for each" if found else "")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["BNGSIM_CODEGEN_CACHE_DIR"] = cache  # so that each model is new to it
        import bngsim  # noqa: F401  (imports are not timed)

        for problem in PROBLEMS:
            compare(sys.argv[1], problem)
    reach_the_optimum(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 100)
