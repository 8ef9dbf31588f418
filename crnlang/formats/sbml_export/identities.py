"""The ids and display names of an SBML file. Those of an imported network are the ones that it came with."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from crnlang.formats.identifiers import SBML_RESERVED, Identifiers
from crnlang.formats.sbml_export.markup import escape
from crnlang.ir import Expr, Family, Ints, Kind, Network
from crnlang.ir.algebra import objects
from crnlang.ir.origin import Identity, Origin


@dataclass(frozen=True)
class Added:
    """Parameters that the file needs and the network does not have."""

    slots: Ints  # after the network's own
    values: Sequence[float]
    formula: Expr | None = None
    changes: bool = False


class Identities:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.origin = origin = network.origin or Origin(None, {})
        kept = [*origin.quantities.values(), *origin.reactions.values(), *origin.events.values(), origin.model]
        local = {id for ids in origin.local_ids.values() for id in ids.values()} - network.families.keys()
        identifiers = Identifiers(network, {*SBML_RESERVED, *local, *(one.id for one in kept if one)}, True)
        self.new, self.free_prefix = identifiers.new, identifiers.free_prefix
        self.ids = dict(identifiers.tables)  # for each kind, by slot
        for kind in Kind if origin.quantities else ():
            for slot, name in enumerate(network.names(kind)):
                if name in origin.quantities:
                    self.ids[kind][slot] = origin.quantities[name].id
        self.added: list[Added] = []

    def add(self, stems: Sequence[str], values: Sequence[float], formula: Expr | None, changes: bool) -> Ints:
        """The slots of new parameters."""
        slots = len(self.ids[Kind.PARAM]) + np.arange(len(stems))
        self.ids[Kind.PARAM] = np.concatenate([self.ids[Kind.PARAM], objects(list(map(self.new, stems)))])
        self.added.append(Added(slots, values, formula, changes))
        return slots

    def of_model(self) -> str:
        name = self.network.name
        return attributes(self.origin.model or Identity(self.new(name), name))

    def members(self, family: Family) -> Iterator[tuple[int, str]]:
        """The slot of each member, with its `id`, its `name` and any units that it came with."""
        ids, names = self.ids[family.kind][family.slots], self.network.names(family.kind)[family.slots]
        kept = self.origin.quantities
        for slot, (id, name) in enumerate(zip(ids, names), family.offset):
            yield slot, attributes(kept[name]) if name in kept else f'id="{id}" name="{escape(name)}"'


def attributes(identity: Identity) -> str:
    """The id, the name and the units, as XML attributes."""
    given = {"id": identity.id, "name": identity.name, **identity.attributes}
    return " ".join(f'{key}="{escape(value)}"' for key, value in given.items() if value)
