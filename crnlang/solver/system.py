"""What all the ODE runs of one structure share: the program, the pattern of Newton's matrix, and idle workspaces."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from crnlang.ir import Bools, Network
from crnlang.ir.batches import may_change
from crnlang.numeric.lowering import lower
from crnlang.numeric.ordering import analyse
from crnlang.solver.cvode import Cvode
from crnlang.transform.fold import folded_blocks


class System:
    def __init__(self, network: Network, absent: Bools) -> None:
        """The `absent` species are 0 for good, so the reactions that need them are dropped."""
        blocks = list(folded_blocks(network, network.constant | absent, absent))
        moving = may_change(blocks, network.n_species)
        self.moving = np.flatnonzero(moving)
        self.lowered = lower(network, blocks, moving, integrating=True)
        self.formulas = self.lowered.formulas
        self.pattern = analyse(self.lowered)
        self.idle: dict[int, list[Cvode]] = defaultdict(list)  # by their number of directions

    def take(self, directions: int) -> Cvode:
        """A workspace that no other run is using."""
        try:
            return self.idle[directions].pop()
        except IndexError:
            return Cvode(self.lowered, self.pattern, directions)
