"""A network as a Graphviz graph: its species and reactions, or its families and subnetworks."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter

import numpy as np

from crnlang.arguments import require_choice
from crnlang.diagnostics import CrnError, counted
from crnlang.ir import Block, Call, Expr, Ints, Kind, Network, Number, Ref, Sum
from crnlang.ir.batches import Batch, in_order
from crnlang.ir.columns import flat
from crnlang.ir.events import count_events
from crnlang.ir.expr import map_columns
from crnlang.ir.family import show_number
from crnlang.ir.fluxes import family_of, reaction_names
from crnlang.ir.usage import Usage

LEVELS = ("species", "families")
MAX_LAID_OUT = 2_000  # nodes and edges; Graphviz takes minutes beyond that

_MOST_NODES = 60  # of each kind, for a picture that can still be read
_MOST_PARAMS = 4
_CATALYST = 'style=dashed, arrowhead=odot, color="#b0662c"'
_READ = 'style=dotted, arrowhead=odot, color="#b0662c"'
_EVENT = 'shape=hexagon, fontsize=10, fillcolor="#fdf0d5"'
_SETS = 'style=bold, color="#c9932a"'
_BOX = 'shape=box, style=filled, fillcolor="#f2f2f2"'


def dot(network: Network, level: str | None = None) -> Iterator[str]:
    """`level` is "species" or "families". By default it is the first, unless the network is too large to read so."""
    if level is not None:
        require_choice("level", level, LEVELS)
    is_small = max(network.n_species, network.n_reactions, count_events(network.events)) <= _MOST_NODES
    yield f"digraph {_quoted(network.name)} {{\n"
    yield "  rankdir=LR;\n"
    yield '  node [fontname="Helvetica", style=filled, fillcolor="#dcebf7", color="#555555"];\n'
    yield '  edge [fontname="Helvetica", fontsize=10, color="#555555"];\n'
    lines = _species(network) if level == "species" or (is_small and not level) else _families(network)
    yield from (f"  {line};\n" for line in lines)
    yield "}\n"


def svg(network: Network, level: str | None = None) -> Iterator[str]:
    """The graph of `dot`, laid out by Graphviz."""
    from pygraphviz import AGraph

    lines = list(islice(dot(network, level), MAX_LAID_OUT + 1))
    if len(lines) > MAX_LAID_OUT:
        message = f"the graph has more than {MAX_LAID_OUT:,} nodes and edges, which is too many to lay out"
        raise CrnError(message, network.name, "draw the families instead, or write DOT")
    yield AGraph(string="".join(lines)).draw(format="svg", prog="dot").decode()


def _species(network: Network) -> Iterator[str]:
    for slot, name in enumerate(network.species):
        yield _node(f"s{slot}", name, network.constant[slot])

    names = reaction_names(network)

    def reactions(batch: Batch, numbers: Ints) -> list[list[str]]:
        look = 'shape=box, fontsize=10, label="d/dt"' if batch.block.is_rule else 'shape=point, fillcolor="#555555"'
        rate, rows, labels = batch.rate, [], [""] * len(batch)
        if batch.block.names is not None and len(names):
            own = names[flat(batch.column(batch.block.names), (len(batch),))]
            labels = [f", fontsize=10, xlabel={_quoted(name + ' (reverse)' * batch.block.is_reverse)}" for name in own]
        for row, (number, species) in enumerate(zip(numbers.tolist(), batch.species.tolist())):
            lines = [f"r{number} [{look}{labels[row]}]"]
            for slot, left, right in zip(species, batch.left, batch.right):
                if left == right:
                    lines.append(_edge(f"s{slot}", f"r{number}", _CATALYST, _count(left)))
                    continue
                lines += [_edge(f"s{slot}", f"r{number}", "arrowhead=none", _count(left))] if left else []
                lines += [_edge(f"r{number}", f"s{slot}", _count(right))] if right else []
            if not batch.block.mass_action:
                read = _read_in_rows(network, [(rate, row)]).difference(species)
                lines += [_edge(f"s{slot}", f"r{number}", _READ) for slot in sorted(read)]
            rows.append(lines)
        return rows

    for page in in_order(network.blocks, reactions):
        yield from (line for lines in page for line in lines)
    for events in network.events:
        for row, rank in enumerate(events.ranks.tolist()):
            own = [
                (one, place) for one in events.assignments for place in range(*one.owners.searchsorted([row, row + 1]))
            ]
            reads = [*((expr, row) for expr in events.timing.values()), *((one.value, place) for one, place in own)]
            targets = [(one.target.kind, int(one.target.slots[place])) for one, place in own]
            params = [network.family_at(kind, slot).name_of(slot) for kind, slot in targets if kind is Kind.PARAM]
            species = {slot for kind, slot in targets if kind is Kind.SPECIES}
            title = events.name_of(row) or next(iter(events.timing))
            yield from _event(f"e{rank}", title, params, species, _read_in_rows(network, reads))


def _event(key: str, title: str, params: list[str], sets: set[int], reads: set[int]) -> Iterator[str]:
    """`sets` and `reads` are nodes of species. Params have none, so the label names those that are set."""
    shown = ", ".join(params[:_MOST_PARAMS] + ["..."] * (len(params) > _MOST_PARAMS))
    label = f"{title}\nsets {shown}" if params else title
    yield f"{key} [{_EVENT}, label={_quoted(label)}]"
    yield from (_edge(key, f"s{node}", _SETS) for node in sorted(sets))
    yield from (_edge(f"s{node}", key, _READ) for node in sorted(reads - sets))


def _families(network: Network) -> Iterator[str]:
    labels = _family_labels(network)
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    node_of = np.array([numbers[label] for label in labels], int)
    for label, size in Counter(labels).items():
        text = label if size == 1 else f"{label}\n{counted(size, 'species')}"
        yield _node(f"s{numbers[label]}", text, network.constant[node_of == numbers[label]].all())

    for number, (label, blocks) in enumerate(_parts(network).items()):
        amount = counted(sum(block.size for block in blocks), "rule" if blocks[0].is_rule else "reaction")
        yield f"r{number} [{_BOX}, label={_quoted(label + amount)}]"
        used, made, catalysts = (np.zeros(len(numbers), bool) for _ in range(3))
        for term in (term for block in blocks for term in block.terms):
            nodes, left, right = np.broadcast_arrays(node_of[term.species.slots], term.left.value, term.right.value)
            used[nodes[left > right]] = made[nodes[left < right]] = True
            catalysts[nodes[(left > 0) & (left == right)]] = True
        rates = [block.rate for block in blocks]
        read = np.isin(np.arange(len(numbers)), node_of[Usage(network, rates).slots[Kind.SPECIES]])
        yield from (_edge(f"s{node}", f"r{number}") for node in np.flatnonzero(used & ~made))
        yield from (_edge(f"r{number}", f"s{node}", "dir=both" * int(used[node])) for node in np.flatnonzero(made))
        yield from (_edge(f"s{node}", f"r{number}", _CATALYST) for node in np.flatnonzero(catalysts))
        yield from (
            _edge(f"s{node}", f"r{number}", _READ) for node in np.flatnonzero(read & ~(used | made | catalysts))
        )

    if network.events:
        is_set = network.event_targets
        params = [family.name for family in network.of_kind(Kind.PARAM) if is_set[Kind.PARAM][family.slots].any()]
        is_read = Usage(network, [expr for events in network.events for expr in events.exprs()]).slots[Kind.SPECIES]
        sets, reads = (set(node_of[mask].tolist()) for mask in (is_set[Kind.SPECIES], is_read))
        yield from _event("e", counted(count_events(network.events), "event"), params, sets, reads)


def _family_labels(network: Network) -> list[str]:
    """Each species' node. Where there are too many, names that differ only in their digits merge, and then all do."""
    families = network.of_kind(Kind.SPECIES)
    labels = [family.name for family in families]
    if len(labels) > _MOST_NODES:
        patterns = [re.sub(r"\d+", "#", label) for label in labels]
        sharing = Counter(patterns)
        labels = [pattern if sharing[pattern] > 1 else label for label, pattern in zip(labels, patterns)]
    if len(set(labels)) > _MOST_NODES:
        sizes: Counter[str] = Counter()
        for label, family in zip(labels, families):
            sizes[label] += family.size
        largest = dict(sizes.most_common(_MOST_NODES - 1))
        labels = [label if label in largest else "(others)" for label in labels]
    return [label for label, family in zip(labels, families) for _ in range(family.size)]


def _parts(network: Network) -> dict[str, list[Block]]:
    """The blocks of each subnetwork, of each template outside one, and of the flat reactions, by a heading."""
    parts = defaultdict(list)
    for block in (block for block in network.blocks if block.size):
        if block.subnetworks:
            heading = " / ".join(name for name, _ in block.subnetworks) + "\n"
        elif block.passage is None and block.names is not None and network.reaction_names:
            heading = family_of(network, np.min(block.names)).name + "\n"
        elif block.passage is None or block.is_rule:
            heading = f"line {block.span.source.position(block.span.start)[0]}\n"
        else:
            heading = ""
        parts[heading + "d/dt\n" * block.is_rule].append(block)
    return parts


def _read_in_rows(network: Network, pending: list[tuple[Expr, int]]) -> set[int]:
    """The species that one row of each expression reads, also through sums and derived quantities."""
    species, derived = set(), set()
    while pending:
        expr, row = pending.pop()
        match map_columns(expr, itemgetter(row)):
            case Ref(Kind.SPECIES, slot):
                species.add(int(slot))
            case Ref(Kind.DERIVED, slot) if slot not in derived:
                derived.add(slot)
                family = network.family_at(Kind.DERIVED, slot)
                pending += [(family.definition, slot - family.offset)] if family.definition else []
            case Call("if", (Number(condition), then, otherwise)):
                pending.append((then if condition else otherwise, 0))
            case Call(_, operands):
                pending += [(operand, 0) for operand in operands]
            case Sum(total, _, owners, term):
                pending += [(term, addend) for addend in np.flatnonzero(owners == total).tolist()]
    return species


def _node(key: str, label: str, is_constant: bool) -> str:
    return f"{key} [label={_quoted(label)}{', peripheries=2' if is_constant else ''}]"


def _edge(source: str, target: str, *attributes: str) -> str:
    listed = ", ".join(filter(None, attributes))
    return f"{source} -> {target}" + (f" [{listed}]" if listed else "")


def _count(count: float) -> str:
    return "" if count == 1 else f'label="{show_number(count)}"'


def _quoted(text: str) -> str:
    """Graphviz reads backslashes and HTML entities even inside quotes, and XML cannot hold control characters."""
    text = "".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in text)
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\n", "\\n") + '"'
