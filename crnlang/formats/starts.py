"""The start values that a flat file keeps as formulas, so that `species E = E0` still follows `E0` there."""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from crnlang.ir import Expr, Family, Ints, Kind, Network, Ref
from crnlang.ir.expr import leaves, map_columns


def start_formulas(network: Network, params: Sequence[Family]) -> list[tuple[Ints, Expr]]:
    """Species' slots with a formula that reads these params and no others. Dividing by a volume alone is no formula."""
    is_written, is_volume = np.zeros((2, network.count(Kind.PARAM)), bool)
    for family in params:
        is_written[family.slots], is_volume[family.slots] = True, family.is_compartment
    last = np.full(network.n_species, -1)
    for place, start in enumerate(network.starts):
        last[start.slots] = place
    found = []
    for place, start in enumerate(network.starts):
        read = [leaf.slots for leaf in leaves(start.value) if isinstance(leaf, Ref)]
        if all(is_written[slots].all() for slots in read) and not all(is_volume[slots].all() for slots in read):
            slots = np.ravel(start.slots)
            if (kept := last[slots] == place).any():
                found.append((slots[kept], map_columns(start.value, itemgetter(kept))))
    return found
