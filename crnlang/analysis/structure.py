"""Everything that `analyze` reports, as data and as text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from crnlang.analysis.complexes import complex_graph
from crnlang.analysis.conservation import BETWEEN_EVENTS, Law, conservation_laws
from crnlang.analysis.groups import Group, conserved_groups
from crnlang.ir import Network
from crnlang.ir.batches import may_change

_MOST_LINES = 12
_WIDTH = 110


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """A network's structure. `print` it for a summary."""

    network: Network
    conservation_laws: list[Law]
    complexes: int
    linkage_classes: int
    terminal_classes: int  # strong linkage classes that no reaction leaves
    rank: int
    deficiency: int
    weakly_reversible: bool
    groups: list[Group] | None  # of a catalytic mono-molecular network

    def to_dict(self) -> dict[str, Any]:
        """Everything that was found, as plain data for JSON."""

        def fields(part: Law | Group) -> dict[str, Any]:
            left_out = ("slots",) if self.network.events else ("slots", "only_between_events")
            return {name: value for name, value in vars(part).items() if name not in left_out}

        return {
            "species": self.network.n_species,
            "reactions": self.network.n_reactions,
            **{name: value for name, value in vars(self).items() if name != "network"},
            "conservation_laws": list(map(fields, self.conservation_laws)),
            "groups": self.groups and list(map(fields, self.groups)),
        }

    def text(self, everything: bool = False) -> str:
        """Long lists and lines are cut short unless `everything` is asked for."""
        return "\n".join(self._lines(everything))

    def _lines(self, everything: bool) -> Iterator[str]:
        network = self.network
        yield f"{network.name}: {network.describe_size()}"
        yield f"complexes: {self.complexes:,}"
        yield f"linkage classes: {self.linkage_classes:,}"
        yield f"rank: {self.rank:,}"
        yield f"deficiency: {self.deficiency:,}"
        yield f"weakly reversible: {'yes' if self.weakly_reversible else 'no'}"
        laws = sorted(self.conservation_laws, key=lambda law: len(law.slots) == 1)
        yield from _section("conservation laws", list(map(str, laws)), everything)
        if self.groups:
            yield f"conserved groups: {len(self.groups):,}"
            ends = [
                f"{_braced(group.species)}: {', '.join(map(_braced, group.dead_ends))}"
                + BETWEEN_EVENTS * group.only_between_events
                for group in self.groups
                if group.dead_ends
            ]
            yield from _section("groups with dead ends", ends, everything)
            stages = [
                f"{stage}: "
                + ", ".join(_braced(one.species) + (" (feedback)" if one.feedback else "") for one in groups)
                for stage, groups in groupby(self.groups, key=lambda group: group.stage)
            ]
            yield from _section("stages, each driven by those before it", stages, everything)

    def __repr__(self) -> str:
        return self.text()


def analyze(network: Network) -> Analysis:
    """Conservation laws, the numbers of deficiency theory, and the groups of a catalytic mono-molecular network."""
    laws, graph = conservation_laws(network), complex_graph(network)
    ruled = may_change((block for block in network.blocks if block.is_rule), network.n_species) & ~network.constant
    rank = network.n_species - len(laws) - int(ruled.sum())
    return Analysis(
        network,
        laws,
        graph.complexes,
        graph.linkage_classes,
        graph.terminal_classes,
        rank,
        graph.complexes - graph.linkage_classes - rank,
        graph.strong_classes == graph.linkage_classes,
        conserved_groups(network),
    )


def _braced(names: Iterable[str]) -> str:
    return "{" + ", ".join(names) + "}"


def _section(title: str, lines: list[str], everything: bool) -> Iterator[str]:
    yield f"{title}: {len(lines):,}"
    for line in lines if everything else lines[:_MOST_LINES]:
        if not everything and len(line) > _WIDTH:
            line = _shortened(line)
        yield f"  {line}"
    if not everything and len(lines) > _MOST_LINES:
        yield f"  ... and {len(lines) - _MOST_LINES:,} more"


def _shortened(line: str) -> str:
    """The line without its middle, cut between terms."""
    between_terms = re.compile(r" (?=[-+] )|(?<=[})],) ")
    line, remark, _ = line.partition(BETWEEN_EVENTS)
    head, tail = between_terms.split(line[: _WIDTH - 30]), between_terms.split(line[-30:])
    return (" ".join([*(head[:-1] or head), "...", *tail[1:]]) if len(line) > _WIDTH else line) + remark
