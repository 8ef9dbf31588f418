"""Networks, and the blocks of reactions that they are made of."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError, Diagnostic, Source, Span, UnknownName, counted, suggest
from crnlang.ir.algebra import Values, objects
from crnlang.ir.columns import Bools, Column, ColumnMap, Selection, Shape, first_row, varies
from crnlang.ir.events import Events
from crnlang.ir.expr import Expr, Kind, Number, Ref, is_constant, leaves, map_columns
from crnlang.ir.family import Family, find_member, member_name, show_index, split_name
from crnlang.ir.labels import by_name, last_values
from crnlang.ir.origin import Origin
from crnlang.ir.values import Derivation, Start, Structure, check, derived, with_values
from crnlang.lazy import lazy_method


@dataclass(eq=False, slots=True)
class Term:
    """A species with its counts on the two sides of a reaction. Equal counts make it a catalyst."""

    species: Ref
    left: Number
    right: Number


@dataclass(frozen=True, eq=False)
class Block:
    """The reactions of one template, or flat reactions of one pattern: a row for each.

    Two terms may name the same species in some rows. `crnlang.ir.batches` merges them.
    """

    shape: Shape
    terms: tuple[Term, ...]
    rate: Expr
    mass_action: bool  # `rate` is a rate constant, not the whole rate
    span: Span
    subnetworks: tuple[tuple[str, tuple[Number, ...]], ...] = ()  # outermost first, each with its indices
    variables: Mapping[str, Number] = field(default_factory=dict)
    clauses: tuple[Expr, ...] = ()  # the loop's forms: `for` is a binder, the rest guards; none once rows are dropped
    compartment: Ref | None = None  # the rate is per unit of this volume
    is_rule: bool = False  # a rate rule, `d/dt X = ...`, which is not counted as a reaction
    # Flat reactions keep their order: blocks of the same passage interleave by their offsets in the source.
    passage: int | None = None
    offsets: Column = None
    names: Column = None  # slots in `Network.reaction_names`
    is_reverse: bool = False  # these count against the flux of their names

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def with_columns(self, change: ColumnMap, shape: Shape) -> Block:
        def moved(expr: Any) -> Any:
            return map_columns(expr, change)

        return replace(
            self,
            shape=shape,
            terms=tuple(Term(moved(term.species), moved(term.left), moved(term.right)) for term in self.terms),
            rate=moved(self.rate),
            subnetworks=tuple((name, tuple(map(moved, indices))) for name, indices in self.subnetworks),
            variables={name: moved(variable) for name, variable in self.variables.items()},
            compartment=self.compartment and moved(self.compartment),
            offsets=change(self.offsets) if varies(self.offsets) else self.offsets,
            names=change(self.names) if varies(self.names) else self.names,
        )

    def where(self, mask: Column) -> Block | None:
        """The rows where the mask holds, or None if there are none."""
        mask = np.asarray(mask)
        if mask.all():
            return self
        if not mask.any():
            return None
        selection = Selection(mask, self.shape)
        return replace(self.with_columns(selection, selection.shape), clauses=())

    def error(self, message: str, failing: Column, hint: str | None = None) -> CrnError:
        """An error at the first failing row."""
        span = self.span
        if varies(self.offsets):
            start = int(first_row(failing)(self.offsets))
            span = span._replace(start=start, end=start + 1)
        if span.within:
            span = in_instance(span, dict(self.subnetworks).get(span.within.name, ()), failing)
        return CrnError(message + describe_row(self.variables, failing), span, hint)


def in_instance(span: Span, indices: Sequence[Number], failing: Column) -> Span:
    """A place in a module, with its instance named by the indices of the first failing row."""
    assert span.within
    read = first_row(failing)
    texts = [show_index(index, read(index.value)) for index in indices]
    return span._replace(within=span.within._replace(name=member_name(span.within.name, texts, span.within.path)))


def describe_row(variables: Mapping[str, Number], failing: Column) -> str:
    """The loop variables' values at the first failing row, as the end of a message."""
    read = first_row(failing)
    values = {name: show_index(one, read(one.value)) for name, one in variables.items() if np.size(one.value)}
    shown = ", ".join(f"{name} = {text}" for name, text in values.items() if text)
    return f" (where {shown})" if shown else ""


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A compiled reaction network. It never changes: methods that would change it return a new one."""

    name: str
    families: Mapping[str, Family]  # each param and derived quantity follows those that it reads
    blocks: tuple[Block, ...]
    starts: tuple[Start, ...]
    constant: Bools  # for each species, whether it is held at its start value
    subnetworks: tuple[str, ...] = ()
    structural: frozenset[str] = frozenset()  # params and sets that shaped the network
    units: Mapping[str, str] = field(default_factory=dict)
    warnings: tuple[Diagnostic, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)  # other names, such as the ids of an SBML file
    start_params: Mapping[str, str] = field(default_factory=dict)  # what to set for a species whose start others read
    events: tuple[Events, ...] = ()
    origin: Origin | None = None  # the ids, display names and units of the file that it was imported from
    reaction_names: Mapping[str, Family] = field(default_factory=dict)  # their slots are a table of their own
    # The `.crn` file that an imported one became. `replace` does not copy it, so a changed network has none.
    listing: Source | None = field(default=None, init=False)
    derivation: Derivation | None = field(default=None, init=False)  # how a transform made it

    @property
    def text(self) -> str | None:
        """The `.crn` text of an imported model, unless its values have been changed."""
        return self.listing.text if self.listing else None

    @property
    def n_species(self) -> int:
        """The number of species, with every member of a family counted."""
        return len(self.constant)

    @property
    def n_reactions(self) -> int:
        """The number of reactions. `<=>` is two, and a rate rule is none."""
        return sum(block.size for block in self.blocks if not block.is_rule)

    @property
    def species(self) -> list[str]:
        """The name of every species, such as `P[3]`, in state order."""
        return self.names(Kind.SPECIES).tolist()

    @cached_property
    def x0(self) -> Floats:
        """The start values, in the order of `species`. The array is read-only; `with_values` changes them."""
        x0 = np.zeros(self.n_species)
        for start in self.starts:
            x0[start.slots] = self.value_of(start.value)
        x0.flags.writeable = False
        return x0

    @cached_property
    def param_values(self) -> Floats:
        """The value of every param at the start, by slot. `locate("k")` finds a name's slots."""
        table = np.zeros(self.count(Kind.PARAM))
        evaluate = Values({Kind.PARAM: table})
        for family in self.of_kind(Kind.PARAM):
            assert family.definition is not None
            table[family.slots] = evaluate(family.definition)
        return table

    @cached_property
    def volumes(self) -> Floats:
        """For each species, what its value is multiplied by to give an amount, at the start."""
        volumes = np.ones(self.n_species)
        for family in self.of_kind(Kind.SPECIES):
            if family.compartment is not None and not family.as_amount:
                volumes[family.slots] = self.value_at_start(family.compartment)
        return volumes

    def value_of(self, expr: Expr) -> Column:
        """The value of an expression that reads only params."""
        return expr.value if isinstance(expr, Number) else Values({Kind.PARAM: self.param_values})(expr)

    def value_at_start(self, expr: Expr) -> Column:
        """The value of any expression at time 0, before any event."""
        return Values(self._tables_at_start if not is_constant(expr) else {Kind.PARAM: self.param_values})(expr)

    @cached_property
    def _tables_at_start(self) -> dict[Kind, Floats]:
        tables = {
            Kind.PARAM: self.param_values,
            Kind.SPECIES: self.x0,
            Kind.DERIVED: np.zeros(self.count(Kind.DERIVED)),
        }
        for family in self.of_kind(Kind.DERIVED):
            assert family.definition is not None
            tables[Kind.DERIVED][family.slots] = Values(tables)(family.definition)
        return tables

    @cached_property
    def event_targets(self) -> dict[Kind, Bools]:
        """For each species and each param, whether an event sets it."""
        targets = {kind: np.zeros(self.count(kind), bool) for kind in (Kind.SPECIES, Kind.PARAM)}
        for events in self.events:
            for assignment in events.assignments:
                targets[assignment.target.kind][assignment.target.slots] = True
        return targets

    @cached_property
    def changing_params(self) -> Bools:
        """For each param, whether it may change during a run: an event sets it, or its formula reads one that does."""
        changing = self.event_targets[Kind.PARAM].copy()
        for family in self.of_kind(Kind.PARAM) if changing.any() else ():
            assert family.definition is not None
            if any(isinstance(leaf, Ref) and changing[leaf.slots].any() for leaf in leaves(family.definition)):
                changing[family.slots] = True
        return changing

    def varies_in_size(self, compartment: Ref | None) -> bool:
        """Whether the compartment's size may change during a run."""
        if compartment is None:
            return False
        return compartment.kind is not Kind.PARAM or bool(self.changing_params[compartment.slots].any())

    def of_kind(self, kind: Kind) -> list[Family]:
        """The families of species, of params or of derived quantities, in the order of their slots."""
        return self._by_kind[kind]

    def count(self, kind: Kind) -> int:
        """The number of species, of params or of derived quantities, which is that of their slots."""
        families = self.of_kind(kind)
        return families[-1].slots.stop if families else 0

    def names(self, kind: Kind) -> Column:
        """The name of each slot, as an array."""
        names = self.structure.names
        if kind not in names:
            names[kind] = objects([name for family in self.of_kind(kind) for name in family.names()])
        return names[kind]

    def family_at(self, kind: Kind, slot: int) -> Family:
        """The family that holds this slot."""
        families = self.of_kind(kind)
        return families[bisect_right(families, slot, key=lambda family: family.offset) - 1]

    def species_name(self, slot: int) -> str:
        """The name of the species at this place in the state."""
        return self.family_at(Kind.SPECIES, slot).name_of(slot)

    def locate(self, name: str) -> tuple[Family, int | None]:
        """The family that a name such as `P` or `P[3]` belongs to, and its slot if it names one member."""
        what = f"a species, param or derived quantity of {self.name}"
        return find_member(self.families, self.aliases.get(name, name), what)

    def describe_size(self) -> str:
        """Such as `3 species, 2 reactions`."""
        return f"{counted(self.n_species, 'species')}, {counted(self.n_reactions, 'reaction')}"

    def subnetwork_sizes(self) -> dict[str, int]:
        """The number of reactions in each subnetwork, by its name."""
        sizes = dict.fromkeys(self.subnetworks, 0)
        for block in self.blocks:
            for name in {name for name, _ in block.subnetworks}:
                sizes[name] += 0 if block.is_rule else block.size
        return sizes

    def only(self, subnetworks: Iterable[str]) -> Network:
        """The network with the reactions of these subnetworks alone, given as `growth` or `forward[3]`."""
        subnetworks = list(subnetworks)
        masks: list[Column] = [False] * len(self.blocks)
        for wanted in subnetworks:
            stem, text = split_name(wanted)
            if stem not in self.subnetworks:
                raise UnknownName(f"there is no subnetwork `{stem}`", hint=suggest(stem, self.subnetworks))
            indices = [part.strip() for part in text.split(",")] if text else None
            chosen = [_in_subnetwork(block, stem, indices) for block in self.blocks]
            if indices and not any(np.any(mask) for mask in chosen):
                raise UnknownName(f"there is no subnetwork `{wanted}`")
            masks = [old | new for old, new in zip(masks, chosen)]
        blocks = (block.where(mask) for block, mask in zip(self.blocks, masks))
        part = replace(self, blocks=tuple(filter(None, blocks)))
        return derived(part, self, partial(Network.only, subnetworks=subnetworks)) if self.derivation else part

    def with_values(self, values: Any) -> Network:
        """The network with other params or start values, by family or by member, and nothing compiled again.

        A family takes one number, an array of its shape, or labelled values: a dict or a pandas object.
        `values` may also be a pandas row, or a run or steady state to go on from.
        """
        return with_values(self, last_values(values) or by_name(values))

    def declaration_set_by(self, name: str) -> str:
        """The declared name that a value for `name`, which may be a member or an alias, goes to."""
        name = self.start_params.get(name) or self.aliases.get(name, name)
        return name if name in self.families else split_name(name)[0]

    def check(self) -> None:
        """Refuses values that no network can have."""
        check(self, self.families.values(), self.blocks, self.events)

    @cached_property
    def structure(self) -> Structure:
        """What is worked out once for all the networks that `with_values` makes from this one."""
        return Structure()

    @cached_property
    def _by_kind(self) -> dict[Kind, list[Family]]:
        found: dict[Kind, list[Family]] = {kind: [] for kind in Kind}
        for family in self.families.values():
            found[family.kind].append(family)
        return found

    _repr_markdown_ = lazy_method("crnlang.display", "network_markdown")

    def __repr__(self) -> str:
        return f"<Network {self.name}: {self.describe_size()}>"


def _in_subnetwork(block: Block, name: str, wanted: list[str] | None) -> Column:
    mask: Column = False
    for own, indices in block.subnetworks:
        if own != name:
            continue
        if wanted is None:
            return True
        texts = [
            np.frompyfunc(lambda value, index=index: show_index(index, value), 1, 1)(index.value) for index in indices
        ]
        shown = [text for text in texts if np.any(text != "")]
        if len(shown) == len(wanted):
            mask = mask | np.all(np.broadcast_arrays(*(text == part for text, part in zip(shown, wanted))), axis=0)
    return mask
