"""Stochastic runs on one core. All cover the same time, so the ratio of their times is that of events a second.

Each peer is given a ready network in molecules, with constants folded in. Our time includes rounding and building
the tables. The answer is the number of events.
"""

from functools import partial

import inputs
from harness import Job

import crnlang
from crnlang import hmm

POINTS = 11


def baum_welch(length):
    model = hmm.HMM([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.8, 0.2], [0.3, 0.7]])
    return hmm.network(hmm.sample(model, length, seed=1)[0], model, aux="uniform")


def our_events(build, volume, until):
    network = build()
    return lambda: crnlang.simulate(network, until, POINTS, stochastic=True, volume=volume, seed=1).stats["events"]


def bngsim_events(path, until, codegen):
    import bngsim

    model = bngsim.Model.from_net(str(path))
    simulator = bngsim.Simulator(model, method="ssa", codegen=codegen)

    def run():
        model.reset()
        return simulator.run(t_span=(0, until), n_points=POINTS, seed=1).solver_stats["n_steps"]

    return run


def rebop_events(reactions, counts, until, sparse):
    import rebop

    start = {f"S{number}": counts[number - 1] for left, right, _ in reactions for number in left + right}

    def runner(*extra):
        system = rebop.Gillespie()
        for left, right, k in reactions:
            system.add_reaction(k, [f"S{number}" for number in left], [*(f"S{number}" for number in right), *extra])
        return partial(system.run, start, until, POINTS - 1, rng=1, sparse=sparse)

    timed = runner()

    def run():
        timed()
        # It does not count events, so an untimed run with the same seed makes one more product in each.
        return lambda: int(runner("events")()["events"][-1])

    return run


def stochastic(folder, corpus):
    cases = {"Baum-Welch (2, 2, 20)": (partial(baum_welch, 20), 1000, 10)}
    for name, until in {"multistate": 4000, "egfr_net": 2.5}.items() if corpus else ():
        cases[name] = partial(crnlang.load, corpus / "net" / f"{name}.net"), 1, until
    for name, (build, volume, until) in cases.items():
        network, path = build(), folder / "molecules.net"
        start = crnlang.simulate(network, 1e-12, 2, stochastic=True, volume=volume, seed=1).states[0]
        folded, counts = crnlang.fold_constants(network), (start * volume).round().astype(int).tolist()
        path.write_text(inputs.net_text(folded, volume, counts))
        reactions = inputs.reactions(folded, volume)
        peers = {
            "bngsim": partial(bngsim_events, path, until, None),
            "bngsim, interpreted": partial(bngsim_events, path, until, False),
            "rebop, sparse": partial(rebop_events, reactions, counts, until, True),
        }
        if network.n_species < 20:  # the dense form is far slower on larger networks
            peers["rebop, dense"] = partial(rebop_events, reactions, counts, until, False)
        yield Job(f"Stochastic events, {name}", partial(our_events, build, volume, until), peers, 2, 0.1)
