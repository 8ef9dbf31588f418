"""`.crn` files of version 0.1.0 open whole, and give the results that it gave.

That version bundled the files called `bundled-*`, read `typed-*`, and wrote the others. It recorded `results.json`:
every column at the times 0 and 1, at rtol 1e-11. Its models and profiles are checked in hmm/ and dwell/.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import crnlang

FOLDER = Path(__file__).parent / "data" / "networks-1"
RESULTS = json.loads((FOLDER / "results.json").read_text(encoding="utf-8"))


@pytest.mark.filterwarnings("ignore:.*is in no reaction")  # its plain dialect kept constants that were folded away
@pytest.mark.parametrize("name", sorted(path.name for path in FOLDER.glob("*.crn")))
def test_a_released_network_opens_whole(name):
    network, then = crnlang.load(FOLDER / name), RESULTS[name]
    assert (network.n_reactions, dict(network.subnetwork_sizes())) == (then["reactions"], then["subnetworks"])
    table = crnlang.simulate(network, until=1, points=2, rtol=1e-11, atol=1e-14).to_pandas()
    assert list(table.columns) == then["columns"]
    np.testing.assert_allclose(table.iloc[0], then["start"], rtol=1e-11)
    np.testing.assert_allclose(table.iloc[1], then["end"], rtol=1e-7, atol=1e-12)
