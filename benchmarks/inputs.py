"""The benchmarks' problems, and each network as the ready-made file that a peer reads best."""

import numpy as np

from crnlang import hmm
from crnlang.ir.batches import in_order
from crnlang.ir.columns import flat


def problem(hidden, width, length):
    """A sequence from one random model, and another to start from."""
    sequences, _ = hmm.sample(hmm.HMM.random(hidden, range(width), seed=1), length, seed=2)
    return [np.array(sequences[0])], hmm.HMM.random(hidden, range(width), seed=3)


def baum_welch(size, wiring="paper"):
    return hmm.network(*problem(*size), wiring, aux="uniform")


def reactions(network, volume=1):
    """Each reaction's reactants and products, as species numbers from 1, and its rate constant in this volume."""

    def render(batch, numbers):
        sides = (
            np.repeat(batch.species + 1, np.array(side, int), axis=1).tolist() for side in (batch.left, batch.right)
        )
        k = network.value_of(batch.rate) * volume ** (1.0 - sum(batch.left))
        return list(zip(*sides, flat(k, (len(batch),)).tolist()))

    return [reaction for page in in_order(network.blocks, render) for reaction in page]


def net_text(network, volume=1, start=None):
    """BioNetGen's format, which bngsim loads fastest."""
    listed = reactions(network, volume)
    constants = {k: f"k{place}" for place, k in enumerate(dict.fromkeys(k for *_, k in listed), 1)}
    starts = zip(network.constant, start or network.x0.tolist())
    sections = {
        "parameters": [f"{name} {k!r}" for k, name in constants.items()],
        "species": [f"{'$' * int(held)}S{place}() {value!r}" for place, (held, value) in enumerate(starts, 1)],
        "reactions": [
            f"{','.join(map(str, left or [0]))} {','.join(map(str, right or [0]))} {constants[k]}"
            for left, right, k in listed
        ],
    }
    return "".join(
        f"begin {name}\n" + "".join(f"{place} {line}\n" for place, line in enumerate(lines, 1)) + f"end {name}\n"
        for name, lines in sections.items()
    )


def antimony_text(network):
    def joined(side, sign):
        return sign.join(f"S{number}" for number in side)

    lines = [
        f"{joined(left, ' + ')} => {joined(right, ' + ')}; {k} * {joined(left, ' * ')}"
        for left, right, k in reactions(network)
    ]
    return "\n".join([*lines, *(f"S{place} = {value!r}" for place, value in enumerate(network.x0.tolist(), 1))])
