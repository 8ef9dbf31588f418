"""The SBML document: its quantities, their assignments and rules, and the order of it all."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crnlang.formats.identifiers import SBML_RESERVED, Identifiers
from crnlang.formats.sbml_export.markup import DECLARATION, SBML_NAMESPACE, escape, listed, real, truth
from crnlang.formats.sbml_export.mathml import MathML
from crnlang.formats.sbml_export.reactions import Reactions
from crnlang.formats.sbml_export.units import VOLUME, Units
from crnlang.formats.starts import start_formulas
from crnlang.ir import Block, Column, Expr, Family, Ints, Kind, Network, Number, Ref
from crnlang.ir.algebra import objects
from crnlang.ir.batches import Batch, batches, in_order, may_change
from crnlang.ir.columns import flat
from crnlang.ir.expr import leaves, map_columns, shape_of
from crnlang.ir.usage import exported_params


def sbml(network: Network, compact: bool = False) -> Iterator[str]:
    return Writer(network, compact).document()


class Writer:
    def __init__(self, network: Network, compact: bool) -> None:
        self.network = network
        self.identifiers = Identifiers(network, SBML_RESERVED, may_start_with_underscore=True)
        self.ids = dict(self.identifiers.tables)
        self.math, self.units = MathML(self.ids), Units(network)
        self.everywhere = self.identifiers.new("compartment")
        self.model_id = self.identifiers.new(network.name)  # before the reactions choose their prefix
        self.params = exported_params(network)
        self.starts = start_formulas(network, self.params)
        self.rules = [block for block in network.blocks if block.is_rule]
        self.blocks = [block for block in network.blocks if not block.is_rule]
        self.is_species = self._species_marks()
        self.reactions = Reactions(
            network, self.identifiers, self.math, self.is_species, self.everywhere, self.units, compact
        )
        self.computed: list[tuple[int, Expr, list[float]]] = []  # rate constants: the first slot, formula and values
        self.blocks = [self._with_named_constant(block) for block in self.blocks]
        # Functions and units are defined before the reactions that need them.
        for batch in batches(block for block in self.blocks if block.mass_action and (compact or network.units)):
            self.units.note(batch.rate, self.units.of_rate_constant(batch))
            if compact:
                self.reactions.share_function(batch)
        for first, formula, _ in self.computed:
            self.units.note(formula, self.units.of_param(first))
        for slots, formula in self.starts:
            self.units.note(formula, self.units.of_start(network.family_at(Kind.SPECIES, slots[0])))

    def _species_marks(self) -> dict[Kind, Column]:
        """What SBML holds as species. A `variable` that is in no reaction or compartment is a parameter there."""
        network = self.network
        marks = {kind: np.zeros(network.count(kind), bool) for kind in Kind}
        for term in (term for block in self.blocks for term in block.terms):
            marks[Kind.SPECIES][term.species.slots] = True
        for family in network.families.values():
            if family.compartment is not None or (family.kind is Kind.SPECIES and not family.signed):
                marks[family.kind][family.slots] = True
        return marks

    def _with_named_constant(self, block: Block) -> Block:
        """A rate constant such as `k / n` becomes a parameter with an initial assignment, so it still follows `k`."""
        if not block.mass_action or isinstance(block.rate, Number | Ref):
            return block
        shape, first = shape_of(block.rate), len(self.ids[Kind.PARAM])
        values = flat(self.network.value_of(block.rate), shape).tolist()
        names = objects([self.identifiers.new("k") for _ in values])
        self.ids[Kind.PARAM] = np.concatenate([self.ids[Kind.PARAM], names])
        self.computed.append((first, map_columns(block.rate, lambda column: flat(column, shape)), values))
        return replace(block, rate=Ref(Kind.PARAM, first + np.arange(len(values)).reshape(shape)[()]))

    def document(self) -> Iterator[str]:
        name = self.network.name
        yield f"{DECLARATION}<!-- Created by crnlang -->\n"
        yield f'<sbml xmlns="{SBML_NAMESPACE}" xmlns:sbml="{SBML_NAMESPACE}" level="3" version="2">\n'
        yield f'<model id="{self.model_id}" name="{escape(name)}" {self.units.of_model()}>\n'
        yield from listed("FunctionDefinitions", self.reactions.function_definitions())
        yield from listed("UnitDefinitions", self.units.definitions())
        yield from listed("Compartments", self._compartments())
        yield from listed("Species", self._species())
        yield from listed("Parameters", self._parameters())
        yield from listed("InitialAssignments", self._initial_assignments())
        yield from listed("Rules", self._rules())
        yield from listed("Reactions", map("".join, in_order(self.blocks, self.reactions.elements)))
        yield "</model>\n</sbml>\n"

    def _members(self, family: Family) -> Iterator[tuple[int, str]]:
        """The slot of each member, with its `id` and `name` attributes."""
        ids, names = self.ids[family.kind][family.slots], self.network.names(family.kind)[family.slots]
        return enumerate((f'id="{id}" name="{escape(name)}"' for id, name in zip(ids, names)), family.offset)

    def _compartments(self) -> Iterator[str]:
        rest = f'spatialDimensions="3" units="{self.units.name(VOLUME)}" constant="true"/>\n'
        states = self.network.of_kind(Kind.SPECIES)
        homeless = any(one.compartment is None and self.is_species[one.kind][one.slots].any() for one in states)
        if homeless or any(block.compartment is None and block.mass_action for block in self.blocks):
            yield f'<compartment id="{self.everywhere}" size="1" {rest}'
        for family in self.params:
            for slot, member in self._members(family) if family.is_compartment else ():
                yield f'<compartment {member} size="{real(self.network.param_values[slot])}" {rest}'

    def _species(self) -> Iterator[str]:
        network = self.network
        x0, constant = network.x0.tolist(), network.constant.tolist()
        boundary = (network.constant | may_change(self.rules, network.n_species)).tolist()
        for family in (*network.of_kind(Kind.SPECIES), *network.of_kind(Kind.DERIVED)):
            home = self.everywhere if family.compartment is None else self.ids[Kind.PARAM][family.compartment.slots]
            shared = f'compartment="{home}" hasOnlySubstanceUnits="{truth(family.as_amount)}"'
            initial = "initialAmount" if family.as_amount else "initialConcentration"
            for slot, member in self._members(family):
                if not self.is_species[family.kind][slot]:
                    continue
                if family.kind is Kind.DERIVED:
                    yield f'<species {member} {shared} boundaryCondition="true" constant="false"/>\n'
                else:
                    roles = f'boundaryCondition="{truth(boundary[slot])}" constant="{truth(constant[slot])}"'
                    yield f'<species {member} {shared} {initial}="{real(x0[slot])}" {roles}/>\n'

    def _parameters(self) -> Iterator[str]:
        network, unit = self.network, self.units.of_param
        for family in self.params:
            for slot, member in () if family.is_compartment else self._members(family):
                yield f'<parameter {member} value="{real(network.param_values[slot])}"{unit(slot)} constant="true"/>\n'
        for first, _, values in self.computed:
            for slot, value in enumerate(values, first):
                id = self.ids[Kind.PARAM][slot]
                yield f'<parameter id="{id}" value="{real(value)}"{unit(slot)} constant="true"/>\n'
        for family in (*network.of_kind(Kind.SPECIES), *network.of_kind(Kind.DERIVED)):
            marks = self.is_species[family.kind]
            for slot, member in () if marks[family.slots].all() else self._members(family):
                if not marks[slot]:
                    start = f' value="{real(network.x0[slot])}"' if family.kind is Kind.SPECIES else ""
                    yield f'<parameter {member}{start}{unit()} constant="false"/>\n'

    def _initial_assignments(self) -> Iterator[str]:
        params = self.ids[Kind.PARAM]
        assignments = [
            *((params[one.slots], one.definition) for one in self.params if one.definition),
            *((params[first : first + len(values)], formula) for first, formula, values in self.computed),
            *((self.ids[Kind.SPECIES][slots], formula) for slots, formula in self.starts),
        ]
        for symbols, formula in assignments:
            if any(isinstance(leaf, Ref) for leaf in leaves(formula)):
                for symbol, value in zip(symbols, self.math.elements(formula, len(symbols))):
                    yield f'<initialAssignment symbol="{symbol}">{value}</initialAssignment>\n'

    def _rules(self) -> Iterator[str]:
        for family in self.network.of_kind(Kind.DERIVED):
            assert family.definition is not None
            values = self.math.elements(family.definition, family.size)
            for variable, value in zip(self.ids[Kind.DERIVED][family.slots], values):
                yield f'<assignmentRule variable="{variable}">{value}</assignmentRule>\n'
        yield from map("".join, in_order(self.rules, self._rate_rules))

    def _rate_rules(self, batch: Batch, numbers: Ints) -> list[str]:
        rules = zip(self.ids[Kind.SPECIES][batch.species[:, 0]], self.math.elements(batch.rate, len(batch)))
        return [f'<rateRule variable="{variable}">{value}</rateRule>\n' for variable, value in rules]
