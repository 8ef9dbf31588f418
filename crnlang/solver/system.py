"""What all the ODE runs of one structure share: the program, the plan for Newton's systems, and idle workspaces."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from crnlang.ir import Bools, Network
from crnlang.ir.batches import may_change
from crnlang.numeric.elimination import plan_elimination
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
        self.plan = plan_elimination(self.lowered) or analyse(self.lowered)
        self.idle: dict[tuple[int, int], list[Cvode]] = defaultdict(list)  # by their directions and lanes

    def take(self, directions: int = 0, lanes: int = 1) -> Cvode:
        """A workspace that no other run is using."""
        try:
            return self.idle[directions, lanes].pop()
        except IndexError:
            return Cvode(self.lowered, self.plan, directions, lanes)

    def give_back(self, solver: Cvode) -> None:
        self.idle[solver.directions, solver.lanes].append(solver)
