"""Gives the Baum-Welch network its sizes, data and start values. Its reactions are all in the `.crn` file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from crnlang.arguments import require_choice
from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError
from crnlang.hmm import sizes
from crnlang.hmm.design import NETWORK_METHODS, SUBNETWORKS, Design, Leaders, default_wiring
from crnlang.hmm.leaders import leaders_of
from crnlang.hmm.model import HMM
from crnlang.hmm.observations import Observations, Sequences, encode
from crnlang.hmm.pseudocounts import Pseudocounts
from crnlang.ir import Network

if TYPE_CHECKING:
    from crnlang.hmm.chain import Chain, Evidence

OUT_OF_RANGE = "concentrations cannot represent this model: the species of a state that the data need would underflow"

# When each subnetwork's part of a round of BW1 begins, and how long it lasts. Those that are slow to settle get most.
_BW1_LASTS = np.array([4, 4, 1, 4, 1, 1, 1]) / 16
_BW1_STAGES = {"begins": np.cumsum(_BW1_LASTS) - _BW1_LASTS, "lasts": _BW1_LASTS}


def network(
    sequences: Sequences,
    model: HMM,
    wiring: str | None = None,
    aux: str = "e-step",
    learn_pi: bool = False,
    *,
    method: str = "bw3",
    hold: float | None = None,
    memory: float | None = None,
    repeats: int | None = None,
    primed: bool = False,
    leaders: Leaders = (None, None),
    speeds: Mapping[str, float] | None = None,
    pseudocount: float = 0,
) -> Network:
    """The network that learns from these sequences, starting at this model.

    The `wiring` is by default the paper's. `aux` starts alpha, beta, gamma and xi at the values of one E-step, or
    uniform. With `primed` it learns into separate species, as BW1 and BW2 do. `leaders` is the paper wiring's state
    and symbol, by default the last that work. `speeds` gives subnetworks rate constants other than 1. `pseudocount`
    is added to the expected count of each parameter that the model allows.

    For the `method` `bw1` or `bw2`, events run a round in every `hold` units of time. `stream` is the network of fixed
    size: it is shown each symbol for `hold`, and all of them `repeats` times, and remembers about `memory` of them.
    """
    require_choice("method", method, NETWORK_METHODS)
    wiring = wiring or default_wiring(method)
    design = Design(method, wiring, aux, learn_pi, primed, leaders, speeds or {}, pseudocount, hold, memory, repeats)
    return build(design, encode(sequences, model.symbols), model)


def build(design: Design, data: Observations, model: HMM) -> Network:
    if design.method == "stream":
        from crnlang.hmm import streaming

        return streaming.network(design, data, model)
    # Compiling first refuses a network past the limits before the E-step fills memory.
    compiled = sizes.compiled(design, data, model, _values(design, data, model))
    if design.aux == "uniform":
        return compiled
    from crnlang.hmm import classical

    classical.score(data, model)
    return started_at_e_step(compiled, *classical.as_chain(data, model))


def _values(design: Design, data: Observations, model: HMM) -> dict[str, Any]:
    symbols = np.array([str(symbol) for symbol in model.symbols])
    values = {
        "Hidden": [str(state) for state in model.hidden],
        "Symbol": symbols.tolist(),
        **sequence_values(data.lengths),
        "data": by_sequence(symbols[data.codes], data.lengths),
        "leaderless": design.wiring == "leaderless",
        "primed": design.is_primed,
        "pruned": design.pruned,
        "learn_pi": design.learn_pi,
        "speed": [design.speeds.get(name, 1.0) for name in SUBNETWORKS],
        "pi": model.pi,
        "theta": model.theta,
        "psi": model.psi,
    }
    if design.is_primed:
        values |= {f"{name}'": values[name] for name in ("pi", "theta", "psi")}
    if design.hold:
        values |= {"in_rounds": True, "hold": design.hold, "turns": sizes.turns_of(design, data)}
        values |= _BW1_STAGES if design.method == "bw1" else {}
    if prior := Pseudocounts.of(model, design.pseudocount, design.learn_pi):
        values |= {"pseudocount": float(design.pseudocount), "prior_theta": prior.theta, "prior_psi": prior.psi}
        values |= {"prior_pi": prior.pi} if design.learn_pi else {}
    if leaders := leaders_of(design, data, model):
        values["hstar"], values["vstar"] = leaders
    return values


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
