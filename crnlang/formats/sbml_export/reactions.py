"""The `<reaction>` elements.

Mass action is by default in the one form that COPASI recognises as its own: catalysts on both sides, and the law
`compartment * k * X * C ...` with `k` a named parameter. The compact form makes catalysts modifiers, and shares one
function between all reactions of the same orders.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from crnlang.formats.identifiers import Identifiers
from crnlang.formats.sbml_export.markup import inline_list, real, truth
from crnlang.formats.sbml_export.mathml import OPEN, MathML
from crnlang.formats.sbml_export.units import Units
from crnlang.ir import Column, Ints, Kind, Network, Number, Ref
from crnlang.ir.algebra import Objects
from crnlang.ir.batches import Batch
from crnlang.ir.columns import flat
from crnlang.ir.expr import operators
from crnlang.ir.usage import Usage

# Tells readers, ours among them, that a power of a species stands for combinations of molecules.
_MASS_ACTION = 'sboTerm="SBO:0000012"'
_SIGNED = frozenset({"neg", "log", "log10", "sin", "cos", "tan"})

Orders = tuple[float, ...]


class Reactions:
    def __init__(
        self,
        network: Network,
        identifiers: Identifiers,
        math: MathML,
        is_species: dict[Kind, Column],
        everywhere: str,
        units: Units,
        compact: bool,
    ) -> None:
        """`everywhere` is the compartment of whatever has none. `is_species` marks what SBML holds as a species."""
        self.network, self.identifiers, self.math, self.ids = network, identifiers, math, math.tables
        self.everywhere, self.units, self.compact = everywhere, units, compact
        self.species_read = _SpeciesRead(self.ids, is_species)
        self.local_k = identifiers.new("k")
        self.prefix = identifiers.free_prefix("R")
        self.functions: dict[Orders, str] = {}

    def share_function(self, batch: Batch) -> None:
        orders = tuple(order for _, order in batch.orders)
        if orders not in self.functions:
            self.functions[orders] = self.identifiers.new(f"mass_action_{len(orders)}")

    def function_definitions(self) -> Iterator[str]:
        for orders, id in self.functions.items():
            names = ["<ci>k</ci>", *(f"<ci>x{place}</ci>" for place in range(1, len(orders) + 1))]
            variables = "".join(f"<bvar>{name}</bvar>" for name in names)
            function = f"<lambda>{variables}{self._product(names[:1], names[1:], orders)}</lambda>"
            yield f'<functionDefinition id="{id}">{OPEN}{function}</math></functionDefinition>\n'

    def elements(self, batch: Batch, numbers: Ints) -> list[str]:
        """Fills one template for the whole batch. Its fields are the species, then the number, then the law's parts."""
        width, mass_action = len(batch.left), batch.block.mass_action
        modifiers = batch.catalysts if self.compact and mass_action and batch.changes else []
        law, parts = self._mass_action(batch, width + 1) if mass_action else self._whole_law(batch, width + 1)
        # SBML calls a reaction reversible if its rate may be negative.
        reversible = truth(not mass_action and _may_be_negative(self.network, batch))
        template = (
            f'<reaction id="{self.prefix}{{{width}}}" reversible="{reversible}">'
            f"{_references('Reactants', batch.left, modifiers)}{_references('Products', batch.right, modifiers)}"
            f"{_modifiers([f'{{{j}}}' for j in modifiers])}{law}</reaction>\n"
        )
        species = self.ids[Kind.SPECIES][batch.species.T].tolist()
        return list(map(template.format, *species, (numbers + 1).tolist(), *parts))

    def _mass_action(self, batch: Batch, field: int) -> tuple[str, list[list[str]]]:
        rate, volume = batch.rate, batch.block.compartment
        home = f"<ci>{self.everywhere if volume is None else self.ids[Kind.PARAM][volume.slots]}</ci>"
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
            law = self.math.combine("*", [home, f"<apply><ci>{self.functions[orders]}</ci>{k}{''.join(names)}</apply>"])
        else:
            law = self._product([home, k], names, orders)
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
        law = f"{{{field}}}<kineticLaw>{{{field + 1}}}</kineticLaw>"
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


def _may_be_negative(network: Network, batch: Batch) -> bool:
    usage = Usage(network, [batch.block.rate])
    variables = [family for family in network.of_kind(Kind.SPECIES) if family.signed]
    return (
        any(operator in _SIGNED for expr in usage.exprs for operator in operators(expr))
        or any(usage.slots[Kind.SPECIES][family.slots].any() for family in variables)
        or bool((network.param_values[usage.slots[Kind.PARAM]] < 0).any())
    )


def _references(role: str, counts: Sequence[float], left_out: Sequence[int]) -> str:
    elements = (
        f'<speciesReference species="{{{j}}}" stoichiometry="{real(count)}" constant="true"/>'
        for j, count in enumerate(counts)
        if count and j not in left_out
    )
    return inline_list(role, elements)


def _modifiers(ids: Sequence[str]) -> str:
    return inline_list("Modifiers", (f'<modifierSpeciesReference species="{id}"/>' for id in ids))
