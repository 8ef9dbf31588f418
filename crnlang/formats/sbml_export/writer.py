"""The SBML document: its quantities, their assignments and rules, and the order of it all."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crnlang.formats.sbml_export.events import EventList
from crnlang.formats.sbml_export.identities import Identities
from crnlang.formats.sbml_export.markup import DECLARATION, SBML_NAMESPACE, listed, real, truth
from crnlang.formats.sbml_export.mathml import MathML
from crnlang.formats.sbml_export.named import NamedReactions
from crnlang.formats.sbml_export.reactions import Reactions
from crnlang.formats.sbml_export.signs import MayBeNegative
from crnlang.formats.sbml_export.units import ImportedUnits, Units
from crnlang.formats.starts import start_formulas
from crnlang.ir import Block, Bools, Column, Expr, Family, Ints, Kind, Network, Number, Ref
from crnlang.ir.batches import Batch, batches, in_order, may_change
from crnlang.ir.columns import flat
from crnlang.ir.expr import leaves, map_columns, shape_of
from crnlang.ir.usage import event_exprs, exported_params, follows_events


def sbml(network: Network, compact: bool = False) -> Iterator[str]:
    """The network as SBML Level 3 Version 2, in pieces."""
    return Writer(network, compact).document()


class Writer:
    def __init__(self, network: Network, compact: bool) -> None:
        self.network = network
        self.identities = identities = Identities(network)
        self.ids, origin = identities.ids, identities.origin
        self.units = Units(network) if origin.model is None else ImportedUnits(network, origin)
        self.math = MathML(self.ids, self.units.of_number)
        self.model = identities.of_model()  # before the reactions choose their prefix
        needed = set(exported_params(network))
        self.params = [one for one in network.of_kind(Kind.PARAM) if one in needed or one.name in origin.quantities]
        self.starts = start_formulas(network, self.params)
        self.rules = [block for block in network.blocks if block.is_rule]
        self.is_species = self._species_marks()
        self.events = EventList(network, identities, self.math)
        self.signs = MayBeNegative(network)
        named = NamedReactions(network, identities)
        blocks = [block for block in network.blocks if not block.is_rule]
        blocks = [block if named.is_from_a_file(block) else self._with_named_constant(block) for block in blocks]
        self.blocks = named.joined(blocks)
        self.derived, self.idle = named.derived_and_idle()
        self.reactions = Reactions(
            network, identities, named, self.signs, self.math, self.is_species, self.units, compact
        )
        local = self.reactions.make_local(named.local_params(self._formulas()))
        self.params = [one for one in self.params if one not in local]
        # Functions and units are defined before the reactions that need them.
        for batch in batches(block for block in blocks if block.mass_action and self.units.stated):
            self.units.note(batch.rate, self.units.of_rate_constant(batch))
        for batch in batches(block for block in self.blocks if block.mass_action and compact):
            self.reactions.share_function(batch)
        for added in identities.added:
            if added.formula:
                self.units.note(added.formula, self.units.of_param(added.slots[0]))
        for slots, formula in self.starts:
            self.units.note(formula, self.units.of_start(network.family_at(Kind.SPECIES, slots[0])))

    def _formulas(self) -> Iterator[Expr]:
        """All but the rates of reactions and rules."""
        yield from filter(None, (one.definition for one in (*self.params, *self.derived, *self.idle)))
        yield from (formula for _, formula in self.starts)
        yield from event_exprs(self.network)

    def _species_marks(self) -> dict[Kind, Column]:
        """What SBML holds as species. A `variable` that is in no reaction or compartment is a parameter there."""
        network = self.network
        marks = {kind: np.zeros(network.count(kind), bool) for kind in Kind}
        for term in (term for block in network.blocks if not block.is_rule for term in block.terms):
            marks[Kind.SPECIES][term.species.slots] = True
        for family in network.families.values():
            if family.compartment is not None or (family.kind is Kind.SPECIES and not family.signed):
                marks[family.kind][family.slots] = True
        return marks

    def _with_named_constant(self, block: Block) -> Block:
        """A rate constant such as `k / n` becomes a parameter with that formula, so it still follows `k`."""
        if not block.mass_action or isinstance(block.rate, Number | Ref):
            return block
        shape = shape_of(block.rate)
        values = flat(self.network.value_of(block.rate), shape).tolist()
        formula = map_columns(block.rate, lambda column: flat(column, shape))
        changes = bool(np.any(follows_events(self.network, formula)))
        slots = self.identities.add(["k"] * len(values), values, formula, changes)
        self.signs.add_params(slots, formula)
        return replace(block, rate=Ref(Kind.PARAM, slots.reshape(shape)[()]))

    def document(self) -> Iterator[str]:
        yield f"{DECLARATION}<!-- Created by crnlang -->\n"
        yield f'<sbml xmlns="{SBML_NAMESPACE}" xmlns:sbml="{SBML_NAMESPACE}" level="3" version="2">\n'
        yield f"<model {self.model}{self.units.of_model()}>\n"
        yield from listed("FunctionDefinitions", self.reactions.function_definitions())
        yield from listed("UnitDefinitions", self.units.definitions())
        yield from listed("Compartments", self._compartments())
        yield from listed("Species", self._species())
        yield from listed("Parameters", self._parameters())
        yield from listed("InitialAssignments", self._initial_assignments())
        yield from listed("Rules", self._rules())
        yield from listed("Reactions", self._reactions())
        yield from listed("Events", self.events.elements())
        yield "</model>\n</sbml>\n"

    def _value(self, family: Family, slot: int, attribute: str) -> str:
        """The attributes of a compartment or parameter that give its value, and say if it keeps it."""
        if family.kind is Kind.DERIVED:
            return ' constant="false"'
        is_param = family.kind is Kind.PARAM
        value = (self.network.param_values if is_param else self.network.x0)[slot]
        return f' {attribute}="{real(value)}" constant="{truth(is_param and not self.network.changing_params[slot])}"'

    def _families(self) -> tuple[Family, ...]:
        return (*self.params, *self.network.of_kind(Kind.SPECIES), *self.derived)

    def _compartments(self) -> Iterator[str]:
        unit, everywhere = self.units.of_compartment(), self.reactions.everywhere
        if everywhere is not None:
            yield f'<compartment id="{everywhere}" size="1"{unit} constant="true"/>\n'
        for family in self._families():
            for slot, member in self.identities.members(family) if family.is_compartment else ():
                yield f"<compartment {member}{unit}{self._value(family, slot, 'size')}/>\n"

    def _species(self) -> Iterator[str]:
        network = self.network
        x0, constant = network.x0.tolist(), (network.constant & ~network.event_targets[Kind.SPECIES]).tolist()
        boundary = (network.constant | may_change(self.rules, network.n_species)).tolist()
        for family in (*network.of_kind(Kind.SPECIES), *self.derived):
            shared = f'compartment="{self.reactions.home(family.compartment)}" '
            shared += f'hasOnlySubstanceUnits="{truth(family.as_amount)}"'
            initial = "initialAmount" if family.as_amount else "initialConcentration"
            for slot, member in self.identities.members(family):
                if not self.is_species[family.kind][slot]:
                    continue
                if family.kind is Kind.DERIVED:
                    yield f'<species {member} {shared} boundaryCondition="true" constant="false"/>\n'
                else:
                    roles = f'boundaryCondition="{truth(boundary[slot])}" constant="{truth(constant[slot])}"'
                    yield f'<species {member} {shared} {initial}="{real(x0[slot])}" {roles}/>\n'

    def _parameters(self) -> Iterator[str]:
        for family in self._families():
            marks = self.is_species[family.kind]
            for slot, member in (
                () if family.is_compartment or marks[family.slots].all() else self.identities.members(family)
            ):
                if not marks[slot]:
                    unit = self.units.of_param(slot if family.kind is Kind.PARAM else None)
                    yield f"<parameter {member}{unit}{self._value(family, slot, 'value')}/>\n"
        for added in self.identities.added:
            for slot, value in zip(added.slots.tolist(), added.values):
                id, unit = self.ids[Kind.PARAM][slot], self.units.of_param(slot)
                yield f'<parameter id="{id}"{unit} value="{real(value)}" constant="{truth(not added.changes)}"/>\n'

    def _param_formulas(self, changing: bool) -> Iterator[tuple[str, str]]:
        """The ids and formulas of the parameters that follow what events set, or else of those that do not."""
        network = self.network
        follows: Bools = network.changing_params & ~network.event_targets[Kind.PARAM]
        own = [(one.slot_array(), one.definition, follows[one.slots]) for one in self.params]
        added = [(one.slots, one.formula, np.full(len(one.slots), one.changes)) for one in self.identities.added]
        for slots, formula, marks in (*own, *added):
            if formula and (changing or _reads_something(formula)) and (wanted := marks == changing).any():
                rows = map_columns(formula, lambda column, wanted=wanted: column[wanted])  # type: ignore[misc]
                yield from zip(self.ids[Kind.PARAM][slots[wanted]], self.math.elements(rows, int(wanted.sum())))

    def _initial_assignments(self) -> Iterator[str]:
        starts = (
            pair
            for slots, formula in self.starts
            for pair in zip(self.ids[Kind.SPECIES][slots], self.math.elements(formula, len(slots)))
        )
        for pairs in (self._param_formulas(changing=False), starts):
            yield from (f'<initialAssignment symbol="{id}">{value}</initialAssignment>\n' for id, value in pairs)

    def _rules(self) -> Iterator[str]:
        derived = (
            pair
            for one in self.derived
            if one.definition
            for pair in zip(self.ids[Kind.DERIVED][one.slots], self.math.elements(one.definition, one.size))
        )
        for pairs in (self._param_formulas(changing=True), derived):
            yield from (f'<assignmentRule variable="{id}">{value}</assignmentRule>\n' for id, value in pairs)
        yield from map("".join, in_order(self.rules, self._rate_rules))

    def _rate_rules(self, batch: Batch, numbers: Ints) -> list[str]:
        rules = zip(self.ids[Kind.SPECIES][batch.species[:, 0]], self.math.elements(batch.rate, len(batch)))
        return [f'<rateRule variable="{variable}">{value}</rateRule>\n' for variable, value in rules]

    def _reactions(self) -> Iterator[str]:
        yield from map("".join, in_order(self.blocks, self.reactions.elements))
        yield from map(self.reactions.idle, self.idle)


def _reads_something(formula: Expr) -> bool:
    return any(isinstance(leaf, Ref) for leaf in leaves(formula))
