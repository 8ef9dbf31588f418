"""Helpers that several test files share."""

import json
from collections import Counter
from pathlib import Path

import numpy as np

from crnlang import hmm
from crnlang.ir import Kind
from crnlang.ir.batches import in_order
from crnlang.ir.columns import flat

DATA = Path(__file__).parent / "data"
CASES = {case["name"]: case for case in json.loads((DATA / "cases.json").read_text())}


def case_sequences(case):
    own = DATA / case["sequences"]
    return hmm.read_sequences(own if own.exists() else own.stem)


def random_problem(seed, hidden, width, lengths):
    """Sequences in which every symbol may occur, and a positive model."""
    generator = np.random.default_rng(seed)
    model = hmm.HMM(
        *(generator.dirichlet(np.full(n, 3.0), rows) for n, rows in ((hidden, None), (hidden, hidden), (width, hidden)))
    )
    return [generator.integers(width, size=length) for length in lengths], model


def reactions(network):
    """Each mass-action reaction as (reactants, products, k), in order."""
    names = network.names(Kind.SPECIES)

    def render(batch, numbers):
        constants = flat(network.value_of(batch.rate), (len(batch),))
        return [
            (*(+Counter(dict(zip(names[row], side))) for side in (batch.left, batch.right)), k)
            for row, k in zip(batch.species, constants)
        ]

    return [reaction for page in in_order(network.blocks, render) for reaction in page]
