"""The `<reaction>` elements.

Mass action is by default in the one form that COPASI recognises as its own: catalysts on both sides, and the law
`compartment * k * X * C ...` with `k` a named parameter. The compact form makes catalysts modifiers, and shares one
function between all reactions of the same orders.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from crnlang.formats.sbml_export.identities import Identities, attributes
from crnlang.formats.sbml_export.imported import ImportedReactions, offsets_of
from crnlang.formats.sbml_export.markup import inline_list, real, truth
from crnlang.formats.sbml_export.mathml import OPEN, MathML
from crnlang.formats.sbml_export.signs import MayBeNegative
from crnlang.formats.sbml_export.units import Units
from crnlang.ir import Column, Expr, Ints, Kind, Network, Number, Ref
from crnlang.ir.algebra import Objects
from crnlang.ir.batches import Batch
from crnlang.ir.columns import flat, varies

# Tells readers, ours among them, that a power of a species stands for combinations of molecules.
_MASS_ACTION = 'sboTerm="SBO:0000012"'

Orders = tuple[float, ...]


class Reactions:
    def __init__(
        self,
        network: Network,
        identities: Identities,
        imported: ImportedReactions,
        math: MathML,
        is_species: dict[Kind, Column],
        units: Units,
        compact: bool,
    ) -> None:
        """`is_species` marks what SBML holds as a species."""
        self.identities, self.imported, self.math, self.ids = identities, imported, math, math.tables
        self.units, self.compact = units, compact
        self.species_read, self.signs = _SpeciesRead(self.ids, is_species), MayBeNegative(network)
        states = network.of_kind(Kind.SPECIES)
        homeless = any(one.compartment is None and is_species[one.kind][one.slots].any() for one in states)
        # COPASI knows mass action by its compartment. An imported law that had none does not get one.
        unplaced = identities.origin.model is None and any(
            one.mass_action and not one.compartment for one in imported.blocks
        )
        self.everywhere = identities.new("compartment") if homeless or unplaced else None  # of whatever has none
        self.local_k = identities.new("k")
        self.prefix = identities.free_prefix("R")
        self.functions: dict[Orders, str] = {}

    def home(self, compartment: Ref | None) -> str | None:
        return self.everywhere if compartment is None else self.ids[compartment.kind][compartment.slots]

    def share_function(self, batch: Batch) -> None:
        orders = tuple(order for _, order in batch.orders)
        if orders not in self.functions:
            self.functions[orders] = self.identities.new(f"mass_action_{len(orders)}")

    def function_definitions(self) -> Iterator[str]:
        for orders, id in self.functions.items():
            names = ["<ci>k</ci>", *(f"<ci>x{place}</ci>" for place in range(1, len(orders) + 1))]
            variables = "".join(f"<bvar>{name}</bvar>" for name in names)
            function = f"<lambda>{variables}{self._product(names[:1], names[1:], orders)}</lambda>"
            yield f'<functionDefinition id="{id}">{OPEN}{function}</math></functionDefinition>\n'

    def elements(self, batch: Batch, numbers: Ints) -> list[str]:
        """Fills one template for the whole batch. Its fields are the species, the attributes, then the law's parts."""
        width, mass_action = len(batch.left), batch.block.mass_action
        modifiers = batch.catalysts if self.compact and mass_action and batch.changes else []
        law, parts = self._mass_action(batch, width + 2) if mass_action else self._whole_law(batch, width + 2)
        template = (
            f'<reaction {{{width}}} reversible="{{{width + 1}}}">'
            f"{_references('Reactants', batch.left, modifiers)}{_references('Products', batch.right, modifiers)}"
            f"{_modifiers([f'{{{j}}}' for j in modifiers])}{law}</reaction>\n"
        )
        names = [f'id="{self.prefix}{number}"' for number in (numbers + 1).tolist()]
        if (kept := self.imported.identities) and varies(batch.block.offsets):
            names = [attributes(kept[at]) if at in kept else name for at, name in zip(offsets_of(batch), names)]
        reversible = map(truth, flat(self.signs(batch.flux), (len(batch),)).tolist())
        species = self.ids[Kind.SPECIES][batch.species.T].tolist()
        return list(map(template.format, *species, names, reversible, *parts))

    def idle(self, identity: str, rate: Expr) -> str:
        """A reaction that changes no species."""
        (read,), (law,) = self.species_read.rows(rate, (1,)), self.math.elements(rate, 1)
        head = f'<reaction {identity} reversible="{truth(bool(self.signs(rate)))}">'
        return f"{head}{_modifiers(sorted(read))}<kineticLaw>{law}</kineticLaw></reaction>\n"

    def _mass_action(self, batch: Batch, field: int) -> tuple[str, list[list[str]]]:
        rate = batch.rate
        home = [f"<ci>{id}</ci>"] if (id := self.home(batch.block.compartment)) else []
        if isinstance(rate, Ref):
            k, local = f"<ci>{{{field}}}</ci>", ""
            parts = self.ids[Kind.PARAM][flat(rate.slots, (len(batch),))].tolist()
        else:
            assert isinstance(rate, Number)
            k, parts = f"<ci>{self.local_k}</ci>", list(map(real, flat(rate.value, (len(batch),)).tolist()))
            element = f'<localParameter id="{self.local_k}" value="{{{field}}}"{self.units.of_rate_constant(batch)}/>'
            local = inline_list("LocalParameters", [element])
        names, orders = [f"<ci>{{{j}}}</ci>" for j, _ in batch.orders], tuple(order for _, order in batch.orders)
        if self.compact:
            law = self._product([*home, f"<apply><ci>{self.functions[orders]}</ci>{k}{''.join(names)}</apply>"], [], ())
        else:
            law = self._product([*home, k], names, orders)
        return f"<kineticLaw {_MASS_ACTION}>{OPEN}{law}</math>{local}</kineticLaw>", [parts]

    def _product(self, constants: list[str], names: list[str], orders: Orders) -> str:
        powers = [
            name if order == 1 else self.math.combine("^", [name, self.math.literal(order)])
            for name, order in zip(names, orders)
        ]
        return self.math.combine("*", constants + powers) if len(constants + powers) > 1 else constants[0]

    def _whole_law(self, batch: Batch, field: int) -> tuple[str, list[list[str]]]:
        read, own = self.species_read.rows(batch.rate, (len(batch),)), self.ids[Kind.SPECIES][batch.species].tolist()
        modifiers = [_modifiers(sorted(ids - set(listed))) for ids, listed in zip(read, own)]
        claim = f" {_MASS_ACTION}" if batch.block in self.imported.joined else ""
        law = f"{{{field}}}<kineticLaw{claim}>{{{field + 1}}}</kineticLaw>"
        return law, [modifiers, self.math.elements(batch.flux, len(batch))]


class _SpeciesRead(Objects):
    """The identifiers of the SBML species in each row, which a reaction must list."""

    def __init__(self, ids: Mapping[Kind, Column], is_species: dict[Kind, Column]) -> None:
        super().__init__(ids)
        self.is_species = is_species

    def ref(self, kind: Kind, slots: Column) -> Column:
        def read(slot: int) -> frozenset[str]:
            return frozenset([self.tables[kind][slot]] if self.is_species[kind][slot] else [])

        return np.frompyfunc(read, 1, 1)(slots)

    def literal(self, value: float = 0) -> frozenset[str]:
        return frozenset()

    time = literal

    def combine(self, operator: str, operands: list[frozenset[str]]) -> frozenset[str]:
        return frozenset().union(*operands)


def _references(role: str, counts: Sequence[float], left_out: Sequence[int]) -> str:
    elements = (
        f'<speciesReference species="{{{j}}}" stoichiometry="{real(count)}" constant="true"/>'
        for j, count in enumerate(counts)
        if count and j not in left_out
    )
    return inline_list(role, elements)


def _modifiers(ids: Sequence[str]) -> str:
    return inline_list("Modifiers", (f'<modifierSpeciesReference species="{id}"/>' for id in ids))
