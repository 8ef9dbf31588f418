"""Gives the Baum-Welch network its sizes, data and start values. Its reactions are all in the `.crn` file."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from crnlang.arguments import require_choice
from crnlang.arrays import Floats
from crnlang.compiler import compile_file, sources
from crnlang.diagnostics import CrnError
from crnlang.hmm.model import HMM, Symbol
from crnlang.hmm.observations import Observations, Sequences, encode
from crnlang.hmm.pseudocounts import Pseudocounts
from crnlang.ir import Network

if TYPE_CHECKING:
    from crnlang.hmm.chain import Chain, Evidence

WIRINGS = ("paper", "leaderless")
AUXILIARY_STARTS = ("e-step", "uniform")
SUBNETWORKS = ("forward", "backward", "gamma", "xi", "theta", "psi", "pi")

OUT_OF_RANGE = "concentrations cannot represent this model: the species of a state that the data need would underflow"

Leaders = tuple[Symbol | None, Symbol | None]


def network(
    sequences: Sequences,
    model: HMM,
    wiring: str = "paper",
    aux: str = "e-step",
    learn_pi: bool = False,
    *,
    primed: bool = False,
    leaders: Leaders = (None, None),
    speeds: Mapping[str, float] | None = None,
    pseudocount: float = 0,
) -> Network:
    """The network that learns from these sequences, starting at this model.

    `aux` starts alpha, beta, gamma and xi at the values of one E-step, or uniform. With `primed` it learns into
    separate species, as BW1 and BW2 do. `leaders` is the paper wiring's state and symbol, by default the last that
    work. `speeds` gives subnetworks rate constants other than 1. `pseudocount` is added to the expected count of
    each parameter that the model allows.
    """
    require_choice("wiring", wiring, WIRINGS)
    require_choice("aux", aux, AUXILIARY_STARTS)
    data = encode(sequences, model.symbols)
    symbols = np.array([str(symbol) for symbol in model.symbols])
    values = {
        "Hidden": [str(state) for state in model.hidden],
        "Symbol": symbols.tolist(),
        **sequence_values(data.lengths),
        "data": by_sequence(symbols[data.codes], data.lengths),
        "leaderless": wiring == "leaderless",
        "primed": primed,
        "learn_pi": learn_pi,
        "speed": _speeds(speeds or {}),
        "pi": model.pi,
        "theta": model.theta,
        "psi": model.psi,
    }
    if primed:
        values |= {f"{name}'": values[name] for name in ("pi", "theta", "psi")}
    if prior := Pseudocounts.of(model, pseudocount, learn_pi):
        values |= {"pseudocount": float(pseudocount), "prior_theta": prior.theta, "prior_psi": prior.psi}
        values |= {"prior_pi": prior.pi} if learn_pi else {}
    if wiring == "paper":
        values["hstar"] = leading_state(data, model, leaders[0], keeps_zeros=primed or aux == "e-step")
        values["vstar"] = _leading_symbol(data, model, leaders[1])
    elif leaders != (None, None):
        raise CrnError("the leaderless wiring has no leaders to choose", hint="use the paper wiring")
    # Compiling first refuses a network past the limits before the E-step fills memory.
    compiled = compile_file(sources.bundled_networks()["baum-welch"], values)
    if aux == "uniform":
        return compiled
    from crnlang.hmm import classical

    classical.score(data, model)
    return started_at_e_step(compiled, *classical.as_chain(data, model))


def sequence_values(lengths: Any) -> dict[str, Any]:
    """The overrides for sequences of these lengths. One sequence has a blank index."""
    return {"Sequence": range(1, len(lengths) + 1) if len(lengths) > 1 else [""], "L": np.reshape(lengths, -1)}


def by_sequence(values: Any, lengths: Any) -> Any:
    """Values for each position, as the value of a family indexed by sequence and position."""
    return values.reshape(len(lengths), lengths[0], *values.shape[1:]) if len(set(lengths)) == 1 else values.ravel()


def started_at_e_step(compiled: Network, markov: Chain, evidence: Evidence) -> Network:
    """The network with alpha, beta, gamma and xi at their equilibrium. xi has one member for each transition."""
    from crnlang.hmm.chain import LEAST_OVERLAP, expectations
    from crnlang.hmm.classical import messages, normalised

    if expectations(markov, evidence).overlap < LEAST_OVERLAP:
        raise CrnError(OUT_OF_RANGE, hint="the classical algorithm has no such limit")
    alpha, beta = messages(markov, evidence)
    ends = evidence.bounds[1:] - 1
    steps = np.delete(np.arange(len(alpha)), ends)
    ahead = beta[steps + 1] * evidence.table[evidence.rows[steps + 1]][:, evidence.columns]
    xi = alpha[steps][:, markov.sources]
    xi *= markov.probabilities
    xi *= ahead[:, markov.targets]
    starts: dict[str, Floats] = {"alpha": alpha, "gamma": normalised(alpha * beta), "xi": normalised(xi), "beta": beta}
    beta[ends] = 1
    families = compiled.families
    return compiled.with_values({name: families[name].index_set.arrange(rows.ravel()) for name, rows in starts.items()})


def _speeds(speeds: Mapping[str, float]) -> list[float]:
    for name, speed in speeds.items():
        require_choice("subnetwork", name, SUBNETWORKS)
        if not 0 < speed < math.inf:
            raise CrnError(f"the speed of `{name}` must be positive, not {speed}")
    return [speeds.get(name, 1.0) for name in SUBNETWORKS]


def leading_state(data: Observations, model: HMM, chosen: Symbol | None, keeps_zeros: bool) -> str:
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
