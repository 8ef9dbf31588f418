"""SBML Level 3 Version 2, streamed as text: libsbml's objects would take fifty times as long and lose digits.

Mass action is written in the one form that COPASI recognises as its own: catalysts on both sides, and the law
`compartment * k * X * C ...` with `k` a named parameter.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from crnlang.formats.identifiers import SBML_RESERVED, Identifiers
from crnlang.formats.mathml import OPEN, MathML
from crnlang.ir import Block, Column, Family, Ints, Kind, Network, Number, Ref
from crnlang.ir.algebra import Objects, objects
from crnlang.ir.batches import Batch, in_order, may_change
from crnlang.ir.columns import flat
from crnlang.ir.expr import leaves, map_columns, operators, shape_of
from crnlang.ir.family import show_number
from crnlang.ir.usage import exported_params

_UNITS = 'units="dimensionless"'
_MASS_ACTION = 'sboTerm="SBO:0000012"'
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;", "\t": "&#9;", "\r": "&#13;"}
_SPECIAL = re.compile('[&<>"\x00-\x1f\ud800-\udfff\ufffe\uffff]')


def escape(text: str) -> str:
    return _SPECIAL.sub(lambda match: _ESCAPES.get(match[0], "\ufffd"), text)


def sbml(network: Network) -> Iterator[str]:
    return _Writer(network).document()


class _Writer:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.identifiers = Identifiers(network, SBML_RESERVED)
        self.ids = dict(self.identifiers.tables)
        self.everywhere = self.identifiers.new("compartment")
        self.local_k = self.identifiers.new("k")
        self.params = exported_params(network)
        self.computed_constants: list[Family] = []
        self.computed_values: list[float] = []
        self.rules = [block for block in network.blocks if block.is_rule]
        self.reactions = [self._with_named_constant(block) for block in network.blocks if not block.is_rule]
        self.reaction_prefix = self.identifiers.free_prefix("R")
        self.math = MathML(self.ids)

    def _with_named_constant(self, block: Block) -> Block:
        """A rate constant such as `k / n` becomes a parameter with an initial assignment, so it still follows `k`."""
        if not block.mass_action or isinstance(block.rate, Number | Ref):
            return block
        shape, first = shape_of(block.rate), len(self.ids[Kind.PARAM])
        definition = map_columns(block.rate, lambda column: flat(column, shape))
        values = flat(self.network.value_of(block.rate), shape).tolist()
        self.ids[Kind.PARAM] = np.concatenate(
            [self.ids[Kind.PARAM], objects([self.identifiers.new("k") for _ in values])]
        )
        self.computed_constants.append(Family("", Kind.PARAM, first, definition=definition))
        self.computed_values += values
        return replace(block, rate=Ref(Kind.PARAM, first + np.arange(len(values)).reshape(shape)[()]))

    def document(self) -> Iterator[str]:
        namespace = "http://www.sbml.org/sbml/level3/version2/core"
        units = " ".join(f'{kind}Units="dimensionless"' for kind in ("substance", "time", "volume", "extent"))
        yield '<?xml version="1.0" encoding="UTF-8"?>\n<!-- Created by crnlang -->\n'
        yield f'<sbml xmlns="{namespace}" xmlns:sbml="{namespace}" level="3" version="2">\n'
        yield f'<model id="{self.identifiers.new(self.network.name)}" name="{escape(self.network.name)}" {units}>\n'
        yield from _listed("Compartments", self._compartments())
        yield from _listed("Species", self._species())
        yield from _listed("Parameters", self._parameters())
        yield from _listed("InitialAssignments", self._initial_assignments())
        yield from _listed("Rules", self._rules())
        yield from _listed("Reactions", map("".join, in_order(self.reactions, self._reactions)))
        yield "</model>\n</sbml>\n"

    def _members(self, family: Family) -> Iterator[str]:
        """The `id` and `name` attributes of each member."""
        ids, names = self.ids[family.kind][family.slots], self.network.names(family.kind)[family.slots]
        return (f'id="{identifier}" name="{escape(name)}"' for identifier, name in zip(ids, names))

    def _home(self, family: Family) -> str:
        return self.everywhere if family.compartment is None else self.ids[Kind.PARAM][family.compartment]

    def _compartments(self) -> Iterator[str]:
        rest = f'spatialDimensions="3" {_UNITS} constant="true"/>\n'
        homeless = any(family.compartment is None for family in self.network.of_kind(Kind.SPECIES))
        if homeless or any(block.compartment is None and block.mass_action for block in self.reactions):
            yield f'<compartment id="{self.everywhere}" size="1" {rest}'
        for family in self.params:
            if family.is_compartment:
                size = _real(self.network.param_values[family.offset])
                yield f'<compartment {next(self._members(family))} size="{size}" {rest}'

    def _species(self) -> Iterator[str]:
        network = self.network
        is_ruled = may_change(self.rules, network.n_species)
        for family in (*network.of_kind(Kind.SPECIES), *filter(_is_species, network.of_kind(Kind.DERIVED))):
            home = f'compartment="{self._home(family)}" hasOnlySubstanceUnits="{_truth(family.as_amount)}"'
            if family.kind is Kind.DERIVED:
                for member in self._members(family):
                    yield f'<species {member} {home} boundaryCondition="true" constant="false"/>\n'
                continue
            initial = "initialAmount" if family.as_amount else "initialConcentration"
            facts = (column[family.slots].tolist() for column in (network.x0, network.constant, is_ruled))
            for member, value, constant, ruled in zip(self._members(family), *facts):
                roles = f'boundaryCondition="{_truth(constant or ruled)}" constant="{_truth(constant)}"'
                yield f'<species {member} {home} {initial}="{_real(value)}" {roles}/>\n'

    def _parameters(self) -> Iterator[str]:
        for family in self.params:
            if not family.is_compartment:
                for member, value in zip(self._members(family), self.network.param_values[family.slots].tolist()):
                    yield f'<parameter {member} value="{_real(value)}" {_UNITS} constant="true"/>\n'
        for identifier, value in zip(self.ids[Kind.PARAM][self.network.count(Kind.PARAM) :], self.computed_values):
            yield f'<parameter id="{identifier}" value="{_real(value)}" {_UNITS} constant="true"/>\n'
        for family in self.network.of_kind(Kind.DERIVED):
            if not _is_species(family):
                yield from (f'<parameter {member} {_UNITS} constant="false"/>\n' for member in self._members(family))

    def _initial_assignments(self) -> Iterator[str]:
        for family in (*self.params, *self.computed_constants):
            assert family.definition is not None
            if any(isinstance(leaf, Ref) for leaf in leaves(family.definition)):
                count = family.size if family.name else math.prod(shape_of(family.definition))
                for symbol, value in zip(
                    self.ids[Kind.PARAM][family.offset :], self.math.elements(family.definition, count)
                ):
                    yield f'<initialAssignment symbol="{symbol}">{value}</initialAssignment>\n'

    def _rules(self) -> Iterator[str]:
        for family in self.network.of_kind(Kind.DERIVED):
            assert family.definition is not None
            for variable, value in zip(
                self.ids[Kind.DERIVED][family.slots], self.math.elements(family.definition, family.size)
            ):
                yield f'<assignmentRule variable="{variable}">{value}</assignmentRule>\n'
        yield from map("".join, in_order(self.rules, self._rate_rules))

    def _rate_rules(self, batch: Batch, numbers: Ints) -> list[str]:
        rules = zip(self.ids[Kind.SPECIES][batch.species[:, 0]], self.math.elements(batch.rate, len(batch)))
        return [f'<rateRule variable="{variable}">{value}</rateRule>\n' for variable, value in rules]

    def _reactions(self, batch: Batch, numbers: Ints) -> list[str]:
        """Fills one template for the whole batch. Its fields are the species, then the number, then the law's parts."""
        width = len(batch.left)
        law, parts = (self._mass_action if batch.block.mass_action else self._whole_law)(batch, width + 1)
        # SBML calls a reaction reversible if its rate may be negative.
        reversible = _truth(not batch.block.mass_action and _may_be_negative(batch))
        template = (
            f'<reaction id="{self.reaction_prefix}{{{width}}}" reversible="{reversible}">'
            f"{_references('Reactants', batch.left)}{_references('Products', batch.right)}{law}</reaction>\n"
        )
        return list(
            map(template.format, *self.ids[Kind.SPECIES][batch.species.T].tolist(), (numbers + 1).tolist(), *parts)
        )

    def _mass_action(self, batch: Batch, field: int) -> tuple[str, list[list[str]]]:
        rate, volume = batch.rate, batch.block.compartment
        home = self.everywhere if volume is None else self.ids[Kind.PARAM][volume.slots]
        if isinstance(rate, Ref):
            k, local = f"{{{field}}}", ""
            parts = self.ids[Kind.PARAM][flat(rate.slots, (len(batch),))].tolist()
        else:
            k, parts = self.local_k, list(map(_real, flat(self.network.value_of(rate), (len(batch),)).tolist()))
            local = "".join(
                _listed("LocalParameters", [f'<localParameter id="{k}" value="{{{field}}}" {_UNITS}/>'], "")
            )
        factors = [f"<ci>{home}</ci>", f"<ci>{k}</ci>"]
        for j, order in batch.orders:
            name = f"<ci>{{{j}}}</ci>"
            factors.append(name if order == 1 else self.math.combine("^", [name, self.math.literal(order)]))
        return f"<kineticLaw {_MASS_ACTION}>{OPEN}{self.math.combine('*', factors)}</math>{local}</kineticLaw>", [parts]

    def _whole_law(self, batch: Batch, field: int) -> tuple[str, list[list[str]]]:
        read = _SpeciesRead(self.network, self.ids).rows(batch.rate, (len(batch),))
        modifiers = [
            "".join(
                _listed(
                    "Modifiers", (f'<modifierSpeciesReference species="{one}"/>' for one in sorted(ids - set(own))), ""
                )
            )
            for ids, own in zip(read, self.ids[Kind.SPECIES][batch.species].tolist())
        ]
        law = f"{{{field}}}<kineticLaw>{{{field + 1}}}</kineticLaw>"
        return law, [modifiers, self.math.elements(batch.flux, len(batch))]


class _SpeciesRead(Objects):
    """The identifiers of the SBML species in each row, which a reaction must list."""

    def __init__(self, network: Network, ids: dict[Kind, Column]) -> None:
        super().__init__(ids)
        self.network = network

    def ref(self, kind: Kind, slots: Column) -> Column:
        def read(slot: int) -> frozenset[str]:
            counts = kind is Kind.SPECIES or (kind is Kind.DERIVED and _is_species(self.network.family_at(kind, slot)))
            return frozenset([self.tables[kind][slot]] if counts else [])

        return np.frompyfunc(read, 1, 1)(slots)

    def literal(self, value: float = 0) -> frozenset[str]:
        return frozenset()

    time = literal

    def combine(self, operator: str, operands: list[frozenset[str]]) -> frozenset[str]:
        return frozenset().union(*operands)


def _may_be_negative(batch: Batch) -> bool:
    return any(operator in ("neg", "log", "log10", "sin", "cos", "tan") for operator in operators(batch.block.rate))


def _is_species(derived: Family) -> bool:
    return derived.compartment is not None


def _references(role: str, counts: Sequence[float]) -> str:
    elements = (
        f'<speciesReference species="{{{j}}}" stoichiometry="{show_number(count)}" constant="true"/>'
        for j, count in enumerate(counts)
        if count
    )
    return "".join(_listed(role, elements, ""))


def _listed(kind: str, elements: Iterable[str], newline: str = "\n") -> Iterator[str]:
    """A `listOf` element, or nothing where it would be empty."""
    rest = iter(elements)
    if (first := next(rest, None)) is not None:
        yield from chain([f"<listOf{kind}>{newline}", first], rest, [f"</listOf{kind}>{newline}"])


def _real(value: float) -> str:
    return show_number(value).replace("inf", "INF").replace("nan", "NaN")


def _truth(value: bool) -> str:
    return "true" if value else "false"
