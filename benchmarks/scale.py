"""How time and memory grow with size. Every measurement has a process of its own.

python benchmarks/scale.py [--corpus FOLDER] [GROUP ...]
"""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

import inputs
from harness import measure

import crnlang
from crnlang import hmm


def expansion(length):
    problem = inputs.problem(4, 4, length)
    return lambda: hmm.network(*problem).n_reactions


def export(length):
    from crnlang.formats.sbml_export import sbml

    network = inputs.baum_welch((4, 4, length))

    def run():
        with open(os.devnull, "w") as sink:
            sink.writelines(sbml(network))
        return network.n_reactions

    return run


def solver_steps(length, until):
    network = hmm.network(*inputs.problem(4, 4, length))
    return lambda: crnlang.simulate(network, until, atol=1e-9, select=["theta", "psi"]).stats["steps"]


def right_hand_side(wiring):
    network = inputs.baum_welch((4, 4, 1000), wiring)
    f = crnlang.rhs(network)
    return lambda: len(f(0, network.x0))


def events(length):
    from stochastic_jobs import baum_welch, our_events

    return our_events(partial(baum_welch, length), 1000, 10_000 / length)


def flat_file(lines):
    path = Path(tempfile.mkdtemp()) / "flat.crn"
    path.write_text("".join(f"S{n % 5000} + S{n % 71} -> S{n % 4999} [k = {1 + n % 9}e-3]\n" for n in range(lines)))
    return lambda: crnlang.load(path).n_reactions


def learning(path, method, length=None):
    sequences = [hmm.read_sequences(path)[0][:length]]
    start = hmm.HMM.random(2, list("ACGT"))
    hmm.learn([sequences[0][:50]], start, method)

    def run():
        fit = hmm.learn(sequences, start, method)
        assert fit.status == "converged", fit
        return fit.log_likelihood

    return run


def casino(wiring, until):
    theta, psi = [[0.1, 0.9], [0.02, 0.98]], [[0.12, 0.08, 0.8], [0.07, 0.89, 0.04]]
    start, sequences = hmm.HMM([0.83, 0.17], theta, psi, ["v1", "v2", "v3"]), hmm.read_sequences("casino-train")
    return lambda: hmm.learn(sequences, start, wiring=wiring, until=until, learn_pi=True).log_likelihood


def groups(corpus):
    """For each group, its rows: what is done, the contender, and what its answer is."""
    genome = corpus and corpus / "dna" / "phage-lambda.fasta"
    return {
        "expansion": [(f"L = {n:,}", partial(expansion, n), "reactions") for n in (1000, 10_000, 100_000)],
        "export": [(f"L = {n:,}", partial(export, n), "reactions") for n in (1000, 10_000)],
        "steps": [(f"L = {n:,} to t = 10", partial(solver_steps, n, 10), "steps") for n in (1000, 10_000)],
        "largest": [("L = 100,000 to t = 1e5", partial(solver_steps, 100_000, 1e5), "steps")],
        "rhs": [(wiring, partial(right_hand_side, wiring), "species") for wiring in ("paper", "leaderless")],
        "events": [(f"L = {n:,}", partial(events, n), "events") for n in (20, 200, 2000, 20_000)],
        "flat": [(f"{n:,} lines", partial(flat_file, n), "reactions") for n in (10_000, 100_000)],
        "casino": [
            (f"{wiring} to t = {until:g}", partial(casino, wiring, until), "log-likelihood")
            for wiring in ("paper", "leaderless")
            for until in (1e3, 1e5)
        ],
        "lambda": [
            (f"{method}, {length:,} bases", partial(learning, genome, method, length), "log-likelihood")
            for length in ((5000, 48_502) if corpus else ())
            for method in ("classical", "bw3")
        ],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(groups(None))}; default all")
    parser.add_argument("--corpus", type=Path, help="the folder of public test files, for phage lambda")
    options = parser.parse_args()
    rows = groups(options.corpus)
    for group in options.groups or rows:
        for name, contender, unit in rows[group]:
            timing = measure(contender, timeout=3600)
            text = (
                timing
                if isinstance(timing, str)
                else f"{timing.seconds:.4g} s, {timing.megabytes:.0f} MB, {timing.answer:,.10g} {unit}"
            )
            print(f"{group}, {name}: {text}", flush=True)
