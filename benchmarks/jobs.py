"""What crnlang and its peers are timed on. Each contender imports its own library, so memory is counted fairly."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import inputs
import numpy as np
from harness import Job
from stochastic_jobs import stochastic

import crnlang
from crnlang import hmm

RTOL, ATOL = 1e-6, 1e-9
SIZES = {(2, 2, 100): 3, (3, 4, 100): 6, (4, 4, 1000): 20}
NET_FILES = {"egfr_net": 10, "fceri_gamma2": 150, "BCR": 20_000}


def our_trajectory(size):
    sequences, model = inputs.problem(*size)
    return lambda: crnlang.simulate(hmm.network(sequences, model, aux="uniform"), 1e5, rtol=RTOL, atol=ATOL).states


def our_run(build, until, rtol=RTOL, atol=ATOL):
    network = build()
    return lambda: crnlang.simulate(network, until, rtol=rtol, atol=atol).states


def bngsim_run(path, until, codegen, with_load=False, **settings):
    import bngsim

    def load():
        model = bngsim.Model.from_net(str(path))
        return model, bngsim.Simulator(model, codegen=codegen, **settings)

    loaded = None if with_load else load()

    def run():
        model, simulator = loaded or load()
        model.reset()
        return simulator.run((0, until), 101, rtol=RTOL, atol=ATOL, max_steps=1_000_000).species

    return run


def roadrunner_run(path, until):
    import roadrunner

    runner = roadrunner.RoadRunner(str(path))
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = RTOL, ATOL
    runner.timeCourseSelections = [f"[{one}]" for one in _species_ids(path)]

    def run():
        runner.reset()
        return runner.simulate(0, until, 101)

    return run


def _species_ids(path):
    return [line.split('"')[1] for line in Path(path).read_text().splitlines() if line.startswith("<species ")]


def trajectories(folder, corpus):
    for size, target in SIZES.items():
        build, net, xml = partial(inputs.baum_welch, size), folder / f"{size}.net", folder / f"{size}.xml"
        net.write_text(inputs.net_text(build()))
        reference = partial(our_run, build, 1e5, 1e-10, 1e-13)
        peer = {"bngsim load + run": partial(bngsim_run, net, 1e5, False, with_load=True)}
        yield Job(f"Sequence to trajectory, {size}", partial(our_trajectory, size), peer, target, 1e-2, reference)
        peers = {"bngsim, interpreted": partial(bngsim_run, net, 1e5, False)}
        if size == (2, 2, 100):  # the larger ones take the compiling peers minutes to load
            crnlang.save(build(), xml)
            peers |= {
                "bngsim, compiled": partial(bngsim_run, net, 1e5, True),
                "libRoadRunner": partial(roadrunner_run, xml, 1e5),
            }
        yield Job(f"Repeat run, {size}", partial(our_run, build, 1e5), peers, 2, 1e-2, reference)


def net_files(folder, corpus):
    for name, until in NET_FILES.items() if corpus else ():
        path = corpus / "net" / f"{name}.net"
        build = partial(crnlang.load, path)
        peers = {
            f"bngsim, {how}": partial(bngsim_run, path, until, how == "compiled") for how in ("interpreted", "compiled")
        }
        peers["bngsim, dense solver"] = partial(bngsim_run, path, until, False, force_dense_linear_solver=True)
        yield Job(
            f"{name} to t = {until}",
            partial(our_run, build, until),
            peers,
            2,
            1e-3,
            partial(our_run, build, until, 1e-9, 1e-10),
        )


def our_sbml(path):
    sequences, model = inputs.problem(2, 2, 100)

    def run():
        crnlang.save(hmm.network(sequences, model), path)
        return partial(_sbml_counts, path)

    return run


def antimony_sbml(path):
    import antimony

    text = inputs.antimony_text(inputs.baum_welch((2, 2, 100)))

    def run():
        antimony.clearPreviousLoads()
        antimony.loadAntimonyString(text)
        antimony.writeSBMLFile(str(path), antimony.getMainModuleName())
        return partial(_sbml_counts, path)

    return run


def _sbml_counts(path):
    return [path.read_text().count(f"<{element} ") for element in ("species", "reaction", "speciesReference")]


def our_odes():
    import sympy

    network = inputs.baum_welch((2, 2, 100))

    def run():
        sympy.core.cache.clear_cache()
        return partial(_ode_values, crnlang.odes(network), network.species)

    return run


def gpac_odes():
    import gpac
    import sympy

    network = inputs.baum_welch((2, 2, 100))
    names = [f"S{number}" for number in range(1, network.n_species + 1)]
    species = dict(enumerate(gpac.species(names), 1))
    listed = [
        (sum(map(species.get, left[1:]), species[left[0]]) >> sum(map(species.get, right[1:]), species[right[0]])).k(k)
        for left, right, k in inputs.reactions(network)
    ]

    def run():
        sympy.core.cache.clear_cache()
        return partial(_ode_values, gpac.crn_to_odes(listed), names)

    return run


def _ode_values(odes, names):
    import sympy

    values = dict(zip(map(sympy.Symbol, names), np.random.default_rng(0).random(len(names))))
    return [float(sympy.Add(odes.get(symbol, 0)).xreplace(values)) for symbol in values]


def exports(folder, corpus):
    peer = {"Antimony": partial(antimony_sbml, folder / "antimony.xml")}
    yield Job("Sequence to SBML file, 3,772 reactions", partial(our_sbml, folder / "ours.xml"), peer, 200, 0)
    yield Job("SymPy ODEs, 3,772 reactions", partial(our_odes), {"gpac": partial(gpac_odes)}, 10, 1e-12)


def our_iteration(hidden):
    from crnlang.hmm import classical, observations

    sequences, model = inputs.problem(hidden, 4, 100_000)
    data = observations.encode(sequences, model.symbols)
    return lambda: classical.step(data, model, learn_pi=True)[1].theta


def hmmlearn_iteration(hidden):
    from hmmlearn.hmm import CategoricalHMM

    (sequence,), model = inputs.problem(hidden, 4, 100_000)
    peer = CategoricalHMM(hidden, n_features=4, n_iter=1, init_params="", implementation="scaling")

    def run():
        peer.startprob_, peer.transmat_, peer.emissionprob_ = model.pi, model.theta, model.psi
        return peer.fit(sequence[:, None]).transmat_

    return run


def _two_level_signal():
    from signals import two_levels

    model = two_levels()
    return model, model.sample(100_000, 0)[0]


def our_viterbi():
    model, signal = _two_level_signal()
    return lambda: model.viterbi(signal)


def hmmlearn_viterbi():
    from hmmlearn.hmm import GaussianHMM

    model, signal = _two_level_signal()
    peer, levels = GaussianHMM(60, implementation="scaling"), model.topology.levels
    peer.startprob_, peer.transmat_, peer.n_features = model.topology.chain.pi, model.topology.matrix(), 1
    peer.means_, peer.covars_ = model.means[levels, None], model.variances[levels, None]
    return lambda: levels[peer.predict(signal[:, None])]


def markov_models(folder, corpus):
    for hidden in (4, 16):
        peer = {"hmmlearn": partial(hmmlearn_iteration, hidden)}
        yield Job(f"A classical iteration, H = {hidden}, L = 100,000", partial(our_iteration, hidden), peer, 3, 1e-9)
    peer = {"hmmlearn": hmmlearn_viterbi}
    yield Job("Viterbi, 60 explicit-duration states, L = 100,000", our_viterbi, peer, 10, 0)


FIVE_LINES = "A + B -> C [k = 0.5]\nC -> A + B [k = 0.1]\nC -> D [k = 0.2]\nA @initial 10\nB @initial 5\n"
PEER_SCRIPT = """
import antimony, roadrunner
antimony.loadAntimonyString("A + B => C; 0.5*A*B; C => A + B; 0.1*C; C => D; 0.2*C; A = 10; B = 5; C = 0; D = 0")
for row in roadrunner.RoadRunner(antimony.getSBMLString(antimony.getMainModuleName())).simulate(0, 10, 101):
    print(*row, sep=",")
"""


def process(arguments, has_answer):
    def run():
        output = subprocess.run(arguments, check=True, capture_output=True, text=True).stdout
        return list(map(float, output.splitlines()[-1].split(","))) if has_answer else 1

    return run


def whole_processes(folder, corpus):
    (folder / "five.crn").write_text(FIVE_LINES)
    for name, rest, factor in (
        ("check", [], 2),
        ("compile", ["-o", folder / "five.xml"], 2),
        ("simulate", ["--until", "10"], 3),
    ):
        ours = partial(
            process, [Path(sys.executable).with_name("crnlang"), name, folder / "five.crn", *rest], name == "simulate"
        )
        peer = {"Antimony + libRoadRunner": partial(process, [sys.executable, "-c", PEER_SCRIPT], name == "simulate")}
        yield Job(f"`{name}` of five lines, whole process", ours, peer, 1 / factor, 1e-4)


GROUPS = {
    group.__name__: group for group in (trajectories, net_files, exports, stochastic, markov_models, whole_processes)
}
