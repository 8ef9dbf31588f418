"""Species that only follow others, so that it does no harm to round their start values."""

from __future__ import annotations

import numpy as np

from crnlang.ir import Bools, Network
from crnlang.ir.batches import batches


def followers(network: Network) -> Bools:
    """For each species, whether it starts at rest between its decay and its making by earlier species as catalysts.

    Its count is then a Poisson variable around its start value, and 0 is an ordinary value of it.
    """
    made, lost = np.zeros((2, network.n_species))
    may_follow = np.ones(network.n_species, bool)
    for batch in batches(network.blocks):
        for j, count in batch.changes:
            slots = batch.species[:, j]
            if len(batch.changes) == 1 and batch.block.mass_action:
                flux = np.broadcast_to(network.value_at_start(batch.flux), slots.shape)
                np.add.at(made if count > 0 else lost, slots, abs(count) * flux)
                catalysts = batch.species[:, batch.catalysts]
                is_led = bool(batch.catalysts) and not batch.left[j] and (catalysts < slots[:, None]).all(axis=1)
                slots = slots[~np.broadcast_to(is_led if count > 0 else sum(batch.left) == 1, slots.shape)]
            may_follow[slots] = False
    return may_follow & (made > 0) & np.isclose(made, lost, rtol=1e-9, atol=0)
