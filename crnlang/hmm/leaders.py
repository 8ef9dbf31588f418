"""Chooses the leaders of the paper's wiring, and refuses those that cannot work."""

from __future__ import annotations

import numpy as np

from crnlang.arguments import require_choice
from crnlang.diagnostics import CrnError
from crnlang.hmm.design import Design
from crnlang.hmm.model import HMM, Symbol
from crnlang.hmm.observations import Observations


def leaders_of(design: Design, data: Observations, model: HMM) -> tuple[str, str] | None:
    """The leading state and the leading symbol, or None for the leaderless wiring."""
    state, symbol = design.leaders
    if design.wiring == "paper":
        keeps_zeros = design.is_primed or design.aux == "e-step"
        return _leading_state(data, model, state, keeps_zeros), _leading_symbol(data, model, symbol)
    if design.leaders != (None, None):
        raise CrnError("the leaderless wiring has no leaders to choose", hint="use the paper wiring")
    return None


def _leading_state(data: Observations, model: HMM, chosen: Symbol | None, keeps_zeros: bool) -> str:
    """Molecules move only through the leader, so a group is frozen wherever the leader's catalysts are 0."""
    names = [str(state) for state in model.hidden]
    stays = (np.diag(model.theta) > 0) | (not keeps_zeros) | (data.lengths.max() == 1)
    if chosen is not None:
        require_choice("state", str(chosen), names)
        if not stays[names.index(str(chosen))]:
            raise CrnError(f"{chosen} cannot lead: theta[{chosen},{chosen}] is 0, so xi could never move")
        return str(chosen)
    if not stays.any():
        message = "no state can lead: each has 0 for staying where it is, so xi could never move"
        raise CrnError(message, hint="use the leaderless wiring")
    emits = (model.psi[:, np.unique(data.codes)] > 0).all(axis=1)
    always_possible = stays & emits & (model.pi > 0) & (model.theta > 0).all(axis=0)
    return names[np.flatnonzero(always_possible if keeps_zeros and always_possible.any() else stays)[-1]]


def _leading_symbol(data: Observations, model: HMM, chosen: Symbol | None) -> str:
    names = [str(symbol) for symbol in model.symbols]
    occurs = np.bincount(data.codes, minlength=len(names)) > 0
    if chosen is None:
        everywhere = occurs & (model.psi > 0).all(axis=0)
        return names[np.flatnonzero(everywhere if everywhere.any() else occurs)[-1]]
    require_choice("symbol", str(chosen), names)
    if not occurs[names.index(str(chosen))]:
        raise CrnError(f"{chosen} cannot lead: it never occurs in the data, so psi could never move")
    return str(chosen)
