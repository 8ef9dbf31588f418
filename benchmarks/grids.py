"""Networks whose Newton systems are too large to factor: all-pairs coagulation, and reaction-diffusion grids.

python benchmarks/grids.py

Each case is run at two sizes, the larger with about ten times the reactions. A time is that of a first run, for us from
the compiled network and for bngsim from the loaded file. `equal` is bngsim's time over ours at the same tolerances, and
`as exact` the same once ours have been halved until our error is no larger. `default` is our time with no atol given.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import inputs
import numpy as np
from harness import difference

import crnlang

RTOL, ATOL, AGREEMENT = 1e-6, 1e-9, 1e-3  # over its three periods, the Brusselator takes both solvers 5e-4 off

COAGULATION = """
param N = 10
species x[i in 1..N] = 1 if i == 1 else 0
for i in 1..N // 2, j in i..N - i {{
  x[i] + x[j] -> x[i + j] [({kernel}) * (0.5 if i == j else 1)]
  if {breakage} > 0 {{ x[i + j] -> x[i] + x[j] [{breakage}] }}
}}
"""
BROWNIAN = "(i^(1/3) + j^(1/3)) * (i^(-1/3) + j^(-1/3)) / 4"

# Each chemistry has its species, the reactions of one cell, and the species that diffuse.
ROBERTSON = (
    "A[{cells}] = 1 if i <= N / 2 and j <= N / 3 else 0, B[{cells}], C[{cells}]",
    "A[{at}] -> B[{at}] [0.04]; B[{at}] -> C[{at}] by B[{at}] [3e7]; B[{at}] -> A[{at}] by C[{at}] [1e4]",
    "ABC",
)
BRUSSELATOR = (
    "X[{cells}] = 1 + sin(i + 2 * j) / 2, Y[{cells}] = 3",
    "-> X[{at}]; 2 X[{at}] + Y[{at}] -> 3 X[{at}]; X[{at}] -> Y[{at}] [3]; X[{at}] ->",
    "XY",
)
FIXED_BUFFER = (
    "Ca[{cells}] = 20 if i == 1 else 0, B[{cells}] = 1, CaB[{cells}]",
    "Ca[{at}] + B[{at}] <=> CaB[{at}] [1e4, 1e3]; Ca[{at}] -> [rate = Ca[{at}] / (1 + Ca[{at}])]",
    ["Ca"],
)


def grid(chemistry, axes, diffusion):
    species, reactions, mobile = chemistry
    names = {"cells": ", ".join(f"{axis} in 1..N" for axis in axes), "at": ", ".join(axes)}
    lines = ["param N = 2", f"species {species.format(**names)}", f"for {names['cells']} {{", reactions.format(**names)]
    for axis in axes:
        beside = names["at"].replace(axis, f"{axis} + 1")
        hops = (f"{one}[{names['at']}] <=> {one}[{beside}] [{diffusion}, {diffusion}]" for one in mobile)
        lines.append(f"if {axis} < N {{ {'; '.join(hops)} }}")
    return "\n".join([*lines, "}"])


class Case(NamedTuple):
    name: str
    text: str
    until: float
    sizes: tuple[int, int]
    peer_size: int  # bngsim takes minutes on the larger grids


CASES = (
    Case("Coagulation, constant kernel", COAGULATION.format(kernel=1, breakage=0), 100, (316, 1000), 1000),
    Case("Coagulation, Brownian kernel", COAGULATION.format(kernel=BROWNIAN, breakage=0), 300, (200, 632), 632),
    Case("Sum kernel, with breakage", COAGULATION.format(kernel="(i + j) / 2", breakage=0.05), 50, (160, 500), 500),
    Case("Robertson, 3-D", grid(ROBERTSON, "ijk", 1e4), 1e4, (8, 17), 8),
    Case("Robertson, 2-D", grid(ROBERTSON, "ij", 1e3), 1e3, (25, 79), 25),
    Case("Brusselator, 3-D", grid(BRUSSELATOR, "ijk", 300), 20, (8, 17), 8),
    Case("Fixed buffer and a pump, 3-D", grid(FIXED_BUFFER, "ijk", 1e3), 20, (8, 17), 8),
)


def timed(work):
    started = time.process_time()
    result = work()
    return time.process_time() - started, np.array(result)


def ours(case, size, rtol=RTOL, atol=ATOL):
    network = crnlang.loads(case.text, {"N": size})
    return timed(lambda: crnlang.simulate(network, case.until, rtol=rtol, atol=atol).states)


def theirs(case, folder):
    """bngsim, interpreted, since compiling these takes it longer than the run. It chooses a dense or sparse solver."""
    import bngsim

    network = crnlang.loads(case.text, {"N": case.peer_size})
    if all(block.mass_action for block in network.blocks):
        (path := folder / "network.net").write_text(inputs.net_text(network))
        model = bngsim.Model.from_net(str(path))
    else:
        crnlang.save(network, path := folder / "network.xml")
        model = bngsim.Model.from_sbml(str(path))
    run = partial(bngsim.Simulator(model, codegen=False).run, (0, case.until), 101, rtol=RTOL, atol=ATOL)
    return timed(lambda: run(max_steps=1_000_000).species)


def compare(case, folder):
    """Prints the case's row. Returns whether the answers agree."""
    ours(case, case.sizes[0], 1e-2, None)  # compiles the kernels
    runs = {size: ours(case, size) for size in case.sizes}
    (small, _), (large, _) = runs.values()
    reactions = [crnlang.loads(case.text, {"N": size}).n_reactions for size in case.sizes]
    (seconds, states), (peer_seconds, peer_states) = runs[case.peer_size], theirs(case, folder)
    reference, apart = ours(case, case.peer_size, 1e-9, 1e-13)[1], difference(states, peer_states)
    errors = [difference(one, reference) for one in (states, peer_states)]
    share, careful_seconds = 1, seconds
    while difference(states, reference) > errors[1] and share > 0.01:
        share /= 2
        careful_seconds, states = ours(case, case.peer_size, share * RTOL, share * ATOL)
    print(
        f"{case.name:<30}{case.peer_size:5}{seconds:8.2f}{peer_seconds:8.2f}",
        f"{peer_seconds / seconds:6.1f}{peer_seconds / careful_seconds:10.1f}",
        *(f"{error:8.1e}" for error in errors),
        f"{reactions[1] / reactions[0]:10.1f}{large / small:7.1f}{ours(case, case.peer_size, atol=None)[0]:9.2f}",
        "" if apart <= AGREEMENT else f"answers DISAGREE by {apart:.0e}",
        flush=True,
    )
    return apart <= AGREEMENT


def report():
    """Prints the ratios, errors and growth. Returns whether all answers agree with bngsim's."""
    print(f"\n{'':35}{'seconds':^16}{'ratio':^17}{'error':^18}{'growth':^18}")
    print(f"{'N':>35}    ours  bngsim  equal  as exact     ours   bngsim  reactions   time  default")
    with tempfile.TemporaryDirectory() as folder:
        agreed = [compare(case, Path(folder)) for case in CASES]
    return all(agreed)


if __name__ == "__main__":
    sys.exit(0 if report() else 1)
