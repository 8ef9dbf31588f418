"""The `<reaction>` elements.

Mass action is by default in the one form that COPASI recognises as its own: catalysts on both sides, and the law
`compartment * k * X * C ...` with `k` a named parameter. The compact form makes catalysts modifiers, and shares one
function between all reactions of the same orders.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from crnlang.formats.sbml_export.identities import Identities, attributes
from crnlang.formats.sbml_export.markup import inline_list, real, truth
from crnlang.formats.sbml_export.mathml import OPEN, MathML
from crnlang.formats.sbml_export.named import NamedReactions
from crnlang.formats.sbml_export.signs import MayBeNegative
from crnlang.formats.sbml_export.units import Units
from crnlang.ir import Column, Family, Ints, Kind, Network, Number, Ref
from crnlang.ir.algebra import Objects
from crnlang.ir.batches import Batch
from crnlang.ir.columns import flat
from crnlang.ir.origin import Identity

# Tells readers, ours among them, that a power of a species stands for combinations of molecules.
_MASS_ACTION = 'sboTerm="SBO:0000012"'
_RATE_CONSTANT = 'sboTerm="SBO:0000009"'  # our reader puts such a local parameter's value back in its place

Orders = tuple[float, ...]


class Reactions:
    def __init__(
        self,
        network: Network,
        identities: Identities,
        named: NamedReactions,
        signs: MayBeNegative,
        math: MathML,
        is_species: dict[Kind, Column],
        units: Units,
        compact: bool,
    ) -> None:
        """`is_species` marks what SBML holds as a species."""
        self.identities, self.named, self.math, self.ids = identities, named, math, math.tables
        self.units, self.compact = units, compact
        self.species_read, self.signs = _SpeciesRead(self.ids, is_species), signs
        states = network.of_kind(Kind.SPECIES)
        homeless = any(one.compartment is None and is_species[one.kind][one.slots].any() for one in states)
        # COPASI knows mass action by its compartment. An imported law that had none does not get one.
        unplaced = identities.origin.model is None and any(
            one.mass_action and not one.compartment for one in network.blocks
        )
        self.everywhere = identities.new("compartment") if homeless or unplaced else None  # of whatever has none
        self.local_k = identities.new("k")
        self.prefix = identities.free_prefix("R")
        self.functions: dict[Orders, str] = {}
        self.local_params: dict[str, list[str]] = {}  # the elements, by the id of their reaction

    def home(self, compartment: Ref | None) -> str | None:
        return self.everywhere if compartment is None else self.ids[compartment.kind][compartment.slots]

    def make_local(self, params: Mapping[str, Mapping[Family, Identity]]) -> set[Family]:
        """Gives these reactions their local parameters, and returns all of those."""
        for reaction, own in params.items():
            for family, identity in own.items():
                assert isinstance(family.definition, Number)
                self.ids[Kind.PARAM][family.offset] = identity.id
                element = f'<localParameter {attributes(identity)} value="{real(family.definition.value)}"/>'
                self.local_params.setdefault(reaction, []).append(element)
        return {family for own in params.values() for family in own}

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
        """Fills one template for the whole batch. Its fields are the species, three more, then the law's parts."""
        width, mass_action = len(batch.left), batch.block.mass_action
        modifiers = batch.catalysts if self.compact and mass_action and batch.changes else []
        law, parts = self._mass_action(batch, width + 3) if mass_action else self._whole_law(batch, width + 3)
        template = (
            f'<reaction {{{width}}} reversible="{{{width + 1}}}">'
            f"{_references('Reactants', batch.left, modifiers)}{_references('Products', batch.right, modifiers)}"
            f"{_modifiers([f'{{{j}}}' for j in modifiers])}{law}{{{width + 2}}}</kineticLaw></reaction>\n"
        )
        names, local = [f'id="{self.prefix}{number}"' for number in (numbers + 1).tolist()], self._constants(batch)
        slots = (
            flat(batch.column(batch.block.names), (len(batch),)).tolist()
            if self.named.identities and batch.block.names is not None
            else ()
        )
        for row, slot in enumerate(slots):
            if identity := self.named.identities.get(slot):
                names[row] = attributes(identity)
                local[row] += "".join(self.local_params.get(identity.id, ()))
        local = [one and f"<listOfLocalParameters>{one}</listOfLocalParameters>" for one in local]
        reversible = map(truth, flat(self.signs(batch.flux), (len(batch),)).tolist())
        species = self.ids[Kind.SPECIES][batch.species.T].tolist()
        return list(map(template.format, *species, names, reversible, local, *parts))

    def idle(self, flux: Family) -> str:
        """An imported reaction that changes no species, from the `let` of its rate."""
        origin, rate = self.identities.origin, flux.definition
        assert rate is not None
        identity = origin.quantities[flux.name]
        sides = origin.idle.get(identity.id, ((), ()))
        (read,), (law,) = self.species_read.rows(rate, (1,)), self.math.elements(rate, 1)
        return (
            f'<reaction {attributes(identity)} reversible="{truth(bool(self.signs(rate)))}">'
            f"{''.join(map(_side, ('Reactants', 'Products'), sides))}"
            f"{_modifiers(sorted(read - {id for side in sides for id, _ in side}))}"
            f"<kineticLaw>{law}</kineticLaw></reaction>\n"
        )

    def _constants(self, batch: Batch) -> list[str]:
        """The local parameter of each rate constant that has no name."""
        if not (batch.block.mass_action and isinstance(rate := batch.rate, Number)):
            return [""] * len(batch)
        head = f'<localParameter id="{self.local_k}" {_RATE_CONSTANT}{self.units.of_rate_constant(batch)}'
        return [f'{head} value="{real(value)}"/>' for value in flat(rate.value, (len(batch),)).tolist()]

    def _mass_action(self, batch: Batch, field: int) -> tuple[str, list[list[str]]]:
        home = [f"<ci>{id}</ci>"] if (id := self.home(batch.block.compartment)) else []
        is_named = not isinstance(rate := batch.rate, Number)
        k, parts = (
            (f"{{{field}}}", [self.math.bare(rate, len(batch))]) if is_named else (f"<ci>{self.local_k}</ci>", [])
        )
        names, orders = [f"<ci>{{{j}}}</ci>" for j, _ in batch.orders], tuple(order for _, order in batch.orders)
        if self.compact:
            law = self._product([*home, f"<apply><ci>{self.functions[orders]}</ci>{k}{''.join(names)}</apply>"], [], ())
        else:
            law = self._product([*home, k], names, orders)
        return f"<kineticLaw {_MASS_ACTION}>{OPEN}{law}</math>", parts

    def _product(self, constants: list[str], names: list[str], orders: Orders) -> str:
        powers = [
            name if order == 1 else self.math.combine("^", [name, self.math.literal(order)])
            for name, order in zip(names, orders)
        ]
        return self.math.combine("*", constants + powers) if len(constants + powers) > 1 else constants[0]

    def _whole_law(self, batch: Batch, field: int) -> tuple[str, list[list[str]]]:
        read, own = self.species_read.rows(batch.rate, (len(batch),)), self.ids[Kind.SPECIES][batch.species].tolist()
        modifiers = [_modifiers(sorted(ids - set(listed))) for ids, listed in zip(read, own)]
        claim = f" {_MASS_ACTION}" if batch.block in self.named.mass_action else ""
        law = f"{{{field}}}<kineticLaw{claim}>{{{field + 1}}}"
        return law, [modifiers, self.math.elements(batch.flux, len(batch))]


class _SpeciesRead(Objects):
    """The identifiers of the SBML species in each row, which a reaction must list."""

    def __init__(self, ids: Mapping[Kind, Column], is_species: dict[Kind, Column]) -> None:
        super().__init__(ids)
        self.is_species = is_species

    def ref(self, kind: Kind, slots: Column) -> Column:
        def read(slot: int) -> frozenset[str]:
            return frozenset(
                [self.tables[kind][slot]] if kind is not Kind.PARAM and self.is_species[kind][slot] else []
            )

        return np.frompyfunc(read, 1, 1)(slots)

    def literal(self, value: float = 0) -> frozenset[str]:
        return frozenset()

    time = literal

    def combine(self, operator: str, operands: list[frozenset[str]]) -> frozenset[str]:
        return frozenset().union(*operands)


def _references(role: str, counts: Sequence[float], left_out: Sequence[int]) -> str:
    return _side(role, [(f"{{{j}}}", count) for j, count in enumerate(counts) if count and j not in left_out])


def _side(role: str, terms: Sequence[tuple[str, float]]) -> str:
    elements = (
        f'<speciesReference species="{id}" stoichiometry="{real(count)}" constant="true"/>' for id, count in terms
    )
    return inline_list(role, elements)


def _modifiers(ids: Sequence[str]) -> str:
    return inline_list("Modifiers", (f'<modifierSpeciesReference species="{id}"/>' for id in ids))
