"""Stochastic events a second on one core, beside bngsim and rebop: python benchmarks/stochastic.py --corpus PATH

Each peer is given a ready network in molecules, with constants folded in, and its best settings. Only
its run is timed. Our time includes rounding and building the tables.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from net_files import net_to_crn

import crnlang
from crnlang import hmm
from crnlang.ir.batches import batches
from crnlang.ir.columns import flat

POINTS = 11
REPEATS = 5  # or as many as start within a second
JOBS = ("multistate", "egfr_net", "baum-welch")


class Job(NamedTuple):
    network: crnlang.Network
    volume: float
    until: float


class Timing(NamedTuple):
    seconds: float
    events: int
    final: np.ndarray  # molecules of each species

    @property
    def rate(self):
        return self.events / self.seconds


def job(name: str, corpus: Path) -> Job:
    if name == "baum-welch":
        return baum_welch(20, until=10)
    network = crnlang.loads(net_to_crn(corpus / "net" / f"{name}.net"))
    return Job(network, 1, {"multistate": 4000, "egfr_net": 2.5}[name])


def baum_welch(length: int, until: float) -> Job:
    model = hmm.HMM([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.8, 0.2], [0.3, 0.7]])
    return Job(hmm.network(hmm.sample(model, length, seed=1)[0], model, aux="uniform"), 1000, until)


def time_crnlang(job: Job) -> Timing:
    _counts(job)  # loads the kernels
    seconds, run = _best(
        lambda: crnlang.simulate(job.network, job.until, POINTS, stochastic=True, volume=job.volume, seed=1)
    )
    return Timing(seconds, run.stats["events"], run.states[-1] * job.volume)


def time_bngsim(job: Job) -> Timing:
    import bngsim

    def side(species):
        return ",".join(str(slot + 1) for slot in species) or "0"

    reactions = _reactions(job)
    sections = {
        "parameters": [f"k{r} {k!r}" for r, (k, _, _) in enumerate(reactions)],
        "species": [f"S{slot}() {count}" for slot, count in enumerate(_counts(job))],
        "reactions": [f"{side(left)} {side(right)} k{r}" for r, (_, left, right) in enumerate(reactions)],
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "network.net")
        with path.open("w") as file:
            for name, lines in sections.items():
                print(f"begin {name}", *(f"{n} {line}" for n, line in enumerate(lines, 1)), sep="\n", file=file)
                print(f"end {name}", file=file)
        model = bngsim.Model.from_net(str(path))

    def timing(codegen):
        simulator = bngsim.Simulator(model, method="ssa", codegen=codegen)

        def run():
            model.reset()
            return simulator.run(t_span=(0, job.until), n_points=POINTS, seed=1)

        seconds, result = _best(run)
        return Timing(seconds, result.solver_stats["n_steps"], np.asarray(result.species)[-1])

    return max(map(timing, (None, False)), key=lambda one: one.rate)


def time_rebop(job: Job) -> Timing:
    import rebop

    start = {f"S{slot}": count for slot, count in enumerate(_counts(job))}

    def runner(sparse, extra=()):
        system = rebop.Gillespie()
        used = set()
        for k, left, right in _reactions(job):
            system.add_reaction(k, [f"S{slot}" for slot in left], [*(f"S{slot}" for slot in right), *extra])
            used.update(f"S{slot}" for slot in left + right)
        given = {name: count for name, count in start.items() if name in used}
        return lambda until: system.run(given, until, POINTS - 1, rng=1, sparse=sparse)

    # Its dense form is far slower on large networks, so a short run chooses.
    runners = {sparse: runner(sparse) for sparse in (True, False)}
    sparse = min(runners, key=lambda sparse: _best(lambda: runners[sparse](job.until / 200))[0])
    seconds, result = _best(lambda: runners[sparse](job.until))
    # It does not count events, so an untimed run with the same seed makes one more product in each.
    events = int(runner(True, ["events"])(job.until)["events"][-1])
    final = [int(result[name][-1]) if name in result else count for name, count in start.items()]
    return Timing(seconds, events, np.array(final))


def compare(name: str, corpus: Path) -> dict[str, Timing]:
    """The timing of crnlang and of each peer, after a check that their runs agree as far as chance lets them."""
    one = job(name, corpus)
    timings = {"crnlang": time_crnlang(one), "bngsim": time_bngsim(one), "rebop": time_rebop(one)}
    ensemble = crnlang.simulate(one.network, one.until, 2, stochastic=True, volume=one.volume, runs=20, seed=2)
    finals, events = ensemble.states[:, -1] * one.volume, ensemble.stats["events"] / 20
    for tool, timing in timings.items():
        scores = (timing.final - finals.mean(axis=0)) / (finals.std(axis=0, ddof=1) + 1)
        if np.abs(scores).max() > 6 or abs(timing.events / events - 1) > 0.2:
            raise AssertionError(f"{tool} disagrees with crnlang's ensemble on {name}")
    return timings


def speed_up(timings: dict[str, Timing]) -> float:
    """Over the faster peer."""
    return timings["crnlang"].rate / max(timing.rate for tool, timing in timings.items() if tool != "crnlang")


def _counts(job: Job) -> list[int]:
    run = crnlang.simulate(job.network, times=[0, 1e-12], stochastic=True, volume=job.volume, seed=1)
    return (run.states[0] * job.volume).round().astype(int).tolist()


def _reactions(job: Job) -> list[tuple[float, list[int], list[int]]]:
    """Each reaction's rate constant for molecules, its reactants and its products."""
    network, reactions = crnlang.fold_constants(job.network), []
    for batch in batches(network.blocks):
        k = flat(network.value_of(batch.rate), (len(batch),)) * job.volume ** (1 - sum(batch.left))
        left, right = (np.repeat(batch.species, np.array(side, int), axis=1) for side in (batch.left, batch.right))
        reactions += zip(k.tolist(), left.tolist(), right.tolist())
    return reactions


def _best(run: Callable):
    """The least CPU time of some runs, and their result."""
    seconds = []
    while len(seconds) < REPEATS and sum(seconds) < 1:
        started = time.process_time()
        result = run()
        seconds.append(time.process_time() - started)
    return min(seconds), result


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--corpus", type=Path, required=True)
    corpus = parser.parse_args().corpus
    for name in JOBS:
        timings = compare(name, corpus)
        rates = ", ".join(f"{tool} {timing.rate / 1e6:.3g}" for tool, timing in timings.items())
        print(f"{name}: million events a second: {rates}; {speed_up(timings):.1f}x the faster peer")
    for length in (20, 200, 2000, 20_000):
        one = baum_welch(length, until=10_000 / length)
        print(f"baum-welch, {one.network.n_reactions:,} reactions: crnlang {time_crnlang(one).rate / 1e6:.3g}")


if __name__ == "__main__":
    main()
