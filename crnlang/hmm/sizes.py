"""How large a learning network is, worked out without building it, and what to try when it is too large."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from crnlang.compiler import compile_file, sources
from crnlang.diagnostics import MAX_MEMBERS, MAX_REACTIONS, CrnError, check_limit, counted
from crnlang.hmm.design import Design
from crnlang.hmm.leaders import leaders_of
from crnlang.hmm.model import HMM
from crnlang.hmm.observations import Observations
from crnlang.hmm.pseudocounts import Pseudocounts
from crnlang.ir import Network


class Size(NamedTuple):
    """The numbers of a network's species, reactions and events."""

    species: int
    subnetworks: dict[str, int]  # the reactions of each
    events: int

    @property
    def reactions(self) -> int:
        return sum(self.subnetworks.values())


def describe_problem(data: Observations, model: HMM) -> str:
    """The numbers of states, symbols and positions, for a message."""
    sizes, count = f"H = {len(model.hidden):,}, V = {len(model.symbols):,}, L = {len(data.codes):,}", len(data.lengths)
    return sizes if count == 1 else f"{sizes} in {counted(count, 'sequence')}"


def size_of(design: Design, data: Observations, model: HMM) -> Size:
    """The size of the network that this design would build for these data."""
    return (_stream_size if design.method == "stream" else _baum_welch_size)(design, data, model)


def compiled(design: Design, data: Observations, model: HMM, values: Mapping[str, Any]) -> Network:
    """The design's bundled file with these values. A refusal speaks of the problem, since the user wrote no file."""
    size = size_of(design, data, model)
    try:
        check_limit(size.reactions, MAX_REACTIONS, "reactions")
        check_limit(size.species, MAX_MEMBERS, "species")
        return compile_file(sources.bundled_networks()[design.file], values)
    except CrnError as error:
        if not (reason := error.diagnostics[0].message).startswith("too many"):
            raise
        message = f"the network for {describe_problem(data, model)} has {reason}"
        raise CrnError(message, hint=_ways_out(design, data, model)) from None


def _ways_out(design: Design, data: Observations, model: HMM) -> str:
    ways = ["fewer states or symbols"]
    if design.method != "stream":
        ways += ["less data", *["--wiring paper"] * (design.wiring == "leaderless")]
        if (reactions := size_of(Design("stream", "leaderless"), data, model).reactions) <= MAX_REACTIONS:
            ways.insert(0, f"--method stream, which has {reactions:,} reactions for any L")
    return f"try {'; '.join(ways)}; or `bw learn --method classical`, which needs no network"


def _pairs(members: int, wiring: str = "leaderless") -> int:
    return members * (members - 1) if wiring == "leaderless" else 2 * (members - 1)


def _baum_welch_size(design: Design, data: Observations, model: HMM) -> Size:
    (hidden, symbols), length, count = model.psi.shape, len(data.codes), len(data.lengths)
    states, moves, emissions = (_pairs(members, design.wiring) for members in (hidden, hidden**2, symbols))
    steps, read, prior = length - count, 1 if design.pruned else symbols, int(design.pseudocount > 0)
    # The ways into the symbol at each position: from every other symbol, or only from the leader.
    entries = length * (symbols - 1)
    if leaders := leaders_of(design, data, model):
        leading = int(np.count_nonzero(data.codes == list(map(str, model.symbols)).index(leaders[1])))
        entries = leading * (symbols - 1) + length - leading
    subnetworks = {
        "forward": states * read * (count + steps * hidden),
        "backward": states * read * steps * hidden,
        "gamma": states * length,
        "xi": moves * read * steps,
        "theta": states * hidden * (steps + prior),
        "psi": hidden * ((entries if design.pruned else length * emissions) + prior * emissions),
    }
    subnetworks |= {"pi": states * (count + prior)} if design.learn_pi else {}
    parameters = hidden * (1 + hidden + symbols)
    species = parameters * (1 + design.is_primed + prior) - hidden * prior * (not design.learn_pi)
    species += length * (symbols + 3 * hidden) + steps * hidden**2
    turns = sum(turns_of(design, data))
    return Size(species, subnetworks, 2 * turns + 1 if design.hold else 0)


def turns_of(design: Design, data: Observations) -> list[int]:
    """For each subnetwork, how many parts of it take turns within a round."""
    longest = int(data.lengths.max()) if design.method == "bw1" else 1
    return [longest, max(1, longest - 1), 1, 1, 1, 1, 1]


def allowed(design: Design, model: HMM) -> tuple[Any, Any]:
    """Which transitions and emissions the streaming network keeps statistics of."""
    prior = Pseudocounts.of(model, design.pseudocount, design.learn_pi)
    return model.theta > 0, (prior.psi if prior else model.psi) > 0


def _stream_size(design: Design, data: Observations, model: HMM) -> Size:
    (hidden, symbols), masks = model.psi.shape, allowed(design, model)
    moves, emits = (int(mask.sum()) for mask in masks)
    in_theta, in_psi = (sum(map(_pairs, mask.sum(axis=1).tolist())) for mask in masks)
    prior, starts = int(design.pseudocount > 0), (hidden - 1) * int(np.count_nonzero(model.pi))
    subnetworks = {
        "filter": 2 * (hidden - 1) * emits * (1 + hidden) + 4 * hidden * _pairs(hidden),
        "transitions": 2 * _pairs(moves) * (hidden**2 + 1),
        "emissions": 2 * _pairs(emits) * (hidden**2 + 1),
        "theta": in_theta * (2 * hidden + 2 + prior),
        "psi": in_psi * (2 * hidden + 2 + prior),
        "ageing": 1,
    }
    species = symbols + 6 + hidden * (3 + 2 * hidden + symbols) + 2 * hidden * (moves + emits) + 2 * prior
    if design.learn_pi:
        subnetworks["pi"] = 2 * _pairs(hidden) * (hidden**2 + hidden) + starts * (2 + prior)
        species += 2 * hidden**2 + prior
    return Size(species, subnetworks, len(data.codes) + 2)
